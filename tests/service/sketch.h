/* Small random services, as plain arrays indexed by id. Operations call only those with higher ids.
 * An **exact** one leaves nothing to chance and has no cores, quotas, slowdowns or rates, and
 * its replicas neither come nor go. */
#ifndef KAPASITE_TESTS_SERVICE_SKETCH_H
#define KAPASITE_TESTS_SERVICE_SKETCH_H

#include "builders.h"

enum {
    POOLS = 4,
    CACHES = 2,
    OPERATIONS = 7,
    STEPS = 4,
    TRAFFICS = 2, /* a replay, and then clients or a rate */
    CHANGES = 7,
    FLEET_CHANGES = 3, /* of those */
    REPLICAS = 3,
    ARRIVALS = 60,
    BUSY_TURNS = 600 /* after which no requests come */
};

typedef struct sketch_step {
    kk_service_step given; /* of kind 0 after the last */
    kk_call_options call;
} sketch_step;

typedef struct sketch {
    kk_service_pool pools[POOLS + 1];
    kk_service_cache caches[CACHES + 1];
    uint32_t pool_of[OPERATIONS + 1];
    double fails[OPERATIONS + 1];
    sketch_step steps[OPERATIONS + 1][STEPS + 1];
    kk_service_traffic traffics[TRAFFICS + 1];
    kk_call_options traffic_calls[TRAFFICS + 1];
    kk_arrival arrivals[ARRIVALS];
    kk_service_change changes[CHANGES + 1]; /* the last stops the second traffic */
    double second; /* short, for many decisions of an autoscaler; or long, for a quota */
    uint64_t random;
    bool is_exact;
} sketch;

static inline uint32_t below(sketch *s, uint32_t bound) {
    return (uint32_t)test_below(&s->random, bound);
}

static inline bool one_in(sketch *s, uint32_t count) {
    return below(s, count) == 0;
}

static inline bool by_chance(sketch *s, uint32_t count) {
    return !s->is_exact && one_in(s, count);
}

static inline kk_duration any_duration(sketch *s, uint32_t least, uint32_t most) {
    const double mean = least + below(s, most - least + 1);
    return by_chance(s, 2) ? exponential(mean + 0.5) : fixed(mean);
}

static inline void sketch_fleet(sketch *s, kk_service_pool *pool) {
    if (one_in(s, 4)) {
        pool->flags |= KK_SERVICE_POOL_SHARED_QUEUE;
        pool->balance = KK_BALANCE_ROUND_ROBIN;
    }
    pool->startup = by_chance(s, 2) ? below(s, 60) : 0;
    pool->health_every = by_chance(s, 2) ? 1 + below(s, 10) : 0;
    pool->cost = 1;
    if (by_chance(s, 3)) {
        pool->autoscale_max = REPLICAS;
        pool->autoscale_metric = pool->workers != 0 ? below(s, 3) : 1 + below(s, 2);
        pool->autoscale_target = 0.05 * (1 + below(s, 10));
        pool->cpu_request = 0.25;
        pool->scale_down =
            (kk_scaling_rules){.flags = KK_SCALING_WINDOW, .window_seconds = below(s, 40)};
        pool->flags |= below(s, 2) * KK_SERVICE_POOL_SETTLED;
    }
}

static inline void sketch_pool(sketch *s, uint32_t id) {
    kk_service_pool *pool = &s->pools[id];
    pool->struct_size = sizeof *pool;
    pool->workers = below(s, 4);
    pool->per = id > 1 && s->pools[1].replicas > 1 && one_in(s, 3) ? 1 : 0;
    pool->replicas = pool->per != 0 ? 0 : 1 + below(s, REPLICAS);
    pool->balance = s->is_exact ? 2 * below(s, 2) : below(s, 4);
    pool->max_wait = one_in(s, 4) ? 1 + below(s, 20) : 0;
    for (uint32_t flag = 1; flag <= KK_SERVICE_POOL_DROP_ABANDONED; flag *= 2) {
        pool->flags |= one_in(s, 4) ? flag : 0;
    }
    pool->queue_limit = (pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) != 0 ? below(s, 4) : 0;
    pool->cores = by_chance(s, 3) ? 1 + below(s, 2) : 0;
    pool->rate = by_chance(s, 4) ? 0.125 * (1 + below(s, 4)) : 0;
    pool->contention = by_chance(s, 5) ? 0.2 : 0;
    pool->cpu_limit = by_chance(s, 4) ? 0.25 * (1 + below(s, 6)) : 0;
    if (pool->per == 0) {
        sketch_fleet(s, pool);
    }
}

static inline void sketch_cache(sketch *s, uint32_t id) {
    kk_service_cache *cache = &s->caches[id];
    cache->struct_size = sizeof *cache;
    cache->flags = below(s, 2) * KK_SERVICE_CACHE_SINGLE_FLIGHT;
    cache->flags |= by_chance(s, 2) ? 0 : KK_SERVICE_CACHE_COLD;
    cache->keys = s->is_exact ? 1 : 1 + below(s, 30);
    cache->ttl = below(s, 40);
    cache->per = by_chance(s, 3) ? 1 : 0;
    cache->zipf = by_chance(s, 2) ? 1 : 0;
    cache->ttl_jitter = by_chance(s, 2) ? 0.5 : 0;
    cache->max_entries = by_chance(s, 2) ? 1 + below(s, 5) : 0;
}

static inline void sketch_call(sketch *s, kk_call_options *call, bool is_of_step) {
    call->struct_size = sizeof *call;
    call->timeout = one_in(s, 3) ? any_duration(s, 1, 40) : fixed(0);
    call->retries = one_in(s, 3) ? 1 + below(s, 2) : 0;
    call->backoff = one_in(s, 2) ? any_duration(s, 1, 6) : fixed(0);
    call->backoff_jitter = call->backoff.mean != 0 && by_chance(s, 2) ? 1 : 0;
    if (one_in(s, 5)) {
        call->flags |= KK_CALL_RETRY_BUDGET;
        call->retry_budget = 0.25 * below(s, 4);
    }
    if (one_in(s, 5)) {
        call->breaker_share = 0.5;
        call->breaker_window = 2 + below(s, 4);
        call->breaker_pause = 1 + below(s, 30);
    }
    if (is_of_step) {
        call->times = one_in(s, 4) ? 2 : 1;
        call->times -= by_chance(s, 4) ? 0.5 : 0;
        call->flags |= one_in(s, 5) ? KK_CALL_OPTIONAL : 0;
        call->chance = by_chance(s, 4) ? 0.25 : 0;
        call->flags |= call->chance != 0 ? KK_CALL_CHANCE : 0;
    }
}

static inline void sketch_step_of(sketch *s, uint32_t id, uint32_t place) {
    sketch_step *step = &s->steps[id][place];
    const uint32_t kinds[] = {KK_STEP_WORK, KK_STEP_WAIT, KK_STEP_CALL, KK_STEP_CALL,
                              KK_STEP_CACHE};
    step->given.struct_size = sizeof step->given;
    step->given.kind = kinds[below(s, id + 1 < OPERATIONS ? 5 : 2)];
    if (step->given.kind <= KK_STEP_WAIT) {
        step->given.duration = any_duration(s, 0, 9);
        return;
    }
    step->given.operation = id + 1 + below(s, OPERATIONS - id);
    step->given.cache = step->given.kind == KK_STEP_CACHE ? 1 + below(s, CACHES) : 0;
    step->given.options = &step->call;
    sketch_call(s, &step->call, true);
    if (place != 0 && step[-1].given.kind == KK_STEP_CALL && step->given.cache == 0) {
        step->given.flags = one_in(s, 3) ? 0 : KK_STEP_PARALLEL;
    }
}

static inline void sketch_change(sketch *s, kk_service_change *change) {
    const uint32_t kinds[] = {KK_SERVICE_OUTAGE,       KK_SERVICE_SLOW,
                              KK_SERVICE_FLUSH,        KK_SERVICE_SET_WORKERS,
                              KK_SERVICE_SET_MAX_WAIT, KK_SERVICE_SET_QUEUE_LIMIT,
                              KK_SERVICE_SET_CORES,    KK_SERVICE_SET_POOL_RATE,
                              KK_SERVICE_SET_REPLICAS, KK_SERVICE_SET_MAX_ENTRIES};
    change->struct_size = sizeof *change;
    change->kind = kinds[below(s, s->is_exact ? 6 : COUNT_OF(kinds))];
    const bool is_of_cache =
        change->kind == KK_SERVICE_FLUSH || change->kind == KK_SERVICE_SET_MAX_ENTRIES;
    change->target = 1 + below(s, change->kind == KK_SERVICE_SET_REPLICAS ? 1
                                  : is_of_cache                           ? CACHES
                                                                          : POOLS);
    change->time = below(s, BUSY_TURNS);
    change->until = change->kind <= KK_SERVICE_SLOW ? change->time + 1 + below(s, 100) : 0;
    change->value = change->kind == KK_SERVICE_SLOW   ? 2
                    : change->kind > KK_SERVICE_FLUSH ? below(s, 4)
                                                      : 0;
}

static inline kk_portion any_portion(sketch *s) {
    return by_chance(s, 3) ? (kk_portion){.share = 0.25 * below(s, 5)}
                           : (kk_portion){.count = below(s, REPLICAS)};
}

static inline void sketch_fleet_change(sketch *s, kk_service_change *change) {
    const uint32_t kinds[] = {KK_SERVICE_HANG, KK_SERVICE_SLOW, KK_SERVICE_CRASH, KK_SERVICE_CRASH,
                              KK_SERVICE_ROLLOUT};
    const uint32_t pool = 1 + below(s, POOLS);
    *change = *SIZED(kk_service_change, .kind = kinds[below(s, s->is_exact ? 1 : COUNT_OF(kinds))],
                     .target = s->pools[pool].per != 0 ? s->pools[pool].per : pool,
                     .time = below(s, BUSY_TURNS / 2));
    if (change->kind == KK_SERVICE_ROLLOUT) {
        change->surge = any_portion(s);
        change->unavailable = any_portion(s);
    } else {
        change->until = change->time + 1 + below(s, 100);
        change->replicas = any_portion(s);
        change->value = change->kind == KK_SERVICE_SLOW ? 2 : 0;
    }
}

static inline void sketch_traffic(sketch *s) {
    for (uint32_t id = 1; id <= TRAFFICS; id++) {
        sketch_call(s, &s->traffic_calls[id], false);
        s->traffics[id].struct_size = sizeof(kk_service_traffic);
        s->traffics[id].options = &s->traffic_calls[id];
    }
    for (uint32_t i = 0; i < ARRIVALS; i++) {
        s->arrivals[i].time = (i != 0 ? s->arrivals[i - 1].time : 0) + below(s, 10);
        s->arrivals[i].operation = 1 + below(s, 3);
    }
    kk_service_traffic *replay = &s->traffics[1], *other = &s->traffics[2];
    replay->kind = KK_TRAFFIC_REPLAYED;
    replay->arrivals = s->arrivals;
    replay->arrival_count = ARRIVALS;
    other->operation = 1 + below(s, 4);
    other->kind = by_chance(s, 2) ? below(s, 2) : KK_TRAFFIC_CLOSED;
    if (other->kind == KK_TRAFFIC_CLOSED) {
        other->flags = by_chance(s, 2) ? 0 : KK_SERVICE_TRAFFIC_IN_STEP;
        other->clients = 1 + below(s, 4);
        other->think = any_duration(s, !s->is_exact, 20);
    } else {
        other->rate = 0.1;
    }
    s->changes[CHANGES] = *SIZED(kk_service_change, .target = 2, .time = BUSY_TURNS,
                                 .kind = other->kind == KK_TRAFFIC_CLOSED ? KK_SERVICE_SET_CLIENTS
                                                                          : KK_SERVICE_SET_RATE);
}

static inline void draw_sketch(sketch *s, uint64_t seed, bool is_exact) {
    memset(s, 0, sizeof *s);
    s->random = seed;
    s->is_exact = is_exact;
    s->second = one_in(s, 3) ? 100 : 2;
    s->pools[0].replicas = 1;
    for (uint32_t id = 1; id <= POOLS; id++) {
        sketch_pool(s, id);
    }
    for (uint32_t id = 1; id <= CACHES; id++) {
        sketch_cache(s, id);
    }
    for (uint32_t id = 1; id <= OPERATIONS; id++) {
        s->pool_of[id] = below(s, POOLS + 1);
        s->fails[id] = by_chance(s, 5) ? 0.25 : 0;
        for (uint32_t place = 0, count = below(s, STEPS + 1); place < count; place++) {
            sketch_step_of(s, id, place);
        }
    }
    for (uint32_t i = 0; i < CHANGES; i++) {
        (i < FLEET_CHANGES ? sketch_fleet_change : sketch_change)(s, &s->changes[i]);
    }
    sketch_traffic(s);
}

static inline void add_sketch(kk_service *model, const sketch *s) {
    if (!s->is_exact) {
        kk_service_set(model, KK_PART_SERVICE, 0, "second", s->second);
    }
    for (uint32_t id = 1; id <= POOLS; id++) {
        kk_service_add_pool(model, &s->pools[id]);
    }
    for (uint32_t id = 1; id <= CACHES; id++) {
        kk_service_add_cache(model, &s->caches[id]);
    }
    for (uint32_t id = 1; id <= OPERATIONS; id++) {
        kk_service_add_operation(
            model, SIZED(kk_service_operation, .pool = s->pool_of[id], .fails = s->fails[id]));
        for (const sketch_step *step = s->steps[id]; step->given.kind != 0; step++) {
            kk_service_add_step(model, id, &step->given);
        }
    }
    for (uint32_t id = 1; id <= TRAFFICS; id++) {
        kk_service_add_traffic(model, &s->traffics[id]);
    }
    for (uint32_t i = 0; i <= CHANGES; i++) {
        kk_service_add_change(model, &s->changes[i]);
    }
}

/* NULL for one of the few whose retries multiply past the limit. */
static inline kk_service *model_of(const sketch *s) {
    kk_service *model = new_model();
    add_sketch(model, s);
    kk_service_fault fault;
    if (kk_service_check(model, &fault, sizeof fault) != NULL &&
        fault.status == KAPASITE_ERR_LIMIT) {
        kk_service_destroy(model);
        return NULL;
    }
    return model;
}

#endif
