/* When the requests in a file of measurements arrived. */
#ifndef COMMAND_READ_REQUESTS_ARRIVALS_H
#define COMMAND_READ_REQUESTS_ARRIVALS_H

#include "read/requests/logs/request.h"

enum {
    MOST_ARRIVALS = 20000000
};

typedef struct arrival_times {
    double *times; /* in seconds from the first, in order */
    uint32_t *kinds;
    size_t count;
    file_account account;
} arrival_times;

/* Gives a request its kind, or returns false to leave it out. */
typedef bool (*arrival_sorter)(const request *logged, void *context, uint32_t *kind);

/* The file needs no durations. The arrivals must be freed whether or not this succeeds. */
bool read_arrival_file(const char *path, const file_hints *hints, arrival_sorter sort,
                       void *context, arrival_times *arrivals, problem *why);
void free_arrivals(arrival_times *arrivals);

#endif
