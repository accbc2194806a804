/* Reads that leave no trace. */
#include "ttl/store.h"

/* On KAPASITE_OK or KAPASITE_NOT_FOUND, `entry` is set and `now` is the time of the call. */
static kapasite_status look(const kb_ttl_store *store, const void *key, size_t key_size,
                            kb_entry *entry, int64_t *now) {
    kapasite_status status = kb_bytes_check(key, key_size, KB_MAX_KEY_SIZE);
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
    *entry = live ? kb_describe(store, record, KB_CAUSE_NONE) : (kb_entry){0};
    *now = store->now;
    return kb_leave_reading(store, live ? KAPASITE_OK : KAPASITE_NOT_FOUND);
}

kapasite_status kb_ttl_store_peek(const kb_ttl_store *store, const void *key, size_t key_size,
                                  kb_entry *out, size_t out_size) {
    if (out != NULL && !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_entry entry;
    int64_t now = 0;
    const kapasite_status status = look(store, key, key_size, &entry, &now);
    if (status >= KAPASITE_OK && out != NULL) {
        kapasite_struct_out(out, out_size, &entry, sizeof entry);
    }
    return status;
}

kapasite_status kb_ttl_store_time_left(const kb_ttl_store *store, const void *key, size_t key_size,
                                       int64_t *ttl) {
    if (ttl == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kb_entry entry;
    int64_t now = 0;
    const kapasite_status status = look(store, key, key_size, &entry, &now);
    if (status != KAPASITE_OK) {
        *ttl = 0;
    } else if (entry.deadline == KB_TTL_FOREVER) {
        *ttl = KB_TTL_FOREVER;
    } else {
        *ttl = (int64_t)kapasite_min((uint64_t)entry.deadline - (uint64_t)now, KB_LAST_TICK);
    }
    return status;
}
