/* When the requests in a file of measurements arrived: each one, or their rate over time. */
#ifndef COMMAND_READ_REQUESTS_ARRIVALS_H
#define COMMAND_READ_REQUESTS_ARRIVALS_H

#include "read/requests/request.h"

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

/* The file needs no durations. For a series of counts or rates, the requests are spread at random
 * between its points. The arrivals must be freed whether or not this succeeds. */
bool read_arrival_file(const char *path, const file_hints *hints, arrival_sorter sort,
                       void *context, arrival_times *arrivals, problem *why);
void free_arrivals(arrival_times *arrivals);

typedef struct rate_point {
    double time; /* in seconds from the first point */
    double rate; /* in requests a second */
} rate_point;

/* Straight lines join the points, and two at one time are a jump. */
typedef struct rate_series {
    rate_point *points;
    size_t count;
    file_account account;
} rate_series;

/* Reads Prometheus's range JSON, Grafana's CSV, or a table of times and rates or counts. The series
 * must be freed whether or not this succeeds. */
bool read_rate_file(const char *path, const file_hints *hints, rate_series *series, problem *why);
void free_rate_series(rate_series *series);

/* Puts the points in order, and adds up those of one time. Returns how many are left. */
size_t merge_rate_points(rate_point *points, size_t count);

typedef struct timed_request {
    double start, duration; /* the duration may be NAN */
} timed_request;

typedef timed_request (*request_at)(const void *requests, size_t place);

/* A log has long requests that arrived before it began, but not the short ones that came with them.
 * A replay from the first of those would open with a lull that never was. So this says how many of
 * the requests, which are in order of arrival, a replay should leave out. They are
 * fewer than `count`, and the account gets a doubt if there are any. */
size_t count_before_beginning(const void *requests, size_t count, request_at at,
                              file_account *account);

#endif
