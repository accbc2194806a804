#include "study/estimates.h"

#include "sim/figures.h"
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
    DERIVED(backlog, backlog_in(run))
/* clang-format on */

#define NUMBER(name) AT_##name,
#define NUMBER_DERIVED(name, value) NUMBER(name)
#define SET_DERIVED(name, value) figures[AT_##name] = value;
#define SET(name) SET_DERIVED(name, (double)run->name)
#define REPORT(name) out.name = kk_moments_interval(&pooled->figures[AT_##name]);
#define REPORT_DERIVED(name, value) REPORT(name)

enum {
    AT_REQUESTS,
    AT_ATTEMPTS,
    AT_CUT_SHORT,
    FIGURES(NUMBER, NUMBER_DERIVED) AT_END
};

_Static_assert((int)AT_END == (int)KK_SUMMARY_FIGURES, "the header counts every figure");

typedef struct pooled_runs {
    uint64_t requests;
    kapasite_moments figures[KK_SUMMARY_FIGURES];
} pooled_runs;

static double backlog_in(const kk_pool_summary *run) {
    return (double)(run->queued + run->awaiting_core + run->awaiting_dependency +
                    run->awaiting_retry);
}

void kk_outcome_set(kk_outcome *outcome, const kk_pool_summary *summary) {
    outcome->is_cut_short = (summary->flags & KK_STATS_CUT_SHORT) != 0;
    outcome->turn = summary->turn;
    outcome->requests = (double)summary->requests;
    outcome->attempts = (double)summary->attempts;
    outcome->completed = (double)summary->completed;
    outcome->succeeded = (double)summary->succeeded;
    outcome->failed = (double)summary->failed;
    outcome->timed_out = (double)summary->timed_out;
    outcome->rejected = (double)summary->rejected;
    outcome->failed_share = summary->failed_share;
    outcome->goodput = summary->goodput;
    outcome->backlog = backlog_in(summary);
    outcome->backlog_growth = summary->backlog_growth;
    outcome->mean_in_flight = summary->mean_in_flight;
    outcome->peak_in_flight = (double)summary->peak_in_flight;
    outcome->latency_mean = summary->latency_mean;
    outcome->latency_p99 = summary->latency_p99;
}

void kk_figures_set(double *figures, const kk_pool_summary *summary) {
    const kk_pool_summary *run = summary;
    figures[AT_REQUESTS] = (double)run->requests;
    figures[AT_ATTEMPTS] = (double)run->attempts;
    figures[AT_CUT_SHORT] = (run->flags & KK_STATS_CUT_SHORT) != 0 ? 1 : 0;
    FIGURES(SET, SET_DERIVED)
}

static void add_run(pooled_runs *pooled, const double *figures) {
    const double requests = figures[AT_REQUESTS];
    pooled->requests = kapasite_add_saturating(pooled->requests,
                                               requests < 0x1p64 ? (uint64_t)requests : UINT64_MAX);
    for (size_t i = 0; i < KK_SUMMARY_FIGURES; i++) {
        kapasite_moments_add(&pooled->figures[i], figures[i]);
    }
}

static kk_pool_estimates estimates_of(const pooled_runs *pooled) {
    const kapasite_moments *attempts = &pooled->figures[AT_ATTEMPTS];
    kk_pool_estimates out = {
        .filled_size = sizeof out, .runs = attempts->count, .requests = pooled->requests};
    FIGURES(REPORT, REPORT_DERIVED)
    if (pooled->figures[AT_CUT_SHORT].mean != 0) {
        out.flags = KK_STATS_CUT_SHORT;
    } else if (kk_is_steady(out.backlog_growth.mean, attempts->mean)) {
        out.flags = KK_STATS_STEADY;
    }
    return out;
}

kk_pool_estimates kk_study_estimates_at(const kk_study *study, size_t first) {
    pooled_runs pooled = {0};
    for (size_t run = 0; run < study->batch.runs; run++) {
        add_run(&pooled, study->outcomes[run].figures + first);
    }
    return estimates_of(&pooled);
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
    double figures[KK_SUMMARY_FIGURES];
    for (size_t i = 0; i < count; i++) {
        kk_pool_summary run;
        /* A newer summary's further figures are simply not combined. */
        kapasite_copy_known(&run, sizeof run, (const unsigned char *)summaries + i * summary_size,
                            summary_size);
        if (run.filled_size < FIRST_SUMMARY_SIZE) {
            return KAPASITE_ERR_INVALID;
        }
        kk_figures_set(figures, &run);
        add_run(&pooled, figures);
    }
    const kk_pool_estimates estimates = estimates_of(&pooled);
    kapasite_struct_out(out, out_size, &estimates, sizeof estimates);
    return KAPASITE_OK;
}
