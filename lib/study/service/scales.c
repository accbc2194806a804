#include "study/service/scales.h"

#include "model/duration.h"
#include "sim/service/popularity.h"
#include "sim/timers.h"
#include "sim/times.h"

#include <math.h>

/* Rounding to turns makes shorter steps noticeably less than exponential. */
static const double least_exponential_mean = 100;

/* For a queue with no limit whose load is a guess: as good as endless if the load fits, and else
 * held in check by whatever sheds the load. */
static const double room_of_light_guess = 1e6, room_of_heavy_guess = 100;

static uint32_t *changes_in_order(const kk_service *model, kapasite_arena *arena) {
    const uint32_t count = kk_count_of(model, KK_PART_CHANGE);
    kk_timers heap = {.next_due = KK_NEVER, .is_heap = true};
    for (uint32_t id = 1; id <= count; id++) {
        kk_timers_push(&heap, (kk_timer){kk_change_of(model, id)->time, id}, arena);
    }
    uint32_t *ids = kapasite_arena_take(arena, count, sizeof *ids);
    for (uint32_t i = 0; ids != NULL && i < count; i++) {
        ids[i] = (uint32_t)kk_timers_pop(&heap);
    }
    return ids;
}

kk_scales kk_scales_start(const kk_service *model, const kk_plan *plan, kapasite_arena *arena) {
    kk_scales scales = {.model = model, .draft = kk_service_draft(model)};
    if (scales.draft == NULL) {
        arena->status = KAPASITE_ERR_NO_MEMORY;
        return scales;
    }
    scales.flows = kk_flows_start(scales.draft, plan, arena);
    scales.changes = changes_in_order(model, arena);
    return scales;
}

kk_event kk_event_of_change(const kk_service_change *change) {
    return (kk_event){change->time, kapasite_max(change->until, change->time),
                      change->until != 0 || change->kind == KK_SERVICE_FLUSH};
}

static void slow_for_good(kk_service *draft, uint32_t pool, double factor) {
    kk_model_step *steps = kk_parts_to_alter(draft, KK_PART_STEP);
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_OPERATION); id++) {
        const kk_model_operation *operation = kk_operation_of(draft, id);
        for (uint32_t step = operation->first_step; operation->given.pool == pool && step != 0;
             step = steps[step].next) {
            kk_profile *profile = &steps[step].profile;
            const double by = fmin(factor, kk_ratio((double)KK_LONGEST_STEP, profile->mean));
            *profile =
                (kk_profile){profile->mean * by, profile->variance * by * by, profile->reach * by};
        }
    }
}

static void settle_change(kk_scales *scales, const kk_service_change *change) {
    kk_service *draft = scales->draft;
    const uint32_t part = kk_part_changed_by(change);
    void *parts = kk_parts_to_alter(draft, part);
    scales->is_down = scales->is_down || change->kind == KK_SERVICE_OUTAGE;
    if (change->kind == KK_SERVICE_SLOW) {
        slow_for_good(draft, change->target, change->value);
    } else if (part == KK_PART_POOL) {
        kk_change_part((kk_service_pool *)parts + change->target, change);
    } else if (part == KK_PART_CACHE) {
        kk_change_part((kk_service_cache *)parts + change->target, change);
    } else {
        kk_change_part((kk_model_traffic *)parts + change->target, change);
    }
}

static void draft_variant(kk_scales *scales, kk_variant variant, uint64_t turn) {
    kk_service_reset(scales->draft, scales->model);
    kk_make_variant(scales->draft, variant);
    scales->is_down = false;
    for (uint32_t i = 0; i < kk_count_of(scales->model, KK_PART_CHANGE); i++) {
        const kk_service_change *change = kk_change_of(scales->draft, scales->changes[i]);
        if (change->kind != 0 && change->time <= turn && !kk_event_of_change(change).is_upset) {
            settle_change(scales, change);
        }
    }
}

static double room_in(const kk_service_pool *pool, double start_rate, bool fits) {
    const double longest_line = (double)pool->max_wait * start_rate;
    if ((pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) != 0) {
        const double limit = (double)pool->queue_limit;
        return pool->max_wait != 0 ? fmin(limit, longest_line) : limit;
    }
    return pool->max_wait != 0 ? longest_line : fits ? room_of_light_guess : room_of_heavy_guess;
}

static kk_load load_on(const kk_flows *flows, uint32_t id, kk_amount amount, double capacity,
                       kk_profile hold) {
    const kk_pool_flow *flow = &flows->pools[id];
    const double replicas = kk_replicas_of(flows, id);
    const double offered = amount.expected / replicas, sure = amount.sure / replicas;
    const bool is_surely_full = capacity > 0 && sure >= capacity;
    return (kk_load){.offered = offered,
                     .capacity = capacity,
                     .hold = hold,
                     .room = room_in(kk_pool_of(flows->model, id), flow->starts.expected / replicas,
                                     offered < capacity),
                     .is_shed = !is_surely_full && !flow->is_closed && sure < offered * (1 - 1e-9),
                     .is_closed = !is_surely_full && flow->is_closed};
}

void kk_loads_of_pool(const kk_flows *flows, uint32_t id, kk_load *loads) {
    const kk_service_pool *pool = kk_pool_of(flows->model, id);
    const kk_pool_flow *flow = &flows->pools[id];
    const double own_time = kk_ratio(flow->steps.expected, flow->starts.expected);
    loads[KK_ON_WORKERS] = load_on(flows, id, flow->workers, (double)pool->workers, flow->hold);
    loads[KK_ON_CORES] = load_on(flows, id, flow->cores, (double)pool->cores, flow->work);
    loads[KK_ON_SPEEDUP] = load_on(flows, id, flow->steps, kk_greatest_speedup(pool),
                                   (kk_profile){own_time, own_time * own_time, own_time});
    loads[KK_ON_RATE] = load_on(flows, id, flow->starts, pool->rate, (kk_profile){0});
    loads[KK_ON_BLOCKING] = (kk_load){0};
}

static bool has_one_limit_at_a_time(const kk_service_pool *pool) {
    const bool lacks_cores = pool->cores != 0 && pool->cores < pool->workers;
    return !kk_has_slowdown(pool) && !lacks_cores && (pool->rate == 0 || pool->workers == 0);
}

static bool is_plain_operation(const kk_service *model, uint32_t id) {
    const kk_service_pool *pool = kk_pool_of(model, kk_operation_of(model, id)->given.pool);
    const bool is_held = pool->workers != 0 && kk_holds_workers_throughout(pool);
    bool is_plain = has_one_limit_at_a_time(pool);
    for (const kk_model_step *step = kk_first_step(model, id); is_plain && step != NULL;
         step = kk_next_step(model, step)) {
        is_plain = step->given.operation == 0 ||
                   (!is_held && step->call.retries == 0 && step->given.cache == 0);
    }
    return is_plain;
}

static void describe_parts(kk_demand *demand, const kk_service *model) {
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_TRAFFIC); id++) {
        const kk_model_traffic *traffic = kk_traffic_of(model, id);
        demand->is_paced = id == 1 && traffic->given.kind == KK_TRAFFIC_PACED;
        demand->loads_suffice = demand->loads_suffice && traffic->call.retries == 0;
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_OPERATION); id++) {
        demand->loads_suffice = demand->loads_suffice && is_plain_operation(model, id);
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_POOL); id++) {
        const kk_service_pool *pool = kk_pool_of(model, id);
        demand->is_lifo = demand->is_lifo || (pool->flags & KK_SERVICE_POOL_LIFO) != 0;
        demand->is_retrograde = demand->is_retrograde || pool->coherency != 0;
    }
}

static bool is_erlang_queue(const kk_service *model) {
    for (uint32_t list = 0; list < KK_MODEL_LISTS; list++) {
        if (kk_count_of(model, list) != (list != KK_PART_CACHE && list != KK_PART_CHANGE)) {
            return false;
        }
    }
    const kk_service_pool *pool = kk_pool_of(model, 1);
    const kk_model_traffic *traffic = kk_traffic_of(model, 1);
    const kk_duration *duration = &kk_step_of(model, 1)->given.duration;
    return kk_operation_of(model, 1)->given.pool == 1 && pool->flags == 0 && pool->replicas == 1 &&
           pool->cores == 0 && pool->max_wait == 0 && pool->rate == 0 && !kk_has_slowdown(pool) &&
           traffic->given.kind == KK_TRAFFIC_POISSON && traffic->given.rate > 0 &&
           kk_duration_is_unset(&traffic->call.timeout) &&
           duration->shape == KK_DURATION_EXPONENTIAL && duration->mean >= least_exponential_mean;
}

/* A warm cache starts in its steady state, but for what its policy of eviction has yet to learn. */
static double memory_of_cache(const kk_flows *flows, uint32_t id) {
    const kk_service_cache *cache = kk_cache_of(flows->model, id);
    const double gets = kk_gets_at_store(flows, id);
    const kk_occupancy occupancy = kk_occupancy_of(cache, gets);
    if ((cache->flags & KK_SERVICE_CACHE_COLD) == 0 && occupancy.idle_time == 0) {
        return 0;
    }
    const double filling =
        occupancy.idle_time != 0 ? occupancy.idle_time : kk_ratio((double)cache->keys, gets);
    return cache->ttl != 0 ? fmin(filling, (double)cache->ttl) : filling;
}

/* After a change, every retry that can be made may well be. */
static double cost_of_request(const kk_flows *flows) {
    const bool may_storm = kk_count_of(flows->model, KK_PART_CHANGE) != 0;
    return fmax(fmax(flows->request.events, may_storm ? 2 * flows->request.attempts : 0), 1);
}

kk_demand kk_weigh_service(kk_scales *scales, kk_variant variant, uint64_t turn, kk_load *loads) {
    const kk_service *draft = scales->draft;
    const kk_flows *flows = &scales->flows;
    draft_variant(scales, variant, turn);
    kk_flows_work_out(&scales->flows);
    kk_demand demand = {.request_rate = flows->request_rate,
                        .attempts = fmax(flows->request.attempts, 1),
                        .cost = cost_of_request(flows),
                        .request = flows->request.latency,
                        .memory = flows->request.patience,
                        .timeout = flows->request.timeout,
                        .loads_suffice = !scales->is_down,
                        .is_erlang = is_erlang_queue(draft)};
    describe_parts(&demand, draft);
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_POOL); id++) {
        kk_loads_of_pool(flows, id, loads + kk_limit_of_pool(id, KK_ON_WORKERS));
    }
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_CACHE); id++) {
        demand.memory = fmax(demand.memory, memory_of_cache(flows, id));
    }
    return demand;
}
