#include "model/parts.h"

#include "model/checks.h"

void *kk_holder_in(void *part, uint32_t kind, const kk_field *field) {
    if (field->holder < KK_CALL_OPTIONS) {
        return part; /* which starts with its public struct */
    }
    if (kind == KK_PART_POOL) {
        kk_service_pool *pool = part;
        return field->holder == KK_SCALE_UP ? &pool->scale_up : &pool->scale_down;
    }
    return kind == KK_PART_STEP ? &((kk_model_step *)part)->call
                                : &((kk_model_traffic *)part)->call;
}

void kk_note_durations(void *part, uint32_t kind) {
    if (kind == KK_PART_STEP) {
        kk_model_step *step = part;
        step->profile = kk_profile_of(&step->given.duration);
        if (step->given.duration.shape == KK_DURATION_FIXED && step->recorded.mean > 0) {
            step->profile =
                kk_profile_scaled(step->recorded, step->profile.mean / step->recorded.mean);
        }
    } else if (kind == KK_PART_TRAFFIC) {
        kk_model_traffic *traffic = part;
        traffic->think_time = kk_profile_of(&traffic->given.think).mean;
    }
}

/* Copies a caller's struct, and checks each field by itself. */
static kapasite_fault read_fields(uint32_t kind, void *local, size_t size, const void *given,
                                  size_t first_size, uint32_t other_flags) {
    const kapasite_fault fault =
        kapasite_struct_in(local, size, given, first_size, kk_field_flags(kind) | other_flags);
    return fault.text != NULL ? fault : kk_fields_check(kind, local);
}

kapasite_fault kk_policies_check(const kk_scaling_policy *policies, size_t count) {
    if (count > KK_MAX_POLICIES) {
        return kapasite_past_limit("policies: there may be at most 64");
    }
    kapasite_fault fault = kk_invalid_if((count != 0) != (policies != NULL),
                                         "policies: needs both a pointer and a count");
    for (size_t i = 0; i < count && fault.text == NULL; i++) {
        const kk_scaling_policy *policy = &policies[i];
        const kapasite_fault faults[] = {
            kk_unsupported_if(policy->reserved != 0, "policies: reserved must be 0"),
            kk_unsupported_if(policy->type > KK_POLICY_PERCENT,
                              "policies: a type is unknown, or needs a newer library"),
            kk_count_check(policy->value, 1, INT32_MAX,
                           "policies: a value must be from 1 to 2^31 - 1"),
            kk_count_check(policy->period_seconds, 1, KK_LONGEST_POLICY_SECONDS,
                           "policies: a period must be from 1 to 1800 seconds"),
        };
        fault = KK_FIRST_FAULT(faults);
    }
    return fault;
}

static kk_scaling_rules usual_rules(uint32_t direction) {
    kk_scaling_rules usual = {0};
    kk_fields_fill_defaults(direction, &usual, 1);
    return usual;
}

static bool are_usual(uint32_t direction, const kk_scaling_rules *rules) {
    const kk_scaling_rules usual = usual_rules(direction);
    return rules->select == usual.select && rules->window_seconds == usual.window_seconds &&
           rules->tolerance == usual.tolerance && rules->policy_count == 0;
}

bool kk_has_behavior(const kk_service_pool *pool) {
    return (pool->flags & KK_SERVICE_POOL_BEHAVIOR) != 0 ||
           !are_usual(KK_SCALE_UP, &pool->scale_up) || !are_usual(KK_SCALE_DOWN, &pool->scale_down);
}

/* A part that has been read back has its defaults without their flags, and may be added again. */
static kapasite_fault check_scaling(uint32_t direction, const kk_scaling_rules *rules) {
    const kk_scaling_rules usual = usual_rules(direction);
    const bool has_window =
        rules->window_seconds != 0 && rules->window_seconds != usual.window_seconds;
    const bool has_tolerance = rules->tolerance != 0 && rules->tolerance != usual.tolerance;
    const kapasite_fault faults[] = {
        kk_unsupported_if((rules->flags & ~kk_field_flags(direction)) != 0,
                          "flags: a bit of a scaling rule's is unknown, or needs a newer library"),
        kk_fields_check(direction, rules),
        kk_invalid_if(has_window && (rules->flags & KK_SCALING_WINDOW) == 0,
                      "window_seconds: needs KK_SCALING_WINDOW"),
        kk_invalid_if(has_tolerance && (rules->flags & KK_SCALING_TOLERANCE) == 0,
                      "tolerance: needs KK_SCALING_TOLERANCE"),
        kk_policies_check(rules->policies, rules->policy_count),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_pool_read(kk_service_pool *pool, const kk_service_pool *given) {
    const kapasite_fault fault = read_fields(KK_PART_POOL, pool, sizeof *pool, given,
                                             KAPASITE_SIZE_THROUGH(kk_service_pool, coherency), 0);
    if (fault.text != NULL) {
        return fault;
    }
    const kapasite_fault faults[] = {
        kk_invalid_if(pool->per != 0 && pool->replicas != 0, KK_REPLICAS_WITH_PER),
        kk_invalid_if((pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) == 0 && pool->queue_limit != 0,
                      "queue_limit: needs KK_SERVICE_POOL_QUEUE_LIMIT"),
        kk_unsupported_if(pool->reserved != 0, "reserved: must be 0"),
        check_scaling(KK_SCALE_UP, &pool->scale_up),
        check_scaling(KK_SCALE_DOWN, &pool->scale_down),
        kk_invalid_if((pool->flags & KK_SERVICE_POOL_WORK_SHARE) == 0 && pool->work_share != 0,
                      "work_share: needs KK_SERVICE_POOL_WORK_SHARE"),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_cache_read(kk_service_cache *cache, const kk_service_cache *given) {
    const kapasite_fault fault =
        read_fields(KK_PART_CACHE, cache, sizeof *cache, given,
                    KAPASITE_SIZE_THROUGH(kk_service_cache, max_entries), 0);
    if (fault.text != NULL) {
        return fault;
    }
    const kapasite_fault faults[] = {
        kk_unsupported_if(cache->reserved != 0, "reserved: must be 0"),
        kk_invalid_if(cache->keys == 0, "keys: is required"),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_operation_read(kk_model_operation *operation,
                                         const kk_service_operation *given) {
    *operation = (kk_model_operation){.step_count = 0};
    const kapasite_fault fault =
        read_fields(KK_PART_OPERATION, &operation->given, sizeof operation->given, given,
                    KAPASITE_SIZE_THROUGH(kk_service_operation, reserved), 0);
    return fault.text != NULL
               ? fault
               : kk_unsupported_if(operation->given.reserved != 0, "reserved: must be 0");
}

static kapasite_fault read_call(kk_call_options *call, const kk_call_options *given) {
    *call = (kk_call_options){.struct_size = sizeof *call};
    if (given == NULL) {
        return KAPASITE_NO_FAULT;
    }
    const kapasite_fault fault =
        read_fields(KK_CALL_OPTIONS, call, sizeof *call, given,
                    KAPASITE_SIZE_THROUGH(kk_call_options, breaker_pause), 0);
    if (fault.text != NULL) {
        return fault;
    }
    const bool has_breaker = call->breaker_share != 0;
    const kapasite_fault faults[] = {
        kk_invalid_if((call->flags & KK_CALL_CHANCE) == 0 && call->chance != 0,
                      "chance: needs KK_CALL_CHANCE"),
        kk_invalid_if((call->flags & KK_CALL_RETRY_BUDGET) == 0 && call->retry_budget != 0,
                      "retry_budget: needs KK_CALL_RETRY_BUDGET"),
        kk_invalid_if(kk_duration_is_unset(&call->backoff) && call->backoff_jitter != 0,
                      "backoff_jitter: needs a backoff"),
        kk_invalid_if(has_breaker && call->breaker_pause == 0,
                      "breaker_pause: is required with a breaker"),
        kk_invalid_if(!has_breaker && (call->breaker_window | call->breaker_pause) != 0,
                      "breaker_share: must be above 0 for a breaker's window or pause"),
    };
    return KK_FIRST_FAULT(faults);
}

static kapasite_fault check_step(const kk_service_step *step) {
    const bool takes_time = step->kind == KK_STEP_WORK || step->kind == KK_STEP_WAIT;
    const kapasite_fault faults[] = {
        kk_invalid_if(step->kind == 0, "kind: is required"),
        kk_unsupported_if(step->kind > KK_STEP_CACHE, "kind: is unknown, or needs a newer library"),
        kk_unsupported_if(step->reserved != 0, "reserved: must be 0"),
        kk_unsupported_if(step->reserved_pointer != NULL, "reserved_pointer: must be NULL"),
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
    kapasite_fault fault = read_fields(KK_PART_STEP, &step->given, sizeof step->given, given,
                                       KAPASITE_SIZE_THROUGH(kk_service_step, reserved_pointer),
                                       KK_STEP_PARALLEL | KK_STEP_ALTERNATIVE);
    fault = fault.text != NULL ? fault : check_step(&step->given);
    fault = fault.text != NULL ? fault : read_call(&step->call, step->given.options);
    step->given.options = NULL;
    return fault;
}

static kapasite_fault check_traffic(const kk_service_traffic *traffic,
                                    const kk_call_options *call) {
    const bool is_closed = traffic->kind == KK_TRAFFIC_CLOSED;
    const bool is_replayed = traffic->kind == KK_TRAFFIC_REPLAYED;
    const kapasite_fault faults[] = {
        kk_unsupported_if(traffic->kind > KK_TRAFFIC_REPLAYED,
                          "kind: is unknown, or needs a newer library"),
        kk_unsupported_if(traffic->reserved_pointer != NULL, "reserved_pointer: must be NULL"),
        kk_invalid_if((is_closed || is_replayed) && traffic->rate != 0,
                      "rate: is only for Poisson or paced traffic"),
        kk_invalid_if((is_closed || is_replayed) && traffic->curve_count != 0,
                      "curve: is only for Poisson or paced traffic"),
        kk_invalid_if(is_closed != (traffic->clients != 0),
                      "clients: closed traffic needs them, and no other takes them"),
        kk_invalid_if(!is_closed && (traffic->flags & KK_SERVICE_TRAFFIC_IN_STEP) != 0,
                      "flags: only clients can be in step"),
        kk_invalid_if(!is_closed && !kk_duration_is_unset(&traffic->think),
                      "think: is only for closed traffic"),
        kk_invalid_if(traffic->mix_count != 0 && traffic->operation != 0,
                      "operation: must be 0 with a mix"),
        kk_invalid_if(is_replayed != (traffic->arrival_count != 0),
                      "arrivals: replayed traffic needs them, and no other takes them"),
        kk_invalid_if(call->times != 0 && call->times != 1, "times: is not for traffic"),
        kk_invalid_if((call->flags & KK_CALL_CHANCE) != 0, "chance: is not for traffic"),
        kk_invalid_if((call->flags & KK_CALL_OPTIONAL) != 0, "flags: traffic cannot be optional"),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_mix_check(const kk_mix_entry *mix, size_t count, uint64_t *item) {
    if (count > KK_MAX_PARTS) {
        return kapasite_past_limit("mix: must have at most 4096 entries");
    }
    if ((count != 0) != (mix != NULL)) {
        return kapasite_invalid("mix: needs both a pointer and a count");
    }
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        const kapasite_fault faults[] = {
            kk_unsupported_if(mix[i].reserved != 0, "mix: reserved must be 0"),
            kk_number_check(mix[i].weight, 0x1p64, "mix: a weight must be from 0 to 2^64"),
        };
        if (KK_FIRST_FAULT(faults).text != NULL) {
            *item = i + 1;
            return KK_FIRST_FAULT(faults);
        }
        total += mix[i].weight;
    }
    return kk_invalid_if(count != 0 && total == 0, "mix: needs a weight above 0");
}

kapasite_fault kk_arrivals_check(const kk_arrival *arrivals, size_t count, bool can_choose,
                                 uint64_t *item) {
    if (count > KK_MAX_SAMPLES) {
        return kapasite_past_limit("arrivals: there must be from 1 to 2^26 of them");
    }
    if ((count != 0) != (arrivals != NULL)) {
        return kapasite_invalid("arrivals: needs both a pointer and a count");
    }
    for (size_t i = 0; i < count; i++) {
        const kapasite_fault faults[] = {
            kk_unsupported_if(arrivals[i].reserved != 0, "arrivals: reserved must be 0"),
            kk_count_check(arrivals[i].time, i != 0 ? arrivals[i - 1].time : 0, KK_MAX_TURNS,
                           "arrivals: times must be in order, up to 2^48 turns"),
            kk_invalid_if(arrivals[i].operation == 0 && !can_choose,
                          "arrivals: one names no operation, and neither does the traffic"),
        };
        if (KK_FIRST_FAULT(faults).text != NULL) {
            *item = i + 1;
            return KK_FIRST_FAULT(faults);
        }
    }
    return KAPASITE_NO_FAULT;
}

kapasite_fault kk_curve_check(const kk_rate_point *curve, size_t count, uint64_t *item) {
    if (count > KK_MAX_CURVE_POINTS) {
        return kapasite_past_limit("curve: must have at most 2^20 points");
    }
    if ((count != 0) != (curve != NULL)) {
        return kapasite_invalid("curve: needs both a pointer and a count");
    }
    for (size_t i = 0; i < count; i++) {
        const kapasite_fault faults[] = {
            kk_count_check(curve[i].time, i != 0 ? curve[i - 1].time : 0, KK_MAX_TURNS,
                           "curve: times must be in order, up to 2^48 turns"),
            kk_rate_check(curve[i].rate,
                          "curve: a rate must be 0, or a number from 2^-48 to 2^20 a turn"),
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
    kapasite_fault fault = read_fields(KK_PART_TRAFFIC, local, sizeof *local, given,
                                       KAPASITE_SIZE_THROUGH(kk_service_traffic, reserved_pointer),
                                       KK_SERVICE_TRAFFIC_IN_STEP);
    fault = fault.text != NULL ? fault : read_call(&traffic->call, local->options);
    fault = fault.text != NULL ? fault : check_traffic(local, &traffic->call);
    fault = fault.text != NULL ? fault : kk_mix_check(local->mix, local->mix_count, item);
    if (fault.text == NULL) {
        fault =
            kk_arrivals_check(local->arrivals, local->arrival_count, kk_can_choose(local), item);
    }
    fault = fault.text != NULL ? fault : kk_curve_check(local->curve, local->curve_count, item);
    local->options = NULL;
    traffic->pace = 1;
    return fault;
}
