/* The store's handle, and the steps that every public call takes on its way in and out. */
#ifndef KAPASITE_TTL_STORE_PRIVATE_H
#define KAPASITE_TTL_STORE_PRIVATE_H

#include "core/random.h"
#include "ttl/expiry.h"
#include "ttl/index.h"
#include "ttl/spills.h"
#include "ttl/wheel.h"

typedef enum kb_state {
    KB_IDLE,
    KB_BUSY,      /* inside a call, where a callback may find the structures half changed */
    KB_LISTENING, /* inside the removal listener, where they are whole */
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

struct kb_ttl_store {
    kb_state state;
    uint32_t max_credit; /* 0 where nothing is evicted, so that a hit need not write */
    int64_t now;
    int64_t maybe_dead_until; /* a later deadline is live, with no need to read the clock */
    kb_clock_fn clock;        /* NULL for the manual one */
    uint64_t hits, misses;
    kb_index index;
    kb_slabs slabs;

    kb_ttl_config config; /* with its defaults filled in */
    const kb_policy *policy;
    kb_memory memory;
    kb_spills spills;
    uint64_t entries, charged;
    uint64_t trackable; /* entries that the policy has room for */
    kb_pages pages;

    bool doomed;    /* destroyed from inside a callback */
    size_t holders; /* the owner and the iterators; the last one frees the handle */
    size_t open_walks;
    uint64_t writes; /* puts and clears so far; each ends the open walks */

    uint64_t puts, refused, sweep_examined, sweep_rounds, compaction_work;
    kb_tally exits[KB_EXITS];

    int64_t last_sweep;
    bool compacting; /* the last sweep ran out of budget after the policy had finished */
    kapasite_random random;
    kb_sampler sampler;
    kb_wheel wheel; /* empty under the other policies */
};

/* So that an entry that never expires never does. */
#define KB_LAST_TICK (KB_TTL_FOREVER - 1)

static inline void kb_advance_time(kb_ttl_store *store, int64_t time) {
    if (time > store->now) {
        store->now = time < KB_LAST_TICK ? time : KB_LAST_TICK;
        store->maybe_dead_until = store->clock != NULL ? KB_LAST_TICK : store->now;
    }
}

/* `time + ticks`, where overflow, or a wait of KB_TTL_FOREVER, means never. `ticks` >= 0. */
static inline int64_t kb_time_after(int64_t time, int64_t ticks) {
    return ticks == KB_TTL_FOREVER || time > KB_TTL_FOREVER - ticks ? KB_TTL_FOREVER : time + ticks;
}

static inline bool kb_is_dead(const kb_ttl_store *store, const kb_record *record) {
    return record->deadline <= store->now;
}

static inline uint64_t kb_charge_of(const kb_ttl_store *store, kb_record *record) {
    const kb_body body = kb_record_body(record);
    return record->has_charge ? kb_load_word(kb_body_charge(body))
                              : body.key_size + body.value_size + store->config.entry_overhead;
}

/* Notes a use, for eviction. */
static inline void kb_touch(const kb_ttl_store *store, kb_record *record) {
    if (KAPASITE_UNLIKELY(store->max_credit != 0) && record->credit < store->max_credit) {
        record->credit++;
    }
}

static inline void kb_end_walks(kb_ttl_store *store) {
    store->writes++;
    store->open_walks = 0;
}

/* The entry with this key, live or dead. */
static KAPASITE_ALWAYS_INLINE kb_slot kb_find(const kb_ttl_store *store, kb_bytes key,
                                              uint64_t *hash) {
    *hash = kb_hash(&store->index.secret, key);
    return kb_index_find(&store->index, &store->slabs, key, *hash);
}

kb_entry kb_describe(const kb_ttl_store *store, kb_record *record, uint32_t cause);

/* Lets go of the handle's memory, as its owner or as an iterator. */
void kb_store_let_go(kb_ttl_store *store);

/* Starts a call, and reads the clock. If it succeeds, the call must end with kb_leave(). */
static inline kapasite_status kb_enter(kb_ttl_store *store) {
    if (KAPASITE_UNLIKELY(store == NULL || store->state != KB_IDLE)) {
        return store == NULL || store->state == KB_CLOSED ? KAPASITE_ERR_INVALID
                                                          : KAPASITE_ERR_REENTRY;
    }
    store->state = KB_BUSY;
    if (store->clock != NULL) {
        kb_advance_time(store, store->clock(store->config.clock_context));
    }
    return KAPASITE_OK;
}

static inline kapasite_status kb_enter_with_key(kb_ttl_store *store, const void *key, size_t size) {
    const kapasite_status status = kb_bytes_check(key, size, KB_MAX_KEY_SIZE);
    return status == KAPASITE_OK ? kb_enter(store) : status;
}

/* Passes `status` through. The store may be gone afterwards. */
static inline kapasite_status kb_leave(kb_ttl_store *store, kapasite_status status) {
    store->state = KB_IDLE;
    if (KAPASITE_UNLIKELY(store->doomed)) {
        kb_ttl_store_destroy(store);
    }
    return status;
}

/* The same pair for const calls, which the listener may make. They change no entry, but they do
 * move the time on, or a clock that stepped back could revive what they had called dead. */
static inline kapasite_status kb_enter_to_read(const kb_ttl_store *store) {
    const bool nested = store != NULL && store->state == KB_LISTENING;
    return nested ? KAPASITE_OK : kb_enter(kapasite_without_const(store));
}

static inline kapasite_status kb_leave_reading(const kb_ttl_store *store, kapasite_status status) {
    return store->state == KB_LISTENING ? status : kb_leave(kapasite_without_const(store), status);
}

#endif
