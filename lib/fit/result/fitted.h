/* What a fit has found, and the model that it makes of that. A log's fit and a fit of traces both
 * list the pools and operations, start the service, and then add each operation's steps. */
#ifndef KAPASITE_FIT_RESULT_FITTED_H
#define KAPASITE_FIT_RESULT_FITTED_H

#include "fit/measure/arrivals.h"
#include "fit/measure/queue.h"
#include "fit/measure/spells.h"
#include "model/model.h"

/* The model's turns in a second. */
#define KK_FITTED_SECOND 1e6

enum {
    KK_MOST_FITTED_SAMPLES = 5000
};

typedef enum kk_fitted_traffic {
    KK_OBSERVED,
    KK_BACKGROUND,
    KK_PROBES,
    KK_FITTED_TRAFFICS
} kk_fitted_traffic;

typedef struct kk_fitted_pool {
    kk_fit_pool facts;
    kk_service_pool settings;
    double inflation; /* as from kk_queue_findings() */
    double held;      /* the time for which it held workers, by weight */
} kk_fitted_pool;

typedef struct kk_fitted_operation {
    kk_fit_operation facts;
    double weights[KK_FITTED_TRAFFICS]; /* of the requests that each traffic sent it */
    double detached;    /* the weight of its calls, if its callers do not wait for it */
    uint32_t owner;     /* an earlier operation that it is named after, or 0 */
    const char *suffix; /* of that name */
    uint32_t failure;   /* the part in which its requests fail, or 0 */
    double miss_share;  /* of its cache step, as measured */
    KAPASITE_LIST(kk_fit_step) steps; /* as kk_fit_get_step() shows the model's */
} kk_fitted_operation;

/* All zeros, with the first two, has found nothing. */
typedef struct kk_fitted {
    kapasite_arena *arena;
    const kk_fit_config *config;
    kapasite_status status; /* of the first failure that is not the arena's */

    kk_fit_summary summary;
    const kk_arrivals_seen *arrivals; /* finished */
    KAPASITE_LIST(kk_fitted_pool) pools;
    KAPASITE_LIST(kk_fitted_operation) operations;
    kk_spells spells;
    double clock_step;    /* by which parts of the measured times may be off, or 0 */
    uint64_t cold_caches; /* a bit for each that began the measurements empty */
    KAPASITE_LIST(kk_fit_doubt) doubts;
    kk_comparison *self_check; /* by operation, with all requests at 0; or NULL */
    kk_service *service;
} kk_fitted;

static inline kk_fitted_operation *kk_fitted_at(const kk_fitted *fitted, uint32_t id) {
    return &fitted->operations.items[id - 1];
}

static inline bool kk_is_endpoint(const kk_fitted_operation *operation) {
    return operation->weights[KK_OBSERVED] > 0 || operation->weights[KK_PROBES] > 0;
}

/* Keeps the first failure, and says whether there has been none. */
bool kk_fitted_note(kk_fitted *fitted, kapasite_status status);

/* Fills in what a pool's queues showed. */
void kk_describe_pool(kk_fitted_pool *pool, const kk_fitted_queue *queue);

/* Returns its id, or 0 if memory runs out. `times` are without the wait, and `measured_sum` is
 * their sum with it. */
uint32_t kk_fitted_add_operation(kk_fitted *fitted, kk_text name, uint32_t pool,
                                 const kk_times *times, double measured_sum);

/* Whether an endpoint's failures take so different a time that its load would show it. They then
 * get a part of their own; otherwise the endpoint just fails by chance. */
bool kk_failures_differ(const kk_times *successes, const kk_times *failures);

/* Makes the operation `part` the one in which the endpoint's requests fail. */
void kk_make_failure_part(kk_fitted *fitted, uint32_t endpoint, uint32_t part);

/* Makes the service afresh, with all but its caches and the measured steps. */
bool kk_start_service(kk_fitted *fitted);

/* Adds a step with these times, which it may sort. `is_recorded` keeps only their mean. */
bool kk_add_time_step(kk_fitted *fitted, uint32_t operation, uint32_t kind, kk_times *times,
                      bool is_recorded);

/* `step` has all but its size and its options. A caller that does not wait gives up on its call
 * after one turn, and the callee runs on. */
void kk_add_call_step(kk_fitted *fitted, uint32_t operation, kk_service_step step, double times,
                      double chance);

/* Whether times vary so little, beside the operation's own mean, that their mean will do. */
bool kk_is_as_good_as_fixed(const kk_fitted *fitted, uint32_t operation, const kk_times *times);

#endif
