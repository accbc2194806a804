#include "ttl/eviction/eviction.h"

enum {
    /* Past this many entries in use, the next goes anyway, so that a put never pauses. */
    MAX_PASSED = 512,
    /* How far to look for a dead entry: before evicting a live one, and before refusing. */
    LOOKAHEAD = 8,
    LAST_LOOK = 1024,
};

void kb_eviction_adjust(kb_eviction *eviction, bool may_evict) {
    eviction->max_credit = may_evict ? KB_MAX_CREDIT : 0;
}

void kb_eviction_clear(kb_eviction *eviction) {
    (void)eviction;
}

uint64_t kb_eviction_least_bytes(const kb_eviction *eviction) {
    (void)eviction;
    return 0;
}

kapasite_status kb_eviction_grow(kb_eviction *eviction) {
    (void)eviction;
    return KAPASITE_OK;
}

kb_slot kb_eviction_find_dead(kb_eviction *eviction, int64_t now, bool is_last_look) {
    kb_slab_cursor ahead = eviction->slabs->hand;
    kb_slab_cursor *cursor = is_last_look ? &eviction->slabs->hand : &ahead;
    const uint64_t most = is_last_look ? LAST_LOOK : LOOKAHEAD;
    eviction->slabs->hand_has_moved |= !is_last_look;
    for (uint64_t left = kapasite_min(most, eviction->entries->used); left > 0; left--) {
        const kb_slot entry = kb_slabs_walk_ring(eviction->slabs, cursor);
        if (entry.record->deadline <= now) {
            return entry;
        }
    }
    return KB_NO_SLOT;
}

kb_slot kb_eviction_choose(kb_eviction *eviction, kb_ref spared, int64_t now, uint64_t *hash) {
    eviction->slabs->hand_has_moved = true;
    for (uint32_t passed = 0;; passed++) {
        const kb_slot entry = kb_slabs_walk_ring(eviction->slabs, &eviction->slabs->hand);
        kb_record *record = entry.record;
        if (entry.ref == spared) {
            continue;
        }
        if (record->credit == 0 || passed >= MAX_PASSED || record->deadline <= now) {
            *hash = kb_index_hash_of(eviction->index, record);
            return entry;
        }
        record->credit--;
    }
}
