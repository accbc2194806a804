/* The requests of a log: a line each, in a known order, as JSON, or as key=value. */
#ifndef COMMAND_READ_REQUESTS_LOGS_LOG_H
#define COMMAND_READ_REQUESTS_LOGS_LOG_H

#include "read/requests/logs/splitter.h"

/* `log` has its format, and is still looking ahead. READ_END, with a problem that says so, if no
 * line that it can see has a duration. */
read_result read_log(log_splitter *log, request_sink *sink, problem *why);

#endif
