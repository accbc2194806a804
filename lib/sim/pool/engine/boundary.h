/* The engine's inner loop: the steps of a boundary, and the jump to the next one that matters. */
#ifndef KAPASITE_SIM_POOL_ENGINE_BOUNDARY_H
#define KAPASITE_SIM_POOL_ENGINE_BOUNDARY_H

#include "sim/pool/engine/state.h"

/* From step 4 of this boundary to step 2 of boundary `stop`, or until memory runs out. */
void kk_run_boundaries(kk_engine *engine, uint64_t stop);

#endif
