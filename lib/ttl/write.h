/* One value on its way into the store. First all the memory that it needs is claimed, which may
 * fail and can be retried; then it is committed, which cannot fail. */
#ifndef KAPASITE_TTL_WRITE_H
#define KAPASITE_TTL_WRITE_H

#include "ttl/store.h"

typedef struct kb_write {
    kb_bytes key, value;
    uint64_t hash;
    int64_t deadline;
    uint64_t charge;
    size_t body_size;
    bool has_charge;
    bool in_place; /* the old entry's memory will do */
    kb_slot old;   /* with the same key, live or dead */
    kb_slot slot;  /* claimed */
    kb_spill *spill;
} kb_write;

/* Whether the value can go in the memory of the old entry, which must exist. */
bool kb_write_fits_old(const kb_ttl_store *store, const kb_write *write);

/* What the other entries are charged. */
uint64_t kb_write_others_charge(const kb_ttl_store *store, const kb_write *write);

/* Whether committing would pass the limit on entries or on charged bytes. */
bool kb_write_is_too_much(const kb_ttl_store *store, const kb_write *write);

kapasite_status kb_write_claim(kb_ttl_store *store, kb_write *write);
void kb_write_commit(kb_ttl_store *store, const kb_write *write);

/* Gives back what was claimed. */
void kb_write_abandon(kb_ttl_store *store, kb_write *write);

#endif
