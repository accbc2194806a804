/* Turns the engine's measurements into the public figures. */
#ifndef KAPASITE_SIM_POOL_ENGINE_SUMMARY_H
#define KAPASITE_SIM_POOL_ENGINE_SUMMARY_H

#include "sim/figures.h"
#include "sim/pool/engine/engine.h"

/* The figures of the latest row. */
kk_pool_summary kk_summarize_row(const kk_engine *engine);

/* The figures of all rows since the warm-up. */
kk_pool_summary kk_summarize_run(const kk_engine *engine);

/* Checks its arguments as the public functions do. */
kapasite_status kk_span_quantile(const kk_span *span, uint32_t measure, double share, double *out);

#endif
