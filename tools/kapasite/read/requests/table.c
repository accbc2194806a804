#include "read/requests/table.h"

#include "read/requests/jmeter.h"
#include "read/requests/layout.h"
#include "read/requests/logs/formats.h"
#include "read/text/cells.h"

#include <math.h>

typedef struct table_reader {
    row_reader rows;
    request_sink *sink;
    table_layout layout;
    jmeter_rows jmeter;
    const char *metric; /* k6's */
    const unit *bare;
    bool is_mark_known;   /* from the user, or from a number that proves it */
    double largest_whole; /* of the durations that have no mark at all */
} table_reader;

static fields fields_of_row(const table_reader *reader) {
    fields row = {0};
    for (role each = ROLE_DURATION; each < ROLES; each++) {
        if (reader->layout.columns[each] != NO_COLUMN) {
            row.of[each] = rows_cell(&reader->rows, reader->layout.columns[each]);
        }
    }
    row.of[ROLE_NAME] = row.of[ROLE_NAME].data ? row.of[ROLE_NAME] : slice_of("");
    return row;
}

static double whole_value(slice cell) {
    double value = 0;
    return is_whole_number(cell) && take_number(&cell, MARK_POINT, &value) == NUMBER_OK ? value : 0;
}

/* Learns from the first rows what no single row shows. */
static void look_over_rows(table_reader *reader) {
    row_reader *rows = &reader->rows;
    table_layout *layout = &reader->layout;
    line_position start = rows->lines->position;
    problem met_again_later;
    size_t count = 0;
    size_t transactions = 0;
    size_t in_sequence = 0;
    double first_count = 0;
    for (; rows_next(rows, &met_again_later) == READ_OK; count++) {
        fields row = fields_of_row(reader);
        double weight = whole_value(row.of[ROLE_COUNT]);
        first_count = count ? first_count : weight;
        in_sequence += first_count <= 1 && weight == first_count + (double)count;
        transactions += is_transaction(&row) || rows->lines->unterminated;
        reader->largest_whole = fmax(reader->largest_whole, whole_value(row.of[ROLE_DURATION]));
        reader->jmeter.has_only_transactions |= is_transaction(&row);
    }
    lines_seek(rows->lines, start);
    reader->jmeter.has_only_transactions &= transactions == count;
    /* A column such as "n" that goes 1, 2, 3 numbers the rows. */
    if (!reader->sink->hints->count_column && in_sequence == count &&
        count >= (layout->is_sure_count ? 8 : 2)) {
        if (layout->columns[ROLE_COUNT] != 0 && layout->columns[ROLE_COUNT] != NO_COLUMN) {
            account_doubt(
                reader->sink->account,
                "took column %zu to number the rows; if it counts requests, add --count-column %zu",
                layout->columns[ROLE_COUNT] + 1, layout->columns[ROLE_COUNT] + 1);
        }
        layout->columns[ROLE_COUNT] = NO_COLUMN;
    }
}

/* Whatever the other column is called, times that only rise beside whole numbers look like a
 * histogram. */
static void doubt_tally(table_reader *reader) {
    row_reader *rows = &reader->rows;
    const size_t *columns = reader->layout.columns;
    size_t other = 1 - columns[ROLE_DURATION];
    bool is_like = reader->layout.width == 2 && other < 2 && !reader->sink->hints->count_column &&
                   reader->sink->account->doubt_count == 0;
    for (role each = ROLE_UPSTREAM; each < ROLES; each++) {
        is_like &= columns[each] == NO_COLUMN;
    }
    line_position start = rows->lines->position;
    problem met_again_later;
    amount latest = {-1, NULL};
    bool is_numbering = true;
    for (uint32_t row = 1; is_like && rows_next(rows, &met_again_later) == READ_OK; row++) {
        double before = latest.number;
        slice count = rows_cell(rows, other);
        is_like = read_time_amount(rows_cell(rows, columns[ROLE_DURATION]), rows->mark, &latest,
                                   &met_again_later) &&
                  latest.number > before && is_whole_number(count);
        is_numbering &= whole_value(count) == row || whole_value(count) == row - 1;
    }
    lines_seek(rows->lines, start);
    if (is_like && !is_numbering) {
        account_doubt(reader->sink->account,
                      "took each row for one request; if column %zu counts a row's requests, add "
                      "--count-column %zu",
                      other + 1, other + 1);
    }
}

/* psql ends a table with "(12 rows)". */
static bool is_comment(const row_reader *rows) {
    slice first = rows_cell(rows, 0);
    return slice_is(first, "#") || slice_skip(&first, "# ") ||
           (slice_skip(&first, "(") &&
            slice_is_any(slice_trimmed(slice_after(first, leading_digits(first))), "rows) row)"));
}

/* Whether the row stops in or before its duration, where other rows go on. A person may leave out
 * a row's last cells, but a tool does so only when it is stopped. */
static bool is_cut_short(const table_reader *reader) {
    const row_reader *rows = &reader->rows;
    size_t duration = reader->layout.columns[ROLE_DURATION];
    bool is_tools = reader->layout.tool != &plain_table;
    if (duration == NO_COLUMN || rows->cell_count >= reader->layout.width) {
        return false;
    }
    return is_tools ? rows->lines->unterminated || rows->cell_count <= duration + 1
                    : rows->lines->unterminated && rows->cell_count <= duration + 1;
}

/* 1.172 among whole numbers such as 980 is a spreadsheet's 1172, or else a very short time. */
static bool choose_mark(table_reader *reader, slice cell, decimal_mark *mark, problem *why) {
    *mark = reader->rows.mark;
    if (reader->is_mark_known) {
        return true;
    }
    size_t head = leading_digits(cell);
    if (head == cell.size) {
        reader->largest_whole = fmax(reader->largest_whole, whole_value(cell));
        return true;
    }
    bool is_dotted = cell.data[head] == '.';
    if (mark_shown_by(cell) || head == 0 || cell.size != head + 4 ||
        !(is_dotted || cell.data[head] == ',') || !is_whole_number(slice_after(cell, head + 1))) {
        reader->is_mark_known = mark_shown_by(cell) == MARK_POINT && *mark == MARK_UNKNOWN;
        return true;
    }
    bool is_jmeter = reader->layout.tool->quirk == QUIRK_JMETER;
    if (is_jmeter && reader->largest_whole > 0) {
        *mark = is_dotted ? MARK_COMMA : MARK_POINT; /* JMeter writes no fractions */
    } else if (is_jmeter || reader->largest_whole >= 100) {
        return FAIL(why,
                    "the mark in '%.*s' may be for thousands or for decimals; add --decimal %s for "
                    "thousands, or --decimal %s",
                    EXCERPT(cell), is_dotted ? "comma" : "point", is_dotted ? "point" : "comma");
    }
    return true;
}

static bool read_duration(table_reader *reader, slice cell, double *seconds, problem *why) {
    file_account *account = reader->sink->account;
    decimal_mark mark = MARK_UNKNOWN;
    amount duration;
    if (!choose_mark(reader, cell, &mark, why) ||
        !(read_time_amount(cell, mark, &duration, why) || read_stopwatch(cell, &duration))) {
        return false;
    }
    const unit *given = duration.unit ? duration.unit : reader->bare;
    if (!given) {
        return FAIL(why, "nothing says what unit '%.*s' is in; add --unit ms (or s, us, ns)%s",
                    EXCERPT(cell),
                    reader->rows.width > 1 ? ", or --column if it is no duration" : "");
    }
    account->unit = reader->sink->sent ? account->unit : given;
    *seconds = duration.number * given->size;
    return *seconds <= MOST_DURATION ||
           FAIL(why, "%.*s %s is too long to be a latency; check --column and --unit",
                EXCERPT(cell), duration.unit ? "" : given->symbol);
}

static bool read_request(table_reader *reader, const fields *row, problem *why) {
    request found = blank_request();
    slice cell = row->of[ROLE_DURATION];
    omission reason = OMIT_NOT_REQUEST;
    if (!is_untimed(cell) && !read_duration(reader, cell, &found.duration, why)) {
        return false;
    }
    if (reader->layout.tool->quirk == QUIRK_JMETER &&
        !is_jmeter_request(&reader->jmeter, row, found.duration, &reason)) {
        return sink_omit(reader->sink, reason);
    }
    return send_fields(reader->sink, row, &reader->layout.rules, &found, why);
}

static bool read_row(table_reader *reader, problem *why) {
    request_sink *sink = reader->sink;
    fields row = fields_of_row(reader);
    if (is_comment(&reader->rows)) {
        return true;
    }
    if (rows_is_total(&reader->rows)) {
        return sink_omit(sink, OMIT_TOTAL);
    }
    if (is_cut_short(reader)) {
        return sink_omit(sink, OMIT_CUT_SHORT);
    }
    if (reader->metric && !slice_is(row.of[ROLE_KIND], reader->metric)) {
        return omit_k6_metric(sink, row.of[ROLE_KIND]);
    }
    if (!sink->sent && row.of[ROLE_DURATION].size && time_unit_named(row.of[ROLE_DURATION])) {
        reader->bare =
            account_choose_unit(sink->account, sink->hints, time_unit_named(row.of[ROLE_DURATION]));
        return true;
    }
    return read_request(reader, &row, why) || lines_blame(reader->rows.lines, why);
}

static void choose_metric(table_reader *reader) {
    const char *wanted = reader->sink->hints->column;
    bool is_metric = wanted && numbered_column(wanted) == NO_COLUMN &&
                     !slice_is(slice_of(wanted), reader->sink->account->field);
    reader->metric = k6_metric(lines_peek(reader->rows.lines), is_metric ? wanted : NULL);
    if (slice_has(slice_of(reader->metric), "grpc")) {
        reader->layout.rules.codes = CODES_GRPC;
    }
}

static void prepare_interval(table_reader *reader) {
    file_account *account = reader->sink->account;
    const unit **units = reader->layout.rules.units;
    units[ROLE_STAMP] = units[ROLE_STAMP] ? units[ROLE_STAMP] : reader->bare;
    units[ROLE_END] = units[ROLE_END] ? units[ROLE_END] : reader->bare;
    account->field = formatted("end - start");
    account->unit = units[ROLE_END] ? units[ROLE_END] : time_unit_named(slice_of("s"));
}

static void prepare(table_reader *reader) {
    file_account *account = reader->sink->account;
    const table_layout *layout = &reader->layout;
    size_t duration = layout->columns[ROLE_DURATION];
    rows_learn_mark(&reader->rows, duration);
    reader->is_mark_known = reader->rows.mark == MARK_POINT || reader->rows.mark == MARK_COMMA;
    reader->bare =
        account_choose_unit(account, reader->sink->hints, layout->rules.units[ROLE_DURATION]);
    doubt_tally(reader);
    look_over_rows(reader);
    account->format = layout->tool->format;
    account->is_summary = layout->columns[ROLE_COUNT] != NO_COLUMN;
    if (!account->field && duration != NO_COLUMN) {
        account->field = formatted("%zu", duration + 1);
    }
    if (layout->columns[ROLE_END] != NO_COLUMN) {
        prepare_interval(reader);
    }
    if (layout->tool->doubt) {
        account_doubt(account, "%s", layout->tool->doubt);
    }
    if (layout->tool->quirk == QUIRK_K6 && account->field) {
        choose_metric(reader);
    }
}

static bool read_rows(table_reader *reader, problem *why) {
    read_result result = READ_OK;
    prepare(reader);
    lines_stream(reader->rows.lines);
    while ((result = rows_next(&reader->rows, why)) == READ_OK) {
        if (!read_row(reader, why)) {
            return false;
        }
    }
    if (reader->metric && !reader->sink->sent && result == READ_END &&
        !reader->sink->account->left_out[OMIT_NOT_CONNECTED]) {
        return FAIL(why, "%s: found no latencies: no metric is %s", reader->rows.lines->name,
                    reader->metric);
    }
    return result == READ_END ||
           (reader->rows.ends_in_last_quote && sink_omit(reader->sink, OMIT_CUT_SHORT));
}

bool read_table(line_reader *lines, request_sink *sink, problem *why) {
    table_reader reader = {.sink = sink};
    rows_open(&reader.rows, lines, sink->hints->mark);
    bool read =
        find_table_layout(&reader.rows, sink, &reader.layout, why) && read_rows(&reader, why);
    rows_close(&reader.rows);
    return read;
}
