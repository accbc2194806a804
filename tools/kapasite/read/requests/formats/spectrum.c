/* A table with a row for each point of a distribution: HdrHistogram's percentile output, as wrk2
 * and vegeta also write it; a percentile beside a time; or a bucket's bounds beside a count. */
#include "base/memory.h"
#include "read/requests/format.h"
#include "read/requests/histogram.h"

#include <math.h>
#include <stdlib.h>

typedef enum spectrum_kind {
    SPECTRUM_NONE,
    SPECTRUM_HDR,
    SPECTRUM_PERCENTILES,
    SPECTRUM_BUCKETS
} spectrum_kind;

typedef struct spectrum {
    spectrum_kind kind;
    size_t time, percentile, count, low; /* columns */
    bool may_accumulate;                 /* each count may include those before it */
    const unit *bare;
    histogram shape;
    double last_quantile;
} spectrum;

/* "10-20", "10ms..20ms", "<10" or "1000+", with "0" or "inf" for an end that is not given. */
static bool split_range(slice cell, slice *low, slice *high) {
    static const char *const dashes[] = {"..", "\xe2\x80\x93", " to ", "-"};
    *low = slice_of("0");
    *high = slice_of("inf");
    if (slice_skip(&cell, "<=") || slice_skip(&cell, "<")) {
        *high = slice_trimmed(cell);
    } else if (slice_skip(&cell, ">=") || slice_skip(&cell, ">")) {
        *low = cell;
    } else if (cell.size > 1 && cell.data[cell.size - 1] == '+') {
        *low = (slice){cell.data, cell.size - 1};
    } else {
        size_t dash = 0;
        while (dash < COUNT_OF(dashes) && !slice_split(cell, dashes[dash], low, high)) {
            dash++;
        }
        return !looks_numeric(cell) && looks_numeric(*low) && looks_numeric(*high);
    }
    return looks_numeric(*low) && (looks_numeric(*high) || slice_is(*high, "inf"));
}

/* Whether the line under a header of two columns starts or ends with a range. */
static bool has_ranges(const row_reader *header) {
    line_position start = header->lines->position;
    row_reader below;
    slice ends[2];
    problem met_again_later;
    rows_open(&below, header->lines, header->mark);
    rows_use_separator(&below, header->separator);
    bool found = rows_next(&below, &met_again_later) == READ_OK &&
                 (split_range(rows_cell(&below, 0), &ends[0], &ends[1]) ||
                  split_range(rows_cell(&below, 1), &ends[0], &ends[1]));
    rows_close(&below);
    lines_seek(header->lines, start);
    return found;
}

static spectrum spectrum_of(const row_reader *rows) {
    spectrum found = {
        .time = rows_column(rows, "value"),
        .percentile = rows_column(rows, "percentile quantile percentageserved"),
        .count = rows_column(rows, "totalcount"),
        .low = rows_column(rows, "from low lower lowerbound bucketstart binstart gt ge")};
    if (found.time != NO_COLUMN && found.percentile != NO_COLUMN && found.count != NO_COLUMN) {
        found.kind = SPECTRUM_HDR;
    } else if (rows->width == 2 && found.percentile != NO_COLUMN) {
        found.time = 1 - found.percentile;
        found.kind = SPECTRUM_PERCENTILES;
    } else if (rows->width <= 3) {
        found.time = rows_column(rows, "le lt to upto high upper upperbound bucketend binend");
        found.count = rows_column(rows, "count cumulativecount requests frequency n value");
        if (rows->width == 2 && found.count != NO_COLUMN &&
            (rows_column(rows, "cumulativecount") != NO_COLUMN || has_ranges(rows))) {
            found.time = 1 - found.count;
        }
        found.may_accumulate = rows_column(rows, "le cumulativecount") != NO_COLUMN;
        bool has_all = found.time != NO_COLUMN && found.count != NO_COLUMN &&
                       (rows->width == 2 || found.low != NO_COLUMN);
        found.kind = has_all ? SPECTRUM_BUCKETS : SPECTRUM_NONE;
    }
    return found;
}

static bool is_header(const row_reader *rows, const file_hints *hints) {
    spectrum_kind kind = spectrum_of(rows).kind;
    return kind == SPECTRUM_HDR || (kind != SPECTRUM_NONE && !hints->count_column);
}

/* In the table's unit, which is that of its first time where nothing else gives one. */
static bool read_time(spectrum *table, slice cell, decimal_mark mark, double *time, problem *why) {
    amount read = {(double)INFINITY, NULL};
    if (!slice_is_any(cell, "+inf inf infinity") && !read_time_amount(cell, mark, &read, why)) {
        return false;
    }
    table->bare = table->bare || table->shape.count ? table->bare : read.unit;
    *time = read.number * (read.unit && table->bare ? read.unit->size / table->bare->size : 1);
    return true;
}

/* A bare number, such as 50 or 0.5, is scaled once all have been seen. */
static bool add_percentile(spectrum *table, const row_reader *rows, double time, problem *why) {
    slice cell = rows_cell(rows, table->percentile);
    amount bare = {0};
    if (slice_is_any(cell, "mean avg average")) {
        table->shape.mean = time;
        return true;
    }
    if (read_percentile(cell, &bare.number)) {
        bare.number *= 100;
        table->shape.total = 100;
    } else if (labels_a_statistic(cell)) {
        return true;
    } else if (!read_amount(cell, MARK_PROBABLY_COMMA, NULL, &bare, why) || bare.number > 100) {
        return FAIL(why, "'%.*s' is not a percentile", EXCERPT(cell));
    }
    table->shape.total = fmax(table->shape.total, bare.number > 1 ? 100 : 1);
    return histogram_add(&table->shape, time, bare.number, why);
}

static bool add_bucket(spectrum *table, const row_reader *rows, problem *why) {
    slice low;
    slice high;
    double count = 0;
    double time = 0;
    if (!split_range(rows_cell(rows, table->time), &low, &high)) {
        low = rows_cell(rows, table->low);
        high = rows_cell(rows, table->time);
    }
    return read_tally(rows_cell(rows, table->count), &count, why) &&
           read_time(table, high, rows->mark, &time, why) &&
           histogram_add(&table->shape, time, count, why) &&
           (!low.size || (read_time(table, low, rows->mark, &time, why) &&
                          histogram_add(&table->shape, time, 0, why)));
}

static bool add_row(spectrum *table, const row_reader *rows, problem *why) {
    double time = 0;
    amount quantile;
    if (table->kind == SPECTRUM_BUCKETS) {
        return add_bucket(table, rows, why);
    }
    if (!read_time(table, rows_cell(rows, table->time), rows->mark, &time, why)) {
        return false;
    }
    if (table->kind == SPECTRUM_PERCENTILES) {
        return add_percentile(table, rows, time, why);
    }
    if (!read_amount(rows_cell(rows, table->percentile), rows->mark, NULL, &quantile, why)) {
        return false;
    }
    table->last_quantile = quantile.number;
    return (quantile.number > 0 || histogram_add(&table->shape, time, 0, why)) &&
           add_bucket(table, rows, why);
}

/* "#[Mean    =       33.017, StdDeviation   =       44.720]" */
static void read_footer(spectrum *table, slice line) {
    slice label;
    slice value;
    amount mean;
    problem is_not_there;
    if (slice_split(line, "#[Mean", &label, &line) && slice_split(line, "=", &label, &line) &&
        slice_split(line, ", ", &value, &line) &&
        read_amount(value, MARK_PROBABLY_COMMA, NULL, &mean, &is_not_there)) {
        table->shape.mean = mean.number;
    }
}

/* What follows HdrHistogram's last row is its footer, and perhaps more of a tool's report. */
static bool read_rest(spectrum *table, line_reader *lines, file_account *account, problem *why) {
    slice line;
    read_result result = READ_OK;
    bool is_first = true;
    while ((result = lines_next(lines, &line, why)) == READ_OK) {
        if (slice_has(line, "TotalCount")) {
            account_doubt(account, "it has more than one table, and only the first was read");
            is_first = false;
        } else if (is_first) {
            read_footer(table, line);
        }
    }
    return result == READ_END;
}

/* It has no 1/(1-Percentile), and so is shorter than the rest. */
static bool is_last_hdr_row(const spectrum *table, const row_reader *rows) {
    slice quantile = rows_cell(rows, table->percentile);
    return table->kind == SPECTRUM_HDR && rows->width > table->count && slice_skip(&quantile, "1");
}

static bool read_points(spectrum *table, row_reader *rows, request_sink *sink, problem *why) {
    read_result result = READ_OK;
    lines_stream(rows->lines);
    while (table->last_quantile < 1 && (result = rows_next(rows, why)) == READ_OK) {
        if (rows->lines->unterminated && rows->cell_count < rows->header_width &&
            !is_last_hdr_row(table, rows)) {
            sink_omit(sink, OMIT_CUT_SHORT);
        } else if (table->kind == SPECTRUM_BUCKETS && rows_is_total(rows)) {
            sink_omit(sink, OMIT_TOTAL);
        } else if (!add_row(table, rows, why)) {
            return lines_blame(rows->lines, why);
        }
    }
    return result == READ_END ||
           (result == READ_OK && read_rest(table, rows->lines, sink->account, why));
}

/* Prometheus's "le" counts all that took no longer, but people also head plain counts with it. */
static void accumulate_counts(spectrum *table) {
    histogram_point *points = table->shape.points;
    bool rises = table->may_accumulate;
    histogram_sort(&table->shape);
    for (size_t i = 1; i < table->shape.count; i++) {
        rises = rises && points[i].rank >= points[i - 1].rank;
    }
    for (size_t i = 1; !rises && i < table->shape.count; i++) {
        points[i].rank += points[i - 1].rank;
    }
    /* One bucket's top is the next one's bottom. */
    for (size_t i = table->shape.count; i-- > 1;) {
        points[i - 1].rank = points[i - (points[i - 1].time != points[i].time)].rank;
    }
}

static void settle_ranks(spectrum *table, file_account *account) {
    histogram *shape = &table->shape;
    shape->is_reached = table->kind != SPECTRUM_BUCKETS;
    account->is_uncounted = table->kind == SPECTRUM_PERCENTILES;
    if (table->kind == SPECTRUM_BUCKETS) {
        accumulate_counts(table);
    } else if (shape->count && table->last_quantile > 0 && table->last_quantile < 1) {
        shape->total =
            fmin(shape->points[shape->count - 1].rank / table->last_quantile, MOST_WEIGHT);
    }
}

static bool read_spectrum(row_reader *rows, request_sink *sink, problem *why) {
    spectrum table = spectrum_of(rows);
    slice title = rows_cell(rows, table.time);
    bool is_wrk2 = slice_has((slice){rows->lines->buffer, rows->lines->position.offset},
                             "Detailed Percentile spectrum");
    const unit *own = is_wrk2 ? time_unit_named(slice_of("ms")) : heading_of(title).time_unit;
    table.bare = sink->hints->unit && !(own && sink->hints->is_shared) ? sink->hints->unit : own;
    static const file_format labels[] = {
        [SPECTRUM_HDR] = {"hdrhistogram", "HdrHistogram's percentiles"},
        [SPECTRUM_PERCENTILES] = {"percentiles", "a table of percentiles"},
        [SPECTRUM_BUCKETS] = {"buckets", "a table of buckets"}};
    const char *wanted = sink->hints->column;
    bool is_its_column = wanted && (is_same_name(title, slice_of(wanted)) ||
                                    strtoul(wanted, NULL, 10) == table.time + 1);
    unsigned takes = TAKES_UNIT | TAKES_DECIMAL | (is_its_column ? TAKES_COLUMN : 0);
    sink->account->field = formatted("%.*s", EXCERPT(title));
    rows_keep_header(rows);
    if (table.kind == SPECTRUM_HDR) {
        rows->mark = MARK_PROBABLY_COMMA; /* it never groups thousands */
        table.low = NO_COLUMN;
    } else {
        rows_learn_mark(rows, table.time);
    }
    bool read =
        sink_begin(sink, labels[table.kind], takes, why) && read_points(&table, rows, sink, why);
    histogram_sender sender = {sink, .unit.stated = own ? own : table.bare};
    settle_ranks(&table, sink->account);
    read = read && sender_send(&sender, &table.shape, why);
    sender_close(&sender);
    histogram_clear(&table.shape);
    return read;
}

const request_format spectrum_formats[] = {
    {{"buckets", "a table of percentiles or buckets"},
     .is_header = is_header,
     .read_table = read_spectrum},
    {.label = {0}},
};
