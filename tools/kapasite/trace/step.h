/* What one line of a trace does to a cache, whatever the trace's format. */
#ifndef COMMAND_TRACE_STEP_H
#define COMMAND_TRACE_STEP_H

#include "base/problem.h"

#include <kapasite/ttl_entry.h>

/* In a trace that has databases, each key starts with its database's number, in this many bytes. */
enum {
    DATABASE_BYTES = 2,
    MOST_DATABASES = 4096
};

/* Bounds on a trace's figures, which keep every sum inside 64 bits. */
#define MOST_TRACE_MILLISECONDS INT64_C(1000000000000000)
#define MOST_ITEM_BYTES (UINT64_C(1) << 36)
#define MOST_REPEATS 1000000000

typedef enum operation_kind {
    OP_READ,
    OP_WRITE,
    OP_APPEND,    /* a write that adds to a live entry's size */
    OP_INCREMENT, /* a write that leaves a live entry as it is */
    OP_SET_TTL,
    OP_DELETE,
    OP_FLUSH_DATABASE, /* its key is the database's number alone */
    OP_FLUSH_ALL
} operation_kind;

typedef struct operation {
    operation_kind kind;
    /* For a write, KB_PUT_IF_ABSENT, KB_PUT_IF_PRESENT and KB_PUT_KEEP_TTL. For OP_SET_TTL, bits of
     * kb_ttl_condition. */
    uint32_t conditions;
    span key;
    uint64_t key_bytes, value_bytes; /* as charged */
    int64_t ttl;                     /* in milliseconds, or KB_TTL_FOREVER; 0 or less is past */
} operation;

typedef struct trace_step {
    int64_t time; /* in milliseconds, from any origin */
    operation *operations;
    size_t count, capacity;
    uint64_t repeats;            /* how many times in a row they happen */
    span skipped;                /* the name of what the line did, if that is not modelled */
    bool is_skipped, is_invalid; /* invalid: the server would have answered with an error */
} trace_step;

void step_begin(trace_step *step, int64_t time);
void step_add(trace_step *step, operation added);
void step_skip(trace_step *step, span name);

/* Adds the operation that memcached, or a plain trace, calls `name`; or else skips the step.
 * `item` has its key, sizes and TTL. */
void step_add_named(trace_step *step, span name, operation item);

#endif
