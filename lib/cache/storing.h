/* Stores one value, and finds the room for it anywhere in the cache. */
#ifndef KAPASITE_CACHE_STORING_H
#define KAPASITE_CACHE_STORING_H

#include "cache/shard.h"

typedef struct kb_storing kb_storing;

struct kb_storing {
    kb_key key;
    kb_bytes value;
    kb_put_options options; /* checked */
    /* Optional. Finding room may let go of the lock, so this runs before each try, and may set the
     * value and the options. Any status but KAPASITE_OK ends the call. */
    kapasite_status (*prepare)(kb_storing *storing, kb_shard *shard);
    void *context;
};

/* The key's shard is entered, before and after; the listener may run in between. */
kapasite_status kb_store_value(kb_shard *shard, kb_storing *storing);

/* The same, after a first try that gave KB_NO_ROOM. */
kapasite_status kb_store_with_room(kb_shard *shard, kb_storing *storing);

/* Ends the hold after a put that gave `status`, and passes that through. */
kapasite_status kb_leave_after_put(kb_shard *shard, kapasite_status status);

/* Works towards lowered limits, and takes what it spends from `budget`. False if that ran out. No
 * lock may be held. */
bool kb_shed_excess(kb_cache *cache, uint64_t *budget);

#endif
