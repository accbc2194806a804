/* Meters of how many things are somewhere: the count, its integral over time, and its peak. */
#ifndef KAPASITE_SIM_LEVEL_H
#define KAPASITE_SIM_LEVEL_H

#include "core/compiler.h"
#include "core/wide.h"

/* Each thing subtracts the time as it enters and adds it as it leaves,
 * so `balance + count * now` is the count's integral, modulo 2^64, with no work between events. */
typedef struct kk_level {
    uint64_t count, balance;
} kk_level;

/* Levels and limits are at most 2^32, so over this many turns no integral wraps. */
enum {
    KK_LONGEST_SLICE = 1 << 30
};

static inline void kk_level_enter(kk_level *level, uint64_t now) {
    level->count++;
    level->balance -= now;
}

static inline void kk_level_leave(kk_level *level, uint64_t now) {
    level->count--;
    level->balance += now;
}

/* A part of the count goes from one number to another. */
static inline void kk_level_move(kk_level *level, uint64_t from, uint64_t to, uint64_t now) {
    level->count += to - from;
    level->balance -= (to - from) * now;
}

/* The count's integral from turn 0, modulo 2^64. */
static inline uint64_t kk_level_total(kk_level level, uint64_t now) {
    return level.balance + level.count * now;
}

/* Brings `sum`, the level's integral from turn 0, up to `now`, and returns what it gained. Call it
 * at least once in KK_LONGEST_SLICE turns. */
static inline uint64_t kk_level_integrate(kk_level level, uint64_t now, kapasite_wide *sum) {
    const uint64_t gained = kk_level_total(level, now) - sum->low;
    kapasite_wide_grow(sum, gained);
    return gained;
}

/* What an integral gained over a span. */
static inline double kk_gained(kapasite_wide end, kapasite_wide start) {
    return kapasite_wide_to_double(kapasite_wide_subtract(end, start));
}

static inline void kk_raise_peak(uint64_t *peak, uint64_t level) {
    if (KAPASITE_UNLIKELY(level > *peak)) {
        *peak = level;
    }
}

#endif
