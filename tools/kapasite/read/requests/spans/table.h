/* A table with a span in each row: its ids, its start, and its end or duration. */
#ifndef COMMAND_READ_REQUESTS_SPANS_TABLE_H
#define COMMAND_READ_REQUESTS_SPANS_TABLE_H

#include "read/requests/spans/parser.h"

/* Looks ahead, and goes back. */
bool is_table_of_spans(line_reader *lines);

bool read_table_of_spans(line_reader *lines, span_batch *into, problem *why);

#endif
