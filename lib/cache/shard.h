/* The cache's handle and its shards, and the design as a whole.
 *
 * **Shards.** A key's hash picks a shard: a store behind a lock, with a table of the loads on its
 * keys. A thread holds one lock at a time, and none while the caller's listener or callback runs.
 *
 * **Room.** The limits are one budget, and between calls a shard has leased exactly what it holds
 * (lease.h). A put that needs more leases it or, when the budget is spent, has some shard give up
 * room (donors.h). Each shard runs its own eviction; hashing gives each a fair sample of the keys,
 * so keeping their entries level comes close to one order over all.
 *
 * **Values** that are large, or that a listener must hear of, lie in blocks with a count of their
 * holders (block.h), and so can outlast their entries and the lock (departures.h). */
#ifndef KAPASITE_CACHE_SHARD_H
#define KAPASITE_CACHE_SHARD_H

#include "cache/load_table.h"
#include "ttl/clock.h"

#include <kapasite/cache.h>

enum {
    KB_CACHE_LINE = 64,
    KB_HINTS = 256,      /* which serve up to half a million entries in a shard */
    KB_SHARD_SHIFT = 56, /* the index uses no bit of the hash from here up */
};

/* What a shard lets others know without its lock. It may be a little stale. */
typedef struct kb_notice {
    _Atomic int64_t due;      /* when it may have dead entries; KB_HAS_SLACK for spare memory */
    _Atomic uint64_t entries; /* to within a 32nd */
} kb_notice;

#define KB_HAS_SLACK INT64_MIN

typedef struct kb_pin_queue {
    kb_pin *first, *last;
} kb_pin_queue;

typedef struct kb_delivery kb_delivery;

typedef struct kb_shard {
    _Atomic(kb_segment *) hints[KB_HINTS]; /* read without the lock: see warming.h */
    uint32_t hinted_segments;
    kb_cache *cache;
    kb_notice *notice;
    bool is_metered[KB_RESOURCES]; /* its quota's cap is a lease */
    uint64_t barren_bytes;         /* of vacant slots that compaction could not give back */
    kb_pin_queue departed;         /* during this hold of the lock, for the listener */
    kb_delivery *deliveries;       /* by the threads whose ids lead here, innermost first */
    kb_load_table loads;
    kapasite_lock lock;
    kb_ttl_store store; /* last, since its policy's state follows it */
} kb_shard;

struct kb_cache {
    /* Seldom or never written. */
    unsigned char *shards;
    size_t stride;
    uint32_t shard_mask;
    kb_clock_kind clock;
    kb_secret secret;
    atomic_bool is_over_limit; /* and evicting its way down */
    bool is_closing;
    kb_ttl_config config; /* the caller's, with its defaults filled in */
    kapasite_allocator allocator;
    size_t size; /* of the one block that holds the handle, the notices and the shards */
    _Atomic uint64_t limits[KB_RESOURCES];

    _Atomic int64_t now;       /* unless on the default clock, which each shard reads for itself */
    kapasite_lock limits_lock; /* keeps two changes of the limits apart */

    _Atomic uint64_t leased[KB_RESOURCES];
    _Atomic uint64_t peak_bytes, pinned_bytes;
    _Atomic uint32_t sweep_cursor; /* the shard at which the last sweep ran out of budget */
    kb_notice notices[];
};

static inline uint32_t kb_shard_count(const kb_cache *cache) {
    return cache->shard_mask + 1;
}

/* The number wraps round. */
static inline kb_shard *kb_shard_at(const kb_cache *cache, uint64_t number) {
    void *shard = cache->shards + (size_t)(number & cache->shard_mask) * cache->stride;
    return shard;
}

static inline kb_shard *kb_shard_of(const kb_cache *cache, kb_key key) {
    return kb_shard_at(cache, key.hash >> KB_SHARD_SHIFT);
}

static inline bool kb_cache_evicts(const kb_cache *cache) {
    return !(cache->config.flags & KB_TTL_REFUSE_WHEN_FULL);
}

/* Moves the shared time on to `time`, unless it is already later, and returns it. */
static inline int64_t kb_raise_time(kb_cache *cache, int64_t time) {
    const int64_t wanted = time < KB_LAST_TICK ? time : KB_LAST_TICK;
    int64_t seen = atomic_load(&cache->now);
    while (seen < wanted && !atomic_compare_exchange_weak(&cache->now, &seen, wanted)) {
    }
    return seen < wanted ? wanted : seen;
}

/* The cache's time, which never goes back from one thread to another. */
static inline int64_t kb_cache_time(const kb_cache *cache) {
    if (cache->clock == KB_DEFAULT_CLOCK) {
        return kapasite_os_uptime_ms();
    }
    return cache->clock == KB_MANUAL_CLOCK
               ? atomic_load(&cache->now)
               : kb_raise_time(kapasite_without_const(cache),
                               cache->config.clock(cache->config.clock_context));
}

/* Locks the shard and brings it up to the cache's time. kb_shard_leave() ends the hold.
 *
 * The default clock is read first, which shortens the hold and fills the wait for a prefetch. That
 * reading is still within the call. A caller who moves the time could tell the difference. */
static inline kb_ttl_store *kb_shard_enter(kb_shard *shard) {
    const kb_cache *cache = shard->cache;
    const int64_t uptime = cache->clock == KB_DEFAULT_CLOCK ? kapasite_os_uptime_ms() : 0;
    kapasite_lock_take(&shard->lock);
    kb_advance_time(&shard->store,
                    cache->clock == KB_DEFAULT_CLOCK ? uptime : kb_cache_time(cache));
    return &shard->store;
}

/* Whether the cache's time is surely before `time`, at less cost than entering. The shard is
 * locked, but its own time may be behind. */
static KAPASITE_ALWAYS_INLINE bool kb_shard_is_before(kb_shard *shard, int64_t time) {
    return KAPASITE_LIKELY(shard->store.clock == KB_DEFAULT_CLOCK)
               ? kb_default_clock_is_before(&shard->store, time)
               : shard->store.clock == KB_MANUAL_CLOCK && time > atomic_load(&shard->cache->now);
}

/* The same, for one step of a long job. */
static inline kb_ttl_store *kb_shard_enter_after_others(kb_shard *shard) {
    kapasite_lock_give_way(&shard->lock);
    return kb_shard_enter(shard);
}

static KAPASITE_ALWAYS_INLINE kb_key kb_cache_key(const kb_cache *cache, const void *key,
                                                  size_t size) {
    return kb_key_from(&cache->secret, key, size);
}

static inline kapasite_status kb_cache_check_key(const kb_cache *cache, const void *key,
                                                 size_t size) {
    return cache != NULL ? kb_bytes_check(key, size, KB_MAX_KEY_SIZE) : KAPASITE_ERR_INVALID;
}

#endif
