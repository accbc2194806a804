#include "commands/service/outcome.h"

#include "base/memory.h"
#include "commands/study/findings.h"
#include "commands/study/what_if.h"

#include <math.h>
#include <stdlib.h>

#define MUCH_BLOCKED 0.1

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
    {"replicas_mean", KK_FIGURE_REPLICAS_MEAN, record_amount},
    {"replicas_peak", KK_FIGURE_REPLICAS_PEAK, record_amount},
    {"replica_seconds", KK_FIGURE_REPLICA_TURNS, record_seconds},
    {"throttled_share", KK_FIGURE_THROTTLED_SHARE, record_share},
    {"cost_per_month", KK_FIGURE_COST_PER_MONTH, record_amount},
    {0}};
static const extra_figure cache_figures[] = {
    {"hit_share", KK_FIGURE_HIT_SHARE, record_share},
    {"gets_per_s", KK_FIGURE_GET_RATE, record_rate},
    {"misses_per_s", KK_FIGURE_MISS_RATE, record_rate},
    {"loads_per_s", KK_FIGURE_LOAD_RATE, record_rate},
    {"evictions_per_s", KK_FIGURE_EVICTION_RATE, record_rate},
    {"entries", KK_FIGURE_ENTRIES, record_amount},
    {0}};

shown show_workers(const part *pool) {
    shown words = pool->pool.workers ? show_counted((double)pool->pool.workers, "worker")
                                     : (shown){"unlimited"};
    shown each = words;
    if (pool->replicas > 1) {
        snprintf(words.text, sizeof words.text, "%.20s x %.40s",
                 show(AS_COUNT, pool->replicas).text, each.text);
    }
    return words;
}

bool is_blocked(const part *pool) {
    return pool->pool.blocked_on && pool->pool.blocked_share >= MUCH_BLOCKED;
}

/* A growing queue makes the times of all that call it tell only how long the runs were. */
static void spread_unsteadiness(scenario *one, const kk_service *model) {
    part *operations = one->parts[KK_PART_OPERATION];
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        for (uint32_t id = 1; id <= one->counts[KK_PART_OPERATION]; id++) {
            for (uint32_t step = 0;
                 operations[id].is_steady && (step = kk_service_next_step(model, id, step));) {
                uint32_t callee = step_of(model, step).operation;
                operations[id].is_steady = !callee || operations[callee].is_steady;
                has_spread = has_spread || !operations[id].is_steady;
            }
        }
    }
    for (uint32_t id = 1; id <= one->counts[KK_PART_TRAFFIC]; id++) {
        kk_service_traffic traffic = traffic_of(model, id);
        bool settles = traffic.mix_count > 0 || is_steady(one);
        for (size_t i = 0; i < traffic.mix_count; i++) {
            settles = settles && operations[traffic.mix[i].operation].is_steady;
        }
        one->parts[KK_PART_TRAFFIC][id].is_steady = settles;
        one->is_closed = (id == 1 || one->is_closed) && traffic.kind == KK_TRAFFIC_CLOSED;
    }
}

/* A background job is written as an optional call with a timeout of a microsecond. */
static void mark_background_jobs(scenario *one, const kk_service *model) {
    for (uint32_t step = 1; step <= kk_service_count(model, KK_PART_STEP); step++) {
        uint32_t callee = step_of(model, step).operation;
        if (callee && value_of(model, KK_PART_STEP, step, "optional") != 0 &&
            seconds_in(one, value_of(model, KK_PART_STEP, step, "timeout")) < 2e-6) {
            one->parts[KK_PART_OPERATION][callee].is_background = true;
        }
    }
}

/* Under an autoscaler, those that it had on average. */
static double replicas_of(const scenario *one, const kk_service *model, uint32_t pool) {
    while (value_of(model, KK_PART_POOL, pool, "per") != 0) {
        pool = (uint32_t)value_of(model, KK_PART_POOL, pool, "per");
    }
    bool is_autoscaled = value_of(model, KK_PART_POOL, pool, "autoscale.max") != 0;
    return is_autoscaled ? round(figure_of(one, KK_PART_POOL, pool, KK_FIGURE_REPLICAS_MEAN))
                         : value_of(model, KK_PART_POOL, pool, "replicas");
}

/* Where no pool is to blame for an unsteady service, none of its times can be trusted. */
void read_parts_of_service(scenario *one, const kk_service *model) {
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        read_parts(one, kind, kk_service_count(model, kind));
        for (uint32_t id = 1; id <= one->counts[kind]; id++) {
            one->parts[kind][id].name = formatted("%s", kk_service_name(model, kind, id));
        }
    }
    part *pools = one->parts[KK_PART_POOL];
    bool can_tell = is_steady(one);
    for (uint32_t id = 1; !has_flag(one, KK_REPORT_DEADLOCK) && id <= one->counts[KK_PART_POOL];
         id++) {
        can_tell = can_tell || !(pools[id].pool.flags & KK_REPORT_STEADY);
    }
    for (uint32_t id = 1; id <= one->counts[KK_PART_POOL]; id++) {
        pools[id].is_steady = can_tell && pools[id].pool.flags & KK_REPORT_STEADY;
        pools[id].has_quota = value_of(model, KK_PART_POOL, id, "cpu-limit") <
                              value_of(model, KK_PART_POOL, id, "cores");
        pools[id].is_autoscaled = value_of(model, KK_PART_POOL, id, "autoscale.max") != 0;
        pools[id].scales_by_queue =
            value_of(model, KK_PART_POOL, id, "autoscale.metric") == KK_METRIC_QUEUE;
        pools[id].replicas = replicas_of(one, model, id);
    }
    for (uint32_t id = 1; id <= one->counts[KK_PART_OPERATION]; id++) {
        part *operation = &one->parts[KK_PART_OPERATION][id];
        kk_time_part first;
        operation->is_steady = pool_of(model, id) ? pools[pool_of(model, id)].is_steady : can_tell;
        operation->is_endpoint =
            kk_service_report_time_part(one->result, id, 0, &first, sizeof first) == KAPASITE_OK;
    }
    spread_unsteadiness(one, model);
    mark_background_jobs(one, model);
}

static json_t *name_or_null(const scenario *one, enum kk_part kind, uint32_t id) {
    return id ? json_string(one->parts[kind][id].name) : json_null();
}

static json_t *cause_or_null(uint32_t cause) {
    return cause ? json_string(kk_service_cause_name(cause)) : json_null();
}

static void record_extras(json_t *record, const scenario *one, enum kk_part kind, uint32_t id,
                          const extra_figure *extras) {
    for (; extras->path; extras++) {
        kk_interval value = {0};
        kk_service_report_figure(one->result, kind, id, extras->figure, &value);
        extras->record(record, extras->path, &value, &one->chosen);
    }
}

static void record_flow(json_t *record, const scenario *one, enum kk_part kind, const part *each) {
    static const char *const of_pools_alone[] = {"worker_utilization", "blocked_share",
                                                 "core_utilization", "dependency_utilization"};
    record_set(record, "steady", json_boolean(each->is_steady));
    record_estimates(record, &each->figures, (blanks){!each->is_steady, !each->pool.workers},
                     &one->chosen);
    record_extras(record, one, kind, each->id, call_figures);
    record_remove(record, "slot_utilization");
    for (size_t i = 0; kind != KK_PART_POOL && i < COUNT_OF(of_pools_alone); i++) {
        record_remove(record, of_pools_alone[i]);
    }
}

static void record_pool(json_t *record, const scenario *one, const part *each) {
    const kk_service_pool_findings *found = &each->pool;
    record_set(record, "workers",
               found->workers ? json_integer((json_int_t)found->workers) : json_null());
    record_set_count(record, "replicas", (uint64_t)each->replicas);
    record_set(record, "deadlocked", json_boolean(found->flags & KK_REPORT_DEADLOCK));
    record_set_real(record, "offered_load", found->offered_load);
    record_set_real(record, "load", found->limit ? found->load : (double)NAN);
    record_set_real(record, "peak_load", found->limit ? found->peak_load : (double)NAN);
    record_set(record, "limit", cause_or_null(found->limit));
    record_set(record, "blocked_on", name_or_null(one, KK_PART_POOL, found->blocked_on));
    record_set_real(record, "blocked_on_queues_share", found->blocked_share);
    record_extras(record, one, KK_PART_POOL, each->id, pool_figures);
}

json_t *part_record(const scenario *one, enum kk_part kind, const part *each) {
    json_t *record = json_pack("{ssss}", "kind", words_for[kind].noun, "name", each->name);
    if (kind == KK_PART_POOL) {
        record_pool(record, one, each);
    }
    if (kind == KK_PART_CACHE) {
        record_extras(record, one, kind, each->id, cache_figures);
    } else {
        record_flow(record, one, kind, each);
    }
    return record;
}

static void record_operation(json_t *record, const scenario *one, const kk_service *model,
                             const part *each) {
    double milliseconds = 1000 * seconds_in(one, 1);
    json_t *times = json_array();
    kk_time_part spent;
    for (uint64_t i = 0;
         kk_service_report_time_part(one->result, each->id, i, &spent, sizeof spent) == KAPASITE_OK;
         i++) {
        json_t *time = json_object();
        record_set(time, "operation", name_or_null(one, KK_PART_OPERATION, spent.operation));
        record_set(time, "pool", name_or_null(one, KK_PART_POOL, spent.pool));
        record_set_real(time, "queued_ms", spent.queued * milliseconds);
        record_set_real(time, "served_ms", spent.served * milliseconds);
        record_set_real(time, "backoff_ms", spent.backoff * milliseconds);
        record_set_real(time, "joined_ms", spent.joined * milliseconds);
        json_array_append_new(times, time);
    }
    record_set(record, "pool", name_or_null(one, KK_PART_POOL, pool_of(model, each->id)));
    record_set(record, "endpoint", json_boolean(each->is_endpoint));
    record_set(record, "time", times);
}

static void record_deadlock(const scenario *one) {
    bool is_stuck = has_flag(one, KK_REPORT_DEADLOCK);
    json_t *pools = is_stuck ? json_array() : json_null();
    for (uint32_t id = 1; is_stuck && id <= one->counts[KK_PART_POOL]; id++) {
        if (one->parts[KK_PART_POOL][id].pool.flags & KK_REPORT_DEADLOCK) {
            json_array_append_new(pools, name_or_null(one, KK_PART_POOL, id));
        }
    }
    record_set(one->record, "deadlock", pools);
    record_set(one->record, "circular_wait", json_boolean(has_flag(one, KK_REPORT_CIRCULAR_WAIT)));
    record_set_count(one->record, "deadlocked_runs", one->findings.deadlocked_runs);
    record_set_real(one->record, "deadlock_after_s",
                    is_stuck ? seconds_in(one, one->findings.deadlock_turn) : (double)NAN);
}

/* Whether the bottleneck holds up a pool's workers, directly or through others. */
static bool is_held_up(const scenario *one, const part *pool) {
    for (size_t hops = 0;
         pool->id != one->findings.bottleneck && hops < KK_MAX_CALL_DEPTH && is_blocked(pool);
         hops++) {
        pool = &one->parts[KK_PART_POOL][pool->pool.blocked_on];
        if (pool->id == one->findings.bottleneck) {
            return true;
        }
    }
    return false;
}

static void record_what_ifs(const study *running, const scenario *one) {
    json_t *by_key = json_object();
    json_t *blocked = json_array();
    kk_service_what_if tried;
    for (size_t i = 0; what_if_at(one, i, &tried); i++) {
        char *key = key_of_fix(one, &tried);
        json_object_set_new(by_key, key, what_if_record(running, &tried));
        free(key);
    }
    for (uint32_t id = 1; id <= one->counts[KK_PART_POOL]; id++) {
        if (is_held_up(one, &one->parts[KK_PART_POOL][id])) {
            json_array_append_new(blocked, name_or_null(one, KK_PART_POOL, id));
        }
    }
    record_set(one->record, "what_if", by_key);
    record_set(one->record, "blocked", blocked);
}

/* A single scenario's CSV has a row for the whole, and then one for each part. */
void record_service(const study *running, const scenario *one, const kk_service *model) {
    json_t *rows = running->posed->compares ? NULL : running->found.rows;
    if (running->posed->asked == KK_QUESTION_DIAGNOSE) {
        record_what_ifs(running, one);
    }
    record_deadlock(one);
    record_set(one->record, "bottleneck",
               name_or_null(one, KK_PART_POOL, one->findings.bottleneck));
    record_set(one->record, "cause", cause_or_null(one->findings.cause));
    record_set_real(one->record, "cost_per_month", running->cost);
    record_flow(one->record, one, KK_PART_SERVICE,
                &(part){.figures = one->whole, .is_steady = is_steady(one)});
    put_intervals_last(one->record);
    json_t *whole = json_pack("{ssss}", "kind", "service", "name", "");
    json_object_update(whole, one->record);
    json_array_append_new(rows, whole);
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        json_t *by_name = json_object();
        for (const part *each = one->parts[kind] + 1; each <= one->parts[kind] + one->counts[kind];
             each++) {
            json_t *record = part_record(one, kind, each);
            if (kind == KK_PART_OPERATION) {
                record_operation(record, one, model, each);
            }
            put_intervals_last(record);
            json_array_append(rows, record);
            json_object_set_new(by_name, each->name, record);
        }
        record_set(one->record, words_for[kind].section, by_name);
    }
}

static const part *bottleneck_of(const scenario *one) {
    return &one->parts[KK_PART_POOL][one->findings.bottleneck];
}

static const char *limit_noun(const part *pool, uint32_t cause) {
    return cause == KK_CAUSE_CORES && pool->has_quota ? "CPU limit" : kk_service_cause_name(cause);
}

char *service_limit_in_words(const scenario *one) {
    uint32_t cause = one->findings.cause;
    if (cause >= KK_CAUSE_WORKERS && cause <= KK_CAUSE_SLOWDOWN) {
        return formatted("the %s of %s", limit_noun(bottleneck_of(one), cause),
                         bottleneck_of(one)->name);
    }
    return formatted("%s", bottleneck_of(one)->name);
}

static const char *asker_in_words(const scenario *one, double load) {
    if (load >= 1 && is_steady(one) && !fails_too_many(one) && !has_schedule(one)) {
        return "If nothing held it back, the traffic would ask for";
    }
    return figure_of(one, KK_PART_SERVICE, 0, KK_FIGURE_RETRY_RATE) > 0
               ? "Before any retry, the traffic asks for"
               : "The traffic asks for";
}

static void say_load_and_blocking(report *found, const scenario *one) {
    const kk_service_pool_findings *pool = &bottleneck_of(one)->pool;
    if (pool->limit) {
        report_say(
            found, " %s %s of %s%s%s.", asker_in_words(one, pool->peak_load),
            show_load(pool->peak_load).text,
            pool->limit == KK_CAUSE_SLOWDOWN ? "what that pool can do, given its " : "that pool's ",
            limit_noun(bottleneck_of(one), pool->limit), has_schedule(one) ? " at its peak" : "");
    }
    word_list names = {0};
    double share = 0;
    for (const part *each = one->parts[KK_PART_POOL] + 1;
         each <= one->parts[KK_PART_POOL] + one->counts[KK_PART_POOL]; each++) {
        if (is_held_up(one, each)) {
            add_word(&names, formatted("%s", each->name));
            share = each->pool.blocked_share;
        }
    }
    if (names.count) {
        report_say(found, " The workers of ");
        say_list(found, &names);
        report_say(found, " are blocked on it");
    }
    if (names.count == 1) {
        report_say(found, ": they spend %s of their held time in queues further down",
                   show(AS_SHARE, share).text);
    }
    report_say(found, "%s", names.count ? "." : "");
}

static double peak_load_of(const scenario *one, const part *pool) {
    (void)one;
    return pool->pool.peak_load > 0 ? pool->pool.peak_load : (double)NAN;
}

void say_where_it_waits(report *found, const scenario *one) {
    const part *fullest = NULL;
    if (one->findings.bottleneck) {
        report_say(found,
                   one->findings.cause == KK_CAUSE_OUTAGE && is_steady(one)
                       ? " The trouble comes from the incident in %s."
                       : " The queues point to %s as the bottleneck.",
                   bottleneck_of(one)->name);
        say_load_and_blocking(found, one);
    } else if (highest_parts(one, KK_PART_POOL, peak_load_of, &fullest, 1)) {
        report_say(found, " The pool with the highest load is %s, at %s%s.", fullest->name,
                   show_load(fullest->pool.peak_load).text,
                   has_schedule(one) ? " at its peak" : "");
    }
}

void say_cause_in_service(report *found, const scenario *one) {
    static const char *const causes[] = {
        [KK_CAUSE_NONE] = "No pool holds it back.",
        [KK_CAUSE_OUTAGE] = "The cause is the model's incidents.",
        [KK_CAUSE_SEVERAL_LIMITS] = "Several limits hold it back, so no one fix is enough.",
        [KK_CAUSE_TIMEOUT] =
            "Requests fail even if nothing waits, by a timeout or a step that fails.",
        [KK_CAUSE_RETRIES] = "The cause is the retries, which add the load that it cannot carry.",
        [KK_CAUSE_BUDGET] = "The runs hit the simulator's limits, so the cause is not known.",
        [KK_CAUSE_NO_REQUESTS] = "So the cause is not known."};
    uint32_t cause = one->findings.cause;
    if (cause < COUNT_OF(causes) && causes[cause]) {
        report_say(found, " %s", causes[cause]);
    }
    if (one->findings.bottleneck && cause != KK_CAUSE_DEADLOCK) {
        char *limit = service_limit_in_words(one);
        report_say(found, " The %s is %s.",
                   cause == KK_CAUSE_SEVERAL_LIMITS ? "tightest" : "bottleneck", limit);
        free(limit);
        say_load_and_blocking(found, one);
    }
}
