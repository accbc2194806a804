/* Lays a model out for a run. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_LAYOUT_H
#define KAPASITE_SIM_SERVICE_ENGINE_LAYOUT_H

#include "sim/service/engine/world.h"

/* Copies and checks `given`, and fills in its defaults. What a study is to choose may be anything.
 */
kapasite_fault kk_service_config_read(kk_service_config *config, const kk_service_config *given,
                                      bool is_length_open, bool is_warmup_open);

/* The model and its plan must outlast the world. A change of kind 0 is left out. NULL if out of
 * memory. */
kk_world *kk_world_create(const kk_service *model, const kk_plan *plan,
                          const kk_service_config *config);

void kk_world_destroy(kk_world *world);

#endif
