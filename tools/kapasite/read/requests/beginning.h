/* A log has long requests that arrived before it began, but not the short ones that came with them.
 * A replay from the first of those would open with a lull that never was. */
#ifndef COMMAND_READ_REQUESTS_BEGINNING_H
#define COMMAND_READ_REQUESTS_BEGINNING_H

#include "read/requests/logs/request.h"

typedef struct timed_request {
    double start, duration; /* the duration may be NAN */
} timed_request;

typedef timed_request (*request_at)(const void *requests, size_t place);

/* How many of the requests, which are in order of arrival, a replay should leave out. They are
 * fewer than `count`, and the account gets a doubt if there are any. */
size_t count_before_beginning(const void *requests, size_t count, request_at at,
                              file_account *account);

#endif
