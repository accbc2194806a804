/* The figures that a summary gives of measured times. */
#ifndef KAPASITE_SIM_TIMES_H
#define KAPASITE_SIM_TIMES_H

#include "core/histogram.h"

typedef struct kk_time_figures {
    double mean;
    double quantiles[6]; /* p50, p90, p95, p99, p999 and the greatest */
} kk_time_figures;

kk_time_figures kk_time_figures_of(const kapasite_histogram *times);

/* A ratio of nothing is 0. */
static inline double kk_ratio(double part, double whole) {
    return whole != 0 ? part / whole : 0;
}

static inline double kk_mean_time(const kapasite_histogram *times) {
    return kk_ratio(kapasite_wide_to_double(times->sum), (double)times->count);
}

#endif
