/* What every kind of get shares. */
#ifndef KAPASITE_TTL_GET_H
#define KAPASITE_TTL_GET_H

#include "ttl/store.h"

/* Finds a live entry, and counts the hit or the miss. The store has been entered. */
kb_slot kb_get(kb_ttl_store *store, kb_bytes key);

static inline kb_slot kb_count_get(kb_ttl_store *store, kb_slot entry) {
    if (entry.record == NULL) {
        store->misses++;
    } else {
        store->hits++;
        kb_touch(store, entry.record);
    }
    return entry;
}

static inline void kb_set_outputs(const void **value, size_t *value_size, const void *data,
                                  size_t size) {
    if (value != NULL) {
        *value = data;
    }
    if (value_size != NULL) {
        *value_size = size;
    }
}

static inline kapasite_status kb_lend(kb_record *record, const void **value, size_t *value_size) {
    if (record == NULL) {
        kb_set_outputs(value, value_size, NULL, 0);
        return KAPASITE_NOT_FOUND;
    }
    const kb_body body = kb_record_body(record);
    kb_set_outputs(value, value_size, body.value, body.value_size);
    return KAPASITE_OK;
}

#endif
