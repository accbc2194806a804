/* Meters what a store takes from its allocator, and holds it to max_bytes.
 *
 * Throughout the store, a function that needs memory gives KB_NO_ROOM when the cap is in the way.
 * It has then changed nothing, and can be called again once something has been freed. */
#ifndef KAPASITE_TTL_MEMORY_H
#define KAPASITE_TTL_MEMORY_H

#include "core/allocator.h"
#include "ttl/storage/heap.h"
#include "ttl/storage/quota.h"

#define KB_NO_ROOM KAPASITE_AGAIN

typedef struct kb_memory {
    kb_quota bytes;
    uint64_t peak;
    kapasite_allocator
        allocator; /* for the handle and its iterators; for all, unless `uses_heap` */
    bool uses_heap;
    kb_heap heap;
} kb_memory;

/* What the heap strands beyond a twelfth of the bytes in use. It counts against the cap, which so
 * bounds resident memory whatever the sizes and their order. */
static inline uint64_t kb_memory_ballast(const kb_memory *memory) {
    const uint64_t tolerated = memory->bytes.used / 12 + 16384;
    return memory->heap.stranded > tolerated ? memory->heap.stranded - tolerated : 0;
}

/* A refusal sets `bytes.wanted`. */
bool kb_memory_has_room(kb_memory *memory, size_t size);

/* Returns the block, or NULL; `status` is set either way. */
void *kb_memory_take(kb_memory *memory, size_t size, kapasite_status *status);

/* Takes a block of `new_size`, copies what fits of the old one, which may be NULL, and frees that.
 */
void *kb_memory_resize(kb_memory *memory, void *block, size_t size, size_t new_size,
                       kapasite_status *status);

/* `block` may be NULL if `size` is 0. */
void kb_memory_give_back(kb_memory *memory, void *block, size_t size);

#endif
