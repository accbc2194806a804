/* An engine whose answers are known, because a test writes them down. Nothing in it queues: a rule
 * says what share of requests are slow and what share fail, and each request draws its lot. So the
 * studies' arithmetic, which sees only a light load, has no way to know the answer. */
#ifndef KAPASITE_TESTS_STUDY_FAKE_ENGINE_H
#define KAPASITE_TESTS_STUDY_FAKE_ENGINE_H

#include "study/question.h"

/* In turns, of which there are 1,000 in a second. A request arrives every GAP. */
enum {
    GAP = 10,
    QUICK = 10,
    LIMIT = 100,
    SLOW = 1000,
    MOST_POOLS = 100
};

/* What a rule may go by. */
typedef struct moment {
    const double *workers; /* of each pool, from 0; INFINITY for no limit */
    double traffic;
    bool is_in_incident;
} moment;

typedef struct fate {
    double slow_share, failed_share;
    bool is_deadlocked, is_out_of_memory;
} fate;

typedef struct fake {
    fate (*rule)(const struct fake *model, moment now);
    double need;    /* for the rule */
    uint32_t pools; /* 0 means 1 */
    double workers; /* of each, unless a study sets them */
    double load;    /* the workers that arithmetic sees busy in each */
    uint64_t incident_at, incident_until;
    kk_service_target target; /* left empty, it is a p99 under LIMIT */
    kk_study_options options;
    int64_t most_workers; /* 0 for no bound */

    /* What the studies did. */
    double fewest_workers_run;
    uint64_t runs, requests;
} fake;

/* Sizing is of every pool. `out` is as kk_service_study()'s. */
kapasite_status ask_fake(fake *model, uint32_t asked, kk_service_report **out);

#endif
