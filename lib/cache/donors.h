/* Chooses the shard that is to give up room, and has it do so: first any with dead entries or
 * slack, then the one that asks, unless another holds clearly more entries. */
#ifndef KAPASITE_CACHE_DONORS_H
#define KAPASITE_CACHE_DONORS_H

#include "cache/shard.h"

/* A call's search for room. */
typedef struct kb_appeal {
    kb_cache *cache;
    kb_shard *home;         /* where the room is wanted; NULL if it is for the budget */
    kb_key key;             /* whose entry at home must stay */
    kb_amounts missing;     /* what is still wanted */
    kb_amounts room;        /* leased to the call, and to no shard */
    uint64_t expiry_budget; /* what is left for finding dead entries and slack */
    uint64_t most_steps;    /* in one visit to a shard */
} kb_appeal;

typedef struct kb_donor {
    kb_shard *shard;
    bool may_evict;
} kb_donor;

/* Home, if there is one, is locked. */
kb_donor kb_choose_donor(const kb_appeal *appeal, int64_t now);

/* These return the work spent, which is 0 if there was nothing to give. */

/* One step, in a locked shard. */
uint64_t kb_donate_once(kb_appeal *appeal, kb_donor donor);

/* Visits the donor and, if it has nothing, each other shard until one has. No lock may be held. */
uint64_t kb_collect_from(kb_appeal *appeal, kb_donor donor);

/* Where a visit puts what it frees. A cache that refuses when full keeps nothing for the call, so
 * that it gains nothing while it is over a lowered limit. */
static inline kb_amounts *kb_appeal_purse(kb_appeal *appeal) {
    return appeal->home != NULL && kb_cache_evicts(appeal->cache) ? &appeal->room : NULL;
}

#endif
