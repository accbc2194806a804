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

/* The positions that one step of a scan passes, from `first` to `last`. */
typedef struct kb_stretch {
    uint32_t first, last;
    uint64_t next_cursor; /* 0 after the last */
} kb_stretch;

/* The first cursor, for an index of about so many groups in all. */
uint64_t kb_scan_start(uint64_t groups);

/* A hash that leads to the bucket at which a cursor stands. */
uint64_t kb_scan_hash_at(uint32_t max_groups, uint64_t cursor);

/* From the cursor to the end of its range, or of its bucket, whose hashes agree in `bucket_bits`.
 */
kb_stretch kb_scan_stretch(uint64_t cursor, uint32_t bucket_bits);

static inline uint32_t kb_bucket_bits(kb_probe home) {
    return kapasite_lowest_bit(home.offset_mask / sizeof(kb_group) + 1) +
           kb_segment_depth(home.segment);
}

bool kb_stretch_has(kb_stretch stretch, uint32_t max_groups, uint64_t hash);

static inline bool kb_group_has_overflowed(const kb_group *group) {
    uint32_t counters = 0;
    memcpy(&counters, group->overflows, sizeof counters);
    return counters != 0;
}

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
