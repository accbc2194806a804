/* The rule that pool_diagnosis.h states. */
#include "pool/study.h"

#include <kapasite/pool_diagnosis.h>

enum what_if {
    AS_IS,
    NO_LIMITS,
    NO_CALLER_LIMITS,
    NO_DEPENDENCY_LIMITS,
    NONBLOCKING,
    WHAT_IFS
};

static const kk_variant what_ifs[WHAT_IFS] = {
    [NO_LIMITS] = {.lifts = KK_LIFT_LIMITS},
    [NO_CALLER_LIMITS] = {.lifts = KK_LIFT_CALLER},
    [NO_DEPENDENCY_LIMITS] = {.lifts = KK_LIFT_DEPENDENCY},
    [NONBLOCKING] = {.lifts = KK_LIFT_BLOCKING},
};

static const double healthy_gain = 0.02, healthy_failed_share = 0.02;
static const double least_gain = 0.01, dominance = 3, clear_nonblocking_gain = 0.1;
static const uint64_t enough_requests = 10000;

static double successes_of(const kk_study *study, enum what_if what_if) {
    double successes = 0;
    for (size_t run = 0; run < study->options.runs; run++) {
        successes += (double)kk_outcomes_of(study, what_if)[run].summary.succeeded;
    }
    return successes;
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

/* The floors keep the gain over a collapsed pool finite. */
static kk_what_if weigh(const kk_study *study, enum what_if what_if) {
    const kk_pool_estimates estimates = kk_study_estimates(study, what_if);
    const double as_is = successes_of(study, AS_IS);
    const double scale = larger(larger(as_is, successes_of(study, NO_LIMITS) / 100), 1);
    return (kk_what_if){.goodput = estimates.goodput.mean,
                        .gain = (successes_of(study, what_if) - as_is) / scale,
                        .mean_in_flight = estimates.mean_in_flight.mean,
                        .peak_in_flight = estimates.peak_in_flight.mean,
                        .latency_mean = estimates.latency_mean.mean,
                        .latency_p99 = estimates.latency_p99.mean};
}

/* With no floor, two fixes that both gain nothing must not pass for one that stands out. */
static bool stands_out(double gain, double rival, double least) {
    return gain > 0 && gain >= least && gain >= dominance * rival;
}

static bool is_blocked(const kk_pool_diagnosis *evidence, double share_on_calls) {
    const double gain = evidence->nonblocking.gain;
    return gain >= clear_nonblocking_gain ||
           (gain >= evidence->no_caller_limits.gain / 2 && share_on_calls >= 0.5);
}

static uint32_t verdict_on(const kk_pool_diagnosis *evidence, const kk_pool_estimates *pool,
                           bool blocks) {
    const bool keeps_up = evidence->no_limits.gain < healthy_gain;
    if (keeps_up && (evidence->flags & KK_DIAGNOSIS_STEADY) != 0) {
        if (evidence->failed_share <= healthy_failed_share) {
            return KK_VERDICT_HEALTHY;
        }
        if (pool->timed_out_share.mean > pool->rejected_share.mean) {
            return KK_VERDICT_TIMEOUT_TOO_SHORT;
        }
    }
    const double share_on_calls = pool->wait_share.mean - pool->core_wait_share.mean;
    const double least = keeps_up ? 0 : least_gain;
    const double caller = evidence->no_caller_limits.gain;
    const double dependency = evidence->no_dependency_limits.gain;
    if (stands_out(dependency, caller, least)) {
        return KK_VERDICT_DEPENDENCY_SATURATED;
    }
    if (stands_out(caller, dependency, least)) {
        return blocks && is_blocked(evidence, share_on_calls) ? KK_VERDICT_WORKERS_BLOCKED
                                                              : KK_VERDICT_WORKERS_BUSY;
    }
    return KK_VERDICT_SEVERAL_LIMITS;
}

static void conclude(const kk_study *study, kk_pool_diagnosis *out) {
    const kk_pool_estimates pool = kk_study_estimates(study, AS_IS);
    out->flags |= (pool.flags & KK_STATS_STEADY) != 0 ? KK_DIAGNOSIS_STEADY : 0U;
    out->flags |= pool.requests < enough_requests ? KK_DIAGNOSIS_FEW_REQUESTS : 0U;
    out->turns = study->config.turns - study->config.warmup_turns;
    out->requests = pool.requests;
    out->worker_utilization = pool.worker_utilization.mean;
    out->wait_share = pool.wait_share.mean;
    out->core_utilization = pool.core_utilization.mean;
    out->dependency_utilization = pool.dependency_utilization.mean;
    out->slot_utilization = pool.slot_utilization.mean;
    out->failed_share = pool.failed_share.mean;
    out->as_is = weigh(study, AS_IS);
    out->no_limits = weigh(study, NO_LIMITS);
    out->no_caller_limits = weigh(study, NO_CALLER_LIMITS);
    out->no_dependency_limits = weigh(study, NO_DEPENDENCY_LIMITS);
    out->nonblocking = weigh(study, NONBLOCKING);
    out->verdict = verdict_on(out, &pool, (study->config.flags & KK_POOL_NONBLOCKING) == 0);
}

/* A pool that serves nothing can still be judged, if requests end once its limits are lifted. */
static bool has_evidence(const kk_study *study) {
    return successes_of(study, AS_IS) != 0 || successes_of(study, NO_LIMITS) != 0 ||
           kk_study_estimates(study, NO_LIMITS).failed_share.mean != 0;
}

/* A run that was cut short is whole only up to the boundary before. */
static uint64_t turns_all_reached(const kk_study *study) {
    uint64_t reached = study->config.turns;
    for (size_t i = 0; i < WHAT_IFS * (size_t)study->options.runs; i++) {
        const kk_pool_summary *summary = &study->outcomes[i].summary;
        if ((summary->flags & KK_STATS_CUT_SHORT) != 0) {
            reached = kapasite_min(reached, kapasite_max(summary->turn, 1) - 1);
        }
    }
    return reached;
}

static kapasite_status diagnose(kk_study *study, kk_pool_diagnosis *out) {
    kapasite_status status = kk_study_run(study, what_ifs);
    if (status == KAPASITE_OK && turns_all_reached(study) < study->config.turns) {
        out->flags = KK_DIAGNOSIS_CUT_SHORT;
        study->config.turns = turns_all_reached(study);
        if (study->config.turns <= study->config.warmup_turns) {
            return KAPASITE_OK;
        }
        status = kk_study_run(study, what_ifs);
    }
    if (status == KAPASITE_OK && has_evidence(study)) {
        conclude(study, out);
    }
    return status;
}

kapasite_status kk_pool_diagnose(const kk_pool_config *config, const kk_study_options *options,
                                 kk_pool_diagnosis *out, size_t out_size) {
    kk_study study = {0};
    kapasite_status status = kapasite_output_ok(out, out_size)
                                 ? kk_study_start(&study, config, options, 1, WHAT_IFS)
                                 : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_pool_diagnosis diagnosis = {.verdict = KK_VERDICT_INCONCLUSIVE};
    status = diagnose(&study, &diagnosis);
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &diagnosis, sizeof diagnosis);
    }
    kk_study_finish(&study);
    return status;
}

const char *kk_verdict_name(uint32_t verdict) {
    static const char *const names[] = {
        [KK_VERDICT_INCONCLUSIVE] = "inconclusive",
        [KK_VERDICT_HEALTHY] = "healthy",
        [KK_VERDICT_TIMEOUT_TOO_SHORT] = "timeout_too_short",
        [KK_VERDICT_DEPENDENCY_SATURATED] = "dependency_saturated",
        [KK_VERDICT_WORKERS_BLOCKED] = "workers_blocked",
        [KK_VERDICT_WORKERS_BUSY] = "workers_busy",
        [KK_VERDICT_SEVERAL_LIMITS] = "several_limits",
    };
    return verdict < sizeof names / sizeof *names ? names[verdict] : "unknown";
}
