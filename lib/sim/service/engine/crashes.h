/* What becomes of the attempts in a replica that crashes, or that stops hanging. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_CRASHES_H
#define KAPASITE_SIM_SERVICE_ENGINE_CRASHES_H

#include "sim/service/engine/world.h"

/* Fails every attempt at a replica that is down. The calls that they made run on, abandoned.
 * O(tasks). */
void kk_fail_attempts_in_crashed(kk_world *world);

/* Lets all that waited for the replica's hang go on. */
void kk_resume_after_hang(kk_world *world, kk_replica *replica);

#endif
