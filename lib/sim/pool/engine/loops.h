/* The three inner loops that can take a pool through a slice of time. */
#ifndef KAPASITE_SIM_POOL_ENGINE_LOOPS_H
#define KAPASITE_SIM_POOL_ENGINE_LOOPS_H

#include "sim/pool/engine/state.h"

/* From step 4 of this boundary to step 2 of boundary `stop`, or until memory runs out. */
void kk_run_boundaries(kk_engine *engine, uint64_t stop);

/* The same for the reference model, which visits every turn. */
void kk_run_reference_turns(kk_engine *engine, uint64_t stop);

/* A faster way for the commonest pool: open arrivals, one endless queue served oldest first, and
 * one step that takes any time, be it the work or the call.
 *
 * The first says how far that way should go from the end of boundary `now`, no further than `stop`.
 * It gives `now` if the pool is not of that kind, or the stretch would be too short to repay its
 * start and end. The second goes to just before boundary `stop`, and leaves exactly what the steps
 * of each boundary would have left. */
uint64_t kk_one_queue_reach(const kk_engine *engine, uint64_t now, uint64_t stop);
void kk_run_one_queue(kk_engine *engine, uint64_t stop);

#endif
