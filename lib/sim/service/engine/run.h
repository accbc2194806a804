/* Takes a run through its events, a row at a time. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_RUN_H
#define KAPASITE_SIM_SERVICE_ENGINE_RUN_H

#include "sim/service/engine/world.h"

/* Runs a row of up to `turns`, which also ends where the warm-up or the run does. The run has not
 * ended. */
void kk_world_run_row(kk_world *world, uint64_t turns);

/* The same in three parts, for a look at the gauges within a row. The first returns where the row
 * must end at the latest. */
uint64_t kk_world_open_row(kk_world *world);
void kk_world_advance(kk_world *world, uint64_t until);
void kk_world_close_row(kk_world *world);

#endif
