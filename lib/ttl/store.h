/* The store's handle: the structures below it, what keeps them in step, and its time.
 *
 * The functions of this folder take a store that is already entered, and arguments that are already
 * checked. calls/ does both for the public calls, and a cache does them for its shards. */
#ifndef KAPASITE_TTL_STORE_PRIVATE_H
#define KAPASITE_TTL_STORE_PRIVATE_H

#include "core/os/system.h"
#include "ttl/eviction/eviction.h"
#include "ttl/expiry/tracker.h"

#include <kapasite/ttl_stats.h>

typedef enum kb_state {
    KB_IDLE,
    KB_BUSY,      /* inside a call, where a callback may find the structures half changed */
    KB_LISTENING, /* inside the removal listener or a scan's callback, where they are whole */
    KB_CLOSED,    /* destroyed, but iterators still point here */
} kb_state;

/* The ways in which a value leaves the store. */
typedef enum kb_exit {
    KB_EXIT_REPLACED,
    KB_EXIT_REMOVED,
    KB_EXIT_EVICTED,
    KB_EXIT_CLEARED,
    KB_EXIT_EXPIRED_ON_ACCESS,
    KB_EXIT_EXPIRED_BY_SWEEP,
    KB_EXIT_EXPIRED_AT_LIMIT,
    KB_EXITS,
} kb_exit;

typedef struct kb_exit_count {
    uint64_t count, lag_sum, lag_max;
} kb_exit_count;

typedef enum kb_clock_kind {
    KB_MANUAL_CLOCK,
    KB_DEFAULT_CLOCK,
    KB_CALLERS_CLOCK,
} kb_clock_kind;

enum {
    KB_BORROWED_INPUTS = 2,
    KB_LEAST_SPILLED_BODY = KB_MAX_RECORD_SIZE - sizeof(kb_record) + 1,
};

/* A put's key or value may be borrowed from a spill that the put must first evict. That spill is
 * then freed only when the put has ended. */
typedef struct kb_borrowed {
    const void *inputs[KB_BORROWED_INPUTS];
    kb_spill *deferred[KB_BORROWED_INPUTS];
} kb_borrowed;

/*     puts = entries.used + the sum of the exits' counts
 *     entries.used <= tracker.room
 *
 * What a put writes comes first. */
struct kb_ttl_store {
    kb_state state;
    kb_clock_kind clock;
    int64_t now;
    int64_t maybe_dead_until; /* a later deadline is live, with no need to read the clock */
    uint64_t writes;          /* puts and clears so far; each ends the open walks */
    uint64_t puts;
    kb_exit_count exits[KB_EXITS];

    int64_t mark;  /* the coarse clock, some time before `now` was read */
    int64_t epoch; /* the default clock's time at an uptime of 0 */
    kb_table table;
    kb_eviction eviction;
    kb_tracker tracker;

    kb_ttl_config config;      /* with its defaults filled in; the quotas have the present limits */
    size_t least_spilled_body; /* KB_LEAST_SPILLED_BODY, or 0 where every entry must have a spill */
    size_t spill_suffix;       /* bytes after each spill's value, for the host */
    size_t largest_spill;      /* none is larger, unless it is a shard */
    kb_borrowed borrowed;
    bool is_over_limit; /* and evicting its way down */
    bool is_clearing;   /* so that a rebuild finishes the job */
    bool compacting;    /* the last sweep ran out of budget after the policy had finished */
    bool is_doomed;     /* destroyed from inside a callback */
    size_t holders;     /* the owner and the iterators; the last one frees the handle */
    size_t open_walks;
    uint32_t stuck_table_size; /* of a table of slabs that there was no memory to halve */
    uint64_t refused, compaction_work;
};

/* These take a config that kb_config_read() has passed. */

/* False if the operating system has no random bytes. */
bool kb_choose_secret(const kb_ttl_config *config, kb_secret *secret);

kb_clock_kind kb_clock_of(const kb_ttl_config *config);

/* The default clock runs as the uptime does, but starts from the date. So a time that a caller has
 * put inside a value still means the same after a snapshot and a restart of the machine. */
int64_t kb_default_epoch(void);

/* Starts a store in memory that its owner provides. The owner then says where its blocks come from,
 * and sets its limits. */
void kb_store_start(kb_ttl_store *store, const kb_ttl_config *config, const kb_secret *secret);

kb_ttl_stats kb_stats(const kb_ttl_store *store);
kb_ttl_census kb_census(const kb_ttl_store *store, int64_t ahead);

static inline bool kb_is_shard(const kb_ttl_store *store) {
    return store->table.memory.host != NULL;
}

static inline bool kb_refuses_when_full(const kb_ttl_store *store) {
    return store->config.flags & KB_TTL_REFUSE_WHEN_FULL;
}

/* Whether kb_remove_all() would give back memory, even with no entry held. */
static inline bool kb_store_has_tables(const kb_ttl_store *store) {
    return store->table.slabs.table != 0 || store->table.index.segments != 0;
}

static KAPASITE_ALWAYS_INLINE kb_key kb_key_in(const kb_ttl_store *store, const void *key,
                                               size_t size) {
    return kb_key_from(&store->table.index.secret, key, size);
}

/* The entry with this key, live or dead. */
static KAPASITE_ALWAYS_INLINE kb_slot kb_find(const kb_ttl_store *store, kb_key key) {
    return kb_index_find(&store->table.index, &store->table.slabs, key.bytes, key.hash);
}

static inline kb_pair kb_pair_of(const kb_ttl_store *store, kb_record *record) {
    return kb_record_pair(&store->table.slabs, record);
}

static inline kb_spill *kb_spill_of(const kb_ttl_store *store, const kb_record *record) {
    return kb_record_spill(&store->table.slabs, record);
}

static inline uint64_t kb_hash_of(const kb_ttl_store *store, const kb_record *record) {
    return kb_index_hash_of(&store->table.index, record);
}

static inline size_t kb_spill_size(const kb_ttl_store *store, size_t key_size, size_t value_size) {
    const size_t size = sizeof(kb_spill) + kb_pair_size(key_size, value_size) + store->spill_suffix;
    return kb_rounded_size(&store->table.memory, size);
}

static inline bool kb_is_dead(const kb_ttl_store *store, const kb_record *record) {
    return record->deadline <= store->now;
}

static inline void kb_end_walks(kb_ttl_store *store) {
    store->writes++;
    if (KAPASITE_UNLIKELY(store->open_walks != 0)) {
        store->open_walks = 0;
    }
}

/* `deadline` is in the future. */
static inline void kb_set_deadline(kb_ttl_store *store, kb_slot entry, int64_t deadline) {
    KAPASITE_ASSERT(deadline > store->now);
    kb_tracker_set_deadline(&store->tracker, entry, deadline, store->now);
}

/* Gives a record the place of another with the same key, in every structure. */
static inline void kb_take_place_of(kb_ttl_store *store, kb_slot entry, kb_slot old,
                                    uint64_t hash) {
    kb_tracker_move(&store->tracker, old.record, entry);
    kb_eviction_move(&store->eviction, old, entry);
    kb_index_repoint(&store->table.index, hash, old.ref, entry.ref);
}

/* A store's time never goes back. */
static inline void kb_advance_time(kb_ttl_store *store, int64_t time) {
    if (time > store->now) {
        store->now = time < KB_LAST_TICK ? time : KB_LAST_TICK;
        store->maybe_dead_until = store->clock == KB_MANUAL_CLOCK ? store->now : KB_LAST_TICK;
    }
}

static inline void kb_read_clock(kb_ttl_store *store) {
    if (store->clock == KB_DEFAULT_CLOCK) {
        kb_advance_time(store, store->epoch + kapasite_os_uptime_ms());
    } else if (store->clock == KB_CALLERS_CLOCK) {
        kb_advance_time(store, store->config.clock(store->config.clock_context));
    }
}

/* Whether the default clock has yet to reach a deadline. The precise clock costs more than the
 * rest of a get, so it is read only for a near deadline, or once the coarse one has moved. */
static inline bool kb_default_clock_is_before(kb_ttl_store *store, int64_t deadline) {
    const int64_t mark = kapasite_os_coarse_mark();
    if (KAPASITE_UNLIKELY(mark != store->mark || deadline - KAPASITE_MARK_SPAN_MS <= store->now)) {
        store->mark = mark;
        kb_advance_time(store, store->epoch + kapasite_os_uptime_ms());
    }
    return deadline > store->now;
}

/* kb_entry::time_left. */
static inline int64_t kb_time_left(int64_t deadline, int64_t now) {
    if (deadline == KB_TTL_FOREVER) {
        return KB_TTL_FOREVER;
    }
    const uint64_t ticks = (uint64_t)deadline - (uint64_t)now;
    return deadline <= now ? 0 : (int64_t)kapasite_min(ticks, KB_LAST_TICK);
}

#endif
