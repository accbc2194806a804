/* Tells a study of the requests that are unfinished when a run ends. */
#ifndef KAPASITE_SIM_POOL_ENGINE_OVERDUE_H
#define KAPASITE_SIM_POOL_ENGINE_OVERDUE_H

#include "sim/pool/engine/engine.h"

/* Shows each to the engine's watches, with its time so far. */
void kk_show_overdue(const kk_engine *engine);

/* The requests that a LIFO queue has passed over since before `turn`. */
uint64_t kk_count_starved(const kk_engine *engine, uint64_t turn);

#endif
