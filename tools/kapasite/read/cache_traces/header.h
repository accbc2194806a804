/* Which columns of a CSV trace hold which fields. */
#ifndef COMMAND_READ_CACHE_TRACES_HEADER_H
#define COMMAND_READ_CACHE_TRACES_HEADER_H

#include "read/cache_traces/fields.h"
#include "read/text/rows.h"

typedef struct trace_header {
    size_t columns[FIELDS]; /* NO_COLUMN for a field that the trace lacks */
    size_t rivals[FIELDS];  /* another column that fits as well, or NO_COLUMN */
} trace_header;

/* Looks in the latest row. `chosen` has the user's name or number for a field's column, or NULL.
 * Returns how many of the three needed fields it found. */
int match_trace_header(const row_reader *rows, const char *const chosen[FIELDS],
                       trace_header *header);

/* Refuses a header with a missing or doubtful column; else takes the units that it names. */
bool accept_trace_header(const row_reader *rows, const char *const chosen[FIELDS],
                         const trace_header *header, field_reader *fields, problem *why);

#endif
