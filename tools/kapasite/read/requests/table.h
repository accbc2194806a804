/* A table's rows as named values: where its header is, and what parts its columns. */
#ifndef COMMAND_READ_REQUESTS_TABLE_H
#define COMMAND_READ_REQUESTS_TABLE_H

#include "read/requests/format.h"

typedef struct table_reader {
    row_reader rows;
    pair_list names;              /* its keys are the columns' names, or their numbers */
    char *copies[MOST_COLUMNS];   /* of those keys */
    size_t width;                 /* of a whole row */
    bool has_numbered_rows;       /* a row has started with a number or a timestamp */
    bool names_times;             /* its header is a known format's, or names a duration */
    const request_format *reader; /* that reads the table itself, from its header on; or NULL */
} table_reader;

/* The table must be all zeros, and must be closed. */
void table_open(table_reader *table, line_reader *lines, decimal_mark mark);
void table_close(table_reader *table);

/* Looks for a header that is known by its names. If there is none, the reader stays where it was;
 * else it is left just below the header. */
bool find_named_header(table_reader *table, const file_hints *hints);

/* For any other table: goes by where its numbers begin, and leaves the reader there. */
bool find_first_row(table_reader *table, request_sink *sink, problem *why);

/* The next row. For one that is no data, it gives no pairs and says why in `reason`. */
read_result table_next(table_reader *table, pair_list *pairs, omission *reason, problem *why);

#endif
