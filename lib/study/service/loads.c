#include "study/service/loads.h"

#include "core/elementary.h"
#include "model/curve.h"
#include "sim/figures.h"
#include "sim/service/parts/autoscaler.h"
#include "sim/service/popularity.h"
#include "study/queueing.h"

enum {
    /* With fewer in each of its samples, noise alone makes an autoscaler add replicas. */
    REQUESTS_IN_SAMPLE = 2000,
    SAMPLES_TO_REACT = 4
};

uint64_t kk_service_begin(void *model, kk_variant variant, bool *is_replay) {
    kk_studied_service *s = model;
    kk_service_reset(s->draft, s->model);
    kk_make_variant(s->draft, variant);
    memset(s->pools, 0, (s->counts[KK_PART_POOL] + 1) * sizeof *s->pools);
    memset(s->flows.states, 0, (s->counts[KK_PART_POOL] + 1) * sizeof *s->flows.states);
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        const bool is_cold = (kk_cache_of(s->draft, id)->flags & KK_SERVICE_CACHE_COLD) != 0;
        s->caches[id] = (kk_cache_history){is_cold ? 0 : -1, -1};
        s->flows.caches[id] = (kk_cache_flow){0};
    }
    for (size_t i = 0; i < s->subject->event_count; i++) {
        kk_event *event = &s->subject->events[i];
        const kk_service_change *change = kk_change_of(s->draft, event->change);
        event->is_cancelled = event->change != 0 && change->kind == 0;
        if (event->ends_upset && !kk_is_incident(change)) {
            s->restored[event->change] = kk_end_of_setting(s->draft, change).value;
        }
    }
    uint64_t end = 0;
    *is_replay = false;
    for (uint32_t id = 1; id <= s->counts[KK_PART_TRAFFIC]; id++) {
        const kk_model_traffic *traffic = kk_traffic_of(s->draft, id);
        end = kapasite_max(end, kapasite_max(kk_replay_end(traffic), kk_curve_end(traffic)));
        *is_replay = *is_replay || traffic->given.kind == KK_TRAFFIC_REPLAYED;
    }
    return kapasite_min(end, KK_MAX_TURNS / 2);
}

static double ready_replicas(const kk_studied_service *s, uint32_t host) {
    const kk_service_pool *pool = kk_pool_of(s->draft, host);
    return (double)(kk_is_autoscaled(pool) ? kk_settled_replicas(&s->flows, host) : pool->replicas);
}

static void apply_to_service_pool(kk_studied_service *s, const kk_service_change *change,
                                  bool is_end) {
    const uint32_t id = change->target;
    const kk_service_pool *pool = kk_pool_of(s->draft, id);
    kk_pool_history *history = &s->pools[id];
    const uint64_t replicas = (uint64_t)ready_replicas(s, s->plan->graph.host[id]);
    const uint64_t struck =
        kk_is_none(change->replicas)
            ? replicas
            : kapasite_min(kk_portion_of(change->replicas, replicas, true), replicas);
    const double sign = is_end ? -1 : 1;
    double lag = (double)pool->startup;
    if (change->kind == KK_SERVICE_OUTAGE) {
        history->outages += (size_t)(int)sign;
    } else if (change->kind == KK_SERVICE_SLOW) {
        s->flows.states[id].slowing +=
            sign * kapasite_log(1 + (change->value - 1) * (double)struck / (double)replicas);
    } else if (change->kind == KK_SERVICE_ROLLOUT) {
        const uint64_t at_once = kk_portion_of(change->surge, replicas, true) +
                                 kk_portion_of(change->unavailable, replicas, false);
        lag *= at_once != 0 ? ceil((double)replicas / (double)at_once) : 4;
    } else if (kk_is_incident(change)) {
        history->strikes += (size_t)(int)sign;
        const double lost = kk_is_none(change->replicas) ? KK_MAX_REPLICAS : (double)struck;
        history->lost = history->strikes != 0 ? fmax(history->lost + sign * lost, 0) : 0;
        lag += (double)(pool->health_every + pool->health_timeout) *
               (pool->health_every != 0 ? (double)kapasite_max(pool->health_fall, pool->health_rise)
                                        : 0);
    }
    history->settled_at =
        fmax(history->settled_at, (double)(is_end ? change->until : change->time) + lag);
}

/* An autoscaler may need two steps. */
static double reaction_of(const kk_studied_service *s, const kk_service_pool *pool) {
    return (double)pool->startup + SAMPLES_TO_REACT * KK_SAMPLE_SECONDS * kk_second_of(s->model);
}

void kk_service_apply(void *model, kk_event event) {
    kk_studied_service *s = model;
    for (size_t i = 0; i < s->subject->elastic_count; i++) {
        const kk_service_pool *pool = kk_pool_of(s->draft, s->subject->elastic[i]);
        const bool is_settled = event.change == 0 && (pool->flags & KK_SERVICE_POOL_SETTLED) != 0;
        if (kk_is_autoscaled(pool) && !is_settled) {
            s->pools[s->subject->elastic[i]].settled_at =
                (double)event.at + 2 * reaction_of(s, pool);
        }
    }
    if (event.change == 0) {
        return;
    }
    kk_service_change change = *kk_change_of(s->draft, event.change);
    const uint32_t part = kk_part_changed_by(&change);
    const bool is_end = event.ends_upset && !event.starts_upset;
    if (part == KK_PART_POOL) {
        apply_to_service_pool(s, &change, is_end);
    } else if (change.kind == KK_SERVICE_FLUSH) {
        s->caches[change.target].emptied_at = (double)event.at;
    } else if (part == KK_PART_CACHE) {
        s->caches[change.target].ttl_set_at = (double)event.at;
        s->flows.caches[change.target].old_ttl = kk_cache_of(s->draft, change.target)->ttl;
    }
    change.value = is_end && !kk_is_incident(&change) ? s->restored[event.change] : change.value;
    kk_change_part(kk_part_of(s->draft, part, change.target), &change);
}

static double room_at(const kk_service_pool *pool, const kk_pool_flow *flow, double replicas) {
    const double starts = flow->starts.expected / replicas;
    double room = (double)INFINITY;
    if ((pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) != 0) {
        room = (double)pool->queue_limit / (kk_shares_queue(pool) ? replicas : 1);
    }
    if (pool->max_wait != 0) {
        room = fmin(room, (double)pool->max_wait * starts);
    }
    if ((pool->flags & KK_SERVICE_POOL_DROP_ABANDONED) != 0 && isfinite(flow->slack)) {
        room = fmin(room, (flow->slack + flow->hold.mean) * starts);
    }
    return room;
}

/* Only the one endpoint of paced traffic is reached evenly. */
static bool is_reached_evenly(const kk_studied_service *s, uint32_t pool) {
    const kk_service_traffic *traffic = &kk_traffic_of(s->draft, 1)->given;
    return traffic->kind == KK_TRAFFIC_PACED && traffic->operation != 0 &&
           kk_operation_of(s->draft, traffic->operation)->given.pool == pool &&
           s->flows.pools[pool].starts.expected <= s->flows.traffics[1].rate;
}

/* What all of a pool's limits have in common. */
static kk_load load_of_pool(const kk_studied_service *s, uint32_t id, double round) {
    const uint32_t host = s->plan->graph.host[id];
    const kk_service_pool *pool = kk_pool_of(s->draft, id), *hosting = kk_pool_of(s->draft, host);
    const kk_pool_flow *flow = &s->flows.pools[id];
    const double all =
        (double)(kk_is_autoscaled(hosting) ? hosting->autoscale_max : hosting->replicas);
    const bool is_lost = all - s->pools[host].lost < 1;
    const double most = is_lost ? all : all - s->pools[host].lost,
                 replicas = fmin(ready_replicas(s, host), most);
    return (kk_load){.replicas = replicas,
                     .most_replicas = most,
                     .irregularity =
                         is_reached_evenly(s, id) && pool->balance != KK_BALANCE_RANDOM ? 0 : 1,
                     .room = room_at(pool, flow, replicas),
                     .patience = flow->slack,
                     .round = flow->is_closed ? round : 0,
                     .depth = kk_ratio(flow->held_above, flow->starts.expected),
                     .group = s->group_of[KK_PART_POOL][id],
                     .is_pooled = kk_shares_queue(pool) ||
                                  (pool->balance >= KK_BALANCE_LEAST_BUSY && host == id),
                     .takes_turns = pool->balance == KK_BALANCE_ROUND_ROBIN &&
                                    !kk_shares_queue(pool) && host == id,
                     .is_lifo = (pool->flags & KK_SERVICE_POOL_LIFO) != 0,
                     .is_down = s->pools[id].outages != 0 || is_lost,
                     .is_lost = is_lost,
                     .is_autoscaled = kk_is_autoscaled(pool)};
}

/* Open traffic that fills a limit does so whatever any clients do. */
static kk_load with_demand(kk_load load, kk_amount held, double capacity, kk_profile hold) {
    load.offered = held.expected;
    load.sure = held.sure;
    load.capacity = capacity;
    load.hold = hold;
    load.round = kk_is_too_much(&load, held.sure) ? 0 : load.round;
    return load;
}

static double round_of_clients(const kk_studied_service *s) {
    double clients = 0, rate = 0;
    for (uint32_t id = 1; id <= s->counts[KK_PART_TRAFFIC]; id++) {
        const double own = (double)kk_traffic_of(s->draft, id)->given.clients;
        clients += own;
        rate += own != 0 ? s->flows.traffics[id].rate : 0;
    }
    return kk_ratio(clients, rate);
}

/* A hold is brief if it is a small part of the one that a random moment meets. */
static void note_brief_holds(const kk_studied_service *s, kk_load *loads) {
    for (uint32_t id = 1; id <= s->counts[KK_PART_OPERATION]; id++) {
        const uint32_t pool = kk_operation_of(s->draft, id)->given.pool;
        const kk_operation_flow *flow = &s->flows.operations[id];
        if (pool == 0 || !kk_holds_workers_throughout(kk_pool_of(s->draft, pool))) {
            continue;
        }
        kk_load *load = &loads[kk_limit_of(pool, KK_LIMIT_WORKERS)];
        const double hold = flow->effort.latency.mean, held = flow->rate.expected * hold;
        if (held > 0 && 40 * hold < load->hold.mean * (1 + kk_variability_of(load->hold))) {
            load->brief += held;
            load->brief_hold += (hold - load->brief_hold) * held / load->brief;
        }
    }
}

void kk_set_service_loads(const kk_studied_service *s, kk_load *loads) {
    const double round = round_of_clients(s);
    for (uint32_t id = 1; id <= s->counts[KK_PART_POOL]; id++) {
        const kk_service_pool *pool = kk_pool_of(s->draft, id);
        const kk_pool_flow *flow = &s->flows.pools[id];
        const kk_load load = load_of_pool(s, id, round);
        const double own = kk_ratio(flow->steps.expected, flow->starts.expected),
                     gap = kk_ratio(1, pool->rate);
        kk_load *limits = &loads[kk_limit_of(id, KK_LIMIT_WORKERS)];
        limits[KK_LIMIT_WORKERS] =
            with_demand(load, flow->workers, (double)pool->workers, flow->hold);
        limits[KK_LIMIT_CORES] = with_demand(load, flow->cores, kk_lasting_cores(pool), flow->work);
        limits[KK_LIMIT_CORES].is_quota = kk_lasting_cores(pool) != (double)pool->cores;
        limits[KK_LIMIT_RATE] =
            with_demand(load, (kk_amount){flow->starts.expected * gap, flow->starts.sure * gap},
                        pool->rate != 0, (kk_profile){.mean = gap});
        limits[KK_LIMIT_SLOWDOWN] = with_demand(load, flow->steps, kk_greatest_speedup(pool),
                                                (kk_profile){own, own * own, own});
    }
    note_brief_holds(s, loads);
}

void kk_service_delay(void *model, const kk_profile *waits, kk_load *loads) {
    kk_studied_service *s = model;
    for (uint32_t id = 1; id <= s->counts[KK_PART_POOL]; id++) {
        s->flows.states[id].wait = waits[id - 1];
    }
    kk_flows_follow_misses(&s->flows);
    kk_set_service_loads(s, loads);
}

static bool has_one_limit_at_a_time(const kk_service_pool *pool) {
    const double cores = kk_lasting_cores(pool);
    return !kk_has_slowdown(pool) &&
           (cores == 0 || cores >= (double)pool->workers || pool->workers == 0) &&
           (pool->rate == 0 || pool->workers == 0) && !kk_is_autoscaled(pool);
}

static bool is_retried(const kk_call_options *call, const kk_effort *callee) {
    return call->retries != 0 && (callee->can_fail || !kk_duration_is_unset(&call->timeout));
}

/* As kk_demand::loads_suffice. A cache misses more while its loads wait. */
static bool do_loads_suffice(const kk_studied_service *s) {
    bool suffice = true;
    for (uint32_t id = 1; suffice && id <= s->counts[KK_PART_POOL]; id++) {
        suffice = has_one_limit_at_a_time(kk_pool_of(s->draft, id)) &&
                  s->pools[id].outages + s->pools[id].strikes == 0;
    }
    for (uint32_t id = 1; suffice && id <= s->counts[KK_PART_TRAFFIC]; id++) {
        suffice = !is_retried(&kk_traffic_of(s->draft, id)->call, &s->flows.traffics[id].request);
    }
    for (uint32_t id = 1; suffice && id <= kk_count_of(s->draft, KK_PART_STEP); id++) {
        const kk_model_step *step = kk_step_of(s->draft, id);
        const kk_service_pool *pool =
            kk_pool_of(s->draft, kk_operation_of(s->draft, step->owner)->given.pool);
        const kk_effort *callee = &s->flows.operations[step->given.operation].effort;
        const bool is_held = pool->workers != 0 && kk_holds_workers_throughout(pool);
        const bool has_cache = step->given.cache != 0;
        suffice = !is_retried(&step->call, callee) &&
                  !(callee->meets_limit && (is_held || has_cache)) && !(is_held && has_cache);
    }
    return suffice;
}

/* Of a traffic's requests. Backoffs matter only where many may fail. */
static void add_traffic(const kk_studied_service *s, uint32_t id, bool may_fail_much,
                        kk_demand *demand) {
    const kk_model_traffic *traffic = kk_traffic_of(s->draft, id);
    const kk_traffic_flow *flow = &s->flows.traffics[id];
    kk_group_demand *group = &demand->groups[s->group_of[KK_PART_TRAFFIC][id]];
    const double clients = (double)traffic->given.clients;
    const double rate = flow->rate * (clients != 0 ? s->flows.closed_pace : 1),
                 round = kk_ratio(clients, rate);
    const double events = fmax(flow->request.events, may_fail_much ? flow->request.attempts : 0);
    const kk_stretch mix = s->plan->mix_of[id];
    for (size_t i = mix.first; rate > 0 && i < mix.first + mix.count; i++) {
        const kk_effort *effort = &s->flows.operations[kk_mix_at(s->plan, i)->operation].effort;
        const double reach = fmax(effort->latency.reach, 4 * round);
        group->reach = fmax(group->reach, reach);
        group->fill += rate * kk_mix_at(s->plan, i)->weight * reach * effort->events;
    }
    group->rate += rate;
    group->cost += rate * events;
    group->attempts += rate * flow->request.attempts;
    group->memory = fmax(group->memory, round + (may_fail_much ? flow->request.patience : 0));
    demand->clients += clients;
    demand->timeout = fmax(demand->timeout, flow->request.timeout);
    demand->starts_empty = demand->starts_empty || traffic->given.kind == KK_TRAFFIC_REPLAYED;
}

/* A rate near nothing varies by as much as it does beside a tenth of its mean. */
static void add_curve(const kk_model_traffic *traffic, uint64_t from, uint64_t to,
                      kk_demand *demand) {
    const kk_service_traffic *given = &traffic->given;
    if (given->curve_count == 0 || to <= from || given->rate == 0) {
        return;
    }
    const kk_rate_range rates = kk_rates_between(traffic, from, to);
    const size_t pieces = 1 + kk_piece_at(given->curve, given->curve_count, to - 1) -
                          kk_piece_at(given->curve, given->curve_count, from);
    demand->variation = fmax(demand->variation, kapasite_log((rates.highest + given->rate / 100) /
                                                             (rates.lowest + given->rate / 100)));
    demand->shortest_piece = fmin(demand->shortest_piece, (double)(to - from) / (double)pieces);
}

/* An emptied cache is weighed at the span's start, and a new TTL at its end. An old TTL's keys run
 * out evenly. */
static void age_caches(kk_studied_service *s, double from, double to) {
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        const kk_cache_history *history = &s->caches[id];
        kk_cache_flow *flow = &s->flows.caches[id];
        const double first_look = fmin(kk_second_of(s->model), 100 * flow->load_time) + 1;
        flow->age = history->emptied_at >= 0 ? fmax(from - history->emptied_at, first_look) : 0;
        flow->old_share = 0;
        if (history->ttl_set_at >= 0 && flow->old_ttl != 0 && to > from) {
            flow->old_share = fmax(1 - (to - history->ttl_set_at) / (double)flow->old_ttl, 0);
        }
    }
}

static void add_cache(const kk_studied_service *s, uint32_t id, double from, double to,
                      kk_demand *demand) {
    const kk_service_cache *cache = kk_cache_of(s->draft, id);
    const kk_cache_history *history = &s->caches[id];
    const kk_cache_flow *flow = &s->flows.caches[id];
    kk_group_demand *group = &demand->groups[s->group_of[KK_PART_CACHE][id]];
    demand->starts_empty = demand->starts_empty || (cache->flags & KK_SERVICE_CACHE_COLD) != 0;
    if (history->emptied_at < 0 && history->ttl_set_at < 0) {
        return;
    }
    const kk_occupancy occupancy = kk_occupancy_of(cache, kk_gets_at_store(&s->flows, id));
    const double filling = kk_time_to_fill(&occupancy);
    if (history->emptied_at >= 0 && from < history->emptied_at + filling) {
        group->lag = fmax(group->lag, history->emptied_at + filling - from);
        demand->variation = fmax(demand->variation, kapasite_log(1 + (to - from) / flow->age) / 20);
    }
    const double change = fmax((double)flow->old_ttl, filling);
    if (history->ttl_set_at >= 0 && from < history->ttl_set_at + change) {
        group->lag = fmax(group->lag, history->ttl_set_at + change - from);
        demand->variation = fmax(demand->variation, fmin((to - from) / change, 1) / 4);
    }
}

/* It may lag where the traffic grows by most of its headroom before it can react. */
static void add_autoscaler(const kk_studied_service *s, uint32_t id, uint64_t from, uint64_t to,
                           kk_demand *demand) {
    const kk_service_pool *pool = kk_pool_of(s->draft, id);
    kk_group_demand *group = &demand->groups[s->group_of[KK_PART_POOL][id]];
    const uint64_t reaction = kk_whole_turns(reaction_of(s, pool)),
                   before = from - kapasite_min(from, reaction);
    const double in_sample =
        s->flows.pools[id].starts.expected * KK_SAMPLE_SECONDS * kk_second_of(s->model);
    double fastest =
        pool->autoscale_metric == KK_METRIC_QUEUE ? 1 : fmax(in_sample / REQUESTS_IN_SAMPLE, 1);
    for (uint32_t traffic = 1; to > from && traffic <= s->counts[KK_PART_TRAFFIC]; traffic++) {
        const kk_model_traffic *each = kk_traffic_of(s->draft, traffic);
        const double now = kk_rates_between(each, from, kapasite_min(to, from + reaction)).highest;
        if (now > kk_rates_between(each, before, from + 1).lowest *
                      fmax(0.85 / pool->autoscale_target, 1.05)) {
            group->lag = fmax(group->lag, (double)reaction);
        }
    }
    group->fastest = group->fastest != 0 ? fmin(group->fastest, fastest) : fastest;
    demand->is_elastic = true;
}

kk_demand kk_service_weigh(void *model, uint64_t from, uint64_t to, kk_load *loads) {
    kk_studied_service *s = model;
    kk_demand demand = {.shortest_piece = (double)(to - from)};
    for (uint32_t id = 1; id <= s->counts[KK_PART_POOL]; id++) {
        s->flows.states[id].wait = (kk_profile){0};
    }
    s->flows.from = from;
    s->flows.to = to;
    age_caches(s, (double)from, (double)to);
    kk_flows_work_out(&s->flows);
    kk_set_service_loads(s, loads);
    demand.loads_suffice = do_loads_suffice(s);
    bool may_fail_much = kk_count_of(s->model, KK_PART_CHANGE) != 0, is_any_lost = false,
         has_lifo = false;
    for (uint32_t id = 1; id <= s->counts[KK_PART_POOL]; id++) {
        const kk_load *load = &loads[kk_limit_of(id, KK_LIMIT_WORKERS)];
        kk_group_demand *group = &demand.groups[load->group];
        group->lag = fmax(group->lag, s->pools[id].settled_at - (double)from);
        is_any_lost = is_any_lost || load->is_lost;
        has_lifo = has_lifo || load->is_lifo;
        if (kk_is_autoscaled(kk_pool_of(s->draft, id))) {
            add_autoscaler(s, id, from, to, &demand);
        }
    }
    for (size_t limit = 0; limit < kk_limits_in(s->subject); limit++) {
        loads[limit].may_be_more = !demand.loads_suffice;
        loads[limit].sure = is_any_lost ? 0 : loads[limit].sure;
        may_fail_much = may_fail_much || kk_fullness_of(&loads[limit]) > 0.9;
    }
    double rate = 0;
    for (uint32_t id = 1; id <= s->counts[KK_PART_TRAFFIC]; id++) {
        const kk_traffic_flow *flow = &s->flows.traffics[id];
        rate += flow->rate;
        demand.request =
            kk_profile_either(kk_ratio(flow->rate, rate), flow->request.latency, demand.request);
        add_traffic(s, id, may_fail_much, &demand);
        add_curve(kk_traffic_of(s->draft, id), from, to, &demand);
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        add_cache(s, id, (double)from, (double)to, &demand);
    }
    demand.timeout = has_lifo ? 0 : demand.timeout;
    return demand;
}

/* Gives each operation the share of a part's times that start there. */
static void weigh_starts(const kk_studied_service *s, const kk_service_target *target) {
    double sum = 0;
    for (uint32_t id = 1; id <= s->counts[KK_PART_OPERATION]; id++) {
        const bool is_own =
            target->part == KK_PART_POOL && kk_operation_of(s->draft, id)->given.pool == target->id;
        s->weights[id] = is_own ? s->flows.operations[id].rate.expected
                                : target->part == KK_PART_OPERATION && id == target->id;
        sum += s->weights[id];
    }
    for (uint32_t id = 1; target->part <= KK_PART_TRAFFIC && id <= s->counts[KK_PART_TRAFFIC];
         id++) {
        const kk_stretch mix = s->plan->mix_of[id];
        const double rate = target->id == 0 ? s->flows.traffics[id].rate : id == target->id;
        for (size_t i = mix.first; i < mix.first + mix.count; i++) {
            s->weights[kk_mix_at(s->plan, i)->operation] += rate * kk_mix_at(s->plan, i)->weight;
        }
        sum += rate;
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_OPERATION]; id++) {
        s->weights[id] = kk_ratio(s->weights[id], sum);
    }
}

void kk_service_visits(void *model, const kk_service_target *target, double *visits) {
    const kk_studied_service *s = model;
    weigh_starts(s, target);
    for (uint32_t i = s->counts[KK_PART_OPERATION]; i-- > 0;) {
        const uint32_t id = s->plan->graph.order[i],
                       pool = kk_operation_of(s->draft, id)->given.pool;
        if (pool != 0) {
            visits[pool - 1] += s->weights[id];
        }
        for (const kk_model_step *step = kk_first_step(s->draft, id);
             target->measure == KK_MEASURE_LATENCY && step != NULL;
             step = kk_next_step(s->draft, step)) {
            s->weights[step->given.operation] +=
                s->weights[id] * kk_chance_of_call(&s->flows, step) * step->call.times;
        }
    }
}

/* Poisson traffic stays so through pools with no limits, if each request makes the call at most
 * once. */
static bool is_reached_at_random(const kk_studied_service *s, uint32_t operation) {
    const kk_model_step *caller = NULL;
    bool is_so = true;
    for (uint32_t id = 1; is_so && id <= kk_count_of(s->draft, KK_PART_STEP); id++) {
        const kk_model_step *step = kk_step_of(s->draft, id);
        if (step->given.operation == operation) {
            const kk_model_operation *owner = kk_operation_of(s->draft, step->owner);
            is_so = caller == NULL && step->given.cache == 0 && step->call.times == 1 &&
                    owner->recording.count == 0 &&
                    !kk_has_limits(kk_pool_of(s->draft, owner->given.pool));
            caller = step;
        }
    }
    return is_so && (caller == NULL || is_reached_at_random(s, caller->owner));
}

kk_formula kk_service_formula(const void *model, const kk_service_target *target) {
    const kk_studied_service *s = model;
    uint32_t only = 0;
    weigh_starts(s, target);
    for (uint32_t id = 1; id <= s->counts[KK_PART_OPERATION]; id++) {
        only = s->weights[id] > 1 - 1e-12 ? id : only;
    }
    const kk_model_operation *operation = kk_operation_of(s->draft, only);
    const uint32_t id = operation->given.pool;
    const kk_service_pool *pool = kk_pool_of(s->draft, id);
    bool is_exact = id != 0 && s->subject->watch_count == s->subject->target_count &&
                    operation->step_count == 1 && operation->recording.count == 0 &&
                    kk_is_exponential(&kk_first_step(s->draft, only)->given.duration);
    for (uint32_t traffic = 1; traffic <= s->counts[KK_PART_TRAFFIC]; traffic++) {
        is_exact = is_exact && kk_traffic_of(s->draft, traffic)->given.kind == KK_TRAFFIC_POISSON;
    }
    const bool is_one_queue = pool->per == 0 && (pool->replicas == 1 || kk_shares_queue(pool) ||
                                                 pool->balance == KK_BALANCE_RANDOM);
    const bool is_plain =
        (pool->flags & (KK_SERVICE_POOL_NONBLOCKING | KK_SERVICE_POOL_LIFO)) == 0 &&
        kk_lasting_cores(pool) == 0 && pool->rate == 0 && !kk_has_slowdown(pool);
    const double rate = s->flows.operations[only].rate.expected;
    is_exact = is_exact && is_one_queue && is_plain && rate > 0 &&
               rate == s->flows.pools[id].starts.expected && is_reached_at_random(s, only);
    return (kk_formula){is_exact, target->measure == KK_MEASURE_LATENCY, id};
}
