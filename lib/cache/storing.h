/* Stores one value: finds the room, copies a large one with no lock held, and overtakes its load.
 *
 * A large value first gets a **draft**: a detached spill that the call holds. The lock is let go
 * while it is filled, and then only a small record has to be written. */
#ifndef KAPASITE_CACHE_STORING_H
#define KAPASITE_CACHE_STORING_H

#include "cache/holds.h"
#include "cache/room.h"

typedef struct kb_storing kb_storing;

struct kb_storing {
    kb_key key;
    kb_bytes value;
    kb_put_options options; /* checked */
    /* Optional. The lock may be let go between tries, so this runs before each, and may set the
     * value and the options. Any status but KAPASITE_OK ends the call. */
    kapasite_status (*prepare)(kb_storing *storing, kb_shard *shard);
    void *context;
    bool is_old_news; /* it overtakes nothing: it is a load's value, or a snapshot's */
    bool has_tried;   /* the caller has, in this hold of the lock, and found no room */
    kb_spill *draft;  /* optional: a spill that the caller holds, with the key and the value */
};

/* The key's shard is being written, before and after, but may be another one after. The listener
 * may run in between. */
kapasite_status kb_store_value(kb_cache *cache, kb_shard **shard, kb_storing *storing);

/* A draft with the key in it, and room for a value of `size`; else it says why not. It is held as a
 * pin is, since it may last. The shard is as above. */
kapasite_status kb_reserve_draft(kb_cache *cache, kb_shard **shard, kb_key key, size_t size,
                                 kb_hold *draft);

/* A put that found nothing to replace, or no room, or came with a deadline already past, still says
 * that what is being loaded is out of date. Only KB_PUT_IF_ABSENT that found an entry does not. */
static inline bool kb_counts_as_write(const kb_put_options *options, kapasite_status status) {
    return status != KAPASITE_NOT_APPLIED || !(options->flags & KB_PUT_IF_ABSENT);
}

enum {
    KB_PUTS_BETWEEN_REVIEWS = 1024 /* in one shard */
};

static inline uint64_t kb_writes_to(const kb_shard *shard) {
    return shard->store.writes + shard->overwrites;
}

/* Whether the put that makes a shard's writes so many has a share of the cache's upkeep to do. */
static inline bool kb_upkeep_is_due(const kb_cache *cache, uint64_t writes) {
    return writes % KB_PUTS_BETWEEN_REVIEWS == 0 ||
           atomic_load_explicit(&cache->state->is_over_limit, memory_order_relaxed) ||
           atomic_load_explicit(&cache->state->is_balancing, memory_order_relaxed);
}

/* Ends the hold after a put, and does its share of the cache's upkeep. */
void kb_leave_after_put(kb_cache *cache, kb_shard *shard, size_t value_size);

#endif
