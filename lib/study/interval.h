/* The 95% interval of a mean over runs. */
#ifndef KAPASITE_STUDY_INTERVAL_H
#define KAPASITE_STUDY_INTERVAL_H

#include "core/moments.h"

#include <kapasite/pool_study.h>

kk_interval kk_moments_interval(const kapasite_moments *moments);

/* Half the interval's width, as a share of its mean; 0 for a mean of 0. */
static inline double kk_margin_of(kk_interval interval) {
    return interval.mean > 0 ? (interval.high - interval.mean) / interval.mean : 0;
}

#endif
