/* What arithmetic says of a model if nothing waits and nothing is retried: how often each part is
 * used, and for how long. Times go up the graph of calls, and rates come down it.
 *
 * Each figure is an estimate, beside the part of it that is **sure**: it comes however much is
 * rejected or given up, since nothing before it can fail. */
#ifndef KAPASITE_SIM_SERVICE_FLOWS_H
#define KAPASITE_SIM_SERVICE_FLOWS_H

#include "sim/service/plan.h"
#include "sim/turns.h"

typedef struct kk_amount {
    double expected, sure;
} kk_amount;

/* Of an operation, for one attempt at it. */
typedef struct kk_effort {
    kk_profile latency, work;
    double sure_latency, sure_work;
    kk_amount own;   /* time in its work and waits */
    double attempts; /* with those below it, if every retry is made */
    double events;   /* to simulate it and those below it */
    double patience; /* the longest that retries below it can draw it out */
    double timeout;  /* the longest of any call below it */
    bool can_fail;
    bool meets_limit; /* in its own pool, or below it */
} kk_effort;

typedef struct kk_operation_flow {
    kk_effort effort;
    kk_amount rate;
    double held_above; /* the limited workers that its callers hold, times its rate */
    double slack;      /* the least wait that makes some caller time out, or INFINITY */
    bool is_closed;    /* closed clients reach it */
} kk_operation_flow;

typedef struct kk_traffic_flow {
    kk_effort request;
    double rate; /* for closed clients, if nothing waits */
} kk_traffic_flow;

/* Over all of a pool's replicas. */
typedef struct kk_pool_flow {
    kk_amount starts, workers, cores, steps; /* a turn, and then held on average */
    kk_profile hold, work;
    double held_above, slack; /* as for an operation */
    bool is_closed;
} kk_pool_flow;

/* What a study may suppose of a pool. All zeros is the model as it is. */
typedef struct kk_pool_state {
    kk_profile wait; /* of each attempt */
    double slowing;  /* the logarithm of the factor on its steps */
} kk_pool_state;

typedef struct kk_cache_flow {
    double gets, miss_share;
    double load_time; /* of a miss */
    bool is_closed;

    /* What a study may suppose: how long ago it was empty, unless that is 0, and the share of its
     * keys that still have an earlier TTL. */
    double age, old_share;
    uint64_t old_ttl;
} kk_cache_flow;

typedef struct kk_flows {
    const kk_service *model;
    const kk_plan *plan;
    kk_operation_flow *operations; /* by id, as are the next four */
    kk_traffic_flow *traffics;
    kk_pool_flow *pools;
    kk_pool_state *states;
    kk_cache_flow *caches;

    uint64_t from, to;  /* a traffic with a curve has its highest rate between these; 0 at first */
    double closed_pace; /* how far the limits slow closed clients, up to 1 */
} kk_flows;

/* Takes its arrays from `arena`, which shows any failure. */
kk_flows kk_flows_start(const kk_service *model, const kk_plan *plan, kapasite_arena *arena);

/* From the model as it is now, leaving out its changes. */
void kk_flows_work_out(kk_flows *flows);

/* The same, with the miss shares that `caches` holds. */
void kk_flows_follow_misses(kk_flows *flows);

static inline double kk_replicas_of(const kk_flows *flows, uint32_t pool) {
    return (double)kk_pool_of(flows->model, flows->plan->graph.host[pool])->replicas;
}

/* The gets a turn at each of a cache's stores. */
double kk_gets_at_store(const kk_flows *flows, uint32_t cache);

/* The replicas that a pool's autoscaler would come to. */
uint64_t kk_settled_replicas(const kk_flows *flows, uint32_t id);

static inline double kk_chance_of_call(const kk_flows *flows, const kk_model_step *step) {
    const uint32_t cache = step->given.cache;
    return step->call.chance * (cache != 0 ? flows->caches[cache].miss_share : 1);
}

static inline bool kk_has_limits(const kk_service_pool *pool) {
    return pool->workers != 0 || kk_lasting_cores(pool) != 0 || pool->rate != 0 ||
           kk_has_slowdown(pool);
}

/* Whether it can turn attempts away. */
static inline bool kk_rejects(const kk_service_pool *pool) {
    return (pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) != 0 || pool->max_wait != 0;
}

/* How many steps at once get most done, in a replica with a `coherency`. */
double kk_best_concurrency(const kk_service_pool *pool);

/* The most steps' worth of progress that a replica with a slowdown can make; else 0. */
double kk_greatest_speedup(const kk_service_pool *pool);

/* The turn after replayed traffic's last request. */
uint64_t kk_replay_end(const kk_model_traffic *traffic);

static inline uint64_t kk_replay_time(const kk_model_traffic *traffic, size_t index) {
    return kk_whole_turns((double)traffic->given.arrivals[index].time / traffic->pace);
}

#endif
