/* What every summary gives: how many requests took no longer than each of a few times.
 *
 * The requests between two such points form a bucket. They are spread through it with a density
 * that slopes as the buckets on either side suggest. Where the true mean is known, all the slopes
 * are then tilted together until the mean is that one, so no request leaves its bucket. */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_CURVE_H
#define COMMAND_READ_REQUESTS_SUMMARY_CURVE_H

#include "read/requests/logs/request.h"
#include "read/requests/summary/bins.h"

enum {
    MOST_CURVE_POINTS = 1000000
};

typedef struct curve_point {
    double time; /* may be infinite */
    double rank; /* the requests that took no longer */
} curve_point;

/* Times are in the file's own unit. */
typedef struct curve {
    curve_point *points; /* in any order */
    size_t count, capacity;
    double total;    /* of requests, or 0 for as many as the highest rank */
    double mean;     /* 0 if unknown */
    double failed;   /* the share of the requests that did */
    bool is_reached; /* the points are percentiles, which a request took, and not bounds */
} curve;

bool curve_add(curve *shape, double time, double rank, problem *why);

/* Puts the points in order of time. */
void curve_sort(curve *shape);

/* Puts them in order of rank, and lifts any time that rounding has left below an earlier one. */
void curve_level(curve *shape);

/* Frees its points, and leaves it all zeros. */
void curve_clear(curve *shape);

/* Sends the curves of one file, and keeps what they leave unknown. */
typedef struct curve_sender {
    request_sink *sink;
    time_bins *lows, *highs;                 /* each bucket's requests, at its two ends */
    double past_last, without_mean, at_odds; /* requests */
} curve_sender;

/* The account must have its format and field. `own` is the file's unit, or NULL. The sender must be
 * closed whether or not this succeeds. */
bool sender_open(curve_sender *sender, request_sink *sink, const unit *own, problem *why);
bool sender_send(curve_sender *sender, curve *shape, problem *why);

/* Gives the account its brackets and doubts. */
void sender_close(curve_sender *sender);

/* All three, for a file with one curve. */
bool send_curve(request_sink *sink, curve *shape, const unit *own, problem *why);

#endif
