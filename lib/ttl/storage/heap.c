#include "ttl/storage/heap.h"

#include "core/arithmetic.h"
#include "core/os/system.h"

#include <stdlib.h>

enum {
    ALIGNMENT = 16,
    LEAST_BLOCK = 32,
    IS_HOLE = 1,
    IS_FROM_MALLOC = 2,
    IS_FRESH = 4,
    IS_BEING_PURGED = 8,
    SMALL_HEAP = 64 << 10,
    LEAST_REGION = 256 << 10,
    USUAL_REGION = 4 << 20,
    LARGEST_REGION = 1 << 30, /* but for one block that is larger */
    /* Large blocks share a region, so that the hole of one can serve others of other sizes. */
    LARGE_BLOCKS_IN_REGION = sizeof(void *) == 8 ? 32 : 1,
    MOST_PURGED_AT_ONCE = 8 << 20,
    LEAST_DIRTY = 64 << 10,
    SLIGHT_DIRTY = 512 << 10,
    FIT_TRIES = 4,
    GAP_TRIES = 8,
    /* From this size on, page faults cost more than a search among the dirty holes. */
    LEAST_PLACED_BY_PAGES = 64 << 10,
    DIRTY_TRIES = 64,
};

/* Lies just before each block. A region's first has no previous size, and its last no size. */
typedef struct heap_header {
    uint32_t previous_size;
    uint32_t size_and_flags; /* sizes count the header */
} heap_header;

typedef struct page_range {
    unsigned char *from, *to;
} page_range;

struct kb_hole {
    heap_header header;
    kb_hole *previous, *next; /* in its class */
    /* Only a hole with whole pages is large enough for the rest. */
    page_range dirty; /* spans the dirty ones, and any purged ones between them */
    kb_hole *older, *newer;
};
_Static_assert(offsetof(kb_hole, dirty) <= LEAST_BLOCK, "any block can become a hole");

static void lock_heap(kb_heap *heap) {
    if (heap->is_for_threads) {
        kapasite_lock_take(&heap->lock);
    }
}

static void unlock_heap(kb_heap *heap) {
    if (heap->is_for_threads) {
        kapasite_lock_release(&heap->lock);
    }
}

/* Only the holder of the lock writes a figure. To subtract, add the negative. */
#define ADD_TO(figure, bytes) __atomic_store_n(&(figure), (figure) + (bytes), __ATOMIC_RELAXED)

static size_t size_of(const heap_header *header) {
    return header->size_and_flags & ~(uint32_t)(ALIGNMENT - 1);
}

static heap_header *header_at(void *place, ptrdiff_t offset) {
    void *header = (unsigned char *)place + offset;
    return header;
}

static heap_header *next_header(heap_header *header) {
    return header_at(header, (ptrdiff_t)size_of(header));
}

static void set_size(heap_header *header, size_t size, uint32_t flags) {
    header->size_and_flags = (uint32_t)size | flags;
    next_header(header)->previous_size = (uint32_t)size;
}

static size_t block_size_for(size_t size) {
    const size_t padded = (sizeof(heap_header) + size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    return padded > LEAST_BLOCK ? padded : LEAST_BLOCK;
}

/* The last class also takes all that is larger. */
static uint32_t hole_class(size_t size) {
    const uint64_t shift = kapasite_highest_bit(size) - 3;
    return (uint32_t)kapasite_min((shift - 2) * 8 + (size >> shift) % 8, KB_HOLE_CLASSES - 1);
}

static unsigned char *page_below(const kb_heap *heap, void *place) {
    return (unsigned char *)place - ((uintptr_t)place & (heap->page_size - 1));
}

static unsigned char *page_above(const kb_heap *heap, void *place) {
    return (unsigned char *)place + (-(uintptr_t)place & (heap->page_size - 1));
}

static size_t range_size(page_range range) {
    return range.from < range.to ? (size_t)(range.to - range.from) : 0;
}

static page_range hull_of(page_range a, page_range b) {
    if (range_size(a) == 0 || range_size(b) == 0) {
        return range_size(a) == 0 ? b : a;
    }
    return (page_range){a.from < b.from ? a.from : b.from, a.to > b.to ? a.to : b.to};
}

static page_range whole_pages_of(const kb_heap *heap, kb_hole *hole) {
    if (size_of(&hole->header) <= heap->page_size) {
        return (page_range){0};
    }
    return (page_range){page_above(heap, hole + 1), page_below(heap, next_header(&hole->header))};
}

static bool fills_region(kb_hole *hole) {
    return hole->header.previous_size == 0 && size_of(next_header(&hole->header)) == 0;
}

static void list_as_dirty(kb_heap *heap, kb_hole *hole) {
    hole->older = heap->newest_dirty;
    hole->newer = NULL;
    *(hole->older != NULL ? &hole->older->newer : &heap->oldest_dirty) = hole;
    heap->newest_dirty = hole;
    ADD_TO(heap->dirty, range_size(hole->dirty));
}

static void unlist_as_dirty(kb_heap *heap, const kb_hole *hole) {
    *(hole->older != NULL ? &hole->older->newer : &heap->oldest_dirty) = hole->newer;
    *(hole->newer != NULL ? &hole->newer->older : &heap->newest_dirty) = hole->older;
    ADD_TO(heap->dirty, -(range_size(hole->dirty)));
}

/* Makes a hole, whose pages within `touched` are dirty. */
static void file_hole(kb_heap *heap, heap_header *header, size_t size, page_range touched) {
    kb_hole *hole = (void *)header;
    const uint32_t rank = hole_class(size);
    set_size(header, size, IS_HOLE);
    hole->previous = NULL;
    hole->next = heap->holes[rank];
    if (hole->next != NULL) {
        hole->next->previous = hole;
    }
    heap->holes[rank] = hole;
    heap->classes_in_use[rank / 64] |= UINT64_C(1) << rank % 64;

    const page_range pages = whole_pages_of(heap, hole);
    ADD_TO(heap->stranded, size - range_size(pages));
    if (range_size(pages) != 0) {
        hole->dirty = touched;
        if (range_size(touched) != 0) {
            hole->dirty.from = touched.from > pages.from ? touched.from : pages.from;
            hole->dirty.to = touched.to < pages.to ? touched.to : pages.to;
        }
        if (range_size(hole->dirty) != 0) {
            list_as_dirty(heap, hole);
        }
    }
}

/* Returns its dirty pages. */
static page_range unfile_hole(kb_heap *heap, kb_hole *hole) {
    const uint32_t rank = hole_class(size_of(&hole->header));
    *(hole->previous != NULL ? &hole->previous->next : &heap->holes[rank]) = hole->next;
    if (hole->next != NULL) {
        hole->next->previous = hole->previous;
    }
    if (heap->holes[rank] == NULL) {
        heap->classes_in_use[rank / 64] &= ~(UINT64_C(1) << rank % 64);
    }
    const size_t paged = range_size(whole_pages_of(heap, hole));
    ADD_TO(heap->stranded, -(size_of(&hole->header) - paged));
    if (paged == 0 || range_size(hole->dirty) == 0) {
        return (page_range){0};
    }
    unlist_as_dirty(heap, hole);
    return hole->dirty;
}

/* A hole of the block's own class may be too small, and one of any later class will do. */
static kb_hole *find_hole(const kb_heap *heap, size_t size) {
    const uint32_t rank = hole_class(size);
    kb_hole *hole = heap->holes[rank];
    for (int tried = 0; hole != NULL && tried < FIT_TRIES; tried++, hole = hole->next) {
        if (size_of(&hole->header) >= size) {
            return hole;
        }
    }
    for (uint32_t from = rank + 1; from < KB_HOLE_CLASSES; from = (from | 63) + 1) {
        const uint64_t later = heap->classes_in_use[from / 64] >> from % 64;
        if (later != 0) {
            return heap->holes[from + kapasite_lowest_bit(later)];
        }
    }
    return NULL;
}

/* Where in a hole a block would find the most dirty pages. What is left before it can be a hole. */
static size_t dirtiest_offset(const kb_heap *heap, const kb_hole *hole, size_t size) {
    const size_t clean = (size_t)(hole->dirty.from - (const unsigned char *)hole);
    const size_t offset = (size_t)kapasite_min(clean, size_of(&hole->header) - size);
    return offset > 2 * heap->page_size ? offset & ~(size_t)(ALIGNMENT - 1) : 0;
}

/* The hole in which a block would fault the fewest pages, and of those the least dirty; or NULL. */
static kb_hole *find_dirty_hole(const kb_heap *heap, size_t size) {
    kb_hole *best = NULL, *hole = heap->newest_dirty;
    size_t best_cover = 0;
    for (int tried = 0; hole != NULL && tried < DIRTY_TRIES; tried++, hole = hole->older) {
        const size_t cover =
            (size_t)kapasite_min(range_size(hole->dirty) + 2 * heap->page_size, size);
        const bool is_better =
            cover > best_cover || (best != NULL && cover == best_cover &&
                                   range_size(hole->dirty) < range_size(best->dirty));
        if (size_of(&hole->header) >= size && is_better) {
            best = hole;
            best_cover = cover;
        }
    }
    return best;
}

static kb_hole *map_region(kb_heap *heap, uint64_t least) {
    const size_t size = ((size_t)least + heap->page_size - 1) & ~(heap->page_size - 1);
    void *region = kapasite_os_map(size);
    if (region == NULL) {
        return NULL;
    }
    heap_header *first = header_at(region, ALIGNMENT - sizeof *first);
    file_hole(heap, first, size - ALIGNMENT, (page_range){0});
    return (void *)first;
}

static kb_hole *add_region(kb_heap *heap, size_t block_size) {
    heap->page_size = kapasite_os_page_size();
    const uint64_t least = block_size + ALIGNMENT;
    const uint64_t usual = kapasite_min(kapasite_max(heap->used, LEAST_REGION), USUAL_REGION);
    const uint64_t roomy = kapasite_min(least * LARGE_BLOCKS_IN_REGION, LARGEST_REGION);
    kb_hole *hole = map_region(heap, kapasite_max(kapasite_max(usual, roomy), least));
    return hole != NULL ? hole : map_region(heap, least);
}

static void unmap_region(const kb_heap *heap, kb_hole *hole) {
    kapasite_os_unmap(page_below(heap, hole), size_of(&hole->header) + ALIGNMENT);
}

static heap_header *take_from_malloc(size_t size) {
    void *block = malloc(ALIGNMENT + size);
    if (block == NULL) {
        return NULL;
    }
    heap_header *header = header_at(block, ALIGNMENT - sizeof *header);
    header->size_and_flags = IS_FROM_MALLOC;
    return header;
}

static heap_header *take_from_region(kb_heap *heap, size_t size) {
    const size_t needed = block_size_for(size);
    kb_hole *hole = needed >= LEAST_PLACED_BY_PAGES ? find_dirty_hole(heap, needed) : NULL;
    const size_t offset = hole != NULL ? dirtiest_offset(heap, hole, needed) : 0;
    if (hole == NULL && (hole = find_hole(heap, needed)) == NULL &&
        (hole = add_region(heap, needed)) == NULL) {
        return NULL;
    }
    const page_range dirty = unfile_hole(heap, hole);
    heap_header *header = header_at(hole, (ptrdiff_t)offset);
    const size_t room = size_of(&hole->header) - offset, rest = room - needed;
    if (offset != 0) {
        file_hole(heap, &hole->header, offset, dirty);
    }
    const unsigned char *start = (unsigned char *)header;
    const bool is_fresh = range_size(dirty) == 0 || dirty.from > start + 2 * heap->page_size ||
                          dirty.to + heap->page_size < start + needed;
    set_size(header, rest >= LEAST_BLOCK ? needed : room, is_fresh ? IS_FRESH : 0);
    if (rest >= LEAST_BLOCK) {
        file_hole(heap, next_header(header), rest, dirty);
    }
    return header;
}

void *kb_heap_take(kb_heap *heap, size_t size) {
    lock_heap(heap);
    const bool is_small = !heap->is_for_threads && heap->used + size <= SMALL_HEAP;
    heap_header *header = is_small ? take_from_malloc(size) : take_from_region(heap, size);
    if (header != NULL) {
        ADD_TO(heap->used, size);
    }
    unlock_heap(heap);
    return header != NULL ? header + 1 : NULL;
}

bool kb_heap_block_is_fresh(const void *block) {
    return ((const heap_header *)block - 1)->size_and_flags & IS_FRESH;
}

/* Makes a hole of a block, whose pages within `touched` are dirty. */
static void join_holes(kb_heap *heap, heap_header *header, page_range touched) {
    heap_header *next = next_header(header);
    size_t size = size_of(header);
    if (next->size_and_flags & IS_HOLE) {
        const uint64_t fields = kapasite_min(size_of(next), sizeof(kb_hole));
        touched =
            hull_of(touched, (page_range){page_below(heap, next),
                                          page_above(heap, header_at(next, (ptrdiff_t)fields))});
        size += size_of(next);
        touched = hull_of(touched, unfile_hole(heap, (void *)next));
    }
    heap_header *previous = header_at(header, -(ptrdiff_t)header->previous_size);
    if (previous != header && (previous->size_and_flags & IS_HOLE)) {
        size += size_of(previous);
        touched = hull_of(touched, (page_range){page_below(heap, header),
                                                page_above(heap, (kb_hole *)(void *)header + 1)});
        touched = hull_of(touched, unfile_hole(heap, (void *)previous));
        header = previous;
    }
    file_hole(heap, header, size, touched);
}

void kb_heap_give_back(kb_heap *heap, void *block, size_t size) {
    heap_header *header = (heap_header *)block - 1;
    lock_heap(heap);
    ADD_TO(heap->used, -size);
    if (header->size_and_flags & IS_FROM_MALLOC) {
        free(header_at(block, -ALIGNMENT));
    } else {
        const size_t fading = heap->largest_freed - heap->largest_freed / 16;
        __atomic_store_n(&heap->largest_freed, size > fading ? size : fading, __ATOMIC_RELAXED);
        join_holes(heap, header,
                   (page_range){page_below(heap, header), page_above(heap, next_header(header))});
    }
    unlock_heap(heap);
}

size_t kb_heap_dirty_at_rest(const kb_heap *heap) {
    return (size_t)kapasite_max(kb_heap_used(heap) / 32, LEAST_DIRTY);
}

/* A large value is often freed to make room for another, which its pages would suit. */
size_t kb_heap_dirty_in_use(const kb_heap *heap, uint64_t spare, uint64_t used) {
    const uint64_t lenience = used / 7 - kapasite_min(used / 7, kb_heap_stranded(heap));
    const uint64_t allowance = kapasite_add_saturating(spare, lenience);
    const uint64_t largest = __atomic_load_n(&heap->largest_freed, __ATOMIC_RELAXED);
    const uint64_t own = kb_heap_used(heap);
    /* A few of its largest blocks, unless those are far more than it now holds. */
    const uint64_t blocks = kapasite_min(8 * largest, 2 * (own + largest) + SLIGHT_DIRTY);
    const uint64_t useful = kapasite_max(own / 4, blocks);
    return (size_t)kapasite_max(kb_heap_dirty_at_rest(heap), kapasite_min(useful, allowance));
}

/* New blocks are cut from the start of a hole, so its end is purged first. Meanwhile it passes for
 * a block, and no other thread uses it. */
static void purge_oldest(kb_heap *heap, size_t excess) {
    kb_hole *hole = heap->oldest_dirty;
    page_range dirty = unfile_hole(heap, hole);
    const size_t wanted = (size_t)kapasite_min(excess + LEAST_DIRTY / 2, MOST_PURGED_AT_ONCE);
    unsigned char *from =
        range_size(dirty) > wanted ? page_below(heap, dirty.to - wanted) : dirty.from;
    const bool unmaps = !heap->stays_mapped && from == dirty.from && fills_region(hole);
    set_size(&hole->header, size_of(&hole->header), IS_BEING_PURGED);
    heap->purges++;
    unlock_heap(heap);
    if (unmaps) {
        unmap_region(heap, hole);
    } else {
        kapasite_os_purge(from, (size_t)(dirty.to - from));
    }
    lock_heap(heap);
    heap->purges--;
    if (!unmaps) {
        dirty.to = from;
        join_holes(heap, &hole->header, dirty);
    }
}

void kb_heap_trim(kb_heap *heap, size_t kept) {
    if (kb_heap_dirty(heap) > kept) {
        lock_heap(heap);
        while (heap->dirty > kept) {
            purge_oldest(heap, heap->dirty - kept);
        }
        unlock_heap(heap);
    }
}

void kb_heap_lock_for_fork(kb_heap *heap) {
    for (lock_heap(heap); heap->purges != 0; lock_heap(heap)) {
        unlock_heap(heap);
        kapasite_thread_yield();
    }
}

/* The largest gaps come first, since they are the nearest to freeing a page. */
static void *find_block_after_gap(kb_heap *heap, bool (*may_move)(void *context, const void *block),
                                  void *context) {
    for (uint32_t rank = hole_class(8 * heap->page_size); rank-- > 0;) {
        kb_hole *hole = heap->holes[rank];
        for (int tried = 0; hole != NULL && tried < GAP_TRIES; tried++, hole = hole->next) {
            heap_header *next = next_header(&hole->header);
            if (size_of(next) != 0 && size_of(next) <= 16 * heap->page_size &&
                !(next->size_and_flags & IS_BEING_PURGED) && may_move(context, next + 1)) {
                return next + 1;
            }
        }
    }
    return NULL;
}

void *kb_heap_block_after_gap(kb_heap *heap, bool (*may_move)(void *context, const void *block),
                              void *context) {
    lock_heap(heap);
    void *block = heap->page_size != 0 ? find_block_after_gap(heap, may_move, context) : NULL;
    unlock_heap(heap);
    return block;
}

void kb_heap_drop_regions(kb_heap *heap) {
    for (uint32_t rank = 0; rank < KB_HOLE_CLASSES; rank++) {
        for (kb_hole *hole = heap->holes[rank], *next = NULL; hole != NULL; hole = next) {
            next = hole->next;
            if (fills_region(hole)) {
                unfile_hole(heap, hole);
                unmap_region(heap, hole);
            }
        }
    }
}
