/* Which metric has the requests, and which of its series. */
#ifndef COMMAND_READ_REQUESTS_METRICS_CHOICE_H
#define COMMAND_READ_REQUESTS_METRICS_CHOICE_H

#include "read/requests/metrics/store.h"

bool choose_family(const metric_store *store, size_t *chosen, problem *why);

/* A request counts once: on the server's side, in one scope, and not as a connection. */
bool choose_series(metric_store *store, size_t family, problem *why);

/* Whether a series' first values count, beside their increases. One that appears later is a new
 * pod's, and began at 0. */
bool counts_first(const metric_store *store, const metric_series *series);

#endif
