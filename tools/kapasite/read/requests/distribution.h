/* How long a step takes, as typed: 20ms, exp:20ms, uniform:5ms..40ms, lognormal:p50=20ms,p99=200ms
 * or file:PATH. */
#ifndef COMMAND_READ_REQUESTS_DISTRIBUTION_H
#define COMMAND_READ_REQUESTS_DISTRIBUTION_H

#include "base/problem.h"

#include <kapasite/pool_duration.h>

typedef struct distribution {
    slice text;          /* empty if none was given */
    kk_duration seconds; /* a file's samples are not here */
    slice path;          /* of a file */
} distribution;

/* An option reader, into a distribution. */
bool read_distribution(slice value, void *field, problem *why);

/* "5ms..40ms" */
bool parse_time_range(slice text, double *from, double *to, problem *why);

/* "p99", "p99.9", "p999" or "median", as a number above 0 and up to 1. */
bool read_quantile_name(slice name, double *quantile);

#endif
