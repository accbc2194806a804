/* Puts: their conditions and deadlines, and the short ways in when there is room. Inline, so that
 * a caller with plain options pays for no others. */
#ifndef KAPASITE_TTL_PUT_H
#define KAPASITE_TTL_PUT_H

#include "ttl/removal.h"
#include "ttl/write.h"

/* A flag of kb_put_options that no caller can set: keep the times even with no `stale_ttl`. */
#define KB_PUT_TIMES (UINT32_C(1) << 30)

/* The long way in, for any write. */
kapasite_status kb_write_any(kb_ttl_store *store, kb_write *write);

/* A put's share of the sweep's work. `hash` is that of the key that it has stored. */
void kb_do_upkeep(kb_ttl_store *store, uint64_t hash);

static inline int64_t kb_fresh_until(int64_t now, const kb_put_options *options) {
    if (options->flags & KB_PUT_DEADLINE) {
        return options->deadline;
    }
    const bool has_end = options->ttl != 0 || options->stale_ttl != 0;
    return has_end ? kb_time_after(now, options->ttl) : KB_TTL_FOREVER;
}

/* Decides whether the value is to be stored, and until when. It changes nothing in the store. */
static KAPASITE_ALWAYS_INLINE kapasite_status kb_judge_write(const kb_ttl_store *store,
                                                             kb_write *write,
                                                             const kb_put_options *options) {
    const kb_record *old = write->old.record;
    const bool is_live = old != NULL && !kb_is_dead(store, old);
    if ((options->flags & KB_PUT_IF_PRESENT) && !is_live) {
        return KAPASITE_NOT_FOUND;
    }
    if ((options->flags & KB_PUT_IF_ABSENT) && is_live) {
        return KAPASITE_NOT_APPLIED;
    }
    const bool keeps_deadline = (options->flags & KB_PUT_KEEP_TTL) && is_live;
    const int64_t fresh_until =
        keeps_deadline ? old->deadline : kb_fresh_until(store->now, options);
    write->deadline = kb_time_after(fresh_until, options->stale_ttl);
    /* With no stale time it is fresh for as long as it lives, even if its deadline is moved. */
    write->fresh_until = options->stale_ttl != 0 ? fresh_until : KB_TTL_FOREVER;
    if (keeps_deadline && old->header.has_times) {
        write->fresh_until = kb_record_times(old).fresh_until;
    }
    return KAPASITE_LIKELY(write->deadline > store->now) ? KAPASITE_OK : KAPASITE_NOT_APPLIED;
}

/* A put that stores nothing leaves an old entry only if it is live and KB_PUT_IF_ABSENT found it.
 */
static inline void kb_decline_write(kb_ttl_store *store, kb_slot old, uint64_t hash,
                                    uint32_t flags) {
    if (old.record != NULL && (kb_is_dead(store, old.record) || !(flags & KB_PUT_IF_ABSENT))) {
        kb_remove(store, old, hash, kb_exit_for(store, old.record, KB_EXIT_REMOVED));
    }
}

/* For a live key: a plain value of the same size, and no listener to tell. It counts nothing. */
static KAPASITE_ALWAYS_INLINE bool kb_overwrite_quickly(kb_ttl_store *store, kb_write write) {
    kb_record *record = write.old.record;
    const kb_header header = record->header;
    if (kb_is_spilled(record) || header.has_charge || header.has_times || write.has_charge ||
        write.has_times || write.has_draft || header.value_size != write.value.size ||
        kb_is_dead(store, record) || store->config.on_removal != NULL) {
        return false;
    }
    unsigned char *value = record->body + kb_padded(write.key.bytes.size);
    if (write.value.size == KB_WORD && write.deadline == record->deadline) {
        /* A counter changes in one store, and so outlives a process that is killed here. */
        KAPASITE_RACY_STORE(*(kapasite_whole_int64 *)(void *)value,
                            (int64_t)kb_load_word(write.value.data));
    } else {
        kb_record_set_vacant(record, true);
        kb_bytes_store(value, write.value);
        kb_set_deadline(store, write.old, write.deadline);
        kb_record_set_vacant(record, false);
    }
    kb_eviction_note_use(&store->eviction, record);
    return true;
}

/* `draft` is NULL, or a spill that holds the key and the value already. */
static KAPASITE_ALWAYS_INLINE kb_write kb_plan_write(const kb_ttl_store *store, kb_key key,
                                                     kb_bytes value, const kb_put_options *options,
                                                     kb_spill *draft) {
    const bool has_charge = options->flags & KB_PUT_CHARGE;
    const kb_slot old = kb_find(store, key);
    const bool keeps_times =
        (options->flags & KB_PUT_KEEP_TTL) && old.record != NULL && old.record->header.has_times;
    const bool has_times =
        options->stale_ttl != 0 || (options->flags & KB_PUT_TIMES) || keeps_times;
    const size_t trailer_size = kb_trailer_size(has_charge, has_times);
    const size_t pair_size = kb_pair_size(key.bytes.size, value.size);
    const bool spills = draft != NULL || pair_size + trailer_size >= store->least_spilled_body;
    return (kb_write){
        .key = key,
        .value = value,
        .charge = has_charge
                      ? options->charge
                      : kb_plain_charge(key.bytes.size, value.size, store->table.entry_overhead),
        .record_size = sizeof(kb_record) + (spills ? sizeof(kb_stub) : pair_size) + trailer_size,
        .has_charge = has_charge,
        .has_times = has_times,
        .spills = spills,
        .has_draft = draft != NULL,
        .old = old,
        .spill = draft,
    };
}

/* A copy for the long way, so that the short ways can keep theirs in registers. Field by field,
 * since a block copy would stall on reading what has just been stored in narrower pieces. */
static KAPASITE_ALWAYS_INLINE kb_write kb_write_to_memory(kb_write write) {
    return (kb_write){
        .key = {{write.key.bytes.data, write.key.bytes.size}, write.key.hash},
        .value = {write.value.data, write.value.size},
        .deadline = write.deadline,
        .fresh_until = write.fresh_until,
        .charge = write.charge,
        .record_size = write.record_size,
        .has_charge = write.has_charge,
        .has_times = write.has_times,
        .spills = write.spills,
        .has_draft = write.has_draft,
        .old = {write.old.record, write.old.ref},
        .spill = write.spill,
    };
}

static KAPASITE_ALWAYS_INLINE kapasite_status kb_put_as_planned(kb_ttl_store *store, kb_write write,
                                                                const kb_put_options *options) {
    const kb_key key = write.key;
    kapasite_status status = kb_judge_write(store, &write, options);
    if (status != KAPASITE_OK) {
        kb_decline_write(store, write.old, key.hash, options->flags);
        return status;
    }
    kb_end_walks(store);
    if (write.old.record != NULL && kb_overwrite_quickly(store, write)) {
        store->exits[KB_EXIT_REPLACED].count++;
    } else if (write.old.record != NULL || !kb_insert_quickly(store, write)) {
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

static KAPASITE_ALWAYS_INLINE kapasite_status kb_put_inline(kb_ttl_store *store, kb_key key,
                                                            kb_bytes value,
                                                            const kb_put_options *options,
                                                            kb_spill *draft) {
    kb_index_prefetch(&store->table.index, key.hash);
    return kb_put_as_planned(store, kb_plan_write(store, key, value, options, draft), options);
}

kapasite_status kb_put(kb_ttl_store *store, kb_key key, kb_bytes value,
                       const kb_put_options *options, kb_spill *draft);

#endif
