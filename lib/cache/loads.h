/* Loads and failures, as the ledger has them; and what a write does to work that began before it,
 * which is a load of its key, or a restore. All of these take a locked shard. */
#ifndef KAPASITE_CACHE_LOADS_H
#define KAPASITE_CACHE_LOADS_H

#include "cache/waiters.h"

struct kb_load {
    kb_cache *cache;
    kb_key key; /* its bytes follow the struct */
    uint64_t generation, ticket;
    uint32_t forks; /* the cache's count when it began */
    /* The room that was reserved for its value, in one of these or neither. */
    kb_hold draft;
    kb_pin *buffer;
    size_t reserved;
};

static inline kb_load_note *kb_load_note_of(kb_noted noted) {
    return (kb_load_note *)noted.note;
}

/* The reason, or the value. */
static inline kb_bytes kb_load_payload(kb_noted noted) {
    return (kb_bytes){(unsigned char *)(kb_load_note_of(noted) + 1),
                      noted.size - sizeof(kb_load_note)};
}

/* The key's note, if any. A current load whose member has died is failed first. */
kb_noted kb_find_load(kb_cache *cache, kb_shard *shard, kb_key key);

/* The note of a load that could still finish; else none. */
kb_noted kb_find_own_load(kb_shard *shard, const kb_load *load);

/* Begins a load for this thread, beside any that run. NULL, and no change, without memory. It may
 * evict or move the shard's entries and notes, as may the two that follow. */
kb_load *kb_begin_load(kb_cache *cache, kb_shard *shard, kb_key key);

/* These end a load that could still finish. `value` may be NULL, and the waiters then try again. If
 * it is not `is_kept`, it is left in the ledger for those of other processes. */
void kb_finish_load(kb_shard *shard, const kb_load *load, kb_pin *value, bool is_kept);
void kb_fail_load(kb_shard *shard, const kb_load *load, int64_t retry_after, kb_bytes reason);

/* Fails the current load of a note, whose member is gone. */
void kb_abandon_load(kb_cache *cache, kb_shard *shard, kb_noted noted);

/* Overtakes a note's loads, and forgets its failure. */
void kb_overtake_noted(kb_cache *cache, kb_shard *shard, kb_noted noted);

/* The same for each key that starts with `prefix`. */
void kb_overtake_prefix(kb_cache *cache, kb_shard *shard, kb_bytes prefix);

/* Removes a few of the notes that have run out. */
void kb_expire_notes(kb_cache *cache, kb_shard *shard);

void kb_note_write_slowly(kb_cache *cache, kb_shard *shard, kb_key key);
void kb_overtake_key(kb_cache *cache, kb_shard *shard, kb_key key, bool was_written);

/* Every write to a key lies between these two, with the lock held throughout. If its process dies
 * in between, the rebuild overtakes the load. */
static inline void kb_before_write(kb_cache *cache, kb_shard *shard, kb_key key) {
    if (KAPASITE_UNLIKELY(shard->notes != 0 || atomic_load_explicit(&cache->state->restores,
                                                                    memory_order_relaxed) != 0)) {
        kb_note_write_slowly(cache, shard, key);
    }
}

static inline void kb_after_write(kb_cache *cache, kb_shard *shard, kb_key key, bool was_written) {
    if (KAPASITE_UNLIKELY(shard->notes != 0)) {
        kb_overtake_key(cache, shard, key, was_written);
    }
}

/* Keeps the restores that are under way from adding keys that start with `prefix`. */
void kb_bar_prefix_from_restores(kb_cache *cache, kb_shard *shard, kb_bytes prefix);

/* Whether the key is being loaded, or may have been written since the restores began. */
bool kb_is_newer_than_restore(kb_cache *cache, kb_shard *shard, kb_key key);

/* These take shard 0, whose lock guards the count of restores. False for want of memory. */
bool kb_count_restore(kb_cache *cache, kb_shard *shard, int change);

/* From the members' notes. */
void kb_count_restores_again(kb_cache *cache, kb_shard *shard);

/* Once no restore is under way. */
void kb_forget_writes(kb_cache *cache, kb_shard *shard);

#endif
