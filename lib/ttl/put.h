/* Puts: their conditions and deadlines, and the short ways in when there is room. Inline, so that
 * a caller with plain options pays for no others. */
#ifndef KAPASITE_TTL_PUT_H
#define KAPASITE_TTL_PUT_H

#include "ttl/claim.h"
#include "ttl/removal.h"

/* The long way in, for any write. */
kapasite_status kb_write_any(kb_ttl_store *store, kb_write *write);

/* A put's share of the sweep's work. `hash` is that of the key that it has stored. */
void kb_do_upkeep(kb_ttl_store *store, uint64_t hash);

static inline int64_t kb_deadline_for(const kb_ttl_store *store, const kb_put_options *options,
                                      const kb_record *live) {
    if ((options->flags & KB_PUT_KEEP_TTL) && live != NULL) {
        return live->deadline;
    }
    if (options->flags & KB_PUT_DEADLINE) {
        return options->deadline;
    }
    return options->ttl != 0 ? kb_time_after(store->now, options->ttl) : KB_TTL_FOREVER;
}

/* Decides whether the value is to be stored, and until when. */
static KAPASITE_ALWAYS_INLINE kapasite_status kb_apply_options(kb_ttl_store *store, kb_write *write,
                                                               const kb_put_options *options) {
    kb_record *old = write->old.record;
    const kb_record *live = old != NULL && !kb_is_dead(store, old) ? old : NULL;
    if ((options->flags & KB_PUT_IF_ABSENT) && live != NULL) {
        return KAPASITE_NOT_APPLIED;
    }
    const bool missing = (options->flags & KB_PUT_IF_PRESENT) && live == NULL;
    write->deadline = kb_deadline_for(store, options, live);
    if (KAPASITE_LIKELY(!missing && write->deadline > store->now)) {
        return KAPASITE_OK;
    }
    if (old != NULL) {
        kb_remove(store, write->old, write->key.hash, kb_exit_for(store, old, KB_EXIT_REMOVED));
    }
    return missing ? KAPASITE_NOT_FOUND : KAPASITE_NOT_APPLIED;
}

/* For a live key: a plain value of the same size, and no listener to tell. */
static KAPASITE_ALWAYS_INLINE bool kb_overwrite_quickly(kb_ttl_store *store, kb_write write) {
    kb_record *record = write.old.record;
    if (record->spilled || record->has_charge || write.has_charge ||
        record->value_size != write.value.size || kb_is_dead(store, record) ||
        store->config.on_removal != NULL) {
        return false;
    }
    kb_bytes_copy(record->body + kb_padded(write.key.bytes.size), write.value);
    kb_set_deadline(store, write.old, write.deadline);
    kb_eviction_note_use(&store->eviction, record);
    store->exits[KB_EXIT_REPLACED].count++;
    return true;
}

static KAPASITE_ALWAYS_INLINE kb_write kb_plan_write(const kb_ttl_store *store, kb_key key,
                                                     kb_bytes value,
                                                     const kb_put_options *options) {
    const bool has_charge = options->flags & KB_PUT_CHARGE;
    const size_t body_size = kb_body_size(key.bytes.size, value.size, has_charge);
    return (kb_write){
        .key = key,
        .value = value,
        .charge = has_charge
                      ? options->charge
                      : kb_plain_charge(key.bytes.size, value.size, store->config.entry_overhead),
        .body_size = body_size,
        .has_charge = has_charge,
        .spills = kb_spills_want(&store->spills, body_size),
        .old = kb_find(store, key),
    };
}

/* A copy for the long way, so that the short ways can keep theirs in registers. Field by field,
 * since a block copy would stall on reading what has just been stored in narrower pieces. */
static KAPASITE_ALWAYS_INLINE kb_write kb_write_to_memory(kb_write write) {
    return (kb_write){
        .key = {{write.key.bytes.data, write.key.bytes.size}, write.key.hash},
        .value = {write.value.data, write.value.size},
        .deadline = write.deadline,
        .charge = write.charge,
        .body_size = write.body_size,
        .has_charge = write.has_charge,
        .spills = write.spills,
        .old = {write.old.record, write.old.ref},
    };
}

static KAPASITE_ALWAYS_INLINE kapasite_status kb_put_inline(kb_ttl_store *store, kb_key key,
                                                            kb_bytes value,
                                                            const kb_put_options *options) {
    kb_index_prefetch(&store->index, key.hash);
    kb_write write = kb_plan_write(store, key, value, options);
    kapasite_status status = kb_apply_options(store, &write, options);
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_end_walks(store);
    if (!(write.old.record == NULL ? kb_insert_quickly(store, write)
                                   : kb_overwrite_quickly(store, write))) {
        kb_write in_memory = kb_write_to_memory(write);
        status = kb_write_any(store, &in_memory);
    }
    if (status == KAPASITE_OK) {
        store->puts++;
        if (kb_tracker_is_behind(&store->tracker, store->now) || store->is_over_limit) {
            kb_do_upkeep(store, key.hash);
        }
    }
    return status;
}

kapasite_status kb_put(kb_ttl_store *store, kb_key key, kb_bytes value,
                       const kb_put_options *options);

#endif
