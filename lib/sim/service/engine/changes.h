/* The schedule of changes, and what each does to a running service. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_CHANGES_H
#define KAPASITE_SIM_SERVICE_ENGINE_CHANGES_H

#include "sim/service/engine/world.h"

/* `change` is checked. A failure changes nothing. */
bool kk_world_schedule(kk_world *world, const kk_service_change *change);

void kk_apply_next_change(kk_world *world);

/* Brings a pool's replicas into line with its settings. A failure shows in the arena. */
void kk_pool_refit(kk_world *world, kk_live_pool *pool);

/* Puts so many of its replicas in service. */
void kk_pool_set_count(kk_world *world, kk_live_pool *pool, uint32_t count);

/* Brings its `total` up to now; see KK_LONGEST_SLICE. */
void kk_pool_integrate(kk_live_pool *pool, uint64_t now);

#endif
