#include "sim/service/flows.h"

#include "core/elementary.h"
#include "model/curve.h"
#include "model/duration.h"
#include "sim/figures.h"
#include "sim/service/parts/autoscaler.h"
#include "sim/service/popularity.h"

#include <math.h>

/* A cache's misses set the rates below it, and so the misses of the caches there. */
enum {
    CACHE_PASSES = 4
};

enum {
    EVENTS_IN_CACHE_STEP = 4,
    MANY_KEYS = 1000
};

kk_flows kk_flows_start(const kk_service *model, const kk_plan *plan, kapasite_arena *arena) {
    const kk_part_list *lists = model->lists;
    kk_flows flows = {.model = model, .plan = plan};
    flows.operations =
        kapasite_arena_take(arena, lists[KK_PART_OPERATION].count, sizeof *flows.operations);
    flows.pools = kapasite_arena_take(arena, lists[KK_PART_POOL].count, sizeof *flows.pools);
    flows.traffics =
        kapasite_arena_take(arena, lists[KK_PART_TRAFFIC].count, sizeof *flows.traffics);
    flows.states = kapasite_arena_take(arena, lists[KK_PART_POOL].count, sizeof *flows.states);
    flows.caches = kapasite_arena_take(arena, lists[KK_PART_CACHE].count, sizeof *flows.caches);
    return flows;
}

double kk_best_concurrency(const kk_service_pool *pool) {
    const double below = fmax(floor(sqrt((1 - pool->contention) / pool->coherency)), 1);
    const double above = below + 1;
    return above / kk_slowdown_at(pool, above) > below / kk_slowdown_at(pool, below) ? above
                                                                                     : below;
}

double kk_greatest_speedup(const kk_service_pool *pool) {
    if (pool->coherency == 0) {
        return kk_ratio(1, pool->contention);
    }
    const double best = kk_best_concurrency(pool);
    return best / kk_slowdown_at(pool, best);
}

uint64_t kk_replay_end(const kk_model_traffic *traffic) {
    const size_t count = traffic->given.arrival_count;
    return count != 0 ? kk_replay_time(traffic, count - 1) + 1 : 0;
}

static bool can_call_fail(const kk_call_options *call, const kk_effort *callee) {
    return callee->can_fail || !kk_duration_is_unset(&call->timeout) || call->breaker_share != 0;
}

static bool can_step_fail(const kk_flows *flows, const kk_model_step *step) {
    return step->given.operation != 0 && (step->call.flags & KK_CALL_OPTIONAL) == 0 &&
           can_call_fail(&step->call, &flows->operations[step->given.operation].effort);
}

/* Under single flight, no more loads can be waiting than there are keys. */
static bool has_few_loads(const kk_flows *flows, const kk_model_step *step) {
    const kk_service_cache *cache = kk_cache_of(flows->model, step->given.cache);
    return (cache->flags & KK_SERVICE_CACHE_SINGLE_FLIGHT) != 0 && cache->keys < MANY_KEYS;
}

static double rough_length(const kk_duration *duration) {
    return duration->sample_count != 0 ? duration->samples[0]
                                       : fmax(duration->mean, duration->high);
}

/* One call, as its caller sees it. */
static kk_effort effort_of_call(const kk_call_options *call, const kk_effort *callee) {
    const double timeout = rough_length(&call->timeout), retries = (double)call->retries;
    const bool can_fail = can_call_fail(call, callee);
    const double backoffs = rough_length(&call->backoff) * (ldexp(1, (int)fmin(retries, 48)) - 1);
    kk_effort effort = {.latency = callee->latency,
                        .sure_latency = can_fail ? 0 : callee->sure_latency,
                        .attempts = callee->attempts * (1 + (can_fail ? retries : 0)),
                        .events = callee->events + (timeout != 0),
                        .patience =
                            fmax(can_fail ? retries * timeout + backoffs : 0, callee->patience),
                        .timeout = fmax(timeout, callee->timeout),
                        .can_fail = can_fail,
                        .meets_limit = callee->meets_limit};
    if (timeout != 0 && timeout < effort.latency.mean) {
        effort.latency = (kk_profile){timeout, 0, timeout};
    }
    return effort;
}

static kk_effort effort_of_step(const kk_flows *flows, const kk_model_step *step) {
    if (step->given.operation == 0) {
        const double slowing =
            flows->states[kk_operation_of(flows->model, step->owner)->given.pool].slowing;
        const double factor = slowing != 0 ? kapasite_exp(fmin(slowing, 60)) : 1;
        const kk_profile profile = kk_profile_scaled(step->profile, factor);
        const double mean = profile.mean;
        const double work_share = kk_work_share_of(flows->model, step);
        return (kk_effort){.latency = profile,
                           .work = kk_profile_scaled(profile, work_share),
                           .sure_latency = mean,
                           .sure_work = mean * work_share,
                           .own = {mean, mean},
                           .events = step->given.cache != 0 ? EVENTS_IN_CACHE_STEP : 1};
    }
    const uint32_t callee_pool = kk_operation_of(flows->model, step->given.operation)->given.pool;
    kk_effort effort =
        effort_of_call(&step->call, &flows->operations[step->given.operation].effort);
    effort.latency = kk_profile_sum(effort.latency, flows->states[callee_pool].wait);
    const double chance = kk_chance_of_call(flows, step), times = step->call.times;
    const kk_profile one = effort.latency;
    const kk_profile all = {one.mean * times, one.variance * times,
                            one.reach + one.mean * fmax(times - 1, 0)};
    effort.latency = kk_profile_either(chance, all, (kk_profile){0});
    effort.sure_latency *= has_few_loads(flows, step) ? 0 : chance * times;
    effort.attempts *= chance * times;
    effort.events =
        effort.events * chance * times + (step->given.cache != 0 ? EVENTS_IN_CACHE_STEP : 0);
    effort.can_fail = can_step_fail(flows, step);
    return effort;
}

/* Parallel calls take at least as long as the slowest does on average. */
static void add_to_group(kk_effort *group, const kk_effort *step, bool is_parallel) {
    if (!is_parallel) {
        group->latency = kk_profile_sum(group->latency, step->latency);
        group->sure_latency += step->sure_latency;
    } else if (step->latency.mean > group->latency.mean) {
        group->latency = step->latency;
        group->sure_latency = step->sure_latency;
    }
    group->can_fail = group->can_fail || step->can_fail;
    group->sure_latency = group->can_fail ? 0 : group->sure_latency;
}

static void add_own_effort(kk_effort *total, const kk_effort *step) {
    const double sureness = total->can_fail ? 0 : 1;
    total->work = kk_profile_sum(total->work, step->work);
    total->sure_work += sureness * step->sure_work;
    total->own.expected += step->own.expected;
    total->own.sure += sureness * step->own.sure;
    total->attempts += step->attempts;
    total->events += step->events;
    total->patience = fmax(total->patience, step->patience);
    total->timeout = fmax(total->timeout, step->timeout);
    total->meets_limit = total->meets_limit || step->meets_limit;
}

static kk_effort effort_of_operation(const kk_flows *flows, uint32_t id) {
    const kk_service *model = flows->model;
    kk_effort total = {.attempts = 1, .events = 1}, group = {0};
    for (const kk_model_step *step = kk_first_step(model, id); step != NULL;) {
        const kk_effort effort = effort_of_step(flows, step);
        add_own_effort(&total, &effort);
        add_to_group(&group, &effort, step->given.flags == KK_STEP_PARALLEL);
        step = kk_next_step(model, step);
        if (step == NULL || step->given.flags == 0) {
            total.latency = kk_profile_sum(total.latency, group.latency);
            total.sure_latency += total.can_fail ? 0 : group.sure_latency;
            total.can_fail = total.can_fail || group.can_fail;
            group = (kk_effort){0};
        }
    }
    const kk_service_pool *pool = kk_pool_of(model, kk_operation_of(model, id)->given.pool);
    total.can_fail =
        total.can_fail || kk_rejects(pool) || kk_operation_of(model, id)->given.fails != 0;
    total.meets_limit = total.meets_limit || kk_has_limits(pool);
    return total;
}

/* `sent` has all but an effort, and its `held_above` is for one attempt. */
static void send_to(kk_flows *flows, uint32_t operation, const kk_call_options *call,
                    kk_operation_flow sent) {
    kk_operation_flow *flow = &flows->operations[operation];
    const double timeout = rough_length(&call->timeout);
    flow->rate.expected += sent.rate.expected;
    flow->rate.sure += sent.rate.sure;
    flow->held_above += sent.rate.expected * sent.held_above;
    flow->slack = fmin(flow->slack, sent.slack);
    if (timeout != 0) {
        flow->slack = fmin(flow->slack, fmax(timeout - flow->effort.latency.mean, 0));
    }
    flow->is_closed = flow->is_closed || sent.is_closed;
}

/* `share` is the part of the whole that `part` now makes up. */
static void blend_effort(kk_effort *mean, const kk_effort *part, double share) {
    mean->latency = kk_profile_either(share, part->latency, mean->latency);
    mean->attempts += share * (part->attempts - mean->attempts);
    mean->events += share * (part->events - mean->events);
    mean->patience = fmax(mean->patience, part->patience);
    mean->timeout = fmax(mean->timeout, part->timeout);
    mean->can_fail = mean->can_fail || part->can_fail;
}

static kk_effort effort_of_request(const kk_flows *flows, uint32_t traffic) {
    const kk_stretch mix = flows->plan->mix_of[traffic];
    kk_effort mean = {0};
    double weights = 0;
    for (size_t i = mix.first; i < mix.first + mix.count; i++) {
        const kk_mix_entry *entry = kk_mix_at(flows->plan, i);
        const kk_effort effort = effort_of_call(&kk_traffic_of(flows->model, traffic)->call,
                                                &flows->operations[entry->operation].effort);
        weights += entry->weight;
        blend_effort(&mean, &effort, entry->weight / weights);
    }
    return mean;
}

static double rate_of_traffic(const kk_flows *flows, const kk_model_traffic *traffic,
                              double latency) {
    const kk_service_traffic *given = &traffic->given;
    if (given->kind == KK_TRAFFIC_CLOSED) {
        return (double)given->clients / fmax(traffic->think_time + latency, 1);
    }
    if (given->kind == KK_TRAFFIC_REPLAYED) {
        return (double)given->arrival_count / (double)kk_replay_end(traffic);
    }
    return flows->to > flows->from ? kk_rates_between(traffic, flows->from, flows->to).highest
                                   : kk_rate_at(traffic, flows->from);
}

static void send_traffic(kk_flows *flows, uint32_t id) {
    const kk_model_traffic *traffic = kk_traffic_of(flows->model, id);
    const kk_effort request = effort_of_request(flows, id);
    const double rate = rate_of_traffic(flows, traffic, request.latency.mean);
    const bool is_sure =
        traffic->given.kind <= KK_TRAFFIC_PACED && traffic->call.breaker_share == 0;
    const kk_stretch mix = flows->plan->mix_of[id];
    for (size_t i = mix.first; rate > 0 && i < mix.first + mix.count; i++) {
        const kk_mix_entry *entry = kk_mix_at(flows->plan, i);
        const double part = rate * entry->weight;
        send_to(flows, entry->operation, &traffic->call,
                (kk_operation_flow){.rate = {part, is_sure ? part : 0},
                                    .slack = (double)INFINITY,
                                    .is_closed = traffic->given.kind == KK_TRAFFIC_CLOSED});
    }
    flows->traffics[id] = (kk_traffic_flow){request, rate};
}

static bool sheds_attempts(const kk_service_pool *pool) {
    return kk_rejects(pool) || (pool->flags & KK_SERVICE_POOL_DROP_ABANDONED) != 0;
}

static void pass_rate_down(kk_flows *flows, uint32_t id, kk_amount rate, bool holds_worker) {
    kk_operation_flow sent = flows->operations[id];
    sent.held_above = kk_ratio(sent.held_above, rate.expected) + holds_worker;
    for (const kk_model_step *step = kk_first_step(flows->model, id); step != NULL;
         step = kk_next_step(flows->model, step)) {
        kk_cache_flow *cache = &flows->caches[step->given.cache];
        cache->gets += rate.expected;
        cache->is_closed = cache->is_closed || sent.is_closed;
        cache->load_time = flows->operations[step->given.operation].effort.latency.mean;
        const double chance = kk_chance_of_call(flows, step), times = step->call.times;
        const bool can_fail = can_step_fail(flows, step);
        const bool is_sure = step->call.breaker_share == 0 && !has_few_loads(flows, step);
        const double sure_times = !is_sure ? 0 : can_fail ? fmin(times, 1) : times;
        sent.rate = (kk_amount){rate.expected * chance * times, rate.sure * chance * sure_times};
        if (step->given.operation != 0) {
            send_to(flows, step->given.operation, &step->call, sent);
        }
        rate.sure = can_fail ? 0 : rate.sure;
    }
}

static void add_load(kk_amount *load, kk_amount rate, double time, double sure_time) {
    load->expected += rate.expected * time;
    load->sure += rate.sure * sure_time;
}

static void load_pool(kk_flows *flows, uint32_t id) {
    const kk_operation_flow *flow = &flows->operations[id];
    const kk_effort *effort = &flow->effort;
    const uint32_t pool_id = kk_operation_of(flows->model, id)->given.pool;
    const kk_service_pool *settings = kk_pool_of(flows->model, pool_id);
    const kk_amount rate = {flow->rate.expected, sheds_attempts(settings) ? 0 : flow->rate.sure};
    const bool blocks = kk_holds_workers_throughout(settings);
    const kk_profile hold = blocks ? effort->latency : effort->work;
    kk_pool_flow *pool = &flows->pools[pool_id];
    add_load(&pool->starts, rate, 1, 1);
    add_load(&pool->workers, rate, hold.mean, blocks ? effort->sure_latency : effort->sure_work);
    add_load(&pool->cores, rate, effort->work.mean, effort->sure_work);
    add_load(&pool->steps, rate, effort->own.expected, effort->own.sure);
    const double share = kk_ratio(rate.expected, pool->starts.expected);
    pool->hold = kk_profile_either(share, hold, pool->hold);
    pool->work = kk_profile_either(share, effort->work, pool->work);
    pool->is_closed = pool->is_closed || flow->is_closed;
    pool->held_above += flow->held_above;
    pool->slack = fmin(pool->slack, flow->slack);
    pass_rate_down(flows, id, rate, blocks && settings->workers != 0);
}

static double pace_of_closed_clients(const kk_flows *flows) {
    double fullest = 1;
    for (uint32_t id = 1; id <= kk_count_of(flows->model, KK_PART_POOL); id++) {
        const kk_service_pool *pool = kk_pool_of(flows->model, id);
        const kk_pool_flow *flow = &flows->pools[id];
        const double fullness = fmax(fmax(kk_ratio(flow->workers.expected, (double)pool->workers),
                                          kk_ratio(flow->cores.expected, kk_lasting_cores(pool))),
                                     fmax(kk_ratio(flow->steps.expected, kk_greatest_speedup(pool)),
                                          kk_ratio(flow->starts.expected, pool->rate)));
        fullest = flow->is_closed ? fmax(fullest, fullness / kk_replicas_of(flows, id)) : fullest;
    }
    return 1 / fullest;
}

void kk_flows_follow_misses(kk_flows *flows) {
    const kk_service *model = flows->model;
    const uint16_t *order = flows->plan->graph.order;
    const uint32_t count = kk_count_of(model, KK_PART_OPERATION);
    for (uint32_t id = 0; id <= kk_count_of(model, KK_PART_POOL); id++) {
        flows->pools[id] = (kk_pool_flow){.slack = (double)INFINITY};
    }
    for (uint32_t id = 0; id <= kk_count_of(model, KK_PART_CACHE); id++) {
        flows->caches[id].gets = 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        flows->operations[order[i]] = (kk_operation_flow){
            .effort = effort_of_operation(flows, order[i]), .slack = (double)INFINITY};
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_TRAFFIC); id++) {
        send_traffic(flows, id);
    }
    for (uint32_t i = count; i-- > 0;) {
        load_pool(flows, order[i]);
    }
    flows->closed_pace = pace_of_closed_clients(flows);
}

double kk_gets_at_store(const kk_flows *flows, uint32_t cache) {
    const kk_cache_flow *flow = &flows->caches[cache];
    return flow->gets * (flow->is_closed ? flows->closed_pace : 1) /
           kk_replicas_of(flows, kk_cache_of(flows->model, cache)->per);
}

/* A queue settles wherever the replicas just keep up. */
uint64_t kk_settled_replicas(const kk_flows *flows, uint32_t id) {
    const kk_service_pool *pool = kk_pool_of(flows->model, id);
    const kk_pool_flow *flow = &flows->pools[id];
    double needed = 0;
    if (pool->autoscale_metric == KK_METRIC_QUEUE) {
        needed = 1 + floor(fmax(kk_ratio(flow->workers.expected, (double)pool->workers),
                                kk_ratio(flow->cores.expected, kk_lasting_cores(pool))));
    } else {
        const kk_amount *used =
            pool->autoscale_metric == KK_METRIC_CPU ? &flow->cores : &flow->workers;
        needed = ceil(kk_ratio(used->expected, kk_full_use(pool) * pool->autoscale_target) - 1e-9);
    }
    return kk_allowed_replicas(pool, (uint64_t)fmin(fmax(needed, 0), KK_MAX_REPLICAS));
}

/* Under single flight, a key is not loaded again while it is being loaded. */
static double miss_share_of(const kk_flows *flows, uint32_t id, uint64_t ttl) {
    kk_service_cache cache = *kk_cache_of(flows->model, id);
    const bool shares_loads = (cache.flags & KK_SERVICE_CACHE_SINGLE_FLIGHT) != 0 && ttl != 0;
    cache.ttl = ttl + (shares_loads ? kk_whole_turns(flows->caches[id].load_time) : 0);
    return kk_least_miss_share(&cache, kk_gets_at_store(flows, id), flows->caches[id].age);
}

void kk_flows_work_out(kk_flows *flows) {
    const uint32_t caches = kk_count_of(flows->model, KK_PART_CACHE);
    for (uint32_t id = 1; id <= caches; id++) {
        flows->caches[id].miss_share = 1;
    }
    kk_flows_follow_misses(flows);
    const uint32_t passes = caches > 1 || flows->caches[caches].is_closed ? CACHE_PASSES : caches;
    for (uint32_t pass = 0; caches != 0 && pass < passes; pass++) {
        for (uint32_t id = 1; id <= caches; id++) {
            kk_cache_flow *flow = &flows->caches[id];
            flow->miss_share = miss_share_of(flows, id, kk_cache_of(flows->model, id)->ttl);
            if (flow->old_share > 0) {
                flow->miss_share +=
                    flow->old_share * (miss_share_of(flows, id, flow->old_ttl) - flow->miss_share);
            }
        }
        kk_flows_follow_misses(flows);
    }
}
