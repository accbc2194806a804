#include "commands/service/translation.h"

#include "base/memory.h"
#include "read/model_file/changes.h"

#include <math.h>
#include <stdlib.h>

#define USUAL_BREAKER_PAUSE 5.0

/* Samples in turns, which last until the library has copied them. */
typedef struct scratch {
    double *blocks[3];
    size_t count;
} scratch;

static void free_scratch(scratch *held) {
    while (held->count) {
        free(held->blocks[--held->count]);
    }
}

static kk_duration duration_of(const translation *into, const model_time *time, scratch *held) {
    kk_duration turns = time->typed.seconds;
    turns.mean = turns_in(into->chosen, turns.mean);
    turns.low = turns_in(into->chosen, turns.low);
    turns.high = turns_in(into->chosen, turns.high);
    if (time->typed.path.size) {
        const latency_samples *samples = loaded_samples(into->files, into->model, time);
        double *times = held->blocks[held->count++] = allocate(samples->count, sizeof *times);
        for (size_t i = 0; i < samples->count; i++) {
            times[i] = turns_in(into->chosen, samples->times[i]);
        }
        turns.samples = times;
        turns.sample_count = samples->count;
    }
    return turns;
}

/* 0 is no limit, so a time that is given is at least a turn. */
static uint64_t limit_in_turns(const translation *into, optional_real seconds) {
    uint64_t turns = whole_turns(into->chosen, seconds.value);
    return turns || !seconds.given ? turns : 1;
}

static void add_pool(const translation *into, const model_pool *pool) {
    kk_service_pool made = {
        .struct_size = sizeof made,
        .flags = (uint32_t)((pool->nonblocking ? KK_SERVICE_POOL_NONBLOCKING : 0) |
                            (pool->queue.given ? KK_SERVICE_POOL_QUEUE_LIMIT : 0) |
                            (pool->lifo ? KK_SERVICE_POOL_LIFO : 0) |
                            (pool->drop_abandoned ? KK_SERVICE_POOL_DROP_ABANDONED : 0)),
        .balance = pool->balance,
        .per = pool->per,
        .workers = pool->workers.value,
        .cores = pool->cores.value,
        .replicas = pool->per && pool->replicas.value == 1 ? 0 : pool->replicas.value,
        .queue_limit = pool->queue.value,
        .max_wait = limit_in_turns(into, pool->max_wait),
        .rate = pool->rate.value / into->chosen->turns_per_second,
        .burst = pool->rate.given ? pool->burst.value : 0,
        .contention = pool->slowdown.contention.value,
        .coherency = pool->slowdown.coherency.value};
    kk_service_add_pool(into->service, &made);
}

static void add_cache(const translation *into, const model_cache *cache) {
    kk_service_cache made = {
        .struct_size = sizeof made,
        .flags = (uint32_t)((cache->single_flight ? KK_SERVICE_CACHE_SINGLE_FLIGHT : 0) |
                            (cache->starts_cold ? KK_SERVICE_CACHE_COLD : 0)),
        .per = cache->per,
        .keys = cache->keys.value,
        .zipf = cache->zipf.value,
        .ttl = limit_in_turns(into, cache->ttl),
        .ttl_jitter = cache->ttl.given ? cache->ttl_jitter.value : 0,
        .max_entries = cache->max_entries.value};
    kk_service_add_cache(into->service, &made);
}

static bool takes_time(const distribution *typed) {
    return typed->seconds.mean + typed->seconds.high > 0 || typed->path.size;
}

/* What needs retries or a backoff is left out without them, so that --vary can take those to 0. */
static kk_call_options options_of(const translation *into, const call_settings *call,
                                  scratch *held) {
    bool has_budget = call->retries.value && call->retry_budget.given;
    bool is_never_made = call->times.given && call->times.value == 0;
    kk_call_options made = {
        .struct_size = sizeof made,
        .flags = (uint32_t)((call->is_optional ? KK_CALL_OPTIONAL : 0) |
                            (call->chance.given || is_never_made ? KK_CALL_CHANCE : 0) |
                            (has_budget ? KK_CALL_RETRY_BUDGET : 0)),
        .times = call->times.value,
        .chance = is_never_made ? 0 : call->chance.value,
        .timeout = duration_of(into, &call->timeout, held),
        .retries = call->retries.value,
        .retry_budget = has_budget ? call->retry_budget.value : 0};
    if (made.retries && takes_time(&call->backoff.typed)) {
        made.backoff = duration_of(into, &call->backoff, held);
        made.backoff_jitter = call->jitter.value;
    }
    if (call->breaker.share > 0) {
        made.breaker_share = call->breaker.share;
        made.breaker_window = call->breaker.window.value;
        made.breaker_pause = limit_in_turns(
            into, (optional_real){true, real_or(call->breaker.pause, USUAL_BREAKER_PAUSE)});
    }
    return made;
}

static void add_operation(const translation *into, const model_operation *operation) {
    static const uint32_t flags[] = {
        [LINK_PARALLEL] = KK_STEP_PARALLEL, [LINK_INSTEAD] = KK_STEP_ALTERNATIVE};
    kk_service_operation made = {.struct_size = sizeof made, .pool = operation->pool};
    uint32_t id = kk_service_add_operation(into->service, &made);
    for (size_t i = 0; id && i < operation->steps.count; i++) {
        const model_step *step = &operation->steps.items[i];
        scratch held = {0};
        kk_call_options options = options_of(into, &step->call, &held);
        kk_service_step added = {.struct_size = sizeof added,
                                 .flags = flags[step->link],
                                 .kind = step->kind,
                                 .operation = step->operation,
                                 .cache = step->cache,
                                 .duration = duration_of(into, &step->duration, &held),
                                 .options = step->operation ? &options : NULL};
        kk_service_add_step(into->service, id, &added);
        free_scratch(&held);
    }
}

static kk_arrival *arrivals_of(const translation *into, const replayed_requests *replayed) {
    kk_arrival *arrivals = allocate(replayed->count, sizeof *arrivals);
    for (size_t i = 0; i < replayed->count; i++) {
        arrivals[i].time = whole_turns(into->chosen, replayed->seconds[i] / into->traffic_factor);
        arrivals[i].operation = replayed->operations ? replayed->operations[i] : 0;
    }
    return arrivals;
}

static double scaled_clients(const translation *into, double clients) {
    return fmax(1, round(clients * into->traffic_factor));
}

static void add_traffic(const translation *into, const model_traffic *traffic) {
    scratch held = {0};
    kk_call_options options = options_of(into, &traffic->call, &held);
    kk_arrival *arrivals = arrivals_of(into, &traffic->replayed);
    kk_service_traffic made = {.struct_size = sizeof made,
                               .mix = traffic->mix.entries,
                               .mix_count = traffic->mix.count,
                               .options = &options};
    if (traffic->replayed.count) {
        made.kind = KK_TRAFFIC_REPLAYED;
        made.arrivals = arrivals;
        made.arrival_count = traffic->replayed.count;
    } else if (traffic->clients.given) {
        made.kind = KK_TRAFFIC_CLOSED;
        made.clients = (uint64_t)scaled_clients(into, (double)traffic->clients.value);
        made.think = duration_of(into, &traffic->think, &held);
    } else {
        made.kind = traffic->paced ? KK_TRAFFIC_PACED : KK_TRAFFIC_POISSON;
        made.rate = traffic->rate.value * into->traffic_factor / into->chosen->turns_per_second;
    }
    kk_service_add_traffic(into->service, &made);
    free(arrivals);
    free_scratch(&held);
}

static void add_change(const translation *into, const model_change *change, double at,
                       double value) {
    value = change->kind == KK_SERVICE_SET_RATE      ? value * into->traffic_factor
            : change->kind == KK_SERVICE_SET_CLIENTS ? scaled_clients(into, value)
                                                     : value;
    kk_service_change made = {.struct_size = sizeof made,
                              .kind = change->kind,
                              .target = change->target,
                              .time = whole_turns(into->chosen, at),
                              .value =
                                  value_in_turns(change, value, into->chosen->turns_per_second)};
    if (is_incident(change) && change->until.given) {
        made.until = whole_turns(into->chosen, change->until.value);
        made.until += made.until == made.time;
    }
    kk_service_add_change(into->service, &made);
}

static void add_changes(const translation *into) {
    const service_model *model = into->model;
    for (size_t i = 0; i < model->change_count; i++) {
        add_change(into, &model->changes[i], model->changes[i].at.value, model->changes[i].value);
    }
    for (size_t i = 0; i < model->change_count; i++) {
        const model_change *change = &model->changes[i];
        if (!is_incident(change) && change->until.given) {
            add_change(into, change, change->until.value, value_after(model, change));
        }
    }
}

void translate_model(const translation *into) {
    const part_list *parts = into->model->parts;
    for (size_t i = 0; i < parts[KK_PART_POOL].count; i++) {
        add_pool(into, &parts[KK_PART_POOL].items[i].pool);
    }
    for (size_t i = 0; i < parts[KK_PART_CACHE].count; i++) {
        add_cache(into, &parts[KK_PART_CACHE].items[i].cache);
    }
    for (size_t i = 0; i < parts[KK_PART_OPERATION].count; i++) {
        add_operation(into, &parts[KK_PART_OPERATION].items[i].operation);
    }
    for (size_t i = 0; i < parts[KK_PART_TRAFFIC].count; i++) {
        add_traffic(into, &parts[KK_PART_TRAFFIC].items[i].traffic);
    }
    add_changes(into);
}
