/* Reads that leave no trace. */
#include "ttl/store.h"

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
    uint64_t hash = 0;
    kb_record *record = kb_find(store, kb_bytes_from(key, key_size), &hash).record;
    /* A vacant record is still in the index while the listener hears of an overwrite in place. */
    const bool live = record != NULL && !record->vacant && !kb_is_dead(store, record);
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
