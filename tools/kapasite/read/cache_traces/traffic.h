/* A count of what a trace's steps hold. */
#ifndef COMMAND_READ_CACHE_TRACES_TRAFFIC_H
#define COMMAND_READ_CACHE_TRACES_TRAFFIC_H

#include "read/cache_traces/step.h"
#include "report/report.h"

/* Start with zeros. */
typedef struct traffic {
    bool has_started;
    int64_t origin; /* the first step's time */
    int64_t now;    /* from the origin */

    uint64_t by_kind[KB_OP_FLUSH_ALL + 1];
    uint64_t backward_times; /* steps that were earlier than one before them */
    uint64_t skipped;
    json_t *skipped_by_name; /* NULL until there is one */
} traffic;

void traffic_free(traffic *counts);

/* False for a step that no cache could take. */
bool traffic_count(traffic *counts, const trace_step *step, problem *why);

uint64_t traffic_writes(const traffic *counts);

/* Adds its facts and its keys to the report, and returns a record of those that are figures. */
json_t *describe_traffic(report *found, const traffic *counts);

#endif
