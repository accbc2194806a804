/* What the plain model is made of. */
#ifndef KAPASITE_TESTS_SERVICE_PLAIN_PARTS_H
#define KAPASITE_TESTS_SERVICE_PLAIN_PARTS_H

#include "sketch.h"

enum {
    MOST = 1 << 16,
    SHARED = REPLICAS /* in place of a replica, while an attempt is in a shared queue */
};

typedef struct attempt attempt;

/* What a step or a traffic remembers across its calls. */
typedef struct origin {
    const kk_call_options *options;
    double budget;
    bool is_open, history[8];
    uint64_t heard, probe_at;
} origin;

typedef struct call {
    origin *origin;
    uint32_t operation, traffic;
    attempt *caller, *current;
    uint64_t born, last_sent, left, retries;
    bool is_over, has_failed, is_probe;
    struct call *next_of_caller;
} call;

struct attempt {
    call *call;
    uint32_t replica, web_replica, step; /* `web_replica` counts from 1, in pool 1's family */
    uint64_t arrived, waiting_since;
    bool is_abandoned, is_queued, is_resuming, is_running, holds, has_left;
    call *calls;
    attempt *leader;
};

/* In the order of their phases on a boundary. */
typedef enum happening {
    STEP_ENDS,
    TIMES_OUT,
    WAITED_ENOUGH,
    BACKOFF_ENDS,
    CLIENT_RETURNS,
    GOES_ON,
    FAILS,
    IS_REFUSED,
    IS_BROKEN
} happening;

typedef struct entry {
    happening what;
    uint64_t due;
    attempt *attempt;
    call *call;
} entry;

typedef struct list {
    entry entries[MOST];
    size_t count;
} list;

#endif
