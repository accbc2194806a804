/* Files of traces: OTLP JSON, Jaeger JSON, Zipkin v2, and tables of spans. */
#ifndef COMMAND_READ_REQUESTS_SPANS_TRACES_H
#define COMMAND_READ_REQUESTS_SPANS_TRACES_H

#include "read/requests/request.h"
#include "read/text/lines.h"

#include <kapasite/fit.h>

/* Looks ahead, and goes back. */
bool holds_spans(line_reader *lines);

/* Adds every span of such a file to the fit. The account gets the format, and any doubts. */
bool read_spans(line_reader *lines, kk_fit *fit, file_account *account, problem *why);

#endif
