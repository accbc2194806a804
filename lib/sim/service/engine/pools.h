/* A live pool's limits and spells, and what it has offered over time. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_POOLS_H
#define KAPASITE_SIM_SERVICE_ENGINE_POOLS_H

#include "sim/service/engine/world.h"

/* Brings its replicas into line with its settings and outages. A failure shows in the arena. */
void kk_pool_refit(kk_world *world, kk_live_pool *pool);

/* At the start of the run. Each replica's periods have a phase of their own. */
void kk_pool_start_quotas(const kk_world *world, kk_live_pool *pool);

/* Brings its `total` up to now; see KK_LONGEST_SLICE. */
void kk_pool_integrate(kk_live_pool *pool, uint64_t now);

/* Comes before any change to its limits, or to its counts of replicas. */
void kk_pool_note_change(kk_live_pool *pool, uint64_t now);

/* Begins or ends a slow spell, in the pool's own slowness or in that of one of its replicas. */
void kk_change_slowness(kk_live_pool *pool, kk_slowness *slowness, double factor, bool is_end);

#endif
