/* A shard's loads: those that are running, and failures that are remembered. The shard's lock
 * guards all of it. It lies outside the cap. */
#ifndef KAPASITE_CACHE_LOAD_TABLE_H
#define KAPASITE_CACHE_LOAD_TABLE_H

#include "core/lock.h"
#include "ttl/store.h"

#include <kapasite/cache.h>

typedef enum kb_load_state {
    KB_LOAD_RUNNING,
    KB_LOAD_REMEMBERED, /* it failed, and turns fetches away until `retry_at` */
    KB_LOAD_OVER,       /* out of the table */
} kb_load_state;

struct kb_load {
    kb_cache *cache;
    kb_key key; /* its bytes follow the struct */
    kb_load_state state;
    bool has_owner; /* who has yet to finish it or fail */
    uint32_t waiters;
    uint64_t thread; /* that began it */
    int64_t began, retry_at;
    kb_pin *value;          /* one pin for each waiter, if it ended with a value */
    kb_load *next;          /* in its bucket */
    kb_load *older, *newer; /* among the failures */
    kapasite_event ended;
};

typedef struct kb_load_table {
    const kapasite_allocator *allocator;
    size_t most_failure_bytes;
    size_t count, bucket_count;
    kb_load **buckets; /* points to `only` while there is one */
    kb_load *only;
    kb_load *oldest_failure, *newest_failure;
    size_t failure_bytes;
    kb_fetch_stats stats;
} kb_load_table;

/* The table must stay where it is from here on. */
void kb_loads_start(kb_load_table *loads, const kapasite_allocator *allocator,
                    size_t most_failure_bytes);

/* The key's running load, or its failure if that still holds; or NULL. */
kb_load *kb_loads_find(kb_load_table *loads, kb_key key, int64_t now);

/* Begins a load for this thread, which overtakes any other. NULL, and no change, without memory. */
kb_load *kb_loads_begin(kb_load_table *loads, kb_cache *cache, kb_key key, int64_t now);

/* These end a running load, and wake its waiters. */
void kb_loads_finish(kb_load_table *loads, kb_load *load, kb_pin *value);
void kb_loads_fail(kb_load_table *loads, kb_load *load, int64_t retry_at, int64_t now);

/* Frees a load that is over, once its owner and its waiters have gone. */
void kb_loads_collect(const kb_load_table *loads, kb_load *load);

/* Overtakes the key's load, or forgets its failure. */
void kb_loads_drop(kb_load_table *loads, kb_key key);
void kb_loads_drop_all(kb_load_table *loads);

/* Forgets a few of the oldest failures, if they have run out. */
void kb_loads_expire(kb_load_table *loads, int64_t now);

/* Follows every write to a key. */
static inline void kb_loads_note_write(kb_load_table *loads, kb_key key) {
    if (KAPASITE_UNLIKELY(loads->count != 0)) {
        kb_loads_drop(loads, key);
    }
}

#endif
