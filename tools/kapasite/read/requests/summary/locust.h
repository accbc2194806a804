/* Locust's two tables. Each row of _stats.csv sums up an endpoint, and each row of
 * _stats_history.csv sums up the test so far, so the last "Aggregated" row has it all. */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_LOCUST_H
#define COMMAND_READ_REQUESTS_SUMMARY_LOCUST_H

#include "read/requests/logs/request.h"
#include "read/text/rows.h"

/* For both, the latest row is the header. */
bool is_locust_header(const row_reader *rows);
bool read_locust(row_reader *rows, request_sink *sink, problem *why);

#endif
