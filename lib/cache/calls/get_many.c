/* Gets of many keys. Two passes start their cache misses, so that those overlap; the gets follow.
 */
#include "cache/warming.h"
#include "ttl/get.h"

enum {
    WARMED_TOGETHER = 16
};

static kapasite_status check_cache_lookups(const kb_cache *cache, kapasite_array lookups) {
    if (cache == NULL ||
        !kapasite_array_ok(lookups, sizeof(kb_cache_lookup), _Alignof(kb_cache_lookup))) {
        return KAPASITE_ERR_INVALID;
    }
    for (size_t i = 0; i < lookups.count; i++) {
        const kb_cache_lookup *lookup = kapasite_array_at(lookups, i);
        const kapasite_status status =
            kb_buffer_is_valid((kb_buffer){lookup->buffer, lookup->capacity, NULL})
                ? kb_cache_check_key(cache, lookup->key, lookup->key_size)
                : KAPASITE_ERR_INVALID;
        if (status != KAPASITE_OK) {
            return status;
        }
        if (lookup->reserved != 0 ||
            !kapasite_is_zero(lookup + 1, lookups.stride - sizeof *lookup)) {
            return KAPASITE_ERR_UNSUPPORTED;
        }
    }
    return KAPASITE_OK;
}

/* A busy shard is not worth waiting for. */
static void warm_record(kb_shard *shard, uint64_t hash) {
    if (kapasite_lock_try(&shard->lock)) {
        kb_first_candidate(&shard->store, kb_index_probe(&shard->store.index, hash));
        kapasite_lock_release(&shard->lock);
    }
}

static KAPASITE_INLINE_CALLEES void warm_all(const kb_cache *cache, kapasite_array batch) {
    kb_key keys[WARMED_TOGETHER];
    for (size_t i = 0; i < batch.count; i++) {
        const kb_cache_lookup *lookup = kapasite_array_at(batch, i);
        keys[i] = kb_cache_key(cache, lookup->key, lookup->key_size);
        kb_warm(cache, keys[i]);
    }
    for (size_t i = 0; i < batch.count; i++) {
        warm_record(kb_shard_of(cache, keys[i]), keys[i].hash);
    }
}

kapasite_status kb_cache_get_many(kb_cache *cache, kb_cache_lookup *lookups, size_t count,
                                  size_t lookup_size) {
    const kapasite_array all = {(unsigned char *)lookups, count, lookup_size};
    const kapasite_status status = check_cache_lookups(cache, all);
    for (size_t i = 0; i < count && status == KAPASITE_OK; i++) {
        kb_cache_lookup *lookup = kapasite_array_at(all, i);
        if (i % WARMED_TOGETHER == 0) {
            const size_t size = (size_t)kapasite_min(WARMED_TOGETHER, count - i);
            warm_all(cache, (kapasite_array){(unsigned char *)lookup, size, lookup_size});
        }
        size_t value_size = 0;
        lookup->status = kb_cache_get(cache, lookup->key, lookup->key_size, lookup->buffer,
                                      lookup->capacity, &value_size);
        lookup->value_size = value_size;
    }
    return status;
}
