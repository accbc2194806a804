#include "service/model/list.h"

typedef struct arena_block {
    void *bytes;
    size_t size;
} arena_block;

void *kk_arena_take(kk_arena *arena, size_t count, size_t element_size) {
    if (count == 0 || !kk_arena_is_sound(arena)) {
        return NULL;
    }
    arena_block *block = kk_list_append(&arena->blocks, sizeof *block, &arena->memory);
    if (block != NULL && count <= PTRDIFF_MAX / element_size) {
        block->size = count * element_size;
        block->bytes = kapasite_allocate(&arena->memory.allocator, block->size);
    }
    if (block == NULL || block->bytes == NULL) {
        arena->memory.status = KAPASITE_ERR_NO_MEMORY;
        return NULL;
    }
    return memset(block->bytes, 0, block->size);
}

void *kk_arena_copy(kk_arena *arena, const void *elements, size_t count, size_t element_size) {
    void *copy = kk_arena_take(arena, count, element_size);
    return copy != NULL ? memcpy(copy, elements, count * element_size) : NULL;
}

void kk_arena_release(kk_arena *arena) {
    const arena_block *blocks = arena->blocks.array.elements;
    for (size_t i = 0; i < arena->blocks.count; i++) {
        kapasite_release(&arena->memory.allocator, blocks[i].bytes, blocks[i].size);
    }
    kk_list_release(&arena->blocks, sizeof *blocks, &arena->memory);
}
