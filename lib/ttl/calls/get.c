/* Gets of one key. */
#include "ttl/get.h"
#include "ttl/calls/guard.h"
#include "ttl/deadline.h"

static inline kapasite_status fail(kapasite_status status, const void **value, size_t *value_size) {
    kb_set_outputs(value, value_size, NULL, 0);
    return status;
}

static KAPASITE_NOINLINE kapasite_status get_any(kb_ttl_store *store, const void *key,
                                                 size_t key_size, const void **value,
                                                 size_t *value_size) {
    const kapasite_status status = kb_enter_with_key(store, key, key_size);
    if (status != KAPASITE_OK) {
        return fail(status, value, value_size);
    }
    kb_record *record = kb_get(store, kb_key_in(store, key, key_size));
    return kb_leave(store, kb_lend(record, value, value_size));
}

/* Finishes a get that has found its record, but must still read the clock. */
static KAPASITE_NOINLINE kapasite_status get_by_clock(kb_ttl_store *store, kb_record *record,
                                                      const void **value, size_t *value_size) {
    if (store->clock == KB_DEFAULT_CLOCK && kb_default_clock_is_before(store, record->deadline)) {
        kb_count_hit(store, record);
        return kb_lend(record, value, value_size);
    }
    return get_any(store, record->body, record->key_size, value, value_size);
}

/* Most gets are settled by their first group and its first candidate. Those run no callback, so
 * they need not enter the store, and a miss need not even read the clock. The rest start again.
 * The fewer instructions there are here, the more gets overlap their cache misses. */
static KAPASITE_ALWAYS_INLINE kapasite_status get_quickly(kb_ttl_store *store, kb_bytes key,
                                                          const void **value, size_t *value_size) {
    const uint64_t hash = kb_hash(&store->index.secret, key);
    const kb_probe probe = kb_index_probe(&store->index, hash);
    const uint32_t lanes = kb_probe_matches(probe);
    if (lanes == 0) {
        if (KAPASITE_UNLIKELY(kb_probe_goes_on(probe))) {
            return get_any(store, key.data, key.size, value, value_size);
        }
        kb_count_miss(store, hash);
        return kb_lend(NULL, value, value_size);
    }
    kb_probe_prefetch_refs(&store->index, probe);
    kb_record *record = kb_slabs_record(&store->slabs, kb_probe_ref(&store->index, probe, lanes));
    /* A spilled record's size is 0, and so never that of this key. */
    if (KAPASITE_UNLIKELY(record->key_size != key.size) ||
        KAPASITE_UNLIKELY(!kb_bytes_match(key, record->body))) {
        return get_any(store, key.data, key.size, value, value_size);
    }
    if (KAPASITE_UNLIKELY(record->deadline <= store->maybe_dead_until)) {
        return get_by_clock(store, record, value, value_size);
    }
    kb_count_hit(store, record);
    kb_set_outputs(value, value_size, record->body + kb_padded(key.size), record->value_size);
    return KAPASITE_OK;
}

/* A copy for keys whose hashing or comparing takes a call, and so a stack frame. */
static KAPASITE_NOINLINE kapasite_status get_quickly_with_calls(kb_ttl_store *store,
                                                                const void *key, size_t key_size,
                                                                const void **value,
                                                                size_t *value_size) {
    return key_size == 0 || key_size > KB_INLINE_SIZE_MASK
               ? get_any(store, key, key_size, value, value_size)
               : get_quickly(store, (kb_bytes){key, key_size}, value, value_size);
}

KAPASITE_INLINE_CALLEES kapasite_status kb_ttl_store_get(kb_ttl_store *store, const void *key,
                                                         size_t key_size, const void **value,
                                                         size_t *value_size) {
    if (KAPASITE_UNLIKELY(store == NULL || store->state != KB_IDLE || key == NULL)) {
        return get_any(store, key, key_size, value, value_size);
    }
    if (KAPASITE_LIKELY(key_size >= KB_WORD && key_size <= KB_SHORT_KEY_SIZE)) {
        return get_quickly(store, (kb_bytes){key, key_size}, value, value_size);
    }
    return get_quickly_with_calls(store, key, key_size, value, value_size);
}

kapasite_status kb_ttl_store_update(kb_ttl_store *store, const void *key, size_t key_size,
                                    void **value, size_t *value_size) {
    if (value == NULL) {
        return fail(KAPASITE_ERR_INVALID, NULL, value_size);
    }
    const void *borrowed = NULL;
    const kapasite_status status = kb_ttl_store_get(store, key, key_size, &borrowed, value_size);
    *value = kapasite_without_const(borrowed);
    return status;
}

kapasite_status kb_ttl_store_get_extend_until(kb_ttl_store *store, const void *key, size_t key_size,
                                              int64_t ttl, int64_t latest, const void **value,
                                              size_t *value_size) {
    const kapasite_status status =
        ttl <= 0 ? KAPASITE_ERR_INVALID : kb_enter_with_key(store, key, key_size);
    if (status != KAPASITE_OK) {
        return fail(status, value, value_size);
    }
    const kb_key hashed = kb_key_in(store, key, key_size);
    kb_record *record = kb_slide(store, hashed, ttl, latest).record;
    return kb_leave(store, kb_lend(kb_count_get(store, record, hashed.hash), value, value_size));
}

kapasite_status kb_ttl_store_get_extend(kb_ttl_store *store, const void *key, size_t key_size,
                                        int64_t ttl, const void **value, size_t *value_size) {
    return kb_ttl_store_get_extend_until(store, key, key_size, ttl, KB_TTL_FOREVER, value,
                                         value_size);
}

kapasite_status kb_ttl_store_get_entry(kb_ttl_store *store, const void *key, size_t key_size,
                                       kb_entry *out, size_t out_size) {
    const kapasite_status status = kapasite_output_ok(out, out_size)
                                       ? kb_enter_with_key(store, key, key_size)
                                       : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_record *record = kb_get(store, kb_key_in(store, key, key_size));
    const kb_entry entry =
        record != NULL ? kb_describe(store, record, KB_CAUSE_NONE) : (kb_entry){0};
    kapasite_struct_out(out, out_size, &entry, sizeof entry);
    return kb_leave(store, record != NULL ? KAPASITE_OK : KAPASITE_NOT_FOUND);
}

kapasite_status kb_ttl_store_get_copy(kb_ttl_store *store, const void *key, size_t key_size,
                                      void *buffer, size_t capacity, size_t *value_size) {
    const kb_buffer room = {buffer, capacity, value_size};
    const kapasite_status status =
        kb_buffer_is_valid(room) ? kb_enter_with_key(store, key, key_size) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return kb_copy_nothing(room, status);
    }
    kb_record *record = kb_get(store, kb_key_in(store, key, key_size));
    return kb_leave(store, record != NULL ? kb_copy_out(kb_record_body(record), room)
                                          : kb_copy_nothing(room, KAPASITE_NOT_FOUND));
}
