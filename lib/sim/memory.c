#include "sim/memory.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 8
};

static void *take(kk_memory *memory, uint64_t size) {
    if (memory->status != KAPASITE_OK) {
        return NULL;
    }
    if (size > memory->spare_bytes) {
        memory->status = KAPASITE_ERR_LIMIT;
        return NULL;
    }
    void *block = size <= PTRDIFF_MAX ? kapasite_allocate(&memory->allocator, (size_t)size) : NULL;
    if (block == NULL) {
        memory->status = KAPASITE_ERR_NO_MEMORY;
        return NULL;
    }
    memory->spare_bytes -= size;
    return block;
}

bool kk_array_grow(kk_array *array, size_t first, size_t element_size, kk_memory *memory) {
    const size_t capacity = array->capacity == 0 ? FIRST_CAPACITY : 2 * array->capacity;
    unsigned char *grown = take(memory, (uint64_t)capacity * element_size);
    if (grown == NULL) {
        return false;
    }
    if (array->capacity != 0) {
        const unsigned char *old = array->elements;
        const size_t wrapped = first * element_size, size = array->capacity * element_size;
        memcpy(grown, old + wrapped, size - wrapped);
        memcpy(grown + (size - wrapped), old, wrapped);
    }
    kk_array_release(array, element_size, memory);
    *array = (kk_array){grown, capacity};
    return true;
}

void kk_array_release(kk_array *array, size_t element_size, kk_memory *memory) {
    const size_t size = array->capacity * element_size;
    kapasite_release(&memory->allocator, array->elements, size);
    memory->spare_bytes += size;
    *array = (kk_array){NULL, 0};
}
