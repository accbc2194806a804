/* A worker is held a little longer than its root span lasts: it reads the request, and sends the
 * answer and the spans. Near its limit a pool feels even a millisecond of that. A log of the same
 * run shows how much it is. */
#ifndef KAPASITE_FIT_OVERHEAD_H
#define KAPASITE_FIT_OVERHEAD_H

#include "fit/log.h"
#include "fit/visits.h"

/* Adds the overhead to the requests' operations, or flags the log as of another run. Uses up the
 * log, which has ended. */
bool kk_add_overhead(kk_log_fit *log, const kk_visits *visits, kk_fitted *model);

#endif
