/* Fits traces: from spans to visits, then pools, operations, and each operation's steps. */
#ifndef KAPASITE_FIT_TRACES_H
#define KAPASITE_FIT_TRACES_H

#include "fit/log.h"
#include "fit/spans.h"

typedef struct kk_known_pool {
    uint32_t name; /* one of the spans' texts */
    uint64_t workers;
} kk_known_pool;

typedef KAPASITE_LIST(kk_known_pool) kk_known_workers;

/* The spans are joined, and the log, which may be empty, has ended. */
bool kk_traces_make_model(const kk_span_set *set, const kk_known_workers *known, kk_log_fit *log,
                          kk_fitted *model);

#endif
