#include "ttl/removal.h"

static const uint8_t cause_of[KB_EXITS] = {
    [KB_EXIT_EXPIRED_ON_ACCESS] = KB_CAUSE_EXPIRED, [KB_EXIT_EXPIRED_BY_SWEEP] = KB_CAUSE_EXPIRED,
    [KB_EXIT_EXPIRED_AT_LIMIT] = KB_CAUSE_EXPIRED,  [KB_EXIT_REPLACED] = KB_CAUSE_REPLACED,
    [KB_EXIT_REMOVED] = KB_CAUSE_REMOVED,           [KB_EXIT_EVICTED] = KB_CAUSE_EVICTED,
    [KB_EXIT_CLEARED] = KB_CAUSE_CLEARED,
};

kb_entry kb_describe(const kb_ttl_store *store, kb_record *record, uint32_t cause) {
    const kb_pair pair = kb_pair_of(store, record);
    return (kb_entry){
        .filled_size = sizeof(kb_entry),
        .cause = cause,
        .key = pair.key,
        .key_size = pair.key_size,
        .value = pair.value,
        .value_size = pair.value_size,
        .deadline = record->deadline,
        .time_left = kb_time_left(record->deadline, store->now),
        .charge = kb_charge_of(&store->table, record),
    };
}

static KAPASITE_NOINLINE void tell_listener(kb_ttl_store *store, const kb_entry *entry) {
    store->state = KB_LISTENING;
    store->config.on_removal(store->config.removal_context, entry);
    store->state = KB_BUSY;
}

static inline void count_out(kb_ttl_store *store, kb_record *record, kb_exit exit) {
    kb_exit_count *tally = &store->exits[exit];
    tally->count++;
    if (cause_of[exit] == KB_CAUSE_EXPIRED) {
        const uint64_t lag = (uint64_t)store->now - (uint64_t)record->deadline;
        tally->lag_sum = kapasite_add_saturating(tally->lag_sum, lag);
        tally->lag_max = kapasite_max(tally->lag_max, lag);
        kb_eviction_note_expiry(&store->eviction);
    }
    store->table.entries.used--;
    store->table.charged.used -= kb_charge_of(&store->table, record);
}

static inline void report(kb_ttl_store *store, kb_record *record, kb_exit exit) {
    count_out(store, record, exit);
    if (store->config.on_removal != NULL) {
        const kb_entry entry = kb_describe(store, record, cause_of[exit]);
        /* So that the listener's census agrees with the counters. */
        kb_record_set_vacant(record, true);
        tell_listener(store, &entry);
        kb_record_set_vacant(record, false);
    }
}

void kb_report(kb_ttl_store *store, kb_record *record, kb_exit exit) {
    report(store, record, exit);
}

void kb_unlink(kb_ttl_store *store, kb_slot entry, uint64_t hash) {
    kb_index_erase(&store->table.index, hash, entry.ref);
    if (kb_record_expires(entry.record)) {
        kb_policy_of(&store->tracker)->untrack(&store->tracker, entry.record);
    }
    kb_eviction_forget(&store->eviction, entry);
}

size_t kb_input_in(const kb_ttl_store *store, const kb_spill *spill) {
    size_t input = 0;
    while (input < KB_BORROWED_INPUTS &&
           (uintptr_t)store->borrowed.inputs[input] - (uintptr_t)spill >= spill->block.size) {
        input++;
    }
    return input;
}

/* The record is vacant before its spill goes, so that none is ever left with a link to nothing. */
static KAPASITE_NOINLINE void discard_spill(kb_ttl_store *store, kb_record *record, kb_exit exit) {
    kb_memory *memory = &store->table.memory;
    kb_spill *spill = kb_spill_of(store, record);
    const size_t input = kb_input_in(store, spill);
    kb_record_set_vacant(record, true);
    if (kb_is_shard(store)) {
        const kb_entry entry = kb_describe(store, record, cause_of[exit]);
        memory->host->adopt(memory->host, memory, &spill->block, &entry);
    } else if (input < KB_BORROWED_INPUTS) {
        store->borrowed.deferred[input] = spill;
    } else {
        kb_memory_give_back(memory, &spill->block);
    }
}

void kb_discard(kb_ttl_store *store, kb_slot entry, kb_exit exit) {
    report(store, entry.record, exit);
    if (kb_is_spilled(entry.record)) {
        discard_spill(store, entry.record, exit);
    }
    kb_slabs_give_back(&store->table.slabs, &store->table.memory, entry);
}

void kb_hand_over(kb_ttl_store *store, kb_slot entry, uint64_t hash) {
    kb_unlink(store, entry, hash);
    store->puts--;
    store->table.entries.used--;
    store->table.charged.used -= kb_charge_of(&store->table, entry.record);
    kb_slabs_give_back(&store->table.slabs, &store->table.memory, entry);
}

/* The first loop starts the index's cache misses, so that they overlap. */
KAPASITE_INLINE_CALLEES void kb_reclaim_swept(kb_tracker *tracker, const kb_slot *dead,
                                              uint32_t count) {
    kb_ttl_store *store = kb_follow(tracker, -(kb_link)offsetof(kb_ttl_store, tracker));
    uint64_t hashes[KB_RECLAIM_BATCH];
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = kb_hash_of(store, dead[i].record);
        kb_index_prefetch(&store->table.index, hashes[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        kb_index_erase(&store->table.index, hashes[i], dead[i].ref);
        kb_eviction_forget(&store->eviction, dead[i]);
        kb_discard(store, dead[i], KB_EXIT_EXPIRED_BY_SWEEP);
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
        kb_eviction_note_miss(&store->eviction, key.hash);
    }
    return kb_keep_if_live(store, entry, key.hash);
}

/* The conditions that hold for a change from one deadline to another. */
static uint32_t conditions_met(int64_t current, int64_t proposed) {
    return (current == KB_TTL_FOREVER ? KB_IF_NO_TTL : KB_IF_HAS_TTL) |
           (proposed > current ? KB_IF_LATER : 0u) | (proposed < current ? KB_IF_EARLIER : 0u);
}

kapasite_status kb_set_ttl(kb_ttl_store *store, kb_key key, int64_t ttl, uint32_t conditions) {
    const kb_slot held = kb_find(store, key);
    if (held.record == NULL && ttl <= 0) {
        kb_eviction_note_removal(&store->eviction, key.hash);
    }
    const kb_slot entry = kb_keep_if_live(store, held, key.hash);
    if (entry.record == NULL) {
        return KAPASITE_NOT_FOUND;
    }
    const int64_t deadline = ttl > 0 ? kb_time_after(store->now, ttl) : store->now;
    if ((conditions & ~conditions_met(entry.record->deadline, deadline)) != 0) {
        return KAPASITE_NOT_APPLIED;
    }
    if (ttl > 0) {
        kb_set_deadline(store, entry, deadline);
    } else {
        kb_remove(store, entry, key.hash, KB_EXIT_REMOVED);
    }
    return KAPASITE_OK;
}

kb_slot kb_slide(kb_ttl_store *store, kb_key key, int64_t ttl, int64_t latest) {
    const kb_slot entry = kb_find_to_read(store, key);
    if (entry.record == NULL) {
        return entry;
    }
    if (latest <= store->now) {
        kb_remove(store, entry, key.hash, KB_EXIT_REMOVED);
        return KB_NO_SLOT;
    }
    const int64_t slid = kb_time_after(store->now, ttl);
    const int64_t later = slid > entry.record->deadline ? slid : entry.record->deadline;
    kb_set_deadline(store, entry, later < latest ? later : latest);
    return entry;
}

void kb_remove_all(kb_ttl_store *store) {
    /* The index goes first, so that the listener can find no value that it has already let go. */
    kb_end_walks(store);
    store->is_clearing = true;
    KAPASITE_IN_ORDER();
    kb_index_clear(&store->table.index, &store->table.memory);
    kb_tracker_clear(&store->tracker);
    kb_eviction_clear(&store->eviction);

    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->table.slabs, &cursor)).record != NULL;) {
        kb_discard(store, entry, kb_exit_for(store, entry.record, KB_EXIT_CLEARED));
    }
    kb_slabs_drop_table(&store->table.slabs, &store->table.memory);
    KAPASITE_IN_ORDER();
    store->is_clearing = false;
}

uint32_t kb_choose_by_prefix(void *prefix, const kb_entry *entry) {
    const kb_bytes *start = prefix;
    const bool matches =
        entry->key_size >= start->size && memcmp(entry->key, start->data, start->size) == 0;
    return matches ? KB_REMOVE : KB_KEEP;
}
