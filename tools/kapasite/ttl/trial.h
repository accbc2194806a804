/* The same traffic, put through one cache for each policy. */
#ifndef COMMAND_TTL_TRIAL_H
#define COMMAND_TTL_TRIAL_H

#include "report/output.h"
#include "ttl/history.h"

typedef struct traffic_counts {
    uint64_t reads, writes, deletes, ttl_changes, flushes, skipped;
    uint64_t backward_times; /* steps that were earlier than one before them */
} traffic_counts;

typedef struct trial {
    const cache_settings *settings;
    size_t count;
    cache *caches[MOST_POLICIES];
    history histories[MOST_POLICIES];
    cache *original; /* with --refill, the cache as the trace had it: no limit, and its own TTLs */

    bool has_started;
    int64_t origin; /* the first step's time */
    int64_t now;    /* from the origin */

    int64_t row_length, row_end; /* row_end is KB_TTL_FOREVER if no series is wanted */
    bool rows_may_grow;

    traffic_counts traffic;
    json_t *skipped_by_name;
} trial;

void trial_open(trial *run, const cache_settings *settings, const output_settings *output,
                bool has_databases);
void trial_close(trial *run);

/* Moves every clock to a time on the trace's own. */
bool trial_advance(trial *run, int64_t time, problem *why);
bool trial_apply(trial *run, const trace_step *step, problem *why);

/* Ends with one more sweep, so that the last figures do not hang on where in a period it stops. */
void trial_finish(trial *run);

#endif
