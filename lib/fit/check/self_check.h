/* A fit's check of itself, which is the check of fit_check.h on the fit's own requests. */
#ifndef KAPASITE_FIT_CHECK_SELF_CHECK_H
#define KAPASITE_FIT_CHECK_SELF_CHECK_H

#include "fit/result/fitted.h"

/* Replays the requests through the fitted service, with no limits, and fills in `self_check`. Their
 * kinds are operations, and their durations have no waits. It does nothing in an unchecked fit. */
bool kk_self_check(kk_fitted *fitted, const kk_timed *requests, size_t count);

/* The largest error that fails the self-check, with its sign; 0 if it passes. */
double kk_error_of_self_check(const kk_comparison *comparison);

/* True also if there has been none. */
bool kk_passes_self_check(const kk_fitted *fitted);

/* The largest judged error of those that enough requests stand behind, chance or not. The p99 of a
 * small sample counts half. */
double kk_plain_error(const kk_comparison *comparison);

#endif
