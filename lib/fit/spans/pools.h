/* The pools of some traces, and what each one's visits show: its replicas, its waits for a worker,
 * its slow spells, and any queueing that is left. */
#ifndef KAPASITE_FIT_SPANS_POOLS_H
#define KAPASITE_FIT_SPANS_POOLS_H

#include "fit/result/fitted.h"
#include "fit/spans/visits.h"

typedef struct kk_known_pool {
    uint32_t
        name; /* one of the spans' texts; KAPASITE_NO_ID for the pool that requests arrive at */
    uint64_t workers;
} kk_known_pool;

typedef KAPASITE_LIST(kk_known_pool) kk_known_workers;

/* Adds the pools, gives each visit its pool's id, takes out the waits, and arranges the calls. */
bool kk_fit_pools(kk_visits *visits, const kk_known_workers *known, kk_fitted *fitted);

#endif
