/* Times and rates. No boundary passes 2^48 and no duration 2^49, so their sums cannot wrap. */
#ifndef KAPASITE_POOL_TURNS_H
#define KAPASITE_POOL_TURNS_H

#include "core/wide.h"

#include <kapasite/pool_duration.h>

#define KK_NEVER UINT64_MAX

/* A step this long outlasts any run. */
#define KK_LONGEST_STEP (2 * KK_MAX_TURNS)

/* The whole part of a length that is not negative. */
static inline uint64_t kk_whole_turns(double length) {
    const double longest = (double)KK_LONGEST_STEP;
    return (uint64_t)(int64_t)(length < longest ? length : longest);
}

/* 1 / rate in 64.64 fixed point, a hair long. The rate 0.1 is stored as slightly more than a tenth,
 * so its exact gaps would fall just short of turns 10, 20, 30, and land a turn early. */
static inline kapasite_wide kk_gap_of(double rate) {
    const double gap = 1 / rate * (1 + 0x1p-50);
    const uint64_t whole = (uint64_t)gap;
    return (kapasite_wide){whole, (uint64_t)((gap - (double)whole) * 0x1p64) + 1};
}

/* The reference model's rates: a binary64 that gains `rate` each turn, and gives up its whole
 * part. The rounding is part of the published figures. */
static inline uint64_t kk_accrue(double *fraction, double rate) {
    const double sum = *fraction + rate;
    const int64_t whole = (int64_t)sum;
    *fraction = sum - (double)whole;
    return (uint64_t)whole;
}

#endif
