/* Passes each pool's visits through a station, which finds their waits for a worker. */
#ifndef KAPASITE_FIT_WAITS_H
#define KAPASITE_FIT_WAITS_H

#include "fit/model.h"
#include "fit/visits.h"

/* The model has its pools, with their workers where those are known, and each visit has its pool's
 * id. Fills in the visits' waits and the pools' findings. */
bool kk_find_waits(const kk_span_set *set, kk_visits *visits, uint64_t front_workers,
                   kk_fitted *model);

#endif
