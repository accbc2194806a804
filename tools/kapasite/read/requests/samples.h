/* The durations in a file of measurements, as samples to draw from. */
#ifndef COMMAND_READ_REQUESTS_SAMPLES_H
#define COMMAND_READ_REQUESTS_SAMPLES_H

#include "read/requests/requests.h"

enum {
    /* Past this, and for a summary, the times are slices of the distribution with the same mean. */
    MOST_KEPT_TIMES = 1 << 20
};

typedef struct latency_samples {
    double *times; /* in seconds, each as likely as another */
    size_t count;
    double mean;          /* in seconds */
    file_account account; /* which has the number of requests that they stand for */
} latency_samples;

/* The samples must be freed whether or not these succeed. */
bool read_latencies(line_reader *lines, const file_hints *hints, latency_samples *samples,
                    problem *why);
bool read_latency_file(const char *path, const file_hints *hints, latency_samples *samples,
                       problem *why);
void free_latencies(latency_samples *samples);

#endif
