#include "service/model/list.h"

typedef struct held_block {
    void *bytes;
    size_t size;
} held_block;

bool kk_array_cover(kk_array *array, size_t index, size_t element_size, kk_memory *memory) {
    while (array->capacity <= index) {
        const size_t used = array->capacity * element_size;
        if (!kk_array_grow(array, 0, element_size, memory)) {
            return false;
        }
        memset((unsigned char *)array->elements + used, 0, array->capacity * element_size - used);
    }
    return true;
}

void *kk_region_take(kk_region *region, size_t count, size_t element_size) {
    if (count == 0 || !kk_region_is_sound(region)) {
        return NULL;
    }
    held_block *block = kk_list_append(&region->blocks, sizeof *block, &region->memory);
    if (block != NULL && count <= PTRDIFF_MAX / element_size) {
        block->size = count * element_size;
        block->bytes = kapasite_allocate(&region->memory.allocator, block->size);
    }
    if (block == NULL || block->bytes == NULL) {
        region->memory.status = KAPASITE_ERR_NO_MEMORY;
        return NULL;
    }
    return memset(block->bytes, 0, block->size);
}

void *kk_region_copy(kk_region *region, const void *elements, size_t count, size_t element_size) {
    void *copy = kk_region_take(region, count, element_size);
    return copy != NULL ? memcpy(copy, elements, count * element_size) : NULL;
}

void kk_region_release(kk_region *region) {
    const held_block *blocks = region->blocks.array.elements;
    for (size_t i = 0; i < region->blocks.count; i++) {
        kapasite_release(&region->memory.allocator, blocks[i].bytes, blocks[i].size);
    }
    kk_list_release(&region->blocks, sizeof *blocks, &region->memory);
}
