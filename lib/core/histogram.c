#include "core/histogram.h"

#include <string.h>

void kapasite_histogram_clear(kapasite_histogram *histogram) {
    if (histogram->count != 0) {
        const size_t first = kapasite_bucket_of(histogram->least);
        const size_t last = kapasite_bucket_of(histogram->greatest);
        memset(histogram->buckets + first, 0, (last - first + 1) * sizeof(uint64_t));
        *histogram = kapasite_histogram_over(histogram->buckets);
    }
}

void kapasite_histogram_merge_many(kapasite_histogram *into, const kapasite_histogram *from,
                                   uint64_t times) {
    const size_t last = kapasite_bucket_of(from->greatest);
    for (size_t bucket = kapasite_bucket_of(from->least); bucket <= last; bucket++) {
        into->buckets[bucket] += from->buckets[bucket] * times;
    }
    into->count += from->count * times;
    into->least = kapasite_min(into->least, from->least);
    into->greatest = kapasite_max(into->greatest, from->greatest);
    into->sum = kapasite_wide_add(into->sum, kapasite_wide_times(from->sum, times));
}

static uint64_t middle_of(size_t bucket) {
    const size_t shift = (size_t)kapasite_max(bucket >> KAPASITE_OCTAVE_BITS, 1) - 1;
    const uint64_t first = (uint64_t)(bucket - (shift << KAPASITE_OCTAVE_BITS)) << shift;
    return first + ((UINT64_C(1) << shift) >> 1);
}

/* ceil(share * count), from 1. A product a hair above a whole number, as 0.07 * 100 is, counts as
 * that number. */
static uint64_t rank_of(double share, uint64_t count) {
    return kapasite_min((uint64_t)(share * (double)count * (1 - 0x1p-50)) + 1, count);
}

static uint64_t value_at(const kapasite_histogram *histogram, uint64_t rank, size_t bucket) {
    if (rank == 1 || rank == histogram->count) {
        return rank == 1 ? histogram->least : histogram->greatest;
    }
    return kapasite_min(kapasite_max(middle_of(bucket), histogram->least), histogram->greatest);
}

void kapasite_histogram_quantiles(const kapasite_histogram *histogram, const double *shares,
                                  size_t count, double *quantiles) {
    size_t next_bucket = kapasite_bucket_of(histogram->least);
    uint64_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t rank = rank_of(shares[i], histogram->count);
        while (passed < rank) {
            passed += histogram->buckets[next_bucket++];
        }
        quantiles[i] = (double)value_at(histogram, rank, next_bucket - 1);
    }
}
