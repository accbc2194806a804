/* A store's own allocator, for when the caller names none. malloc keeps what is freed, or gives it
 * back in one long pause, so resident memory could be twice the cap; this gives it back as it goes.
 *
 * Blocks are cut from regions of the operating system's pages. A freed block joins its free
 * neighbours in a **hole**, and holes are filed by size, eight classes to an octave. The whole
 * pages inside a hole are **dirty** until they are purged, oldest first, which happens once they
 * pass a 32nd of the memory in use. The rest of a hole, and the blocks' headers, are **stranded**:
 * resident, and no use but to a small block.
 *
 * A small store is not worth a region, so the first 64 KiB come from malloc. */
#ifndef KAPASITE_TTL_HEAP_H
#define KAPASITE_TTL_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    KB_HOLE_CLASSES = 3 * 64
};

typedef struct kb_hole kb_hole;

/* All zeros is an empty heap. */
typedef struct kb_heap {
    uint64_t used, dirty, stranded; /* in bytes */
    size_t page_size;               /* known from the first region on */
    kb_hole *oldest_dirty, *newest_dirty;
    uint64_t classes_in_use[KB_HOLE_CLASSES / 64];
    kb_hole *holes[KB_HOLE_CLASSES];
} kb_heap;

/* A block aligned as malloc's are, or NULL. `size` is under 2 GiB. */
void *kb_heap_take(kb_heap *heap, size_t size);
void kb_heap_give_back(kb_heap *heap, void *block, size_t size);

/* Whether such a block would lie wholly in stranded memory, and so make nothing more resident. */
bool kb_heap_has_gap_for(const kb_heap *heap, size_t size);

/* Purges what a large block, just freed, was left in case another followed, but for `leeway` bytes.
 */
void kb_heap_trim(kb_heap *heap, uint64_t leeway);

/* Unmaps every region in which no block is left. */
void kb_heap_drop_regions(kb_heap *heap);

#endif
