/* The calls that change one key. */
#include "ttl/calls/guard.h"
#include "ttl/config.h"
#include "ttl/put.h"

static inline kapasite_status enter_to_put(kb_ttl_store *store, const void *key, size_t key_size,
                                           const void *value, size_t value_size) {
    const kapasite_status status = kb_bytes_check(value, value_size, KB_MAX_VALUE_SIZE);
    return status == KAPASITE_OK ? kb_enter_with_key(store, key, key_size) : status;
}

static KAPASITE_ALWAYS_INLINE kapasite_status put_for(kb_ttl_store *store, kb_bytes key,
                                                      kb_bytes value, int64_t ttl) {
    const kapasite_status status =
        ttl <= 0 ? KAPASITE_ERR_INVALID
                 : enter_to_put(store, key.data, key.size, value.data, value.size);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_put_options options = {.ttl = ttl};
    return kb_leave(store, kb_put_inline(store, kb_key_in(store, key.data, key.size),
                                         kb_bytes_from(value.data, value.size), &options, NULL));
}

static KAPASITE_NOINLINE KAPASITE_INLINE_CALLEES kapasite_status
put_any_key(kb_ttl_store *store, const void *key, size_t key_size, const void *value,
            size_t value_size, int64_t ttl) {
    return put_for(store, (kb_bytes){key, key_size}, (kb_bytes){value, value_size}, ttl);
}

KAPASITE_INLINE_CALLEES kapasite_status kb_ttl_store_put(kb_ttl_store *store, const void *key,
                                                         size_t key_size, const void *value,
                                                         size_t value_size, int64_t ttl) {
    return kb_key_is_short(key, key_size) && value != NULL
               ? put_for(store, (kb_bytes){key, key_size}, (kb_bytes){value, value_size}, ttl)
               : put_any_key(store, key, key_size, value, value_size, ttl);
}

kapasite_status kb_ttl_store_put_with(kb_ttl_store *store, const void *key, size_t key_size,
                                      const void *value, size_t value_size,
                                      const kb_put_options *options) {
    kb_put_options checked;
    kapasite_status status = kb_put_options_read(&checked, options).status;
    if (status == KAPASITE_OK) {
        status = enter_to_put(store, key, key_size, value, value_size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    return kb_leave(store, kb_put(store, kb_key_in(store, key, key_size),
                                  kb_bytes_from(value, value_size), &checked, NULL));
}

kapasite_status kb_ttl_store_set_ttl(kb_ttl_store *store, const void *key, size_t key_size,
                                     int64_t ttl, uint32_t conditions) {
    kapasite_status status = kb_check_conditions(conditions);
    if (status == KAPASITE_OK) {
        status = kb_enter_with_key(store, key, key_size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    return kb_leave(store, kb_set_ttl(store, kb_key_in(store, key, key_size), ttl, conditions));
}

kapasite_status kb_ttl_store_remove(kb_ttl_store *store, const void *key, size_t key_size) {
    return kb_ttl_store_set_ttl(store, key, key_size, 0, 0);
}
