#include "sim/pool/config.h"

#include "model/checks.h"
#include "model/duration.h"

#include <string.h>

enum {
    KNOWN_FLAGS = KK_POOL_REFERENCE_MODEL | KK_POOL_NONBLOCKING | KK_POOL_QUEUE_LIMIT |
                  KK_POOL_DROP_ABANDONED | KK_POOL_STAGGERED,
    DEFAULT_BURST = 4
};

/* The reference model visits every turn, empty or not. */
static const uint64_t max_reference_turns = UINT64_C(1) << 32;

/* ---- Changes ---- */

#define FIRST_CHANGE_SIZE KAPASITE_SIZE_THROUGH(kk_change, duration)

static kapasite_fault check_whole(double value, double most, const char *text) {
    const kapasite_fault fault = kk_number_check(value, most, text);
    if (fault.text == NULL && (value == 0 || value != (double)(uint64_t)value)) {
        return kapasite_invalid(text);
    }
    return fault;
}

static kapasite_fault check_value(const kk_change *change) {
    switch (change->kind) {
    case KK_CHANGE_ARRIVAL_RATE:
    case KK_CHANGE_DEPENDENCY_RATE:
        if (change->value == 0) {
            return kapasite_invalid("value: must be above 0; none and no limit are other kinds");
        }
        return kk_rate_check(change->value, "value: must be a rate from 2^-48 to 2^20 a turn");
    case KK_CHANGE_WORKERS:
    case KK_CHANGE_DEPENDENCY_SLOTS:
        return check_whole(change->value, KK_MAX_COUNT,
                           "value: must be a whole number from 1 to 2^24");
    case KK_CHANGE_OUTAGE:
        return check_whole(change->value, (double)KK_MAX_TURNS,
                           "value: an outage lasts a whole number of turns, from 1 to 2^48");
    case KK_CHANGE_NO_ARRIVALS:
    case KK_CHANGE_UNLIMITED_SLOTS:
    case KK_CHANGE_UNLIMITED_RATE:
    case KK_CHANGE_CALL:
        return change->value != 0 ? kapasite_invalid("value: must be 0 for this kind of change")
                                  : KAPASITE_NO_FAULT;
    case 0:
        return kapasite_invalid("kind: must be set");
    default:
        return kapasite_unsupported("kind: is unknown, or needs a newer library");
    }
}

static kapasite_fault read_alone(kk_change *change, const kk_change *given) {
    kapasite_fault fault = kapasite_struct_in(change, sizeof *change, given, FIRST_CHANGE_SIZE, 0);
    if (fault.text != NULL) {
        return fault;
    }
    if (change->target != 0) {
        return kapasite_unsupported("target: must be 0; other targets need a newer library");
    }
    if (change->time > KK_MAX_TURNS) {
        return kapasite_past_limit("time: must be at most 2^48");
    }
    fault = kk_duration_check(&change->duration, KK_DURATION_TEXTS("duration"));
    if (fault.text == NULL) {
        fault = check_value(change);
    }
    if (fault.text == NULL && change->kind != KK_CHANGE_CALL &&
        !kk_duration_is_unset(&change->duration)) {
        return kapasite_invalid("duration: must be all zeros for this kind of change");
    }
    return fault;
}

kapasite_fault kk_change_read(kk_change *change, const kk_change *given,
                              const kk_pool_config *config) {
    const kapasite_fault fault = read_alone(change, given);
    if (fault.text != NULL) {
        return fault;
    }
    if ((config->flags & KK_POOL_REFERENCE_MODEL) != 0) {
        return kapasite_invalid("kind: the reference model takes no changes");
    }
    if (config->arrivals == KK_ARRIVALS_CLOSED &&
        (change->kind == KK_CHANGE_ARRIVAL_RATE || change->kind == KK_CHANGE_NO_ARRIVALS)) {
        return kapasite_invalid("kind: closed arrivals have no rate to change");
    }
    return KAPASITE_NO_FAULT;
}

static kapasite_fault check_listed_change(const kk_pool_config *config, size_t index) {
    const uint64_t stride = config->change_size;
    if (config->changes == NULL) {
        return kapasite_invalid("changes: is NULL, but change_count is not 0");
    }
    if (stride < FIRST_CHANGE_SIZE || stride > KAPASITE_MAX_STRUCT_SIZE || stride % 8 != 0) {
        return kapasite_invalid("change_size: must be set to sizeof(kk_change)");
    }
    const void *element = (const unsigned char *)config->changes + index * (size_t)stride;
    uint32_t struct_size = 0;
    memcpy(&struct_size, element, sizeof struct_size);
    if (struct_size != stride) {
        return kapasite_invalid("struct_size: each of changes must have change_size as its own");
    }
    kk_change change;
    return kk_change_read(&change, element, config);
}

kk_change kk_change_at(const kk_pool_config *config, size_t index) {
    kk_change change;
    const unsigned char *listed = (const unsigned char *)config->changes;
    kapasite_copy_known(&change, sizeof change, listed + index * (size_t)config->change_size,
                        (size_t)config->change_size);
    return change;
}

const char *kk_change_check(const kk_change *change) {
    kk_change local;
    return read_alone(&local, change).text;
}

/* ---- The config ---- */

static kapasite_fault check_ranges(const kk_pool_config *config) {
    const kapasite_fault faults[] = {
        kk_unsupported_if(config->arrivals > KK_ARRIVALS_CLOSED,
                          "arrivals: is unknown, or needs a newer library"),
        kk_unsupported_if(config->queue_order > KK_QUEUE_LIFO,
                          "queue_order: is unknown, or needs a newer library"),
        kk_unsupported_if(config->reserved_pointer != NULL, "reserved_pointer: must be NULL"),
        kk_count_check(config->turns, 1, KK_MAX_TURNS, "turns: must be from 1 to 2^48"),
        kk_count_check(config->workers, 0, KK_MAX_COUNT, "workers: must be at most 2^24"),
        kk_count_check(config->cores, 0, KK_MAX_COUNT, "cores: must be at most 2^24"),
        kk_count_check(config->clients, 0, KK_MAX_COUNT, "clients: must be at most 2^24"),
        kk_count_check(config->dependency_slots, 0, KK_MAX_COUNT,
                       "dependency_slots: must be at most 2^24"),
        kk_count_check(config->dependency_burst, 0, KK_MAX_COUNT,
                       "dependency_burst: must be at most 2^24"),
        kk_count_check(config->retries, 0, KK_MAX_RETRIES, "retries: must be at most 1000"),
        kk_backlog_bytes_check(config->max_backlog_bytes),
        kk_rate_check(config->arrival_rate,
                      "arrival_rate: must be 0, or a number from 2^-48 to 2^20 a turn"),
        kk_rate_check(config->dependency_rate,
                      "dependency_rate: must be 0, or a number from 2^-48 to 2^20 a turn"),
        kk_invalid_if(!(config->backoff_jitter >= 0 && config->backoff_jitter <= 1),
                      "backoff_jitter: must be a number from 0 to 1"),
        kapasite_allocator_check(config->allocator),
    };
    return KK_FIRST_FAULT(faults);
}

static kapasite_fault check_durations(const kk_pool_config *config) {
    const kapasite_fault faults[] = {
        kk_duration_check(&config->think, KK_DURATION_TEXTS("think")),
        kk_duration_check(&config->work, KK_DURATION_TEXTS("work")),
        kk_duration_check(&config->call, KK_DURATION_TEXTS("call")),
        kk_duration_check(&config->timeout, KK_DURATION_TEXTS("timeout")),
        kk_duration_check(&config->backoff, KK_DURATION_TEXTS("backoff")),
    };
    return KK_FIRST_FAULT(faults);
}

static bool is_fixed_and_whole(const kk_duration *duration) {
    return duration->shape == KK_DURATION_FIXED && duration->mean >= 1 &&
           duration->mean == (double)(uint64_t)duration->mean;
}

static kapasite_fault check_reference_model(const kk_pool_config *config) {
    if ((config->flags & KK_POOL_REFERENCE_MODEL) == 0) {
        return KAPASITE_NO_FAULT;
    }
    const kapasite_fault faults[] = {
        kk_count_check(config->turns, 1, max_reference_turns,
                       "turns: the reference model runs at most 2^32"),
        kk_invalid_if(config->arrivals != KK_ARRIVALS_PACED,
                      "arrivals: the reference model's are paced"),
        kk_invalid_if(!is_fixed_and_whole(&config->work),
                      "work: the reference model needs a fixed, whole length of at least 1"),
        kk_invalid_if(!is_fixed_and_whole(&config->call),
                      "call: the reference model needs a fixed, whole length of at least 1"),
        kk_invalid_if(config->warmup_turns != 0, "warmup_turns: the reference model has none"),
        kk_invalid_if(config->cores != 0, "cores: the reference model has none"),
        kk_invalid_if((config->flags & KK_POOL_QUEUE_LIMIT) != 0,
                      "queue_limit: the reference model has none"),
        kk_invalid_if(config->queue_order != KK_QUEUE_FIFO,
                      "queue_order: the reference model's is FIFO"),
        kk_invalid_if(config->dependency_slots != 0,
                      "dependency_slots: the reference model has none"),
        kk_invalid_if(config->dependency_burst != 0,
                      "dependency_burst: the reference model has none"),
        kk_invalid_if(!kk_duration_is_unset(&config->timeout),
                      "timeout: the reference model has none"),
        kk_invalid_if(config->retries != 0, "retries: the reference model has none"),
        kk_invalid_if(config->change_count != 0, "changes: the reference model has none"),
    };
    return KK_FIRST_FAULT(faults);
}

static kapasite_fault check_contradictions(const kk_pool_config *config) {
    const bool closed = config->arrivals == KK_ARRIVALS_CLOSED;
    const bool limited = (config->flags & KK_POOL_QUEUE_LIMIT) != 0;
    const bool thinks = !kk_duration_is_unset(&config->think);
    const bool times_out = !kk_duration_is_unset(&config->timeout);
    const bool backs_off = !kk_duration_is_unset(&config->backoff);
    const kapasite_fault faults[] = {
        kk_invalid_if(config->warmup_turns >= config->turns,
                      "warmup_turns: must be less than turns"),
        kk_invalid_if(closed && config->clients == 0, "clients: closed arrivals need at least 1"),
        kk_invalid_if(closed && config->arrival_rate != 0,
                      "arrival_rate: must be 0 with closed arrivals"),
        kk_invalid_if(!closed && config->clients != 0, "clients: need closed arrivals"),
        kk_invalid_if(!closed && thinks, "think: needs closed arrivals"),
        kk_invalid_if(!thinks && (config->flags & KK_POOL_STAGGERED) != 0,
                      "think: is needed to stagger the clients"),
        kk_invalid_if(!limited && config->queue_limit != 0,
                      "queue_limit: needs KK_POOL_QUEUE_LIMIT"),
        kk_invalid_if(!times_out && (config->flags & KK_POOL_DROP_ABANDONED) != 0,
                      "timeout: is needed to drop abandoned attempts"),
        kk_invalid_if(backs_off && config->retries == 0, "backoff: needs retries"),
        kk_invalid_if(!backs_off && config->backoff_jitter != 0, "backoff_jitter: needs a backoff"),
        kk_invalid_if(config->rng != NULL && config->run != 0, "run: must be 0 with an rng"),
    };
    return KK_FIRST_FAULT(faults);
}

static kapasite_fault check_changes(const kk_pool_config *config) {
    kapasite_fault fault = kk_count_check(config->change_count, 0, KK_MAX_CHANGES,
                                          "change_count: must be at most 2^20");
    for (size_t i = 0; i < config->change_count && fault.text == NULL; i++) {
        fault = check_listed_change(config, i);
    }
    return fault;
}

kapasite_fault kk_config_read(kk_pool_config *config, const kk_pool_config *given,
                              kk_left_open open) {
    /* Each check relies on those before it. */
    static kapasite_fault (*const checks[])(const kk_pool_config *) = {
        check_ranges, check_durations, check_reference_model, check_contradictions, check_changes};
    kapasite_fault fault =
        kapasite_struct_in(config, sizeof *config, given,
                           KAPASITE_SIZE_THROUGH(kk_pool_config, reserved_pointer), KNOWN_FLAGS);
    if (fault.text != NULL) {
        return fault;
    }
    if ((open.length || open.warmup) && (config->flags & KK_POOL_REFERENCE_MODEL) != 0) {
        return kapasite_invalid("flags: the reference model's length and warm-up are given");
    }
    config->turns = open.length ? KK_MAX_TURNS : config->turns;
    config->warmup_turns = open.warmup ? 0 : config->warmup_turns;
    if (config->max_backlog_bytes == 0) {
        config->max_backlog_bytes = KK_USUAL_BACKLOG_BYTES;
    }
    for (size_t i = 0; i < sizeof checks / sizeof *checks && fault.text == NULL; i++) {
        fault = checks[i](config);
    }
    if (config->dependency_burst == 0) {
        config->dependency_burst = DEFAULT_BURST;
    }
    return fault.text != NULL ? fault
                              : kk_invalid_if(config->workers == 0 && !open.workers,
                                              "workers: must be from 1 to 2^24");
}

const char *kk_pool_config_check(const kk_pool_config *config) {
    kk_pool_config local;
    return kk_config_read(&local, config, (kk_left_open){0}).text;
}
