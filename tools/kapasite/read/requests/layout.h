/* Where the durations are in a table: which tool wrote it, and what its columns hold. */
#ifndef COMMAND_READ_REQUESTS_LAYOUT_H
#define COMMAND_READ_REQUESTS_LAYOUT_H

#include "read/requests/columns.h"

/* Whether the next line is plainly a header that names the durations. Looks ahead, and goes back.
 */
bool starts_with_header(line_reader *lines);

/* Leaves `rows` just before the first row of data, and notes its choices in the account. */
bool find_table_layout(row_reader *rows, request_sink *sink, table_layout *layout, problem *why);

#endif
