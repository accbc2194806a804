/* The figures of a summary that follow from its counts and measured times. */
#ifndef KAPASITE_SIM_FIGURES_H
#define KAPASITE_SIM_FIGURES_H

#include "core/histogram.h"

#include <kapasite/pool_stats.h>

#include <stdbool.h>

/* A ratio of nothing is 0. */
static inline double kk_ratio(double part, double whole) {
    return whole != 0 ? part / whole : 0;
}

static inline double kk_mean_time(const kapasite_histogram *times) {
    return kk_ratio(kapasite_wide_to_double(times->sum), (double)times->count);
}

typedef struct kk_time_figures {
    double mean;
    double quantiles[6]; /* p50, p90, p95, p99, p999 and the greatest */
} kk_time_figures;

kk_time_figures kk_time_figures_of(const kapasite_histogram *times);

/* Throughput, goodput, and the shares failed, rejected and delayed. */
void kk_report_shares(kk_pool_summary *out);

void kk_report_times(kk_pool_summary *out, const kapasite_histogram *latencies,
                     const kapasite_histogram *waits);

/* The most that chance explains a backlog growing by, for a run or for the mean of several. */
double kk_chance_growth(double attempts);

static inline bool kk_is_steady(double backlog_growth, double attempts) {
    return backlog_growth <= kk_chance_growth(attempts);
}

#endif
