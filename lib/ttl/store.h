/* The store's handle: the structures below it, and what keeps them in step.
 *
 * The functions of this folder take a store that is already entered, and arguments that are already
 * checked. calls/ does both for the public calls, and a cache does them for its shards. */
#ifndef KAPASITE_TTL_STORE_PRIVATE_H
#define KAPASITE_TTL_STORE_PRIVATE_H

#include "ttl/eviction/eviction.h"
#include "ttl/expiry/tracker.h"
#include "ttl/storage/spills.h"

#include <kapasite/ttl_store.h>

typedef enum kb_state {
    KB_IDLE,
    KB_BUSY,      /* inside a call, where a callback may find the structures half changed */
    KB_LISTENING, /* inside the removal listener or a scan's callback, where they are whole */
    KB_CLOSED,    /* destroyed, but iterators still point here */
} kb_state;

/* The ways in which a value leaves the store. */
typedef enum kb_exit {
    KB_EXIT_EXPIRED_ON_ACCESS,
    KB_EXIT_EXPIRED_BY_SWEEP,
    KB_EXIT_EXPIRED_AT_LIMIT,
    KB_EXIT_REPLACED,
    KB_EXIT_REMOVED,
    KB_EXIT_EVICTED,
    KB_EXIT_CLEARED,
    KB_EXITS,
} kb_exit;

typedef struct kb_tally {
    uint64_t count, lag_sum, lag_max;
} kb_tally;

typedef enum kb_clock_kind {
    KB_MANUAL_CLOCK,
    KB_DEFAULT_CLOCK,
    KB_CALLERS_CLOCK,
} kb_clock_kind;

/* The cache that a store is a shard of. It sets the quotas' caps, and it makes room: a shard's put
 * gives KB_NO_ROOM, with what each quota wanted. */
typedef struct kb_landlord {
    /* Takes over the spill of an entry that has left. NULL in a store that is no shard. */
    void (*adopt)(void *context, kb_record *record, uint32_t cause);
    void *context;
} kb_landlord;

/* What a get writes comes first, so that it can share a cache line with a shard's lock. */
struct kb_ttl_store {
    kb_state state;
    kb_clock_kind clock;
    uint64_t hits, misses;
    int64_t now;
    int64_t maybe_dead_until; /* a later deadline is live, with no need to read the clock */
    int64_t mark;             /* the coarse clock, some time before `now` was read */
    kb_eviction eviction;
    kb_index index;
    kb_slabs slabs;
    kb_tracker tracker;
    kb_spills spills;
    kb_quota entries, charged;
    kb_memory memory;

    kb_ttl_config config; /* with its defaults filled in; the quotas have the present limits */
    kb_landlord landlord;
    bool is_over_limit; /* and evicting its way down */
    bool compacting;    /* the last sweep ran out of budget after the policy had finished */
    bool doomed;        /* destroyed from inside a callback */
    size_t holders;     /* the owner and the iterators; the last one frees the handle */
    size_t open_walks;
    uint64_t writes; /* puts and clears so far; each ends the open walks */

    uint64_t puts, refused, compaction_work;
    kb_tally exits[KB_EXITS];
};

/* A key, with its hash. */
typedef struct kb_key {
    kb_bytes bytes;
    uint64_t hash;
} kb_key;

static KAPASITE_ALWAYS_INLINE kb_key kb_key_from(const kb_secret *secret, const void *data,
                                                 size_t size) {
    const kb_bytes bytes = kb_bytes_from(data, size);
    return (kb_key){bytes, kb_hash(secret, bytes)};
}

/* The entry with this key, live or dead. */
static KAPASITE_ALWAYS_INLINE kb_slot kb_find(const kb_ttl_store *store, kb_key key) {
    return kb_index_find(&store->index, &store->slabs, key.bytes, key.hash);
}

static inline bool kb_is_dead(const kb_ttl_store *store, const kb_record *record) {
    return record->deadline <= store->now;
}

static inline uint64_t kb_charge_of(const kb_ttl_store *store, kb_record *record) {
    return kb_record_charge(record, store->config.entry_overhead);
}

static inline kb_quota *kb_quota_for(kb_ttl_store *store, kb_resource resource) {
    return resource == KB_ENTRIES ? &store->entries
           : resource == KB_BYTES ? &store->memory.bytes
                                  : &store->charged;
}

static inline bool kb_is_shard(const kb_ttl_store *store) {
    return store->landlord.adopt != NULL;
}

static inline void kb_end_walks(kb_ttl_store *store) {
    store->writes++;
    store->open_walks = 0;
}

/* `deadline` is in the future. */
static inline void kb_set_deadline(kb_ttl_store *store, kb_slot entry, int64_t deadline) {
    kb_tracker_set_deadline(&store->tracker, entry, deadline, store->now);
}

/* Gives a record the place of another with the same key, in every structure. */
static inline void kb_take_place_of(kb_ttl_store *store, kb_slot entry, kb_slot old,
                                    uint64_t hash) {
    kb_tracker_move(&store->tracker, old.record, entry);
    kb_eviction_move(&store->eviction, old, entry);
    kb_index_repoint(&store->index, hash, old.ref, entry.ref);
}

#endif
