#include "model/change.h"

#include "model/checks.h"
#include "model/duration.h"

#include <math.h>

typedef enum value_form {
    WHOLE_VALUE,
    REAL_VALUE,
    RATE_VALUE
} value_form;

typedef struct change_rule {
    uint32_t part;
    value_form form;
    double least, most;
    const char *text;
} change_rule;

#define RATE_TEXT "value: must be 0, or a rate from 2^-48 to 2^20 a turn"
#define COUNT_TEXT "value: must be a whole number up to 2^24"
#define TURNS_TEXT "value: must be a whole number of turns up to 2^48"
#define SIZE_TEXT "value: must be a whole number up to 2^53"

static const change_rule change_rules[] = {
    [KK_SERVICE_OUTAGE] = {KK_PART_POOL, WHOLE_VALUE, 0, 0, "value: must be 0 for an outage"},
    [KK_SERVICE_SLOW] = {KK_PART_POOL, REAL_VALUE, 0x1p-1022, 0x1p20,
                         "value: must be a factor above 0, up to 2^20"},
    [KK_SERVICE_FLUSH] = {KK_PART_CACHE, WHOLE_VALUE, 0, 0, "value: must be 0 for a flush"},
    [KK_SERVICE_SET_RATE] = {KK_PART_TRAFFIC, RATE_VALUE, 0, 0, RATE_TEXT},
    [KK_SERVICE_SET_CLIENTS] = {KK_PART_TRAFFIC, WHOLE_VALUE, 0, KK_MAX_COUNT, COUNT_TEXT},
    [KK_SERVICE_SET_TIMEOUT] = {KK_PART_TRAFFIC, WHOLE_VALUE, 0, 0x1p48, TURNS_TEXT},
    [KK_SERVICE_SET_RETRIES] = {KK_PART_TRAFFIC, WHOLE_VALUE, 0, KK_MAX_RETRIES,
                                "value: must be a whole number up to 1000"},
    [KK_SERVICE_SET_WORKERS] = {KK_PART_POOL, WHOLE_VALUE, 0, KK_MAX_COUNT, COUNT_TEXT},
    [KK_SERVICE_SET_CORES] = {KK_PART_POOL, WHOLE_VALUE, 0, KK_MAX_COUNT, COUNT_TEXT},
    [KK_SERVICE_SET_REPLICAS] = {KK_PART_POOL, WHOLE_VALUE, 0, KK_MAX_REPLICAS,
                                 "value: must be a whole number up to 2^18"},
    [KK_SERVICE_SET_QUEUE_LIMIT] = {KK_PART_POOL, WHOLE_VALUE, 0, 0x1p53, SIZE_TEXT},
    [KK_SERVICE_SET_MAX_WAIT] = {KK_PART_POOL, WHOLE_VALUE, 0, 0x1p48, TURNS_TEXT},
    [KK_SERVICE_SET_POOL_RATE] = {KK_PART_POOL, RATE_VALUE, 0, 0, RATE_TEXT},
    [KK_SERVICE_SET_TTL] = {KK_PART_CACHE, WHOLE_VALUE, 0, 0x1p48, TURNS_TEXT},
    [KK_SERVICE_SET_MAX_ENTRIES] = {KK_PART_CACHE, WHOLE_VALUE, 0, 0x1p53, SIZE_TEXT},
    [KK_SERVICE_SET_KEYS] = {KK_PART_CACHE, WHOLE_VALUE, 1, 0x1p40,
                             "value: must be a whole number from 1 to 2^40"},
    [KK_SERVICE_SET_ZIPF] = {KK_PART_CACHE, REAL_VALUE, 0, KK_GREATEST_ZIPF,
                             "value: must be a number from 0 to 10"},
};

static kapasite_fault check_value(double value, const change_rule *rule) {
    if (rule->form == RATE_VALUE) {
        return kk_rate_check(value, rule->text);
    }
    const kapasite_fault faults[] = {
        kk_invalid_if(rule->most == 0 && value != 0, rule->text),
        kk_number_check(value, rule->most, rule->text),
        kk_invalid_if(value < rule->least, rule->text),
        kk_invalid_if(rule->form == WHOLE_VALUE && value != floor(value), rule->text),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_change_read(kk_service_change *change, const kk_service_change *given) {
    const kapasite_fault fault = kapasite_struct_in(
        change, sizeof *change, given, KAPASITE_SIZE_THROUGH(kk_service_change, value), 0);
    if (fault.text != NULL) {
        return fault;
    }
    if (change->kind == 0) {
        return kapasite_invalid("kind: is required");
    }
    if (change->kind >= sizeof change_rules / sizeof *change_rules) {
        return kapasite_unsupported("kind: is unknown, or needs a newer library");
    }
    const bool is_spell = change->kind == KK_SERVICE_OUTAGE || change->kind == KK_SERVICE_SLOW;
    const kapasite_fault faults[] = {
        kk_count_check(change->time, 0, KK_MAX_TURNS, "time: must be at most 2^48 turns"),
        kk_invalid_if(!is_spell && change->until != 0,
                      "until: is only for an outage or a slow spell"),
        kk_count_check(change->until, change->until != 0 ? change->time + 1 : 0, KK_MAX_TURNS,
                       "until: must be after the change's time, up to 2^48 turns"),
        check_value(change->value, &change_rules[change->kind]),
    };
    return KK_FIRST_FAULT(faults);
}

uint32_t kk_part_changed_by(const kk_service_change *change) {
    return change_rules[change->kind].part;
}

void kk_change_pool(kk_service_pool *pool, const kk_service_change *change) {
    const uint64_t whole = (uint64_t)change->value;
    switch (change->kind) {
    case KK_SERVICE_SET_WORKERS:
        pool->workers = whole;
        break;
    case KK_SERVICE_SET_CORES:
        pool->cores = whole;
        break;
    case KK_SERVICE_SET_REPLICAS:
        pool->replicas = whole != 0 ? whole : 1;
        break;
    case KK_SERVICE_SET_QUEUE_LIMIT:
        pool->flags |= KK_SERVICE_POOL_QUEUE_LIMIT;
        pool->queue_limit = whole;
        break;
    case KK_SERVICE_SET_MAX_WAIT:
        pool->max_wait = whole;
        break;
    case KK_SERVICE_SET_POOL_RATE:
        pool->rate = change->value;
        break;
    default:
        break;
    }
}

void kk_change_cache(kk_service_cache *cache, const kk_service_change *change) {
    const uint64_t whole = (uint64_t)change->value;
    switch (change->kind) {
    case KK_SERVICE_SET_TTL:
        cache->ttl = whole;
        break;
    case KK_SERVICE_SET_MAX_ENTRIES:
        cache->max_entries = whole;
        break;
    case KK_SERVICE_SET_KEYS:
        cache->keys = whole;
        break;
    case KK_SERVICE_SET_ZIPF:
        cache->zipf = change->value;
        break;
    default:
        break;
    }
}

void kk_change_traffic(kk_model_traffic *traffic, const kk_service_change *change) {
    switch (change->kind) {
    case KK_SERVICE_SET_RATE:
        traffic->given.rate = change->value;
        break;
    case KK_SERVICE_SET_CLIENTS:
        traffic->given.clients = (uint64_t)change->value;
        break;
    case KK_SERVICE_SET_TIMEOUT:
        traffic->call.timeout = (kk_duration){.mean = change->value};
        break;
    default:
        traffic->call.retries = (uint64_t)change->value;
    }
}
