#include "study/trial.h"

#include "sim/times.h"
#include "study/formula.h"
#include "study/interval.h"
#include "study/measure.h"
#include "study/steadiness.h"

#include <math.h>

enum {
    MOST_SUSPECTS = 8,
    FILLS_IN_RUN = 10,
    TYPICAL_TRIALS = 10
};

static const double lengthening = 4;

kk_trials kk_trials_start(kk_study *study) {
    study->options.max_requests =
        (study->options.max_requests + TYPICAL_TRIALS - 1) / TYPICAL_TRIALS;
    return (kk_trials){.study = study,
                       .allowance = kk_usual_allowance(study) / 10,
                       .budget = study->spent +
                                 1.5 * kk_greatest_allowance(study) * (double)study->options.runs};
}

/* A schedule fixes the length, but trials can still take all the runs of a measurement, so that the
 * two agree. */
static bool take_more_runs(kk_trials *trials) {
    const kk_study *study = trials->study;
    const double allowance = kk_usual_allowance(study) / 2;
    if (!study->chooses_runs || study->status != KAPASITE_OK || trials->allowance >= allowance ||
        study->batch.runs == study->options.runs) {
        return false;
    }
    trials->allowance = allowance;
    return true;
}

bool kk_trials_lengthen(kk_trials *trials, double count, double share) {
    const kk_study *study = trials->study;
    if (study->story.has_events) {
        return take_more_runs(trials);
    }
    const double latest = fmax(trials->allowance, study->batch.cost);
    const double affordable =
        (share * trials->budget - study->spent) / (count * (double)study->options.runs);
    if (!kk_chooses_length(study) || study->status != KAPASITE_OK || affordable < 2 * latest) {
        return false;
    }
    trials->allowance = fmin(lengthening * latest, affordable);
    return true;
}

static bool is_in_time(const kk_pool_target *target, double time) {
    return (target->flags & KK_TARGET_INCLUSIVE) != 0 ? time <= target->limit
                                                      : time < target->limit;
}

static uint32_t misses_of(const kk_pool_target *target, double time, double failed_share) {
    return (is_in_time(target, time) ? 0U : KK_MISS_TIME) |
           (failed_share <= target->max_failed_share ? 0U : KK_MISS_FAILURES);
}

/* One target's part of a trial, from the latest batch. */
static kk_trial score_target(const kk_trials *trials, const kk_outlook *outlook, size_t target) {
    (void)outlook;
    const kk_study *study = trials->study;
    kapasite_moments time = {0}, overdue = {0}, failed = {0};
    double ended = 0;
    for (size_t run = 0; run < study->batch.runs; run++) {
        const kk_score *score = &study->outcomes[run].scores[target];
        kapasite_moments_add(&time, score->time);
        kapasite_moments_add(&overdue, score->overdue);
        kapasite_moments_add(&failed, score->failed_share);
        ended += score->ended;
    }
    return (kk_trial){.misses = ended != 0 ? 0U : KK_MISS_NO_REQUESTS,
                      .target = target,
                      .time = kk_moments_interval(&time),
                      .failed_share = kk_moments_interval(&failed),
                      .overdue = overdue.mean};
}

static kk_trial solve_target(const kk_trials *trials, const kk_outlook *outlook, size_t target) {
    const kk_study *study = trials->study;
    const double time = kk_exact_time(study, outlook, &study->subject.targets[target]);
    return (kk_trial){
        .is_by_formula = true, .target = target, .time = {time, time, time}, .served_share = 1};
}

static kk_trial approximate_target(const kk_trials *trials, const kk_outlook *outlook,
                                   size_t target) {
    const kk_study *study = trials->study;
    const double shed = outlook->load > 1 && outlook->demand.can_fail ? 1 - 1 / outlook->load : 0;
    return (kk_trial){.doubts = KK_DOUBT_APPROXIMATE,
                      .failed_share = {shed, shed, shed},
                      .is_by_formula = true,
                      .target = target,
                      .time = kk_approximate_time(study, outlook, &study->subject.targets[target],
                                                  trials->unhindered),
                      .served_share = 1};
}

typedef kk_trial (*target_judge)(const kk_trials *trials, const kk_outlook *outlook, size_t target);

/* Above 1 for a miss. */
static double strain_of(const kk_pool_target *target, const kk_trial *part) {
    const double strain = fmax(kk_ratio(part->time.mean, target->limit),
                               kk_ratio(part->failed_share.mean, target->max_failed_share));
    return part->misses != 0 ? 2 + strain : strain;
}

/* A miss is clear if any target is missed at its best; a success, if all are met at their worst. */
static kk_trial judge_targets(const kk_trials *trials, const kk_outlook *outlook,
                              target_judge judge) {
    const kk_study *study = trials->study;
    kk_trial worst = {0};
    double most = -1;
    uint32_t at_best = 0, at_worst = 0;
    for (size_t i = 0; i < study->subject.target_count; i++) {
        const kk_pool_target *target = &study->subject.targets[i];
        kk_trial part = judge(trials, outlook, i);
        at_best |= part.misses | misses_of(target, part.time.low, part.failed_share.low);
        at_worst |= misses_of(target, part.time.high, part.failed_share.high);
        part.misses |= misses_of(target, part.time.mean, part.failed_share.mean);
        if (strain_of(target, &part) > most) {
            most = strain_of(target, &part);
            worst = part;
        }
    }
    worst.is_clear = worst.misses != 0 ? at_best != 0 : at_worst == 0;
    return worst;
}

kk_trial kk_trial_of_latest(kk_study *study) {
    const kk_length length = kk_length_of_latest(study);
    const kk_outlook outlook = kk_outlook_in_hindsight(study);
    const kk_steadiness backlog = kk_steadiness_of(study, &outlook);
    kk_trial trial = judge_targets(&(kk_trials){.study = study}, &outlook, score_target);
    if (!backlog.is_steady) {
        trial.is_clear = backlog.is_clear || (trial.misses != 0 && trial.is_clear);
        trial.misses |= KK_MISS_OVERLOADED;
    } else if (trial.misses == 0) {
        trial.doubts = kk_doubts_about(study, &outlook, length, KK_SHARE_FOR_TRIAL);
        trial.is_clear = trial.is_clear && backlog.is_clear && trial.doubts == 0;
    }
    trial.is_cut_short = backlog.is_cut_short;
    trial.is_deadlocked = backlog.is_deadlocked;
    trial.length = length;
    trial.runs = study->batch.runs;
    trial.backlog = KK_OVER_RUNS(study, backlog).mean;
    trial.served_share =
        kk_ratio(KK_OVER_RUNS(study, completed).mean, KK_OVER_RUNS(study, requests).mean);
    return trial;
}

static kk_trial simulate(const kk_trials *trials, const kk_outlook *outlook) {
    kk_study *study = trials->study;
    const double most = kk_greatest_allowance(study) / 8;
    kk_batch batch =
        kk_batch_of(study, outlook, kk_first_length(study, outlook, trials->allowance, most));
    kk_fit_runs(&batch, study, 2 * trials->allowance);
    kk_study_run(study, batch);
    return kk_trial_of_latest(study);
}

/* The approximation knows little of failures, of limits that get in each other's way, or of chance
 * among closed clients. There, runs must agree that the targets are met. */
static kk_trial approximate(const kk_trials *trials, const kk_outlook *outlook) {
    const kk_trial rough = judge_targets(trials, outlook, approximate_target);
    const kk_demand *demand = &outlook->demand;
    if (rough.misses != 0 || (demand->is_one_line && demand->loads_suffice && !demand->can_fail)) {
        return rough;
    }
    kk_trial run = simulate(trials, outlook);
    if (run.misses == 0) {
        run.time = rough.time.mean > run.time.mean ? rough.time : run.time;
        run.doubts = rough.doubts;
        run.is_clear = rough.is_clear && run.failed_share.high == 0;
    }
    return run;
}

static kk_trial try_variant(const kk_trials *trials, kk_variant variant, bool needs_figures) {
    kk_study *study = trials->study;
    const kk_outlook outlook = kk_outlook_of(study, variant);
    if (study->status != KAPASITE_OK || (outlook.is_over_capacity && !needs_figures)) {
        return (kk_trial){.misses = KK_MISS_OVERLOADED, .is_clear = true};
    }
    if (kk_has_exact_formula(study, &outlook)) {
        return judge_targets(trials, &outlook, solve_target);
    }
    if (!kk_needs_approximation(study, &outlook, kk_greatest_allowance(study) / 8)) {
        return simulate(trials, &outlook);
    }
    return approximate(trials, &outlook);
}

/* Where nothing waits, lighter traffic gives the same times, in runs long enough for the tail. */
static double thinned(const kk_trials *trials, kk_variant variant) {
    kk_study *study = trials->study;
    const kk_outlook outlook = kk_outlook_of(study, variant);
    const double turns = kk_turns_for(&outlook, trials->allowance);
    const bool applies =
        outlook.demand.is_one_line && kk_chooses_length(study) && !study->story.has_events;
    return variant.traffic * (applies ? turns / fmax(turns, FILLS_IN_RUN * outlook.fill) : 1);
}

kk_trial kk_try_without_limits(kk_trials *trials, double traffic) {
    kk_variant variant = {kk_without_limits(trials->study).sizes, traffic};
    variant.traffic = thinned(trials, variant);
    const kk_trial ideal = try_variant(trials, variant, true);
    trials->unhindered = ideal.time;
    return ideal;
}

kk_trial kk_try(const kk_trials *trials, kk_variant variant) {
    return try_variant(trials, variant, true);
}

kk_trial kk_try_if_possible(const kk_trials *trials, kk_variant variant) {
    return try_variant(trials, variant, false);
}

bool kk_collapses_later(const kk_trials *trials, kk_variant variant) {
    kk_study *study = trials->study;
    bool can_collapse = study->subject.can_deadlock ||
                        kk_study_weigh(study, variant, study->story.settled).is_retrograde;
    for (size_t limit = 0; limit < study->subject.limit_count; limit++) {
        can_collapse = can_collapse || study->subject.limits[limit] == KK_LIMIT_RETRIES;
    }
    if (!can_collapse || !kk_chooses_length(study) || study->story.has_events) {
        return false;
    }
    const kk_study_options options = study->options;
    study->options.flags &= ~(uint32_t)KK_STUDY_RESAMPLE;
    study->options.max_requests = 0;
    const kk_findings findings = kk_study_measure(study, variant);
    study->options = options;
    return study->status == KAPASITE_OK && (findings.flags & KK_FOUND_STEADY) == 0;
}

kk_hindrance kk_hindrance_without_limits(const kk_trial *ideal) {
    const uint32_t obstacle = ideal->is_cut_short                          ? KK_OBSTACLE_BACKLOG_CAP
                              : (ideal->misses & KK_MISS_NO_REQUESTS) != 0 ? KK_OBSTACLE_NO_REQUESTS
                              : (ideal->misses & KK_MISS_FAILURES) != 0    ? KK_OBSTACLE_TIMEOUT
                                                                        : KK_OBSTACLE_SERVICE_TIME;
    return (kk_hindrance){obstacle, KK_NO_LIMIT};
}

/* Outages have no load, so they come after the limits that do, but are never left out. */
static size_t list_suspects(kk_study *study, kk_variant variant, size_t *suspects) {
    const kk_subject *subject = &study->subject;
    double *fullness = kk_study_allocate(study, subject->limit_count, sizeof *fullness);
    if (fullness == NULL) {
        return 0;
    }
    kk_study_weigh(study, variant, study->story.settled);
    size_t outages = KK_NO_LIMIT;
    for (size_t limit = 0; limit < subject->limit_count; limit++) {
        const bool applies = variant.sizes[limit] != KK_LIFTED;
        fullness[limit] = applies && subject->limits[limit] < KK_LIMIT_OUTAGES
                              ? kk_fullness_of(&study->loads[limit])
                              : -1;
        outages = applies && subject->limits[limit] == KK_LIMIT_OUTAGES ? limit : outages;
    }
    size_t count = kk_highest_of(fullness, subject->limit_count, suspects, MOST_SUSPECTS - 1);
    if (outages != KK_NO_LIMIT) {
        suspects[count++] = outages;
    }
    kk_study_release(study, fullness, subject->limit_count, sizeof *fullness);
    return count;
}

kk_hindrance kk_limit_in_the_way(const kk_trials *trials, double traffic) {
    static const uint32_t obstacles[] = {[KK_LIMIT_WORKERS] = KK_OBSTACLE_WORKERS,
                                         [KK_LIMIT_CORES] = KK_OBSTACLE_CORES,
                                         [KK_LIMIT_SLOTS] = KK_OBSTACLE_DEPENDENCY_SLOTS,
                                         [KK_LIMIT_RATE] = KK_OBSTACLE_DEPENDENCY_RATE,
                                         [KK_LIMIT_OUTAGES] = KK_OBSTACLE_OUTAGE};
    kk_study *study = trials->study;
    const kk_variant variant = {study->sizes, traffic};
    size_t suspects[MOST_SUSPECTS];
    const size_t count = list_suspects(study, variant, suspects);
    for (size_t i = 0; i < count; i++) {
        const size_t limit = suspects[i];
        const uint64_t size = study->sizes[limit];
        study->sizes[limit] = KK_LIFTED;
        const bool is_enough = count == 1 || kk_try_if_possible(trials, variant).misses == 0;
        study->sizes[limit] = size;
        if (is_enough) {
            return (kk_hindrance){obstacles[study->subject.limits[limit]], limit};
        }
    }
    return (kk_hindrance){KK_OBSTACLE_SEVERAL_LIMITS, count != 0 ? suspects[0] : KK_NO_LIMIT};
}

const char *kk_obstacle_name(uint32_t obstacle) {
    static const char *const names[] = {
        [KK_OBSTACLE_NONE] = "none",
        [KK_OBSTACLE_SERVICE_TIME] = "service_time",
        [KK_OBSTACLE_TIMEOUT] = "timeout",
        [KK_OBSTACLE_CORES] = "cores",
        [KK_OBSTACLE_DEPENDENCY_SLOTS] = "dependency_slots",
        [KK_OBSTACLE_DEPENDENCY_RATE] = "dependency_rate",
        [KK_OBSTACLE_OUTAGE] = "outage",
        [KK_OBSTACLE_SEVERAL_LIMITS] = "several_limits",
        [KK_OBSTACLE_MAX_WORKERS] = "max_workers",
        [KK_OBSTACLE_BACKLOG_CAP] = "backlog_cap",
        [KK_OBSTACLE_NO_REQUESTS] = "no_requests",
        [KK_OBSTACLE_WORKERS] = "workers",
    };
    return obstacle < sizeof names / sizeof *names ? names[obstacle] : "unknown";
}
