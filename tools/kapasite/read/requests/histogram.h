/* What every summary gives: how many requests took no longer than each of a few times.
 *
 * The requests between two such points form a bucket. They are spread through it with a density
 * that slopes as the buckets on either side suggest. Where the true mean is known, all the slopes
 * are then tilted together until the mean is that one, so no request leaves its bucket. */
#ifndef COMMAND_READ_REQUESTS_HISTOGRAM_H
#define COMMAND_READ_REQUESTS_HISTOGRAM_H

#include "read/requests/request.h"

enum {
    MOST_BUCKETS = 1000000
};

typedef struct histogram_point {
    double time; /* may be infinite */
    double rank; /* the requests that took no longer */
} histogram_point;

typedef struct histogram {
    histogram_point *points; /* in any order */
    size_t count, capacity;
    double total;    /* of requests, or 0 for as many as the highest rank */
    double mean;     /* 0 if unknown */
    double failed;   /* the share of the requests that did */
    bool is_even;    /* with no mean, its buckets have no slopes */
    bool is_reached; /* the points are percentiles, which a request took, and not bounds */
} histogram;

bool histogram_add(histogram *shape, double time, double rank, problem *why);

/* Notes a figure by its name, such as "avg", "max" or "p99", with a share for its rank. Any other
 * name is passed over. */
bool histogram_add_statistic(histogram *shape, slice name, double time, problem *why);

/* Turns such shares into ranks, and lifts any time that rounding has left below an earlier one. */
void histogram_count(histogram *shape, double total, double failed);

/* Puts the points in order of time. */
void histogram_sort(histogram *shape);

/* Frees its points, and leaves it all zeros. */
void histogram_clear(histogram *shape);

/* For a histogram in seconds: `count` times that are each as likely, shortest first. */
bool histogram_times(histogram *shape, double *times, size_t count, problem *why);

/* Any number of weighted times, in a fixed space. Times within 0.2% of one another share a bin and
 * become their mean, so the mean of them all is kept exactly. */
typedef struct time_bins time_bins;

/* The caller frees it with free(). */
time_bins *bins_new(void);

void bins_add(time_bins *bins, double seconds, double weight);

/* Cuts the weight into `count` equal slices, and gives the mean of each, shortest first. */
void bins_slice(const time_bins *bins, double *means, size_t count);

/* Sends the histograms of one file, whose account must have its field, and keeps what they leave
 * unknown. The caller sets the first two fields, and must close it. */
typedef struct histogram_sender {
    request_sink *sink;
    unit_evidence unit;
    time_bins *lows, *highs;                 /* each bucket's requests, at its two ends */
    double past_last, without_mean, at_odds; /* requests */
} histogram_sender;

bool sender_send(histogram_sender *sender, histogram *shape, problem *why);

/* Gives the account its brackets and doubts. */
void sender_close(histogram_sender *sender);

/* For a file with no buckets or percentiles: says what to use instead, and is always false. */
bool refuse_bare_mean(double mean, problem *why);

#endif
