/* Which failed requests count in a model's times. A quick one skipped the work, and would flatter
 * the service. A slow one, such as a timeout, held its worker, and a few can be most of the load.
 */
#ifndef KAPASITE_FIT_FAILURES_H
#define KAPASITE_FIT_FAILURES_H

#include "fit/base/tally.h"

#include <math.h>

enum {
    KK_SLOW_FAILURE_RATIO = 3, /* few failures that strike at random are as far above the mean */
    KK_FEWEST_TO_KNOW_A_ROUTE = 5
};

/* The time past which a failure counts, given the successes of its route and of all routes. */
static inline double kk_slow_failure_time(const kk_moments *route, const kk_moments *all) {
    const kk_moments *usual = route->count >= KK_FEWEST_TO_KNOW_A_ROUTE ? route : all;
    return usual->count > 0 ? KK_SLOW_FAILURE_RATIO * kk_moments_mean(usual) : (double)INFINITY;
}

#endif
