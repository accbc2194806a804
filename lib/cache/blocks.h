/* Where a cache's blocks come from, and what becomes of a spill that leaves its store. This is the
 * cache as its stores' kb_host.
 *
 * A shard has a heap of its own for small blocks, so that its puts share nothing with other shards.
 * Large spills come from one heap for the whole cache, so that the pages of any that is evicted can
 * serve the next. A shared cache has its arena instead, and a caller's allocator replaces both. */
#ifndef KAPASITE_CACHE_BLOCKS_H
#define KAPASITE_CACHE_BLOCKS_H

#include "cache/state.h"

/* kb_block::flags. */
enum {
    KB_BLOCK_LEDGER = 1,    /* it belongs to the shard's ledger */
    KB_BLOCK_DETACHED = 2,  /* a spill of no entry, which goes with its last holder */
    KB_BLOCK_UNCOUNTED = 4, /* against max_bytes */
    KB_BLOCK_CAUSE = 8,     /* times the kb_cause that the listener is to hear of, if any */
};

/* After the value of each spill, in a cache with a listener. It is written when the entry leaves.
 */
typedef struct kb_farewell {
    int64_t deadline;
    uint64_t charge;
} kb_farewell;

extern const kb_host kb_cache_host;

/* Readers without the lock look at the shard of a spill that they hold, to know which lock to take.
 */
static inline uint32_t kb_block_shard(const kb_block *block) {
    return __atomic_load_n(&block->shard, __ATOMIC_RELAXED);
}

/* Its heap follows each shard of a cache that has heaps. */
static inline kb_heap *kb_heap_of(kb_shard *shard) {
    return kb_follow(shard, sizeof *shard);
}

static inline void kb_add_departure(kb_departures *queue, kb_spill *spill) {
    spill->next_departed = NULL;
    *(queue->first != NULL ? &queue->last->next_departed : &queue->first) = spill;
    queue->last = spill;
}

/* NULL if there is none. */
static inline kb_spill *kb_next_departure(kb_departures *queue) {
    kb_spill *spill = queue->first;
    if (spill != NULL) {
        queue->first = spill->next_departed;
    }
    return spill;
}

static inline void kb_add_departures(kb_departures *queue, kb_departures more) {
    for (kb_spill *spill; (spill = kb_next_departure(&more)) != NULL;) {
        kb_add_departure(queue, spill);
    }
}

/* As the listener sees it. */
kb_entry kb_describe_departed(kb_spill *spill, int64_t now);

/* The rest take locked shards. */

/* Marks a detached spill for the listener, if there is one. */
void kb_note_departure(const kb_cache *cache, kb_spill *spill, uint32_t cause,
                       kb_farewell farewell);

/* A detached spill with no holder left is freed, or else queued for the listener. */
void kb_dispose_of(kb_shard *shard, kb_spill *spill);

void kb_free_spill(kb_shard *shard, kb_spill *spill);
void kb_stop_counting(kb_shard *shard, kb_spill *spill);

/* Makes a spill another shard's. No hold on it is noted in the ledger. */
void kb_reassign_spill(const kb_cache *cache, kb_shard *from, kb_shard *to, kb_spill *spill);

/* Writes all of a header but its kind. */
void kb_label_arena_block(kb_block *block, size_t size, uint32_t shard, uint32_t flags);

/* Whether a reassigned spill still lies in the heap of its former shard. */
bool kb_is_in_other_heap(const kb_block *block);

/* A detached and uncounted spill from the cache's allocator, whatever the limits; or NULL. It needs
 * no lock, and is for a private cache. The caller gives it a shard. */
kb_spill *kb_take_outside_spill(const kb_cache *cache, kb_bytes key, kb_bytes value);

/* These give dirty pages back to the system, and so want no lock held. A cache `at_rest` keeps none
 * for the next large value. */
void kb_trim_shard_heap(const kb_cache *cache, kb_shard *shard, bool at_rest);
void kb_trim_large_heap(const kb_cache *cache, bool at_rest);
void kb_trim_heaps(const kb_cache *cache, bool at_rest);

/* A detached spill is about to be written. */
void kb_prefault_spill(kb_spill *spill);

#endif
