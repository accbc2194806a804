/* Finds room for a write anywhere in the cache.
 *
 * It comes first from what no shard has leased, then from leases that are not used, then from dead
 * entries and slack in any shard, and last from live entries. The shard that asks gives those up,
 * unless another holds clearly more. Hashing gives each shard a fair sample of the keys, so keeping
 * their entries level comes close to one order over all.
 *
 * The asking shard stays locked, and only tries the others' locks. */
#ifndef KAPASITE_CACHE_ROOM_H
#define KAPASITE_CACHE_ROOM_H

#include "cache/budget.h"

/* One call's search. It starts with kb_request_for(), and ends with kb_end_request(). */
typedef struct kb_request {
    kb_cache *cache;
    kb_shard *home;         /* NULL if the room is for a lowered limit */
    kb_key key;             /* whose entry must stay; its bytes are NULL for none */
    kb_amounts missing;     /* what is still wanted */
    kb_reserve reserve;     /* what it has gathered, while it has no lock */
    uint64_t expiry_budget; /* what is left for finding dead entries and slack */
    uint32_t steps, naps;
    bool has_met_busy_shard;
} kb_request;

kb_request kb_request_for(kb_cache *cache, kb_shard *home, kb_key key);
void kb_end_request(kb_request *request);

/* These follow a try that gave KB_NO_ROOM. Home is being written, before and after. */

/* Raises its caps to what the try wanted, as far as there is room. True if that is all of it. */
bool kb_lease_wanted(kb_request *request);

/* Takes a step towards the rest. It may let go of the lock meanwhile, so that the listener runs,
 * and `home` may then be another shard. False if there is no more to be had. */
bool kb_seek_room(kb_request *request);

/* Releases what dead members held, if there can be any. It lets go of the lock meanwhile. Returns
 * whether there was anything. */
bool kb_reap_for(kb_request *request);

/* A kb_sharing's make_run. */
bool kb_make_run(kb_cache *cache, kb_shard *home, size_t size);

/* Works towards lowered limits, and takes what it spends from `budget`. False if that ran out. No
 * lock may be held. */
bool kb_shed_excess(kb_cache *cache, uint64_t *budget);

#endif
