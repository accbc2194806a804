/* Arrays that grow by doubling, in an arena. All zeros is an empty one. While one grows both copies
 * exist, and the arena's cap covers that moment. */
#ifndef KAPASITE_CORE_LIST_H
#define KAPASITE_CORE_LIST_H

#include "core/arena.h"

#define KAPASITE_LIST(type)                                                                        \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* `items` is the address of the array's pointer. The new capacity is a power of two. */
bool kapasite_grow(kapasite_arena *arena, void *items, size_t *capacity, size_t needed, size_t size,
                   bool is_zeroed);

#define KAPASITE_GROW_TO(arena, list, needed, is_zeroed)                                           \
    ((needed) <= (list).capacity || kapasite_grow(arena, (void *)&(list).items, &(list).capacity,  \
                                                  needed, sizeof *(list).items, is_zeroed))

/* Each is false if the arena fails. In a list that only KAPASITE_RESERVE grows, an element that was
 * never used is zero. KAPASITE_APPEND leaves it untouched, so that the system need not back it. */
#define KAPASITE_RESERVE(arena, list, needed) KAPASITE_GROW_TO(arena, list, needed, true)
#define KAPASITE_APPEND(arena, list, value)                                                        \
    (KAPASITE_GROW_TO(arena, list, (list).count + 1, false) &&                                     \
     ((list).items[(list).count++] = (value), true))

/* The storage of a container that knows its own elements' size, and may use it as a ring. */
typedef struct kapasite_buffer {
    void *elements;
    size_t capacity; /* 0, or a power of two */
} kapasite_buffer;

/* Doubles a buffer whose first element is at `first` and wraps round, and moves that one to 0. */
bool kapasite_buffer_grow(kapasite_buffer *buffer, size_t first, size_t size,
                          kapasite_arena *arena);

/* Grows a buffer, with zeros, until it has an element `index`. */
static inline bool kapasite_buffer_cover(kapasite_buffer *buffer, size_t index, size_t size,
                                         kapasite_arena *arena) {
    return index < buffer->capacity || kapasite_grow(arena, (void *)&buffer->elements,
                                                     &buffer->capacity, index + 1, size, true);
}

#endif
