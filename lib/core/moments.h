/* A running mean and variance, by Welford's method. All zeros is no values. */
#ifndef KAPASITE_CORE_MOMENTS_H
#define KAPASITE_CORE_MOMENTS_H

#include <stdint.h>

typedef struct kapasite_moments {
    uint64_t count;
    double mean, squares; /* the sum of squared distances from the mean */
} kapasite_moments;

static inline void kapasite_moments_add(kapasite_moments *moments, double value) {
    const double distance = value - moments->mean;
    moments->mean += distance / (double)++moments->count;
    moments->squares += distance * (value - moments->mean);
}

#endif
