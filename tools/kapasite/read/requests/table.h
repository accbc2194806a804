/* The requests of a list, a spreadsheet's CSV or a load tester's table. */
#ifndef COMMAND_READ_REQUESTS_TABLE_H
#define COMMAND_READ_REQUESTS_TABLE_H

#include "read/requests/logs/request.h"
#include "read/text/lines.h"

bool read_table(line_reader *lines, request_sink *sink, problem *why);

#endif
