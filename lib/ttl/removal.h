/* How entries leave: out of the structures, into the counters, past the listener, and freed. */
#ifndef KAPASITE_TTL_REMOVAL_H
#define KAPASITE_TTL_REMOVAL_H

#include "ttl/store.h"

/* A dead entry has expired, whatever the call that came across it meant to do. */
static inline kb_exit kb_exit_for(const kb_ttl_store *store, const kb_record *record,
                                  kb_exit if_live) {
    return kb_is_dead(store, record) ? KB_EXIT_EXPIRED_ON_ACCESS : if_live;
}

kb_entry kb_describe(const kb_ttl_store *store, kb_record *record, uint32_t cause);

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

/* Which of a put's borrowed inputs lies in the spill, or KB_BORROWED_INPUTS. */
size_t kb_input_in(const kb_ttl_store *store, const kb_spill *spill);

/* Takes out an entry that has been copied to another store, which now has any spill. */
void kb_hand_over(kb_ttl_store *store, kb_slot entry, uint64_t hash);

/* A kb_reclaim_fn. */
void kb_reclaim_swept(kb_tracker *tracker, const kb_slot *dead, uint32_t count);

/* Passes an entry, or none, through. A dead one is reclaimed, and gives none. */
kb_slot kb_keep_if_live(kb_ttl_store *store, kb_slot entry, uint64_t hash);

/* The live entry with this key. A dead one is reclaimed. */
kb_slot kb_find_live(kb_ttl_store *store, kb_key key);

/* The same, and tells eviction of a key that is not held. */
kb_slot kb_find_to_read(kb_ttl_store *store, kb_key key);

/* A TTL of 0 or less removes the entry. */
kapasite_status kb_set_ttl(kb_ttl_store *store, kb_key key, int64_t ttl, uint32_t conditions);

/* The live entry, made to last at least `ttl` more ticks, but no later than `latest`. */
kb_slot kb_slide(kb_ttl_store *store, kb_key key, int64_t ttl, int64_t latest);

/* Leaves only the handle allocated, and any spills that a host has adopted. */
void kb_remove_all(kb_ttl_store *store);

/* A kb_scan_fn whose context is the kb_bytes of a prefix. */
uint32_t kb_choose_by_prefix(void *prefix, const kb_entry *entry);

#endif
