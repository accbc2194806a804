/* Meters what a store takes from its allocator, and holds it to max_bytes.
 *
 * Throughout the store, a function that needs memory gives KB_NO_ROOM when the cap is in the way.
 * It has then changed nothing, and can be called again once something has been freed. */
#ifndef KAPASITE_TTL_MEMORY_H
#define KAPASITE_TTL_MEMORY_H

#include "core/allocator.h"

#define KB_NO_ROOM KAPASITE_AGAIN

typedef struct kb_memory {
    kapasite_allocator allocator;
    uint64_t taken, peak;
    uint64_t cap; /* UINT64_MAX for none */
} kb_memory;

static inline bool kb_memory_has_room(const kb_memory *memory, size_t size) {
    return size <= memory->cap - memory->taken;
}

/* Returns the block, or NULL; `status` is set either way. */
void *kb_memory_take(kb_memory *memory, size_t size, kapasite_status *status);

/* Takes a block of `new_size`, copies what fits of the old one, which may be NULL, and frees that.
 */
void *kb_memory_resize(kb_memory *memory, void *block, size_t size, size_t new_size,
                       kapasite_status *status);

/* `block` may be NULL if `size` is 0. */
void kb_memory_give_back(kb_memory *memory, void *block, size_t size);

#endif
