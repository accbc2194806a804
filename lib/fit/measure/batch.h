/* A batch is the calls that one pool got, in order of arrival: a stretch of a log, or all of a
 * pool's visits in some traces. Waits, slow spells and arrivals are all worked out from batches. */
#ifndef KAPASITE_FIT_MEASURE_BATCH_H
#define KAPASITE_FIT_MEASURE_BATCH_H

#include "core/structs.h"
#include "fit/measure/times.h"

#include <kapasite/fit.h>

/* Two stamps, each good to a millisecond, can be this far out. */
#define KK_CLOCK_SLACK 0.002

/* Beside a request's bits of kk_fit_input_flag. */
enum {
    KK_TIMED_EXCLUDED = 1 << 8, /* by its route, or as outside the period; it still held a worker */
    KK_TIMED_PROBE = 1 << 9,
    KK_TIMED_LATE = 1 << 10,    /* it came too far out of order to take its place in a queue */
    KK_TIMED_BLOCKED = 1 << 11, /* it found no worker free */
    KK_TIMED_PASSED = 1 << 12   /* and yet it ended before one was */
};

typedef struct kk_timed {
    double start, duration;
    float wait; /* the part of the duration that was spent in a queue */
    float weight;
    uint32_t kind; /* calls of one kind, such as a route, should take alike times */
    uint16_t replica;
    uint16_t flags;
} kk_timed;

/* What calls of one kind take. */
typedef struct kk_usual {
    kapasite_moments logs;
    double sum;
} kk_usual;

typedef struct kk_call_batch {
    kk_timed *calls;
    size_t count;
    size_t kinds;
    const kk_usual *history; /* by kind, of earlier batches; or NULL */
    /* Added to each time before it is compared with others, so that a change counts only if it
     * matters to a whole request. */
    double other_time;

    /* By call. The caller fills in `own`, which leaves out the wait and any calls further down. */
    double *own;
    double *slowness; /* of the spell that it fell in; `own` has been divided by it */
    double *excess;   /* the logarithm of its time, less what is usual for its kind */
    kk_usual *usual;  /* by kind */
} kk_call_batch;

/* Copies a caller's request and checks it. A time that is not known becomes 0, and a weight 1. */
kapasite_status kk_request_read(kk_fit_request *local, const kk_fit_request *given);

/* The checks that requests and spans share, with the same changes. */
bool kk_read_measured_times(uint32_t flags, double *start, double *duration, double *weight);

static inline bool kk_is_text(kk_text text) {
    return text.data != NULL || text.size == 0;
}

static inline kk_timed kk_timed_of(const kk_fit_request *request, uint32_t kind) {
    return (kk_timed){.start = request->start,
                      .duration = request->duration,
                      .wait = (float)request->wait,
                      .weight = (float)request->weight,
                      .kind = kind,
                      .flags = (uint16_t)request->flags};
}

static inline double kk_served_time(const kk_timed *call) {
    return call->duration > (double)call->wait ? call->duration - (double)call->wait : 0;
}

static inline bool kk_holds_a_worker(const kk_timed *call) {
    return (call->flags & (KK_FIT_INPUT_NO_WORKER | KK_TIMED_LATE)) == 0;
}

/* Whether its time says anything about the pool. */
static inline bool kk_is_evidence(const kk_timed *call) {
    return kk_holds_a_worker(call) &&
           (call->flags & (KK_FIT_INPUT_FAILED | KK_TIMED_EXCLUDED)) == 0;
}

/* Takes the arrays, for a batch that has its calls and its kinds. `own` is each call's served time.
 */
bool kk_batch_open(kapasite_arena *arena, kk_call_batch *batch);
void kk_batch_close(kapasite_arena *arena, kk_call_batch *batch);

/* Works out `usual` and `excess` from `own`. */
void kk_batch_compare(kk_call_batch *batch);

/* Logarithms tame the tail. This one keeps a time that was logged as 0 near its neighbours. */
double kk_log_of_time(double seconds);

/* A run of neighbouring calls that are taken to be alike. */
typedef struct kk_block {
    double from, until;
    double count, sum;
} kk_block;

/* How much less likely the calls become, as a logarithm, if two blocks are made one. */
typedef double (*kk_joining_cost)(const kk_block *one, const kk_block *other);

/* Joins neighbours, the most alike first, until all differ by `threshold`. Returns the new count.
 */
size_t kk_join_blocks(kk_block *blocks, size_t count, kk_joining_cost cost, double threshold);

/* The threshold that chance alone seldom passes anywhere among so many calls. */
double kk_clear_difference(double calls);

#endif
