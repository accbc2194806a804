/* Gets that copy the value out, and the reads that leave no trace. */
#include "ttl/get.h"
#include "cache/departures.h"
#include "cache/holding.h"
#include "cache/warming.h"
#include "ttl/deadline.h"

/* Copying more than this takes longer than holding the block and letting it go. */
enum {
    MOST_COPIED_UNDER_LOCK = 4096
};

/* Ends the hold. `record` is NULL for a miss. */
static kapasite_status leave_with_copy(kb_shard *shard, kb_record *record, kb_buffer buffer) {
    if (record == NULL) {
        return kb_shard_leave(shard, kb_copy_nothing(buffer, KAPASITE_NOT_FOUND));
    }
    const kb_body body = kb_record_body(record);
    if (body.value_size <= MOST_COPIED_UNDER_LOCK || body.value_size > buffer.capacity) {
        return kb_shard_leave(shard, kb_copy_out(body, buffer));
    }
    kb_pin *held = kb_block_hold(shard, record, 1);
    kb_shard_leave_with(shard, NULL);
    const kapasite_status status = kb_copy_out(body, buffer);
    kb_let_go(held);
    return status;
}

static kapasite_status check_get(const kb_cache *cache, const void *key, size_t key_size,
                                 kb_buffer buffer) {
    return kb_buffer_is_valid(buffer) ? kb_cache_check_key(cache, key, key_size)
                                      : KAPASITE_ERR_INVALID;
}

/* The shard is locked, but its time may be behind. */
static KAPASITE_NOINLINE kapasite_status get_with_care(kb_shard *shard, const void *key,
                                                       size_t key_size, void *buffer,
                                                       size_t capacity, size_t *value_size) {
    kb_advance_time(&shard->store, kb_cache_time(shard->cache));
    kb_record *record = kb_get(&shard->store, kb_cache_key(shard->cache, key, key_size));
    return leave_with_copy(shard, record, kb_buffer_from(buffer, capacity, value_size));
}

/* Most gets are settled by their first group and its first candidate, as in a store. Those change
 * nothing that the shard would have to settle. */
static KAPASITE_ALWAYS_INLINE kapasite_status get_briskly(kb_cache *cache, kb_bytes key,
                                                          kb_buffer buffer) {
    const uint64_t hash = kb_hash(&cache->secret, key);
    kb_shard *shard = kb_warm(cache, (kb_key){key, hash});
    kb_ttl_store *store = &shard->store;
    kapasite_lock_take(&shard->lock);
    const kb_probe probe = kb_index_probe(&store->index, hash);
    const uint32_t lanes = kb_probe_matches(probe);
    if (lanes == 0 && KAPASITE_LIKELY(!kb_probe_goes_on(probe))) {
        kb_count_miss(store, key);
        kapasite_lock_release(&shard->lock);
        return kb_copy_nothing(buffer, KAPASITE_NOT_FOUND);
    }
    kb_record *record =
        lanes != 0 && key.size != 0 ? kb_first_match(store, probe, lanes, key) : NULL;
    if (KAPASITE_UNLIKELY(record == NULL || !kb_shard_is_before(shard, record->deadline))) {
        return get_with_care(shard, key.data, key.size, buffer.data, buffer.capacity, buffer.size);
    }
    kb_count_hit(store, record);
    const kapasite_status status =
        kb_copy_out(kb_body_at(record->body, key.size, record->value_size), buffer);
    kapasite_lock_release(&shard->lock);
    return status;
}

/* A copy for the rarer arguments, which would cost the common ones their registers. */
static KAPASITE_NOINLINE kapasite_status get_checked(kb_cache *cache, const void *key,
                                                     size_t key_size, void *buffer, size_t capacity,
                                                     size_t *value_size) {
    const kb_buffer room = kb_buffer_from(buffer, capacity, value_size);
    const kapasite_status status = check_get(cache, key, key_size, room);
    return status == KAPASITE_OK ? get_briskly(cache, kb_bytes_from(key, key_size), room)
                                 : kb_copy_nothing(room, status);
}

KAPASITE_INLINE_CALLEES kapasite_status kb_cache_get(kb_cache *cache, const void *key,
                                                     size_t key_size, void *buffer, size_t capacity,
                                                     size_t *value_size) {
    if (KAPASITE_UNLIKELY(cache == NULL || buffer == NULL || !kb_key_is_short(key, key_size))) {
        return get_checked(cache, key, key_size, buffer, capacity, value_size);
    }
    return get_briskly(cache, (kb_bytes){key, key_size},
                       kb_buffer_from(buffer, capacity, value_size));
}

kapasite_status kb_cache_get_extend_until(kb_cache *cache, const void *key, size_t key_size,
                                          int64_t ttl, int64_t latest, void *buffer,
                                          size_t capacity, size_t *value_size) {
    const kb_buffer room = kb_buffer_from(buffer, capacity, value_size);
    const kapasite_status status =
        ttl > 0 ? check_get(cache, key, key_size, room) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return kb_copy_nothing(room, status);
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    kb_shard *shard = kb_warm(cache, hashed);
    kb_ttl_store *store = kb_shard_enter(shard);
    if (latest <= store->now) { /* which makes it a removal */
        kb_loads_note_write(&shard->loads, hashed);
    }
    kb_record *record = kb_slide(store, hashed, ttl, latest).record;
    return leave_with_copy(shard, kb_count_read(store, record), room);
}

kapasite_status kb_cache_get_extend(kb_cache *cache, const void *key, size_t key_size, int64_t ttl,
                                    void *buffer, size_t capacity, size_t *value_size) {
    return kb_cache_get_extend_until(cache, key, key_size, ttl, KB_TTL_FOREVER, buffer, capacity,
                                     value_size);
}

static kapasite_status read_entry(const kb_cache *cache, const void *key, size_t key_size,
                                  bool is_get, kb_buffer buffer, kb_entry *out, size_t out_size) {
    const kapasite_status status = kapasite_output_ok(out, out_size)
                                       ? check_get(cache, key, key_size, buffer)
                                       : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    kb_shard *shard = kb_warm(cache, hashed);
    kb_ttl_store *store = kb_shard_enter(shard);
    kb_record *record = is_get ? kb_get(store, hashed) : kb_peek(store, hashed);
    kb_entry entry = {0};
    if (record != NULL) {
        entry = kb_describe(store, record, KB_CAUSE_NONE);
        entry.key = hashed.bytes.data;
        entry.value = kb_bytes_from(buffer.data, 0).data;
    }
    kapasite_struct_out(out, out_size, &entry, sizeof entry);
    return leave_with_copy(shard, record, buffer);
}

kapasite_status kb_cache_get_entry(kb_cache *cache, const void *key, size_t key_size, void *buffer,
                                   size_t capacity, kb_entry *out, size_t out_size) {
    return read_entry(cache, key, key_size, true, (kb_buffer){buffer, capacity, NULL}, out,
                      out_size);
}

kapasite_status kb_cache_peek(const kb_cache *cache, const void *key, size_t key_size, void *buffer,
                              size_t capacity, kb_entry *out, size_t out_size) {
    return read_entry(cache, key, key_size, false, (kb_buffer){buffer, capacity, NULL}, out,
                      out_size);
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
