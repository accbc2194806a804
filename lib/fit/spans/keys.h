/* Works out a cache's keys, their skew and their TTL from its reads and writes, so that the model's
 * share of misses can change with the load. */
#ifndef KAPASITE_FIT_SPANS_KEYS_H
#define KAPASITE_FIT_SPANS_KEYS_H

#include "core/list.h"

#include <kapasite/service_parts.h>

/* The reads and writes of one pool that have one detail. */
typedef struct kk_found_cache {
    uint32_t pool, label; /* of the spans' texts */
    uint32_t example;     /* one of its reads */
    double reads, misses;
    double followed;     /* reads that a call to another pool came after */
    double shared_loads; /* misses whose calls were another's too */
    bool has_hidden_key;
    bool has_unseen_ttl; /* no key was seen to expire */
    bool is_modelled;    /* else its misses stay a fixed share */
    bool began_empty;
    kk_service_cache settings;
} kk_found_cache;

/* A read or a write of one key. */
typedef struct kk_key_use {
    double time;
    uint32_t key;
    uint8_t cache;
    bool is_write, is_miss;
} kk_key_use;

typedef KAPASITE_LIST(kk_key_use) kk_key_uses;

/* `uses` are those of all caches, in order of time. Sets the cache's `is_modelled` if they show
 * enough. False if memory runs out. */
bool kk_fit_keys(kapasite_arena *arena, const kk_key_uses *uses, uint8_t number,
                 kk_found_cache *cache);

#endif
