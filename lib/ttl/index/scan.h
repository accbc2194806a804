/* A scan of the index by a cursor that survives splits, merges and anything else between steps.
 *
 * A hash has a **position**: the bits that choose its home group and then its segment, reversed.
 * Whatever shape the index has, the hashes that share a home, a **bucket**, are then one stretch of
 * positions. The cursor passes each position once, so it meets each lasting entry exactly once.
 *
 * Entries in order of position would crowd one corner of any index that they were put into under
 * the same secret. So a scan cuts the positions into as many equal ranges as there are buckets
 * when it starts, and takes those in a scattered order. */
#ifndef KAPASITE_TTL_INDEX_SCAN_H
#define KAPASITE_TTL_INDEX_SCAN_H

#include "ttl/index/index.h"

/* A cursor is the positions passed, in its low 32 bits, under 1 + log2 of the number of ranges. */
enum {
    KB_CURSOR_BITS = 38
};

/* It may remove that entry, and must otherwise leave the index alone. */
typedef void (*kb_meet_fn)(void *context, kb_slot entry, uint64_t hash);

static inline bool kb_cursor_is_valid(uint64_t cursor) {
    return cursor == 0 || (cursor >> 32) - 1 <= 32;
}

/* Meets the entries of one bucket, live or dead, and moves the cursor on: to 0 after the last.
 * Returns the work spent, at least 1. */
uint64_t kb_index_scan(const kb_index *index, const kb_slabs *slabs, uint64_t *cursor,
                       kb_meet_fn meet, void *context);

#endif
