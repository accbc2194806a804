/* Growable arrays under one cap. A failure sticks, as a stream's error does: the containers refuse
 * what does not fit, and the engine looks once a boundary, not after each push. */
#ifndef KAPASITE_SIM_MEMORY_H
#define KAPASITE_SIM_MEMORY_H

#include "core/allocator.h"

typedef struct kk_memory {
    kapasite_allocator allocator;
    uint64_t spare_bytes; /* under the cap */
    kapasite_status status;
} kk_memory;

typedef struct kk_array {
    void *elements;
    size_t capacity; /* 0, or a power of two */
} kk_array;

/* Doubles an array whose first element is at `first` and wraps round, and moves that element to
 * index 0. The cap covers the moment when both copies exist. */
bool kk_array_grow(kk_array *array, size_t first, size_t element_size, kk_memory *memory);

void kk_array_release(kk_array *array, size_t element_size, kk_memory *memory);

#endif
