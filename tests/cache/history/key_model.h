/* One key of a cache with no limits, written from the headers' rules alone. */
#ifndef KAPASITE_TESTS_KEY_MODEL_H
#define KAPASITE_TESTS_KEY_MODEL_H

#include "history.h"

/* Without padding, so that two can be compared as bytes. */
typedef struct key_model {
    int64_t now;
    value held;
    int64_t deadline;
    int64_t load, load_began;      /* of the current one */
    int64_t running[MOST_THREADS]; /* the loads that could finish, in order, and then zeros */
    int64_t failure_ends;
    int64_t written_since_failure; /* the cache may then have forgotten the failure */
} key_model;

/* Makes the call at time `now`. False if it could not have given its answer. */
bool model_call(key_model *key, const call *made, int64_t now);

#endif
