/* Making room at a limit. Dead entries go first, then slack in the structures, and only then live
 * entries. */
#ifndef KAPASITE_TTL_ROOM_H
#define KAPASITE_TTL_ROOM_H

#include "ttl/claim.h"

/* Enough for the wheel to deal with 1,024 entries, each re-filed at every one of its 13 levels. */
enum {
    KB_EXPIRY_BUDGET = 1024 * 13
};

typedef struct kb_room_search {
    bool needs_bytes;       /* and not just fewer entries, or less charge */
    bool may_move;          /* records, which would spoil an open walk */
    bool may_evict;         /* a live entry, unless the store refuses when full */
    uint64_t expiry_budget; /* what is left for finding dead entries */
    kb_key spared_key;      /* of `spared` */
    kb_slot spared;         /* an entry that must stay, if any; it is followed when it moves */
    kb_write *heir; /* of a new key, if any; it claims a slot that is given up and suits it */
} kb_room_search;

static inline kb_room_search kb_room_search_for(bool needs_bytes, uint64_t expiry_budget) {
    return (kb_room_search){.needs_bytes = needs_bytes,
                            .may_move = true,
                            .may_evict = true,
                            .expiry_budget = expiry_budget,
                            .spared = KB_NO_SLOT};
}

/* One bounded step. Returns the work spent: 0 if there is nothing left to give up. */
uint64_t kb_make_some_room(kb_ttl_store *store, kb_room_search *search);

/* The bytes that a write would need if all other entries were gone, its inputs' blocks aside. */
uint64_t kb_least_bytes_for(const kb_ttl_store *store, size_t body_size, const kb_record *old);

/* Takes over a write whose claim gave `status`. On KB_NO_ROOM it makes room and commits, or
 * refuses before it has evicted anything. On failure it gives back what was claimed. */
kapasite_status kb_write_at_limit(kb_ttl_store *store, kb_write *write, kapasite_status status);

#endif
