/* The default allocator. malloc keeps what is freed, or gives it back in one long pause, so
 * resident memory could be twice the cap; this gives it back as it goes.
 *
 * Blocks are cut from regions of the operating system's pages. A freed block joins its free
 * neighbours in a **hole**, and holes are filed by size, eight classes to an octave. The whole
 * pages inside a hole are **dirty** until its owner has them purged, oldest first. Until then a new
 * block can use them without a page fault. The rest of a hole is **stranded**: resident, and no use
 * but to a small block. The owner cures that by moving blocks.
 *
 * A small store is not worth a region, so its first 64 KiB come from malloc. */
#ifndef KAPASITE_TTL_HEAP_H
#define KAPASITE_TTL_HEAP_H

#include "core/os/lock.h"

#include <stddef.h>

enum {
    KB_HOLE_CLASSES = 3 * 64,
    KB_HEAP_OVERHEAD = 12, /* a block's header and padding, on average */
};

typedef struct kb_hole kb_hole;

/* All zeros is an empty heap for one thread. */
typedef struct kb_heap {
    kapasite_lock lock;
    bool is_for_threads; /* it takes its lock, and never calls malloc */
    bool stays_mapped;   /* what was once a block can be read until kb_heap_drop_regions() */
    uint32_t purges;     /* that are under way outside the lock */
    /* In bytes. They may be read without the lock, through the functions below. */
    size_t used, dirty, stranded;
    size_t largest_freed; /* lately */
    size_t page_size;     /* known from the first region on */
    kb_hole *oldest_dirty, *newest_dirty;
    uint64_t classes_in_use[KB_HOLE_CLASSES / 64];
    kb_hole *holes[KB_HOLE_CLASSES];
} kb_heap;

static inline size_t kb_heap_used(const kb_heap *heap) {
    return __atomic_load_n(&heap->used, __ATOMIC_RELAXED);
}

static inline size_t kb_heap_dirty(const kb_heap *heap) {
    return __atomic_load_n(&heap->dirty, __ATOMIC_RELAXED);
}

static inline size_t kb_heap_stranded(const kb_heap *heap) {
    return __atomic_load_n(&heap->stranded, __ATOMIC_RELAXED);
}

/* A block aligned as malloc's are, or NULL. `size` is under 2 GiB. */
void *kb_heap_take(kb_heap *heap, size_t size);
void kb_heap_give_back(kb_heap *heap, void *block, size_t size);

/* A block that follows a small hole, and that `may_move` accepts; or NULL. Moving it out of the way
 * makes the hole larger. `may_move` runs under the heap's lock. */
void *kb_heap_block_after_gap(kb_heap *heap, bool (*may_move)(void *context, const void *block),
                              void *context);

/* The dirty bytes that are worth keeping: for a quiet heap, and for one whose blocks come and go.
 * Its owner has `spare` bytes left under its limit, and `used` in all. */
size_t kb_heap_dirty_at_rest(const kb_heap *heap);
size_t kb_heap_dirty_in_use(const kb_heap *heap, uint64_t spare, uint64_t used);

/* Purges dirty pages down to `kept` bytes. The lock is not held during the system calls. */
void kb_heap_trim(kb_heap *heap, size_t kept);

/* Whether a block that was just taken has pages that are not resident, as far as the heap knows. */
bool kb_heap_block_is_fresh(const void *block);

/* Takes the lock at a moment when no purge is under way. */
void kb_heap_lock_for_fork(kb_heap *heap);

/* Unmaps every region in which no block is left. */
void kb_heap_drop_regions(kb_heap *heap);

#endif
