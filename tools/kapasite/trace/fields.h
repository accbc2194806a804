/* The cells of one operation, which Twitter's traces and CSV traces both have. */
#ifndef COMMAND_TRACE_FIELDS_H
#define COMMAND_TRACE_FIELDS_H

#include "input/cells.h"
#include "input/date.h"
#include "trace/step.h"

typedef enum trace_field {
    FIELD_TIME,
    FIELD_OP,
    FIELD_KEY, /* a trace needs these three */
    FIELD_SIZE,
    FIELD_TTL,
    FIELD_KEY_SIZE,
    FIELD_COUNT,
    FIELDS
} trace_field;

extern const char *const field_names[FIELDS];

/* How to read bare numbers and dates. */
typedef struct field_units {
    const unit *of[FIELDS]; /* NULL for seconds or bytes */
    decimal_mark mark;
    date_order order;
    bool had_date; /* on the last line, in place of a number */
    bool has_read_time;
    double first_time;          /* as a bare number */
    bool time_unit_is_inferred; /* the first time was too large to be in seconds */
} field_units;

/* A field that the trace lacks is an empty cell. */
bool read_fields(field_units *units, const span cells[FIELDS], trace_step *step, problem *why);

#endif
