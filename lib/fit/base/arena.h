/* A fit's memory. The arena knows every block, and frees what is left when the fit ends, so a step
 * that runs out of memory just returns false. */
#ifndef KAPASITE_FIT_ARENA_H
#define KAPASITE_FIT_ARENA_H

#include "core/allocator.h"

typedef struct kk_arena {
    kapasite_allocator allocator;
    union kk_arena_block *newest;
    bool is_calling_out; /* the allocator is running */
} kk_arena;

/* `count` zeroed elements, or NULL. */
void *kk_arena_take(kk_arena *arena, size_t count, size_t size);

/* `items` may be NULL. */
void kk_arena_give_back(kk_arena *arena, void *items);

void kk_arena_empty(kk_arena *arena);

/* A growing array. All zeros is an empty one. */
#define KK_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* `items` is the address of the list's pointer. */
bool kk_arena_grow(kk_arena *arena, void *items, size_t *capacity, size_t needed, size_t size,
                   bool is_zeroed);

#define KK_MAKE_ROOM(arena, list, needed, is_zeroed)                                               \
    ((needed) <= (list).capacity || kk_arena_grow(arena, (void *)&(list).items, &(list).capacity,  \
                                                  needed, sizeof *(list).items, is_zeroed))

/* Each is false if memory runs out. In a list that only KK_RESERVE grows, room that was never used
 * is zero. KK_APPEND leaves it untouched, so that the system need not back it. */
#define KK_RESERVE(arena, list, needed) KK_MAKE_ROOM(arena, list, needed, true)
#define KK_APPEND(arena, list, value)                                                              \
    (KK_MAKE_ROOM(arena, list, (list).count + 1, false) &&                                         \
     ((list).items[(list).count++] = (value), true))

#endif
