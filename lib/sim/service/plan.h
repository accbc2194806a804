/* What every run of a model shares, whatever its limits and rates: the graph, the endpoints of each
 * traffic, and the operations that each endpoint reaches. */
#ifndef KAPASITE_SIM_SERVICE_PLAN_H
#define KAPASITE_SIM_SERVICE_PLAN_H

#include "model/graph.h"

enum {
    KK_MOST_REACHED = 1 << 20
};

/* A stretch of one of the plan's lists. */
typedef struct kk_stretch {
    size_t first, count;
} kk_stretch;

typedef struct kk_plan {
    kk_graph graph;
    kapasite_arena arena;

    kk_stretch *mix_of;                /* by traffic */
    KAPASITE_LIST(kk_mix_entry) mixes; /* a traffic's weights add up to 1 */

    /* By operation. It is empty if that is no endpoint, or once there are KK_MOST_REACHED. */
    kk_stretch *reach_of;
    KAPASITE_LIST(uint32_t) reached; /* ids in rising order, the endpoint's own among them */
} kk_plan;

/* Checks the model. `out` receives NULL on failure. */
kapasite_status kk_plan_create(const kk_service *model, kk_plan **out);

void kk_plan_destroy(kk_plan *plan);

static inline const kk_mix_entry *kk_mix_at(const kk_plan *plan, size_t place) {
    return &plan->mixes.items[place];
}

static inline uint32_t kk_reached_at(const kk_plan *plan, size_t place) {
    return plan->reached.items[place];
}

/* The place in `reached` of an operation that the endpoint reaches. */
size_t kk_place_in_reach(const kk_plan *plan, uint32_t endpoint, uint32_t operation);

#endif
