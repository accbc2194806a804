/* A log-linear histogram of whole numbers: one bucket for each value under 256, then 128 buckets
 * an octave. A bucket's middle is within 1/256 of any value in it. The least and greatest values
 * are kept exactly; they clamp the quantiles, and bound every pass over the buckets, so that an
 * empty or narrow histogram is cheap to read, merge and clear. */
#ifndef KAPASITE_CORE_HISTOGRAM_H
#define KAPASITE_CORE_HISTOGRAM_H

#include "core/compiler.h"
#include "core/wide.h"

#include <stddef.h>

enum {
    KAPASITE_OCTAVE_BITS = 7,
    KAPASITE_OCTAVE_BUCKETS = 1 << KAPASITE_OCTAVE_BITS
};

typedef struct kapasite_histogram {
    uint64_t *buckets; /* the owner's */
    uint64_t count, least, greatest;
    kapasite_wide sum;
} kapasite_histogram;

static inline size_t kapasite_bucket_of(uint64_t value) {
    const uint32_t shift =
        kapasite_highest_bit(value | KAPASITE_OCTAVE_BUCKETS) - KAPASITE_OCTAVE_BITS;
    return ((size_t)shift << KAPASITE_OCTAVE_BITS) + (size_t)(value >> shift);
}

/* `buckets` are zero, and reach the bucket of the greatest value to come. */
static inline kapasite_histogram kapasite_histogram_over(uint64_t *buckets) {
    return (kapasite_histogram){.buckets = buckets, .least = UINT64_MAX};
}

static inline void kapasite_histogram_add(kapasite_histogram *histogram, uint64_t value) {
    histogram->count++;
    if (KAPASITE_UNLIKELY(value < histogram->least)) {
        histogram->least = value;
    }
    if (KAPASITE_UNLIKELY(value > histogram->greatest)) {
        histogram->greatest = value;
    }
    kapasite_wide_grow(&histogram->sum, value);
    histogram->buckets[kapasite_bucket_of(value)]++;
}

static inline void kapasite_histogram_add_many(kapasite_histogram *histogram, uint64_t value,
                                               uint64_t count) {
    if (count != 0) {
        kapasite_histogram_add(histogram, value);
        histogram->count += count - 1;
        histogram->buckets[kapasite_bucket_of(value)] += count - 1;
        histogram->sum = kapasite_wide_add(
            histogram->sum, kapasite_wide_times((kapasite_wide){0, value}, count - 1));
    }
}

void kapasite_histogram_clear(kapasite_histogram *histogram);

/* Adds each of `from`'s values `times` times, which is at least once. */
void kapasite_histogram_merge_many(kapasite_histogram *into, const kapasite_histogram *from,
                                   uint64_t times);

static inline void kapasite_histogram_merge(kapasite_histogram *into,
                                            const kapasite_histogram *from) {
    kapasite_histogram_merge_many(into, from, 1);
}

/* Nearest-rank quantiles, in one pass. `shares` ascend from 0 to 1. With no values, all are 0. */
void kapasite_histogram_quantiles(const kapasite_histogram *histogram, const double *shares,
                                  size_t count, double *quantiles);

#endif
