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

static inline void kapasite_moments_merge(kapasite_moments *into, const kapasite_moments *from) {
    if (from->count != 0) {
        const double distance = from->mean - into->mean;
        const double share = (double)from->count / (double)(into->count + from->count);
        into->squares += from->squares + distance * distance * share * (double)into->count;
        into->mean += distance * share;
        into->count += from->count;
    }
}

/* Of the values themselves, and not an estimate of what they were drawn from. */
static inline double kapasite_moments_variance(const kapasite_moments *moments) {
    return moments->count != 0 ? moments->squares / (double)moments->count : 0;
}

#endif
