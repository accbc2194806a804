/* Fits traces. Spans become visits. Stretches of those are found to hold connections or to use
 * caches. Then come the pools, the operations and their steps, and last the self-check, which
 * decides whether whole requests must be recorded. */
#ifndef KAPASITE_FIT_TRACES_H
#define KAPASITE_FIT_TRACES_H

#include "fit/log.h"
#include "fit/spans/pools.h"

/* The spans are joined, and the log, which may be empty, has ended. */
bool kk_traces_make_model(kk_span_set *set, const kk_known_workers *known, kk_log_fit *log);

#endif
