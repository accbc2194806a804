/* A faster way through time for the commonest pool: open arrivals, one endless queue served oldest
 * first, and one step that takes any time, be it the work or the call. */
#ifndef KAPASITE_SIM_POOL_ENGINE_ONE_QUEUE_H
#define KAPASITE_SIM_POOL_ENGINE_ONE_QUEUE_H

#include "sim/pool/engine/state.h"

/* Where a stint from the end of boundary `now` should stop, no later than `stop`. It is `now` if
 * the pool is not of that kind, or the stint would be too short to repay its start and end. */
uint64_t kk_one_queue_reach(const kk_engine *engine, uint64_t now, uint64_t stop);

/* To just before boundary `stop`, leaving exactly what the steps of each boundary would have. */
void kk_run_one_queue(kk_engine *engine, uint64_t stop);

#endif
