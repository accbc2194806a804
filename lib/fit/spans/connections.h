/* Finds when a caller held a connection: from a wait for one to the last call that uses it, or from
 * the start of a transaction to its end. The wait is queueing, and the whole stretch holds one
 * worker of the callee's pool, with the statements as its own time. */
#ifndef KAPASITE_FIT_SPANS_CONNECTIONS_H
#define KAPASITE_FIT_SPANS_CONNECTIONS_H

#include "fit/spans/visits.h"

/* A pool in the caller keeps the callee's name. The callee's own pool then ends in "-service", and
 * another caller's in "-from-" and that caller's name. */
bool kk_find_connections(kk_visits *visits);

#endif
