/* The figures of a summary that follow from its counts and measured times. */
#ifndef KAPASITE_SIM_FIGURES_H
#define KAPASITE_SIM_FIGURES_H

#include "sim/times.h"

#include <kapasite/pool_stats.h>

#include <stdbool.h>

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
