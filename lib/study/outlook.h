/* What arithmetic says of a variant before any run: whether it can be steady, what it costs to
 * simulate, and how long it takes to forget its start.
 *
 * A queue at load r, whose arrivals and holds have squared coefficients of variation that add up to
 * v, wanders like a Brownian motion, and forgets where it was in about v / (1 - r)^2 arrivals. That
 * is 200 at 90% and 5,000 at 98%. The lengths here are multiples of that **memory**. */
#ifndef KAPASITE_STUDY_OUTLOOK_H
#define KAPASITE_STUDY_OUTLOOK_H

#include "study/study.h"

typedef struct kk_outlook {
    kk_variant variant;
    kk_demand demand; /* after the last change, as are the next three */
    double load;      /* of the fullest limit, over its capacity */
    bool is_over_capacity, is_surely_steady;
    bool has_queue;                          /* open arrivals wait at some limit */
    double cost_per_turn, attempts_per_turn; /* at the busiest point of the schedule */

    /* The turns that it takes for honest intervals. */
    double fill;        /* of warm-up, for the durations alone */
    double warmup;      /* of warm-up, for the queues as well */
    double span;        /* of each run, after its warm-up */
    double tail_span;   /* of all runs together, to see enough of the longest durations */
    double target_span; /* of each run, for enough requests past each target's quantile */
    /* Over capacity, until the waits have outgrown the timeouts; `fill` includes it. Before that,
     * requests succeed at a rate that cannot last. 0 if there is no such time, or a schedule. */
    double collapse;
} kk_outlook;

/* Leaves the loads after the last change in `study->loads`. */
kk_outlook kk_outlook_of(kk_study *study, kk_variant variant);

/* Of the latest batch's variant. A limit that is held while waiting for another, or by retries, is
 * fuller than arithmetic knows, so this also heeds the use that the runs measured. */
kk_outlook kk_outlook_in_hindsight(kk_study *study);

static inline double kk_fullness_of(const kk_load *load) {
    return load->capacity > 0 ? load->offered / load->capacity : 0;
}

/* The v above. */
static inline double kk_variability_at(const kk_load *load, const kk_demand *demand) {
    return (demand->is_paced ? 0 : 1) + kk_variability_of(load->hold);
}

/* The least whole capacity that the load does not veto. */
double kk_least_capacity(const kk_load *load, const kk_demand *demand);

/* Lists up to `most` indexes of the highest `values` that are not negative. Returns how many. */
size_t kk_highest_of(const double *values, size_t count, size_t *indexes, size_t most);

#endif
