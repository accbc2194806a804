#include "commands/service/spending.h"

#include "base/memory.h"
#include "commands/service/outcome.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_ENDPOINTS = 12,
    MOST_ITEMS = 6
};

#define SMALL_SHARE 0.005

static const struct {
    const char *key, *phrase;
    bool is_of_pool;
} ways[] = {{"queued_ms", "waiting for", true},
            {"served_ms", "served by", true},
            {"backoff_ms", "backing off from", false},
            {"joined_ms", "sharing a load of", false}};

/* Milliseconds a request, by what they are spent on. */
static json_t *spending_of(const json_t *endpoint, double *total) {
    const json_t *parts = json_object_get(endpoint, "time");
    json_t *spent = json_object();
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            const char *pool = ways[way].is_of_pool ? record_text(part, "pool") : NULL;
            char *label =
                formatted("%s %s", ways[way].phrase, pool ? pool : record_text(part, "operation"));
            double time = fmax(0, record_number(part, ways[way].key));
            json_object_set_new(spent, label,
                                json_real(time + json_number_value(json_object_get(spent, label))));
            *total += time;
            free(label);
        }
    }
    return spent;
}

static void *greatest_in(json_t *spent) {
    void *best = json_object_iter(spent);
    for (void *at = best; at; at = json_object_iter_next(spent, at)) {
        if (json_number_value(json_object_iter_value(at)) >
            json_number_value(json_object_iter_value(best))) {
            best = at;
        }
    }
    return best;
}

static void add_item(bar_chart *bars, json_t *rows, const char *endpoint, const char *label,
                     double time, double total) {
    json_t *row = json_pack("{ssss}", "name", endpoint, "on", label);
    record_set_real(row, "ms", time);
    record_set_real(row, "share", time / total);
    json_array_append_new(rows, row);
    bars_add(bars, label, time);
}

static void add_endpoint(bar_chart *bars, json_t *rows, const json_t *endpoint) {
    double total = 0;
    json_t *spent = spending_of(endpoint, &total);
    double rest = total;
    bars_add_row(bars, record_name(endpoint));
    for (size_t count = 0; count < MOST_ITEMS && rest > SMALL_SHARE * total; count++) {
        void *at = greatest_in(spent);
        double time = json_number_value(json_object_iter_value(at));
        add_item(bars, rows, count ? "" : record_name(endpoint), json_object_iter_key(at), time,
                 total);
        json_real_set(json_object_iter_value(at), 0);
        rest -= time;
    }
    if (rest > SMALL_SHARE * total) {
        add_item(bars, rows, "", "the rest", rest, total);
    }
    json_decref(spent);
}

void report_spending(report *found, const json_t *record, bool as_table) {
    static const figure figures[] = {{"on", "Where the time goes", AS_NUMBER, 0},
                                     {"ms", "Mean", AS_MILLISECONDS, 0},
                                     {"share", "Share", AS_SHARE, 0},
                                     {0}};
    json_t *endpoints =
        highest_records(record, KK_PART_OPERATION, requests_if_endpoint, MOST_ENDPOINTS);
    json_t *rows = json_array();
    if (json_array_size(endpoints)) {
        bar_chart *bars = report_add_bars(found,
                                          json_is_true(json_object_get(record, "steady"))
                                              ? "Where each endpoint's time goes"
                                              : "Where each endpoint's time went, in these runs",
                                          AS_MILLISECONDS, BARS_STACKED);
        for (size_t i = 0; i < json_array_size(endpoints); i++) {
            add_endpoint(bars, rows, json_array_get(endpoints, i));
        }
    }
    if (as_table && json_array_size(rows)) {
        report_row_each(found, "Endpoint", rows, figures);
    }
    json_decref(rows);
    json_decref(endpoints);
}
