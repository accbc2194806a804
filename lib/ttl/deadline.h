/* Keeps the expiry policy in step with an entry. */
#ifndef KAPASITE_TTL_DEADLINE_H
#define KAPASITE_TTL_DEADLINE_H

#include "ttl/store.h"

/* `deadline` is in the future. */
static inline void kb_set_deadline(kb_ttl_store *store, kb_slot entry, int64_t deadline) {
    const bool had_deadline = kb_record_expires(entry.record);
    if (had_deadline && deadline != KB_TTL_FOREVER) {
        if (store->policy->retime != NULL) {
            store->policy->retime(store, entry, deadline);
        }
        entry.record->deadline = deadline;
        return;
    }
    if (had_deadline) {
        store->policy->untrack(store, entry.record);
    }
    entry.record->deadline = deadline;
    if (deadline != KB_TTL_FOREVER) {
        store->policy->track(store, entry);
    }
}

/* Gives a record the place of another with the same key, in the index and in the policy. */
static inline void kb_take_place_of(kb_ttl_store *store, kb_slot entry, kb_slot old,
                                    uint64_t hash) {
    entry.record->deadline = old.record->deadline;
    entry.record->position = old.record->position;
    entry.record->level = old.record->level;
    entry.record->credit = old.record->credit;
    kb_index_repoint(&store->index, hash, old.ref, entry.ref);
    if (kb_record_expires(entry.record) && store->pages.count != 0) {
        *kb_pages_word(&store->pages, entry.record->position) = entry.ref;
    }
}

#endif
