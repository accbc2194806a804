#include "study/findings.h"

#include "core/elementary.h"
#include "sim/figures.h"
#include "study/figures.h"
#include "study/recovery.h"

#include <math.h>

/* With fewer of a queue's memories in a run, its p99 is so biased that ten runs' interval misses
 * the truth. */
static const double memories_in_run = 400;
static const double wanted_margin = 0.03, notable_waiting = 0.002;

double kk_usage_of(const kk_batch *batch, size_t limit) {
    double sum = 0;
    for (size_t i = 0; i < batch->lane_count; i++) {
        sum += batch->lanes[i].usage[limit];
    }
    return sum / (double)batch->lane_count;
}

kk_load kk_load_in_hindsight(const kk_batch *batch, size_t limit) {
    const kk_estimate *estimate = batch->plan->estimate;
    kk_load load = estimate->limits[limit].lasting;
    const double used = fmin(kk_usage_of(batch, limit), 0.999) * load.capacity * load.replicas;
    const bool is_off = used > load.offered ? load.may_be_more : kk_may_be_less(&load);
    if (is_off && !estimate->has_schedule && load.round == 0 && load.offered > 0) {
        load.hold = kk_profile_scaled(load.hold, fmax(used / load.offered, 1));
        load.offered = used;
    }
    return load;
}

typedef struct steadiness {
    bool is_steady;
    bool is_clear; /* longer runs would hardly change it */
} steadiness;

/* Growth counts only past what chance explains, and past what the runs show the backlog to drain
 * again, as it does after each stampede. Rows catch such a swing short of its peak. */
static steadiness judge_growth(const kapasite_moments *growth, double attempts, double swing) {
    const double chance = fmax(kk_chance_growth(attempts), 1.5 * swing), mean = growth->mean;
    return (steadiness){mean <= chance, mean <= chance / 4 || mean > 4 * chance ||
                                            kk_moments_interval(growth).low > chance};
}

/* A run's greatest fall from a peak in the watched rows, on the mean. */
static double swing_of(const kk_batch *batch) {
    double falls = 0;
    for (size_t i = 0; i < batch->lane_count; i++) {
        double peak = 0, fall = 0;
        for (size_t row = batch->plan->watched_row; row < batch->plan->rows.count; row++) {
            peak = fmax(peak, batch->lanes[i].pulses[row].backlog);
            fall = fmax(fall, peak - batch->lanes[i].pulses[row].backlog);
        }
        falls += fall;
    }
    return falls / (double)batch->lane_count;
}

/* Closed clients can all be waiting and no more, so only growth past their number counts. */
static steadiness judge_whole(const kk_batch *batch, double swing) {
    const size_t first = batch->plan->watched_row, rows = batch->plan->rows.count;
    const double clients = batch->plan->estimate->last.clients;
    kapasite_moments growth = {0};
    double attempts = 0;
    for (size_t i = 0; i < batch->lane_count; i++) {
        const kk_pulse *pulses = batch->lanes[i].pulses;
        const double before = first > 0 ? pulses[first - 1].backlog : 0;
        kapasite_moments_add(&growth,
                             fmax(pulses[rows - 1].backlog, clients) - fmax(before, clients));
        for (size_t row = first; row < rows; row++) {
            attempts += pulses[row].attempts / (double)batch->lane_count;
        }
    }
    return judge_growth(&growth, attempts, swing);
}

/* Beside busy pools, the growth of a quiet one is within the whole's chance. */
static steadiness judge_backlogs(const kk_batch *batch) {
    const double swing = swing_of(batch);
    steadiness found = judge_whole(batch, swing);
    for (uint32_t pool = 1; found.is_steady && pool <= batch->subject->pools; pool++) {
        kapasite_moments growth = {0}, attempts = {0};
        for (size_t i = 0; i < batch->lane_count; i++) {
            kapasite_moments_add(&growth, batch->lanes[i].growth[pool - 1].backlog);
            kapasite_moments_add(&attempts, batch->lanes[i].growth[pool - 1].attempts);
        }
        if (batch->plan->estimate->limits[kk_limit_of(pool, KK_LIMIT_WORKERS)].last.round == 0) {
            const steadiness part = judge_growth(&growth, attempts.mean, swing);
            found =
                (steadiness){part.is_steady, part.is_clear && (found.is_clear || !part.is_steady)};
        }
    }
    return found;
}

/* Short runs understate how far other queues stretch a pool's holds, and an overload of a percent
 * does not show in them. */
static bool is_too_full_to_tell(const kk_study *study, const kk_batch *batch) {
    const kk_estimate *estimate = batch->plan->estimate;
    const double work = batch->plan->cost * (double)batch->plan->runs;
    const bool is_long = 2 * work >= kk_most_work(study) / fmax(study->options.effort, 1);
    for (size_t limit = 0; !estimate->has_schedule && limit < kk_limits_in(batch->subject);
         limit++) {
        const kk_load load = kk_load_in_hindsight(batch, limit);
        const double full = kk_fullness_of(&load),
                     stretch = full - kk_fullness_of(&estimate->limits[limit].lasting);
        if (stretch > 0.01 && isinf(load.room) &&
            full + fmin(stretch / 4, is_long ? 0.015 : 0.04) >= 1) {
            return true;
        }
    }
    return false;
}

/* Arithmetic decides where it can. */
static steadiness judge_steadiness(const kk_study *study, const kk_batch *batch,
                                   const kk_conclusion *so_far) {
    const kk_estimate *estimate = batch->plan->estimate;
    if (so_far->is_cut_short || so_far->deadlocked_runs != 0 || estimate->is_over_capacity) {
        return (steadiness){false, true};
    }
    if (estimate->is_surely_steady && estimate->outline.last <= batch->plan->length.turns) {
        return (steadiness){true, true};
    }
    const steadiness found = judge_backlogs(batch);
    return (steadiness){found.is_steady,
                        found.is_clear && !(found.is_steady && is_too_full_to_tell(study, batch))};
}

/* How many draws it takes until those not yet seen hold only about 1% of the `power`th moment, if
 * the duration is lognormal. */
static double draws_to_see_tail(kk_profile duration, double power) {
    const double sigma = sqrt(kapasite_log(1 + kk_variability_of(duration)));
    return 1 / kapasite_normal_tail(fmin(power * sigma + 2.3, 30));
}

/* By how much the runs are too short for each of three purposes; up to 1 if they are not. */
typedef struct shortfall {
    double run, warmup, tail;
} shortfall;

static void heed_queue(shortfall *found, const kk_batch *batch, size_t limit) {
    const kk_run_plan *plan = batch->plan;
    const kk_load load = kk_load_in_hindsight(batch, limit);
    const kk_wait wait = kk_wait_at(&load, 0);
    if (wait.chance < notable_waiting || wait.memory == 0) {
        return;
    }
    const double in_all = kk_turns_simulated(plan, 0, load.group),
                 each = in_all / (double)plan->runs;
    const double warmup =
        (double)plan->length.warmup_turns / (double)plan->rows.items[0].speeds[load.group];
    found->run = fmax(found->run, memories_in_run * wait.memory / each);
    /* What a short warm-up leaves behind is lost in a long enough run. */
    found->warmup = fmax(found->warmup, 8 * wait.memory / (warmup + each / 100));
    if (isinf(load.room)) {
        /* A long wait takes as many long holds at once as there are servers to spare. */
        const double spare = fmax(ceil(load.capacity - load.offered / load.replicas), 1);
        const double gap = load.hold.mean / load.offered;
        found->tail = fmax(found->tail, gap * draws_to_see_tail(load.hold, 1 + 1 / spare) / in_all);
    }
}

static shortfall shortfall_of(const kk_batch *batch, bool is_steady) {
    const kk_run_plan *plan = batch->plan;
    const kk_demand *demand = &plan->estimate->first;
    shortfall found = {0};
    double requests = 0;
    for (size_t g = 0; g < batch->subject->groups; g++) {
        const double simulated = kk_turns_simulated(plan, 0, g);
        const double warm =
            (double)plan->length.warmup_turns + simulated / (double)plan->runs / 100;
        const bool has_lead_in = plan->lead_in[plan->groups > 1 ? g : 0] != 0;
        found.warmup =
            fmax(found.warmup, has_lead_in ? 0 : kk_turns_to_fill(plan->estimate, g) / warm);
        requests += simulated * demand->groups[g].rate;
    }
    for (size_t limit = 0; is_steady && limit < kk_limits_in(batch->subject); limit++) {
        heed_queue(&found, batch, limit);
    }
    if (is_steady && plan->groups == 1) {
        found.tail = fmax(found.tail, kk_ratio(draws_to_see_tail(demand->request, 1), requests));
    }
    return found;
}

static double margin_of(kk_interval interval) {
    return interval.mean > 0 ? (interval.high - interval.mean) / interval.mean : 0;
}

/* With a schedule the figures are about that very span. Behind a growing queue there are no times
 * to doubt, only whether the timeouts have had their effect. */
static void find_doubts(kk_conclusion *c, const kk_study *study, const kk_batch *batch) {
    kk_findings *findings = &c->findings;
    const bool is_steady = (findings->flags & KK_FOUND_STEADY) != 0;
    findings->doubts |= batch->plan->is_short_of_filling ? KK_DOUBT_SHORT_WARMUP : 0U;
    if (batch->plan->estimate->has_schedule ||
        !(is_steady || batch->plan->estimate->is_over_capacity)) {
        return;
    }
    const shortfall found = shortfall_of(batch, is_steady);
    const double most = fmin(fmax(found.run, fmax(found.warmup, found.tail)), 1e12);
    findings->doubts |= (found.run > 1 ? KK_DOUBT_SHORT_RUN : 0U) |
                        (found.warmup > 1 ? KK_DOUBT_SHORT_WARMUP : 0U) |
                        (found.tail > 1 ? KK_DOUBT_HEAVY_TAIL : 0U);
    if (!is_steady) {
        return;
    }
    findings->turns_needed = most > 1 ? most * (double)findings->turns : 0;
    const kk_pool_estimates whole = kk_estimates_at(batch, 0);
    const double excess =
        fmax(margin_of(whole.latency_mean), margin_of(whole.latency_p99)) / wanted_margin;
    if (excess > (kk_chooses_length(study) ? 1 : 5)) {
        findings->doubts |= KK_DOUBT_IMPRECISE;
    }
    c->more_work = fmax(c->more_work, fmax(most, excess * excess));
}

/* Each row's offered load, over the replicas that were ready at its end. */
static void weigh_ready_replicas(kk_study *study, const kk_batch *batch, kk_estimate *estimate,
                                 kapasite_arena *arena) {
    const kk_subject *subject = &study->subject;
    kk_load *loads = kapasite_arena_take(arena, kk_limits_in(subject), sizeof *loads);
    kk_walk walk = kk_walk_start(study, batch->variant);
    double behind = 0;
    for (size_t i = batch->plan->first_row; loads != NULL && i < batch->plan->rows.count; i++) {
        const kk_row *row = &batch->plan->rows.items[i];
        bool outgrows = false;
        kk_weigh_between(&walk, row->to - 1, row->to - 1, loads);
        for (size_t k = 0; k < subject->elastic_count * KK_LIMIT_KINDS; k++) {
            const size_t elastic = k / KK_LIMIT_KINDS;
            const size_t limit = kk_limit_of(subject->elastic[elastic], k % KK_LIMIT_KINDS);
            kk_load *load = &loads[limit];
            double ready = 0;
            for (size_t lane = 0; lane < batch->lane_count; lane++) {
                ready += batch->lanes[lane].replicas[i * subject->elastic_count + elastic];
            }
            if (ready >= (double)batch->lane_count / 2) {
                load->most_replicas = fmin(load->most_replicas, ready / (double)batch->lane_count);
            }
            outgrows = outgrows || (load->round == 0 && kk_is_too_much(load, load->offered));
            kk_note_peak(estimate, limit, kk_fullness_of(load));
        }
        if (outgrows) {
            behind += (double)(row->to - row->from);
            estimate->behind_until = kapasite_max(estimate->behind_until, row->to);
        }
    }
    estimate->outgrows = estimate->outgrows || behind > 0;
    estimate->time_behind = fmax(estimate->time_behind, behind);
    kapasite_arena_give_back(arena, loads);
}

kk_conclusion kk_conclude(kk_study *study, const kk_batch *batch, kk_estimate *estimate,
                          kapasite_arena *arena) {
    kk_conclusion c = {.more_work = 1};
    double starved = 0, succeeded = 0;
    for (size_t i = 0; i < batch->lane_count; i++) {
        c.is_cut_short = c.is_cut_short || batch->lanes[i].is_cut_short;
        c.deadlocked_runs += batch->lanes[i].deadlocked_runs;
        starved += batch->lanes[i].starved / (double)batch->lane_count;
        for (size_t row = batch->plan->first_row; row < batch->plan->rows.count; row++) {
            succeeded += batch->lanes[i].pulses[row].succeeded;
        }
    }
    if (study->subject.elastic_count != 0 && !c.is_cut_short && c.deadlocked_runs == 0) {
        weigh_ready_replicas(study, batch, estimate, arena);
    }
    /* A curve may go on long after its spike is over. */
    if (!estimate->outline.has_upset && estimate->behind_until != 0) {
        estimate->outline.trouble_end =
            kapasite_min(estimate->outline.trouble_end, estimate->behind_until);
    }
    /* With open arrivals and capacity to spare, even the oldest is served in the end. */
    const bool starves =
        starved >= 1 && !(estimate->is_surely_steady && estimate->last.clients == 0);
    const steadiness backlog = judge_steadiness(study, batch, &c);
    c.findings = (kk_findings){.flags = (backlog.is_steady ? KK_FOUND_STEADY : 0U) |
                                        (estimate->is_over_capacity ? KK_FOUND_OVER_CAPACITY : 0U) |
                                        (starves ? KK_FOUND_STARVATION : 0U),
                               .doubts = backlog.is_clear ? 0U : KK_DOUBT_CLOSE_CALL,
                               .turns = batch->plan->length.turns,
                               .warmup_turns = batch->plan->length.warmup_turns,
                               .runs = batch->plan->shown,
                               .load = estimate->load,
                               .starved = starves ? starved : 0,
                               .peak_load = estimate->peak_load,
                               .turns_behind = estimate->time_behind};
    c.more_work = backlog.is_clear ? 1 : KK_LENGTHENING;
    if (estimate->has_schedule &&
        !(estimate->is_replay && estimate->outline.calm_to == 0 && estimate->phases.count == 1)) {
        c.findings.recovery = KK_RECOVERY_NEVER;
        if (!c.is_cut_short && c.deadlocked_runs == 0) {
            kk_find_recovery(&c.findings, batch);
        }
    }
    find_doubts(&c, study, batch);
    c.could_keep_up = c.findings.flags == KK_FOUND_STEADY && !estimate->outgrows && succeeded > 0 &&
                      c.findings.recovery <= KK_RECOVERY_COMPLETE;
    return c;
}
