#include "commands/service/outcome.h"

#include "base/memory.h"
#include "commands/study/figures.h"
#include "commands/study/findings.h"

#include <math.h>
#include <stdlib.h>

#define MUCH_BLOCKED 0.1

typedef enum settling {
    NOT_KNOWN,
    SETTLES,
    GROWS
} settling;

typedef struct recorder {
    const kk_service *model;
    const timing *chosen;
    const kk_service_report *result;
    kk_service_findings findings;
    bool nothing_settles;
    settling *operations; /* by id */
} recorder;

typedef struct extra_figure {
    const char *path;
    enum kk_figure figure;
    void (*record)(json_t *record, const char *path, const kk_interval *value,
                   const timing *chosen);
} extra_figure;

static void record_amount(json_t *record, const char *path, const kk_interval *amount,
                          const timing *chosen) {
    (void)chosen;
    record_set_real(record, path, amount->mean);
}

static const extra_figure call_figures[] = {
    {"retries_per_s", KK_FIGURE_RETRY_RATE, record_rate},
    {"denied_retries_per_s", KK_FIGURE_DENIED_RETRY_RATE, record_rate},
    {"broken_calls_per_s", KK_FIGURE_BROKEN_CALL_RATE, record_rate},
    {0}};
static const extra_figure pool_figures[] = {
    {"expired_share", KK_FIGURE_EXPIRED_SHARE, record_share},
    {"busy_workers", KK_FIGURE_BUSY_WORKERS, record_amount},
    {0}};
static const extra_figure cache_figures[] = {
    {"hit_share", KK_FIGURE_HIT_SHARE, record_share},
    {"gets_per_s", KK_FIGURE_GET_RATE, record_rate},
    {"misses_per_s", KK_FIGURE_MISS_RATE, record_rate},
    {"loads_per_s", KK_FIGURE_LOAD_RATE, record_rate},
    {"evictions_per_s", KK_FIGURE_EVICTION_RATE, record_rate},
    {"entries", KK_FIGURE_ENTRIES, record_amount},
    {0}};

json_t *name_or_null(const kk_service *model, enum kk_part kind, uint32_t id) {
    return id ? json_string(kk_service_name(model, kind, id)) : json_null();
}

json_t *part_record(const json_t *record, enum kk_part kind, const char *name) {
    return name ? json_object_get(json_object_get(record, words_for[kind].section), name) : NULL;
}

json_t *part_records(const json_t *record, enum kk_part kind) {
    return records_in(json_object_get(record, words_for[kind].section));
}

double requests_if_endpoint(const json_t *operation) {
    return is_endpoint(operation) ? record_number(operation, "requests") : (double)NAN;
}

json_t *highest_records(const json_t *record, enum kk_part kind, double (*rank)(const json_t *),
                        size_t most) {
    json_t *all = part_records(record, kind);
    json_t *highest = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *part = json_array_get(all, i);
        size_t at = json_array_size(highest);
        while (at && rank(part) > rank(json_array_get(highest, at - 1))) {
            at--;
        }
        if (!isnan(rank(part))) {
            json_array_insert(highest, at, part);
            json_array_remove(highest, most);
        }
    }
    json_decref(all);
    return highest;
}

shown show_workers(const json_t *pool) {
    double workers = record_number(pool, "workers");
    shown words = isnan(workers) ? (shown){"unlimited"} : show_counted(workers, "worker");
    shown each = words;
    if (record_number(pool, "replicas") > 1) {
        snprintf(words.text, sizeof words.text, "%.20s x %.40s",
                 record_show(pool, "replicas", AS_COUNT).text, each.text);
    }
    return words;
}

bool is_blocked(const json_t *pool) {
    return record_text(pool, "blocked_on") &&
           record_number(pool, "blocked_on_queues_share") >= MUCH_BLOCKED;
}

static kk_service_pool_findings pool_findings(const recorder *from, uint32_t pool) {
    kk_service_pool_findings found = {0};
    kk_service_report_pool(from->result, pool, &found, sizeof found);
    return found;
}

static bool pool_settles(const recorder *from, uint32_t pool) {
    return !from->nothing_settles &&
           (!pool || (pool_findings(from, pool).flags & KK_REPORT_STEADY));
}

/* Behind a growing queue, its own or a callee's, times only tell how long the run was. */
static bool operation_settles(const recorder *from, uint32_t id) {
    if (from->operations[id] == NOT_KNOWN) {
        bool settles = pool_settles(from, pool_of(from->model, id));
        for (uint32_t step = 0; settles && (step = kk_service_next_step(from->model, id, step));) {
            uint32_t callee = step_of(from->model, step).operation;
            settles = !callee || operation_settles(from, callee);
        }
        from->operations[id] = settles ? SETTLES : GROWS;
    }
    return from->operations[id] == SETTLES;
}

static bool part_settles(const recorder *from, enum kk_part kind, uint32_t id) {
    bool settles = from->findings.flags & KK_REPORT_STEADY;
    if (settles || kind == KK_PART_SERVICE) {
        return settles;
    }
    if (kind != KK_PART_TRAFFIC) {
        return kind == KK_PART_POOL ? pool_settles(from, id) : operation_settles(from, id);
    }
    kk_service_traffic traffic = traffic_of(from->model, id);
    settles = traffic.mix_count > 0;
    for (size_t i = 0; settles && i < traffic.mix_count; i++) {
        settles = operation_settles(from, traffic.mix[i].operation);
    }
    return settles;
}

static void record_extras(json_t *record, const recorder *from, enum kk_part kind, uint32_t id,
                          const extra_figure *extras) {
    for (; extras->path; extras++) {
        kk_interval value = {0};
        kk_service_report_figure(from->result, kind, id, extras->figure, &value);
        extras->record(record, extras->path, &value, from->chosen);
    }
}

static void record_flow(json_t *record, const recorder *from, enum kk_part kind, uint32_t id) {
    static const char *const of_pools_alone[] = {"worker_utilization", "blocked_share",
                                                 "core_utilization", "dependency_utilization"};
    kk_pool_estimates estimates = {0};
    kk_service_report_estimates(from->result, kind, id, &estimates, sizeof estimates);
    blanks left_out = {.times = !part_settles(from, kind, id),
                       .utilization = kind != KK_PART_POOL || !pool_findings(from, id).workers};
    record_set(record, "steady", json_boolean(!left_out.times));
    record_estimates(record, &estimates, left_out, from->chosen);
    record_extras(record, from, kind, id, call_figures);
    record_remove(record, "slot_utilization");
    for (size_t i = 0; kind != KK_PART_POOL && i < COUNT_OF(of_pools_alone); i++) {
        record_remove(record, of_pools_alone[i]);
    }
}

static uint64_t replicas_of(const kk_service *model, uint32_t pool) {
    while (value_of(model, KK_PART_POOL, pool, "per") != 0) {
        pool = (uint32_t)value_of(model, KK_PART_POOL, pool, "per");
    }
    return (uint64_t)value_of(model, KK_PART_POOL, pool, "replicas");
}

static void record_pool(json_t *record, const recorder *from, uint32_t id) {
    kk_service_pool_findings found = pool_findings(from, id);
    record_set(record, "workers",
               found.workers ? json_integer((json_int_t)found.workers) : json_null());
    record_set_count(record, "replicas", replicas_of(from->model, id));
    record_set(record, "deadlocked", json_boolean(found.flags & KK_REPORT_DEADLOCK));
    record_set_real(record, "offered_load", found.offered_load);
    record_set_real(record, "load", found.limit ? found.load : (double)NAN);
    record_set(record, "limit",
               found.limit ? json_string(kk_service_cause_name(found.limit)) : json_null());
    record_set(record, "blocked_on", name_or_null(from->model, KK_PART_POOL, found.blocked_on));
    record_set_real(record, "blocked_on_queues_share", found.blocked_share);
    record_extras(record, from, KK_PART_POOL, id, pool_figures);
}

static void record_operation(json_t *record, const recorder *from, uint32_t id) {
    double milliseconds = 1000 / from->chosen->turns_per_second;
    json_t *times = json_array();
    kk_time_part part;
    uint64_t count = 0;
    while (kk_service_report_time_part(from->result, id, count, &part, sizeof part) ==
           KAPASITE_OK) {
        json_t *time = json_object();
        record_set(time, "operation", name_or_null(from->model, KK_PART_OPERATION, part.operation));
        record_set(time, "pool", name_or_null(from->model, KK_PART_POOL, part.pool));
        record_set_real(time, "queued_ms", part.queued * milliseconds);
        record_set_real(time, "served_ms", part.served * milliseconds);
        record_set_real(time, "backoff_ms", part.backoff * milliseconds);
        record_set_real(time, "joined_ms", part.joined * milliseconds);
        json_array_append_new(times, time);
        count++;
    }
    record_set(record, "pool", name_or_null(from->model, KK_PART_POOL, pool_of(from->model, id)));
    record_set(record, "endpoint", json_boolean(count > 0));
    record_set(record, "time", times);
}

static json_t *records_by_name(const recorder *from, enum kk_part kind) {
    json_t *by_name = json_object();
    for (uint32_t id = 1; id <= kk_service_count(from->model, kind); id++) {
        const char *name = kk_service_name(from->model, kind, id);
        json_t *record = json_pack("{ssss}", "kind", words_for[kind].noun, "name", name);
        if (kind == KK_PART_POOL) {
            record_pool(record, from, id);
        } else if (kind == KK_PART_OPERATION) {
            record_operation(record, from, id);
        }
        if (kind == KK_PART_CACHE) {
            record_extras(record, from, kind, id, cache_figures);
        } else {
            record_flow(record, from, kind, id);
        }
        put_intervals_last(record);
        json_object_set_new(by_name, name, record);
    }
    return by_name;
}

static void record_deadlock(json_t *record, const recorder *from) {
    bool is_stuck = from->findings.flags & KK_REPORT_DEADLOCK;
    json_t *pools = is_stuck ? json_array() : json_null();
    for (uint32_t id = 1; is_stuck && id <= kk_service_count(from->model, KK_PART_POOL); id++) {
        if (pool_findings(from, id).flags & KK_REPORT_DEADLOCK) {
            json_array_append_new(pools, name_or_null(from->model, KK_PART_POOL, id));
        }
    }
    record_set(record, "deadlock", pools);
    record_set(record, "circular_wait",
               json_boolean(from->findings.flags & KK_REPORT_CIRCULAR_WAIT));
    record_set_count(record, "deadlocked_runs", from->findings.deadlocked_runs);
    record_set_real(record, "deadlock_after_s",
                    is_stuck ? from->findings.deadlock_turn / from->chosen->turns_per_second
                             : (double)NAN);
}

/* Where no pool is to blame for an unsteady service, none of its times can be trusted. */
static bool can_tell_what_grows(const recorder *from) {
    if (from->findings.flags & KK_REPORT_DEADLOCK) {
        return false;
    }
    for (uint32_t id = 1; id <= kk_service_count(from->model, KK_PART_POOL); id++) {
        if (!(pool_findings(from, id).flags & KK_REPORT_STEADY)) {
            return true;
        }
    }
    return false;
}

void record_service(json_t *record, const service_plan *plan, const kk_service_report *result) {
    const kk_service *model = plan->service;
    recorder from = {
        model, &plan->chosen, result,
        .operations = allocate(kk_service_count(model, KK_PART_OPERATION) + 1, sizeof(settling))};
    kk_findings measured = {0};
    from.findings = findings_of(result);
    kk_service_report_measurement(result, &measured, sizeof measured);
    from.nothing_settles = !can_tell_what_grows(&from);
    record_deadlock(record, &from);
    record_set(record, "bottleneck", name_or_null(model, KK_PART_POOL, from.findings.bottleneck));
    record_set(record, "cause",
               from.findings.cause ? json_string(kk_service_cause_name(from.findings.cause))
                                   : json_null());
    record_findings(record, &measured, &plan->chosen);
    record_doubts(record, from.findings.doubts);
    record_flow(record, &from, KK_PART_SERVICE, 0);
    put_intervals_last(record);
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        record_set(record, words_for[kind].section, records_by_name(&from, kind));
    }
    free(from.operations);
}
