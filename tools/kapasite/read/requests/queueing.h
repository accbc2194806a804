/* A logged time includes the wait for a worker. This finds the files in which that matters. */
#ifndef COMMAND_READ_REQUESTS_QUEUEING_H
#define COMMAND_READ_REQUESTS_QUEUEING_H

#include "read/requests/request.h"

#include <kapasite/fit.h>

typedef struct route_bytes {
    char bytes[4 * KK_FIT_MAX_NAME];
} route_bytes;

/* A request as the library takes it. Its route is in `buffer`. */
kk_fit_request as_fit_request(const request *taken, const file_account *account,
                              route_bytes *buffer);

/* A fit that only measures, and makes no model to be trusted. */
kk_fit *new_measuring_fit(void);

/* All zeros has seen nothing. */
typedef struct queue_watch {
    kk_fit *fit;
    uint64_t seen;
} queue_watch;

void watch_request(queue_watch *watch, const request *taken, const file_account *account);

/* Adds a doubt if the times rise with the requests in flight, and frees the watch. */
void end_watch(queue_watch *watch, file_account *account);

#endif
