/* Taking and releasing a shard's lock. Releasing it ends any write, and runs the listener. */
#ifndef KAPASITE_CACHE_SHARD_H
#define KAPASITE_CACHE_SHARD_H

#include "cache/blocks.h"
#include "cache/budget.h"

void kb_wait_for_shard(kb_cache *cache, kb_shard *shard);

static inline void kb_note_locked(kb_cache *cache, kb_shard *shard) {
    kb_memory *memory = &shard->store.table.memory;
    if (KAPASITE_UNLIKELY(memory->host != &cache->host)) {
        memory->host = &cache->host;
    }
}

/* Readers go on while a shard is only locked. */
static inline void kb_lock(kb_cache *cache, kb_shard *shard) {
    if (KAPASITE_UNLIKELY(!kapasite_lock_try(&shard->lock, cache->member))) {
        kb_wait_for_shard(cache, shard);
    }
    kb_note_locked(cache, shard);
}

/* For a thread that holds another shard's lock, or must not wait for a stopped process. It tries
 * for a few microseconds. */
bool kb_try_lock(kb_cache *cache, kb_shard *shard);

/* Locks the shard that a hash leads to. */
static inline kb_shard *kb_lock_home(kb_cache *cache, uint64_t hash) {
    for (;;) {
        kb_shard *shard = kb_shard_of(cache, hash);
        kb_lock(cache, shard);
        if (KAPASITE_LIKELY(shard == kb_shard_of(cache, hash))) {
            return shard;
        }
        kapasite_lock_release(&shard->lock);
    }
}

/* Turns readers away from a locked shard, if it has not yet. */
static inline void kb_begin_write(kb_shard *shard) {
    const uint64_t version = atomic_load_explicit(&shard->version, memory_order_relaxed);
    atomic_store_explicit(&shard->version, version | 1, memory_order_relaxed);
    KAPASITE_FENCE(memory_order_release);
}

/* Begins a write, and brings the store up to the cache's time. The version is odd before a clock
 * that callers can move is read, or a reader could see the shard unchanged at a later time. */
static inline void kb_begin_write_now(const kb_cache *cache, kb_shard *shard) {
    atomic_fetch_or(&shard->version, 1);
    KAPASITE_FENCE(memory_order_release);
    kb_advance_time(&shard->store, kb_cache_time(cache));
}

/* Both at once, for the shard that a hash leads to. The default clock is read first, which shortens
 * the hold and fills the wait for a prefetch. That reading is still within the call. */
static inline kb_shard *kb_enter_home(kb_cache *cache, uint64_t hash) {
    if (cache->clock != KB_DEFAULT_CLOCK) {
        kb_shard *shard = kb_lock_home(cache, hash);
        kb_begin_write_now(cache, shard);
        return shard;
    }
    const int64_t now = kb_real_time(cache);
    kb_shard *shard = kb_lock_home(cache, hash);
    kb_begin_write(shard);
    kb_advance_time(&shard->store, now);
    return shard;
}

static inline kb_shard *kb_enter_shard(kb_cache *cache, uint32_t number) {
    kb_shard *shard = kb_shard_at(cache, number);
    kb_lock(cache, shard);
    kb_begin_write_now(cache, shard);
    return shard;
}

/* Shows readers what has changed, and lets them in again. */
static inline void kb_end_write(kb_shard *shard) {
    const kb_ttl_store *store = &shard->store;
    const kb_index_shape *shape = &store->table.index.shape;
    KAPASITE_RACY_STORE(shard->shape.directory, shape->directory);
    KAPASITE_RACY_STORE(shard->shape.directory_mask, shape->directory_mask);
    KAPASITE_RACY_STORE(shard->shape.offset_mask, shape->offset_mask);
    KAPASITE_RACY_STORE(shard->slab_table, store->table.slabs.table);
    KAPASITE_RACY_STORE(shard->earners, store->eviction.earners);
    KAPASITE_RACY_STORE(shard->has_ghosts, store->eviction.ghosts.buckets);
    const uint64_t version = atomic_load_explicit(&shard->version, memory_order_relaxed);
    atomic_store_explicit(&shard->version, version + 1, memory_order_release);
}

/* For a hold in which nothing has come or gone. */
static inline void kb_unlock(const kb_cache *cache, kb_shard *shard) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard) && shard->departed.first == NULL);
    (void)cache;
    if (kb_is_being_written(shard)) {
        kb_end_write(shard);
    }
    kapasite_lock_release(&shard->lock);
}

/* Ends any hold, and returns what the listener has yet to hear of. */
kb_departures kb_unlock_quietly(kb_cache *cache, kb_shard *shard);

/* Tells the listener of them and frees them. What that frees goes to `reserve` if it is not NULL.
 * No lock may be held. */
void kb_deliver(kb_cache *cache, kb_departures departed, int64_t now, kb_reserve *reserve);

/* Ends the only hold that the thread has, runs the listener and trims the shard's heap. Any room
 * that the shard can spare goes to `reserve`, as above. */
void kb_leave_with(kb_cache *cache, kb_shard *shard, kb_reserve *reserve);

static inline void kb_leave_shard(kb_cache *cache, kb_shard *shard) {
    kb_leave_with(cache, shard, NULL);
}

static inline bool kb_reap(kb_cache *cache, bool is_urgent) {
    return cache->reap != NULL && cache->reap(cache, is_urgent);
}

/* Calls `visit` on each shard while it is being written. If a home moves meanwhile it starts over,
 * so that none is missed. */
void kb_visit_shards(kb_cache *cache, void (*visit)(kb_cache *, kb_shard *, const void *),
                     const void *context);

/* Whether the calling thread is inside this cache's listener. */
bool kb_is_in_listener(kb_cache *cache);

/* Whether any thread is. */
bool kb_is_delivering(kb_cache *cache);

size_t kb_delivery_lists_size(void);

/* In a child after a fork, keeps only the deliveries of the thread that forked. */
void kb_forget_other_deliveries(kb_cache *cache);

/* Takes the lock on changes of the limits and the routes. With `may_wait` it cannot fail. */
bool kb_lock_control(kb_cache *cache, bool may_wait);

static inline void kb_unlock_control(kb_cache *cache) {
    kapasite_lock_release(&cache->state->control);
}

#endif
