#include "commands/service/tables.h"

#include "base/memory.h"
#include "commands/service/outcome.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CHANGES_SHOWN = 12,
    MOST_ENDPOINTS = 12,
    MOST_ITEMS = 6
};

#define SMALL_SHARE 0.005

static const figure traffic_figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"failed_share", "Failed", AS_SHARE, 0},
    {"retries_per_s", "Retries", AS_RATE, FIGURE_UNLESS_ZERO},
    {"latency_ms.mean", "Mean", AS_MILLISECONDS, 0},
    {"latency_ms.p50", "p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
    {0},
};

static const figure operation_figures[] = {
    {"attempts_per_s", "Calls", AS_RATE, 0},
    {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"timed_out_share", "Timed out", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"queue_wait_ms.mean", "Wait", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
    {"latency_ms.p50", "p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
    {0},
};

static const figure pool_figures[] = {
    {"size", "Size", AS_COUNT, 0},
    {"peak_load", "Load", AS_SHARE, 0},
    {"worker_utilization", "Held", AS_SHARE, 0},
    {"core_utilization", "Cores", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"queued.mean", "Queued", AS_NUMBER, 0},
    {"queue_wait_ms.p99", "p99 wait", AS_MILLISECONDS, 0},
    {"rejected_share", "Rejected", AS_SHARE, FIGURE_UNLESS_ZERO},
    {0},
};

static const figure fleet_figures[] = {
    {"replicas_mean", "Mean", AS_NUMBER, 0},
    {"replicas_peak", "Peak", AS_NUMBER, 0},
    {"throttled_share", "Throttled", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"cost_per_month", "Cost a month", AS_NUMBER, FIGURE_UNLESS_ZERO},
    {0},
};

static const figure cache_figures[] = {
    {"gets_per_s", "Reads", AS_RATE, 0},
    {"hit_share", "Hits", AS_SHARE, 0},
    {"misses_per_s", "Misses", AS_RATE, 0},
    {"loads_per_s", "Loads", AS_RATE, 0},
    {"evictions_per_s", "Evictions", AS_RATE, FIGURE_UNLESS_ZERO},
    {"entries", "Entries", AS_COUNT, 0},
    {0},
};

void describe_changes(report *found, const kk_service *model) {
    char *line = NULL;
    uint32_t count = kk_service_count(model, KK_PART_CHANGE);
    for (uint32_t id = 1; id <= count && id <= MOST_CHANGES_SHOWN; id++) {
        kk_service_change change = change_of(model, id);
        char *words = change_in_words(model, &change);
        append(&line, "%s%s %s %s", line ? "; " : "", words, change.until ? "from" : "at",
               show(AS_SECONDS, (double)change.time / second_of(model)).text);
        if (change.until) {
            append(&line, " for %s",
                   show(AS_SECONDS, (double)(change.until - change.time) / second_of(model)).text);
        }
        free(words);
    }
    if (count > MOST_CHANGES_SHOWN) {
        append(&line, "; and %u more", count - MOST_CHANGES_SHOWN);
    }
    if (line) {
        report_fact(found, "Changes", "%s", line);
    }
    free(line);
}

static void add_table(report *found, const scenario *one, enum kk_part kind, const char *corner,
                      const figure *figures) {
    json_t *records = json_array();
    for (const part *each = one->parts[kind] + 1; each <= one->parts[kind] + one->counts[kind];
         each++) {
        json_t *record = part_record(one, kind, each);
        record_set(record, "size", json_string(show_workers(each).text));
        if (each->is_background) {
            record_set(record, "timed_out_share", json_null());
        }
        json_array_append_new(records, record);
    }
    if (one->counts[kind]) {
        report_row_each(found, corner, records, figures);
    }
    json_decref(records);
}

static bool has_fleet(const scenario *one) {
    bool is_so = figure_of(one, KK_PART_SERVICE, 0, KK_FIGURE_COST_PER_MONTH) > 0;
    for (uint32_t id = 1; id <= one->counts[KK_PART_POOL]; id++) {
        is_so = is_so || figure_of(one, KK_PART_POOL, id, KK_FIGURE_THROTTLED_SHARE) > 0 ||
                figure_of(one, KK_PART_POOL, id, KK_FIGURE_REPLICAS_PEAK) >
                    figure_of(one, KK_PART_POOL, id, KK_FIGURE_REPLICAS_MEAN) * (1 + 1e-6);
    }
    return is_so;
}

/* Time goes in waiting for a pool or being served by it, in backing off, or in sharing a load. */
typedef struct expense {
    const char *phrase, *name;
    double turns;
} expense;

static int by_time(const void *one, const void *other) {
    const expense *first = one, *second = other;
    if (first->turns != second->turns) {
        return first->turns < second->turns ? 1 : -1;
    }
    return first->name && second->name ? strcmp(first->name, second->name) : 0;
}

/* The greatest first. There are four places for each pool, and then for each operation. */
static expense *expenses_of(const scenario *one, const part *endpoint, double *total) {
    static const char *const phrases[] = {"waiting for", "served by", "backing off from",
                                          "sharing a load of"};
    size_t count = COUNT_OF(phrases) *
                   ((size_t)one->counts[KK_PART_POOL] + one->counts[KK_PART_OPERATION] + 1);
    expense *all = allocate(count, sizeof *all);
    kk_time_part spent;
    for (uint64_t i = 0; kk_service_report_time_part(one->result, endpoint->id, i, &spent,
                                                     sizeof spent) == KAPASITE_OK;
         i++) {
        const double turns[] = {spent.queued, spent.served, spent.backoff, spent.joined};
        for (size_t way = 0; way < COUNT_OF(phrases); way++) {
            bool is_of_pool = way < 2 && spent.pool;
            const part *at = is_of_pool ? &one->parts[KK_PART_POOL][spent.pool]
                                        : &one->parts[KK_PART_OPERATION][spent.operation];
            expense *each =
                &all[COUNT_OF(phrases) * (at->id + (is_of_pool ? 0 : one->counts[KK_PART_POOL])) +
                     way];
            *each = (expense){phrases[way], at->name, each->turns + fmax(turns[way], 0)};
            *total += fmax(turns[way], 0);
        }
    }
    qsort(all, count, sizeof *all, by_time);
    return all;
}

static void add_spending(const scenario *one, const part *endpoint, bar_chart *bars, json_t *rows) {
    double total = 0;
    expense *all = expenses_of(one, endpoint, &total);
    double rest = total;
    bars_add_row(bars, endpoint->name);
    for (size_t i = 0; i <= MOST_ITEMS && rest > SMALL_SHARE * total; i++) {
        double turns = i < MOST_ITEMS ? all[i].turns : rest;
        char *label =
            i < MOST_ITEMS ? formatted("%s %s", all[i].phrase, all[i].name) : formatted("the rest");
        json_t *row = json_pack("{ssss}", "name", i ? "" : endpoint->name, "on", label);
        record_set_real(row, "s", seconds_in(one, turns));
        record_set_real(row, "share", turns / total);
        json_array_append_new(rows, row);
        bars_add(bars, label, 1000 * seconds_in(one, turns));
        free(label);
        rest -= turns;
    }
    free(all);
}

static void report_spending(report *found, const scenario *one, bool as_table) {
    static const figure figures[] = {{"on", "Where the time goes", AS_NUMBER, 0},
                                     {"s", "Mean", AS_SECONDS, 0},
                                     {"share", "Share", AS_SHARE, 0},
                                     {0}};
    const part *endpoints[MOST_ENDPOINTS];
    size_t count =
        highest_parts(one, KK_PART_OPERATION, requests_if_endpoint, endpoints, MOST_ENDPOINTS);
    if (count == 0) {
        return;
    }
    json_t *rows = json_array();
    bar_chart *bars =
        report_add_bars(found,
                        is_steady(one) ? "Where each endpoint's time goes"
                                       : "Where each endpoint's time went, in these runs",
                        AS_MILLISECONDS, BARS_STACKED);
    for (size_t i = 0; i < count; i++) {
        add_spending(one, endpoints[i], bars, rows);
    }
    if (as_table && json_array_size(rows)) {
        report_row_each(found, "Endpoint", rows, figures);
    }
    json_decref(rows);
}

void report_parts(report *found, const scenario *one, bool with_spending) {
    if (has_figures(one)) {
        add_table(found, one, KK_PART_TRAFFIC, "Traffic", traffic_figures);
        add_table(found, one, KK_PART_OPERATION, "Operation", operation_figures);
    }
    add_table(found, one, KK_PART_POOL, "Pool", pool_figures);
    if (has_fleet(one)) {
        add_table(found, one, KK_PART_POOL, "Replicas", fleet_figures);
    }
    add_table(found, one, KK_PART_CACHE, "Cache", cache_figures);
    report_spending(found, one, with_spending);
}
