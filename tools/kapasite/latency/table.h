/* The requests of a list, a spreadsheet's CSV or a load tester's table. */
#ifndef COMMAND_LATENCY_TABLE_H
#define COMMAND_LATENCY_TABLE_H

#include "input/lines.h"
#include "logs/request.h"

bool read_table(line_reader *lines, request_sink *sink, problem *why);

#endif
