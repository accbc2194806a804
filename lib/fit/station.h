/* Watches the requests of one pool, in order of arrival, and takes out their wait for a worker.
 *
 * Where nothing queues, a request's time has nothing to do with how many others it finds in
 * flight. So a test for queueing needs no knowledge of the pool: it compares the requests that
 * found few with those that found many. */
#ifndef KAPASITE_FIT_STATION_H
#define KAPASITE_FIT_STATION_H

#include "fit/base/heap.h"
#include "fit/base/tally.h"

#include <kapasite/fit.h>

enum {
    KK_CROWD_LEVELS = 224,
    KK_MOST_OVERTAKEN = 1024
};

typedef struct kk_crowd_level {
    kk_moments logs; /* of the times, which tames their tail */
    double time;
} kk_crowd_level;

typedef struct kk_crowding {
    kk_ranking ends; /* of the requests in flight; each value is the request's start */
    double latest_start;
    size_t started_then;
    kk_crowd_level levels[KK_CROWD_LEVELS];
} kk_crowding;

/* Of some requests that succeeded. */
typedef struct kk_passing {
    uint64_t calls;
    uint64_t blocked; /* found no worker free */
    uint64_t passed;  /* ended before one was, all the same */
} kk_passing;

static inline void kk_passing_add(kk_passing *into, kk_passing more) {
    *into = (kk_passing){into->calls + more.calls, into->blocked + more.blocked,
                         into->passed + more.passed};
}

/* All zeros, with `workers` if they are known, is a new station. */
typedef struct kk_station {
    uint64_t workers;
    kk_ranking free_at; /* when each worker that has been used falls free */
    kk_crowding measured, served;
    uint64_t calls, exact_calls, contradictions;
    double waited;
    uint64_t overtook[KK_MOST_OVERTAKEN]; /* how many requests passed 0, 1, 2... earlier ones */
} kk_station;

typedef struct kk_station_call {
    double start, duration;
    /* The mean kk_log_of_time() of its kind, or 0 for all. Without it, slow calls that are made
     * in parallel would look like a queue. */
    double usual_log;
    uint32_t flags;     /* a request's: one that failed holds a worker, but proves nothing */
    kk_passing outcome; /* of this call alone, once it is served */
} kk_station_call;

double kk_log_of_time(double seconds);

/* Takes the wait out of the call. */
bool kk_station_serve(kapasite_arena *arena, kk_station *station, kk_station_call *call);

/* Forgets requests that seem to need no worker. Does nothing, and gives false, if the others
 * contradict the number of workers too: that is then the likelier cause. */
bool kk_station_excuse(kk_station *station, kk_passing excused);

/* All but the name. */
kk_fit_pool kk_station_findings(const kk_station *station);

#endif
