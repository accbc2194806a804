/* Replicas by their load, for balancing to the least busy in O(1). There is a ring for each load,
 * in the order of coming to it, and a load only ever moves by one. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_LOAD_ORDER_H
#define KAPASITE_SIM_SERVICE_PARTS_LOAD_ORDER_H

#include "core/list.h"

typedef struct kk_rank {
    struct kk_rank *before, *after; /* NULL while it is not ranked */
    size_t load;
} kk_rank;

typedef struct kk_load_order {
    kapasite_buffer rings; /* by load, the first kk_rank of each */
    size_t least;
} kk_load_order;

/* It stays out if there is no memory. */
void kk_load_order_add(kk_load_order *ranking, kk_rank *rank, kapasite_arena *memory);

/* O(the greatest load). */
void kk_load_order_remove(kk_load_order *ranking, kk_rank *rank);

/* Sets the load of one that is ranked. */
void kk_load_order_move(kk_load_order *ranking, kk_rank *rank, size_t load, kapasite_arena *memory);

/* NULL only if memory has run out. */
static inline kk_rank *kk_least_loaded(const kk_load_order *ranking) {
    kk_rank *const *rings = ranking->rings.elements;
    return ranking->least < ranking->rings.capacity ? rings[ranking->least] : NULL;
}

#endif
