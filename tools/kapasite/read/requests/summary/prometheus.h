/* The times in a scrape of Prometheus metrics: one histogram or summary, over all of its labels, or
 * over those that the user's choice names, as in http_seconds{handler="/cart"}. */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_PROMETHEUS_H
#define COMMAND_READ_REQUESTS_SUMMARY_PROMETHEUS_H

#include "read/requests/logs/request.h"
#include "read/text/lines.h"

/* Looks ahead, and goes back. */
bool is_prometheus(line_reader *lines);

bool read_prometheus(line_reader *lines, request_sink *sink, problem *why);

#endif
