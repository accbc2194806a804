/* Starts a key's cache misses before its shard is locked.
 *
 * Taking a lock waits for all that came before it, so calls would otherwise never overlap their
 * misses. The index cannot be read without the lock, but a stale address is harmless to a prefetch:
 * so each shard posts **hints**, a copy of its directory's first entries. */
#ifndef KAPASITE_CACHE_WARMING_H
#define KAPASITE_CACHE_WARMING_H

#include "cache/shard.h"

/* The shard is locked. One whose segments are not full-sized is small, and posts none. */
static inline void kb_post_hints(kb_shard *shard) {
    const kb_index *index = &shard->store.index;
    if (KAPASITE_UNLIKELY(shard->hinted_segments != index->segments)) {
        const bool is_large = index->segments > 1 && kb_index_groups(index) == KB_MAX_GROUPS;
        for (uint32_t i = 0; i < KB_HINTS && (is_large || shard->hints[i] != NULL); i++) {
            atomic_store_explicit(&shard->hints[i],
                                  is_large ? index->directory[i & index->directory_mask] : NULL,
                                  memory_order_relaxed);
        }
        shard->hinted_segments = index->segments;
    }
}

static KAPASITE_ALWAYS_INLINE kb_shard *kb_warm(const kb_cache *cache, kb_key key) {
    static const kb_index full_sized = {.offset_mask = (KB_MAX_GROUPS - 1) * sizeof(kb_group),
                                        .refs_offset =
                                            sizeof(kb_segment) + KB_MAX_GROUPS * sizeof(kb_group)};
    kb_shard *shard = kb_shard_of(cache, key);
    kb_segment *segment = atomic_load_explicit(
        &shard->hints[kb_directory_bits(key.hash) % KB_HINTS], memory_order_relaxed);
    if (segment != NULL) {
        const kb_probe probe = kb_probe_in(&full_sized, segment, key.hash);
        KAPASITE_PREFETCH(kb_probe_group(probe));
        kb_probe_prefetch_refs(&full_sized, probe);
    }
    return shard;
}

#endif
