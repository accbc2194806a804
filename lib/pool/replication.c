#include "pool/study.h"
#include "pool/summary.h"
#include "study/interval.h"

#define FIRST_SUMMARY_SIZE KAPASITE_SIZE_THROUGH(kk_pool_summary, wait_max)

/* Every interval of kk_pool_estimates: those that a summary has as they are, and the rest with
 * their value in the summary `run`. */
/* clang-format off */
#define FIGURES(SAME, DERIVED)                                                                     \
    SAME(throughput) SAME(goodput) SAME(failed_share) SAME(rejected_share) SAME(delayed_share)     \
    SAME(mean_queued) SAME(mean_in_flight) SAME(peak_queued) SAME(peak_in_flight)                  \
    SAME(backlog_growth) SAME(oldest_age) SAME(worker_utilization) SAME(wait_share)                \
    SAME(core_wait_share) SAME(core_utilization) SAME(dependency_utilization)                      \
    SAME(slot_utilization) SAME(latency_mean) SAME(latency_p50) SAME(latency_p90)                  \
    SAME(latency_p95) SAME(latency_p99) SAME(latency_p999) SAME(latency_max) SAME(wait_mean)       \
    SAME(wait_p50) SAME(wait_p90) SAME(wait_p95) SAME(wait_p99) SAME(wait_p999) SAME(wait_max)     \
    DERIVED(attempt_rate, kk_ratio((double)run->attempts, (double)run->turns))                     \
    DERIVED(timed_out_share, kk_ratio((double)run->timed_out, (double)run->attempts))              \
    DERIVED(dropped_share, kk_ratio((double)run->dropped, (double)run->attempts))                  \
    DERIVED(backlog, (double)(run->queued + run->awaiting_core + run->awaiting_dependency +       \
                              run->awaiting_retry))
/* clang-format on */

#define DECLARE(name) kk_moments name;
#define DECLARE_DERIVED(name, value) DECLARE(name)
#define ADD_DERIVED(name, value) kk_moments_add(&pooled->name, value);
#define ADD(name) ADD_DERIVED(name, (double)run->name)
#define REPORT(name) out.name = kk_moments_interval(&pooled->name);
#define REPORT_DERIVED(name, value) REPORT(name)

typedef struct pooled_runs {
    uint64_t requests;
    uint32_t flags;
    kk_moments attempts;
    FIGURES(DECLARE, DECLARE_DERIVED)
} pooled_runs;

static void add_run(pooled_runs *pooled, const kk_pool_summary *run) {
    pooled->requests = kapasite_add_saturating(pooled->requests, run->requests);
    pooled->flags |= run->flags & KK_STATS_CUT_SHORT;
    kk_moments_add(&pooled->attempts, (double)run->attempts);
    FIGURES(ADD, ADD_DERIVED)
}

static kk_pool_estimates estimates_of(const pooled_runs *pooled) {
    kk_pool_estimates out = {
        .flags = pooled->flags, .runs = pooled->attempts.count, .requests = pooled->requests};
    if (out.flags == 0 && kk_is_steady(pooled->backlog_growth.mean, pooled->attempts.mean)) {
        out.flags = KK_STATS_STEADY;
    }
    FIGURES(REPORT, REPORT_DERIVED)
    return out;
}

kk_pool_estimates kk_study_estimates(const kk_study *study, size_t variant) {
    pooled_runs pooled = {0};
    for (size_t run = 0; run < study->options.runs; run++) {
        add_run(&pooled, &kk_outcomes_of(study, variant)[run].summary);
    }
    return estimates_of(&pooled);
}

kapasite_status kk_pool_replicate(const kk_pool_config *config, const kk_study_options *options,
                                  kk_pool_estimates *out, size_t out_size) {
    kk_study study = {0};
    kapasite_status status = kapasite_output_ok(out, out_size)
                                 ? kk_study_start(&study, config, options, KK_DEFAULT_RUNS, 1)
                                 : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    status = kk_study_run(&study, &(kk_variant){0});
    if (status == KAPASITE_OK) {
        const kk_pool_estimates estimates = kk_study_estimates(&study, 0);
        kapasite_struct_out(out, out_size, &estimates, sizeof estimates);
    }
    kk_study_finish(&study);
    return status;
}

kapasite_status kk_pool_combine(const kk_pool_summary *summaries, size_t count, size_t summary_size,
                                kk_pool_estimates *out, size_t out_size) {
    if (!kapasite_output_ok(summaries, summary_size) || summary_size < FIRST_SUMMARY_SIZE ||
        count == 0 || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    if (count > KK_MAX_RUNS) {
        return KAPASITE_ERR_LIMIT;
    }
    pooled_runs pooled = {0};
    for (size_t i = 0; i < count; i++) {
        kk_pool_summary run;
        /* A newer summary's further figures are simply not combined. */
        kapasite_copy_known(&run, sizeof run, (const unsigned char *)summaries + i * summary_size,
                            summary_size);
        if (run.filled_size < FIRST_SUMMARY_SIZE) {
            return KAPASITE_ERR_INVALID;
        }
        add_run(&pooled, &run);
    }
    const kk_pool_estimates estimates = estimates_of(&pooled);
    kapasite_struct_out(out, out_size, &estimates, sizeof estimates);
    return KAPASITE_OK;
}
