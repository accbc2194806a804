/* Gets that copy the value out, and the reads that leave no trace. */
#include "ttl/get.h"
#include "cache/loads.h"
#include "cache/read.h"
#include "cache/shard.h"
#include "core/structs.h"

enum {
    PREFETCHED_TOGETHER = 16
};

static kapasite_status check_get(const kb_cache *cache, const void *key, size_t key_size,
                                 kb_buffer buffer) {
    return kb_buffer_is_valid(buffer) ? kb_cache_check_key(cache, key, key_size)
                                      : KAPASITE_ERR_INVALID;
}

/* Ends a reading that gave `status`. */
static kapasite_status copy_what_was_read(kb_cache *cache, kb_reading *reading,
                                          kapasite_status status, kb_buffer buffer) {
    if (status != KAPASITE_OK) {
        return kb_copy_nothing(buffer, status);
    }
    status = kb_copy_out(kb_seen_pair(&reading->seen), buffer);
    kb_let_go(cache, &reading->seen.hold);
    return status;
}

static KAPASITE_NOINLINE kapasite_status get_thoroughly(kb_cache *cache, const void *key,
                                                        size_t key_size, void *buffer,
                                                        size_t capacity, size_t *value_size) {
    kb_reading reading;
    const kapasite_status status =
        kb_read(cache, &reading, kb_cache_key(cache, key, key_size), KB_READ_AS_GET);
    return copy_what_was_read(cache, &reading, status,
                              kb_buffer_from(buffer, capacity, value_size));
}

/* Most gets are settled by their first group and its first candidate, as in a store. The rest start
 * again. The clock comes first, so that the rest can stay in registers: an entry that is live by
 * that reading was live then, or else when it was put. */
static KAPASITE_ALWAYS_INLINE kapasite_status get_quickly(kb_cache *cache, kb_bytes key,
                                                          kb_buffer buffer, bool is_plain) {
    const int64_t time = is_plain ? kb_default_time_at_most(cache) : kb_time_at_most(cache);
    const uint64_t hash = kb_hash(&cache->secret, key);
    kb_shard *shard = kb_shard_of(cache, hash);
    kb_reader *reader = kb_known_reader(cache);
    kapasite_status status = KAPASITE_AGAIN;
    kb_glimpse glimpse;
    if (KAPASITE_LIKELY(reader != NULL)) {
        if (!is_plain) {
            kb_raise_guard(cache, reader, shard);
        }
        status = kb_take_glimpse(cache, shard, (kb_key){key, hash}, &glimpse);
        if (KAPASITE_LIKELY(status == KAPASITE_OK) &&
            !(KAPASITE_LIKELY(glimpse.deadline > time) &&
              KAPASITE_LIKELY(glimpse.value.size <= buffer.capacity) &&
              kb_view_copy_out(&glimpse.view, glimpse.value, buffer.data))) {
            status = KAPASITE_AGAIN;
        }
        if (!is_plain) {
            kb_lower_guard(cache, reader);
        }
    }
    if (KAPASITE_LIKELY(status == KAPASITE_OK)) {
        kb_set_outputs(NULL, buffer.size, NULL, glimpse.value.size);
        kb_count_hit_of(cache, shard, reader, hash, (kb_header){.word = glimpse.header});
        return status;
    }
    if (status == KAPASITE_NOT_FOUND) {
        kb_count_miss_of(cache, shard, reader, hash);
        return kb_copy_nothing(buffer, status);
    }
    return get_thoroughly(cache, key.data, key.size, buffer.data, buffer.capacity, buffer.size);
}

/* A copy for the rarer arguments, which would cost the common ones their registers. */
static KAPASITE_NOINLINE KAPASITE_INLINE_CALLEES kapasite_status
get_checked(kb_cache *cache, const void *key, size_t key_size, void *buffer, size_t capacity,
            size_t *value_size) {
    const kb_buffer room = kb_buffer_from(buffer, capacity, value_size);
    const kapasite_status status = check_get(cache, key, key_size, room);
    return status == KAPASITE_OK ? get_quickly(cache, kb_bytes_from(key, key_size), room, false)
                                 : kb_copy_nothing(room, status);
}

KAPASITE_INLINE_CALLEES kapasite_status kb_cache_get(kb_cache *cache, const void *key,
                                                     size_t key_size, void *buffer, size_t capacity,
                                                     size_t *value_size) {
    if (KAPASITE_UNLIKELY(cache == NULL || !cache->is_plain || !kb_key_is_short(key, key_size) ||
                          buffer == NULL)) {
        return get_checked(cache, key, key_size, buffer, capacity, value_size);
    }
    return get_quickly(cache, (kb_bytes){key, key_size},
                       kb_buffer_from(buffer, capacity, value_size), true);
}

kapasite_status kb_cache_get_extend_until(kb_cache *cache, const void *key, size_t key_size,
                                          int64_t ttl, int64_t latest, void *buffer,
                                          size_t capacity, size_t *value_size) {
    const kb_buffer room = kb_buffer_from(buffer, capacity, value_size);
    kapasite_status status = ttl > 0 ? check_get(cache, key, key_size, room) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return kb_copy_nothing(room, status);
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    kb_prefetch_group(cache, hashed.hash);
    kb_shard *shard = kb_enter_home(cache, hashed.hash);
    const bool is_removal = latest <= shard->store.now;
    if (is_removal) {
        kb_before_write(cache, shard, hashed);
    }
    kb_record *record = kb_slide(&shard->store, hashed, ttl, latest).record;
    kb_count_locked_get(cache, record != NULL);
    kb_after_write(cache, shard, hashed, is_removal);
    kb_reading reading;
    reading.how = 0;
    status = KAPASITE_NOT_FOUND;
    if (record != NULL) {
        kb_eviction_note_use(&shard->store.eviction, record);
        status =
            kb_see_locked(cache, shard, record, &reading) ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
    }
    kb_leave_shard(cache, shard);
    return copy_what_was_read(cache, &reading, status, room);
}

kapasite_status kb_cache_get_extend(kb_cache *cache, const void *key, size_t key_size, int64_t ttl,
                                    void *buffer, size_t capacity, size_t *value_size) {
    return kb_cache_get_extend_until(cache, key, key_size, ttl, KB_TTL_FOREVER, buffer, capacity,
                                     value_size);
}

static kapasite_status read_entry(kb_cache *cache, const void *key, size_t key_size, uint32_t how,
                                  kb_buffer buffer, kb_entry *out, size_t out_size) {
    kapasite_status status = kapasite_output_ok(out, out_size)
                                 ? check_get(cache, key, key_size, buffer)
                                 : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_reading reading;
    status = kb_read(cache, &reading, kb_cache_key(cache, key, key_size), how | KB_READ_WITH_TIME);
    kb_entry entry = {0};
    if (status == KAPASITE_OK) {
        entry = kb_describe_seen(cache, &reading.seen, reading.now);
        entry.key = reading.key.bytes.data;
        entry.value = kb_bytes_from(buffer.data, 0).data;
    }
    kapasite_struct_out(out, out_size, &entry, sizeof entry);
    return copy_what_was_read(cache, &reading, status, buffer);
}

kapasite_status kb_cache_get_entry(kb_cache *cache, const void *key, size_t key_size, void *buffer,
                                   size_t capacity, kb_entry *out, size_t out_size) {
    return read_entry(cache, key, key_size, KB_READ_AS_GET, (kb_buffer){buffer, capacity, NULL},
                      out, out_size);
}

kapasite_status kb_cache_peek(const kb_cache *cache, const void *key, size_t key_size, void *buffer,
                              size_t capacity, kb_entry *out, size_t out_size) {
    return read_entry(kapasite_without_const(cache), key, key_size, 0,
                      (kb_buffer){buffer, capacity, NULL}, out, out_size);
}

kapasite_status kb_cache_time_left(const kb_cache *cache, const void *key, size_t key_size,
                                   int64_t *ttl) {
    if (ttl == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kb_entry entry = {0};
    const kapasite_status status =
        kb_cache_peek(cache, key, key_size, NULL, 0, &entry, sizeof entry);
    *ttl = entry.time_left;
    return entry.time_left != 0 ? KAPASITE_OK : status; /* the value need not fit */
}

static kapasite_status check_cache_lookups(const kb_cache *cache, kapasite_array lookups) {
    if (cache == NULL ||
        !kapasite_array_ok(lookups, sizeof(kb_cache_lookup), _Alignof(kb_cache_lookup))) {
        return KAPASITE_ERR_INVALID;
    }
    for (size_t i = 0; i < lookups.count; i++) {
        const kb_cache_lookup *lookup = kapasite_array_at(lookups, i);
        const kapasite_status status =
            check_get(cache, lookup->key, lookup->key_size,
                      (kb_buffer){lookup->buffer, lookup->capacity, NULL});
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

/* Two passes start the keys' cache misses, so that those overlap. */
static KAPASITE_INLINE_CALLEES void prefetch_all(const kb_cache *cache, kapasite_array batch) {
    uint64_t hashes[PREFETCHED_TOGETHER];
    for (size_t i = 0; i < batch.count; i++) {
        const kb_cache_lookup *lookup = kapasite_array_at(batch, i);
        hashes[i] = kb_cache_key(cache, lookup->key, lookup->key_size).hash;
        kb_prefetch_group(cache, hashes[i]);
    }
    for (size_t i = 0; i < batch.count; i++) {
        kb_prefetch_record(cache, hashes[i], false);
    }
}

kapasite_status kb_cache_get_many(kb_cache *cache, kb_cache_lookup *lookups, size_t count,
                                  size_t lookup_size) {
    const kapasite_array all = {(unsigned char *)lookups, count, lookup_size};
    const kapasite_status status = check_cache_lookups(cache, all);
    for (size_t i = 0; i < count && status == KAPASITE_OK; i++) {
        kb_cache_lookup *lookup = kapasite_array_at(all, i);
        if (i % PREFETCHED_TOGETHER == 0) {
            const size_t size = (size_t)kapasite_min(PREFETCHED_TOGETHER, count - i);
            prefetch_all(cache, (kapasite_array){(unsigned char *)lookup, size, lookup_size});
        }
        size_t value_size = 0;
        lookup->status = kb_cache_get(cache, lookup->key, lookup->key_size, lookup->buffer,
                                      lookup->capacity, &value_size);
        lookup->value_size = value_size;
    }
    return status;
}
