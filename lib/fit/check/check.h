/* The handle of fit_check.h. */
#ifndef KAPASITE_FIT_CHECK_CHECK_H
#define KAPASITE_FIT_CHECK_CHECK_H

#include "fit/check/replay.h"

kapasite_status kk_run_check(kk_check *check, kk_study_options options);

#endif
