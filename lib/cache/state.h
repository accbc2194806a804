/* What a cache is made of, and its design as a whole.
 *
 * ## Shards
 *
 * A key's hash picks one of a fixed number of **homes**, and a table of routes leads from each home
 * to a **shard**: a store behind a lock. The index, the expiry and the eviction are the store's.
 * Several homes can lead to one shard, and balance.c moves them, so that a new or a small cache is
 * one store, and so is one that holds only a few large values.
 *
 * A thread waits for a shard's lock only while it holds no other. With one held it may try a
 * second. No lock is held while a caller's listener or callback runs. The locks of the heaps and of
 * the waiters are taken last, and never held while waiting for anything.
 *
 * ## Reads without a lock (read.h)
 *
 * Each shard has a **version**, which is odd while a writer changes it. A reader notes an even
 * version, reads, and checks that the version is the same: a seqlock. What it reads meanwhile may
 * be anything, so it checks before it follows each link, and before it trusts each size.
 *
 * - The writer stores the odd version, then a release fence, then its changes. The reader loads the
 *   data, then an acquire fence, then the version. So a reader that saw any change sees the odd
 *   version, or a later one.
 * - The writer ends with a release store of the even version, and the reader begins with an acquire
 *   load. So a reader sees all that earlier writers did.
 *
 * A link that passed its check was good a moment ago, and its block may have been freed since. That
 * is harmless as long as the address can still be read. A shard's heap and a shared cache's file
 * stay mapped until the cache ends, so there a block is reused at once, and a reader that is
 * stopped or dead holds nothing up. A caller's allocator may really take the memory away. With one,
 * a reader first names the shard in its **guard**, and a writer waits for such readers before it
 * gives a block back. Builds with ThreadSanitizer always do so, since it would rightly object to a
 * read of reused memory, discarded or not.
 *
 * A hit writes only to its thread's own kb_reader, which has its counters. When eviction has yet to
 * hear that an entry is in use, the reader tries the lock and tells it, or else lets it be.
 *
 * ## Large values (holds.h)
 *
 * A spill is read in place, under a **hold**. A hold is a hazard pointer: the reader stores the
 * address in a cell of its own, and then checks the version. The writer makes the version odd, and
 * then looks at every cell. Both pairs are sequentially consistent, so at least one sees the other.
 * A writer that takes a held spill out of the store marks the cells, and the last of them to be
 * released frees it. Guards work in the same way.
 *
 * ## Limits (budget.h, room.h)
 *
 * Each shard leases a part of each limit, and shows it in its kb_summary. There is no total to keep
 * in step: whoever wants more raises their own figure and then adds them all up. A put that finds
 * nothing left has some shard give up room, its own if that is fair.
 *
 * ## Processes (calls/open.c, recovery.h)
 *
 * A shared cache is the same structures in a file. All that is in kb_cache is one process's own;
 * all else may be shared, and so has links in place of pointers. Blocks come from the file's arena,
 * which has no lock, and whose map says which shard owns each of them.
 *
 * Each process is a **member** with a number, and the kernel can tell whether it is alive
 * (core/os/shared_file.h). A lock, a kb_reader and a load each name their member. Whoever waits for
 * one of those asks now and then whether its member is alive, and if not takes over:
 *
 * - A dead member's **lock** is taken, and the shard rebuilt from its records (ttl/rebuild.h). The
 *   version is odd if anything was being changed, so no reader has seen a half-made change. The
 *   shard's blocks that nothing leads to are freed, and its lease is set to what is left.
 * - Its **holds** are released. They are in its cells, or else noted in the ledger.
 * - Its **loads** fail, and a waiter takes over.
 *
 * The **ledger** (ledger.h) is a second store in each shard. It has the loads, the failures and
 * whatever else must be attributed to a member, and is rebuilt in the same way.
 *
 * When a process forks, the child of a shared cache becomes a member of its own. In its copy of a
 * private one, the threads that did not fork are cleared up after as if they were a dead member.
 *
 * tests/cache/protocol has models of these protocols for a model checker. */
#ifndef KAPASITE_CACHE_STATE_H
#define KAPASITE_CACHE_STATE_H

#include "core/os/lock.h"
#include "core/os/shared_file.h"
#include "ttl/store.h"

#include <kapasite/cache.h>

enum {
    KB_CACHE_LINE = 64,
    KB_HOME_SHIFT = 56, /* the index uses no bit of the hash from here up */
    KB_CELLS = 8,
    KB_READER_BUCKET_BITS = 7,
    KB_WAKEUPS = 32,
    KB_FEW_WAITERS = 16,
    /* From this size on, a value is copied with no lock held, into a heap for the whole cache. */
    KB_LARGE_SIZE = 64 << 10,
    KB_PRIVATE_MEMBER = KAPASITE_NO_ONE + 1,
};

/* kb_block::source. */
enum {
    KB_FROM_SHARD_HEAP, /* the one that kb_block::heap names */
    KB_FROM_LARGE_HEAP,
    KB_FROM_ARENA,
    KB_FROM_ALLOCATOR,
    KB_FROM_OUTSIDE, /* the allocator too, for a value that found no room */
};

typedef _Atomic uint64_t kb_figure;

/* Only one thread at a time writes such a figure, so this needs no atomic addition. */
static inline uint64_t kb_count_up(kb_figure *figure) {
    const uint64_t count = atomic_load_explicit(figure, memory_order_relaxed) + 1;
    atomic_store_explicit(figure, count, memory_order_relaxed);
    return count;
}

/* One thread's part of a cache, in three cache lines. A later thread may inherit it. */
typedef struct kb_reader {
    /* Other threads of its process read these on the way to their own. */
    _Alignas(KB_CACHE_LINE) uintptr_t thread;
    struct kb_reader *next;
    _Atomic uint32_t member; /* 0 while it is free */

    /* Writers look at these. */
    _Alignas(KB_CACHE_LINE) _Atomic uintptr_t cells[KB_CELLS];

    _Alignas(KB_CACHE_LINE) kb_figure hits;
    kb_figure misses;
    uint32_t hits_told, misses_told; /* to some shard's eviction */
    _Atomic uint32_t guard;          /* a shard's number plus 1, or 0 */
    _Atomic uint32_t pinned_sizes[KB_CELLS];
} kb_reader;

/* A private cache adds groups as threads come. A shared one has just one. */
typedef struct kb_reader_group {
    _Atomic uint32_t used; /* no later reader has ever been claimed */
    uint32_t count;
    _Atomic(struct kb_reader_group *) next;
    kb_reader readers[];
} kb_reader_group;

/* What a shard lets others know without its lock. Only its holder writes it. */
typedef struct kb_summary {
    kb_figure leased[KB_RESOURCES];
    _Atomic int64_t due; /* when it may have dead entries; KB_HAS_SLACK for spare memory */
    kb_figure entries;   /* to within a 32nd */
    kb_figure has_spare; /* it has leased well ahead of its needs */
} kb_summary;

#define KB_HAS_SLACK INT64_MIN

/* Spills that have left, in order, for the listener. */
typedef struct kb_departures {
    kb_spill *first, *last;
} kb_departures;

typedef struct kb_shard {
    /* All that a reader needs of the handle. The last writer copied it from the store. */
    _Alignas(KB_CACHE_LINE) _Atomic uint64_t version;
    kb_index_shape shape;
    kb_link slab_table;
    uint32_t earners, has_ghosts;
    uint32_t number; /* never changes */
    /* These are here so that the commonest put takes just one cache line from other processors,
     * besides its record's. */
    kapasite_lock lock;
    uint64_t overwrites; /* of that kind, which the store does not count */

    _Alignas(KB_CACHE_LINE) kb_ttl_store store;

    kb_amounts slack;       /* how much of its lease it may leave unused */
    uint64_t barren_bytes;  /* of vacant slots that compaction could not give back */
    uint64_t searches;      /* of the arena, for a window to clear */
    kb_departures departed; /* during this hold of the lock */
    kb_figure pinned_bytes; /* of large spills whose pins are counted */

    kb_link ledger;        /* a kb_ttl_store; in a private cache, 0 until it is needed */
    uint64_t notes;        /* in the ledger */
    uint64_t member_notes; /* of them, those that are not loads */
    uint64_t failure_bytes;
    uint64_t last_ticket;
    uint64_t overtaking; /* the hash of a key that is being written while there are notes, or 0 */
    kb_fetch_stats loads;
} kb_shard;

typedef struct kb_cache_state {
    /* Read by most calls, and seldom written. */
    _Alignas(KB_CACHE_LINE) _Atomic int64_t now; /* on the default clock, a recent reading */
    _Atomic int64_t mark;           /* the coarse clock, some time before that reading */
    _Atomic uint32_t is_over_limit; /* and evicting its way down */
    _Atomic uint32_t is_balancing;  /* some homes are not where they should be */
    _Atomic uint32_t restores;      /* that are under way */
    _Atomic uint32_t is_warm;       /* it has had puts enough to be worth its shards */
    _Atomic uint32_t has_evicted;   /* 1 if lately, and 2 if a while ago */

    _Alignas(KB_CACHE_LINE) kb_figure limits[KB_RESOURCES];
    _Atomic uint32_t metered;     /* a bit for each resource that has ever had a limit */
    _Atomic uint32_t shard_count; /* that the routes should lead to */
    _Atomic uint32_t shards_made; /* no shard has this number or a higher one */
    _Atomic uint32_t route_changes;
    kb_figure fixed_bytes; /* of the handle and the shards themselves */

    /* Keeps changes of the limits and of the routes apart. It is taken before any shard's lock. */
    _Alignas(KB_CACHE_LINE) kapasite_lock control;
    _Atomic uint32_t moving_from, moving_to; /* shards' numbers plus 1, while a home moves */
    kb_figure reserved[KB_RESOURCES];        /* by calls that are gathering room */
    _Atomic uint32_t reserver;               /* in a shared cache, the one member that may */
    _Atomic uint32_t transfers;              /* of room from one figure to another */
    kb_figure peak_bytes;
    _Atomic uint32_t quiet_reviews;
    _Atomic uint32_t reviews_to_skip; /* after a move that has failed at some cost */
    _Atomic uint32_t sweep_cursor;    /* the shard at which the last sweep ran out of budget */
    _Atomic uint32_t restore_round, purges;
    _Atomic int64_t next_reaping;
    kb_figure stray_hits, stray_misses;   /* of threads that have no kb_reader */
    _Atomic uint32_t wakeups[KB_WAKEUPS]; /* waiters sleep on these, by their keys' hashes */
} kb_cache_state;

/* What only a shared cache does. Each needs most of the rest, which so reaches it through these. */
typedef struct kb_sharing {
    /* Takes over a shard's lock and puts the shard right, if its holder is dead. */
    bool (*take_over)(kb_cache *cache, kb_shard *shard);
    /* Moves blocks until the arena has a place for one of `size`. `home` is locked. */
    bool (*clear_run)(kb_cache *cache, kb_shard *home, size_t size);
    /* The same, and evicts too. It keeps the lock. */
    bool (*make_run)(kb_cache *cache, kb_shard *home, size_t size);
} kb_sharing;

typedef struct kb_arena kb_arena;
typedef struct kb_delivery_list kb_delivery_list;

/* This process's waiters, by their keys' hashes. */
typedef struct kb_waiter_table {
    kapasite_lock lock; /* also guards each queue's list of those that are ready */
    _Atomic size_t count;
    size_t bucket_count;
    kb_waiter **buckets; /* points to `few` while they will do */
    kb_waiter *few[KB_FEW_WAITERS];
} kb_waiter_table;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is by use */
struct kb_cache {
    kb_host host; /* first, so that the stores' calls lead back here */

    /* Seldom or never written. Links are from the state. */
    kb_cache_state *state;
    _Atomic kb_link *routes; /* for each home */
    uint32_t home_mask;
    kb_clock_kind clock;
    uint32_t member;
    bool is_guarded;
    bool is_plain; /* it has the default clock, and no guards */
    bool is_closing;
    bool has_asked_for_shards;
    int64_t epoch;
    kb_secret secret;
    _Atomic(kb_reader *) readers_by_thread[1 << KB_READER_BUCKET_BITS];

    _Atomic kb_link *shards; /* by number; 0 for one that is not made yet */
    kb_summary *summaries;
    kb_reader_group *readers;
    kb_ttl_config config; /* the caller's, with its defaults filled in */
    kapasite_allocator allocator;
    bool has_own_memory; /* heaps or an arena, and not the allocator, provide the blocks */
    void *memory;        /* that the handle lies in */
    size_t size;
    kapasite_fork_watcher fork_watcher;
    uint64_t forking_thread;
    uint32_t forks; /* that this copy of the handle has come through */
    /* Releases what dead members held, at most once in a while unless `is_urgent`. No lock may be
     * held. Returns whether it released anything. NULL while none can have died. */
    bool (*reap)(kb_cache *cache, bool is_urgent);

    const kb_sharing *sharing; /* NULL in a private cache, as is the arena */
    kb_arena *arena;
    kapasite_shared_file file;
    uint64_t bell_group;
    _Atomic uint32_t strays; /* calls that have found no kb_reader free */

    kb_heap *large_heap;          /* or NULL */
    kb_delivery_list *deliveries; /* NULL without a listener */
    _Alignas(KB_CACHE_LINE) kb_waiter_table waiters;
};

static inline uint32_t kb_home_count(const kb_cache *cache) {
    return cache->home_mask + 1;
}

static inline uint32_t kb_home_of(const kb_cache *cache, uint64_t hash) {
    return (uint32_t)(hash >> KB_HOME_SHIFT) & cache->home_mask;
}

/* Where a home leads now. That can change only while the shard is locked and its version odd. */
static inline kb_shard *kb_route(const kb_cache *cache, uint32_t home) {
    return kb_follow(cache->state,
                     atomic_load_explicit(&cache->routes[home], memory_order_acquire));
}

static inline kb_shard *kb_shard_of(const kb_cache *cache, uint64_t hash) {
    return kb_route(cache, kb_home_of(cache, hash));
}

static inline uint32_t kb_shards_made(const kb_cache *cache) {
    return atomic_load(&cache->state->shards_made);
}

/* A shard lasts as long as its cache, even once no home leads to it. */
static inline kb_shard *kb_shard_at(const kb_cache *cache, uint32_t number) {
    KAPASITE_ASSERT(number < kb_shards_made(cache));
    return kb_follow(cache->state, atomic_load(&cache->shards[number]));
}

/* For assertions. It cannot tell one thread of a process from another. */
static inline bool kb_is_locked(const kb_cache *cache, const kb_shard *shard) {
    return kapasite_lock_holder(&shard->lock) == cache->member;
}

static inline bool kb_is_being_written(const kb_shard *shard) {
    return atomic_load_explicit(&shard->version, memory_order_relaxed) % 2 == 1;
}

static inline bool kb_is_shared(const kb_cache *cache) {
    return cache->sharing != NULL;
}

static inline bool kb_is_alive(const kb_cache *cache, uint32_t member) {
    return member == cache->member ||
           (kb_is_shared(cache) && kapasite_shared_file_has_member(&cache->file, member));
}

/* Whether a hold or a load, made when the count of forks was this, is still the parent's. */
static inline bool kb_is_inherited(const kb_cache *cache, uint32_t forks) {
    return KAPASITE_UNLIKELY(forks != cache->forks) && kb_is_shared(cache);
}

static inline bool kb_cache_evicts(const kb_cache *cache) {
    return !(cache->config.flags & KB_TTL_REFUSE_WHEN_FULL);
}

static inline bool kb_has_listener(const kb_cache *cache) {
    return cache->config.on_removal != NULL;
}

static inline uint64_t kb_limit_on(const kb_cache *cache, kb_resource resource) {
    return atomic_load(&cache->state->limits[resource]);
}

/* Moves the shared time on to `time`, unless it is already later, and returns it. */
static inline int64_t kb_raise_time(const kb_cache *cache, int64_t time) {
    const int64_t wanted = time < KB_LAST_TICK ? time : KB_LAST_TICK;
    int64_t seen = atomic_load(&cache->state->now);
    while (seen < wanted && !atomic_compare_exchange_weak(&cache->state->now, &seen, wanted)) {
    }
    return seen < wanted ? wanted : seen;
}

/* Real milliseconds, which all the members agree on. */
static inline int64_t kb_real_time(const kb_cache *cache) {
    return cache->epoch + kapasite_os_uptime_ms();
}

/* The cache's time, which never goes back from one thread to another. */
static inline int64_t kb_cache_time(const kb_cache *cache) {
    if (cache->clock == KB_DEFAULT_CLOCK) {
        return kb_real_time(cache);
    }
    if (cache->clock == KB_MANUAL_CLOCK) {
        return atomic_load(&cache->state->now);
    }
    return kb_raise_time(cache, cache->config.clock(cache->config.clock_context));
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
