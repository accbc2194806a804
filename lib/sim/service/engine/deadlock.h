/* Finds a deadlock, as service_sim.h defines it. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_DEADLOCK_H
#define KAPASITE_SIM_SERVICE_ENGINE_DEADLOCK_H

#include "sim/service/engine/world.h"

/* Marks the world and the pools, if there is one. O(tasks), for each link in a chain of waits. */
void kk_look_for_deadlock(kk_world *world);

#endif
