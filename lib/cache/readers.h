/* Each thread's own part of a cache: its counters, its guard, and the cells of its holds. A thread
 * for which none is left shares two counters with its like, and holds values under the lock. */
#ifndef KAPASITE_CACHE_READERS_H
#define KAPASITE_CACHE_READERS_H

#include "cache/state.h"

/* A cell is 0, or a link from the state to a spill, with these bits. */
enum {
    KB_CELL_COUNTED = 1, /* among the spill's `holders`, so it must be released under the lock */
    KB_CELL_PIN = 2,     /* a caller's, which may last any time */
    KB_CELL_BITS = 3,
};

static inline _Atomic(kb_reader *) *kb_bucket_of_thread(const kb_cache *cache, uintptr_t thread) {
    const uint64_t mixed = (uint64_t)thread * UINT64_C(0x9e3779b97f4a7c15);
    return kapasite_without_const(&cache->readers_by_thread[mixed >> (64 - KB_READER_BUCKET_BITS)]);
}

/* The calling thread's, if it has one yet; or NULL. */
static KAPASITE_ALWAYS_INLINE kb_reader *kb_known_reader(const kb_cache *cache) {
    const uintptr_t thread = kapasite_thread_pointer();
    kb_reader *reader =
        atomic_load_explicit(kb_bucket_of_thread(cache, thread), memory_order_acquire);
    while (KAPASITE_LIKELY(reader != NULL) && KAPASITE_UNLIKELY(reader->thread != thread)) {
        reader = reader->next;
    }
    return reader;
}

kb_reader *kb_claim_reader(const kb_cache *cache);

/* NULL if there is none to be had. */
static inline kb_reader *kb_own_reader(const kb_cache *cache) {
    kb_reader *reader = kb_known_reader(cache);
    return KAPASITE_LIKELY(reader != NULL) ? reader : kb_claim_reader(cache);
}

/* A walk over every reader that has ever been claimed. */
typedef struct kb_reader_walk {
    kb_reader_group *group;
    uint32_t next;
} kb_reader_walk;

static inline kb_reader_walk kb_walk_readers(const kb_cache *cache) {
    return (kb_reader_walk){cache->readers, 0};
}

static inline kb_reader *kb_next_reader(kb_reader_walk *walk) {
    while (walk->group != NULL && walk->next >= atomic_load(&walk->group->used)) {
        *walk = (kb_reader_walk){atomic_load(&walk->group->next), 0};
    }
    return walk->group != NULL ? &walk->group->readers[walk->next++] : NULL;
}

static inline size_t kb_reader_group_size(uint32_t count) {
    return sizeof(kb_reader_group) + count * sizeof(kb_reader);
}

/* Unmaps the groups that were added. */
void kb_drop_reader_groups(kb_cache *cache);

/* These take a shard that is being written. */

/* Waits for this process's readers whose guards name the shard. */
void kb_await_readers(const kb_cache *cache, kb_shard *shard);

bool kb_has_holders(const kb_cache *cache, kb_shard *shard, const kb_spill *spill);

/* Makes every hold on the spill a counted one. The shard need only be locked, unless the spill is
 * about to be freed. */
void kb_count_cells(const kb_cache *cache, kb_shard *shard, kb_spill *spill);

/* Adds a counted hold, or takes one away. The shard is locked. */
void kb_count_holder(kb_shard *shard, kb_spill *spill, bool is_pin, int change);

/* Whether a store would have spilled it too. Only such a spill counts while it is pinned. */
static inline bool kb_spill_is_large(const kb_spill *spill) {
    return kb_pair_size(spill->key_size, spill->value_size) >= KB_LEAST_SPILLED_BODY &&
           spill->block.source != KB_FROM_OUTSIDE;
}

/* The memory of the large values that are pinned. */
uint64_t kb_pinned_bytes(const kb_cache *cache);

#endif
