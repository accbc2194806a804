#include "model/graph.h"

#include "core/arithmetic.h"
#include "model/checks.h"

#include <math.h>
#include <string.h>

enum {
    UNSEEN = UINT8_MAX,
    BEING_WALKED = UINT8_MAX - 1,
    NO_HOST = UINT16_MAX
};

_Static_assert(KK_MAX_CALL_DEPTH < BEING_WALKED && KK_MAX_PARTS < NO_HOST, "marks are no values");

#define FOLLOWS_ITS_HOST "a pool with per starts and stops with the other"
#define NO_REFUSAL ((kk_refusal){.fault = KAPASITE_NO_FAULT})

static const char too_many_calls[] =
    "times: with all the calls and retries below it, one request could make over 2^24 attempts";

static bool is_refused(kk_refusal refusal) {
    return refusal.fault.text != NULL;
}

static kk_refusal find_host(kk_graph *graph, const kk_service *model, uint32_t id) {
    const uint32_t count = kk_count_of(model, KK_PART_POOL);
    uint32_t end = id;
    for (uint32_t hops = 0; graph->host[end] == NO_HOST; hops++) {
        const uint32_t per = kk_pool_of(model, end)->per;
        if (per > count || hops == count) {
            const char *text = per > count ? "per: names no pool" : "per: pools form a circle";
            return (kk_refusal){kapasite_invalid(text), KK_PART_POOL, end, 0};
        }
        end = per;
    }
    for (; graph->host[id] == NO_HOST; id = kk_pool_of(model, id)->per) {
        graph->host[id] = graph->host[end];
    }
    return NO_REFUSAL;
}

static const char work_is_unknown[] =
    "work_share: is unknown, and cores, a CPU limit, a CPU metric and nonblocking all depend on "
    "it. "
    "Set it to the share of the pool's own time that uses a core, as in work-share=30%";

/* What takes two of a pool's fields to check, since each may be set by itself. */
static kapasite_fault check_pool(const kk_service_pool *pool) {
    const bool has_per = pool->per != 0, scales = kk_is_autoscaled(pool);
    const bool scales_by_workers = scales && pool->autoscale_metric == KK_METRIC_WORKERS;
    const bool scales_by_cpu = scales && pool->autoscale_metric == KK_METRIC_CPU;
    const bool counts_on_work =
        kk_lasting_cores(pool) != 0 || scales_by_cpu || !kk_holds_workers_throughout(pool);
    const kapasite_fault faults[] = {
        kk_invalid_if(counts_on_work && kk_work_is_unknown(pool), work_is_unknown),
        kk_invalid_if(has_per && pool->replicas > 1, KK_REPLICAS_WITH_PER),
        kk_invalid_if(has_per && scales, "autoscale_max: " FOLLOWS_ITS_HOST),
        kk_invalid_if(has_per && pool->startup != 0, "startup: " FOLLOWS_ITS_HOST),
        kk_invalid_if(has_per && pool->health_every != 0, "health_every: " FOLLOWS_ITS_HOST),
        kk_invalid_if(has_per && kk_shares_queue(pool),
                      "per: such a pool has a queue in each replica, and cannot share one"),
        kk_invalid_if(pool->balance != KK_BALANCE_ROUND_ROBIN && kk_shares_queue(pool),
                      "balance: replicas that share a queue take from it, and have no balancer"),
        kk_invalid_if(pool->cpu_limit != 0 && pool->cpu_request > pool->cpu_limit,
                      "cpu_request: must be at most the CPU limit"),
        kk_invalid_if(scales && pool->autoscale_min > pool->autoscale_max,
                      "autoscale_min: must be at most the autoscaler's max"),
        kk_invalid_if(scales_by_cpu && kk_cpu_request_of(pool) == 0,
                      "cpu_request: is required, since the autoscaler's metric is a share of it"),
        kk_invalid_if(scales_by_workers && pool->workers == 0,
                      "workers: needs a limit, since the autoscaler's metric is a share of it"),
        kk_invalid_if(scales_by_workers && pool->autoscale_target > 1,
                      "autoscale_target: no more than all of the workers can be busy"),
    };
    return KK_FIRST_FAULT(faults);
}

static kk_refusal check_pools(kk_graph *graph, const kk_service *model) {
    const uint32_t count = kk_count_of(model, KK_PART_POOL);
    for (uint32_t id = 0; id <= count; id++) {
        const kk_service_pool *pool = kk_pool_of(model, id);
        graph->host[id] = pool->per == 0 ? (uint16_t)id : NO_HOST;
        graph->most_replicas[id] =
            (uint32_t)(kk_is_autoscaled(pool) ? pool->autoscale_max : pool->replicas);
        graph->replaces_replicas[id] = kk_is_autoscaled(pool);
        graph->crashes[id] = false;
    }
    kk_refusal refusal = NO_REFUSAL;
    for (uint32_t id = 1; id <= count && !is_refused(refusal); id++) {
        const kapasite_fault fault = check_pool(kk_pool_of(model, id));
        refusal = fault.text != NULL ? (kk_refusal){fault, KK_PART_POOL, id, 0}
                                     : find_host(graph, model, id);
    }
    return refusal;
}

kapasite_fault kk_change_target_check(const kk_service *model, const kk_service_change *change) {
    if (change->target == 0 || change->target > kk_count_of(model, kk_part_changed_by(change))) {
        return kapasite_invalid("target: names no part of the kind that this change is about");
    }
    switch (change->kind) {
    case KK_SERVICE_SET_RATE:
        return kk_invalid_if(kk_traffic_of(model, change->target)->given.kind > KK_TRAFFIC_PACED,
                             "kind: only Poisson or paced traffic has a rate");
    case KK_SERVICE_SET_CLIENTS:
        return kk_invalid_if(kk_traffic_of(model, change->target)->given.kind != KK_TRAFFIC_CLOSED,
                             "kind: only closed traffic has clients");
    case KK_SERVICE_SET_TIMEOUT:
        return kk_invalid_if(change->until != 0 &&
                                 kk_traffic_of(model, change->target)->call.timeout.shape !=
                                     KK_DURATION_FIXED,
                             "until: only a fixed timeout can come back");
    case KK_SERVICE_SET_CORES:
        return kk_invalid_if(kk_work_is_unknown(kk_pool_of(model, change->target)),
                             work_is_unknown);
    case KK_SERVICE_SET_REPLICAS:
    case KK_SERVICE_CRASH:
    case KK_SERVICE_HANG:
    case KK_SERVICE_ROLLOUT:
        return kk_invalid_if(kk_pool_of(model, change->target)->per != 0,
                             "kind: a pool with per has one replica in each of the other's");
    case KK_SERVICE_SET_AUTOSCALE_MIN:
        return kk_invalid_if(change->value >
                                 (double)kk_pool_of(model, change->target)->autoscale_max,
                             "value: needs an autoscaler whose max is at least that");
    default:
        return KAPASITE_NO_FAULT;
    }
}

static kk_refusal check_changes(kk_graph *graph, const kk_service *model) {
    uint32_t with_ends = 0;
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_CHANGE); id++) {
        const kk_service_change *change = kk_change_of(model, id);
        kapasite_fault fault = kk_change_target_check(model, change);
        if (change->until != 0 && !kk_is_incident(change) && ++with_ends > KK_MAX_PARTS) {
            fault = kapasite_past_limit("until: at most 4096 settings may have an end");
        }
        if (fault.text != NULL) {
            return (kk_refusal){fault, KK_PART_CHANGE, id, 0};
        }
        if (change->kind == KK_SERVICE_SET_REPLICAS) {
            uint32_t *most = &graph->most_replicas[change->target];
            *most = (uint32_t)kapasite_max(*most, (uint64_t)change->value);
        } else if (change->kind == KK_SERVICE_ROLLOUT) {
            graph->replaces_replicas[change->target] = true;
        } else if (change->kind == KK_SERVICE_CRASH) {
            graph->crashes[change->target] = true;
        }
    }
    return NO_REFUSAL;
}

static kk_refusal check_replicas(const kk_graph *graph, const kk_service *model) {
    const uint32_t pools = kk_count_of(model, KK_PART_POOL);
    uint32_t replicas = 0, stores = 0;
    for (uint32_t id = 1; id <= pools; id++) {
        replicas += kk_places_of(graph, id);
        if (replicas > KK_MAX_REPLICAS) {
            return (kk_refusal){
                kapasite_past_limit("replicas: a model has at most 2^18 in all, and those that are "
                                    "autoscaled or rolled out count twice"),
                KK_PART_POOL, id, 0};
        }
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_CACHE); id++) {
        const uint32_t per = kk_cache_of(model, id)->per;
        if (per > pools) {
            return (kk_refusal){kapasite_invalid("per: names no pool"), KK_PART_CACHE, id, 0};
        }
        stores += kk_places_of(graph, per);
        if (stores > KK_MAX_REPLICAS) {
            return (kk_refusal){kapasite_past_limit("per: a model has at most 2^18 stores in all"),
                                KK_PART_CACHE, id, 0};
        }
    }
    return NO_REFUSAL;
}

/* `chances` is the sum over the step's group of alternatives so far. */
static kapasite_fault check_step_links(const kk_service *model, const kk_service_step *step,
                                       const kk_service_step *before, double chances) {
    const bool is_joined = step->flags != 0;
    const kapasite_fault faults[] = {
        kk_invalid_if(step->operation > kk_count_of(model, KK_PART_OPERATION),
                      "operation: names no operation"),
        kk_invalid_if(step->cache > kk_count_of(model, KK_PART_CACHE), "cache: names no cache"),
        kk_invalid_if(is_joined && (before == NULL || before->kind != KK_STEP_CALL),
                      "flags: a parallel or alternative call must follow a call"),
        kk_invalid_if(is_joined && before != NULL && (before->flags & ~step->flags) != 0,
                      "flags: a group's calls are all parallel, or all alternatives"),
        kk_invalid_if(chances > 1.001, "chance: those of alternatives must add up to at most 1"),
    };
    return KK_FIRST_FAULT(faults);
}

static kk_refusal check_operation(const kk_service *model, uint32_t id) {
    kk_refusal refusal = {
        kk_invalid_if(kk_operation_of(model, id)->given.pool > kk_count_of(model, KK_PART_POOL),
                      "pool: names no pool"),
        KK_PART_OPERATION, id, 0};
    const kk_service_step *before = NULL;
    double chances = 0;
    for (const kk_model_step *step = kk_first_step(model, id); step != NULL && !is_refused(refusal);
         step = kk_next_step(model, step)) {
        chances = step->call.chance + (step->given.flags == KK_STEP_ALTERNATIVE ? chances : 0);
        refusal.fault = check_step_links(model, &step->given, before, chances);
        refusal.item++;
        before = &step->given;
    }
    return refusal;
}

typedef struct call_walk {
    kk_graph *graph;
    const kk_service *model;
    uint32_t ordered;
    kk_refusal refusal;
} call_walk;

static void walk_operation(call_walk *walk, uint32_t id, uint32_t depth);

/* A fault further down is left in `walk`. */
static kapasite_fault walk_callee(call_walk *walk, uint32_t callee, uint32_t depth) {
    const uint8_t *height = &walk->graph->height[callee];
    if (*height == BEING_WALKED) {
        return kapasite_invalid("operation: operations call each other in a circle");
    }
    if (*height == UNSEEN && depth < KK_MAX_CALL_DEPTH) {
        walk_operation(walk, callee, depth + 1);
    }
    return *height >= KK_MAX_CALL_DEPTH
               ? kapasite_past_limit("operation: calls may nest at most 128 deep")
               : KAPASITE_NO_FAULT;
}

/* Of alternatives, only the greatest counts. */
static void walk_operation(call_walk *walk, uint32_t id, uint32_t depth) {
    kk_graph *graph = walk->graph;
    graph->height[id] = BEING_WALKED;
    uint64_t height = 0, item = 0;
    double attempts = 1, in_group = 0;
    for (const kk_model_step *step = kk_first_step(walk->model, id); step != NULL;
         step = kk_next_step(walk->model, step)) {
        const uint32_t callee = step->given.operation;
        item++;
        if (callee == 0) {
            continue;
        }
        kapasite_fault fault = walk_callee(walk, callee, depth);
        if (is_refused(walk->refusal)) {
            return;
        }
        if (fault.text == NULL) {
            const double made =
                ceil(step->call.times) * (double)(step->call.retries + 1) * graph->attempts[callee];
            const double counted = step->given.flags == KK_STEP_ALTERNATIVE ? in_group : 0;
            in_group = fmax(counted, made);
            attempts += in_group - counted;
            fault = attempts > KK_MAX_CALLS ? kapasite_past_limit(too_many_calls) : fault;
        }
        if (fault.text != NULL) {
            walk->refusal = (kk_refusal){fault, KK_PART_OPERATION, id, item};
            return;
        }
        height = kapasite_max(height, graph->height[callee] + 1U);
    }
    graph->height[id] = (uint8_t)height;
    graph->attempts[id] = (uint32_t)attempts;
    graph->order[walk->ordered++] = (uint16_t)id;
}

static kk_refusal check_operations(kk_graph *graph, const kk_service *model) {
    const uint32_t count = kk_count_of(model, KK_PART_OPERATION);
    call_walk walk = {graph, model, 0, NO_REFUSAL};
    for (uint32_t id = 1; id <= count && !is_refused(walk.refusal); id++) {
        graph->height[id] = UNSEEN;
        walk.refusal = check_operation(model, id);
    }
    for (uint32_t id = 1; id <= count && !is_refused(walk.refusal); id++) {
        if (graph->height[id] == UNSEEN) {
            walk_operation(&walk, id, 0);
        }
    }
    return walk.refusal;
}

/* `unknown` is the text for an id that names nothing. */
static kapasite_fault check_endpoint(kk_graph *graph, const kk_service *model, uint32_t id,
                                     uint64_t retries, const char *unknown) {
    if (id == 0 || id > kk_count_of(model, KK_PART_OPERATION)) {
        return kapasite_invalid(unknown);
    }
    const uint64_t attempts = graph->attempts[id] * (retries + 1);
    graph->most_attempts = (uint32_t)kapasite_max(graph->most_attempts, attempts);
    return kk_count_check(attempts, 0, KK_MAX_CALLS,
                          "retries: with all the calls and retries below them, one request could "
                          "make over 2^24 attempts");
}

static kk_refusal check_endpoints(kk_graph *graph, const kk_service *model, uint32_t id) {
    const kk_service_traffic *traffic = &kk_traffic_of(model, id)->given;
    const uint64_t retries = kk_traffic_of(model, id)->call.retries;
    kk_refusal refusal = {KAPASITE_NO_FAULT, KK_PART_TRAFFIC, id, 0};
    if (!kk_can_choose(traffic) && traffic->kind != KK_TRAFFIC_REPLAYED) {
        refusal.fault = kapasite_invalid("operation: is required, or else a mix");
    } else if (traffic->operation != 0) {
        refusal.fault = check_endpoint(graph, model, traffic->operation, retries,
                                       "operation: names no operation");
    }
    for (size_t i = 0; i < traffic->mix_count && !is_refused(refusal); i++) {
        refusal.item = i + 1;
        refusal.fault = check_endpoint(graph, model, traffic->mix[i].operation, retries,
                                       "mix: an entry names no operation");
    }
    for (size_t i = 0; i < traffic->arrival_count && !is_refused(refusal); i++) {
        if (traffic->arrivals[i].operation != 0) {
            refusal.item = i + 1;
            refusal.fault = check_endpoint(graph, model, traffic->arrivals[i].operation, retries,
                                           "arrivals: one names no operation");
        }
    }
    return refusal;
}

static bool can_turn_away(const kk_graph *graph, const kk_service *model, uint32_t id,
                          uint64_t clients) {
    const kk_service_pool *pool = kk_pool_of(model, id);
    if (graph->crashes[graph->host[id]] && !kk_shares_queue(pool)) {
        return true;
    }
    const double places = ((double)pool->workers + (double)pool->queue_limit) *
                          (double)kk_pool_of(model, graph->host[id])->replicas;
    return (pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) != 0 && pool->workers != 0 &&
           kk_holds_workers_throughout(pool) && (double)clients > places;
}

/* Whether a call can fail before any time has passed. */
static bool can_fail_at_once(const kk_graph *graph, const kk_service *model,
                             const kk_call_options *call, uint32_t operation, uint64_t clients) {
    if ((call->flags & KK_CALL_OPTIONAL) != 0 ||
        (call->retries != 0 && !kk_duration_is_unset(&call->backoff))) {
        return false;
    }
    const kk_model_step *first = kk_first_step(model, operation);
    return call->breaker_share > 0 ||
           can_turn_away(graph, model, kk_operation_of(model, operation)->given.pool, clients) ||
           (first != NULL && first->given.kind == KK_STEP_CALL &&
            can_fail_at_once(graph, model, &first->call, first->given.operation, clients));
}

/* Such a client asks again each turn. Where turns are the caller's own unit, that may be meant. */
static bool would_spin(const kk_graph *graph, const kk_service *model,
                       const kk_model_traffic *traffic) {
    const kk_service_traffic *given = &traffic->given;
    bool spins = kk_settings_of(model)->second != 0 && given->kind == KK_TRAFFIC_CLOSED &&
                 traffic->think_time == 0;
    if (spins && given->operation != 0) {
        return can_fail_at_once(graph, model, &traffic->call, given->operation, given->clients);
    }
    for (size_t i = 0; spins && i < given->mix_count; i++) {
        spins =
            can_fail_at_once(graph, model, &traffic->call, given->mix[i].operation, given->clients);
    }
    return spins;
}

static kk_refusal check_traffics(kk_graph *graph, const kk_service *model) {
    const uint32_t count = kk_count_of(model, KK_PART_TRAFFIC);
    kk_refusal refusal = {.fault = kk_invalid_if(count == 0, "traffic: a model needs some")};
    graph->most_attempts = 0;
    for (uint32_t id = 1; id <= count && !is_refused(refusal); id++) {
        refusal = check_endpoints(graph, model, id);
        if (!is_refused(refusal) && would_spin(graph, model, kk_traffic_of(model, id))) {
            refusal.item = 0;
            refusal.fault = kapasite_invalid(
                "think: a client that a full queue, a breaker or a crash turns away would "
                "ask again at once, without end; give it 'think'");
        }
    }
    return refusal;
}

/* Heights fall along every call. So waits can only close a circle in a pool where an operation that
 * another calls is lower than one that holds a worker. */
static bool may_deadlock(const kk_graph *graph, const kk_service *model) {
    uint8_t highest[KK_MAX_PARTS + 1];
    memset(highest, 0, model->lists[KK_PART_POOL].count);
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_OPERATION); id++) {
        uint8_t *in_pool = &highest[kk_operation_of(model, id)->given.pool];
        *in_pool = (uint8_t)kapasite_max(*in_pool, graph->height[id]);
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_STEP); id++) {
        const uint32_t callee = kk_step_of(model, id)->given.operation;
        const uint32_t pool = kk_operation_of(model, callee)->given.pool;
        if (pool != 0 && graph->height[callee] < highest[pool]) {
            return true;
        }
    }
    return false;
}

kk_refusal kk_graph_build(kk_graph *graph, const kk_service *model) {
    if (model == NULL) {
        return (kk_refusal){.fault = kapasite_invalid("service: is NULL")};
    }
    kk_refusal refusal = model->refusal;
    refusal = is_refused(refusal) ? refusal : check_pools(graph, model);
    refusal = is_refused(refusal) ? refusal : check_changes(graph, model);
    refusal = is_refused(refusal) ? refusal : check_replicas(graph, model);
    refusal = is_refused(refusal) ? refusal : check_operations(graph, model);
    refusal = is_refused(refusal) ? refusal : check_traffics(graph, model);
    if (is_refused(refusal)) {
        return refusal;
    }
    graph->may_deadlock = may_deadlock(graph, model);
    return NO_REFUSAL;
}

const char *kk_service_check(const kk_service *service, kk_service_fault *out, size_t out_size) {
    kk_graph graph;
    const kk_refusal refusal = kk_graph_build(&graph, service);
    if (kapasite_output_ok(out, out_size)) {
        const kk_service_fault place = {sizeof place, refusal.fault.status, refusal.part,
                                        refusal.id, refusal.item};
        kapasite_struct_out(out, out_size, &place, sizeof place);
    }
    return refusal.fault.text;
}
