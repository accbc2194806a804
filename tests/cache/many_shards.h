/* Room changes hands most where shards are small, and only a lowered limit makes them so. */
#ifndef KAPASITE_TESTS_CACHE_MANY_SHARDS_H
#define KAPASITE_TESTS_CACHE_MANY_SHARDS_H

#include "support/test.h"

/* A cache with all these shards, or one for each KB_MIN_MAX_BYTES; with 0, the usual number. */
static inline kb_cache *cache_with(kb_ttl_config store, uint64_t shards) {
    const kb_ttl_limits limits = {sizeof limits, 0, store.max_entries, store.max_bytes,
                                  store.max_charged_bytes};
    while (store.max_bytes != 0 && shards * KB_MIN_MAX_BYTES > store.max_bytes) {
        shards /= 2;
    }
    if (shards > 1) {
        store.max_entries *= 64 * shards;
        store.max_bytes *= 8;
    }
    store.struct_size = sizeof store;
    const kb_cache_config config = {
        .struct_size = sizeof config, .store = &store, .shards = shards};
    kb_cache *cache = NULL;
    require(kb_cache_create(&config, &cache) == KAPASITE_OK);
    require(shards <= 1 || kb_cache_set_limits(cache, &limits) == KAPASITE_OK);
    return cache;
}

#endif
