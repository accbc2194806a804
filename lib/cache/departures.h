/* Tells the listener of values that have left, with no lock held, and then frees their blocks. */
#ifndef KAPASITE_CACHE_DEPARTURES_H
#define KAPASITE_CACHE_DEPARTURES_H

#include "cache/block.h"
#include "cache/lease.h"

/* Takes blocks that have left and have no holder. What they free goes to `room`, or to the budget
 * if that is NULL. No lock may be held. */
void kb_dispose(kb_pin_queue blocks, int64_t now, kb_amounts *room);

/* Whether the calling thread is inside this cache's listener. No lock may be held. */
bool kb_is_in_listener(kb_cache *cache);

/* Ends a hold, and returns the blocks for kb_dispose(). */
static inline kb_pin_queue kb_shard_unlock(kb_shard *shard) {
    const kb_pin_queue departed = shard->departed;
    if (departed.first != NULL) {
        shard->departed = (kb_pin_queue){0};
    }
    kb_settle(shard);
    kapasite_lock_release(&shard->lock);
    return departed;
}

/* Ends a hold in which entries may have come or gone, and runs the listener. Any room that the
 * shard can spare goes to `room`, as for kb_dispose(). */
static inline void kb_shard_leave_with(kb_shard *shard, kb_amounts *room) {
    const int64_t now = shard->store.now;
    if (room != NULL) {
        kb_take_spare(shard, room);
    }
    const kb_pin_queue departed = kb_shard_unlock(shard);
    if (KAPASITE_UNLIKELY(departed.first != NULL)) {
        kb_dispose(departed, now, room);
    }
}

/* Passes `status` through. */
static inline kapasite_status kb_shard_leave(kb_shard *shard, kapasite_status status) {
    kb_shard_leave_with(shard, NULL);
    return status;
}

#endif
