/* Replicas by their load, for balancing to the least busy in O(1). There is a ring for each load,
 * in the order of coming to it, and a load only ever moves by one. */
#ifndef KAPASITE_SERVICE_RANKING_H
#define KAPASITE_SERVICE_RANKING_H

#include "service/model/list.h"

typedef struct kk_rank {
    struct kk_rank *before, *after; /* NULL while it is not ranked */
    size_t load;
} kk_rank;

typedef struct kk_ranking {
    kk_array rings; /* by load, the first kk_rank of each */
    size_t least;
} kk_ranking;

/* It stays out if there is no memory. */
void kk_ranking_add(kk_ranking *ranking, kk_rank *rank, kk_memory *memory);

/* After this, only an addition makes `least` right again. */
void kk_ranking_remove(kk_ranking *ranking, kk_rank *rank);

/* Sets the load of one that is ranked. */
void kk_ranking_move(kk_ranking *ranking, kk_rank *rank, size_t load, kk_memory *memory);

/* NULL only if memory has run out. */
static inline kk_rank *kk_least_loaded(const kk_ranking *ranking) {
    kk_rank *const *rings = ranking->rings.elements;
    return ranking->least < ranking->rings.capacity ? rings[ranking->least] : NULL;
}

#endif
