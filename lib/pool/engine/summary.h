/* Turns the engine's measurements into the public figures. */
#ifndef KAPASITE_POOL_SUMMARY_H
#define KAPASITE_POOL_SUMMARY_H

#include "pool/engine/engine.h"
#include "sim/figures.h"

/* The figures of the latest row. */
kk_pool_summary kk_summarize_row(const kk_engine *engine);

/* The figures of all rows since the warm-up. */
kk_pool_summary kk_summarize_run(const kk_engine *engine);

/* Checks its arguments as the public functions do. */
kapasite_status kk_span_quantile(const kk_span *span, uint32_t measure, double share, double *out);

#endif
