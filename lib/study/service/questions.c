/* The public studies of a service, but for its diagnosis. */
#include "study/confirmation.h"
#include "study/interval.h"
#include "study/service/reading.h"

static void answer_how_it_fares(kk_inquiry *inquiry) {
    const kk_variant variant = kk_as_given(&inquiry->study);
    kk_read_batch(inquiry, variant, kk_study_measure(&inquiry->study, variant));
}

kapasite_status kk_service_replicate(const kk_service *service, const kk_service_config *config,
                                     const kk_study_options *options, kk_service_report **out) {
    return kk_inquire((kk_service_question){service, config, options, NULL, KK_NO_GOAL, true,
                                            answer_how_it_fares},
                      out);
}

static kk_service_target_findings target_in_latest(const kk_study *study, size_t index) {
    const kk_pool_target *target = &study->subject.targets[index];
    kapasite_moments time = {0}, failed = {0};
    double ended = 0;
    for (size_t run = 0; run < study->batch.runs; run++) {
        const kk_score *score = &study->outcomes[run].scores[index];
        kapasite_moments_add(&time, score->time);
        kapasite_moments_add(&failed, score->failed_share);
        ended += score->ended;
    }
    const bool is_in_time = (target->flags & KK_TARGET_INCLUSIVE) != 0 ? time.mean <= target->limit
                                                                       : time.mean < target->limit;
    const bool is_met = is_in_time && ended != 0 && failed.mean <= target->max_failed_share;
    return (kk_service_target_findings){.flags = is_met ? KK_REPORT_MEETS_GOAL : 0U,
                                        .achieved = kk_moments_interval(&time),
                                        .failed_share = failed.mean};
}

/* It uses the study's own variant, so it comes before another is set there. */
static void time_targets_without_limits(kk_inquiry *inquiry, double traffic) {
    kk_study *study = &inquiry->study;
    const kk_outlook outlook =
        kk_outlook_of(study, (kk_variant){kk_without_limits(study).sizes, traffic});
    const double allowance = kk_usual_allowance(study) / 10;
    const kk_length length = kk_first_length(study, &outlook, allowance, kk_usual_allowance(study));
    kk_study_run(study, kk_batch_of(study, &outlook, length));
    for (size_t i = 0; i < study->subject.target_count; i++) {
        inquiry->report->targets[i].without_limits = target_in_latest(study, i).achieved;
    }
}

/* What a search concluded. */
typedef struct search_verdict {
    bool meets_goal;
    kk_hindrance hindrance;
    const kk_trial *miss; /* that the hindrance explains */
    uint32_t doubts;
} search_verdict;

static void name_hindrance(kk_service_report *report, const search_verdict *verdict) {
    static const uint32_t causes[] = {[KK_OBSTACLE_SERVICE_TIME] = KK_CAUSE_SERVICE_TIME,
                                      [KK_OBSTACLE_TIMEOUT] = KK_CAUSE_TIMEOUT,
                                      [KK_OBSTACLE_CORES] = KK_CAUSE_CORES,
                                      [KK_OBSTACLE_DEPENDENCY_SLOTS] = KK_CAUSE_SLOWDOWN,
                                      [KK_OBSTACLE_DEPENDENCY_RATE] = KK_CAUSE_RATE,
                                      [KK_OBSTACLE_OUTAGE] = KK_CAUSE_OUTAGE,
                                      [KK_OBSTACLE_SEVERAL_LIMITS] = KK_CAUSE_SEVERAL_LIMITS,
                                      [KK_OBSTACLE_MAX_WORKERS] = KK_CAUSE_MAX_WORKERS,
                                      [KK_OBSTACLE_BACKLOG_CAP] = KK_CAUSE_BUDGET,
                                      [KK_OBSTACLE_NO_REQUESTS] = KK_CAUSE_NO_REQUESTS,
                                      [KK_OBSTACLE_WORKERS] = KK_CAUSE_WORKERS};
    kk_service_findings *found = &report->findings;
    found->cause =
        verdict->miss->is_deadlocked ? KK_CAUSE_DEADLOCK : causes[verdict->hindrance.obstacle];
    found->bottleneck = found->cause == KK_CAUSE_OUTAGE
                            ? kk_pool_of_last_incident(report->shape)
                            : kk_pool_of_limit(report->shape, verdict->hindrance.limit);
}

/* The latest batch is the answer's confirmation. If that still misses, it is a close call. */
static void report_on_search(kk_inquiry *inquiry, double traffic, kk_findings measured,
                             const search_verdict *verdict) {
    kk_service_report *report = inquiry->report;
    kk_service_findings *found = &report->findings;
    kk_read_batch(inquiry, (kk_variant){inquiry->study.sizes, traffic}, measured);
    bool is_confirmed = (found->flags & KK_REPORT_STEADY) != 0;
    for (size_t i = 0; i < report->target_count; i++) {
        const kk_interval without_limits = report->targets[i].without_limits;
        report->targets[i] = target_in_latest(&inquiry->study, i);
        report->targets[i].without_limits = without_limits;
        is_confirmed = is_confirmed && report->targets[i].flags == KK_REPORT_MEETS_GOAL;
    }
    found->flags |= verdict->meets_goal ? KK_REPORT_MEETS_GOAL : 0U;
    found->misses = verdict->meets_goal ? 0 : verdict->miss->misses;
    found->doubts =
        verdict->doubts | (verdict->meets_goal && !is_confirmed ? KK_DOUBT_CLOSE_CALL : 0U);
    name_hindrance(report, verdict);
}

static void add_trial(kk_service_report *report, uint32_t fix, uint32_t id, double value,
                      const kk_trial *trial) {
    const uint32_t flags = ((trial->misses & KK_MISS_OVERLOADED) == 0 ? KK_REPORT_STEADY : 0U) |
                           (trial->is_deadlocked ? KK_REPORT_DEADLOCK : 0U) |
                           (trial->is_cut_short ? KK_REPORT_CUT_SHORT : 0U) |
                           (trial->misses == 0 ? KK_REPORT_MEETS_GOAL : 0U);
    kk_report_add_what_if(report, (kk_service_what_if){.flags = flags,
                                                       .fix = fix,
                                                       .id = id,
                                                       .value = value,
                                                       .failed_share = trial->failed_share.mean,
                                                       .misses = trial->misses,
                                                       .target = (uint32_t)trial->target,
                                                       .achieved = trial->time});
}

static void answer_how_many_workers(kk_inquiry *inquiry) {
    kk_study *study = &inquiry->study;
    const kk_service_goal *goal = &inquiry->goal;
    kk_sized_pool *pools = kapasite_arena_take(&inquiry->arena, goal->pool_count, sizeof *pools);
    if (pools == NULL) {
        return;
    }
    for (size_t i = 0; i < goal->pool_count; i++) {
        pools[i].limit = kk_limit_of_pool(goal->pools[i], KK_ON_WORKERS);
    }
    const kk_sizing sizing = kk_study_size(study, pools, goal->pool_count);
    time_targets_without_limits(inquiry, 1);
    const kk_findings measured = kk_confirm_sizes(study, pools, goal->pool_count);
    for (size_t i = 0; i < goal->pool_count; i++) {
        if (pools[i].workers > 1) {
            add_trial(inquiry->report, KK_FIX_WORKERS, goal->pools[i],
                      (double)(pools[i].workers - 1), &pools[i].with_one_fewer);
        }
    }
    const search_verdict verdict = {pools[0].workers != 0, sizing.hindrance, &sizing.achieved,
                                    sizing.doubts};
    report_on_search(inquiry, 1, measured, &verdict);
}

kapasite_status kk_service_size(const kk_service *service, const kk_service_config *config,
                                const kk_service_goal *goal, const kk_study_options *options,
                                kk_service_report **out) {
    return kk_inquire((kk_service_question){service, config, options, goal, KK_GOAL_WITH_POOLS,
                                            false, answer_how_many_workers},
                      out);
}

static void answer_how_much_traffic(kk_inquiry *inquiry) {
    kk_study *study = &inquiry->study;
    kk_service_findings *found = &inquiry->report->findings;
    kk_headroom headroom = kk_study_capacity(study);
    time_targets_without_limits(inquiry, kk_traffic_to_show(&headroom));
    const kk_findings measured = kk_confirm_capacity(study, &headroom);
    const search_verdict verdict = {headroom.factor != 0, headroom.hindrance, &headroom.beyond,
                                    headroom.doubts};
    report_on_search(inquiry, kk_traffic_to_show(&headroom), measured, &verdict);
    found->factor = headroom.factor;
    found->rate = headroom.request_rate;
    found->flags |= headroom.is_unbounded ? KK_REPORT_AT_LEAST : 0U;
    if (verdict.meets_goal && !headroom.is_unbounded) {
        add_trial(inquiry->report, KK_FIX_TRAFFIC, 0, headroom.beyond_factor, &headroom.beyond);
    }
}

kapasite_status kk_service_capacity(const kk_service *service, const kk_service_config *config,
                                    const kk_service_goal *goal, const kk_study_options *options,
                                    kk_service_report **out) {
    return kk_inquire((kk_service_question){service, config, options, goal, KK_GOAL_OF_TARGETS,
                                            false, answer_how_much_traffic},
                      out);
}
