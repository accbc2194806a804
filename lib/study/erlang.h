/* Erlang's formulas for the M/M/c queue: exact where a model is one, and else a first guess. */
#ifndef KAPASITE_STUDY_ERLANG_H
#define KAPASITE_STUDY_ERLANG_H

#include <kapasite/pool_sizing.h>

typedef struct kk_erlang_queue {
    double load;    /* servers held on average */
    double servers; /* a whole number above the load, or 0 for no limit */
    double service; /* the mean time */
} kk_erlang_queue;

/* The chance that an arrival waits. O(the root of the load). */
double kk_erlang_c(double load, double servers);

/* The mean or quantile that the target is about. */
double kk_erlang_time(kk_erlang_queue queue, const kk_pool_target *target);

#endif
