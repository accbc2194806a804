#include "read/text/rows.h"

#include "base/memory.h"
#include "read/text/cells.h"
#include "read/text/pairs.h"

#include <stdlib.h>
#include <string.h>

static void start_parser(row_reader *rows) {
    csv_init(&rows->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&rows->parser, (unsigned char)rows->separator);
    csv_set_blk_size(&rows->parser, 1 << 16);
}

/* libcsv cannot go on after an error. */
static void restart_parser(row_reader *rows) {
    csv_free(&rows->parser);
    start_parser(rows);
}

void rows_open(row_reader *rows, line_reader *lines, decimal_mark mark) {
    *rows = (row_reader){.lines = lines, .separator = ',', .mark = mark};
    rows->ends = allocate(MOST_COLUMNS, sizeof *rows->ends);
    rows->bytes = reserve(NULL, &rows->byte_capacity, 1024, 1);
    start_parser(rows);
}

void rows_close(row_reader *rows) {
    csv_free(&rows->parser);
    free(rows->bytes);
    free(rows->ends);
    free(rows->header);
}

/* For a cell and its separator. */
static char *room_for(row_reader *rows, size_t size) {
    size_t needed = rows->byte_count + size + 1;
    if (needed > rows->byte_capacity) {
        rows->bytes = reserve(rows->bytes, &rows->byte_capacity, needed, 1);
    }
    return rows->bytes + rows->byte_count;
}

static void add_cell(row_reader *rows, slice cell) {
    if (rows->cell_count++ >= MOST_COLUMNS) {
        return;
    }
    char *place = room_for(rows, cell.size);
    if (cell.size) {
        memcpy(place, cell.data, cell.size);
        rows->width = rows->cell_count;
    }
    place[cell.size] = rows->separator;
    rows->ends[rows->cell_count - 1] = rows->byte_count + cell.size;
    rows->byte_count += cell.size + 1;
}

static void on_cell(void *data, size_t size, void *context) {
    add_cell(context, (slice){data, size});
}

static void on_row_end(int terminator, void *context) {
    (void)terminator;
    ((row_reader *)context)->complete = true;
}

static void begin_row(row_reader *rows) {
    rows->byte_count = rows->width = rows->cell_count = 0;
    rows->complete = rows->ends_in_last_quote = false;
}

static void split_at_spaces(row_reader *rows, slice line) {
    for (line = slice_trimmed(line); line.size; line = slice_trimmed(line)) {
        add_cell(rows, take_spaced_value(&line));
    }
    rows->complete = true;
}

static bool feed_line(row_reader *rows, slice line) {
    if (rows->separator == ' ') {
        split_at_spaces(rows, line);
        return true;
    }
    return csv_parse(&rows->parser, line.data, line.size, on_cell, on_row_end, rows) == line.size &&
           csv_parse(&rows->parser, "\n", 1, on_cell, on_row_end, rows) == 1;
}

void rows_use_separator(row_reader *rows, char separator) {
    rows->separator = separator;
    csv_set_delim(&rows->parser, (unsigned char)separator);
}

bool rows_split(row_reader *rows, slice line, char separator) {
    rows_use_separator(rows, separator);
    begin_row(rows);
    if (feed_line(rows, line) && rows->complete) {
        return true;
    }
    restart_parser(rows);
    begin_row(rows);
    return false;
}

bool rows_split_widest(row_reader *rows, slice line) {
    /* A tie goes to the earlier: a comma in a semicolon's file is likelier than the reverse. */
    static const char separators[] = "\t;,|";
    char best = separators[0];
    size_t most = 0;
    for (const char *separator = separators; *separator; separator++) {
        if (rows_split(rows, line, *separator) && rows->cell_count > most) {
            most = rows->cell_count;
            best = *separator;
        }
    }
    return rows_split(rows, line, best);
}

static slice whole_row(const row_reader *rows) {
    return (slice){rows->bytes, rows->width ? rows->ends[rows->width - 1] : 0};
}

void rows_keep_header(row_reader *rows) {
    free(rows->header);
    rows->header = slice_copy(whole_row(rows));
    rows->header_width = rows->cell_count;
}

static read_result refuse_row(row_reader *rows, uint64_t line, const char *cause, problem *why) {
    restart_parser(rows);
    problem_set(why, STATUS_FAILED, "%s:%llu: %s", rows->lines->name, (unsigned long long)line,
                cause);
    return READ_FAILED;
}

/* A quoted cell may span lines. */
static read_result read_row(row_reader *rows, problem *why) {
    begin_row(rows);
    uint64_t first_line = 0;
    bool is_last_line = false;
    for (size_t size = 0; !rows->complete;) {
        slice line;
        read_result result = lines_next(rows->lines, &line, why);
        if (result == READ_FAILED || (result == READ_END && !first_line)) {
            return result;
        }
        if (result == READ_END || size > MOST_LINE_BYTES) {
            rows->ends_in_last_quote = is_last_line;
            return refuse_row(rows, first_line, "a quote is never closed", why);
        }
        is_last_line = !first_line && rows->lines->unterminated;
        first_line = first_line ? first_line : rows->lines->position.number;
        size += line.size + 1;
        if (!feed_line(rows, line)) {
            return refuse_row(rows, first_line, "a quote is misplaced or never closed", why);
        }
    }
    return READ_OK;
}

static bool repeats_header(const row_reader *rows) {
    return rows->header && slice_is(whole_row(rows), rows->header);
}

/* The lines that psql, mysql and Markdown draw: "----+----", "|:---|" or a fence. */
static bool is_ruled_line(const row_reader *rows) {
    slice row = whole_row(rows);
    for (size_t i = 0; i < row.size; i++) {
        if (is_digit(row.data[i]) || !strchr("-=+|:` ", row.data[i])) {
            return false;
        }
    }
    return slice_has(row, "---") || slice_has(row, "===") || slice_has(row, "```");
}

read_result rows_next(row_reader *rows, problem *why) {
    read_result result = READ_OK;
    do {
        result = read_row(rows, why);
    } while (result == READ_OK &&
             (rows->width == 0 || repeats_header(rows) || is_ruled_line(rows)));
    uint64_t line = rows->lines->position.number;
    if (result == READ_OK && rows->cell_count > MOST_COLUMNS) {
        return refuse_row(rows, line, "the row is past the limit of 16,384 columns", why);
    }
    if (result == READ_OK && rows->header && rows->width > rows->header_width) {
        return refuse_row(rows, line,
                          "the row has more cells than the header; a cell that holds the "
                          "separator needs quotes",
                          why);
    }
    return result;
}

void rows_learn_mark(row_reader *rows, size_t column) {
    line_position start = rows->lines->position;
    decimal_mark seen = rows->mark == MARK_PROBABLY_COMMA ? MARK_UNKNOWN : rows->mark;
    problem met_again_later;
    while (seen == MARK_UNKNOWN && rows_next(rows, &met_again_later) == READ_OK) {
        seen = mark_shown_by(rows_cell(rows, column));
    }
    /* Spreadsheets separate with semicolons exactly where the comma is the decimal mark. */
    rows->mark = seen == MARK_UNKNOWN && rows->separator == ';' ? MARK_PROBABLY_COMMA : seen;
    lines_seek(rows->lines, start);
}

size_t rows_column(const row_reader *rows, const char *names) {
    for (size_t column = 0; names && column < rows->width; column++) {
        heading title = heading_of(rows_cell(rows, column));
        if (heading_is(&title, names)) {
            return column;
        }
    }
    return NO_COLUMN;
}

bool rows_is_total(const row_reader *rows) {
    slice label = rows_cell(rows, 0);
    return label.size && !is_digit(label.data[0]) && label.size <= sizeof "average" &&
           slice_is_any(label, "total totals total: sum average avg mean median");
}
