/* Starts a key's cache misses ahead of the call that needs it, so that those of many overlap. */
#ifndef KAPASITE_CACHE_WARMING_H
#define KAPASITE_CACHE_WARMING_H

#include "cache/shard.h"
#include "ttl/get.h"

/* A busy shard is not worth waiting for. */
static inline void kb_warm(const kb_cache *cache, kb_key key, bool as_far_as_record) {
    kb_shard *shard = kb_shard_of(cache, key);
    if (kapasite_lock_try(&shard->lock)) {
        const kb_probe probe = kb_index_prefetch(&shard->store.index, key.hash);
        if (as_far_as_record) {
            kb_first_candidate(&shard->store, probe);
        }
        kapasite_lock_release(&shard->lock);
    }
}

#endif
