/* One value on its way into the store. First all the memory that it needs is claimed, which may
 * fail and can be retried; then it is committed, which cannot fail.
 *
 * A record is vacant until all of it is written, and its predecessor stays until then unless the
 * two share their memory. So a process that is killed leaves one of the two values, or none. */
#ifndef KAPASITE_TTL_WRITE_H
#define KAPASITE_TTL_WRITE_H

#include "ttl/store.h"

typedef struct kb_write {
    kb_key key;
    kb_bytes value;
    int64_t deadline, fresh_until;
    uint64_t charge;
    size_t record_size;
    bool has_charge, has_times, spills;
    bool in_place;  /* the old entry's memory will do */
    bool has_draft; /* `spill` is the caller's, and already holds the key and the value */
    kb_slot old;    /* with the same key, live or dead */
    kb_slot slot;   /* claimed */
    kb_spill *spill;
} kb_write;

static inline void kb_spill_fill(kb_spill *spill, kb_bytes key, kb_bytes value) {
    spill->key_size = (uint32_t)key.size;
    spill->value_size = (uint32_t)value.size;
    kb_bytes_copy(kb_spill_pair(spill).value, value);
    kb_bytes_copy(spill->body, key);
}

/* Fills in all of a vacant record but its deadline and its places in the two orders. The value may
 * overlap the record's own. Every record is built here. */
static KAPASITE_ALWAYS_INLINE void kb_write_fill(const kb_ttl_store *store, const kb_write *write,
                                                 kb_record *record) {
    KAPASITE_ASSERT(record->header.vacant);
    kb_header header = record->header;
    if (write->spills) {
        kb_spill *spill = write->in_place ? kb_spill_of(store, record) : write->spill;
        if (!write->has_draft) {
            kb_spill_fill(spill, write->key.bytes, write->value);
        }
        const kb_stub stub = {kb_link_to(&store->table.slabs, spill), write->key.hash};
        kb_bytes_store(record->body, kb_bytes_from(&stub, sizeof stub));
        header.key_size = KB_SPILLED;
        header.value_size = 0;
    } else {
        kb_bytes_store(record->body + kb_padded(write->key.bytes.size), write->value);
        if (!write->in_place) {
            kb_bytes_store(record->body, write->key.bytes);
        }
        header.key_size = write->key.bytes.size & KB_SIZE_MASK;
        header.value_size = write->value.size & KB_SIZE_MASK;
    }
    header.has_charge = write->has_charge;
    header.has_times = write->has_times;
    kb_record_set_header(record, header);
    if (write->has_charge) {
        const uint64_t charge = write->charge;
        kb_bytes_store(record->body + kb_charge_offset(header),
                       kb_bytes_from(&charge, sizeof charge));
    }
    if (write->has_times) {
        const kb_times times = {store->now, write->fresh_until};
        kb_bytes_store(record->body + kb_times_offset(header), kb_bytes_from(&times, sizeof times));
    }
}

/* Makes an entry of a filled record with a new key, but for its place in eviction's order. */
static KAPASITE_ALWAYS_INLINE void kb_link_new(kb_ttl_store *store, kb_slot entry, uint64_t hash,
                                               int64_t deadline) {
    kb_record_set_deadline(entry.record, deadline);
    kb_record_set_vacant(entry.record, false);
    kb_probe_insert(kb_index_probe(&store->table.index, hash), entry.ref);
    if (deadline != KB_TTL_FOREVER) {
        kb_policy_of(&store->tracker)->track(&store->tracker, entry, store->now);
    }
}

/* Commits a write that adds a key. */
static KAPASITE_ALWAYS_INLINE void kb_write_insert(kb_ttl_store *store, const kb_write *write) {
    kb_write_fill(store, write, write->slot.record);
    kb_link_new(store, write->slot, write->key.hash, write->deadline);
    kb_eviction_admit(&store->eviction, write->slot, write->key.hash);
    store->table.entries.used++;
    store->table.charged.used += write->charge;
}

/* For a new key: whether a slot is all that it still needs. */
static KAPASITE_ALWAYS_INLINE bool kb_write_needs_only_slot(const kb_ttl_store *store,
                                                            const kb_write *write) {
    const kb_table *table = &store->table;
    return !write->spills && kb_index_has_room(&table->index, write->key.hash) &&
           table->entries.used < store->tracker.room && table->entries.used < table->entries.cap &&
           kb_quota_covers(&table->charged, write->charge) &&
           kb_eviction_has_room(&store->eviction);
}

/* For a new key: a plain record, where nothing has to grow or go. */
static KAPASITE_ALWAYS_INLINE bool kb_insert_quickly(kb_ttl_store *store, kb_write write) {
    kb_slot slot;
    if (store->is_over_limit || !kb_write_needs_only_slot(store, &write) ||
        !kb_slabs_take_vacancy(&store->table.slabs, kb_size_class_for(write.record_size), &slot)) {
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
    return write->old.record != NULL ? kb_charge_of(&store->table, write->old.record) : 0;
}

static inline bool kb_write_has_charge_room(kb_ttl_store *store, const kb_write *write) {
    const uint64_t freed = kb_write_old_charge(store, write);
    return write->charge <= freed || kb_quota_grants(&store->table.charged, write->charge - freed);
}

/* Whether committing would pass the limit on entries or on charged bytes. */
static inline bool kb_write_is_too_much(kb_ttl_store *store, const kb_write *write) {
    return !kb_write_has_charge_room(store, write) ||
           (write->old.record == NULL && !kb_quota_grants(&store->table.entries, 1));
}

/* An unfilled spill for a key and a value of these sizes; or NULL, and `status` says why. */
kb_spill *kb_take_spill(kb_ttl_store *store, size_t key_size, size_t value_size,
                        kapasite_status *status);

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

/* Copies in a live entry of another store with the same secret, and shares any spill with it. It
 * heeds only the cap on bytes. */
kapasite_status kb_copy_entry(kb_ttl_store *store, const kb_ttl_store *from, kb_record *record,
                              uint64_t hash);

#endif
