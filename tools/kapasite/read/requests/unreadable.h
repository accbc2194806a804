/* Files that are no use as they are, and what to give instead. */
#ifndef COMMAND_READ_REQUESTS_UNREADABLE_H
#define COMMAND_READ_REQUESTS_UNREADABLE_H

#include "read/text/lines.h"

/* For a file that is neither a log nor a summary, before it is tried as a table. */
bool check_readable(const line_reader *lines, problem *why);

#endif
