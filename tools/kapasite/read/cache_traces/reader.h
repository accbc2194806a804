/* A trace in any of its formats, as a stream of steps. */
#ifndef COMMAND_READ_CACHE_TRACES_READER_H
#define COMMAND_READ_CACHE_TRACES_READER_H

#include "cli/values.h"
#include "read/cache_traces/fields.h"
#include "read/cache_traces/monitor.h"
#include "read/text/rows.h"

typedef enum trace_format {
    TRACE_UNKNOWN,
    TRACE_MONITOR,
    TRACE_TWITTER,
    TRACE_CSV
} trace_format;

extern const char *const trace_format_names[TRACE_CSV + 1];

/* What the user said about the trace. Zeros leave everything to the trace itself. */
typedef struct trace_hints {
    trace_format format;
    const char *columns[FIELDS];
    const unit *time_unit, *ttl_unit;
    decimal_mark mark;
    date_order order;
    optional_real rate;
    bool has_exptimes;
} trace_hints;

/* Which columns of a CSV trace hold which fields. */
typedef struct trace_header {
    size_t columns[FIELDS]; /* NO_COLUMN for a field that the trace lacks */
    size_t rivals[FIELDS];  /* another column that fits as well, or NO_COLUMN */
} trace_header;

typedef struct trace_reader {
    line_reader *lines;
    trace_format format;
    uint32_t server; /* the kb_footprint of the server that the trace seems to be from */
    monitor_reader monitor;
    row_reader rows;
    trace_header header;
    field_reader fields;
    traffic counts;
    trace_step step;    /* the latest */
    bool was_cut_short; /* the last line had no ending, could not be read, and was left out */
} trace_reader;

/* Finds the format and the first line of data. The reader must be closed even if this fails. */
bool trace_open(trace_reader *trace, line_reader *lines, const trace_hints *hints, problem *why);
void trace_close(trace_reader *trace);

/* Reads the next step, and counts it. */
read_result trace_next(trace_reader *trace, problem *why);

static inline bool trace_has_column(const trace_reader *trace, trace_field field) {
    return trace->format == TRACE_CSV && trace->header.columns[field] != NO_COLUMN;
}

#endif
