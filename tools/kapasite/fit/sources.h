/* The files that a fit is made from. */
#ifndef COMMAND_FIT_SOURCES_H
#define COMMAND_FIT_SOURCES_H

#include "input/lines.h"
#include "logs/request.h"
#include "report/report.h"

#include <kapasite/fit.h>

/* Adds a file's spans or requests to the fit. The report gets its facts and doubts, and a record in
 * the list "inputs". Sets `is_log` unless it holds traces. */
bool read_source(kk_fit *fit, line_reader *lines, const file_hints *hints, report *found,
                 bool *is_log, problem *why);

#endif
