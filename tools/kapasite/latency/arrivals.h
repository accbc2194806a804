/* When the requests in a file of measurements arrived. */
#ifndef COMMAND_LATENCY_ARRIVALS_H
#define COMMAND_LATENCY_ARRIVALS_H

#include "logs/request.h"

enum {
    MOST_ARRIVALS = 20000000
};

typedef struct arrival_times {
    double *times; /* in seconds from the first, in order */
    size_t count, capacity;
    file_account account;
} arrival_times;

/* The file needs no durations. The arrivals must be freed whether or not this succeeds. */
bool read_arrival_file(const char *path, const file_hints *hints, arrival_times *arrivals,
                       problem *why);
void free_arrivals(arrival_times *arrivals);

#endif
