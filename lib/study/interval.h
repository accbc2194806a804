/* A running mean and variance (Welford), and the 95% interval that they give. */
#ifndef KAPASITE_STUDY_INTERVAL_H
#define KAPASITE_STUDY_INTERVAL_H

#include <kapasite/pool_study.h>

typedef struct kk_moments {
    uint64_t count;
    double mean, squares; /* the sum of squared distances from the mean */
} kk_moments;

static inline void kk_moments_add(kk_moments *moments, double value) {
    const double distance = value - moments->mean;
    moments->mean += distance / (double)++moments->count;
    moments->squares += distance * (value - moments->mean);
}

kk_interval kk_moments_interval(const kk_moments *moments);

/* Half the interval's width, as a share of its mean; 0 for a mean of 0. */
static inline double kk_margin_of(kk_interval interval) {
    return interval.mean > 0 ? (interval.high - interval.mean) / interval.mean : 0;
}

#endif
