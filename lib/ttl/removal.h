/* How entries leave: out of the structures, into the counters, past the listener, and freed. */
#ifndef KAPASITE_TTL_REMOVAL_H
#define KAPASITE_TTL_REMOVAL_H

#include "ttl/store.h"

/* A dead entry has expired, whatever the call that came across it meant to do. */
static inline kb_exit kb_exit_for(const kb_ttl_store *store, const kb_record *record,
                                  kb_exit if_live) {
    return kb_is_dead(store, record) ? KB_EXIT_EXPIRED_ON_ACCESS : if_live;
}

kb_entry kb_entry_from(kb_body body, uint64_t charge, int64_t deadline, int64_t now,
                       uint32_t cause);
kb_entry kb_describe(const kb_ttl_store *store, kb_record *record, uint32_t cause);

/* kb_entry::time_left. */
int64_t kb_time_left(int64_t deadline, int64_t now);

/* Counts a value out and tells the listener. The record stays as it is. */
void kb_report(kb_ttl_store *store, kb_record *record, kb_exit exit);

/* Takes an entry out of the index, the tracker and eviction's order. */
void kb_unlink(kb_ttl_store *store, kb_slot entry, uint64_t hash);

/* Reports and frees an entry that nothing refers to any more. */
void kb_discard(kb_ttl_store *store, kb_slot entry, kb_exit exit);

static inline void kb_remove(kb_ttl_store *store, kb_slot entry, uint64_t hash, kb_exit exit) {
    kb_unlink(store, entry, hash);
    kb_discard(store, entry, exit);
}

/* A kb_reclaim_fn. */
void kb_reclaim_swept(void *store, const kb_slot *dead, uint32_t count);

/* Passes an entry, or none, through. A dead one is reclaimed, and gives none. */
kb_slot kb_keep_if_live(kb_ttl_store *store, kb_slot entry, uint64_t hash);

/* The live entry with this key. A dead one is reclaimed. */
kb_slot kb_find_live(kb_ttl_store *store, kb_key key);

/* The same, and tells eviction of a key that is not held. That cannot be left to the caller, whose
 * key may be borrowed from the entry reclaimed. */
kb_slot kb_find_to_read(kb_ttl_store *store, kb_key key);

/* Leaves only the handle allocated, and any spills that a landlord has adopted. */
void kb_remove_all(kb_ttl_store *store);

#endif
