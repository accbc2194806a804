/* What parts a table's columns, where its rows leave that in doubt: "12,5" and "1 200" may each be
 * one number or two. Each function looks ahead from the reader's position, and goes back. */
#ifndef COMMAND_READ_REQUESTS_SEPARATORS_H
#define COMMAND_READ_REQUESTS_SEPARATORS_H

#include "read/text/rows.h"

/* Whether spaces part the columns. */
bool is_spaced_table(row_reader *rows, bool has_numbered_column);

typedef enum two_numbers {
    ONE_NUMBER,
    PROBABLY_ONE_NUMBER,
    ONE_OR_TWO,
    TWO_COLUMNS
} two_numbers;

/* For lines with no header. */
two_numbers judge_bare_lines(line_reader *lines);

#endif
