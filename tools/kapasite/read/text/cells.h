/* What one cell of a table says: a column's name, or an amount. */
#ifndef COMMAND_READ_TEXT_CELLS_H
#define COMMAND_READ_TEXT_CELLS_H

#include "base/number.h"
#include "base/units.h"

/* "Response Time (ms)", "response_time_ms" and "responseTimeMs" are one heading. */
typedef struct heading {
    char name[64];         /* in lower case, without punctuation or unit: "responsetime" */
    const unit *time_unit; /* NULL unless its last word names one */
    const unit *byte_unit;
} heading;

heading heading_of(slice cell);

/* `names` are separated by spaces. */
bool heading_is(const heading *column, const char *names);

typedef struct amount {
    double number;
    const unit *unit; /* NULL for a bare number */
} amount;

typedef const unit *(*unit_finder)(slice word);

/* A number of 0 or more, and perhaps a unit that `find_unit`, which may be NULL, knows. */
bool read_amount(slice cell, decimal_mark mark, unit_finder find_unit, amount *out, problem *why);

/* The same for a time, which may also have several parts, as "1m2.5s" does. */
bool read_time_amount(slice cell, decimal_mark mark, amount *out, problem *why);

/* "00:01:02.5", as databases and spreadsheets write a span of time. Only a heading can tell it from
 * a time of day. */
bool read_stopwatch(slice cell, amount *out);

/* A count has no fraction, so "1.234" and "1,234" both group thousands. A share may have one. */
bool read_tally(slice cell, double *count, problem *why);

/* "p99.9", "p(95)", "99%", "50th", "median", "min" or "max", from 0 to 1. */
bool read_percentile(slice cell, double *quantile);

/* Whether the cell is a number, of either sign, with or without a unit of time. */
bool looks_numeric(slice cell);

#endif
