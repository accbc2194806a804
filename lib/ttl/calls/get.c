/* Reads of one key. */
#include "ttl/get.h"
#include "ttl/calls/guard.h"

static inline kapasite_status fail(kapasite_status status, const void **value, size_t *value_size) {
    kb_set_outputs(value, value_size, NULL, 0);
    return status;
}

static KAPASITE_ALWAYS_INLINE bool is_surely_live(kb_ttl_store *store, const kb_record *record) {
    return record->deadline > store->maybe_dead_until ||
           (store->clock == KB_DEFAULT_CLOCK &&
            kb_default_clock_is_before(store, record->deadline));
}

/* A miss, and a hit on an entry that is surely live, run no callback. So they need not enter the
 * store, and a miss need not even read the clock. False for any other get. */
static KAPASITE_ALWAYS_INLINE bool get_from_outside(kb_ttl_store *store, const void *key,
                                                    size_t key_size, kb_record **found) {
    if (KAPASITE_UNLIKELY(store == NULL || store->state != KB_IDLE ||
                          kb_bytes_check(key, key_size, KB_MAX_KEY_SIZE) != KAPASITE_OK)) {
        return false;
    }
    const kb_key hashed = kb_key_in(store, key, key_size);
    *found = kb_find(store, hashed).record;
    if (*found != NULL && KAPASITE_UNLIKELY(!is_surely_live(store, *found))) {
        return false;
    }
    kb_count_get(store, *found, hashed.hash);
    return true;
}

static KAPASITE_NOINLINE kapasite_status get_from_inside(kb_ttl_store *store, const void *key,
                                                         size_t key_size, const void **value,
                                                         size_t *value_size) {
    const kapasite_status status = kb_enter_with_key(store, key, key_size);
    if (status != KAPASITE_OK) {
        return fail(status, value, value_size);
    }
    kb_record *record = kb_get(store, kb_key_in(store, key, key_size));
    return kb_leave(store, kb_lend(store, record, value, value_size));
}

static KAPASITE_NOINLINE KAPASITE_INLINE_CALLEES kapasite_status get_any(
    kb_ttl_store *store, const void *key, size_t key_size, const void **value, size_t *value_size) {
    kb_record *record = NULL;
    return get_from_outside(store, key, key_size, &record)
               ? kb_lend(store, record, value, value_size)
               : get_from_inside(store, key, key_size, value, value_size);
}

static KAPASITE_ALWAYS_INLINE kapasite_status lend_from_slab(kb_ttl_store *store, kb_record *record,
                                                             size_t key_size, const void **value,
                                                             size_t *value_size) {
    kb_count_hit(store, record);
    kb_set_outputs(value, value_size, record->body + kb_padded(key_size),
                   record->header.value_size);
    return KAPASITE_OK;
}

/* These two finish a get of a short key that has to make a call, and so needs a stack frame. */

static KAPASITE_NOINLINE kapasite_status hit_by_clock(kb_ttl_store *store, kb_record *record,
                                                      size_t key_size, const void **value,
                                                      size_t *value_size) {
    return KAPASITE_LIKELY(store->clock == KB_DEFAULT_CLOCK &&
                           kb_default_clock_is_before(store, record->deadline))
               ? lend_from_slab(store, record, key_size, value, value_size)
               : get_from_inside(store, record->body, key_size, value, value_size);
}

static KAPASITE_NOINLINE kapasite_status miss_among_ghosts(kb_ttl_store *store, uint64_t hash) {
    kb_count_miss(store, hash);
    return KAPASITE_NOT_FOUND;
}

/* Most gets are settled by their first group and its first candidate; the rest start again. The
 * fewer instructions there are here, the more gets overlap their cache misses. */
KAPASITE_INLINE_CALLEES kapasite_status kb_ttl_store_get(kb_ttl_store *store, const void *key,
                                                         size_t key_size, const void **value,
                                                         size_t *value_size) {
    if (KAPASITE_UNLIKELY(store == NULL || store->state != KB_IDLE ||
                          !kb_key_is_short(key, key_size))) {
        return get_any(store, key, key_size, value, value_size);
    }
    const kb_key hashed = kb_key_in(store, key, key_size);
    const kb_probe probe = kb_index_probe(&store->table.index, hashed.hash);
    const uint32_t lanes = kb_probe_matches(probe);
    KAPASITE_READ_AGAIN();
    if (lanes == 0) {
        if (KAPASITE_UNLIKELY(kb_probe_goes_on(probe))) {
            return get_any(store, key, key_size, value, value_size);
        }
        kb_set_outputs(value, value_size, NULL, 0);
        if (KAPASITE_UNLIKELY(store->eviction.ghosts.buckets != 0)) {
            return miss_among_ghosts(store, hashed.hash);
        }
        kb_count_miss(store, hashed.hash);
        return KAPASITE_NOT_FOUND;
    }
    kb_probe_prefetch_refs(probe);
    kb_record *record = kb_first_match(store, probe, lanes, hashed.bytes);
    if (KAPASITE_UNLIKELY(record == NULL)) {
        return get_any(store, key, key_size, value, value_size);
    }
    return KAPASITE_LIKELY(record->deadline > store->maybe_dead_until)
               ? lend_from_slab(store, record, key_size, value, value_size)
               : hit_by_clock(store, record, key_size, value, value_size);
}

kapasite_status kb_ttl_store_update(kb_ttl_store *store, const void *key, size_t key_size,
                                    void **value, size_t *value_size) {
    const void *borrowed = NULL;
    const kapasite_status status =
        store != NULL && value != NULL
            ? kb_ttl_store_get(store, key, key_size, &borrowed, value_size)
            : fail(KAPASITE_ERR_INVALID, NULL, value_size);
    if (value != NULL) {
        *value = kapasite_without_const(borrowed);
    }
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
    return kb_leave(store, kb_lend(store, kb_count_read(store, record), value, value_size));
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

static inline kapasite_status copy_found(const kb_ttl_store *store, kb_record *record,
                                         kb_buffer buffer) {
    return record != NULL ? kb_copy_out(kb_pair_of(store, record), buffer)
                          : kb_copy_nothing(buffer, KAPASITE_NOT_FOUND);
}

KAPASITE_INLINE_CALLEES kapasite_status kb_ttl_store_get_copy(kb_ttl_store *store, const void *key,
                                                              size_t key_size, void *buffer,
                                                              size_t capacity, size_t *value_size) {
    const kb_buffer room = kb_buffer_from(buffer, capacity, value_size);
    if (!kb_buffer_is_valid(room)) {
        return kb_copy_nothing(room, KAPASITE_ERR_INVALID);
    }
    kb_record *record = NULL;
    if (get_from_outside(store, key, key_size, &record)) {
        return copy_found(store, record, room);
    }
    const kapasite_status status = kb_enter_with_key(store, key, key_size);
    if (status != KAPASITE_OK) {
        return kb_copy_nothing(room, status);
    }
    return kb_leave(store, copy_found(store, kb_get(store, kb_key_in(store, key, key_size)), room));
}

kapasite_status kb_ttl_store_peek(const kb_ttl_store *store, const void *key, size_t key_size,
                                  kb_entry *out, size_t out_size) {
    kapasite_status status = out == NULL || kapasite_output_ok(out, out_size)
                                 ? kb_bytes_check(key, key_size, KB_MAX_KEY_SIZE)
                                 : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        status = kb_enter_to_read(store);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_record *record = kb_peek(store, kb_key_in(store, key, key_size));
    const bool live = record != NULL;
    if (out != NULL) {
        const kb_entry entry = live ? kb_describe(store, record, KB_CAUSE_NONE) : (kb_entry){0};
        kapasite_struct_out(out, out_size, &entry, sizeof entry);
    }
    return kb_leave_reading(store, live ? KAPASITE_OK : KAPASITE_NOT_FOUND);
}

kapasite_status kb_ttl_store_time_left(const kb_ttl_store *store, const void *key, size_t key_size,
                                       int64_t *ttl) {
    if (ttl == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kb_entry entry = {0};
    const kapasite_status status = kb_ttl_store_peek(store, key, key_size, &entry, sizeof entry);
    *ttl = entry.time_left;
    return status;
}
