/* The steps of one replica that slow each other down: work on shared cores or under a quota,
 * and any step under the universal scalability law.
 *
 * All work advances at one speed, and all waits at another. So each kind has a clock of its
 * progress, a step ends at a fixed point on that clock, and a change of speed touches no step. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_SHARING_H
#define KAPASITE_SIM_SERVICE_ENGINE_SHARING_H

#include "sim/service/engine/world.h"

void kk_begin_shared_step(kk_world *world, const kk_task *task, uint64_t length);

/* When a replica's alarm rings. Returns the task whose step has ended, or NULL if none has. */
kk_task *kk_end_shared_step(kk_world *world, kk_replica *replica, uint64_t stamp);

/* After a change to its pool's cores. */
void kk_reshare(kk_world *world, kk_replica *replica);

/* For a replica that has crashed. */
void kk_forget_shared_steps(kk_world *world, kk_replica *replica);

#endif
