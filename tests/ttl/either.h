/* A store or a cache behind the same calls, for what both promise. Keys are numbers. */
#ifndef KAPASITE_TESTS_TTL_EITHER_H
#define KAPASITE_TESTS_TTL_EITHER_H

#include "ttl/fixture.h"

typedef enum handle_kind {
    A_STORE,
    A_CACHE,
    HANDLE_KINDS
} handle_kind;

#define FOR_EACH_HANDLE(kind) for (handle_kind(kind) = 0; (kind) < HANDLE_KINDS; (kind)++)

typedef struct either {
    kb_ttl_store *store;
    kb_cache *cache;
} either;

#define EITHER(handle, call, ...)                                                                  \
    ((handle).store != NULL ? kb_ttl_store_##call((handle).store, __VA_ARGS__)                     \
                            : kb_cache_##call((handle).cache, __VA_ARGS__))

/* With the config's own clock, and a cache's usual shards. */
static inline either open_either(handle_kind kind, kb_ttl_config config) {
    config.struct_size = sizeof config;
    config.flags |= KB_TTL_FIXED_HASH;
    const kb_cache_config shared = {.struct_size = sizeof shared, .store = &config};
    either opened = {0};
    assert_ok(kind == A_STORE ? kb_ttl_store_create(&config, &opened.store)
                              : kb_cache_create(&shared, &opened.cache));
    return opened;
}

static inline void close_either(either handle) {
    kb_ttl_store_destroy(handle.store);
    kb_cache_destroy(handle.cache);
}

static inline void either_put(either handle, uint64_t key, size_t value_size, int64_t ttl) {
    static unsigned char zeros[8 * MIB];
    require(value_size <= sizeof zeros);
    assert_ok(EITHER(handle, put, &key, sizeof key, zeros, value_size, ttl));
}

/* A cache's get into no buffer still counts as a hit. */
static inline bool either_get(either handle, uint64_t key) {
    return KAPASITE_NOT_FOUND !=
           (handle.store != NULL ? kb_ttl_store_get(handle.store, &key, sizeof key, NULL, NULL)
                                 : kb_cache_get(handle.cache, &key, sizeof key, NULL, 0, NULL));
}

static inline kb_ttl_stats either_stats(either handle) {
    kb_ttl_stats stats;
    assert_ok(EITHER(handle, stats, &stats, sizeof stats));
    return stats;
}

#endif
