#include "ttl/room.h"

#include "ttl/compaction.h"
#include "ttl/removal.h"

enum {
    EXPIRY_STEP = 32,
    /* For the tables that a store makes when it starts again from empty. */
    FIRST_TABLES_SIZE = 1024,
};

/* Making room moves and frees entries, and an input may be borrowed from one. One that a slab
 * could hold is copied to `stash`; a longer one could lie in a spill, which must then stay. */
static void protect(kb_ttl_store *store, size_t number, kb_bytes *input, unsigned char *stash) {
    if (input->size <= KB_MAX_RECORD_SIZE) {
        kb_bytes_copy(stash, *input);
        input->data = stash;
    } else {
        store->borrowed.inputs[number] = input->data;
    }
}

static void free_deferred_spills(kb_ttl_store *store) {
    for (size_t input = 0; input < KB_BORROWED_INPUTS; input++) {
        if (store->borrowed.deferred[input] != NULL) {
            kb_memory_give_back(&store->table.memory, &store->borrowed.deferred[input]->block);
        }
    }
    store->borrowed = (kb_borrowed){0};
}

/* A store that is down to two entries, and has been compacted, still holds all this. */
uint64_t kb_least_bytes_for(const kb_ttl_store *store, const kb_write *write,
                            const kb_record *old) {
    const kb_table *table = &store->table;
    const uint64_t slab_size = kapasite_max(table->slabs.max_slab_size, KB_MAX_RECORD_SIZE);
    uint64_t bytes =
        sizeof *store + sizeof(kb_heap) + FIRST_TABLES_SIZE + 2 * slab_size +
        kb_index_least_bytes(&table->index) + kb_slabs_table_bytes(&table->slabs) +
        kb_policy_of(&store->tracker)->slots_size + (uint64_t)KB_LEAST_PAGES * KB_PAGE_BYTES +
        kb_pages_table_bytes(&store->tracker.pages) + kb_eviction_least_bytes(&store->eviction);
    if (write->spills) {
        bytes += kb_spill_size(store, write->key.bytes.size, write->value.size);
    }
    if (old != NULL && kb_is_spilled(old)) {
        bytes += kb_spill_of(store, old)->block.size;
    }
    return bytes;
}

/* The bytes of the spills that the write's inputs are borrowed from, its old entry's aside. */
static KAPASITE_COLD uint64_t measure_borrowed(kb_ttl_store *store, const kb_write *write) {
    uint64_t borrowed = 0;
    size_t largest = write->spill != NULL ? write->spill->block.size : 0;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->table.slabs, &cursor)).record != NULL;) {
        if (!kb_is_spilled(entry.record)) {
            continue;
        }
        const kb_spill *spill = kb_spill_of(store, entry.record);
        largest = spill->block.size > largest ? spill->block.size : largest;
        if (entry.ref != write->old.ref && kb_input_in(store, spill) < KB_BORROWED_INPUTS) {
            borrowed += spill->block.size;
        }
    }
    store->largest_spill = largest;
    return borrowed;
}

static bool fits_max_bytes(kb_ttl_store *store, const kb_write *write) {
    uint64_t needed = kb_least_bytes_for(store, write, write->old.record);
    uint64_t borrowed_at_most = 0;
    for (size_t input = 0; input < KB_BORROWED_INPUTS; input++) {
        const kb_spill *deferred = store->borrowed.deferred[input];
        needed += deferred != NULL ? deferred->block.size : 0;
        borrowed_at_most += store->borrowed.inputs[input] != NULL ? store->largest_spill : 0;
    }
    /* The walk is needed only where two blocks nearly fill the store, and so little else is in it.
     */
    const uint64_t cap = store->table.memory.bytes.limit;
    return needed <= cap &&
           (needed + borrowed_at_most <= cap || needed + measure_borrowed(store, write) <= cap);
}

static bool could_fit(kb_ttl_store *store, const kb_write *write) {
    const uint64_t max_charged = store->table.charged.limit;
    /* With no limit set, a sum that would wrap is refused, and not made room for. */
    const uint64_t kept = max_charged == KB_NO_LIMIT
                              ? store->table.charged.used - kb_write_old_charge(store, write)
                              : 0;
    return write->charge <= max_charged - kept &&
           (write->in_place || store->table.memory.bytes.limit == KB_NO_LIMIT ||
            fits_max_bytes(store, write));
}

static uint64_t reclaim_due(kb_ttl_store *store, kb_room_search *search) {
    const uint64_t step = kapasite_min(search->expiry_budget, EXPIRY_STEP);
    const uint64_t spent = kb_tracker_catch_up(&store->tracker, store->now, step, kb_reclaim_swept);
    /* A store that would otherwise refuse takes as long as the dead entries need. */
    search->expiry_budget -= search->may_evict && kb_refuses_when_full(store) ? 0 : spent;
    return spent;
}

static uint64_t compact(kb_ttl_store *store, kb_room_search *search) {
    const kb_pressure pressure =
        search->spared_key.bytes.data != NULL ? KB_FOR_PUT : KB_FOR_LOWERED_LIMIT;
    const uint64_t spent =
        search->lacking == KB_BYTES && search->may_move ? kb_compact_for_room(store, pressure) : 0;
    if (spent != 0 && search->spared.record != NULL) {
        search->spared = kb_find(store, search->spared_key);
    }
    return spent;
}

/* Most puts at a limit need just the slot of the entry that they displace. It must be the
 * slot that the long way would give too, since the way taken can depend on the secret. */
static void pass_slot_on(kb_ttl_store *store, kb_slot entry, kb_exit exit, kb_write *heir) {
    kb_report(store, entry.record, exit);
    const kb_slab *slab = kb_slab_of(&store->table.slabs, entry.ref);
    if (slab->used == slab->capacity && slab->capacity > 1 &&
        slab->size_class == kb_size_class_for(heir->record_size) &&
        kb_write_needs_only_slot(store, heir)) {
        kb_record_reset(entry.record, kb_record_is_queued(entry.record));
        heir->slot = entry;
    } else {
        kb_slabs_give_back(&store->table.slabs, &store->table.memory, entry);
    }
}

static bool give_up_entry(kb_ttl_store *store, const kb_room_search *search) {
    if (store->table.entries.used == (search->spared.record != NULL ? 1 : 0)) {
        return false;
    }
    const bool refuses = kb_refuses_when_full(store);
    uint64_t hash = 0;
    /* An exact tracker has already reclaimed what it could find. */
    kb_slot entry = kb_tracker_is_exact(&store->tracker)
                        ? KB_NO_SLOT
                        : kb_eviction_find_dead(&store->eviction, store->now, refuses);
    if (entry.record != NULL) {
        hash = kb_hash_of(store, entry.record);
    } else if (search->may_evict && !refuses) {
        const kb_need need = {search->lacking, search->spared.ref, store->now};
        entry = kb_eviction_choose(&store->eviction, need, &hash);
    }
    if (entry.record == NULL) {
        return false;
    }
    const kb_exit exit =
        kb_is_dead(store, entry.record) ? KB_EXIT_EXPIRED_AT_LIMIT : KB_EXIT_EVICTED;
    kb_unlink(store, entry, hash);
    if (search->heir != NULL && !kb_is_spilled(entry.record)) {
        pass_slot_on(store, entry, exit, search->heir);
    } else {
        kb_discard(store, entry, exit);
    }
    return true;
}

uint64_t kb_make_some_room(kb_ttl_store *store, kb_room_search *search) {
    uint64_t spent = reclaim_due(store, search);
    if (spent == 0) {
        spent = compact(store, search);
    }
    return spent != 0 ? spent : give_up_entry(store, search);
}

static kb_resource lacking_for(kb_ttl_store *store, const kb_write *write) {
    if (!kb_write_is_too_much(store, write)) {
        return KB_BYTES;
    }
    return kb_write_has_charge_room(store, write) ? KB_ENTRIES : KB_CHARGED;
}

/* The write has just found no room. */
static kapasite_status make_room_and_commit(kb_ttl_store *store, kb_write *write) {
    kb_room_search search = kb_room_search_for(KB_BYTES, KB_EXPIRY_BUDGET);
    search.spared_key = write->key;
    search.spared = write->old;
    search.heir = write->old.record == NULL ? write : NULL;
    kapasite_status status = KB_NO_ROOM;
    while (status == KB_NO_ROOM) {
        search.lacking = lacking_for(store, write);
        if (kb_make_some_room(store, &search) == 0) {
            return KAPASITE_ERR_LIMIT;
        }
        if (write->slot.record != NULL) {
            kb_write_insert(store, write);
            return KAPASITE_OK;
        }
        write->old = search.spared;
        status = kb_write_try(store, write);
    }
    return status;
}

static kapasite_status write_if_it_could_fit(kb_ttl_store *store, kb_write *write) {
    if (write->old.record != NULL && kb_is_dead(store, write->old.record)) {
        kb_remove(store, write->old, write->key.hash, KB_EXIT_EXPIRED_ON_ACCESS);
        write->old = KB_NO_SLOT;
        write->in_place = false;
        const kapasite_status status = kb_write_try(store, write);
        if (status != KB_NO_ROOM) {
            return status;
        }
    }
    return could_fit(store, write) ? make_room_and_commit(store, write) : KAPASITE_ERR_LIMIT;
}

KAPASITE_INLINE_CALLEES kapasite_status kb_write_at_limit(kb_ttl_store *store, kb_write *write,
                                                          kapasite_status status) {
    unsigned char stashes[KB_BORROWED_INPUTS][KB_MAX_RECORD_SIZE];
    if (store->table.entries.used >= KB_COLD_ENTRIES) {
        kb_ghosts_prefetch(&store->eviction.ghosts, write->key.hash);
    }
    if (status == KB_NO_ROOM && !kb_is_shard(store)) {
        protect(store, 0, &write->key.bytes, stashes[0]);
        protect(store, 1, &write->value, stashes[1]);
        status = write_if_it_could_fit(store, write);
        if (write->key.bytes.data != stashes[0] || write->value.data != stashes[1]) {
            free_deferred_spills(store);
        }
    }
    if (status != KAPASITE_OK) {
        kb_write_abandon(store, write);
        store->refused += status == KAPASITE_ERR_LIMIT;
    }
    return status;
}

void kb_tighten_caps(kb_ttl_store *store) {
    const bool evicts = !kb_refuses_when_full(store);
    store->is_over_limit = false;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota *quota = kb_quota_for(&store->table, resource);
        quota->cap = evicts ? kapasite_max(quota->limit, quota->used) : quota->limit;
        store->is_over_limit |= quota->cap > quota->limit;
    }
    store->table.memory.may_overdraw =
        store->table.memory.bytes.cap > store->table.memory.bytes.limit;
}

void kb_set_limits(kb_ttl_store *store, kb_amounts limits) {
    bool is_limited = false;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota_for(&store->table, resource)->limit = limits.of[resource];
        is_limited |= limits.of[resource] != KB_NO_LIMIT;
    }
    if (!kb_is_shard(store)) {
        kb_tighten_caps(store);
    }
    kb_slabs_suit(&store->table.slabs, limits.of[KB_BYTES]);
    kb_eviction_adjust(&store->eviction, is_limited && !kb_refuses_when_full(store),
                       !(store->config.flags & KB_TTL_IGNORE_SIZE));
}

/* Records may move only in the first search, which has no entry to keep track of. */
static uint64_t shed_some(kb_ttl_store *store, uint64_t budget, const uint64_t *just_put) {
    kb_amounts excess;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const kb_quota *quota = kb_quota_for(&store->table, resource);
        excess.of[resource] = quota->used - kapasite_min(quota->used, quota->limit);
    }
    kb_room_search search = kb_room_search_for(kb_most_lacking(excess), budget);
    search.may_move = store->open_walks == 0;
    search.may_evict = false;
    const uint64_t spent = kb_make_some_room(store, &search);
    if (spent != 0) {
        return spent;
    }
    search = kb_room_search_for(search.lacking, 0);
    search.may_move = false;
    if (just_put != NULL) {
        /* By its hash, since the put's key may have been borrowed from an entry that is gone. */
        search.spared = kb_index_find_hash(&store->table.index, &store->table.slabs, *just_put, 0);
    }
    return kb_make_some_room(store, &search);
}

bool kb_approach_limits(kb_ttl_store *store, uint64_t *budget, const uint64_t *just_put) {
    kb_review_caps(store);
    while (store->is_over_limit && *budget > 0) {
        const uint64_t spent = shed_some(store, *budget, just_put);
        *budget -= kapasite_min(*budget, spent);
        kb_tighten_caps(store);
        if (spent == 0) {
            return true;
        }
    }
    return !store->is_over_limit;
}

kapasite_status kb_sweep(kb_ttl_store *store, uint64_t *budget) {
    kb_tracker *tracker = &store->tracker;
    const kb_policy *policy = kb_policy_of(tracker);
    const uint64_t held = store->table.memory.bytes.used;
    /* A sweep that only resumes compaction must not start a new cycle, or one whose budget is under
     * a cycle's cost would never finish. */
    const bool resuming = store->compacting && store->now < policy->next_due(tracker);
    const bool expired_all = resuming || policy->sweep == NULL ||
                             policy->sweep(tracker, store->now, budget, kb_reclaim_swept);
    tracker->last_sweep = store->now;
    store->compacting =
        expired_all && !(kb_approach_limits(store, budget, NULL) && kb_compact(store, budget));
    kb_heap *heap = store->table.memory.heap;
    if (heap != NULL) {
        kb_tidy_heap(store, held - kapasite_min(held, store->table.memory.bytes.used));
        if (!kb_is_shard(store)) {
            kb_heap_trim(heap, kb_heap_dirty_at_rest(heap));
        }
    }
    return expired_all && !store->compacting ? KAPASITE_OK : KAPASITE_AGAIN;
}

int64_t kb_next_sweep(const kb_ttl_store *store) {
    const kb_tracker *tracker = &store->tracker;
    /* Removals alone can leave memory sparse, and an exact policy has no period to count on. */
    const bool compacts_now = kb_tracker_is_exact(tracker)
                                  ? kb_compaction_is_due(store)
                                  : kb_policy_of(tracker)->sweep != NULL && store->compacting;
    const bool evicts_now = store->is_over_limit && store->table.entries.used != 0;
    const int64_t due = kb_policy_of(tracker)->next_due(tracker);
    return compacts_now || evicts_now || due < store->now ? store->now : due;
}
