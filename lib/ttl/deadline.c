#include "ttl/deadline.h"

#include "ttl/removal.h"

static kapasite_status check_conditions(uint32_t conditions) {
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

static kapasite_status set_ttl(kb_ttl_store *store, kb_bytes key, int64_t ttl,
                               uint32_t conditions) {
    uint64_t hash = 0;
    const kb_slot entry = kb_find_live(store, key, &hash);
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
        kb_remove(store, entry, hash, KB_EXIT_REMOVED);
    }
    return KAPASITE_OK;
}

kapasite_status kb_ttl_store_set_ttl(kb_ttl_store *store, const void *key, size_t key_size,
                                     int64_t ttl, uint32_t conditions) {
    kapasite_status status = check_conditions(conditions);
    if (status == KAPASITE_OK) {
        status = kb_enter_with_key(store, key, key_size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    return kb_leave(store, set_ttl(store, kb_bytes_from(key, key_size), ttl, conditions));
}
