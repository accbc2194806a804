/* A logged time includes the wait for a worker. This finds the files in which that matters. */
#ifndef COMMAND_READ_REQUESTS_QUEUEING_H
#define COMMAND_READ_REQUESTS_QUEUEING_H

#include "read/requests/request.h"

#include <kapasite/fit.h>

/* Passes a request on to a fit. */
kapasite_status add_to_fit(kk_fit *fit, const request *taken, const file_account *account);

/* All zeros has seen nothing. */
typedef struct queue_watch {
    kk_fit *fit;
    uint64_t seen;
} queue_watch;

void watch_request(queue_watch *watch, const request *taken, const file_account *account);

/* Adds a doubt if the times rise with the requests in flight, and frees the watch. */
void end_watch(queue_watch *watch, file_account *account);

#endif
