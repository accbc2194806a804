/* The files that a fit is made from. */
#ifndef COMMAND_COMMANDS_FIT_SOURCES_H
#define COMMAND_COMMANDS_FIT_SOURCES_H

#include "read/requests/request.h"
#include "read/text/lines.h"
#include "report/report.h"

#include <kapasite/fit.h>

/* The time in which a log has every request: from its first end to its last arrival. */
typedef struct logged_period {
    const char *path;
    double from, until;
} logged_period;

/* All zeros has no logs. */
typedef struct log_list {
    logged_period *periods;
    size_t count, capacity;
} log_list;

/* Adds a file's spans or requests to the fit. The report gets its facts and doubts, and a record in
 * the list "inputs". A log joins `logs`, whose periods the caller frees. */
bool read_source(kk_fit *fit, line_reader *lines, const file_hints *hints, report *found,
                 log_list *logs, problem *why);

#endif
