/* Finds one order that fits the calls of all of an operation's visits.
 *
 * Each visit's calls are cut into pieces: a call, a stage of calls in parallel, or one round of a
 * loop. The shape is a list of slots, and each piece goes into one. It grows as a common
 * supersequence does: a visit is aligned with the slots so far, and what does not match is
 * inserted. A slot that gets several pieces of a visit is a repeat, and one that gets none is a
 * call that is only sometimes made. */
#ifndef KAPASITE_FIT_SHAPE_H
#define KAPASITE_FIT_SHAPE_H

#include "fit/stages.h"

enum {
    KK_MOST_SLOTS = 48
};

/* Several runs of calls, end to end. */
typedef struct kk_sequences {
    const kk_visit *visits;
    KAPASITE_LIST(uint32_t) ids, ends;
} kk_sequences;

static inline kk_call_run kk_sequence_at(const kk_sequences *all, size_t index) {
    const uint32_t first = index > 0 ? all->ends.items[index - 1] : 0;
    const size_t count = all->ends.items[index] - first;
    return (kk_call_run){all->visits, count > 0 ? all->ids.items + first : NULL, count};
}

/* Adds calls to the last sequence, or to a new one. */
bool kk_sequences_add(kapasite_arena *arena, kk_sequences *all, kk_call_run calls, bool is_new);

void kk_sequences_free(kapasite_arena *arena, kk_sequences *all);

/* What to look for. Each includes those before it. */
typedef enum kk_shape_depth {
    KK_FIND_CALLS,
    KK_FIND_STAGES,
    KK_FIND_LOOPS
} kk_shape_depth;

typedef struct kk_piece {
    uint64_t callees; /* a bit for each */
    uint32_t sequence;
    uint32_t first, count; /* of the sequences' ids */
    uint8_t loop;          /* which loop it is a round of, from 1; else 0 */
    uint8_t slot;
} kk_piece;

typedef struct kk_shape {
    KAPASITE_LIST(kk_piece) pieces; /* in order */
    size_t slots;
    bool is_irregular; /* no short order fits, so each slot just gathers what is alike */
} kk_shape;

static inline kk_call_run kk_calls_of_piece(const kk_sequences *all, const kk_piece *piece) {
    return (kk_call_run){all->visits, all->ids.items + piece->first, piece->count};
}

bool kk_find_shape(kapasite_arena *arena, const kk_sequences *all, kk_shape_depth depth,
                   kk_shape *shape);

#endif
