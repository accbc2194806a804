/* A pool's queues, one for each replica: takes the wait for a worker out of measured times, finds
 * how many workers they show, and tests whether any queueing is left in them.
 *
 * Where nothing queues, a call's time has nothing to do with how many others it finds in flight. So
 * that test needs no knowledge of the pool: it compares the calls that found few with those that
 * found many. */
#ifndef KAPASITE_FIT_MEASURE_QUEUE_H
#define KAPASITE_FIT_MEASURE_QUEUE_H

#include "core/names.h"
#include "fit/measure/batch.h"
#include "sim/timers.h"

enum {
    KK_CROWD_LEVELS = 224,
    KK_MOST_FITTED_REPLICAS = 4096
};

/* The calls that found about so many others in flight. */
typedef struct kk_crowd_level {
    kapasite_moments excess;
    double time, others; /* sums */
    uint64_t waited;     /* how many are known to have waited for their worker */
} kk_crowd_level;

/* When each of a replica's busy workers falls free. */
typedef struct kk_busy_workers {
    kk_timers ends;
    double origin;
} kk_busy_workers;

typedef struct kk_replica_queue {
    kk_busy_workers taken, watched;
    double first, last; /* of its arrivals */
    uint64_t calls;
} kk_replica_queue;

/* All zeros, with `workers` if they are known, has seen nothing. Replica 0 is the unknown one. */
typedef struct kk_fitted_queue {
    uint64_t workers, least_workers;
    bool are_workers_shown;
    KAPASITE_LIST(kk_replica_queue) replicas;
    uint16_t latest_replica;
    uint64_t repeats; /* calls that went to the same replica as the one before */
    uint64_t calls, exact_calls, passed;
    double waited;
    kk_crowd_level levels[KK_CROWD_LEVELS];
} kk_fitted_queue;

/* From 1; 0 for no name, and past KK_MOST_FITTED_REPLICAS. */
uint16_t kk_number_replica(kapasite_arena *arena, kapasite_names *replicas, kk_text name);

/* Each takes the batches in order. The first does nothing while the workers are not known. */
bool kk_take_out_waits(kapasite_arena *arena, kk_fitted_queue *queue, kk_call_batch *batch);
bool kk_watch_crowding(kapasite_arena *arena, kk_fitted_queue *queue, const kk_call_batch *batch);

/* The batch has been compared, and has its waits in it. Raises `least_workers`, and with `may_show`
 * sets `workers`, if they are not known and the times leave no doubt. */
bool kk_count_workers(kapasite_arena *arena, kk_fitted_queue *queue, const kk_call_batch *batch,
                      bool may_show);

/* The test for queueing, on one batch that has been compared. */
bool kk_looks_queued(kapasite_arena *arena, const kk_call_batch *batch);

/* The fewest workers with which the p99 of the calls' wait in one queue is under `limit`. The
 * search starts at `guess`. 0 if memory runs out. */
uint64_t kk_workers_needed(kapasite_arena *arena, const kk_timed *calls, size_t count, double limit,
                           uint64_t guess);

/* Over 1% of calls ended before a worker could have been free. */
static inline bool kk_contradicts_workers(uint64_t passed, uint64_t calls) {
    return passed > calls / 100;
}

/* All but the name and the load. `inflation` receives the mean time over that of the quiet calls.
 */
kk_fit_pool kk_queue_findings(const kk_fitted_queue *queue, double *inflation);

/* The most replicas that served at one time, and whether they got calls at random or in turn. */
uint64_t kk_count_replicas(const kk_fitted_queue *queue, uint32_t *balance);

/* For one that was taken from the arena. */
void kk_queue_free(kapasite_arena *arena, kk_fitted_queue *queue);

#endif
