#include "ttl/full.h"

#include "ttl/compaction.h"
#include "ttl/eviction.h"
#include "ttl/removal.h"

enum {
    /* Enough for the wheel to deal with 1,024 entries, each re-filed at every level. */
    EXPIRY_BUDGET = 1024 * KB_LEVELS,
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

/* What a store still holds when it is down to two entries and has been compacted. */
static uint64_t overhead_at_least(const kb_ttl_store *store) {
    const uint64_t slab_size = kapasite_max(store->slabs.max_slab_size, KB_MAX_RECORD_SIZE);
    return sizeof *store + FIRST_TABLES_SIZE + kb_index_least_bytes(&store->index) +
           kb_slabs_table_bytes(&store->slabs) + 2 * slab_size +
           kb_pages_table_bytes(&store->pages) + (uint64_t)KB_LEAST_PAGES * KB_PAGE_SIZE;
}

/* The bytes of the spills that the write's inputs are borrowed from, its old entry's aside. */
static uint64_t measure_guarded(kb_ttl_store *store, const kb_write *write) {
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
    uint64_t needed = overhead_at_least(store);
    if (kb_body_spills(write->body_size)) {
        needed += sizeof(kb_spill) + write->body_size;
    }
    if (write->old.record != NULL && write->old.record->spilled) {
        needed += kb_record_spill(write->old.record)->size;
    }
    uint64_t guarded_at_most = 0;
    for (size_t input = 0; input < KB_GUARDED_INPUTS; input++) {
        const kb_spill *reprieved = store->spills.reprieved[input];
        needed += reprieved != NULL ? reprieved->size : 0;
        guarded_at_most += store->spills.guarded[input] != NULL ? store->spills.largest : 0;
    }
    /* The walk is needed only where two blocks nearly fill the store, and so little else is in it.
     */
    const uint64_t cap = store->memory.cap;
    return needed <= cap &&
           (needed + guarded_at_most <= cap || needed + measure_guarded(store, write) <= cap);
}

static bool could_fit(kb_ttl_store *store, const kb_write *write) {
    const uint64_t max_charged = store->config.max_charged_bytes;
    /* With no limit set, a sum that would wrap is refused, and not made room for. */
    const uint64_t kept = max_charged == UINT64_MAX ? kb_write_others_charge(store, write) : 0;
    return write->charge <= max_charged - kept &&
           (write->in_place || store->memory.cap == UINT64_MAX || fits_max_bytes(store, write));
}

static bool reclaim_due(kb_ttl_store *store, uint64_t *budget) {
    const uint64_t spent = kb_ordered_catch_up(store, kapasite_min(*budget, EXPIRY_STEP));
    *budget -= spent;
    return spent != 0;
}

static bool compact(kb_ttl_store *store, kb_write *write) {
    const bool compacted = kb_compact_for_room(store);
    if (compacted && write->old.record != NULL) { /* it may have moved */
        write->old = kb_index_find(&store->index, &store->slabs, write->key, write->hash);
    }
    return compacted;
}

static bool give_up_entry(kb_ttl_store *store, const kb_write *write) {
    if (store->entries == (write->old.record != NULL ? 1 : 0)) {
        return false;
    }
    if (store->config.flags & KB_TTL_REFUSE_WHEN_FULL) {
        return kb_evict_dead(store);
    }
    kb_evict(store);
    return true;
}

/* Dead entries go first, then slack in the structures, and only then live entries. */
static kapasite_status make_room(kb_ttl_store *store, kb_write *write) {
    uint64_t budget = EXPIRY_BUDGET;
    kapasite_status status = KAPASITE_OK;
    while ((status = kb_write_claim(store, write)) == KB_NO_ROOM) {
        if (!reclaim_due(store, &budget) && !compact(store, write) &&
            !give_up_entry(store, write)) {
            return KAPASITE_ERR_LIMIT;
        }
    }
    while (status == KAPASITE_OK && kb_write_is_too_much(store, write)) {
        if (!reclaim_due(store, &budget) && !give_up_entry(store, write)) {
            return KAPASITE_ERR_LIMIT;
        }
    }
    return status;
}

static void pin_old(const kb_write *write, bool pinned) {
    if (write->old.record != NULL) {
        write->old.record->pinned = pinned;
    }
}

static kapasite_status make_room_and_commit(kb_ttl_store *store, kb_write *write) {
    if (write->old.record != NULL && kb_is_dead(store, write->old.record)) {
        kb_remove(store, write->old, write->hash, KB_EXIT_EXPIRED_ON_ACCESS);
        write->old = KB_NO_SLOT;
        write->in_place = false;
    }
    if (!could_fit(store, write)) {
        return KAPASITE_ERR_LIMIT;
    }
    pin_old(write, true);
    const kapasite_status status = make_room(store, write);
    pin_old(write, false);
    if (status == KAPASITE_OK) {
        kb_write_commit(store, write);
    }
    return status;
}

kapasite_status kb_write_at_limit(kb_ttl_store *store, kb_write *write, kapasite_status status) {
    unsigned char stashes[KB_GUARDED_INPUTS][KB_MAX_RECORD_SIZE];
    if (status == KB_NO_ROOM) {
        protect(store, 0, &write->key, stashes[0]);
        protect(store, 1, &write->value, stashes[1]);
        status = make_room_and_commit(store, write);
        kb_spills_lift_guards(&store->spills, &store->memory);
    }
    if (status != KAPASITE_OK) {
        kb_write_abandon(store, write);
        store->refused += status == KAPASITE_ERR_LIMIT;
    }
    return status;
}
