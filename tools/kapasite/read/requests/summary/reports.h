/* The report that a load tester ends with, as text or as JSON: a mean and a few percentiles. */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_REPORTS_H
#define COMMAND_READ_REQUESTS_SUMMARY_REPORTS_H

#include "read/requests/logs/request.h"
#include "read/text/lines.h"

/* READ_END, with the reader where it was, if the file is no such report. */
read_result read_if_report(line_reader *lines, request_sink *sink, problem *why);

#endif
