/* A binary heap with the least key on top. It also serves as the fit's sort, since qsort may take
 * memory of its own, and orders equal keys differently from one C library to the next. */
#ifndef KAPASITE_FIT_HEAP_H
#define KAPASITE_FIT_HEAP_H

#include "core/list.h"

/* Of equal keys, the lesser value comes first. */
typedef struct kk_ranked {
    double key, value;
    uint32_t id, flags;
} kk_ranked;

typedef KAPASITE_LIST(kk_ranked) kk_ranking;

bool kk_ranking_push(kapasite_arena *arena, kk_ranking *heap, kk_ranked entry);

/* The heap is not empty. */
kk_ranked kk_ranking_pop(kk_ranking *heap);

/* For sorting ids by a key: of equal keys, the lesser id comes first. */
static inline bool kk_ranking_add(kapasite_arena *arena, kk_ranking *heap, double key, size_t id) {
    return kk_ranking_push(arena, heap, (kk_ranked){key, (double)id, (uint32_t)id, 0});
}

#endif
