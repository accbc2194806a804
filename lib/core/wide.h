/* Unsigned 128-bit numbers, for sums that must not wrap and for 64.64 fixed point. */
#ifndef KAPASITE_CORE_WIDE_H
#define KAPASITE_CORE_WIDE_H

#include "core/arithmetic.h"

typedef struct kapasite_wide {
    uint64_t high, low;
} kapasite_wide;

static inline kapasite_wide kapasite_wide_add(kapasite_wide a, kapasite_wide b) {
    const uint64_t low = a.low + b.low;
    return (kapasite_wide){a.high + b.high + (low < b.low), low};
}

static inline void kapasite_wide_grow(kapasite_wide *sum, uint64_t amount) {
    *sum = kapasite_wide_add(*sum, (kapasite_wide){0, amount});
}

/* `a` is at least `b`. */
static inline kapasite_wide kapasite_wide_subtract(kapasite_wide a, kapasite_wide b) {
    return (kapasite_wide){a.high - b.high - (a.low < b.low), a.low - b.low};
}

/* The product must fit. */
static inline kapasite_wide kapasite_wide_times(kapasite_wide a, uint64_t factor) {
    return (kapasite_wide){a.high * factor + kapasite_multiply_high(a.low, factor), a.low * factor};
}

static inline kapasite_wide kapasite_wide_max(kapasite_wide a, kapasite_wide b) {
    return a.high > b.high || (a.high == b.high && a.low > b.low) ? a : b;
}

static inline uint64_t kapasite_wide_saturated(kapasite_wide a) {
    return a.high != 0 ? UINT64_MAX : a.low;
}

static inline double kapasite_wide_to_double(kapasite_wide a) {
    return (double)a.high * 0x1p64 + (double)a.low;
}

#endif
