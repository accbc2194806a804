/* Any number of weighted times, in a fixed space. Times within 0.2% of one another share a bin and
 * become their mean, so the mean of them all is kept exactly. */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_BINS_H
#define COMMAND_READ_REQUESTS_SUMMARY_BINS_H

#include <stddef.h>

typedef struct time_bins time_bins;

/* The caller frees it with free(). */
time_bins *bins_new(void);

void bins_add(time_bins *bins, double seconds, double weight);

/* The least time that at least that share of the weight is no longer than. */
double bins_quantile(const time_bins *bins, double quantile);

/* Cuts the weight into `count` equal slices, and gives the mean of each, shortest first. */
void bins_slice(const time_bins *bins, double *means, size_t count);

#endif
