/* Files that are no use as they are, and what to give instead. */
#ifndef COMMAND_LATENCY_UNREADABLE_H
#define COMMAND_LATENCY_UNREADABLE_H

#include "input/lines.h"

/* For a file that is neither a log nor a summary, before it is tried as a table. */
bool check_readable(const line_reader *lines, problem *why);

#endif
