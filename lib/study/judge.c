#include "study/judge.h"

#include "core/assert.h"
#include "sim/figures.h"
#include "study/figures.h"

enum {
    /* Runs must be long enough to meet so many of the spells in which a queue makes requests late.
     */
    SPELLS_TO_TRUST = 10,
    RARITY = 1000,       /* a part with less than one in so many of the requests is rare */
    LATE_TO_TRUST = 500, /* unless the runs could allow for so many late ones of its own */
    MOST_EXTENSIONS = 8,
    RESAMPLES = 39, /* the range of so many holds a fortieth 95 times in 100 */
    PLENTY_OF_SAMPLES = 100000
};

kk_judgement *kk_judgement_start(kk_study *study, kk_variant variant, uint64_t least_horizon) {
    kapasite_arena arena = kapasite_arena_start(&study->arena.allocator);
    kk_judgement *j = kk_study_ok(study) ? kapasite_arena_take(&arena, 1, sizeof *j) : NULL;
    if (j == NULL) {
        kk_study_fail(study, arena.status);
        return NULL;
    }
    *j = (kk_judgement){.arena = arena,
                        .variant = variant,
                        .ruling = KK_UNSURE,
                        .round = kapasite_arena_start(&arena.allocator)};
    j->variant.settings =
        kapasite_arena_copy(&j->arena, variant.settings, variant.count, sizeof(kk_setting));
    j->watches = kapasite_arena_take(&j->arena, study->subject.watch_count + 1, sizeof *j->watches);
    j->estimate = kk_estimate_of(study, variant, least_horizon, &j->arena);
    kk_study_fail(study, j->arena.status);
    if (!kk_study_ok(study)) {
        kk_judgement_release(j);
        return NULL;
    }
    return j;
}

void kk_judgement_release(kk_judgement *judgement) {
    if (judgement != NULL) {
        kapasite_arena_release(&judgement->round);
        kapasite_arena_release(&judgement->arena);
    }
}

static const double *visits_of(const kk_study *study, size_t target) {
    return study->visits + target * study->subject.pools;
}

/* What arithmetic expects of the queues that the runs are too short for. Each sum has the errors of
 * the formulas on the side that its name says. */
typedef struct unseen {
    double at_most;       /* added to the watch's measure */
    double beyond_median; /* the part of that which most lanes would miss altogether */
    /* By those that even the longest runs are too short for. */
    double hopeless_at_most, hopeless_at_least;
} unseen;

static kk_load lasting_load(const kk_judgement *j, size_t limit) {
    return j->has_runs ? kk_load_in_hindsight(&j->batch, limit) : j->estimate.limits[limit].lasting;
}

/* The share of requests that decide a watch. */
static double deciding_share(const kk_service_target *target, bool is_target) {
    if (!is_target) {
        return fmax(target->max_failed_share, 1e-6);
    }
    return kk_is_on_mean(target) ? 0.05 : kk_late_allowance(target);
}

/* The share of a window's requests that can fall in one phase. */
static double share_in_window(const kk_estimate *estimate, size_t index) {
    const kk_phase *phase = &estimate->phases.items[index];
    const double turns = (double)(phase->to - phase->from);
    const double window = (double)(estimate->window != 0 ? estimate->window : estimate->horizon);
    return turns < window ? kk_ratio(phase->rate * turns,
                                     phase->rate * turns + estimate->mean_rate * (window - turns))
                          : 1;
}

/* How many times longer than the latest its longest runs could be. */
static double room_to_grow(const kk_study *study, const kk_judgement *j) {
    return j->is_final ? 1 : fmax(kk_most_work(study) / (j->plan.cost * (double)j->plan.runs), 1);
}

/* Arithmetic knows only of loads that last. */
static bool do_peaks_last(const kk_study *study, const kk_judgement *j, size_t index) {
    for (size_t limit = 0; limit < kk_limits_in(&study->subject); limit++) {
        const kk_limit_estimate *noted = &j->estimate.limits[limit];
        if (visits_of(study, index)[kk_pool_of_limit(limit) - 1] > 0 &&
            noted->peak_load > 1.05 * kk_fullness_of(&noted->lasting)) {
            return false;
        }
    }
    return !study->subject.has_incidents;
}

/* Slow jobs beside far more traffic may get next to none of the runs' work. */
static bool is_too_rare(const kk_study *study, const kk_judgement *j, size_t index) {
    const kk_service_target *target = &study->subject.targets[index];
    const kk_score *score = &j->watches[index].score;
    if (!j->has_runs || !kk_chooses_length(study) || study->unhindered == NULL ||
        !study->unhindered[index].has_requests || target->quantile == 1) {
        return false;
    }
    const double all_rate = j->estimate.has_schedule ? j->estimate.mean_rate : j->estimate.rate;
    const double at_most = (score->fewest_seen + 1) * room_to_grow(study, j);
    return score->rate * RARITY < all_rate &&
           at_most * deciding_share(target, true) < LATE_TO_TRUST && do_peaks_last(study, j, index);
}

/* The measure of a watch that is no target is its share of failures. */
static unseen unseen_by_runs(const kk_study *study, const kk_judgement *j, size_t watch) {
    const kk_service_target *target = &study->subject.targets[watch];
    const bool is_target = watch < study->subject.target_count;
    const double share = deciding_share(target, is_target);
    const double longest = room_to_grow(study, j);
    unseen found = {0};
    if (study->unhindered == NULL || target->quantile == 1) {
        return found;
    }
    for (size_t limit = 0; limit < kk_limits_in(&study->subject); limit++) {
        const kk_load load = lasting_load(j, limit);
        const double visits = is_target ? visits_of(study, watch)[kk_pool_of_limit(limit) - 1]
                                        : isfinite(load.patience);
        const bool is_unknown =
            (kk_may_be_less(&load) && (!j->has_runs || j->estimate.has_schedule)) ||
            (load.is_autoscaled && load.replicas < load.most_replicas);
        if (visits == 0 || load.capacity == 0 || is_unknown) {
            continue;
        }
        const kk_wait wait = kk_wait_at(&load, is_target ? target->limit : load.patience);
        const size_t phase = j->estimate.limits[limit].lasting_phase;
        const double weight = share_in_window(&j->estimate, phase);
        const double simulated = kk_turns_simulated(&j->plan, phase, load.group);
        const double met =
            wait.memory > 0 ? kk_ratio(simulated * share / wait.memory, weight) : (double)INFINITY;
        const bool is_unmet =
            j->watches[watch].is_rare || (load.round > 0 && j->plan.is_short_of_filling);
        const double spells = is_unmet ? 0 : met;
        if (spells >= SPELLS_TO_TRUST) {
            continue;
        }
        const double added =
            weight * (is_target ? visits * kk_added_by(&wait, target, &study->unhindered[watch],
                                                       target->limit)
                                : wait.loss);
        found.at_most += added * wait.error;
        found.beyond_median += added * wait.error * fmax(1 - met / SPELLS_TO_TRUST, 0);
        if (spells * longest < SPELLS_TO_TRUST) {
            found.hopeless_at_most += added * wait.error;
            found.hopeless_at_least += added / wait.error;
        }
    }
    return found;
}

static bool is_allowed(const kk_service_target *target, double measure) {
    return kk_is_on_mean(target) ? kk_is_in_time(target, measure)
                                 : measure <= (1 - target->quantile) * (1 + 1e-9);
}

static kk_ruling ruling_between(bool low_is_allowed, bool high_is_allowed) {
    if (!low_is_allowed) {
        return KK_MISSES;
    }
    return high_is_allowed ? KK_MEETS : KK_UNSURE;
}

/* An overload that lasts leaves so much work behind that no run is needed to see the waits. */
static bool is_swamped(const kk_study *study, const kk_judgement *j, size_t index) {
    const kk_service_target *target = &study->subject.targets[index];
    const double window =
        (double)(j->estimate.window != 0 ? j->estimate.window : j->estimate.horizon);
    for (size_t limit = 0; limit < kk_limits_in(&study->subject); limit++) {
        const kk_limit_estimate *noted = &j->estimate.limits[limit];
        const double visits = fmin(visits_of(study, index)[kk_pool_of_limit(limit) - 1], 1);
        const double late = visits * fmin(noted->sure_span / window, 1) / 4;
        if (noted->sure_wait > 2 * target->limit &&
            !is_allowed(target, kk_is_on_mean(target) ? late * noted->sure_wait : late)) {
            return (target->flags & KK_TARGET_FAILED_SHARE) == 0;
        }
    }
    return false;
}

static double exact_time_of(const kk_judgement *j, const kk_service_target *target, size_t index) {
    const kk_formula formula = j->estimate.formulas[index];
    return kk_exact_time(&j->estimate.limits[kk_limit_of(formula.pool, KK_LIMIT_WORKERS)].last,
                         formula, target);
}

static kk_ruling rule_on_time(const kk_study *study, const kk_judgement *j, size_t index) {
    const kk_service_target *target = &study->subject.targets[index];
    kk_ruled_watch *watch = &j->watches[index];
    const kk_bounds *time = &watch->score.time;
    watch->is_exact = j->estimate.formulas[index].is_exact && kk_chooses_length(study);
    if (watch->is_exact) {
        return kk_is_in_time(target, exact_time_of(j, target, index)) ? KK_MEETS : KK_MISSES;
    }
    watch->is_rare = is_too_rare(study, j, index);
    double low = time->low, high = j->is_final ? time->high : time->high_if_few;
    if (study->unhindered != NULL) {
        const kk_unhindered *alone = &study->unhindered[index];
        const double base = kk_is_on_mean(target) ? alone->mean : alone->late;
        const unseen queues = unseen_by_runs(study, j, index);
        /* Short runs measure a load too roughly for arithmetic to go by. */
        const bool is_guess =
            j->has_runs && j->work < kk_usual_work(study) && !j->estimate.is_surely_steady;
        const bool is_past_runs =
            watch->is_rare || queues.hopeless_at_most > kk_slack_of(target, alone) / 2;
        watch->is_approximate = is_past_runs && is_allowed(target, low) && !is_guess;
        watch->is_beyond_runs = watch->is_approximate && !is_allowed(target, base + queues.at_most);
        high = watch->is_approximate && j->plan.is_short_of_filling ? 0 : high;
        high = fmax(high, time->median + queues.beyond_median);
        high = watch->is_approximate && watch->is_rare ? alone->at_most + queues.at_most : high;
        high = fmax(high, base + queues.at_most);
        low = watch->is_approximate ? base + queues.hopeless_at_least : low;
        if (!j->has_runs && j->estimate.has_schedule && is_swamped(study, j, index)) {
            return KK_MISSES;
        }
    }
    if (!j->has_runs && !watch->is_beyond_runs) {
        return KK_UNSURE;
    }
    return ruling_between(is_allowed(target, low), is_allowed(target, high));
}

/* A traffic's attempts may be turned away and retried, so only its requests count. */
static kk_ruling rule_on_failures(const kk_study *study, const kk_judgement *j, size_t index) {
    const kk_service_target *target = &study->subject.targets[index];
    const kk_bounds *failures = &j->watches[index].score.failures;
    const bool is_target = index < study->subject.target_count;
    if (is_target && (target->part <= KK_PART_TRAFFIC || target->measure == KK_MEASURE_WAIT ||
                      study->subject.watch_count == study->subject.target_count)) {
        return KK_MEETS;
    }
    if (!j->has_runs) {
        return KK_UNSURE;
    }
    const unseen queues = is_target ? (unseen){0} : unseen_by_runs(study, j, index);
    const double high = fmax(failures->high, failures->median + queues.beyond_median);
    return ruling_between(failures->low <= target->max_failed_share,
                          high <= fmax(target->max_failed_share, 1e-9));
}

static void rule_on_watch(const kk_study *study, const kk_judgement *j, size_t index) {
    kk_ruled_watch *watch = &j->watches[index];
    const bool is_target = index < study->subject.target_count;
    const kk_ruling time = is_target ? rule_on_time(study, j, index) : KK_MEETS;
    const kk_ruling failures = rule_on_failures(study, j, index);
    watch->ruling = kk_worse_of(time, failures);
    watch->misses = 0;
    if (watch->ruling != KK_MEETS) {
        watch->misses = (time == watch->ruling ? KK_MISS_TIME : 0U) |
                        (failures == watch->ruling ? KK_MISS_FAILURES : 0U);
    }
    if (is_target && j->has_runs && !watch->is_exact && !watch->is_approximate &&
        watch->score.seen == 0) {
        watch->ruling = j->is_final ? KK_MISSES : KK_UNSURE;
        watch->misses = KK_MISS_NO_REQUESTS;
    }
}

static double strain_of(const kk_ruled_watch *watch) {
    const kk_score *score = &watch->score;
    const double strain = fmax(kk_ratio(score->time.worst.mean, score->time.allowed),
                               kk_ratio(score->failures.worst.mean, score->failures.allowed));
    return (double)watch->ruling + strain / (1 + strain);
}

static kk_ruling rule_on_steadiness(const kk_judgement *j) {
    if (!j->has_runs) {
        return ruling_between(!j->estimate.is_over_capacity,
                              j->estimate.is_surely_steady && !j->estimate.has_schedule);
    }
    const bool is_clear = (j->conclusion.findings.doubts & KK_DOUBT_CLOSE_CALL) == 0;
    return ruling_between(kk_is_steady_by(j) || !is_clear, kk_is_steady_by(j) && is_clear);
}

static void rule(const kk_study *study, kk_judgement *j) {
    const kk_ruling steadiness = rule_on_steadiness(j);
    bool is_beyond = false;
    j->ruling = steadiness;
    j->worst = 0;
    for (size_t i = 0; i < study->subject.watch_count; i++) {
        rule_on_watch(study, j, i);
        j->ruling = kk_worse_of(j->ruling, j->watches[i].ruling);
        j->worst = strain_of(&j->watches[i]) > strain_of(&j->watches[j->worst]) ? i : j->worst;
    }
    j->misses = kk_is_steady_by(j) ? 0U : KK_MISS_OVERLOADED;
    for (size_t i = 0; i < study->subject.watch_count; i++) {
        const kk_ruled_watch *watch = &j->watches[i];
        j->misses |= watch->ruling == j->ruling ? watch->misses : 0U;
        is_beyond = is_beyond || watch->is_beyond_runs;
    }
    j->misses |= j->ruling == KK_UNSURE && j->misses == 0 ? KK_MISS_OVERLOADED : 0U;
    j->is_beyond_runs = j->ruling == KK_UNSURE && is_beyond;
}

static double total_of(const kk_run_plan *plan) {
    return plan->cost * (double)plan->runs;
}

static double work_of_plan(kk_study *study, const kk_judgement *j, double work) {
    kapasite_arena arena = kapasite_arena_start(&study->arena.allocator);
    const kk_run_plan plan = kk_plan_runs(study, &j->estimate, work, j->known_cost, &arena);
    kk_study_fail(study, arena.status);
    kapasite_arena_release(&arena);
    return total_of(&plan);
}

static void plan_round(kk_study *study, kk_judgement *j, double work) {
    kapasite_arena_release(&j->round);
    j->round = kapasite_arena_start(&study->arena.allocator);
    j->has_runs = j->is_timed = false;
    j->plan = kk_plan_runs(study, &j->estimate, work, j->known_cost, &j->round);
    kk_study_fail(study, j->round.status);
}

static void run_round(kk_study *study, kk_judgement *j) {
    j->batch = (kk_batch){.variant = j->variant, .plan = &j->plan};
    kk_run_batch(study, &j->batch, &j->round);
    if (!kk_study_ok(study)) {
        return;
    }
    j->has_runs = true;
    j->conclusion = kk_conclude(study, &j->batch, &j->estimate, &j->round);
    j->focus = kapasite_arena_take(&j->round, study->subject.target_count, sizeof *j->focus);
    bool few_fail = true;
    for (size_t i = 0; kapasite_arena_ok(&j->round) && i < study->subject.watch_count; i++) {
        double *focus = NULL;
        if (i < study->subject.target_count) {
            j->focus[i] = focus = kapasite_arena_take(&j->round, j->plan.slots, sizeof *focus);
        }
        j->watches[i].score = kk_score_watch(&j->batch, i, focus, &j->round);
        few_fail = few_fail &&
                   (focus != NULL || j->watches[i].score.failed_share <= KK_TOLERATED_FAILURES);
    }
    j->conclusion.findings.flags |=
        j->conclusion.could_keep_up && few_fail ? KK_FOUND_KEEPS_UP : 0U;
    kk_study_fail(study, j->round.status);
}

/* A drain is followed to its end, unless its pace shows that to be too far off. */
static uint64_t horizon_wanted(const kk_study *study, const kk_judgement *j) {
    const kk_findings *found = &j->conclusion.findings;
    const kk_outline *outline = &j->estimate.outline;
    const bool has_collapsed = !kk_is_steady_by(j) && found->recovery == KK_RECOVERY_NEVER &&
                               found->recovered_share == 0 &&
                               (found->doubts & KK_DOUBT_CLOSE_CALL) == 0;
    if (j->estimate.horizon < j->estimate.whole_horizon && !has_collapsed) {
        return j->estimate.whole_horizon;
    }
    const double back = (double)outline->trouble_end + found->recovery_turns.high;
    const double turns = (double)found->turns, tail = turns - (double)outline->trouble_end;
    const bool ends_too_soon = found->recovery == KK_RECOVERY_UNDER_WAY ||
                               (found->recovery == KK_RECOVERY_COMPLETE && back > turns - tail / 5);
    if (!ends_too_soon || !kk_chooses_length(study) || outline->next_setting != UINT64_MAX ||
        j->estimate.is_replay) {
        return 0;
    }
    const double wanted = fmax(turns + tail, 1.5 * back);
    const bool is_affordable = j->plan.cost * wanted / turns <= kk_most_work(study);
    return is_affordable && wanted < (double)KK_MAX_TURNS / 2 ? (uint64_t)wanted : 0;
}

/* Rounds that the model's time scales would make no longer than this one are passed over. */
static void make_round(kk_study *study, kk_judgement *j, double work) {
    const double spent = study->spent;
    plan_round(study, j, work);
    run_round(study, j);
    if (j->known_cost == 0 && kk_study_ok(study)) {
        j->known_cost = (study->spent - spent) / (double)j->plan.runs;
    }
    for (int i = 0; i < MOST_EXTENSIONS && kk_study_ok(study) && horizon_wanted(study, j) != 0;
         i++) {
        j->estimate = kk_estimate_of(study, j->variant, horizon_wanted(study, j), &j->arena);
        kk_study_fail(study, j->arena.status);
        if (kk_study_ok(study)) {
            plan_round(study, j, work);
            run_round(study, j);
        }
    }
    const double done = total_of(&j->plan);
    for (j->work = work; kk_study_ok(study) && j->work < kk_most_work(study) &&
                         work_of_plan(study, j, j->work * KK_LENGTHENING) < 1.5 * done;) {
        j->work *= KK_LENGTHENING;
    }
    j->is_final = j->work >= kk_most_work(study);
    if (kk_study_ok(study)) {
        rule(study, j);
    }
}

void kk_judge_further(kk_study *study, kk_judgement *j, double most_work) {
    while (j != NULL && kk_study_ok(study) && j->ruling == KK_UNSURE && !j->is_final &&
           !j->is_beyond_runs) {
        const double work = j->work != 0 ? j->work * KK_LENGTHENING : kk_least_work(study);
        if (j->work != 0 && work > most_work) {
            return;
        }
        make_round(study, j, work);
    }
}

kk_judgement *kk_judge(kk_study *study, kk_variant variant, double most_work) {
    kk_judgement *j = kk_judgement_start(study, variant, 0);
    if (j != NULL) {
        plan_round(study, j, kk_least_work(study));
    }
    if (j != NULL && kk_study_ok(study)) {
        rule(study, j);
    }
    kk_judge_further(study, j, most_work);
    if (!kk_study_ok(study)) {
        kk_judgement_release(j);
        return NULL;
    }
    return j;
}

void kk_judge_briefly(kk_study *study, kk_judgement *j, double work) {
    if (j == NULL) {
        return;
    }
    /* How many runs of a schedule the work buys is only known from a first few. */
    if (j->work == 0 && j->estimate.has_schedule && study->subject.target_count != 0) {
        make_round(study, j, kk_least_work(study));
    }
    if (kk_study_ok(study) && j->work < work) {
        make_round(study, j, work);
    }
}

void kk_judge_in_full(kk_study *study, kk_judgement *j, double most_work) {
    kk_judge_briefly(study, j, kk_usual_work(study));
    if (study->subject.target_count != 0) {
        kk_judge_further(study, j, most_work);
        return;
    }
    while (j != NULL && kk_study_ok(study) && !j->is_final && j->conclusion.more_work > 1) {
        double work = j->work * KK_LENGTHENING;
        while (work < j->work * j->conclusion.more_work && work < kk_most_work(study)) {
            work *= KK_LENGTHENING;
        }
        make_round(study, j, work);
    }
}

void kk_prove(kk_study *study, kk_judgement *j, double most_work) {
    if (!kk_meets(j) || !j->has_runs ||
        (j->conclusion.findings.doubts & (KK_DOUBT_SHORT_RUN | KK_DOUBT_HEAVY_TAIL)) == 0) {
        return;
    }
    bool is_narrow = false;
    for (size_t i = 0; i < study->subject.target_count; i++) {
        const kk_ruled_watch *watch = &j->watches[i];
        is_narrow = is_narrow || (!watch->is_exact && !watch->is_approximate &&
                                  watch->score.time.high > watch->score.time.allowed / 3);
    }
    if (is_narrow) {
        kk_judge_briefly(study, j, kk_proving_work(study));
        kk_judge_further(study, j, most_work);
    }
}

/* The target's measure by arithmetic, were its limit `limit`. Each formula's error is raised to
 * `power`. */
static double estimated_measure(const kk_study *study, const kk_judgement *j, size_t index,
                                double limit, int power) {
    const kk_service_target *target = &study->subject.targets[index];
    const kk_unhindered *alone = &study->unhindered[index];
    double measure = kk_is_on_mean(target) ? alone->mean : 0;
    for (size_t i = 0; !kk_is_on_mean(target) && i < KK_TAIL_POINTS; i++) {
        measure += alone->times[i] > limit ? alone->shares[i] : 0;
    }
    for (size_t at = 0; at < kk_limits_in(&study->subject); at++) {
        const kk_load load = lasting_load(j, at);
        const double visits = visits_of(study, index)[kk_pool_of_limit(at) - 1];
        const kk_wait wait = visits > 0 ? kk_wait_at(&load, target->limit) : (kk_wait){.error = 1};
        const double error = power == 0 ? 1 : power > 0 ? wait.error : 1 / wait.error;
        measure += share_in_window(&j->estimate, j->estimate.limits[at].lasting_phase) * visits *
                   error * kk_added_by(&wait, target, alone, limit);
    }
    return measure;
}

static double estimated_time(const kk_study *study, const kk_judgement *j, size_t index,
                             int power) {
    const kk_service_target *target = &study->subject.targets[index];
    if (kk_is_on_mean(target)) {
        return estimated_measure(study, j, index, 0, power);
    }
    double low = 1e-9 * target->limit, high = 1e9 * target->limit;
    for (int step = 0; step < 18; step++) {
        const double middle = sqrt(low * high);
        *(is_allowed(target, estimated_measure(study, j, index, middle, power)) ? &high : &low) =
            middle;
    }
    return high < 1e9 * target->limit ? floor(high) : (double)INFINITY;
}

static void time_by_arithmetic(const kk_study *study, kk_judgement *j, size_t index) {
    const kk_service_target *target = &study->subject.targets[index];
    kk_ruled_watch *watch = &j->watches[index];
    kk_interval *time = &watch->score.achieved;
    if (watch->is_exact) {
        time->mean = time->low = time->high = exact_time_of(j, target, index);
        return;
    }
    *time = (kk_interval){estimated_time(study, j, index, 0), estimated_time(study, j, index, -1),
                          estimated_time(study, j, index, 1)};
    if (watch->ruling != KK_UNSURE) {
        time->mean = kk_on_its_side(time->mean, target, (watch->misses & KK_MISS_TIME) == 0);
    }
    time->low = fmin(time->low, time->mean);
    time->high = fmax(time->high, time->mean);
}

/* The batch whose times are those of the targets' worst windows. */
static kk_batch timed_batch(kk_study *study, kk_judgement *j, kapasite_arena *arena) {
    kk_batch batch = j->batch;
    if (j->has_runs && j->plan.slots > 1) {
        batch = (kk_batch){.variant = j->variant, .plan = &j->plan, .focus = j->focus};
        kk_run_batch(study, &batch, arena);
    }
    return batch;
}

static void time_from(kk_study *study, kk_judgement *j, const kk_batch *batch,
                      kapasite_arena *arena) {
    for (size_t i = 0; kk_study_ok(study) && i < study->subject.target_count; i++) {
        if (j->watches[i].is_exact || j->watches[i].is_approximate || !j->has_runs) {
            time_by_arithmetic(study, j, i);
        } else {
            kk_time_achieved(&j->watches[i].score, batch, i, arena);
        }
        kk_study_fail(study, arena->status);
    }
    j->is_timed = true;
}

void kk_time_targets(kk_study *study, kk_judgement *j) {
    if (j != NULL && !j->is_timed && study->subject.target_count != 0) {
        kapasite_arena arena = kapasite_arena_start(&study->arena.allocator);
        const kk_batch batch = timed_batch(study, j, &arena);
        time_from(study, j, &batch, &arena);
        kapasite_arena_release(&arena);
    }
}

static kk_unhindered unhindered_by(const kk_study *study, const kk_judgement *j,
                                   const kk_batch *batch, size_t index, kapasite_arena *arena) {
    kk_service_target target = study->subject.targets[index];
    const kk_score *score = &j->watches[index].score;
    kk_unhindered alone = {
        .late = score->time.worst.mean,
        .at_most = fmin(score->time.worst.high, (score->time.worst.mean + score->time.allowed) / 2),
        .has_requests = score->seen > 0 || j->watches[index].is_exact};
    double quantiles[KK_TAIL_POINTS];
    kk_place_tail_points(&alone, &target, quantiles);
    if (!j->watches[index].is_exact) {
        const kapasite_histogram times = kk_pooled_times(batch, index, arena);
        kapasite_histogram_quantiles(&times, quantiles, KK_TAIL_POINTS, alone.times);
        alone.mean = kk_mean_time(&times);
        kapasite_arena_give_back(arena, times.buckets);
        return alone;
    }
    target.flags |= KK_TARGET_MEAN;
    alone.mean = exact_time_of(j, &target, index);
    target.flags &= ~(uint32_t)KK_TARGET_MEAN;
    alone.late = 0;
    for (size_t i = 0; i < KK_TAIL_POINTS; i++) {
        target.quantile = quantiles[i];
        alone.times[i] = exact_time_of(j, &target, index);
        alone.late += alone.times[i] > target.limit ? alone.shares[i] : 0;
    }
    return alone;
}

/* Where nothing waits, lighter traffic gives the same times, and is quicker to fill. */
static double thinned(kk_study *study, kk_variant variant) {
    kk_judgement *j = kk_judgement_start(study, variant, 0);
    double fill = 0;
    for (size_t g = 0; j != NULL && !j->estimate.has_schedule && g < study->subject.groups; g++) {
        fill += j->estimate.first.groups[g].fill;
    }
    kk_judgement_release(j);
    const bool applies = study->subject.is_thinnable && kk_chooses_length(study) && fill > 0;
    return variant.traffic * (applies ? fmin(kk_least_work(study) / 100 / fill, 1) : 1);
}

static kk_judgement *judge_without_limits(kk_study *study, double traffic) {
    const kk_subject *subject = &study->subject;
    kk_variant variant = kk_without_limits(study, traffic);
    variant.traffic = thinned(study, variant);
    kk_judgement *j = kk_judge(study, variant, kk_most_work(study));
    if (j != NULL && j->has_runs) {
        kk_judge_briefly(study, j,
                         fmin(kk_least_work(study) * KK_LENGTHENING, kk_most_work(study)));
        kk_judge_further(study, j, kk_most_work(study));
    }
    kk_unhindered *alone = kapasite_arena_take(&study->arena, subject->target_count, sizeof *alone);
    study->visits =
        kapasite_arena_take(&study->arena, subject->target_count, subject->pools * sizeof(double));
    kk_load *loads = kapasite_arena_take(&study->arena, kk_limits_in(subject), sizeof *loads);
    if (j == NULL || !kk_study_ok(study)) {
        return j;
    }
    kapasite_arena arena = kapasite_arena_start(&study->arena.allocator);
    const kk_batch batch = timed_batch(study, j, &arena);
    kk_walk walk = kk_walk_start(study, KK_AS_IT_IS);
    kk_weigh_between(&walk, j->estimate.busiest_time, j->estimate.busiest_time, loads);
    for (size_t i = 0; kk_study_ok(study) && i < subject->target_count; i++) {
        alone[i] = unhindered_by(study, j, &batch, i, &arena);
        subject->visits(subject->model, &subject->targets[i], study->visits + i * subject->pools);
        kk_study_fail(study, arena.status);
    }
    study->unhindered = alone;
    time_from(study, j, &batch, &arena);
    kapasite_arena_release(&arena);
    return j;
}

kk_judgement *kk_judge_without_limits(kk_study *study, double traffic) {
    const kk_subject *subject = &study->subject;
    const bool regroups = subject->regroup != NULL && subject->is_thinnable;
    if (regroups) {
        subject->regroup(study, true);
    }
    kk_judgement *j = judge_without_limits(study, traffic);
    if (regroups) {
        subject->regroup(study, false);
    }
    return j;
}

static kk_interval range_of(const double *values, size_t count) {
    size_t order[RESAMPLES];
    kk_highest_of(values, count, order, count);
    return count != 0
               ? (kk_interval){values[order[count / 2]], values[order[count - 1]], values[order[0]]}
               : (kk_interval){0, 0, 0};
}

/* Each resample has one run, so only gross growth counts as overload. */
void kk_resample(kk_study *study, kk_judgement *j) {
    const size_t samples = study->subject.fewest_samples;
    if (j == NULL || !kk_study_ok(study) || (study->options.flags & KK_STUDY_RESAMPLE) == 0 ||
        samples == 0 || samples > PLENTY_OF_SAMPLES || !kk_is_steady_by(j)) {
        return;
    }
    kapasite_arena arena = kapasite_arena_start(&study->arena.allocator);
    kk_run_plan plan = kk_plan_runs(study, &j->estimate, j->work / KK_LENGTHENING, 0, &arena);
    kk_batch batch = {.variant = j->variant, .plan = &plan, .resamples = true};
    plan.runs = plan.shown = RESAMPLES;
    plan.attempts = 0;
    kk_study_fail(study, arena.status);
    kk_run_batch(study, &batch, &arena);
    double means[RESAMPLES], tails[RESAMPLES];
    size_t steady = 0;
    for (size_t run = 0; kk_study_ok(study) && run < RESAMPLES; run++) {
        const kk_pool_estimates one = kk_estimates_of_run(&batch, run);
        const double attempts =
            one.attempt_rate.mean * (double)(plan.length.turns - plan.length.warmup_turns);
        if ((one.flags & KK_STATS_CUT_SHORT) == 0 &&
            (j->estimate.has_schedule || kk_is_steady(one.backlog_growth.mean / 2, attempts))) {
            means[steady] = one.latency_mean.mean;
            tails[steady++] = one.latency_p99.mean;
        }
    }
    kk_findings *findings = &j->conclusion.findings;
    findings->resamples = RESAMPLES;
    findings->resampled_unsteady_share = (double)(RESAMPLES - steady) / RESAMPLES;
    findings->resampled_latency_mean = range_of(means, steady);
    findings->resampled_latency_p99 = range_of(tails, steady);
    kapasite_arena_release(&arena);
}
