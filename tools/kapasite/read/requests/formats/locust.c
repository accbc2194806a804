/* Locust's two tables. Each row of _stats.csv sums up an endpoint, and each row of
 * _stats_history.csv sums up the test so far, so the last "Aggregated" row has it all. */
#include "base/memory.h"
#include "read/requests/format.h"
#include "read/requests/histogram.h"

#include <math.h>
#include <stdlib.h>

enum {
    COUNT,
    FAILED,
    MEAN,
    MEDIAN,
    LEAST,
    MOST,
    FIGURES,
    MOST_PERCENTILES = 64,
    MOST_ENDPOINTS = 10000 /* in a table that has lost its total */
};

/* As each table heads them. Before 1.0, Locust wrote "# requests" and "# failures". */
static const char *const figure_names[FIGURES][2] = {
    {"requestcount totalrequestcount", "requests"},
    {"failurecount totalfailurecount", "failures"},
    {"averageresponsetime totalaverageresponsetime"},
    {"medianresponsetime totalmedianresponsetime"},
    {"minresponsetime totalminresponsetime"},
    {"maxresponsetime totalmaxresponsetime"}};

typedef struct locust_table {
    row_reader *rows;
    size_t method, name, figures[FIGURES];
    size_t percentiles[MOST_PERCENTILES], percentile_count;
    double quantiles[MOST_PERCENTILES];
    bool is_history;
    histogram whole, endpoints[MOST_ENDPOINTS];
    size_t endpoint_count;
    double endpoint_requests;
} locust_table;

static size_t column_of(const row_reader *rows, size_t figure) {
    size_t column = rows_column(rows, figure_names[figure][0]);
    return column != NO_COLUMN ? column : rows_column(rows, figure_names[figure][1]);
}

/* The history's "Requests/s" is also a rate over time, which is read as any other table's is. */
static bool is_header(const row_reader *rows, const file_hints *hints) {
    bool has_all = wants_durations(hints) && rows_column(rows, "name") != NO_COLUMN;
    for (size_t figure = 0; has_all && figure < FIGURES; figure++) {
        has_all = column_of(rows, figure) != NO_COLUMN;
    }
    return has_all;
}

static void read_header(locust_table *table, row_reader *rows) {
    table->rows = rows;
    table->method = rows_column(rows, "type method");
    table->name = rows_column(rows, "name");
    table->is_history = rows_column(rows, "usercount timestamp") != NO_COLUMN;
    for (size_t figure = 0; figure < FIGURES; figure++) {
        table->figures[figure] = column_of(rows, figure);
    }
    for (size_t column = 0; column < rows->width && table->percentile_count < MOST_PERCENTILES;
         column++) {
        double *quantile = &table->quantiles[table->percentile_count];
        if (read_percentile(rows_cell(rows, column), quantile) && *quantile > 0.5 &&
            *quantile < 1) {
            table->percentiles[table->percentile_count++] = column;
        }
    }
    rows_keep_header(rows);
    rows_learn_mark(rows, table->figures[MEAN]);
}

/* The percentiles are rounded to two figures, and may pass the least and the most, which are not.
 * One that is "N/A" is passed over. */
static bool read_histogram(const locust_table *table, histogram *shape, problem *why) {
    const row_reader *rows = table->rows;
    amount figures[FIGURES];
    for (size_t i = 0; i < FIGURES; i++) {
        slice cell = rows_cell(rows, table->figures[i]);
        if (!(i <= FAILED ? read_tally(cell, &figures[i].number, why)
                          : read_amount(cell, rows->mark, NULL, &figures[i], why))) {
            return false;
        }
    }
    double most = fmax(figures[LEAST].number, figures[MOST].number);
    histogram_clear(shape);
    shape->mean = figures[MEAN].number;
    histogram_add(shape, figures[LEAST].number, 0, why);
    histogram_add(shape, fmin(figures[MEDIAN].number, most), 0.5, why);
    histogram_add(shape, most, 1, why);
    for (size_t i = 0; i < table->percentile_count; i++) {
        amount time;
        if (read_amount(rows_cell(rows, table->percentiles[i]), rows->mark, NULL, &time, why)) {
            histogram_add(shape, fmin(time.number, most), table->quantiles[i], why);
        }
    }
    histogram_count(shape, figures[COUNT].number, figures[FAILED].number);
    return true;
}

static bool read_row(locust_table *table, request_sink *sink, problem *why) {
    const row_reader *rows = table->rows;
    slice method = rows_cell(rows, table->method);
    if (rows->cell_count < rows->header_width && rows->lines->unterminated) {
        return sink_omit(sink, OMIT_CUT_SHORT);
    }
    if (rows_is_total(rows) && table->name != 0) {
        return sink_omit(sink, OMIT_TOTAL);
    }
    double count = 0;
    bool is_sum = read_tally(rows_cell(rows, table->figures[COUNT]), &count, why) &&
                  table->endpoint_count > 1 && count == table->endpoint_requests;
    if ((is_sum || slice_is_any(rows_cell(rows, table->name), "aggregated total")) &&
        (!method.size || slice_is(method, "none"))) {
        return read_histogram(table, &table->whole, why);
    }
    size_t index = table->endpoint_count++;
    if (table->is_history || index >= MOST_ENDPOINTS) {
        return true;
    }
    bool is_read = read_histogram(table, &table->endpoints[index], why);
    table->endpoint_requests += table->endpoints[index].total;
    return is_read;
}

/* The total's percentiles say more than the endpoints' do, unless rows have been taken out. */
static bool send_table(locust_table *table, request_sink *sink, problem *why) {
    histogram_sender sender = {sink, .unit.usual = time_unit_named(slice_of("ms"))};
    bool has_each = table->endpoint_requests > 0 && table->endpoint_count <= MOST_ENDPOINTS;
    bool is_sent = true;
    if (table->whole.count && (!has_each || table->endpoint_requests == table->whole.total)) {
        is_sent = sender_send(&sender, &table->whole, why);
    } else if (!has_each && table->endpoint_count) {
        is_sent = FAIL(why, "found no latencies: Locust's 'Aggregated' row is missing");
    } else {
        for (size_t i = 0; is_sent && i < table->endpoint_count; i++) {
            is_sent = sender_send(&sender, &table->endpoints[i], why);
        }
    }
    sender_close(&sender);
    if (table->is_history && table->endpoint_count) {
        account_doubt(sink->account,
                      "with --csv-full-history, the percentiles above the median are only "
                      "of the last ten seconds; its _stats.csv has the whole test's");
    }
    return is_sent;
}

static bool read_locust(row_reader *rows, request_sink *sink, problem *why) {
    locust_table *table = allocate(1, sizeof *table);
    const char *wanted = sink->hints->column;
    bool wants_times = wanted && meaning_of(slice_of(wanted)).role == ROLE_DURATION;
    read_header(table, rows);
    sink->account->field = formatted("response time");
    bool is_read = sink_begin(sink, locust_formats[table->is_history].label,
                              TAKES_UNIT | TAKES_DECIMAL | (wants_times ? TAKES_COLUMN : 0), why);
    read_result result = READ_OK;
    lines_stream(rows->lines);
    while (is_read && (result = rows_next(rows, why)) == READ_OK) {
        is_read = read_row(table, sink, why) || lines_blame(rows->lines, why);
    }
    is_read = is_read && result == READ_END && send_table(table, sink, why);
    for (size_t i = 0; i < table->endpoint_count && i < MOST_ENDPOINTS; i++) {
        histogram_clear(&table->endpoints[i]);
    }
    histogram_clear(&table->whole);
    free(table);
    return is_read;
}

const request_format locust_formats[] = {
    {{"locust", "Locust's statistics"}, .is_header = is_header, .read_table = read_locust},
    {{"locust-history", "Locust's history"},
     .signs = "User_Count Requests/s Total_Request_Count",
     .names = {[ROLE_KIND] = "Name"},
     .kinds = "Aggregated"},
    {{"locust-report", "Locust's report"},
     .mark = "Response time percentiles (approximated)",
     .cure = "run it with --csv PREFIX"},
    {.label = {0}},
};
