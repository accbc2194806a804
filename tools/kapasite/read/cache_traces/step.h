/* What one line of a trace does to a cache, whatever the trace's format, and a count of that. */
#ifndef COMMAND_READ_CACHE_TRACES_STEP_H
#define COMMAND_READ_CACHE_TRACES_STEP_H

#include "base/memory.h"
#include "base/problem.h"

#include <kapasite/replay_trace.h>

#include <jansson.h>

/* A bound on a trace's times, which keeps every sum inside 64 bits. */
#define MOST_TRACE_MILLISECONDS INT64_C(1000000000000000)

typedef struct trace_step {
    int64_t time; /* in milliseconds, from any origin */
    kb_operation *operations;
    size_t count, capacity;
    uint64_t skips;  /* how many times the line did something that is not modelled */
    slice skipped;   /* the name of that */
    bool is_invalid; /* the server would have answered with an error */
} trace_step;

static inline void step_begin(trace_step *step, int64_t time) {
    step->time = time;
    step->count = 0;
    step->skips = 0;
    step->is_invalid = false;
}

/* The operation, for the caller to finish. It lasts until the next is added. */
static inline kb_operation *step_add(trace_step *step, uint32_t kind, slice key) {
    if (step->count == step->capacity) {
        step->operations =
            reserve(step->operations, &step->capacity, step->count + 1, sizeof(kb_operation));
    }
    kb_operation *added = &step->operations[step->count++];
    *added = (kb_operation){
        .kind = kind, .key = key.data, .key_size = key.size, .ttl = KB_TTL_FOREVER, .repeats = 1};
    return added;
}

/* The command gives the library only valid arguments, so a call can fail only at a limit. */
static inline kapasite_status checked(kapasite_status status) {
    if (status == KAPASITE_ERR_NO_MEMORY) {
        out_of_memory();
    }
    return status;
}

/* Start with zeros. */
typedef struct traffic {
    bool has_started;
    int64_t origin; /* the first step's time */
    int64_t now;    /* from the origin */

    uint64_t by_kind[KB_OP_FLUSH_ALL + 1];
    uint64_t steps;
    uint64_t backward_times; /* steps that were earlier than one before them */
    uint64_t late_steps;     /* those of them that were so by more than clocks and logs differ */
    uint64_t skipped;
    json_t *skipped_by_name; /* NULL until there is one; the owner releases it */
} traffic;

void traffic_count(traffic *counts, const trace_step *step);

#endif
