#include "model/parts.h"

#include "model/checks.h"
#include "model/duration.h"

enum {
    USUAL_BURST = 4,
    USUAL_BREAKER_WINDOW = 20
};

static kapasite_fault check_pool(const kk_service_pool *pool) {
    const kapasite_fault faults[] = {
        kk_unsupported_if(pool->balance > KK_BALANCE_TWO_CHOICES,
                          "balance: is unknown, or needs a newer library"),
        kk_count_check(pool->workers, 0, KK_MAX_COUNT, "workers: must be at most 2^24"),
        kk_count_check(pool->cores, 0, KK_MAX_COUNT, "cores: must be at most 2^24"),
        kk_count_check(pool->replicas, 0, KK_MAX_REPLICAS, "replicas: must be at most 2^18"),
        kk_count_check(pool->max_wait, 0, KK_MAX_TURNS, "max_wait: must be at most 2^48 turns"),
        kk_rate_check(pool->rate, "rate: must be 0, or a number from 2^-48 to 2^20 a turn"),
        kk_count_check(pool->burst, 0, KK_MAX_COUNT, "burst: must be at most 2^24"),
        kk_share_check(pool->contention, "contention: must be a number from 0 to 1"),
        kk_share_check(pool->coherency, "coherency: must be a number from 0 to 1"),
        kk_invalid_if(pool->per != 0 && pool->replicas != 0,
                      "replicas: a pool with per has one in each replica of the other"),
        kk_invalid_if((pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) == 0 && pool->queue_limit != 0,
                      "queue_limit: needs KK_SERVICE_POOL_QUEUE_LIMIT"),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_pool_read(kk_service_pool *pool, const kk_service_pool *given) {
    kapasite_fault fault = kapasite_struct_in(
        pool, sizeof *pool, given, KAPASITE_SIZE_THROUGH(kk_service_pool, coherency),
        KK_SERVICE_POOL_NONBLOCKING | KK_SERVICE_POOL_QUEUE_LIMIT | KK_SERVICE_POOL_LIFO |
            KK_SERVICE_POOL_DROP_ABANDONED);
    if (fault.text == NULL) {
        fault = check_pool(pool);
        pool->replicas = pool->replicas != 0 ? pool->replicas : 1;
        pool->burst = pool->burst != 0 ? pool->burst : USUAL_BURST;
    }
    return fault;
}

kapasite_fault kk_service_cache_read(kk_service_cache *cache, const kk_service_cache *given) {
    const kapasite_fault fault = kapasite_struct_in(
        cache, sizeof *cache, given, KAPASITE_SIZE_THROUGH(kk_service_cache, max_entries),
        KK_SERVICE_CACHE_SINGLE_FLIGHT | KK_SERVICE_CACHE_COLD);
    if (fault.text != NULL) {
        return fault;
    }
    const kapasite_fault faults[] = {
        kk_unsupported_if(cache->reserved != 0, "reserved: must be 0"),
        kk_count_check(cache->keys, 1, KK_MAX_CACHE_KEYS, "keys: must be from 1 to 2^40"),
        kk_number_check(cache->zipf, KK_GREATEST_ZIPF, "zipf: must be a number from 0 to 10"),
        kk_count_check(cache->ttl, 0, KK_MAX_TURNS, "ttl: must be at most 2^48 turns"),
        kk_share_check(cache->ttl_jitter, "ttl_jitter: must be a number from 0 to 1"),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_operation_read(kk_model_operation *operation,
                                         const kk_service_operation *given) {
    kk_service_operation local;
    const kapasite_fault fault = kapasite_struct_in(
        &local, sizeof local, given, KAPASITE_SIZE_THROUGH(kk_service_operation, reserved), 0);
    if (fault.text != NULL) {
        return fault;
    }
    *operation = (kk_model_operation){.pool = local.pool};
    return kk_unsupported_if(local.reserved != 0, "reserved: must be 0");
}

static kapasite_fault check_call(const kk_call_options *call) {
    const bool backs_off = !kk_duration_is_unset(&call->backoff);
    const bool has_breaker = call->breaker_share != 0;
    const kapasite_fault faults[] = {
        kk_number_check(call->times, KK_MAX_CALLS, "times: must be a number from 0 to 2^24"),
        kk_share_check(call->chance, "chance: must be a number from 0 to 1"),
        kk_duration_check(&call->timeout, KK_DURATION_TEXTS("timeout")),
        kk_count_check(call->retries, 0, KK_MAX_RETRIES, "retries: must be at most 1000"),
        kk_duration_check(&call->backoff, KK_DURATION_TEXTS("backoff")),
        kk_share_check(call->backoff_jitter, "backoff_jitter: must be a number from 0 to 1"),
        kk_number_check(call->retry_budget, KK_MAX_RETRIES,
                        "retry_budget: must be a number from 0 to 1000"),
        kk_share_check(call->breaker_share, "breaker_share: must be a number from 0 to 1"),
        kk_count_check(call->breaker_window, 0, KK_MAX_BREAKER_WINDOW,
                       "breaker_window: must be at most 1024"),
        kk_count_check(call->breaker_pause, has_breaker, KK_MAX_TURNS,
                       "breaker_pause: must be from 1 to 2^48 turns"),
        kk_invalid_if((call->flags & KK_CALL_CHANCE) == 0 && call->chance != 0,
                      "chance: needs KK_CALL_CHANCE"),
        kk_invalid_if((call->flags & KK_CALL_RETRY_BUDGET) == 0 && call->retry_budget != 0,
                      "retry_budget: needs KK_CALL_RETRY_BUDGET"),
        kk_invalid_if(!backs_off && call->backoff_jitter != 0, "backoff_jitter: needs a backoff"),
        kk_invalid_if(!has_breaker && (call->breaker_window | call->breaker_pause) != 0,
                      "breaker_share: must be above 0 for a breaker's window or pause"),
    };
    return KK_FIRST_FAULT(faults);
}

static kapasite_fault read_call(kk_call_options *call, const kk_call_options *given) {
    kapasite_fault fault = KAPASITE_NO_FAULT;
    *call = (kk_call_options){.struct_size = sizeof *call};
    if (given != NULL) {
        fault = kapasite_struct_in(call, sizeof *call, given,
                                   KAPASITE_SIZE_THROUGH(kk_call_options, breaker_pause),
                                   KK_CALL_OPTIONAL | KK_CALL_CHANCE | KK_CALL_RETRY_BUDGET);
        fault = fault.text != NULL ? fault : check_call(call);
    }
    call->times = call->times != 0 ? call->times : 1;
    call->chance = (call->flags & KK_CALL_CHANCE) != 0 ? call->chance : 1;
    call->breaker_window = call->breaker_window != 0 ? call->breaker_window : USUAL_BREAKER_WINDOW;
    return fault;
}

static kapasite_fault check_step(const kk_service_step *step) {
    const bool takes_time = step->kind == KK_STEP_WORK || step->kind == KK_STEP_WAIT;
    const kapasite_fault faults[] = {
        kk_invalid_if(step->kind == 0, "kind: is required"),
        kk_unsupported_if(step->kind > KK_STEP_CACHE, "kind: is unknown, or needs a newer library"),
        kk_unsupported_if(step->reserved != 0, "reserved: must be 0"),
        kk_unsupported_if(step->reserved_pointer != NULL, "reserved_pointer: must be NULL"),
        kk_duration_check(&step->duration, KK_DURATION_TEXTS("duration")),
        kk_invalid_if(!takes_time && !kk_duration_is_unset(&step->duration),
                      "duration: is only for work and waits"),
        kk_invalid_if(takes_time && step->operation != 0,
                      "operation: is only for calls and misses"),
        kk_invalid_if(step->kind == KK_STEP_CALL && step->operation == 0,
                      "operation: a call needs one"),
        kk_invalid_if((step->kind == KK_STEP_CACHE) != (step->cache != 0),
                      "cache: a cache step needs one, and no other step takes one"),
        kk_invalid_if(step->operation == 0 && step->options != NULL,
                      "options: are only for calls and misses"),
        kk_invalid_if(step->flags != 0 && step->kind != KK_STEP_CALL,
                      "flags: only calls can be parallel or alternatives"),
        kk_invalid_if(step->flags == (KK_STEP_PARALLEL | KK_STEP_ALTERNATIVE),
                      "flags: a call is parallel or an alternative, not both"),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_step_read(kk_model_step *step, const kk_service_step *given) {
    *step = (kk_model_step){.next = 0};
    kapasite_fault fault =
        kapasite_struct_in(&step->given, sizeof step->given, given,
                           KAPASITE_SIZE_THROUGH(kk_service_step, reserved_pointer),
                           KK_STEP_PARALLEL | KK_STEP_ALTERNATIVE);
    fault = fault.text != NULL ? fault : check_step(&step->given);
    fault = fault.text != NULL ? fault : read_call(&step->call, step->given.options);
    if (fault.text == NULL) {
        step->given.options = NULL;
        step->profile = kk_profile_of(&step->given.duration);
    }
    return fault;
}

static kapasite_fault check_traffic(const kk_service_traffic *traffic,
                                    const kk_call_options *call) {
    const bool is_closed = traffic->kind == KK_TRAFFIC_CLOSED;
    const bool is_replayed = traffic->kind == KK_TRAFFIC_REPLAYED;
    const bool has_mix = traffic->mix_count != 0;
    const kapasite_fault faults[] = {
        kk_unsupported_if(traffic->kind > KK_TRAFFIC_REPLAYED,
                          "kind: is unknown, or needs a newer library"),
        kk_unsupported_if(traffic->reserved_pointer != NULL, "reserved_pointer: must be NULL"),
        kk_rate_check(traffic->rate, "rate: must be 0, or a number from 2^-48 to 2^20 a turn"),
        kk_invalid_if((is_closed || is_replayed) && traffic->rate != 0,
                      "rate: is only for Poisson or paced traffic"),
        kk_count_check(traffic->clients, is_closed, KK_MAX_COUNT,
                       "clients: must be from 1 to 2^24"),
        kk_invalid_if(!is_closed && traffic->clients != 0, "clients: are only for closed traffic"),
        kk_invalid_if(!is_closed && traffic->flags != 0, "flags: only clients can be in step"),
        kk_duration_check(&traffic->think, KK_DURATION_TEXTS("think")),
        kk_invalid_if(!is_closed && !kk_duration_is_unset(&traffic->think),
                      "think: is only for closed traffic"),
        kk_count_check(traffic->mix_count, 0, KK_MAX_PARTS, "mix: must have at most 4096 entries"),
        kk_invalid_if(has_mix != (traffic->mix != NULL), "mix: needs both a pointer and a count"),
        kk_invalid_if(has_mix && traffic->operation != 0, "operation: must be 0 with a mix"),
        kk_invalid_if(!is_replayed && !has_mix && traffic->operation == 0,
                      "operation: is required, or else a mix"),
        kk_count_check(traffic->arrival_count, is_replayed, KK_MAX_SAMPLES,
                       "arrivals: there must be from 1 to 2^26 of them"),
        kk_invalid_if(is_replayed != (traffic->arrivals != NULL) ||
                          is_replayed != (traffic->arrival_count != 0),
                      "arrivals: replayed traffic needs them, and no other takes them"),
        kk_invalid_if(call->times != 1, "times: is not for traffic"),
        kk_invalid_if((call->flags & KK_CALL_CHANCE) != 0, "chance: is not for traffic"),
        kk_invalid_if((call->flags & KK_CALL_OPTIONAL) != 0, "flags: traffic cannot be optional"),
    };
    return KK_FIRST_FAULT(faults);
}

static kapasite_fault check_mix(const kk_service_traffic *traffic, uint64_t *item) {
    double total = 0;
    for (size_t i = 0; i < traffic->mix_count; i++) {
        const kk_mix_entry *entry = &traffic->mix[i];
        const kapasite_fault faults[] = {
            kk_unsupported_if(entry->reserved != 0, "mix: reserved must be 0"),
            kk_number_check(entry->weight, 0x1p64, "mix: a weight must be from 0 to 2^64"),
        };
        if (KK_FIRST_FAULT(faults).text != NULL) {
            *item = i + 1;
            return KK_FIRST_FAULT(faults);
        }
        total += entry->weight;
    }
    return kk_invalid_if(traffic->mix_count != 0 && total == 0, "mix: needs a weight above 0");
}

static kapasite_fault check_arrivals(const kk_service_traffic *traffic, uint64_t *item) {
    const bool can_choose = traffic->operation != 0 || traffic->mix_count != 0;
    for (size_t i = 0; i < traffic->arrival_count; i++) {
        const kk_arrival *arrival = &traffic->arrivals[i];
        const kapasite_fault faults[] = {
            kk_unsupported_if(arrival->reserved != 0, "arrivals: reserved must be 0"),
            kk_count_check(arrival->time, i != 0 ? arrival[-1].time : 0, KK_MAX_TURNS,
                           "arrivals: times must be in order, up to 2^48 turns"),
            kk_invalid_if(arrival->operation == 0 && !can_choose,
                          "arrivals: one names no operation, and neither does the traffic"),
        };
        if (KK_FIRST_FAULT(faults).text != NULL) {
            *item = i + 1;
            return KK_FIRST_FAULT(faults);
        }
    }
    return KAPASITE_NO_FAULT;
}

kapasite_fault kk_service_traffic_read(kk_model_traffic *traffic, const kk_service_traffic *given,
                                       uint64_t *item) {
    kk_service_traffic *local = &traffic->given;
    kapasite_fault fault = kapasite_struct_in(
        local, sizeof *local, given, KAPASITE_SIZE_THROUGH(kk_service_traffic, reserved_pointer),
        KK_SERVICE_TRAFFIC_IN_STEP);
    fault = fault.text != NULL ? fault : read_call(&traffic->call, local->options);
    fault = fault.text != NULL ? fault : check_traffic(local, &traffic->call);
    fault = fault.text != NULL ? fault : check_mix(local, item);
    fault = fault.text != NULL ? fault : check_arrivals(local, item);
    local->options = NULL;
    traffic->think_time = fault.text == NULL ? kk_profile_of(&local->think).mean : 0;
    traffic->pace = 1;
    return fault;
}
