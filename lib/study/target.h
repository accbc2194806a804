/* Reads and checks a caller's sizing target. */
#ifndef KAPASITE_STUDY_TARGET_H
#define KAPASITE_STUDY_TARGET_H

#include "core/histogram.h"
#include "core/structs.h"

#include <kapasite/pool_sizing.h>

/* Copies and checks `given`, and fills in its defaults. */
kapasite_fault kk_target_read(kk_pool_target *target, const kk_pool_target *given);

/* The share of its requests on which a target turns: 1% for a p99. 1 for a mean or a maximum. */
static inline double kk_deciding_share(const kk_pool_target *target) {
    return (target->flags & KK_TARGET_MEAN) != 0 || target->quantile == 1 ? 1
                                                                          : 1 - target->quantile;
}

/* The mean or quantile that the target is about. */
double kk_target_time(const kk_pool_target *target, const kapasite_histogram *times);

#endif
