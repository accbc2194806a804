#include "ttl/room.h"

#include "ttl/compaction.h"
#include "ttl/eviction/victims.h"
#include "ttl/removal.h"

enum {
    EXPIRY_STEP = 32,
    /* For the tables that a store makes when it starts again from empty. */
    FIRST_TABLES_SIZE = 1024,
};

/* Making room moves and frees entries, and an input may be borrowed from one. One that a slab
 * could hold is copied to `stash`; a longer one could lie in a spill, and is guarded. */
static void protect(kb_ttl_store *store, size_t guard, kb_bytes *input, unsigned char *stash) {
    if (input->size <= KB_MAX_RECORD_SIZE) {
        kb_bytes_copy(stash, *input);
        input->data = stash;
    } else {
        store->spills.guarded[guard] = input->data;
    }
}

/* A store that is down to two entries, and has been compacted, still holds all this. */
uint64_t kb_least_bytes_for(const kb_ttl_store *store, size_t body_size, const kb_record *old) {
    const uint64_t slab_size = kapasite_max(store->slabs.max_slab_size, KB_MAX_RECORD_SIZE);
    const uint64_t handle = sizeof *store + store->tracker.policy->state_size;
    const uint64_t tables = FIRST_TABLES_SIZE + kb_index_least_bytes(&store->index) +
                            kb_slabs_table_bytes(&store->slabs) +
                            kb_pages_table_bytes(&store->tracker.pages) +
                            kb_eviction_least_bytes(&store->eviction);
    const kb_spills *spills = &store->spills;
    return handle + tables + 2 * slab_size + (uint64_t)KB_LEAST_PAGES * KB_PAGE_SIZE +
           (kb_spills_want(spills, body_size) ? kb_spills_block_size(spills, body_size) : 0) +
           (old != NULL && old->spilled ? kb_record_spill(old)->size : 0);
}

/* The bytes of the spills that the write's inputs are borrowed from, its old entry's aside. */
static KAPASITE_COLD uint64_t measure_guarded(kb_ttl_store *store, const kb_write *write) {
    uint64_t guarded = 0;
    size_t largest = write->spill != NULL ? write->spill->size : 0;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->slabs, &cursor)).record != NULL;) {
        const kb_spill *spill = entry.record->spilled ? kb_record_spill(entry.record) : NULL;
        if (spill == NULL) {
            continue;
        }
        largest = spill->size > largest ? spill->size : largest;
        if (entry.ref != write->old.ref &&
            kb_spills_guard_of(&store->spills, spill) < KB_GUARDED_INPUTS) {
            guarded += spill->size;
        }
    }
    store->spills.largest = largest;
    return guarded;
}

static bool fits_max_bytes(kb_ttl_store *store, const kb_write *write) {
    uint64_t needed = kb_least_bytes_for(store, write->body_size, write->old.record);
    uint64_t guarded_at_most = 0;
    for (size_t input = 0; input < KB_GUARDED_INPUTS; input++) {
        const kb_spill *reprieved = store->spills.reprieved[input];
        needed += reprieved != NULL ? reprieved->size : 0;
        guarded_at_most += store->spills.guarded[input] != NULL ? store->spills.largest : 0;
    }
    /* The walk is needed only where two blocks nearly fill the store, and so little else is in it.
     */
    const uint64_t cap = store->memory.bytes.limit;
    return needed <= cap &&
           (needed + guarded_at_most <= cap || needed + measure_guarded(store, write) <= cap);
}

static bool could_fit(kb_ttl_store *store, const kb_write *write) {
    const uint64_t max_charged = store->charged.limit;
    /* With no limit set, a sum that would wrap is refused, and not made room for. */
    const uint64_t kept =
        max_charged == KB_NO_LIMIT ? store->charged.used - kb_write_old_charge(store, write) : 0;
    return write->charge <= max_charged - kept &&
           (write->in_place || store->memory.bytes.limit == KB_NO_LIMIT ||
            fits_max_bytes(store, write));
}

static uint64_t reclaim_due(kb_ttl_store *store, kb_room_search *search) {
    const uint64_t step = kapasite_min(search->expiry_budget, EXPIRY_STEP);
    const uint64_t spent = kb_tracker_catch_up(&store->tracker, store->now, step);
    search->expiry_budget -= spent;
    return spent;
}

static uint64_t compact(kb_ttl_store *store, kb_room_search *search) {
    const uint64_t spent = search->needs_bytes && search->may_move ? kb_compact_for_room(store) : 0;
    if (spent != 0 && search->spared.record != NULL) {
        search->spared = kb_find(store, search->spared_key);
    }
    return spent;
}

/* Most puts at a limit need just the slot of the entry that they displace. It must be the
 * slot that the long way would give too, since the way taken can depend on the secret. */
static void bequeath(kb_ttl_store *store, kb_slot entry, kb_exit exit, kb_write *heir) {
    kb_report(store, entry.record, exit);
    const kb_slab *slab = kb_slab_of(&store->slabs, entry.ref);
    if (slab->used == slab->capacity && slab->capacity > 1 &&
        slab->size_class == kb_write_size_class(heir) && kb_write_needs_only_slot(store, heir)) {
        kb_record_reset(entry.record, kb_record_is_in_line(entry.record));
        heir->slot = entry;
    } else {
        kb_slabs_give_back(&store->slabs, &store->memory, entry);
    }
}

static bool give_up_entry(kb_ttl_store *store, const kb_room_search *search) {
    if (store->entries.used == (search->spared.record != NULL ? 1 : 0)) {
        return false;
    }
    const bool refuses = store->config.flags & KB_TTL_REFUSE_WHEN_FULL;
    uint64_t hash = 0;
    /* An exact tracker has already reclaimed what it could find. */
    kb_slot entry = kb_tracker_is_exact(&store->tracker)
                        ? KB_NO_SLOT
                        : kb_eviction_find_dead(&store->eviction, store->now, refuses);
    if (entry.record != NULL) {
        hash = kb_index_hash_of(&store->index, entry.record);
    } else if (search->may_evict && !refuses) {
        entry = kb_eviction_choose(&store->eviction, search->spared.ref, store->now, &hash);
    } else {
        return false;
    }
    const kb_exit exit =
        kb_is_dead(store, entry.record) ? KB_EXIT_EXPIRED_AT_LIMIT : KB_EXIT_EVICTED;
    kb_unlink(store, entry, hash);
    if (search->heir != NULL && !entry.record->spilled) {
        bequeath(store, entry, exit, search->heir);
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

/* The write has just found no room. */
static kapasite_status make_room_and_commit(kb_ttl_store *store, kb_write *write) {
    kb_room_search search = kb_room_search_for(true, KB_EXPIRY_BUDGET);
    search.spared_key = write->key;
    search.spared = write->old;
    search.heir = write->old.record == NULL ? write : NULL;
    kapasite_status status = KB_NO_ROOM;
    while (status == KB_NO_ROOM) {
        search.needs_bytes = !kb_write_is_too_much(store, write);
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
    unsigned char stashes[KB_GUARDED_INPUTS][KB_MAX_RECORD_SIZE];
    if (store->entries.used >= KB_COLD_ENTRIES) {
        kb_ghosts_prefetch(&store->eviction.ghosts, write->key.bytes);
    }
    if (status == KB_NO_ROOM && !kb_is_shard(store)) {
        protect(store, 0, &write->key.bytes, stashes[0]);
        protect(store, 1, &write->value, stashes[1]);
        status = write_if_it_could_fit(store, write);
        if (write->key.bytes.data != stashes[0] || write->value.data != stashes[1]) {
            kb_spills_lift_guards(&store->spills, &store->memory);
        }
    }
    if (status != KAPASITE_OK) {
        kb_write_abandon(store, write);
        store->refused += status == KAPASITE_ERR_LIMIT;
    }
    return status;
}
