#include "ttl/deadline.h"

#include "ttl/removal.h"

kapasite_status kb_check_conditions(uint32_t conditions) {
    const uint32_t comparisons = KB_IF_LATER | KB_IF_EARLIER;
    if ((conditions & ~(KB_IF_NO_TTL | KB_IF_HAS_TTL | comparisons)) != 0) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const bool contradictory = (conditions & comparisons) == comparisons ||
                               ((conditions & KB_IF_NO_TTL) && conditions != KB_IF_NO_TTL);
    return contradictory ? KAPASITE_ERR_INVALID : KAPASITE_OK;
}

/* The conditions that hold for a change from one deadline to another. */
static uint32_t conditions_met(int64_t current, int64_t proposed) {
    return (current == KB_TTL_FOREVER ? KB_IF_NO_TTL : KB_IF_HAS_TTL) |
           (proposed > current ? KB_IF_LATER : 0u) | (proposed < current ? KB_IF_EARLIER : 0u);
}

kapasite_status kb_set_ttl(kb_ttl_store *store, kb_key key, int64_t ttl, uint32_t conditions) {
    const kb_slot held = kb_find(store, key);
    if (held.record == NULL && ttl <= 0) {
        kb_eviction_note_removal(&store->eviction, key.bytes);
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
