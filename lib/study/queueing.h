/* What queueing theory says of one limit: Erlang's formulas, which are exact for an M/M/c queue,
 * with Allen and Cunneen's correction for other holds and arrivals. */
#ifndef KAPASITE_STUDY_QUEUEING_H
#define KAPASITE_STUDY_QUEUEING_H

#include "study/study.h"

#include <math.h>

/* An attempt waits with probability `chance`: for `least`, and then an exponential time whose mean
 * is `scale`. */
typedef struct kk_wait {
    double chance, least, scale;
    double loss;   /* the share that is turned away, or whose caller gives up */
    double memory; /* how long the queue takes to forget where it was */
    double error;  /* a factor by which the shares may be off: 1 for M/M/c, and up to 2 */
} kk_wait;

/* The share of its capacity that a load asks for; 0 with no limit. */
static inline double kk_fullness_of(const kk_load *load) {
    return load->capacity > 0 ? load->offered / (load->capacity * load->most_replicas) : 0;
}

/* Part of what it is offered may fail, or be turned away, before it gets there. */
static inline bool kk_may_be_less(const kk_load *load) {
    return load->sure < load->offered * (1 - 1e-9) && isinf(load->room);
}

/* Whether `offered` is more than it can keep up with. Only clockwork can run at its capacity. */
bool kk_is_too_much(const kk_load *load, double offered);

/* `notable` is a wait that would matter, or 0. O(the root of the load). */
kk_wait kk_wait_at(const kk_load *load, double notable);

static inline double kk_mean_wait(const kk_wait *wait) {
    return wait->chance > 0 ? wait->chance * (wait->least + wait->scale) : 0;
}

/* The time of a target that has a formula. `load` is the workers' of that formula's pool. */
double kk_exact_time(const kk_load *load, kk_formula formula, const kk_service_target *target);

enum {
    KK_TAIL_POINTS = 48
};

/* A target's times if nothing waits. Point i stands for `shares[i]` of its requests. */
typedef struct kk_unhindered {
    double times[KK_TAIL_POINTS], shares[KK_TAIL_POINTS];
    double mean;
    double late;    /* the share that is past the limit even so */
    double at_most; /* the target's measure with its error, though that leaves half the slack */
    bool has_requests;
} kk_unhindered;

/* Sets the shares, and gives the quantile at which each point's time is to be taken. */
void kk_place_tail_points(kk_unhindered *times, const kk_service_target *target, double *quantiles);

/* The share of requests that a target lets be late. For arithmetic, a maximum is a high quantile.
 */
double kk_late_allowance(const kk_service_target *target);

/* What one visit to a queue adds to a target's measure, were its limit `limit`: to the share of
 * late requests, or to the mean time. */
double kk_added_by(const kk_wait *wait, const kk_service_target *target, const kk_unhindered *times,
                   double limit);

/* What all the queues together may add. It is above 0. */
double kk_slack_of(const kk_service_target *target, const kk_unhindered *times);

#endif
