/* A model's parts as it keeps them: copied from the caller's, checked one by one, and with their
 * defaults filled in. What takes two parts to check is in graph.h. */
#ifndef KAPASITE_MODEL_PARTS_H
#define KAPASITE_MODEL_PARTS_H

#include "core/arithmetic.h"
#include "model/fields.h"
#include "model/profile.h"

#include <kapasite/service_recording.h>

typedef struct kk_model_step {
    kk_service_step given; /* without its `options` */
    kk_call_options call;  /* `chance` and `times` are always set */
    kk_profile profile;    /* of its duration */
    kk_profile recorded;   /* of a recorded run's time in it, or of its calls; else zeros */
    uint32_t owner;        /* its operation */
    uint32_t next;         /* that operation's next step, or 0 */
} kk_model_step;

/* See service_recording.h. All zeros is no recording. */
typedef struct kk_recording {
    const kk_recorded_step *steps; /* and one more, a KK_RECORDED_FIRST, which ends the last run */
    const uint32_t *run_starts;    /* places in `steps` */
    uint32_t count, runs;
    uint32_t first_step, last_step; /* the numbers of the steps that it names */
    bool has_branches;
} kk_recording;

typedef struct kk_model_operation {
    kk_service_operation given;
    uint32_t first_step, last_step, step_count;
    bool has_work;
    kk_recording recording;
} kk_model_operation;

typedef struct kk_model_traffic {
    kk_service_traffic given; /* without its `options` */
    kk_call_options call;
    double think_time; /* the mean */
    double pace;       /* how many times faster than given it is replayed */
    double curve_mean; /* of its points as given; they are scaled to a mean of `given.rate` */
} kk_model_traffic;

enum {
    KK_LONGEST_POLICY_SECONDS = 1800
};

#define KK_REPLICAS_WITH_PER "replicas: a pool with per has one in each replica of the other"

static inline bool kk_has_slowdown(const kk_service_pool *pool) {
    return pool->contention != 0 || pool->coherency != 0;
}

/* How many times slower each of `count` steps runs, of at least 1. */
static inline double kk_slowdown_at(const kk_service_pool *pool, double count) {
    return 1 + (count - 1) * (pool->contention + pool->coherency * count);
}

static inline bool kk_holds_workers_throughout(const kk_service_pool *pool) {
    return (pool->flags & KK_SERVICE_POOL_NONBLOCKING) == 0;
}

static inline bool kk_shares_queue(const kk_service_pool *pool) {
    return (pool->flags & KK_SERVICE_POOL_SHARED_QUEUE) != 0;
}

static inline bool kk_is_autoscaled(const kk_service_pool *pool) {
    return pool->autoscale_max != 0;
}

/* Whether its autoscaler has a `behavior`. Even an empty one changes the cap on a step. */
bool kk_has_behavior(const kk_service_pool *pool);

/* `replicas`, brought within what the pool's autoscaler allows. */
static inline uint64_t kk_allowed_replicas(const kk_service_pool *pool, uint64_t replicas) {
    return kk_is_autoscaled(pool)
               ? kapasite_min(kapasite_max(replicas, pool->autoscale_min), pool->autoscale_max)
               : replicas;
}

/* The cores that an autoscaler measures against. As in Kubernetes, a limit stands in for a request
 * that is left out. */
static inline double kk_cpu_request_of(const kk_service_pool *pool) {
    return pool->cpu_request != 0 ? pool->cpu_request : pool->cpu_limit;
}

/* The most cores that a replica can use for long; 0 is no limit. */
static inline double kk_lasting_cores(const kk_service_pool *pool) {
    const double cores = (double)pool->cores;
    return pool->cpu_limit != 0 && (cores == 0 || pool->cpu_limit < cores) ? pool->cpu_limit
                                                                           : cores;
}

/* Nobody has said how much of its time needs a core. */
static inline bool kk_work_is_unknown(const kk_service_pool *pool) {
    return (pool->flags & KK_SERVICE_POOL_WORK_SHARE) != 0 && pool->work_share == 0;
}

static inline bool kk_is_probe(const kk_service_traffic *traffic) {
    return (traffic->flags & KK_SERVICE_TRAFFIC_PROBE) != 0;
}

static inline bool kk_can_choose(const kk_service_traffic *traffic) {
    return traffic->operation != 0 || traffic->mix_count != 0;
}

/* The struct within a part, of the kk_part `kind`, that holds a field. */
void *kk_holder_in(void *part, uint32_t kind, const kk_field *field);

/* Works out again what a step or a traffic keeps about its durations. */
void kk_note_durations(void *part, uint32_t kind);

/* Each copies a caller's struct into a part, and checks it. Defaults are left to the model. */
kapasite_fault kk_service_pool_read(kk_service_pool *pool, const kk_service_pool *given);
kapasite_fault kk_service_cache_read(kk_service_cache *cache, const kk_service_cache *given);
kapasite_fault kk_service_operation_read(kk_model_operation *operation,
                                         const kk_service_operation *given);
kapasite_fault kk_service_step_read(kk_model_step *step, const kk_service_step *given);

kapasite_fault kk_policies_check(const kk_scaling_policy *policies, size_t count);

/* For these, `item` receives the number of a wrong entry of the mix, the curve or the arrivals. */
kapasite_fault kk_service_traffic_read(kk_model_traffic *traffic, const kk_service_traffic *given,
                                       uint64_t *item);
kapasite_fault kk_mix_check(const kk_mix_entry *mix, size_t count, uint64_t *item);
kapasite_fault kk_curve_check(const kk_rate_point *curve, size_t count, uint64_t *item);
kapasite_fault kk_arrivals_check(const kk_arrival *arrivals, size_t count, bool can_choose,
                                 uint64_t *item);

#endif
