/* The syntaxes in which Prometheus writes its samples: its text format and OpenMetrics's,
 * promtool's output, and the JSON of a query. */
#ifndef COMMAND_READ_REQUESTS_METRICS_EXPOSITION_H
#define COMMAND_READ_REQUESTS_METRICS_EXPOSITION_H

#include "read/text/lines.h"
#include "read/text/pairs.h"

typedef struct exposed_sample {
    slice name; /* empty in a query's result */
    pair_list labels;
    double value;
    double time;   /* in seconds since 1970, or NAN */
    size_t scrape; /* from 0: a file may be several, one after another */
    bool is_query_result;
} exposed_sample;

/* Returns false, with a problem, to stop. */
typedef bool (*sample_taker)(const exposed_sample *taken, void *context, problem *why);

/* Looks ahead, and goes back. */
bool holds_metrics(line_reader *lines);

/* Adds to `other_lines` those that are neither samples nor comments. */
bool read_exposition(line_reader *lines, sample_taker take, void *context, uint64_t *other_lines,
                     problem *why);

/* Takes name{label="value",...}, whose values keep their escapes. */
bool take_series(slice *text, slice *name, pair_list *labels);

/* A number as Go writes it, "+Inf" and "NaN" among them. */
bool read_metric_value(slice text, double *value);

#endif
