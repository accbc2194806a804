#include "core/list.h"

#include "core/assert.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 4
};

static bool move_to_larger(kapasite_arena *arena, kapasite_buffer *buffer, size_t needed,
                           size_t first, size_t size) {
    KAPASITE_ASSERT(needed > buffer->capacity && first <= buffer->capacity);
    size_t capacity = FIRST_CAPACITY;
    while (capacity < needed) {
        capacity = capacity <= SIZE_MAX / 2 ? 2 * capacity : SIZE_MAX;
    }
    unsigned char *grown = kapasite_arena_take_unzeroed(arena, capacity, size);
    if (grown == NULL) {
        return false;
    }
    if (buffer->elements != NULL) {
        const unsigned char *old = buffer->elements;
        const size_t wrapped = first * size, used = buffer->capacity * size;
        memcpy(grown, old + wrapped, used - wrapped);
        memcpy(grown + (used - wrapped), old, wrapped);
    }
    kapasite_arena_give_back(arena, buffer->elements);
    *buffer = (kapasite_buffer){grown, capacity};
    return true;
}

bool kapasite_grow(kapasite_arena *arena, void *items, size_t *capacity, size_t needed, size_t size,
                   bool is_zeroed) {
    kapasite_buffer buffer = {.capacity = *capacity};
    memcpy((void *)&buffer.elements, items, sizeof buffer.elements);
    if (!move_to_larger(arena, &buffer, needed, 0, size)) {
        return false;
    }
    if (is_zeroed) {
        memset((unsigned char *)buffer.elements + *capacity * size, 0,
               (buffer.capacity - *capacity) * size);
    }
    memcpy(items, (const void *)&buffer.elements, sizeof buffer.elements);
    *capacity = buffer.capacity;
    return true;
}

bool kapasite_buffer_grow(kapasite_buffer *buffer, size_t first, size_t size,
                          kapasite_arena *arena) {
    return move_to_larger(arena, buffer, buffer->capacity + 1, first, size);
}
