#include "study/figures.h"

#include "sim/figures.h"

#include <math.h>

/* Past the table, its series in 1 / freedom around the normal's
 * quantile is good to five digits. */
double kk_student_t(uint64_t freedom) {
    static const double table[] = {12.706205, 4.302653, 3.182446, 2.776445, 2.570582,
                                   2.446912,  2.364624, 2.306004, 2.262157, 2.228139};
    if (freedom <= sizeof table / sizeof *table) {
        return table[freedom - 1];
    }
    const double x = 1 / (double)freedom;
    return 1.959964 + x * (2.372271 + x * (2.822499 + x * (2.555850 + x * 1.589534)));
}

kk_interval kk_moments_interval(const kapasite_moments *moments) {
    double reach = 0;
    if (moments->count > 1) {
        const uint64_t freedom = moments->count - 1;
        const double variance = moments->squares / (double)freedom;
        reach = kk_student_t(freedom) * sqrt(variance / (double)moments->count);
    }
    return (kk_interval){moments->mean, moments->mean - reach, moments->mean + reach};
}

kapasite_status kk_interval_of(const double *values, size_t count, kk_interval *out) {
    if (values == NULL || count == 0 || out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_moments moments = {0};
    for (size_t i = 0; i < count; i++) {
        kapasite_moments_add(&moments, values[i]);
    }
    if (!isfinite(moments.mean) || !isfinite(moments.squares)) {
        return KAPASITE_ERR_INVALID;
    }
    *out = kk_moments_interval(&moments);
    return KAPASITE_OK;
}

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
    AT_REQUEST_RATE,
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

void kk_figures_set(double *figures, const kk_pool_summary *summary) {
    const kk_pool_summary *run = summary;
    figures[AT_REQUESTS] = (double)run->requests;
    figures[AT_REQUEST_RATE] = kk_ratio((double)run->requests, (double)run->turns);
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

static const double *figures_of(const kk_batch *batch, size_t run) {
    return batch->figures + run * batch->subject->figure_count;
}

kk_pool_estimates kk_estimates_at(const kk_batch *batch, size_t first) {
    pooled_runs pooled = {0};
    for (size_t run = 0; run < batch->plan->shown; run++) {
        add_run(&pooled, figures_of(batch, run) + first);
    }
    return estimates_of(&pooled);
}

kk_pool_estimates kk_estimates_of_run(const kk_batch *batch, size_t run) {
    pooled_runs pooled = {0};
    add_run(&pooled, figures_of(batch, run));
    return estimates_of(&pooled);
}

double kk_request_rate_of(const kk_batch *batch) {
    return kk_figure_over_runs(batch, AT_REQUEST_RATE).mean;
}

kk_interval kk_figure_over_runs(const kk_batch *batch, size_t figure) {
    kapasite_moments moments = {0};
    for (size_t run = 0; run < batch->plan->shown; run++) {
        const double value = figures_of(batch, run)[figure];
        if (!isnan(value)) {
            kapasite_moments_add(&moments, value);
        }
    }
    return kk_moments_interval(&moments);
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
