/* Gets of one key. */
#include "ttl/get.h"

#include "ttl/deadline.h"
#include "ttl/removal.h"

kb_slot kb_get(kb_ttl_store *store, kb_bytes key) {
    uint64_t hash = 0;
    return kb_count_get(store, kb_find_live(store, key, &hash));
}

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
    const kb_slot entry = kb_get(store, kb_bytes_from(key, key_size));
    return kb_leave(store, kb_lend(entry.record, value, value_size));
}

kapasite_status kb_ttl_store_get(kb_ttl_store *store, const void *key, size_t key_size,
                                 const void **value, size_t *value_size) {
    return get_any(store, key, key_size, value, value_size);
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

kapasite_status kb_ttl_store_get_extend(kb_ttl_store *store, const void *key, size_t key_size,
                                        int64_t ttl, const void **value, size_t *value_size) {
    const kapasite_status status =
        ttl <= 0 ? KAPASITE_ERR_INVALID : kb_enter_with_key(store, key, key_size);
    if (status != KAPASITE_OK) {
        return fail(status, value, value_size);
    }
    const kb_slot entry = kb_get(store, kb_bytes_from(key, key_size));
    const int64_t deadline = kb_time_after(store->now, ttl);
    if (entry.record != NULL && deadline > entry.record->deadline) {
        kb_set_deadline(store, entry, deadline);
    }
    return kb_leave(store, kb_lend(entry.record, value, value_size));
}

static kapasite_status copy_value(kb_record *record, void *buffer, size_t capacity,
                                  size_t *value_size) {
    const void *value = NULL;
    size_t size = 0;
    const kapasite_status status = kb_lend(record, &value, &size);
    kb_set_outputs(NULL, value_size, NULL, size);
    if (size > capacity) {
        return KAPASITE_ERR_LIMIT;
    }
    if (size != 0) {
        memmove(buffer, value, size);
    }
    return status;
}

kapasite_status kb_ttl_store_get_copy(kb_ttl_store *store, const void *key, size_t key_size,
                                      void *buffer, size_t capacity, size_t *value_size) {
    const kapasite_status status = buffer == NULL && capacity != 0
                                       ? KAPASITE_ERR_INVALID
                                       : kb_enter_with_key(store, key, key_size);
    if (status != KAPASITE_OK) {
        return fail(status, NULL, value_size);
    }
    const kb_slot entry = kb_get(store, kb_bytes_from(key, key_size));
    return kb_leave(store, copy_value(entry.record, buffer, capacity, value_size));
}
