/* One value on its way into the store. First all the memory that it needs is claimed, which may
 * fail and can be retried; then it is committed, which cannot fail. */
#ifndef KAPASITE_TTL_CLAIM_H
#define KAPASITE_TTL_CLAIM_H

#include "ttl/store.h"

typedef struct kb_write {
    kb_key key;
    kb_bytes value;
    int64_t deadline;
    uint64_t charge;
    size_t body_size;
    bool has_charge, spills;
    bool in_place; /* the old entry's memory will do */
    kb_slot old;   /* with the same key, live or dead */
    kb_slot slot;  /* claimed */
    kb_spill *spill;
} kb_write;

/* Fills in a record's sizes and body, and its pointer to any spill. The value may overlap the
 * record's own. Every record is built here. */
static KAPASITE_ALWAYS_INLINE void kb_write_fill(const kb_write *write, kb_record *record) {
    const size_t key_size = write->key.bytes.size, value_size = write->value.size;
    unsigned char *start = record->body;
    if (write->spills) {
        kb_spill *spill = write->in_place ? kb_record_spill(record) : write->spill;
        spill->key_size = (uint32_t)key_size;
        spill->value_size = (uint32_t)value_size;
        record->spilled = true;
        kb_record_set_spill(record, spill);
        start = spill->body;
    } else {
        record->key_size = key_size & KB_INLINE_SIZE_MASK;
        record->value_size = value_size & KB_INLINE_SIZE_MASK;
    }
    record->has_charge = write->has_charge;
    record->vacant = false;
    const kb_body body = kb_body_at(start, key_size, value_size);
    kb_bytes_copy(body.value, write->value);
    if (!write->in_place) {
        kb_bytes_copy(body.key, write->key.bytes);
    }
    if (write->has_charge) {
        memcpy(kb_body_charge(body), &write->charge, sizeof write->charge);
    }
}

/* Commits a write that adds a key. */
static KAPASITE_ALWAYS_INLINE void kb_write_insert(kb_ttl_store *store, const kb_write *write) {
    kb_write_fill(write, write->slot.record);
    write->slot.record->deadline = write->deadline;
    kb_probe_insert(&store->index, kb_index_probe(&store->index, write->key.hash), write->slot.ref);
    if (write->deadline != KB_TTL_FOREVER) {
        store->tracker.policy->track(&store->tracker, write->slot, store->now);
    }
    kb_eviction_admit(&store->eviction, write->slot, write->key.bytes);
    store->entries.used++;
    store->charged.used += write->charge;
}

static inline uint32_t kb_write_size_class(const kb_write *write) {
    return kb_size_class_for(kb_record_size(write->body_size, write->spills));
}

/* For a new key: whether a slot is all that it still needs. */
static KAPASITE_ALWAYS_INLINE bool kb_write_needs_only_slot(const kb_ttl_store *store,
                                                            const kb_write *write) {
    return !write->spills && kb_index_has_room(&store->index, write->key.hash) &&
           store->entries.used < store->tracker.room && store->entries.used < store->entries.cap &&
           kb_quota_covers(&store->charged, write->charge) &&
           kb_eviction_has_room(&store->eviction);
}

/* For a new key: a plain record, where nothing has to grow or go. */
static KAPASITE_ALWAYS_INLINE bool kb_insert_quickly(kb_ttl_store *store, kb_write write) {
    kb_slot slot;
    if (!kb_write_needs_only_slot(store, &write) ||
        !kb_slabs_take_vacancy(&store->slabs, kb_write_size_class(&write), &slot)) {
        return false;
    }
    write.slot = slot;
    kb_write_insert(store, &write);
    return true;
}

/* Whether the value can go in the memory of the old entry, which must exist. */
bool kb_write_fits_old(const kb_ttl_store *store, const kb_write *write);

/* What the entry that it replaces is charged. */
static inline uint64_t kb_write_old_charge(const kb_ttl_store *store, const kb_write *write) {
    return write->old.record != NULL ? kb_charge_of(store, write->old.record) : 0;
}

/* Whether committing would pass the limit on entries or on charged bytes. */
static inline bool kb_write_is_too_much(kb_ttl_store *store, const kb_write *write) {
    const uint64_t freed = kb_write_old_charge(store, write);
    return (write->old.record == NULL && !kb_quota_grants(&store->entries, 1)) ||
           (write->charge > freed && !kb_quota_grants(&store->charged, write->charge - freed));
}

kapasite_status kb_write_claim(kb_ttl_store *store, kb_write *write);
void kb_write_commit(kb_ttl_store *store, const kb_write *write);

/* Claims and commits, if no limit is in the way. */
static inline kapasite_status kb_write_try(kb_ttl_store *store, kb_write *write) {
    const kapasite_status status =
        kb_write_is_too_much(store, write) ? KB_NO_ROOM : kb_write_claim(store, write);
    if (status == KAPASITE_OK) {
        kb_write_commit(store, write);
    }
    return status;
}

/* Gives back what was claimed. */
void kb_write_abandon(kb_ttl_store *store, kb_write *write);

#endif
