/* A growing array of elements of one size. */
#ifndef KAPASITE_SERVICE_LIST_H
#define KAPASITE_SERVICE_LIST_H

#include "sim/memory.h"

#include <string.h>

typedef struct kk_list {
    kk_array array;
    size_t count;
} kk_list;

/* One more element, zeroed; or NULL, with the failure in `memory`. The others may move. */
static inline void *kk_list_append(kk_list *list, size_t element_size, kk_memory *memory) {
    if (list->count == list->array.capacity &&
        !kk_array_grow(&list->array, 0, element_size, memory)) {
        return NULL;
    }
    unsigned char *elements = list->array.elements;
    return memset(elements + list->count++ * element_size, 0, element_size);
}

static inline void kk_list_release(kk_list *list, size_t element_size, kk_memory *memory) {
    kk_array_release(&list->array, element_size, memory);
    list->count = 0;
}

/* Grows an array, with zeros, until it has an element `index`. */
bool kk_array_cover(kk_array *array, size_t index, size_t element_size, kk_memory *memory);

/* Blocks that are taken one by one, never move, and are all released together. */
typedef struct kk_region {
    kk_memory memory; /* with no cap */
    kk_list blocks;
} kk_region;

static inline kk_region kk_region_start(const kapasite_allocator *allocator) {
    return (kk_region){.memory = {*allocator, UINT64_MAX, KAPASITE_OK}};
}

/* Zeroed. NULL for a count of 0, and once the region has failed. */
void *kk_region_take(kk_region *region, size_t count, size_t element_size);

void *kk_region_copy(kk_region *region, const void *elements, size_t count, size_t element_size);

void kk_region_release(kk_region *region);

static inline bool kk_region_is_sound(const kk_region *region) {
    return region->memory.status == KAPASITE_OK;
}

#endif
