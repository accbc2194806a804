/* Files in which no request stands alone: histograms, percentiles and load testers' reports. */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_SUMMARY_H
#define COMMAND_READ_REQUESTS_SUMMARY_SUMMARY_H

#include "read/requests/logs/request.h"
#include "read/text/lines.h"

/* Sends times with weights. READ_END, with the reader where it was, if the file is no summary. */
read_result read_if_summary(line_reader *lines, request_sink *sink, problem *why);

#endif
