/* Checks a model as a whole, and keeps what that finds out. It has room for the largest model, so
 * that a check needs no memory. */
#ifndef KAPASITE_MODEL_GRAPH_H
#define KAPASITE_MODEL_GRAPH_H

#include "model/model.h"

typedef struct kk_graph {
    uint16_t order[KK_MAX_PARTS]; /* the operations, each after all that it calls */

    /* By operation: */
    uint8_t height[KK_MAX_PARTS + 1];    /* the longest chain of calls below it */
    uint32_t attempts[KK_MAX_PARTS + 1]; /* the most that one attempt at it comes to */

    /* By pool: */
    uint16_t host[KK_MAX_PARTS + 1];          /* the pool at the end of its chain of `per` */
    uint32_t most_replicas[KK_MAX_PARTS + 1]; /* that a host is ever to have */
    /* Whether a host needs as many again, since new ones start while old ones finish. */
    bool replaces_replicas[KK_MAX_PARTS + 1];
    bool crashes[KK_MAX_PARTS + 1];

    uint32_t most_attempts; /* of one request */
    bool may_deadlock;      /* false is sure */
} kk_graph;

/* The graph is whole only if there is no fault. `model` may be NULL. */
kk_refusal kk_graph_build(kk_graph *graph, const kk_service *model);

/* What kk_service_change_read() leaves: that the target exists, and takes this kind of change. */
kapasite_fault kk_change_target_check(const kk_service *model, const kk_service_change *change);

/* How many replicas a pool can come to, or a cache with `per` set to it. */
static inline uint32_t kk_places_of(const kk_graph *graph, uint32_t pool) {
    const uint32_t host = graph->host[pool];
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): every pool has a checked host */
    return graph->most_replicas[host] * (graph->replaces_replicas[host] ? 2 : 1);
}

#endif
