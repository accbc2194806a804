/* A table with a row for each point of a distribution: HdrHistogram's percentile output, as wrk2
 * and vegeta also write it; a percentile beside a time; or a bucket's bounds beside a count. */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_SPECTRUM_H
#define COMMAND_READ_REQUESTS_SUMMARY_SPECTRUM_H

#include "read/requests/logs/request.h"
#include "read/text/rows.h"

/* For both, the latest row is the header. */
bool is_spectrum_header(const row_reader *rows, const file_hints *hints);
bool read_spectrum(row_reader *rows, request_sink *sink, problem *why);

#endif
