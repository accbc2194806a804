/* A model draws each step by itself. Where a slow call goes with other slow ones, or with many,
 * that gives too narrow a spread and too low a p99. This finds such operations. */
#ifndef KAPASITE_FIT_SPREAD_H
#define KAPASITE_FIT_SPREAD_H

#include "fit/model.h"

/* Sets each operation's modelled deviation, and flags those that are far from the measured one. */
void kk_judge_spreads(kk_fitted *model);

#endif
