#include "ttl/eviction.h"

#include "ttl/removal.h"

enum {
    /* Past this many entries in use, the next goes anyway, so that a put never pauses. */
    MAX_PASSED = 512,
    /* How far to look for a dead entry: before evicting a live one, and before refusing. */
    LOOKAHEAD = 8,
    LAST_LOOK = 1024,
};

static void give_up(kb_ttl_store *store, kb_slot entry) {
    const kb_exit exit =
        kb_is_dead(store, entry.record) ? KB_EXIT_EXPIRED_AT_LIMIT : KB_EXIT_EVICTED;
    kb_remove(store, entry, kb_index_hash_of(&store->index, entry.record), exit);
}

static bool give_up_dead(kb_ttl_store *store, kb_slab_cursor *cursor, uint64_t most) {
    if (store->policy == &kb_ordered_policy) {
        return false; /* it has already reclaimed what it could find */
    }
    for (uint64_t left = kapasite_min(most, store->entries); left > 0; left--) {
        const kb_slot entry = kb_slabs_walk_ring(&store->slabs, cursor);
        if (kb_is_dead(store, entry.record)) {
            give_up(store, entry);
            return true;
        }
    }
    return false;
}

static kb_slot turn_hand(kb_ttl_store *store) {
    for (uint32_t passed = 0;; passed++) {
        const kb_slot entry = kb_slabs_walk_ring(&store->slabs, &store->slabs.hand);
        kb_record *record = entry.record;
        if (record->pinned) {
            continue;
        }
        if (record->credit == 0 || passed >= MAX_PASSED || kb_is_dead(store, record)) {
            return entry;
        }
        record->credit--;
    }
}

void kb_evict(kb_ttl_store *store) {
    kb_slab_cursor ahead = store->slabs.hand;
    store->slabs.hand_has_moved = true;
    if (!give_up_dead(store, &ahead, LOOKAHEAD)) {
        give_up(store, turn_hand(store));
    }
}

bool kb_evict_dead(kb_ttl_store *store) {
    return give_up_dead(store, &store->slabs.hand, LAST_LOOK);
}
