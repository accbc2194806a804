/* The schedule of changes, and what each does to a running service. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_CHANGES_H
#define KAPASITE_SIM_SERVICE_ENGINE_CHANGES_H

#include "sim/service/engine/world.h"

/* `change` is checked. A failure changes nothing. */
bool kk_world_schedule(kk_world *world, const kk_service_change *change);

void kk_apply_next_change(kk_world *world);

#endif
