/* The reference model: the rules behind the published measurements, which never change. It has a
 * loop of its own, and shares only the engine's containers and meters. */
#ifndef KAPASITE_SIM_POOL_ENGINE_REFERENCE_H
#define KAPASITE_SIM_POOL_ENGINE_REFERENCE_H

#include "sim/pool/engine/state.h"

/* As kk_run_boundaries(), visiting every turn. */
void kk_run_reference_turns(kk_engine *engine, uint64_t stop);

#endif
