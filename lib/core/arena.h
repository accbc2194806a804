/* The memory of one handle, or of one job. An arena knows all its blocks and frees what is left
 * when it is released, so code that runs out of memory has nothing to clean up.
 *
 * A failure sticks, as a stream's error does: the arena gives nothing more, and its owner may look
 * at `status` once, after many steps. */
#ifndef KAPASITE_CORE_ARENA_H
#define KAPASITE_CORE_ARENA_H

#include "core/allocator.h"

typedef struct kapasite_arena {
    kapasite_allocator allocator;
    union kapasite_arena_block *newest;
    uint64_t spare_bytes;   /* under the cap; past it, the status is KAPASITE_ERR_LIMIT */
    kapasite_status status; /* of the first failure */
    bool is_calling_out;    /* the allocator is running, so a call on the handle is a reentry */
} kapasite_arena;

/* `allocator` has been checked; NULL means malloc and free. */
kapasite_arena kapasite_arena_capped(const kapasite_allocator *allocator, uint64_t cap);

static inline kapasite_arena kapasite_arena_start(const kapasite_allocator *allocator) {
    return kapasite_arena_capped(allocator, UINT64_MAX);
}

/* `count` elements, which may be none. NULL once the arena has failed. */
void *kapasite_arena_take_unzeroed(kapasite_arena *arena, size_t count, size_t size);

/* The same, zeroed. */
void *kapasite_arena_take(kapasite_arena *arena, size_t count, size_t size);

/* The copy of NULL is NULL. */
void *kapasite_arena_copy(kapasite_arena *arena, const void *items, size_t count, size_t size);

/* `items` may be NULL. */
void kapasite_arena_give_back(kapasite_arena *arena, void *items);

/* Frees every block. The arena itself may lie in one of them, and is not to be used again. */
void kapasite_arena_release(kapasite_arena *arena);

static inline bool kapasite_arena_ok(const kapasite_arena *arena) {
    return arena->status == KAPASITE_OK;
}

#endif
