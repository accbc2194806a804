/* Where a replay's memory comes from: growing arrays, and stores on the trace's clock. */
#ifndef KAPASITE_REPLAY_ROOM_H
#define KAPASITE_REPLAY_ROOM_H

#include "core/allocator.h"

#include <kapasite/ttl_store.h>

typedef struct kb_room {
    kapasite_allocator allocator;
    bool is_callers;
    bool ran_out; /* what asked for the memory was left undone, so the figures are void */
    bool is_busy, is_doomed; /* inside a call on its handle; destroyed from inside one */
} kb_room;

kb_room kb_room_start(const kapasite_allocator *given);

/* Zeroed, or NULL. */
void *kb_room_take(kb_room *room, size_t size);

/* Returns the array, moved and longer, or NULL with the old one intact. */
void *kb_room_grow(kb_room *room, void *array, size_t *capacity, size_t element_size);

/* A store with a manual clock and a fixed hash, or NULL. */
kb_ttl_store *kb_room_store(kb_room *room, kb_ttl_config config);

/* Whether a store's call succeeded. */
static inline bool kb_room_allowed(kb_room *room, kapasite_status status) {
    room->ran_out |= status == KAPASITE_ERR_NO_MEMORY;
    return status == KAPASITE_OK;
}

static inline kapasite_status kb_room_status(const kb_room *room) {
    return room->ran_out ? KAPASITE_ERR_NO_MEMORY : KAPASITE_OK;
}

/* Starts a call on the room's handle, unless it fails. */
static inline kapasite_status kb_room_enter(kb_room *room) {
    const kapasite_status status = room->is_busy ? KAPASITE_ERR_REENTRY : kb_room_status(room);
    room->is_busy |= status == KAPASITE_OK;
    return status;
}

/* Ends the call. True if the handle must now be destroyed. */
static inline bool kb_room_leave(kb_room *room) {
    room->is_busy = false;
    return room->is_doomed;
}

/* Whether the handle can be destroyed now. If not, that waits for the end of the call. */
static inline bool kb_room_may_close(kb_room *room) {
    room->is_doomed = room->is_busy;
    room->is_busy = true;
    return !room->is_doomed;
}

#endif
