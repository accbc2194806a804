/* A header is a line that names a column of durations and has a duration under that name, so a
 * title that mentions latency is passed over. Failing that, the first line with a number in it is
 * the first row of data, and the line above it, if any, is the header. */
#include "latency/layout.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_TITLE_LINES = 100,
    MOST_LISTED_COLUMNS = 12
};

static size_t column_named(const row_reader *rows, const char *names) {
    for (size_t column = 0; column < rows->width; column++) {
        heading title = heading_of(rows_cell(rows, column));
        if (heading_is(&title, names)) {
            return column;
        }
    }
    return NO_COLUMN;
}

static bool has_column(const row_reader *rows, const char *names) {
    return column_named(rows, names) != NO_COLUMN;
}

static size_t count_numbers(const row_reader *rows, size_t *last) {
    size_t count = 0;
    for (size_t column = 0; column < rows->width; column++) {
        if (looks_numeric(rows_cell(rows, column))) {
            *last = column;
            count++;
        }
    }
    return count;
}

static void recognise_tool(const row_reader *rows, latency_layout *layout) {
    const unit *milliseconds = time_unit_named(span_of("ms"));
    int jmeter_signs = has_column(rows, "timestamp") + has_column(rows, "label") +
                       has_column(rows, "success") + has_column(rows, "responsecode") +
                       has_column(rows, "responsemessage") + has_column(rows, "threadname");
    if (has_column(rows, "elapsed") && jmeter_signs >= 2) {
        *layout = (latency_layout){FROM_JMETER, column_named(rows, "elapsed"),
                                   column_named(rows, "responsemessage"), milliseconds, NULL};
    } else if (has_column(rows, "metricname") && has_column(rows, "metricvalue")) {
        *layout = (latency_layout){FROM_K6, column_named(rows, "metricvalue"),
                                   column_named(rows, "metricname"), milliseconds, NULL};
    } else if (has_column(rows, "responsetime") && has_column(rows, "dnsdialup responsedelay")) {
        *layout = (latency_layout){FROM_HEY, column_named(rows, "responsetime"), NO_COLUMN,
                                   time_unit_named(span_of("s")), NULL};
    }
}

/* The index that a choice such as "3" means, or NO_COLUMN if the choice is a name. */
static size_t numbered_column(const char *wanted) {
    uint64_t number = 0;
    problem is_a_name;
    bool numbered = wanted && parse_count(span_of(wanted), &number, &is_a_name);
    return numbered && number >= 1 && number <= MOST_COLUMNS ? (size_t)number - 1 : NO_COLUMN;
}

/* How well a heading fits: 0 not at all, 1 loosely, 2 squarely. */
static int fit_of(span cell, const char *wanted) {
    static const char *const telling[] = {"latenc",      "duration",    "elapsed",   "responsetime",
                                          "requesttime", "servicetime", "timetaken", "calltime"};
    heading title = heading_of(cell);
    if (wanted) {
        heading choice = heading_of(span_of(wanted));
        bool alike = strcmp(title.name, choice.name) == 0 &&
                     (!choice.time_unit || choice.time_unit == title.time_unit);
        return span_is(cell, wanted) ? 2 : alike;
    }
    for (size_t i = 0; i < COUNT_OF(telling); i++) {
        if (strstr(title.name, telling[i])) {
            return 2;
        }
    }
    bool is_instant = heading_is(&title, "timestamp ts epoch start end starttime endtime offset");
    return heading_is(&title, "rt rtt took") || (title.time_unit && !is_instant);
}

/* The first of the columns that fit best, and how many they are. */
static size_t best_column(const row_reader *rows, const char *wanted, size_t *rivals) {
    size_t best = NO_COLUMN;
    int best_fit = 0;
    for (size_t column = 0; column < rows->width; column++) {
        int fit = fit_of(rows_cell(rows, column), wanted);
        if (fit > best_fit) {
            best = column;
            best_fit = fit;
            *rivals = 0;
        }
        *rivals += fit && fit == best_fit;
    }
    return best;
}

static bool has_duration_below(row_reader *rows, size_t column) {
    line_position start = rows->lines->position;
    problem met_again_later;
    span cell = span_of("");
    while (cell.size == 0 && rows_next(rows, &met_again_later) == READ_OK) {
        cell = rows_cell(rows, column);
    }
    lines_seek(rows->lines, start);
    return looks_numeric(cell) || time_unit_named(cell);
}

/* Makes the line at `position` the latest row. */
static bool split_line_at(row_reader *rows, line_position position) {
    span line;
    problem met_again_later;
    lines_seek(rows->lines, position);
    return lines_next(rows->lines, &line, &met_again_later) == READ_OK &&
           rows_split_widest(rows, line);
}

static bool ask_for_column(const row_reader *rows, const char *trouble, problem *why) {
    char *listed = NULL;
    for (size_t column = 0; column < rows->width && column < MOST_LISTED_COLUMNS; column++) {
        append(&listed, "%s'%.*s'", column ? ", " : "", EXCERPT(rows_cell(rows, column)));
    }
    problem_set(why, STATUS_FAILED, "%s among %s%s; choose with --column NAME or --column NUMBER",
                trouble, listed ? listed : "these",
                rows->width > MOST_LISTED_COLUMNS ? ", ..." : "");
    free(listed);
    return lines_blame(rows->lines, why);
}

static bool check_choice(const row_reader *rows, const char *wanted, size_t rivals,
                         const latency_layout *layout, problem *why) {
    if (layout->duration >= rows->width) {
        return ask_for_column(
            rows, wanted ? "--column matches nothing" : "cannot tell the latency column", why);
    }
    return rivals == 1 || ask_for_column(rows, "more than one column could be the latency", why);
}

static void adopt_header(row_reader *rows, latency_layout *layout) {
    span cell = rows_cell(rows, layout->duration);
    heading title = heading_of(cell);
    layout->column_name = cell.size ? formatted("%.*s", EXCERPT(cell)) : NULL;
    layout->unit = title.time_unit ? title.time_unit : layout->unit;
    rows_keep_header(rows);
}

/* Whether the latest row, which is at `position`, is a header that names the durations. */
static bool is_named_header(row_reader *rows, line_position position, const char *wanted,
                            latency_layout *layout, size_t *rivals) {
    size_t unused = 0;
    *layout = (latency_layout){.duration = NO_COLUMN, .row_kind = NO_COLUMN};
    recognise_tool(rows, layout);
    *rivals = 1;
    if (layout->source != FROM_TABLE && numbered_column(wanted) != NO_COLUMN) {
        layout->duration = numbered_column(wanted);
    } else if (wanted || layout->source == FROM_TABLE) {
        layout->duration = best_column(rows, wanted, rivals);
    }
    if (layout->source != FROM_TABLE) {
        return true;
    }
    return layout->duration != NO_COLUMN && !count_numbers(rows, &unused) &&
           has_duration_below(rows, layout->duration) && split_line_at(rows, position);
}

/* Without its header, JMeter writes timeStamp, elapsed, label, responseCode, responseMessage,
 * threadName, dataType and success. */
static bool is_bare_jmeter_row(const row_reader *rows) {
    return span_is_any(rows_cell(rows, 7), "true false") && looks_numeric(rows_cell(rows, 1));
}

/* "1,20", "2,35", "3,18" are numbered rows sooner than decimal commas. */
static bool counts_its_rows(line_reader *lines, line_position position) {
    span line;
    span number;
    problem met_again_later;
    uint64_t first = 0;
    uint64_t seen = 0;
    lines_seek(lines, position);
    for (uint64_t value = 0; lines_next(lines, &line, &met_again_later) == READ_OK; seen++) {
        if (!span_split(line, ",", &number, &line) ||
            !parse_count(number, &value, &met_again_later)) {
            return false;
        }
        first = seen ? first : value;
        if (first > 1 || value != first + seen) {
            return false;
        }
    }
    return seen >= 3;
}

/* Makes the line at `position` the latest row, and keeps a lone "12,5" in one piece. */
static bool split_data_at(row_reader *rows, line_position position, const char *wanted) {
    span line;
    problem met_again_later;
    bool has_columns = (wanted && numbered_column(wanted) != 0) ||
                       (rows->mark != MARK_COMMA && counts_its_rows(rows->lines, position));
    lines_seek(rows->lines, position);
    if (lines_next(rows->lines, &line, &met_again_later) != READ_OK) {
        return false;
    }
    return !has_columns && looks_numeric(line) ? rows_split(rows, line, '\t')
                                               : rows_split_widest(rows, line);
}

typedef struct first_rows {
    line_position above, data;
    bool has_above, has_data;
} first_rows;

/* Makes the first row of data the latest row, and says whether the line above can be its header. */
static bool split_first_data(row_reader *rows, const first_rows *first, const char *wanted) {
    size_t above = first->has_above && split_line_at(rows, first->above) ? rows->width : 0;
    if (!(above > 1 && split_line_at(rows, first->data) && rows->width == above)) {
        split_data_at(rows, first->data, wanted);
    }
    return above >= rows->width;
}

/* What the first row of data shows by itself. */
static latency_layout layout_of_data(const row_reader *rows, const char *wanted, bool has_header) {
    latency_layout layout = {.duration = numbered_column(wanted), .row_kind = NO_COLUMN};
    if (!has_header && is_bare_jmeter_row(rows)) {
        return (latency_layout){FROM_JMETER, wanted ? layout.duration : 1, 4,
                                time_unit_named(span_of("ms")), NULL};
    }
    if (!wanted && count_numbers(rows, &layout.duration) != 1) {
        layout.duration = NO_COLUMN;
    }
    return layout;
}

static bool choose_unnamed_column(row_reader *rows, const first_rows *first, const char *wanted,
                                  latency_layout *layout, problem *why) {
    bool has_header = split_first_data(rows, first, wanted);
    char separator = rows->separator;
    size_t rivals = 1;
    *layout = layout_of_data(rows, wanted, has_header);
    if (has_header && split_line_at(rows, first->above)) {
        /* A named column with a bad first cell is an error to report, not a reason to read another.
         */
        size_t named = best_column(rows, wanted, &rivals);
        layout->duration = named == NO_COLUMN ? layout->duration : named;
    }
    if (!check_choice(rows, wanted, rivals, layout, why)) {
        return false;
    }
    if (has_header) {
        adopt_header(rows, layout);
    }
    rows_use_separator(rows, separator);
    lines_seek(rows->lines, first->data);
    return true;
}

static bool is_xml_or_json(span line) {
    return span_skip(&line, "<?xml") || span_skip(&line, "<testResults") || span_skip(&line, "{\"");
}

static void note_row(const row_reader *rows, line_position position, first_rows *first) {
    size_t unused = 0;
    if (first->has_data || rows->width == 0) {
        return;
    }
    if (count_numbers(rows, &unused)) {
        first->data = position;
        first->has_data = true;
    } else {
        first->above = position;
        first->has_above = true;
    }
}

bool find_latency_layout(row_reader *rows, const char *wanted, latency_layout *layout,
                         problem *why) {
    first_rows first = {0};
    read_result result = READ_OK;
    for (int tried = 0; tried < MOST_TITLE_LINES; tried++) {
        line_position position = rows->lines->position;
        span line;
        size_t rivals = 0;
        result = lines_next(rows->lines, &line, why);
        if (result != READ_OK) {
            break;
        }
        if (is_xml_or_json(line)) {
            problem_set(why, STATUS_FAILED, "this is XML or JSON; have the tool save CSV instead");
            return lines_blame(rows->lines, why);
        }
        rows_split_widest(rows, line);
        note_row(rows, position, &first);
        if (is_named_header(rows, position, wanted, layout, &rivals)) {
            bool is_clear = check_choice(rows, wanted, rivals, layout, why);
            adopt_header(rows, layout);
            return is_clear;
        }
    }
    if (result == READ_FAILED) {
        return false;
    }
    return first.has_data
               ? choose_unnamed_column(rows, &first, wanted, layout, why)
               : FAIL(why, "%s: found no latencies: no line near the start holds a number",
                      rows->lines->name);
}
