/* The hits of a cache that was warm when its trace began.
 *
 * A trace holds no replies, but a cache-aside service writes what it misses. So a key that is read
 * before anything has shown whether it is there is taken to be there, and is put in a twin of each
 * cache. If a write then follows a read, that read is counted as a miss after all. A twin that has
 * had to evict takes in no more such keys: they would have been the first to go. */
#ifndef KAPASITE_REPLAY_WARMTH_H
#define KAPASITE_REPLAY_WARMTH_H

#include "replay/stories.h"
#include "replay/swept.h"

typedef struct kb_warmth {
    kb_stories stories;
    kb_swept *twins; /* the caller's: one for each policy, or one for all if there is no limit */
    size_t twin_count;
    bool refills;

    kb_headcount written; /* for the mean size of a value */
    uint64_t keys, known_misses, known_fills;
} kb_warmth;

/* `fill` is what a miss stores, or NULL. */
void kb_warmth_apply(kb_warmth *warmth, const kb_replay_action *action, const kb_fill *fill);

/* Fills in the inferred figures of a policy. */
void kb_warmth_report(const kb_warmth *warmth, size_t policy, kb_replay_stats *stats);

#endif
