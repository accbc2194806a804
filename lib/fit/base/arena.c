#include "fit/base/arena.h"

#include <string.h>

typedef union kk_arena_block {
    struct {
        union kk_arena_block *older, *newer;
        size_t size;
    };
    double alignment[4];
} kk_arena_block;

static void *take_unzeroed(kk_arena *arena, size_t count, size_t size) {
    if (count > (SIZE_MAX - sizeof(kk_arena_block)) / size) {
        return NULL;
    }
    const size_t whole = sizeof(kk_arena_block) + count * size;
    arena->is_calling_out = true;
    kk_arena_block *block = kapasite_allocate(&arena->allocator, whole);
    arena->is_calling_out = false;
    if (block == NULL) {
        return NULL;
    }
    *block = (kk_arena_block){.older = arena->newest, .size = whole};
    if (arena->newest != NULL) {
        arena->newest->newer = block;
    }
    arena->newest = block;
    return block + 1;
}

void *kk_arena_take(kk_arena *arena, size_t count, size_t size) {
    void *items = take_unzeroed(arena, count, size);
    return items != NULL ? memset(items, 0, count * size) : NULL;
}

void kk_arena_give_back(kk_arena *arena, void *items) {
    if (items == NULL) {
        return;
    }
    kk_arena_block *block = (kk_arena_block *)items - 1;
    if (block->older != NULL) {
        block->older->newer = block->newer;
    }
    *(block->newer != NULL ? &block->newer->older : &arena->newest) = block->older;
    arena->is_calling_out = true;
    kapasite_release(&arena->allocator, block, block->size);
    arena->is_calling_out = false;
}

void kk_arena_empty(kk_arena *arena) {
    while (arena->newest != NULL) {
        kk_arena_block *block = arena->newest;
        arena->newest = block->older;
        kapasite_release(&arena->allocator, block, block->size);
    }
}

bool kk_arena_grow(kk_arena *arena, void *items, size_t *capacity, size_t needed, size_t size,
                   bool is_zeroed) {
    const size_t roomy = needed + needed / 2 + 2;
    void *grown = is_zeroed ? kk_arena_take(arena, roomy, size) : take_unzeroed(arena, roomy, size);
    if (grown == NULL) {
        return false;
    }
    void *old = NULL;
    memcpy((void *)&old, items, sizeof old);
    if (old != NULL) {
        memcpy(grown, old, *capacity * size);
    }
    kk_arena_give_back(arena, old);
    memcpy(items, (const void *)&grown, sizeof grown);
    *capacity = roomy;
    return true;
}
