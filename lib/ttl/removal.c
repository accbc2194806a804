#include "ttl/removal.h"

static const uint8_t cause_of[KB_EXITS] = {
    [KB_EXIT_EXPIRED_ON_ACCESS] = KB_CAUSE_EXPIRED, [KB_EXIT_EXPIRED_BY_SWEEP] = KB_CAUSE_EXPIRED,
    [KB_EXIT_EXPIRED_AT_LIMIT] = KB_CAUSE_EXPIRED,  [KB_EXIT_REPLACED] = KB_CAUSE_REPLACED,
    [KB_EXIT_REMOVED] = KB_CAUSE_REMOVED,           [KB_EXIT_EVICTED] = KB_CAUSE_EVICTED,
    [KB_EXIT_CLEARED] = KB_CAUSE_CLEARED,
};

int64_t kb_time_left(int64_t deadline, int64_t now) {
    if (deadline == KB_TTL_FOREVER) {
        return KB_TTL_FOREVER;
    }
    const uint64_t ticks = (uint64_t)deadline - (uint64_t)now;
    return deadline <= now ? 0 : (int64_t)kapasite_min(ticks, KB_LAST_TICK);
}

kb_entry kb_entry_from(kb_body body, uint64_t charge, int64_t deadline, int64_t now,
                       uint32_t cause) {
    return (kb_entry){
        .filled_size = sizeof(kb_entry),
        .cause = cause,
        .key = body.key,
        .key_size = body.key_size,
        .value = body.value,
        .value_size = body.value_size,
        .deadline = deadline,
        .time_left = kb_time_left(deadline, now),
        .charge = charge,
    };
}

kb_entry kb_describe(const kb_ttl_store *store, kb_record *record, uint32_t cause) {
    return kb_entry_from(kb_record_body(record), kb_charge_of(store, record), record->deadline,
                         store->now, cause);
}

static KAPASITE_NOINLINE void tell_listener(kb_ttl_store *store, const kb_entry *entry) {
    store->state = KB_LISTENING;
    store->config.on_removal(store->config.removal_context, entry);
    store->state = KB_BUSY;
}

static inline void count_out(kb_ttl_store *store, kb_record *record, kb_exit exit) {
    kb_tally *tally = &store->exits[exit];
    tally->count++;
    if (cause_of[exit] == KB_CAUSE_EXPIRED) {
        const uint64_t lag = (uint64_t)store->now - (uint64_t)record->deadline;
        tally->lag_sum = kapasite_add_saturating(tally->lag_sum, lag);
        tally->lag_max = kapasite_max(tally->lag_max, lag);
        kb_eviction_note_expiry(&store->eviction);
    }
    store->entries.used--;
    store->charged.used -= kb_charge_of(store, record);
}

static inline void report(kb_ttl_store *store, kb_record *record, kb_exit exit) {
    count_out(store, record, exit);
    if (store->config.on_removal != NULL) {
        const kb_entry entry = kb_describe(store, record, cause_of[exit]);
        record->vacant = true; /* so that the listener's census agrees with the counters */
        tell_listener(store, &entry);
        record->vacant = false;
    }
}

void kb_report(kb_ttl_store *store, kb_record *record, kb_exit exit) {
    report(store, record, exit);
}

void kb_unlink(kb_ttl_store *store, kb_slot entry, uint64_t hash) {
    kb_index_erase(&store->index, hash, entry.ref);
    if (kb_record_expires(entry.record)) {
        store->tracker.policy->untrack(&store->tracker, entry.record);
    }
    kb_eviction_forget(&store->eviction, entry);
}

void kb_discard(kb_ttl_store *store, kb_slot entry, kb_exit exit) {
    report(store, entry.record, exit);
    if (entry.record->spilled && kb_is_shard(store)) {
        store->landlord.adopt(store->landlord.context, entry.record, cause_of[exit]);
    } else if (entry.record->spilled) {
        kb_spills_give_back(&store->spills, &store->memory, kb_record_spill(entry.record));
    }
    kb_slabs_give_back(&store->slabs, &store->memory, entry);
}

/* The first loop starts the index's cache misses, so that they overlap. */
KAPASITE_INLINE_CALLEES void kb_reclaim_swept(void *store, const kb_slot *dead, uint32_t count) {
    kb_ttl_store *self = store;
    uint64_t hashes[KB_RECLAIM_BATCH];
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = kb_index_hash_of(&self->index, dead[i].record);
        kb_index_prefetch(&self->index, hashes[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        kb_index_erase(&self->index, hashes[i], dead[i].ref);
        kb_eviction_forget(&self->eviction, dead[i]);
        kb_discard(self, dead[i], KB_EXIT_EXPIRED_BY_SWEEP);
    }
}

kb_slot kb_keep_if_live(kb_ttl_store *store, kb_slot entry, uint64_t hash) {
    if (entry.record != NULL && kb_is_dead(store, entry.record)) {
        kb_remove(store, entry, hash, KB_EXIT_EXPIRED_ON_ACCESS);
        return KB_NO_SLOT;
    }
    return entry;
}

kb_slot kb_find_live(kb_ttl_store *store, kb_key key) {
    return kb_keep_if_live(store, kb_find(store, key), key.hash);
}

kb_slot kb_find_to_read(kb_ttl_store *store, kb_key key) {
    const kb_slot entry = kb_find(store, key);
    if (entry.record == NULL) {
        kb_eviction_note_miss(&store->eviction, key.bytes);
    }
    return kb_keep_if_live(store, entry, key.hash);
}

void kb_remove_all(kb_ttl_store *store) {
    /* The index goes first, so that the listener can find no value that it has already let go. */
    kb_end_walks(store);
    kb_index_clear(&store->index, &store->memory);
    kb_tracker_clear(&store->tracker, &store->memory);
    kb_eviction_clear(&store->eviction);

    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->slabs, &cursor)).record != NULL;) {
        kb_discard(store, entry, kb_exit_for(store, entry.record, KB_EXIT_CLEARED));
    }
    kb_slabs_drop_table(&store->slabs, &store->memory);
    kb_heap_drop_regions(&store->memory.heap);
}
