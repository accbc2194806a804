/* Fits a log as it streams by. A log is in the order in which requests ended, so they wait in a
 * list of bounded size. Whenever that is full it is sorted, and the earliest are taken as a batch.
 */
#ifndef KAPASITE_FIT_LOG_H
#define KAPASITE_FIT_LOG_H

#include "core/names.h"
#include "fit/result/fitted.h"

typedef struct kk_logged_route {
    kk_times successes, failures;                    /* without waits and slow spells */
    double served_sum, served_squares, measured_sum; /* of the successes, with spells; and waits */
    double failures_measured_sum;
    kk_usual usual;
    double unserved;          /* the weight of successes that are known to have used no worker */
    uint64_t blocked, passed; /* successes with those flags */
    double gave_up; /* the weight of failures in the queue, which more workers would have served */
    double probes;  /* by weight */
    double lines, time_of_lines; /* with those that are still waiting */
    uint16_t flags;              /* that its name gives a request */
} kk_logged_route;

/* All zeros, with the first two, is an empty log. */
typedef struct kk_log_fit {
    kk_fitted *fitted;
    const kapasite_names *excluded;

    kapasite_names names, replicas;
    KAPASITE_LIST(kk_logged_route) routes; /* one for each name */
    KAPASITE_LIST(kk_timed) waiting;       /* a kind is a route */
    uint64_t added, taken, out_of_order;
    double latest_start;
    bool has_users; /* and not only probes */
    bool has_known_waits;

    kk_fitted_queue queue;
    kk_arrivals_seen arrivals;
    kk_spells spells;

    /* For the self-check: one request in 2^`stride`, without its wait. */
    KAPASITE_LIST(kk_timed) sample;
    uint64_t offered, stride;
} kk_log_fit;

bool kk_log_add(kk_log_fit *log, const kk_fit_request *request);

/* Takes the requests that are still waiting. */
bool kk_log_end(kk_log_fit *log);

/* After the end: makes the model, and checks it. */
bool kk_log_make_model(kk_log_fit *log);

#endif
