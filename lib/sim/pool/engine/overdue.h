/* Times are recorded as things end, so a pool that starves its requests would look quick. A request
 * that is unfinished, and already past a target's limit, is **overdue**: a miss, however it ends.
 */
#ifndef KAPASITE_SIM_POOL_ENGINE_OVERDUE_H
#define KAPASITE_SIM_POOL_ENGINE_OVERDUE_H

#include "sim/pool/engine/engine.h"

#include <kapasite/pool_sizing.h>

/* Adds each overdue request's time so far to `times`, and returns how many there are. */
uint64_t kk_add_overdue(kapasite_histogram *times, const kk_engine *engine,
                        const kk_pool_target *target);

/* The requests that a LIFO queue has passed over since before the middle of the measured turns. */
uint64_t kk_count_starved(const kk_engine *engine);

#endif
