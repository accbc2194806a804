/* What every kind of get shares. */
#ifndef KAPASITE_TTL_GET_H
#define KAPASITE_TTL_GET_H

#include "ttl/removal.h"

static inline void kb_count_hit(kb_ttl_store *store, kb_record *record) {
    store->table.hits++;
    kb_eviction_note_use(&store->eviction, record);
}

static inline void kb_count_miss(kb_ttl_store *store, uint64_t hash) {
    store->table.misses++;
    kb_eviction_note_miss(&store->eviction, hash);
}

/* Passes `record` through, which is NULL for a miss. */
static inline kb_record *kb_count_get(kb_ttl_store *store, kb_record *record, uint64_t hash) {
    if (record == NULL) {
        kb_count_miss(store, hash);
    } else {
        kb_count_hit(store, record);
    }
    return record;
}

/* The same after kb_find_to_read(), which has told eviction of a miss. */
static inline kb_record *kb_count_read(kb_ttl_store *store, kb_record *record) {
    if (record == NULL) {
        store->table.misses++;
    } else {
        kb_count_hit(store, record);
    }
    return record;
}

static inline kb_record *kb_get(kb_ttl_store *store, kb_key key) {
    return kb_count_read(store, kb_find_to_read(store, key).record);
}

/* The live entry's record, with no trace left; or NULL. */
static inline kb_record *kb_peek(const kb_ttl_store *store, kb_key key) {
    kb_record *record = kb_find(store, key).record;
    /* A vacant record is in the index while the listener hears of the value that it replaces. */
    return record != NULL && !record->header.vacant && !kb_is_dead(store, record) ? record : NULL;
}

/* The record in the first of `lanes`, if it has this key and lies in a slab; or NULL. The key is
 * short, so a spilled record never matches. */
static KAPASITE_ALWAYS_INLINE kb_record *kb_first_match(const kb_ttl_store *store, kb_probe probe,
                                                        uint32_t lanes, kb_bytes key) {
    kb_record *record = kb_slabs_record(&store->table.slabs, kb_probe_ref(probe, lanes));
    return KAPASITE_LIKELY(record->header.key_size == key.size) &&
                   KAPASITE_LIKELY(kb_bytes_match(key, record->body))
               ? record
               : NULL;
}

/* The record that a probe most likely wants, which starts loading; or NULL. */
static KAPASITE_ALWAYS_INLINE kb_record *kb_first_candidate(const kb_ttl_store *store,
                                                            kb_probe probe) {
    const uint32_t lanes = kb_probe_matches(probe);
    if (lanes == 0) {
        return NULL;
    }
    kb_record *record = kb_slabs_record(&store->table.slabs, kb_probe_ref(probe, lanes));
    KAPASITE_PREFETCH(record);
    KAPASITE_PREFETCH(record->body + 32);
    return record;
}

static inline void kb_set_outputs(const void **value, size_t *value_size, const void *data,
                                  size_t size) {
    if (KAPASITE_LIKELY(value != NULL)) {
        *value = data;
    }
    if (KAPASITE_LIKELY(value_size != NULL)) {
        *value_size = size;
    }
}

static inline kapasite_status kb_lend(const kb_ttl_store *store, kb_record *record,
                                      const void **value, size_t *value_size) {
    if (record == NULL) {
        kb_set_outputs(value, value_size, NULL, 0);
        return KAPASITE_NOT_FOUND;
    }
    const kb_pair pair = kb_pair_of(store, record);
    kb_set_outputs(value, value_size, pair.value, pair.value_size);
    return KAPASITE_OK;
}

/* A caller's room for a copy of a value. */
typedef struct kb_buffer {
    void *data;
    size_t capacity;
    size_t *size; /* may be NULL */
} kb_buffer;

static inline kb_buffer kb_buffer_from(void *data, size_t capacity, size_t *size) {
    return (kb_buffer){data, capacity, size};
}

static inline bool kb_buffer_is_valid(kb_buffer buffer) {
    return buffer.data != NULL || buffer.capacity == 0;
}

static KAPASITE_ALWAYS_INLINE kapasite_status kb_copy_out(kb_pair pair, kb_buffer buffer) {
    kb_set_outputs(NULL, buffer.size, NULL, pair.value_size);
    if (KAPASITE_UNLIKELY(pair.value_size > buffer.capacity)) {
        return KAPASITE_ERR_LIMIT;
    }
    if (pair.value_size != 0) {
        kb_bytes_copy(buffer.data, (kb_bytes){pair.value, pair.value_size});
    }
    return KAPASITE_OK;
}

/* Passes through the status of a get that has no value to give. */
static inline kapasite_status kb_copy_nothing(kb_buffer buffer, kapasite_status status) {
    kb_set_outputs(NULL, buffer.size, NULL, 0);
    return status;
}

#endif
