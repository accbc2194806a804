/* Times and rates. No boundary passes 2^48 and no duration 2^49, so their sums cannot wrap. */
#ifndef KAPASITE_SIM_TURNS_H
#define KAPASITE_SIM_TURNS_H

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

/* From 0 to below 2^64 turns, in 64.64 fixed point. */
static inline kapasite_wide kk_fixed_point(double length) {
    const uint64_t whole = (uint64_t)length;
    return (kapasite_wide){whole, (uint64_t)((length - (double)whole) * 0x1p64)};
}

/* 1 / rate in 64.64 fixed point, a hair long. The rate 0.1 is stored as slightly more than a tenth,
 * so its exact gaps would fall just short of turns 10, 20, 30, and land a turn early. */
static inline kapasite_wide kk_gap_of(double rate) {
    return kapasite_wide_add(kk_fixed_point(1 / rate * (1 + 0x1p-50)), (kapasite_wide){0, 1});
}

/* Moves a 64.64 time so that it is as many gaps from `now` at the new rate as it was at the old,
 * but not to before turn 0. It is at most a gap ahead, and like a gap it errs a hair late. */
static inline kapasite_wide kk_carry_over(kapasite_wide time, uint64_t now, double old_rate,
                                          double new_rate) {
    const kapasite_wide pivot = {now, 0};
    const double stretch = old_rate / new_rate * 0x1p-64;
    if (time.high >= now) {
        const double ahead = kapasite_wide_to_double(kapasite_wide_subtract(time, pivot)) * stretch;
        return kapasite_wide_add(pivot, kk_fixed_point(ahead * (1 + 0x1p-50)));
    }
    const double behind = kapasite_wide_to_double(kapasite_wide_subtract(pivot, time)) * stretch;
    return behind < (double)now
               ? kapasite_wide_subtract(pivot, kk_fixed_point(behind * (1 - 0x1p-50)))
               : (kapasite_wide){0, 0};
}

#endif
