#include "commands/fit/comparison.h"

#include "base/memory.h"
#include "commands/study/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SHOWN_ROUTES = 30,
    ENOUGH_TO_JUDGE = 100
};

#define CLOSE_ERROR 0.1
#define FAIR_ERROR 0.2
#define NOTABLE_FAILURES 0.01
#define NOTABLE_SLOW_FAILURES 0.001

#define FROM(member) offsetof(kk_pool_estimates, member)

static const struct statistic {
    const char *key;
    const char *label; /* NULL unless it is judged and shown */
    double quantile;   /* 0 for the mean */
    size_t offset;
} statistics[] = {
    {"mean", "mean", 0, FROM(latency_mean)}, {"p50", "median", 0.5, FROM(latency_p50)},
    {"p90", NULL, 0.9, FROM(latency_p90)},   {"p95", NULL, 0.95, FROM(latency_p95)},
    {"p99", "p99", 0.99, FROM(latency_p99)}, {"p999", NULL, 0.999, FROM(latency_p999)},
    {"max", NULL, 1, FROM(latency_max)},
};

typedef struct figure_path {
    char text[32];
} figure_path;

static figure_path path_of(const char *group, const struct statistic *which) {
    figure_path path;
    snprintf(path.text, sizeof path.text, "%s.%s", group, which->key);
    return path;
}

static double figure_of(const json_t *record, const char *group, const struct statistic *which) {
    return record_number(record, path_of(group, which).text);
}

/* Of the requests that the model's figures cover too. */
typedef struct measured_times {
    double *times; /* of those that succeeded, and of slow failures */
    size_t count, capacity, failed, slow_failures;
} measured_times;

static void add_measured(measured_times *all, const recorded_request *added) {
    all->failed += added->failed;
    all->slow_failures += added->is_slow_failure;
    if (!added->failed || added->is_slow_failure) {
        all->times = reserve(all->times, &all->capacity, all->count + 1, sizeof *all->times);
        all->times[all->count++] = added->duration * 1000;
    }
}

static int shorter_first(const void *one, const void *other) {
    double gap = *(const double *)one - *(const double *)other;
    return (gap > 0) - (gap < 0);
}

/* The times are in order. Quantiles are by nearest rank, as the simulator's are. */
static double measure(const measured_times *all, double quantile) {
    if (!all->count) {
        return (double)NAN;
    }
    if (quantile > 0) {
        return all->times[(size_t)ceil(quantile * (double)all->count - 1e-9) - 1];
    }
    double sum = 0;
    for (size_t i = 0; i < all->count; i++) {
        sum += all->times[i];
    }
    return sum / (double)all->count;
}

static void record_pair(json_t *record, const comparison *both, measured_times *measured,
                        enum kk_part kind, uint32_t id) {
    kk_pool_estimates predicted = {0};
    kk_service_report_estimates(both->result, kind, id, &predicted, sizeof predicted);
    if (measured->count) {
        qsort(measured->times, measured->count, sizeof *measured->times, shorter_first);
    }
    size_t requests = measured->count + measured->failed - measured->slow_failures;
    record_set_count(record, "requests", requests);
    record_set_count(record, "slow_failures", measured->slow_failures);
    for (const struct statistic *each = statistics; each < statistics + COUNT_OF(statistics);
         each++) {
        const kk_interval *turns = (const void *)((const char *)&predicted + each->offset);
        double real = measure(measured, each->quantile);
        record_set_real(record, path_of("measured_ms", each).text, real);
        record_time(record, path_of("predicted_ms", each).text,
                    predicted.goodput.mean > 0 ? turns : NULL, &both->plan->chosen);
        record_set_real(record, path_of("error", each).text,
                        real > 0 ? figure_of(record, "predicted_ms", each) / real - 1
                                 : (double)NAN);
    }
    record_set_real(record, "measured_failed_share", (double)measured->failed / (double)requests);
    record_set_real(record, "predicted_failed_share", predicted.failed_share.mean);
}

static int busier_first(const void *one, const void *other) {
    const json_t *const *records[] = {one, other};
    double gap = record_number(*records[1], "requests") - record_number(*records[0], "requests");
    return gap != 0 ? (gap > 0) - (gap < 0)
                    : strcmp(record_name(*records[0]), record_name(*records[1]));
}

/* All traffic, and then each operation that the log has, busiest first. */
static json_t *pair_records(const comparison *both) {
    const kk_service *model = both->plan->service;
    uint32_t operations = kk_service_count(model, KK_PART_OPERATION);
    measured_times *times = allocate(operations + 1, sizeof *times);
    for (size_t i = 0; i < both->log->count; i++) {
        const recorded_request *each = &both->log->requests[i];
        double end = each->start + each->duration;
        if (end >= both->plan->chosen.warmup_seconds && end <= both->plan->chosen.seconds) {
            add_measured(&times[0], each);
            if (each->operation) {
                add_measured(&times[each->operation], each);
            }
        }
    }
    json_t **sorted = allocate(operations + 1, sizeof(json_t *));
    size_t count = 0;
    for (uint32_t id = 0; id <= operations; id++) {
        if (!id || times[id].count + times[id].failed) {
            sorted[count] =
                json_pack("{ss}", "name",
                          id ? kk_service_name(model, KK_PART_OPERATION, id) : "all requests");
            record_pair(sorted[count++], both, &times[id], id ? KK_PART_OPERATION : KK_PART_TRAFFIC,
                        id ? id : both->traffic);
        }
        free(times[id].times);
    }
    qsort(sorted + 1, count - 1, sizeof(json_t *), busier_first);
    json_t *records = json_array();
    for (size_t i = 0; i < count; i++) {
        put_intervals_last(sorted[i]);
        json_array_append_new(records, sorted[i]);
    }
    free(sorted);
    free(times);
    return records;
}

static void add_row(json_t *table, const json_t *record, const struct statistic *which) {
    bool is_first = which == statistics;
    json_array_append_new(
        table,
        json_pack("[ssssss]", is_first ? record_name(record) : "",
                  is_first ? record_show(record, "requests", AS_COUNT).text : "", which->label,
                  record_show(record, path_of("measured_ms", which).text, AS_MILLISECONDS).text,
                  record_show(record, path_of("predicted_ms", which).text, AS_MILLISECONDS).text,
                  record_show(record, path_of("error", which).text, AS_GAIN).text));
}

/* One route is all of the traffic, so it is shown once. */
static size_t rows_shown(const json_t *records) {
    size_t count = json_array_size(records);
    return count == 2 ? 1 : count < MOST_SHOWN_ROUTES + 1 ? count : MOST_SHOWN_ROUTES + 1;
}

static void add_table(report *found, const json_t *records) {
    json_t *table = json_pack("[[ssssss]]", "Operation", "Requests", "Latency", "Measured",
                              "Predicted", "Error");
    for (size_t i = 0; i < rows_shown(records); i++) {
        for (size_t at = 0; at < COUNT_OF(statistics); at++) {
            if (statistics[at].label) {
                add_row(table, json_array_get(records, i), &statistics[at]);
            }
        }
    }
    json_array_append_new(found->tables, table);
}

static void add_chart(report *found, const json_t *records, const struct statistic *which) {
    char *title = formatted("Latency by operation: %s", which->label);
    bar_chart *bars = report_add_bars(found, title, AS_MILLISECONDS, BARS_PAIRED);
    for (size_t i = 0; i < rows_shown(records); i++) {
        const json_t *record = json_array_get(records, i);
        bars_add_row(bars, record_name(record));
        bars_add(bars, "measured", figure_of(record, "measured_ms", which));
        bars_add(bars, "predicted", figure_of(record, "predicted_ms", which));
    }
    free(title);
}

/* NULL if no error is known. */
static const struct statistic *worst_of(const json_t *record) {
    const struct statistic *worst = NULL;
    double largest = -1;
    for (const struct statistic *each = statistics; each < statistics + COUNT_OF(statistics);
         each++) {
        if (each->label && fabs(figure_of(record, "error", each)) > largest) {
            largest = fabs(figure_of(record, "error", each));
            worst = each;
        }
    }
    return worst;
}

static double largest_error(const json_t *record) {
    return worst_of(record) ? fabs(figure_of(record, "error", worst_of(record))) : (double)NAN;
}

static void say_error(report *found, const json_t *record) {
    double error = figure_of(record, "error", worst_of(record));
    report_say(found, "its %s is %s too %s", worst_of(record)->label,
               show(AS_SHARE, fabs(error)).text, error < 0 ? "low" : "high");
}

static bool has_a_limit(const kk_service *model) {
    bool is_limited = false;
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_POOL); id++) {
        is_limited |= isfinite(value_of(model, KK_PART_POOL, id, "workers")) ||
                      isfinite(value_of(model, KK_PART_POOL, id, "cores")) ||
                      isfinite(value_of(model, KK_PART_POOL, id, "rate"));
    }
    return is_limited;
}

/* The log is one run, so it may lie as far from the mean of the model's runs as one of them. */
static void say_why_it_is_off(report *found, const json_t *all, const comparison *both) {
    const struct statistic *worst = worst_of(all);
    double predicted = figure_of(all, "predicted_ms", worst);
    double reach =
        (record_interval_end(all, path_of("predicted_ms", worst).text, "high") - predicted) *
        sqrt((double)both->plan->chosen.runs + 1);
    if (fabs(figure_of(all, "measured_ms", worst) - predicted) < reach) {
        report_say(found, " That could be chance, as the model's own runs differ by as much; a "
                          "longer log would tell.");
    } else if (figure_of(all, "error", worst) > 0) {
        report_say(found, " Its times may include queueing, or its pools may be smaller than the "
                          "real ones.");
    } else if (!has_a_limit(both->plan->service)) {
        report_say(found,
                   " No pool has a limit: give each its real size, with --set POOL.workers=N.");
    } else {
        report_say(found, " It may lack a limit that the real service has, or its steps may be "
                          "slower under load.");
    }
}

static void say_worst_route(report *found, const json_t *records) {
    const json_t *worst = NULL;
    double largest = fmax(CLOSE_ERROR, largest_error(json_array_get(records, 0)));
    for (size_t i = 1; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (record_number(record, "requests") >= ENOUGH_TO_JUDGE &&
            largest_error(record) > largest) {
            largest = largest_error(record);
            worst = record;
        }
    }
    if (worst) {
        report_say(found, " It does worst on %s, where ", record_name(worst));
        say_error(found, worst);
        report_say(found, ".");
    }
}

static void conclude(report *found, const json_t *records, const comparison *both) {
    const json_t *all = json_array_get(records, 0);
    kk_pool_estimates whole = {0};
    kk_service_report_estimates(both->result, KK_PART_TRAFFIC, both->traffic, &whole, sizeof whole);
    double error = largest_error(all);
    if (findings_of(both->result).flags & KK_REPORT_DEADLOCK) {
        report_say(found,
                   "The model deadlocks under these arrivals; 'service run' names the pools.");
    } else if ((whole.flags & KK_STATS_CUT_SHORT) ||
               whole.backlog.mean > CLOSE_ERROR * record_number(all, "requests")) {
        report_say(found, "The model cannot keep up with these arrivals: many were still waiting "
                          "when its runs ended, and its figures are of the others alone.");
    } else if (isnan(error)) {
        report_say(found, "There is nothing to compare: no request both succeeded and took time.");
    } else if (error <= CLOSE_ERROR) {
        report_say(found, "The model is within %s of the log's mean, median and p99.",
                   show(AS_SHARE, ceil(error * 100) / 100).text);
        say_worst_route(found, records);
    } else {
        report_say(found, "The model is %s the log: ",
                   error <= FAIR_ERROR ? "only roughly like" : "far from");
        say_error(found, all);
        report_say(found, ".");
        say_why_it_is_off(found, all, both);
        say_worst_route(found, records);
    }
}

static void warn_of_failures(report *found, const json_t *all) {
    double measured = record_number(all, "measured_failed_share");
    double predicted = record_number(all, "predicted_failed_share");
    double slow = record_number(all, "slow_failures");
    if (fmax(measured, predicted) >= NOTABLE_FAILURES ||
        slow >= NOTABLE_SLOW_FAILURES * record_number(all, "requests")) {
        report_warn(
            found,
            "%s of the log's requests failed, and %s of the model's. All were replayed, but "
            "the latencies are of successes%s%s%s",
            show(AS_SHARE, measured).text, show(AS_SHARE, predicted).text,
            slow > 0 ? " and of " : " alone",
            slow > 0 ? show_counted(slow, "slow failure").text : "",
            slow > 0 ? ", which a fitted model has among its times" : "");
    }
}

void report_comparison(report *found, const comparison *both) {
    json_t *records = pair_records(both);
    json_t *operations = json_object();
    for (size_t i = 1; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        json_object_set(operations, record_name(record), record);
    }
    json_object_update(found->document, json_array_get(records, 0));
    json_object_del(found->document, "name");
    record_set(found->document, "operations", operations);
    json_array_extend(found->rows, records);
    add_table(found, records);
    for (size_t at = 0; at < COUNT_OF(statistics); at++) {
        if (statistics[at].label) {
            add_chart(found, records, &statistics[at]);
        }
    }
    warn_of_failures(found, json_array_get(records, 0));
    conclude(found, records, both);
    json_decref(records);
}
