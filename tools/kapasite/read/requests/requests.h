/* The requests in any file of measurements: a log, a load tester's export, a summary, a table or
 * traces. The kind is recognised from the file's first lines, and the rest is streamed. */
#ifndef COMMAND_READ_REQUESTS_REQUESTS_H
#define COMMAND_READ_REQUESTS_REQUESTS_H

#include "read/requests/request.h"
#include "read/text/lines.h"

/* Calls `take` for each request. Logs come roughly in the order in which requests ended, and other
 * files in any order. A file with no request is a failure. `lines` must still be looking ahead, and
 * the account must be freed whether or not this succeeds. */
bool read_requests(line_reader *lines, const file_hints *hints, request_taker take, void *context,
                   file_account *account, problem *why);

/* The same, from a path. */
bool read_request_file(const char *path, const file_hints *hints, request_taker take, void *context,
                       file_account *account, problem *why);

#endif
