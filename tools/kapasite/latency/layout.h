/* Where the durations are in a latency file: which tool wrote it, and which column to read. */
#ifndef COMMAND_LATENCY_LAYOUT_H
#define COMMAND_LATENCY_LAYOUT_H

#include "input/cells.h"
#include "input/rows.h"

typedef enum latency_source {
    FROM_TABLE,
    FROM_JMETER,
    FROM_K6,
    FROM_HEY
} latency_source;

typedef struct latency_layout {
    latency_source source;
    size_t duration;   /* the column of durations */
    size_t row_kind;   /* JMeter's responseMessage or k6's metric_name; else NO_COLUMN */
    const unit *unit;  /* as the tool or the header gives it; else NULL */
    char *column_name; /* NULL without a header. The caller frees it, even after a failure. */
} latency_layout;

/* Leaves `rows` just before the first row of data. `wanted` is the user's choice of column, a name
 * or a number from 1, or NULL. */
bool find_latency_layout(row_reader *rows, const char *wanted, latency_layout *layout,
                         problem *why);

#endif
