/* A header is a line of names that has the right kind of value under one of them, so a title that
 * mentions latency is passed over. Failing that, the first line with a number in it is the first
 * row of data, and the line above it, if any, is the header. */
#include "read/requests/table.h"

#include <stdlib.h>

#define NO_KNOWN_FORM                                                                              \
    "found no latencies: its lines are neither a table's rows, nor requests in a known form; for " \
    "a log, give --log-format"

/* How sure a sign of a header a line's names are. */
typedef enum header_rank {
    NO_HEADER,
    NAMES_A_STAMP_OR_COUNT,
    NAMES_A_DURATION,
    NAMES_A_FORMAT
} header_rank;

void table_open(table_reader *table, line_reader *lines, decimal_mark mark) {
    rows_open(&table->rows, lines, mark);
}

static void forget_names(table_reader *table) {
    while (table->names.count) {
        free(table->copies[--table->names.count]);
    }
}

void table_close(table_reader *table) {
    forget_names(table);
    rows_close(&table->rows);
}

static slice line_at(line_reader *lines, line_position position) {
    slice line;
    problem met_again_later;
    lines_seek(lines, position);
    return lines_next(lines, &line, &met_again_later) == READ_OK ? line : slice_of("");
}

static bool is_stamp(slice cell) {
    instant stamp;
    return read_instant(cell, &(date_order){ORDER_DAY_FIRST}, &stamp) ||
           read_instant(cell, &(date_order){ORDER_MONTH_FIRST}, &stamp);
}

/* What stands where a time is missing. It is data, though bad, and never a heading. */
static bool is_placeholder(slice cell) {
    return slice_is_any(cell, "n/a #n/a na nan null none nil inf - ? timeout error failed");
}

static size_t count_values(const row_reader *rows) {
    size_t count = 0;
    for (size_t column = 0; column < rows->width; column++) {
        slice cell = rows_cell(rows, column);
        count += looks_numeric(cell) || is_stamp(cell);
    }
    return count;
}

/* Takes the latest row's cells for the columns' names, or else numbers them. */
static void name_columns(table_reader *table, bool has_header) {
    forget_names(table);
    table->width = table->rows.cell_count;
    for (size_t column = 0; column < table->width && column < MOST_COLUMNS; column++) {
        slice cell = rows_cell(&table->rows, column);
        table->copies[column] =
            has_header && cell.size ? slice_copy(cell) : formatted("%zu", column + 1);
        pairs_add(&table->names, slice_of(table->copies[column]), slice_of(""));
    }
}

/* A row of units under the header is part of it. */
static void adopt_header(table_reader *table) {
    row_reader *rows = &table->rows;
    line_position below = rows->lines->position;
    problem met_again_later;
    name_columns(table, true);
    rows_keep_header(rows);
    bool has_units = false;
    bool may_have_units = rows_next(rows, &met_again_later) == READ_OK && !count_values(rows);
    for (size_t column = 0; may_have_units && column < table->names.count; column++) {
        const unit *named = heading_of(rows_cell(rows, column)).time_unit;
        if (named && rows_cell(rows, column).size <= sizeof "(milliseconds)") {
            append(&table->copies[column], " (%s)", named->symbol);
            table->names.items[column].key = slice_of(table->copies[column]);
            has_units = true;
        }
    }
    if (!has_units) {
        lines_seek(rows->lines, below);
    }
}

static header_rank rank_of_name(slice cell, const file_hints *hints) {
    meaning means = meaning_of(cell);
    if (means.role == ROLE_DURATION || (means.unit && !means.stamps) ||
        (hints->column && is_same_name(cell, slice_of(hints->column)))) {
        return NAMES_A_DURATION;
    }
    bool is_telling = means.role == ROLE_STAMP || means.role == ROLE_COUNT;
    return is_telling ? NAMES_A_STAMP_OR_COUNT : NO_HEADER;
}

/* Under a heading with a unit, any text short of another header may be a bad row. */
static bool has_value_below(row_reader *rows, size_t column, const file_hints *hints) {
    bool is_sure = heading_of(rows_cell(rows, column)).time_unit;
    size_t width = rows->cell_count;
    problem met_again_later;
    while (rows_next(rows, &met_again_later) == READ_OK) {
        slice cell = rows_cell(rows, column);
        if (rows->separator == ' ' && rows->width != width) {
            return false;
        }
        if (looks_numeric(cell) || is_stamp(cell) || is_placeholder(cell) ||
            (heading_of(cell).time_unit && cell.size <= sizeof "(ms)") || time_unit_named(cell)) {
            return true;
        }
        if (cell.size && (!is_sure || rows->width > width || rank_of_name(cell, hints))) {
            return false;
        }
    }
    return false;
}

/* Judges the latest row, and may move the reader on. */
static header_rank rank_of_header(table_reader *table, const file_hints *hints) {
    row_reader *rows = &table->rows;
    table->reader = NULL;
    /* A log's line for a request that never ended may have only words and dashes. */
    if (rows->width == 0 || count_values(rows) ||
        slice_has((slice){rows->bytes, rows->byte_count}, " - - ")) {
        return NO_HEADER;
    }
    for (size_t i = 0; (table->reader = format_at(i)); i++) {
        if (table->reader->is_header && table->reader->is_header(rows, hints)) {
            return NAMES_A_FORMAT;
        }
    }
    name_columns(table, true);
    if (rows->separator != ' ' && format_with_keys(&table->names, true)) {
        return NAMES_A_FORMAT;
    }
    header_rank best = NO_HEADER;
    size_t best_column = 0;
    for (size_t column = 0; column < rows->width; column++) {
        header_rank rank = rank_of_name(rows_cell(rows, column), hints);
        best_column = rank > best ? column : best_column;
        best = rank > best ? rank : best;
    }
    return best && has_value_below(rows, best_column, hints) ? best : NO_HEADER;
}

/* Splits the line at `position` as a header would be. Over "1 200", "id latency_ms" is two
 * headings, and "Request latency" is one. */
static header_rank try_header(table_reader *table, line_position position,
                              const file_hints *hints) {
    row_reader *rows = &table->rows;
    slice line = slice_trimmed(line_at(rows->lines, position));
    bool has_joined_words = slice_has(line, "_") || slice_skip(&line, "id ");
    slice below = line_at(rows->lines, rows->lines->position);
    bool may_be_spaced = has_joined_words || !looks_numeric(below);
    if (may_be_spaced && rows_split_widest(rows, line_at(rows->lines, position)) &&
        rows->cell_count == 1 && rows_split(rows, line_at(rows->lines, position), ' ') &&
        rows->width > 1) {
        header_rank rank = rank_of_header(table, hints);
        if (rank) {
            rows_split(rows, line_at(rows->lines, position), ' ');
            return rank;
        }
    }
    rows_split_widest(rows, line_at(rows->lines, position));
    header_rank rank = rank_of_header(table, hints);
    rows_split_widest(rows, line_at(rows->lines, position));
    return rank;
}

bool find_named_header(table_reader *table, const file_hints *hints) {
    line_reader *lines = table->rows.lines;
    line_position start = lines->position;
    line_position best_position = start;
    header_rank best = NO_HEADER;
    for (int tried = 0; tried < HEADER_SEARCH_LINES && best < NAMES_A_DURATION; tried++) {
        line_position position = lines->position;
        header_rank rank = try_header(table, position, hints);
        best_position = rank > best ? position : best_position;
        best = rank > best ? rank : best;
    }
    lines_seek(lines, start);
    table->names_times = best >= NAMES_A_DURATION;
    if (best && try_header(table, best_position, hints) && !table->reader) {
        adopt_header(table);
    }
    return best;
}

/* What the lines ahead show, where "12,5" and "1 200" may each be one number or two. */
typedef struct line_shapes {
    size_t lines, spaced;
    size_t last_width, as_wide; /* lines with as many words as the one before */
    size_t pairs; /* lines of two runs of digits, with a comma or a space between them */
    size_t stamped_pairs, rising_pairs, pairs_like_tenths;
    bool has_plain_number; /* such as "12", "12.5" or "12,05", which cannot be two columns */
    double last_head;
} line_shapes;

static void note_pair_of_numbers(line_shapes *seen, slice line) {
    slice head = {line.data, leading_digits(line)};
    slice tail = slice_after(line, head.size);
    bool has_comma = slice_skip(&tail, ",");
    if (!head.size || !(has_comma || slice_skip(&tail, " ")) || !is_whole_number(tail) ||
        (tail.size > 1 && tail.data[0] == '0')) {
        seen->has_plain_number |= looks_numeric(line);
        return;
    }
    double value = strtod(head.data, NULL);
    seen->stamped_pairs += is_stamp(head);
    seen->rising_pairs += !seen->pairs++ || value > seen->last_head;
    seen->pairs_like_tenths += has_comma && tail.size == 1;
    seen->last_head = value;
}

/* A comma parts columns unless it is a number's own, or is within a request that is quoted. */
static bool is_parted_by_spaces(row_reader *rows, slice line) {
    rows_split(rows, line, ' ');
    size_t numbers = count_values(rows);
    bool is_logged = slice_has(line, " HTTP/") && slice_has(line, "\" ");
    bool has_separator = slice_has(line, "\t");
    for (size_t column = 0; column < rows->width && !is_logged; column++) {
        slice cell = rows_cell(rows, column);
        has_separator |= slice_has(cell, ",") && !(numbers > 1 && looks_numeric(cell));
    }
    has_separator |= !is_logged && (slice_has(line, ";") || slice_has(line, "|") ||
                                    slice_has(line, ", ") || slice_has(line, "\","));
    return rows->width > 1 && numbers && !has_separator && !is_stamp(line);
}

static line_shapes look_over_lines(row_reader *rows) {
    line_position start = rows->lines->position;
    line_shapes seen = {0};
    problem met_again_later;
    for (slice line; lines_next(rows->lines, &line, &met_again_later) == READ_OK; seen.lines++) {
        line = slice_trimmed(line);
        seen.spaced += is_parted_by_spaces(rows, line);
        seen.as_wide += !seen.lines || rows->width == seen.last_width;
        seen.last_width = rows->width;
        note_pair_of_numbers(&seen, line);
    }
    lines_seek(rows->lines, start);
    return seen;
}

/* Splits the first row of data, and keeps a lone "12,5" in one piece. */
static bool split_first_row(row_reader *rows, line_position position, size_t header_width,
                            request_sink *sink, problem *why) {
    const file_hints *hints = sink->hints;
    lines_seek(rows->lines, position);
    line_shapes seen = look_over_lines(rows);
    slice line = slice_trimmed(line_at(rows->lines, position));
    bool is_settled = hints->mark || (header_width == 1 && !hints->column);
    /* A column of single digits is rarer than a decimal place, unless the other counts upwards. */
    bool is_like_tenths =
        seen.pairs_like_tenths == seen.pairs && (seen.rising_pairs < seen.pairs || seen.pairs < 3);
    bool may_be_two = looks_numeric(line) && seen.pairs && !seen.has_plain_number && !is_settled;
    bool is_two =
        !looks_numeric(line) || (seen.pairs && seen.stamped_pairs == seen.pairs) ||
        (may_be_two && hints->column) || hints->count_column ||
        (header_width > 1 && rows_split_widest(rows, line) && rows->width == header_width);
    if (!is_two && may_be_two && !is_like_tenths) {
        problem_set(why, STATUS_FAILED,
                    "'%.*s' may be two columns or one number; add --column 2 (or 1) for columns, "
                    "or --decimal comma for one number",
                    EXCERPT(line));
        return lines_blame(rows->lines, why);
    }
    if (!is_two && may_be_two) {
        account_doubt(sink->account,
                      "read '%.*s' as one number; if it is two columns, add --column 2",
                      EXCERPT(line));
    }
    if (!is_two) {
        rows_split(rows, line, '\t');
    } else if (seen.spaced * 2 > seen.lines) {
        rows_split(rows, line, ' ');
    } else {
        rows_split_widest(rows, line);
    }
    /* Sentences have spaces too, but not in the same places. */
    return rows->separator != ' ' || hints->column || seen.as_wide * 3 >= seen.lines * 2 ||
           FAIL(why, NO_KNOWN_FORM);
}

/* Names the columns of the first row of data, which is the latest row. */
static void name_without_header(table_reader *table) {
    row_reader *rows = &table->rows;
    char separator = rows->separator;
    size_t width = rows->cell_count;
    const request_format *tool = NULL;
    for (size_t i = 0; (tool = format_at(i)) && !(tool->is_its_row && tool->is_its_row(rows));) {
        i++;
    }
    name_columns(table, tool && rows_split(rows, slice_of(tool->implied_header), ','));
    table->width = width;
    rows_use_separator(rows, separator);
}

static bool is_row_of_data(row_reader *rows, slice line) {
    if (slice_skip(&line, "# ")) {
        return false;
    }
    rows_split_widest(rows, line);
    return count_values(rows) || (rows->width == 1 && is_placeholder(rows_cell(rows, 0))) ||
           is_parted_by_spaces(rows, line);
}

bool find_first_row(table_reader *table, request_sink *sink, problem *why) {
    row_reader *rows = &table->rows;
    line_reader *lines = rows->lines;
    line_position above = lines->position;
    line_position data = above;
    size_t lines_above = 0;
    slice line;
    read_result result = READ_OK;
    for (; (result = lines_next(lines, &line, why)) == READ_OK && !is_row_of_data(rows, line) &&
           lines_above < HEADER_SEARCH_LINES;
         data = lines->position) {
        above = data;
        lines_above++;
    }
    if (result != READ_OK || lines_above == HEADER_SEARCH_LINES) {
        return result != READ_FAILED &&
               FAIL(why, "%s", lines_above ? NO_KNOWN_FORM : "found no latencies: it is empty");
    }
    rows_split_widest(rows, lines_above ? line_at(lines, above) : slice_of(""));
    if (!split_first_row(rows, data, rows->width, sink, why)) {
        return false;
    }
    size_t width = rows->width;
    name_without_header(table);
    line = slice_trimmed(line_at(lines, above));
    bool has_header =
        lines_above && rows_split(rows, line, rows->separator) && rows->width >= width;
    /* Text above a list may be a title, or may be rows that had no time. */
    if (lines_above &&
        (!has_header || (width == 1 && !slice_is_any(line, "value values sample x")))) {
        account_doubt(sink->account,
                      "took %zu line%s above the first number, such as '%.*s', for a heading",
                      lines_above, lines_above == 1 ? "" : "s", EXCERPT(line));
    }
    if (has_header) {
        adopt_header(table);
    } else {
        lines_seek(lines, data);
    }
    return true;
}

/* psql ends a table with "(12 rows)". */
static bool is_comment(const row_reader *rows) {
    slice first = rows_cell(rows, 0);
    return slice_is(first, "#") || slice_skip(&first, "# ") ||
           (slice_skip(&first, "(") &&
            slice_is_any(slice_trimmed(slice_after(first, leading_digits(first))), "rows) row)"));
}

read_result table_next(table_reader *table, pair_list *pairs, omission *reason, problem *why) {
    row_reader *rows = &table->rows;
    read_result result = READ_OK;
    do {
        result = rows_next(rows, why);
    } while (result == READ_OK && is_comment(rows));
    pairs->count = 0;
    /* "Max" or "Count" may be an operation's name, but not in a column of numbers. */
    slice label = rows_cell(rows, 0);
    bool is_numbered_row = label.size && is_digit(label.data[0]);
    table->has_numbered_rows =
        table->has_numbered_rows || (is_numbered_row && (looks_numeric(label) || is_stamp(label)));
    if (result != READ_OK || rows_is_total(rows) ||
        (table->has_numbered_rows && !is_numbered_row && labels_a_statistic(label))) {
        *reason = result == READ_OK ? OMIT_TOTAL : OMIT_CUT_SHORT;
        return result == READ_FAILED && rows->ends_in_last_quote ? READ_OK : result;
    }
    for (; pairs->count < table->names.count; pairs->count++) {
        pairs->items[pairs->count] =
            (pair){table->names.items[pairs->count].key, rows_cell(rows, pairs->count)};
    }
    return READ_OK;
}
