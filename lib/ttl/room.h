/* Making room at a limit. Dead entries go first, then slack in the structures, and only then live
 * entries. Also the limits themselves, which may change while the store runs, and the sweep. */
#ifndef KAPASITE_TTL_ROOM_H
#define KAPASITE_TTL_ROOM_H

#include "ttl/write.h"

/* Enough for the wheel to deal with 1,024 entries, each re-filed at every one of its 13 levels. */
enum {
    KB_EXPIRY_BUDGET = 1024 * 13
};

typedef struct kb_room_search {
    kb_resource lacking;
    bool may_move;          /* records, which would spoil an open walk */
    bool may_evict;         /* a live entry, unless the store refuses when full */
    uint64_t expiry_budget; /* what is left for finding dead entries */
    kb_key spared_key;      /* of the put that is waiting, if any, and of `spared` */
    kb_slot spared;         /* an entry that must stay, if any; it is followed when it moves */
    kb_write
        *heir; /* the write of a new key, if any; it claims a slot that is given up and suits it */
} kb_room_search;

static inline kb_room_search kb_room_search_for(kb_resource lacking, uint64_t expiry_budget) {
    return (kb_room_search){.lacking = lacking,
                            .may_move = true,
                            .may_evict = true,
                            .expiry_budget = expiry_budget,
                            .spared = KB_NO_SLOT};
}

/* Whatever makes room for bytes or for a charge also makes room for an entry. */
static inline kb_resource kb_most_lacking(kb_amounts missing) {
    if (missing.of[KB_BYTES] != 0) {
        return KB_BYTES;
    }
    return missing.of[KB_CHARGED] != 0 ? KB_CHARGED : KB_ENTRIES;
}

/* One bounded step. Returns the work spent: 0 if there is nothing left to give up. */
uint64_t kb_make_some_room(kb_ttl_store *store, kb_room_search *search);

/* The bytes that a write would need if all other entries were gone, its inputs' blocks aside. */
uint64_t kb_least_bytes_for(const kb_ttl_store *store, const kb_write *write, const kb_record *old);

/* Takes over a write whose claim gave `status`. On KB_NO_ROOM it makes room and commits, or
 * refuses before it has evicted anything. On failure it gives back what was claimed. */
kapasite_status kb_write_at_limit(kb_ttl_store *store, kb_write *write, kapasite_status status);

void kb_set_limits(kb_ttl_store *store, kb_amounts limits);

/* Lowers each cap to its limit, or as near as what is held allows, so that a put has only to make
 * room for itself. A store that never evicts takes the limits at once. */
void kb_tighten_caps(kb_ttl_store *store);

/* Entries may have left since the caps were last tightened. */
static inline void kb_review_caps(kb_ttl_store *store) {
    if (KAPASITE_UNLIKELY(store->is_over_limit)) {
        kb_tighten_caps(store);
    }
}

/* Works towards lowered limits, and takes what it spends from `budget`. False if that ran out.
 * `just_put`, unless it is NULL, is the hash of a live entry that must stay. */
bool kb_approach_limits(kb_ttl_store *store, uint64_t *budget, const uint64_t *just_put);

/* Expiry, lowered limits and compaction, in that order. It takes what it spends from `budget`,
 * which is not 0. */
kapasite_status kb_sweep(kb_ttl_store *store, uint64_t *budget);

int64_t kb_next_sweep(const kb_ttl_store *store);

#endif
