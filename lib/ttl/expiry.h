/* An expiry policy keeps track of the entries that have a deadline, and finds the dead ones. */
#ifndef KAPASITE_TTL_EXPIRY_H
#define KAPASITE_TTL_EXPIRY_H

#include "ttl/slabs.h"

#include <kapasite/ttl_store.h>

/* A step marked "optional" is NULL where there is nothing to do. */
typedef struct kb_policy {
    /* None of these three is called for an entry, or with a deadline, that never expires. */
    void (*track)(kb_ttl_store *store, kb_slot entry);
    void (*untrack)(kb_ttl_store *store, const kb_record *record);
    /* Optional: moves a tracked entry to where another deadline belongs. */
    void (*retime)(kb_ttl_store *store, kb_slot entry, int64_t deadline);

    /* Optional: takes what it spends from `budget`. False if that ran out first. */
    bool (*sweep)(kb_ttl_store *store, uint64_t *budget);
    int64_t (*next_due)(const kb_ttl_store *store);

    /* How many entries so many of the store's pages can track. Room is kept for every entry held,
     * deadline or not, so that giving one a deadline cannot fail. */
    uint64_t (*capacity)(uint32_t pages);
    /* Optional: makes use of all the store's pages. */
    void (*occupy_pages)(kb_ttl_store *store);
    /* Optional: moves out of the last page, spending from `budget`. False if that ran out. */
    bool (*vacate_page)(kb_ttl_store *store, uint64_t *budget);
} kb_policy;

extern const kb_policy kb_ordered_policy, kb_sampled_policy, kb_lazy_policy;

/* The sampled policy's state: the references fill the start of the store's pages. */
typedef struct kb_sampler {
    uint32_t count;
    uint64_t round, drawn, dead; /* of a cycle that its budget cut short */
    int64_t next_cycle;
} kb_sampler;

/* The ordered policy's due work, which puts share in. Returns the units spent: 0 if none is due,
 * as under any other policy. */
uint64_t kb_ordered_catch_up(kb_ttl_store *store, uint64_t budget);

#endif
