/* The time that an operation spends outside its calls.
 *
 * It is divided only at the calls that every visit makes, so that each part is there every time and
 * can be drawn by itself. A part that is very short joins its neighbour. */
#ifndef KAPASITE_FIT_OWN_TIME_H
#define KAPASITE_FIT_OWN_TIME_H

#include "fit/base/tally.h"
#include "fit/shape.h"

typedef struct kk_own_time {
    kk_tally before[KK_MOST_SLOTS + 1]; /* each slot, and the end; most are empty */
    kk_tally transit;
} kk_own_time;

/* Sequence i holds the calls of visit `members[i]`. `certain` has a bit for each slot that all of
 * them use, and `mean` is their mean time. `out` is all zeros. */
bool kk_measure_own_time(kapasite_arena *arena, const kk_sequences *all, const uint32_t *members,
                         const kk_shape *shape, uint64_t certain, double mean, kk_own_time *out);

#endif
