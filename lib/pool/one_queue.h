#ifndef KAPASITE_POOL_ONE_QUEUE_H
#define KAPASITE_POOL_ONE_QUEUE_H

#include "pool/engine.h"

/* Whether kk_run_one_queue() can run the slice that starts now, in KK_PLAIN mode. */
bool kk_is_one_queue(const kk_engine *engine);

/* From the end of this boundary to just before boundary `stop`, which it returns. If memory runs
 * out, which only an arrival can cause, it returns that boundary instead. */
uint64_t kk_run_one_queue(kk_engine *engine, uint64_t stop);

#endif
