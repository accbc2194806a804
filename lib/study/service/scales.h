/* Weighs variants of a service by arithmetic, for kk_subject::weigh. It works on a draft of its
 * own, so it serves one thread. */
#ifndef KAPASITE_STUDY_SERVICE_SCALES_H
#define KAPASITE_STUDY_SERVICE_SCALES_H

#include "sim/service/flows.h"
#include "study/service/variant.h"

typedef struct kk_scales {
    const kk_service *model;
    kk_service *draft; /* the variant last weighed */
    kk_flows flows;    /* its flows */
    uint32_t *changes; /* their ids, in the order that they apply */
    bool is_down;      /* a pool is in an outage that never ends */
} kk_scales;

/* A failure shows in the arena. The caller destroys the draft. */
kk_scales kk_scales_start(const kk_service *model, const kk_plan *plan, kapasite_arena *arena);

/* A spell with no end is the new normal, so it counts as a setting. */
kk_event kk_event_of_change(const kk_service_change *change);

kk_demand kk_weigh_service(kk_scales *scales, kk_variant variant, uint64_t turn, kk_load *loads);

/* One pool's KK_LIMITS_OF_POOL loads, from the flows. */
void kk_loads_of_pool(const kk_flows *flows, uint32_t id, kk_load *loads);

#endif
