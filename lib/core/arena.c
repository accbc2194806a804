#include "core/arena.h"

#include "core/assert.h"

#include <string.h>

typedef union kapasite_arena_block {
    struct {
        union kapasite_arena_block *older, *newer;
        size_t size; /* with this header */
    };
    double alignment[4];
} kapasite_arena_block;

kapasite_arena kapasite_arena_capped(const kapasite_allocator *allocator, uint64_t cap) {
    return (kapasite_arena){.allocator = kapasite_allocator_or_default(allocator),
                            .spare_bytes = cap};
}

static void *fail_arena(kapasite_arena *arena, kapasite_status status) {
    arena->status = status;
    return NULL;
}

void *kapasite_arena_take_unzeroed(kapasite_arena *arena, size_t count, size_t size) {
    KAPASITE_ASSERT(size != 0);
    if (!kapasite_arena_ok(arena)) {
        return NULL;
    }
    if (count > (PTRDIFF_MAX - sizeof(kapasite_arena_block)) / size) {
        return fail_arena(arena, KAPASITE_ERR_NO_MEMORY);
    }
    const size_t whole = sizeof(kapasite_arena_block) + count * size;
    if (whole > arena->spare_bytes) {
        return fail_arena(arena, KAPASITE_ERR_LIMIT);
    }
    arena->is_calling_out = true;
    kapasite_arena_block *block = kapasite_allocate(&arena->allocator, whole);
    arena->is_calling_out = false;
    if (block == NULL) {
        return fail_arena(arena, KAPASITE_ERR_NO_MEMORY);
    }
    *block = (kapasite_arena_block){.older = arena->newest, .size = whole};
    if (arena->newest != NULL) {
        arena->newest->newer = block;
    }
    arena->newest = block;
    arena->spare_bytes -= whole;
    return block + 1;
}

void *kapasite_arena_take(kapasite_arena *arena, size_t count, size_t size) {
    void *items = kapasite_arena_take_unzeroed(arena, count, size);
    return items != NULL ? memset(items, 0, count * size) : NULL;
}

void *kapasite_arena_copy(kapasite_arena *arena, const void *items, size_t count, size_t size) {
    if (items == NULL) {
        return NULL;
    }
    void *copy = kapasite_arena_take_unzeroed(arena, count, size);
    return copy != NULL ? memcpy(copy, items, count * size) : NULL;
}

void kapasite_arena_give_back(kapasite_arena *arena, void *items) {
    if (items == NULL) {
        return;
    }
    kapasite_arena_block *block = (kapasite_arena_block *)items - 1;
    if (block->older != NULL) {
        block->older->newer = block->newer;
    }
    if (block->newer != NULL) {
        block->newer->older = block->older;
    } else {
        KAPASITE_ASSERT(arena->newest == block);
        arena->newest = block->older;
    }
    arena->spare_bytes += block->size;
    arena->is_calling_out = true;
    kapasite_release(&arena->allocator, block, block->size);
    arena->is_calling_out = false;
}

/* Newest first: a handle is its arena's first block, and so can refuse a reentry to the end. */
void kapasite_arena_release(kapasite_arena *arena) {
    arena->is_calling_out = true;
    const kapasite_allocator allocator = arena->allocator;
    for (kapasite_arena_block *block = arena->newest, *older; block != NULL; block = older) {
        older = block->older;
        kapasite_release(&allocator, block, block->size);
    }
}
