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

/* Between rows, sets the schedule's clock. `time` is its reading, or a little less. */
void kk_world_set_speed(kk_world *world, uint64_t time, uint64_t speed);

/* Fills the pools before time 0, by running for `turns` with the schedule's clock stopped. Only the
 * last `with_all` of them have all the traffic. Before that, a request is sent only if it could
 * still be there at the end, so slow jobs fill their pools without the cost of quick pages. */
void kk_world_lead_in(kk_world *world, uint64_t turns, uint64_t with_all);

#endif
