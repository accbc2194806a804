/* Makes a request of each row, or says why there is none. */
#ifndef COMMAND_READ_REQUESTS_EXTRACTION_H
#define COMMAND_READ_REQUESTS_EXTRACTION_H

#include "read/requests/records.h"

/* READ_END, with a problem and the reader still looking ahead, if these lines have no durations. */
read_result read_rows(record_reader *records, request_sink *sink, problem *why);

#endif
