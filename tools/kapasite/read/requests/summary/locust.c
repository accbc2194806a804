#include "read/requests/summary/locust.h"

#include "base/memory.h"
#include "read/requests/summary/curve.h"
#include "read/text/cells.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_PERCENTILES = 64,
    MOST_ENDPOINTS = 10000 /* in a table that has lost its total */
};

typedef enum locust_figure {
    FIGURE_COUNT,
    FIGURE_FAILED,
    FIGURE_MEAN,
    FIGURE_MEDIAN,
    FIGURE_LEAST,
    FIGURE_MOST,
    FIGURES
} locust_figure;

/* As each table heads them. */
static const char *const figure_names[FIGURES] = {"requestcount totalrequestcount",
                                                  "failurecount totalfailurecount",
                                                  "averageresponsetime totalaverageresponsetime",
                                                  "medianresponsetime totalmedianresponsetime",
                                                  "minresponsetime totalminresponsetime",
                                                  "maxresponsetime totalmaxresponsetime"};

typedef struct locust_table {
    row_reader *rows;
    request_sink *sink;
    size_t method, name, figures[FIGURES];
    size_t percentiles[MOST_PERCENTILES], percentile_count;
    double quantiles[MOST_PERCENTILES];
    bool is_history;
    curve whole, *endpoints;
    size_t endpoint_count, endpoint_capacity;
} locust_table;

/* Before 1.0, Locust wrote "# requests" and "# failures", ahead of any "Requests/s". */
static size_t column_of(const row_reader *rows, locust_figure figure) {
    size_t column = rows_column(rows, figure_names[figure]);
    return column != NO_COLUMN || figure > FIGURE_FAILED
               ? column
               : rows_column(rows, figure == FIGURE_COUNT ? "requests" : "failures");
}

bool is_locust_header(const row_reader *rows) {
    bool has_all = rows_column(rows, "name") != NO_COLUMN;
    for (locust_figure figure = 0; has_all && figure < FIGURES; figure++) {
        has_all = column_of(rows, figure) != NO_COLUMN;
    }
    return has_all;
}

static void read_header(locust_table *table) {
    const row_reader *rows = table->rows;
    table->method = rows_column(rows, "type method");
    table->name = rows_column(rows, "name");
    table->is_history = rows_column(rows, "usercount timestamp") != NO_COLUMN;
    for (locust_figure figure = 0; figure < FIGURES; figure++) {
        table->figures[figure] = column_of(rows, figure);
    }
    for (size_t column = 0; column < rows->width; column++) {
        double quantile = 0;
        if (table->percentile_count < MOST_PERCENTILES &&
            read_percentile(rows_cell(rows, column), &quantile) && quantile > 0.5 && quantile < 1) {
            table->quantiles[table->percentile_count] = quantile;
            table->percentiles[table->percentile_count++] = column;
        }
    }
}

static bool read_figures(const locust_table *table, double *figures, problem *why) {
    for (locust_figure figure = 0; figure < FIGURES; figure++) {
        slice cell = rows_cell(table->rows, table->figures[figure]);
        amount read = {0};
        if (!(figure <= FIGURE_FAILED ? read_tally(cell, &read.number, why)
                                      : read_amount(cell, table->rows->mark, NULL, &read, why))) {
            return false;
        }
        figures[figure] = read.number;
    }
    return true;
}

/* The percentiles are rounded to two figures, and may pass the least and the most, which are not.
 * One that is "N/A" is passed over. */
static bool read_curve(const locust_table *table, curve *shape, problem *why) {
    double figures[FIGURES];
    if (!read_figures(table, figures, why)) {
        return false;
    }
    double total = figures[FIGURE_COUNT];
    double most = fmax(figures[FIGURE_LEAST], figures[FIGURE_MOST]);
    double time = fmin(fmax(figures[FIGURE_LEAST], figures[FIGURE_MEDIAN]), most);
    curve_clear(shape);
    *shape = (curve){.total = total,
                     .mean = figures[FIGURE_MEAN],
                     .failed = total > 0 ? fmin(figures[FIGURE_FAILED] / total, 1) : 0,
                     .is_reached = true};
    bool added = curve_add(shape, figures[FIGURE_LEAST], 0, why) &&
                 curve_add(shape, time, total / 2, why) && curve_add(shape, most, total, why);
    for (size_t i = 0; added && i < table->percentile_count; i++) {
        amount read;
        problem is_absent;
        if (read_amount(rows_cell(table->rows, table->percentiles[i]), table->rows->mark, NULL,
                        &read, &is_absent)) {
            added = curve_add(shape, fmin(read.number, most), total * table->quantiles[i], why);
        }
    }
    curve_level(shape);
    return added;
}

static bool read_row(locust_table *table, problem *why) {
    const row_reader *rows = table->rows;
    slice method = rows_cell(rows, table->method);
    if (rows->cell_count < rows->header_width && rows->lines->unterminated) {
        return sink_omit(table->sink, OMIT_CUT_SHORT);
    }
    if (rows_is_total(rows) && table->name != 0) {
        return sink_omit(table->sink, OMIT_TOTAL);
    }
    if (slice_is_any(rows_cell(rows, table->name), "aggregated total") &&
        (!method.size || slice_is(method, "none"))) {
        return read_curve(table, &table->whole, why);
    }
    size_t index = table->endpoint_count++;
    if (table->is_history || index >= MOST_ENDPOINTS) {
        return true;
    }
    table->endpoints =
        reserve(table->endpoints, &table->endpoint_capacity, index + 1, sizeof(curve));
    table->endpoints[index] = (curve){0};
    return read_curve(table, &table->endpoints[index], why);
}

static size_t kept_endpoints(const locust_table *table) {
    size_t count = table->is_history ? 0 : table->endpoint_count;
    return count < MOST_ENDPOINTS ? count : MOST_ENDPOINTS;
}

/* The total's percentiles say more than the endpoints' do, unless rows have been taken out. */
static bool is_total_true(const locust_table *table) {
    double requests = 0;
    for (size_t i = 0; i < kept_endpoints(table); i++) {
        requests += table->endpoints[i].total;
    }
    bool has_all = kept_endpoints(table) == table->endpoint_count;
    return table->whole.count && (!has_all || requests == 0 || requests == table->whole.total);
}

static bool send_table(locust_table *table, problem *why) {
    curve_sender sender;
    bool sent = sender_open(&sender, table->sink, time_unit_named(slice_of("ms")), why);
    if (is_total_true(table)) {
        sent = sent && sender_send(&sender, &table->whole, why);
    } else if (kept_endpoints(table) < table->endpoint_count) {
        sent = sent && FAIL(why, "found no latencies: Locust's 'Aggregated' row is missing");
    } else {
        for (size_t i = 0; sent && i < table->endpoint_count; i++) {
            sent = sender_send(&sender, &table->endpoints[i], why);
        }
    }
    sender_close(&sender);
    return sent;
}

static void describe_table(const locust_table *table) {
    file_account *account = table->sink->account;
    account->format = table->is_history ? (file_format){"locust-history", "Locust's history"}
                                        : (file_format){"locust", "Locust's statistics"};
    account->field = formatted("response time");
    if (table->sink->hints->column) {
        account_doubt(account, "no one column holds Locust's times, so --column was not used");
    }
    if (table->is_history && table->endpoint_count) {
        account_doubt(account, "with --csv-full-history, the percentiles above the median are only "
                               "of the last ten seconds; its _stats.csv has the whole test's");
    }
}

bool read_locust(row_reader *rows, request_sink *sink, problem *why) {
    locust_table table = {.rows = rows, .sink = sink};
    read_result result = READ_OK;
    bool read = true;
    read_header(&table);
    rows_keep_header(rows);
    rows_learn_mark(rows, table.figures[FIGURE_MEAN]);
    lines_stream(rows->lines);
    while (read && (result = rows_next(rows, why)) == READ_OK) {
        read = read_row(&table, why) || lines_blame(rows->lines, why);
    }
    describe_table(&table);
    read = read && result == READ_END &&
           (send_table(&table, why) || FAIL_AT(why, "%s", rows->lines->name));
    for (size_t i = 0; i < kept_endpoints(&table); i++) {
        curve_clear(&table.endpoints[i]);
    }
    free(table.endpoints);
    curve_clear(&table.whole);
    return read;
}
