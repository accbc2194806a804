/* The rows of a CSV file, split by libcsv. */
#ifndef COMMAND_READ_TEXT_ROWS_H
#define COMMAND_READ_TEXT_ROWS_H

#include "base/number.h"
#include "read/text/lines.h"

#include <csv.h>

enum {
    MOST_COLUMNS = 16384,
    HEADER_SEARCH_LINES = 100
};

#define NO_COLUMN SIZE_MAX

typedef struct row_reader {
    line_reader *lines;
    struct csv_parser parser;
    char separator;
    decimal_mark mark;

    char *bytes; /* the latest row's cells, with a separator between them */
    size_t byte_count, byte_capacity;
    size_t *ends;
    size_t width; /* up to the last cell that is not empty */
    size_t cell_count;
    bool complete;
    bool ends_in_last_quote; /* the row failed because the file stops inside a quote on that line */

    char *header; /* the header's cells, likewise, by which a repeat of it is known */
    size_t header_width;
} row_reader;

void rows_open(row_reader *rows, line_reader *lines, decimal_mark mark);
void rows_close(row_reader *rows);

/* A space stands for any run of spaces, outside quotes and other than that of "12 ms". */
void rows_use_separator(row_reader *rows, char separator);

/* Makes one line the latest row. False if it is not valid CSV. */
bool rows_split(row_reader *rows, slice line, char separator);

/* rows_split() with whichever of tab, semicolon, comma and bar gives the most cells. */
bool rows_split_widest(row_reader *rows, slice line);

/* Takes the latest row as the header: repeats of it are skipped, and wider rows are refused. */
void rows_keep_header(row_reader *rows);

/* The next row that is not empty or a ruled line, with the latest separator. */
read_result rows_next(row_reader *rows, problem *why);

/* Unless the mark is known, looks ahead for a number in `column` that shows it. */
void rows_learn_mark(row_reader *rows, size_t column);

/* The first column of the latest row with one of those names, as a heading holds them; else
 * NO_COLUMN. */
size_t rows_column(const row_reader *rows, const char *names);

/* Whether the latest row is one that a spreadsheet's user put under the rest, such as "Total". */
bool rows_is_total(const row_reader *rows);

/* A cell of the latest row; empty past its end, or for NO_COLUMN. */
static inline slice rows_cell(const row_reader *rows, size_t column) {
    if (column >= rows->width) {
        return (slice){"", 0};
    }
    size_t start = column ? rows->ends[column - 1] + 1 : 0;
    return (slice){rows->bytes + start, rows->ends[column] - start};
}

#endif
