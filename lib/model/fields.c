#include "model/fields.h"

#include "core/assert.h"
#include "model/checks.h"
#include "model/profile.h"

#include <math.h>
#include <string.h>

/* Where a field is kept, and what its member must be. */
#define MEMBER(part, type, member, must)                                                           \
    .holder = (part), .offset = offsetof(type, member), .fault = #member ": must be " must,        \
    .storage = _Generic(((type *)0)->member, uint32_t                                              \
                        : KK_AS_UINT32, uint64_t                                                   \
                        : KK_AS_UINT64, double                                                     \
                        : KK_AS_DOUBLE)
#define POOL(member, must) MEMBER(KK_PART_POOL, kk_service_pool, member, must)
#define CACHE(member, must) MEMBER(KK_PART_CACHE, kk_service_cache, member, must)
#define OPERATION(member, must) MEMBER(KK_PART_OPERATION, kk_service_operation, member, must)
#define TRAFFIC(member, must) MEMBER(KK_PART_TRAFFIC, kk_service_traffic, member, must)
#define CALL(member, must) MEMBER(KK_CALL_OPTIONS, kk_call_options, member, must)
#define STEP_CALL(member, must) MEMBER(KK_STEP_OPTIONS, kk_call_options, member, must)
#define SCALING(rules, member, must) MEMBER(rules, kk_scaling_rules, member, must)
#define FLAG(part, bit) .holder = (part), .storage = KK_AS_FLAG, .flag = (bit)
#define DURATION(part, type, member)                                                               \
    .holder = (part), .offset = offsetof(type, member), .storage = KK_AS_DURATION,                 \
    .duration_faults = KK_DURATION_TEXTS(#member), .unit = KK_UNIT_DURATION, .most = 0x1p48

/* What it takes. */
#define COUNT(from, to) .unit = KK_UNIT_COUNT, .least = (from), .most = (double)(to)
#define NUMBER(to) .unit = KK_UNIT_NUMBER, .most = (to)
#define SHARE .unit = KK_UNIT_SHARE, .most = 1
#define TIME .unit = KK_UNIT_TIME, .least = 1, .most = 0x1p48
#define RATE .unit = KK_UNIT_RATE, .most = KK_MAX_RATE
#define CORES .unit = KK_UNIT_CORES, .least = 0.001, .most = KK_MAX_COUNT
#define SWITCH .unit = KK_UNIT_SWITCH, .most = 1
#define POOL_ID .unit = KK_UNIT_POOL, .most = UINT32_MAX
#define CHOICE(words)                                                                              \
    .unit = KK_UNIT_CHOICE, .choices = (words), .most = (int)(sizeof(words) / sizeof *(words)) - 2
#define OR_NO_LIMIT .is_limit = true
#define ABOVE_ZERO .least = 0x1p-48

#define A_SHARE "a number from 0 to 1"
#define A_COUNT "at most 2^24"
#define A_TIME "at most 2^48 turns"
#define SOME_CORES "0, or from 0.001 to 2^24 cores"
#define A_RATE "0, or a number from 2^-48 to 2^20 a turn"

static const char *const balances[] = {"round-robin", "random", "least-busy", "two-choices", NULL};
static const char *const starts[] = {"warm", "cold", NULL};
static const char *const metrics[] = {"workers", "cpu", "queue", NULL};
static const char *const selections[] = {"Max", "Min", "Disabled", NULL};

/* These keep their names from a Kubernetes manifest. */
#define SCALING_RULES(rules, name, usual_window)                                                   \
    {"autoscale.behavior." name ".stabilizationWindowSeconds",                                     \
     SCALING(rules, window_seconds, "at most 3600"), COUNT(0, 3600), .flag = KK_SCALING_WINDOW,    \
     .usual = (usual_window)},                                                                     \
        {"autoscale.behavior." name ".selectPolicy",                                               \
         SCALING(rules, select, "known to this library"), CHOICE(selections)},                     \
    {                                                                                              \
        "autoscale.behavior." name ".tolerance", SCALING(rules, tolerance, "from 0 to 2^24"),      \
            NUMBER(KK_MAX_COUNT), .flag = KK_SCALING_TOLERANCE, .usual = 0.1                       \
    }

static const kk_field fields[] = {
    {"second", MEMBER(KK_PART_SERVICE, kk_model_settings, second, "from 2^-48 to 2^48 turns"),
     NUMBER(0x1p48), ABOVE_ZERO},

    {"workers", POOL(workers, A_COUNT), COUNT(1, KK_MAX_COUNT), OR_NO_LIMIT,
     .change = KK_SERVICE_SET_WORKERS},
    {"cores", POOL(cores, A_COUNT), COUNT(1, KK_MAX_COUNT), OR_NO_LIMIT,
     .change = KK_SERVICE_SET_CORES},
    {"replicas", POOL(replicas, "at most 2^18"), COUNT(1, KK_MAX_REPLICAS), .usual = 1,
     .change = KK_SERVICE_SET_REPLICAS},
    {"balance", POOL(balance, "known to this library"), CHOICE(balances)},
    {"per", POOL(per, "an id"), POOL_ID},
    {"queue", POOL(queue_limit, "a count"), COUNT(0, UINT64_MAX), OR_NO_LIMIT,
     .flag = KK_SERVICE_POOL_QUEUE_LIMIT, .change = KK_SERVICE_SET_QUEUE_LIMIT},
    {"lifo", FLAG(KK_PART_POOL, KK_SERVICE_POOL_LIFO), SWITCH},
    {"max-wait", POOL(max_wait, A_TIME), TIME, OR_NO_LIMIT, .change = KK_SERVICE_SET_MAX_WAIT},
    {"drop-abandoned", FLAG(KK_PART_POOL, KK_SERVICE_POOL_DROP_ABANDONED), SWITCH},
    {"rate", POOL(rate, A_RATE), RATE, ABOVE_ZERO, OR_NO_LIMIT, .change = KK_SERVICE_SET_POOL_RATE},
    {"burst", POOL(burst, A_COUNT), COUNT(1, KK_MAX_COUNT), .usual = 4, .needs = "rate"},
    {"nonblocking", FLAG(KK_PART_POOL, KK_SERVICE_POOL_NONBLOCKING), SWITCH},
    {"work-share", POOL(work_share, A_SHARE), SHARE, OR_NO_LIMIT,
     .flag = KK_SERVICE_POOL_WORK_SHARE},
    {"slowdown.contention", POOL(contention, A_SHARE), SHARE},
    {"slowdown.coherency", POOL(coherency, A_SHARE), SHARE},
    {"shared-queue", FLAG(KK_PART_POOL, KK_SERVICE_POOL_SHARED_QUEUE), SWITCH},
    {"cpu-request", POOL(cpu_request, SOME_CORES), CORES, OR_NO_LIMIT},
    {"cpu-limit", POOL(cpu_limit, SOME_CORES), CORES, OR_NO_LIMIT},
    {"cost", POOL(cost, "a number from 0 to 2^48"), .unit = KK_UNIT_COST, .most = 0x1p48},
    {"startup", POOL(startup, A_TIME), .unit = KK_UNIT_TIME, .most = 0x1p48},

    {"health.every", POOL(health_every, A_TIME), TIME, OR_NO_LIMIT},
    {"health.timeout", POOL(health_timeout, A_TIME), TIME, .usual = 2, .needs = "health.every"},
    {"health.fall", POOL(health_fall, A_COUNT), COUNT(1, KK_MAX_COUNT), .usual = 3,
     .needs = "health.every"},
    {"health.rise", POOL(health_rise, A_COUNT), COUNT(1, KK_MAX_COUNT), .usual = 2,
     .needs = "health.every"},

    {"autoscale.min", POOL(autoscale_min, "at most 2^18"), COUNT(1, KK_MAX_REPLICAS), .usual = 1,
     .change = KK_SERVICE_SET_AUTOSCALE_MIN},
    {"autoscale.max", POOL(autoscale_max, "at most 2^18"), COUNT(0, KK_MAX_REPLICAS)},
    {"autoscale.metric", POOL(autoscale_metric, "known to this library"), CHOICE(metrics)},
    {"autoscale.target", POOL(autoscale_target, "0, or from 0.001 to 2^24"), .unit = KK_UNIT_SHARE,
     .least = 0.001, .most = KK_MAX_COUNT, .usual = 0.8},
    {"autoscale.settled", FLAG(KK_PART_POOL, KK_SERVICE_POOL_SETTLED), SWITCH},
    {"autoscale.behavior", FLAG(KK_PART_POOL, KK_SERVICE_POOL_BEHAVIOR), SWITCH},
    SCALING_RULES(KK_SCALE_UP, "scaleUp", 0),
    SCALING_RULES(KK_SCALE_DOWN, "scaleDown", 300),

    {"keys", CACHE(keys, "from 1 to 2^40"), COUNT(1, KK_MAX_CACHE_KEYS),
     .change = KK_SERVICE_SET_KEYS},
    {"zipf", CACHE(zipf, "a number from 0 to 10"), NUMBER(10), .change = KK_SERVICE_SET_ZIPF},
    {"ttl", CACHE(ttl, A_TIME), TIME, OR_NO_LIMIT, .change = KK_SERVICE_SET_TTL},
    {"ttl-jitter", CACHE(ttl_jitter, A_SHARE), SHARE, .needs = "ttl"},
    {"max-entries", CACHE(max_entries, "a count"), COUNT(1, UINT64_MAX), OR_NO_LIMIT,
     .change = KK_SERVICE_SET_MAX_ENTRIES},
    {"single-flight", FLAG(KK_PART_CACHE, KK_SERVICE_CACHE_SINGLE_FLIGHT), SWITCH},
    {"per", CACHE(per, "an id"), POOL_ID},
    {"start", FLAG(KK_PART_CACHE, KK_SERVICE_CACHE_COLD), CHOICE(starts)},

    {"pool", OPERATION(pool, "an id"), POOL_ID},
    {"fails", OPERATION(fails, A_SHARE), SHARE},

    {"work", DURATION(KK_PART_STEP, kk_service_step, duration), .step_kind = KK_STEP_WORK},
    {"wait", DURATION(KK_PART_STEP, kk_service_step, duration), .step_kind = KK_STEP_WAIT},

    {"rate", TRAFFIC(rate, A_RATE), RATE, .change = KK_SERVICE_SET_RATE},
    {"paced", FLAG(KK_PART_TRAFFIC, 0), SWITCH, .needs = "rate"}, /* kept as its `kind` */
    {"probe", FLAG(KK_PART_TRAFFIC, KK_SERVICE_TRAFFIC_PROBE), SWITCH},
    {"clients", TRAFFIC(clients, "from 1 to 2^24"), COUNT(1, KK_MAX_COUNT),
     .change = KK_SERVICE_SET_CLIENTS},
    {"think", DURATION(KK_PART_TRAFFIC, kk_service_traffic, think), .needs = "clients"},

    {"timeout", DURATION(KK_CALL_OPTIONS, kk_call_options, timeout), ABOVE_ZERO, OR_NO_LIMIT,
     .change = KK_SERVICE_SET_TIMEOUT},
    {"retries", CALL(retries, "at most 1000"), COUNT(0, KK_MAX_RETRIES),
     .change = KK_SERVICE_SET_RETRIES},
    {"backoff", DURATION(KK_CALL_OPTIONS, kk_call_options, backoff), .needs = "retries"},
    {"jitter", CALL(backoff_jitter, A_SHARE), SHARE, .needs = "backoff"},
    {"retry-budget", CALL(retry_budget, "a number from 0 to 1000"), .unit = KK_UNIT_SHARE,
     .most = KK_MAX_RETRIES, OR_NO_LIMIT, .flag = KK_CALL_RETRY_BUDGET, .needs = "retries"},
    {"breaker.failures", CALL(breaker_share, A_SHARE), SHARE, ABOVE_ZERO, OR_NO_LIMIT},
    {"breaker.window", CALL(breaker_window, "at most 1024"), COUNT(1, KK_MAX_BREAKER_WINDOW),
     .usual = 20},
    {"breaker.pause", CALL(breaker_pause, "from 1 to 2^48 turns"), TIME, .usual = 5},

    {"times", STEP_CALL(times, "a number from 0 to 2^24"), NUMBER(KK_MAX_CALLS), .usual = 1},
    {"chance", STEP_CALL(chance, A_SHARE), SHARE, .flag = KK_CALL_CHANCE, .usual = 1},
    {"optional", FLAG(KK_STEP_OPTIONS, KK_CALL_OPTIONAL), SWITCH},
};

#define END_OF_FIELDS (fields + sizeof fields / sizeof *fields)

static bool is_in_struct(const kk_field *field, uint32_t kind) {
    return field->holder == kind || (kind == KK_CALL_OPTIONS && field->holder == KK_STEP_OPTIONS);
}

static bool is_in_part(const kk_field *field, uint32_t part) {
    switch (field->holder) {
    case KK_CALL_OPTIONS:
        return part == KK_PART_STEP || part == KK_PART_TRAFFIC;
    case KK_STEP_OPTIONS:
        return part == KK_PART_STEP;
    case KK_SCALE_UP:
    case KK_SCALE_DOWN:
        return part == KK_PART_POOL;
    default:
        return field->holder == part;
    }
}

const kk_field *kk_next_field(uint32_t part, const kk_field *field) {
    for (field = field != NULL ? field + 1 : fields; field < END_OF_FIELDS; field++) {
        if (is_in_part(field, part)) {
            return field;
        }
    }
    return NULL;
}

const kk_field *kk_field_named(uint32_t part, const char *name) {
    const kk_field *field = kk_next_field(part, NULL);
    while (field != NULL && strcmp(field->name, name) != 0) {
        field = kk_next_field(part, field);
    }
    return field;
}

const kk_field *kk_field_changed_by(uint32_t change_kind) {
    for (const kk_field *field = fields; change_kind != 0 && field < END_OF_FIELDS; field++) {
        if (field->change == change_kind) {
            return field;
        }
    }
    return NULL;
}

kapasite_fault kk_value_check(const kk_field *field, double value, const char *text) {
    if (field->is_limit && value == (double)INFINITY) {
        return KAPASITE_NO_FAULT;
    }
    const bool is_whole = field->storage != KK_AS_DOUBLE && field->storage != KK_AS_DURATION;
    const kapasite_fault faults[] = {
        kk_unsupported_if(field->unit == KK_UNIT_CHOICE && value > field->most, text),
        kk_invalid_if(field->unit == KK_UNIT_SHARE && field->most == 1 && value > 1, text),
        field->unit == KK_UNIT_RATE ? kk_rate_check(value, text)
                                    : kk_number_check(value, field->most, text),
        kk_invalid_if(value < field->least || (is_whole && value != floor(value)), text),
    };
    return KK_FIRST_FAULT(faults);
}

/* Every struct has its flags second, as the model's settings do. */
static uint32_t *flags_in(const void *holder) {
    return (uint32_t *)kapasite_without_const(holder) + 1;
}

static bool has_flag(const kk_field *field, const void *holder) {
    return (*flags_in(holder) & field->flag) != 0;
}

/* The member itself, whatever its 0 stands for. */
static double stored_value(const kk_field *field, const void *holder) {
    const void *member = (const char *)holder + field->offset;
    switch (field->storage) {
    case KK_AS_DOUBLE:
        return *(const double *)member;
    case KK_AS_UINT32:
        return *(const uint32_t *)member;
    case KK_AS_UINT64:
        return (double)*(const uint64_t *)member;
    case KK_AS_DURATION:
        return kk_profile_of(member).mean;
    default:
        return has_flag(field, holder);
    }
}

static void store_member(const kk_field *field, void *holder, double value) {
    void *member = (char *)holder + field->offset;
    switch (field->storage) {
    case KK_AS_DOUBLE:
        *(double *)member = value;
        break;
    case KK_AS_UINT32:
        *(uint32_t *)member = (uint32_t)value;
        break;
    case KK_AS_UINT64:
        *(uint64_t *)member = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
        break;
    case KK_AS_DURATION:
        *(kk_duration *)member = (kk_duration){.mean = value};
        break;
    default:
        break;
    }
}

static bool is_left_out(const kk_field *field, const void *holder) {
    return field->flag != 0 ? !has_flag(field, holder) : stored_value(field, holder) == 0;
}

double kk_field_load(const kk_field *field, const void *holder) {
    return field->is_limit && is_left_out(field, holder) ? (double)INFINITY
                                                         : stored_value(field, holder);
}

void kk_field_store(const kk_field *field, void *holder, double value) {
    KAPASITE_ASSERT(value >= 0 && (field->is_limit || isfinite(value)));
    const bool is_lifted = isinf(value);
    const bool is_flagged = field->storage == KK_AS_FLAG ? value != 0 : !is_lifted;
    *flags_in(holder) = (*flags_in(holder) & ~field->flag) | (is_flagged ? field->flag : 0);
    store_member(field, holder, is_lifted ? 0 : value);
}

double kk_usual_value(const kk_field *field, double second) {
    if (field->is_limit) {
        return (double)INFINITY;
    }
    if (field->unit == KK_UNIT_TIME && field->usual != 0) {
        return fmin(ceil(field->usual * second), field->most);
    }
    return field->usual;
}

kapasite_fault kk_fields_check(uint32_t kind, const void *holder) {
    kapasite_fault fault = KAPASITE_NO_FAULT;
    for (const kk_field *field = fields; field < END_OF_FIELDS && fault.text == NULL; field++) {
        if (!is_in_struct(field, kind) || field->storage == KK_AS_FLAG) {
            continue;
        }
        if (field->storage == KK_AS_DURATION) {
            fault = kk_duration_check(kk_duration_in(field, holder), field->duration_faults);
        } else if (stored_value(field, holder) != 0) {
            /* A caller's struct has no INFINITY: it lifts a limit with 0. */
            const double value = stored_value(field, holder);
            fault = isinf(value) ? kapasite_invalid(field->fault)
                                 : kk_value_check(field, value, field->fault);
        }
    }
    return fault;
}

void kk_fields_fill_defaults(uint32_t kind, void *holder, double second) {
    for (const kk_field *field = fields; field < END_OF_FIELDS; field++) {
        if (is_in_struct(field, kind) && field->usual != 0 && is_left_out(field, holder)) {
            store_member(field, holder, kk_usual_value(field, second));
        }
    }
}

uint32_t kk_field_flags(uint32_t kind) {
    uint32_t flags = 0;
    for (const kk_field *field = fields; field < END_OF_FIELDS; field++) {
        flags |= is_in_struct(field, kind) ? field->flag : 0;
    }
    return flags;
}
