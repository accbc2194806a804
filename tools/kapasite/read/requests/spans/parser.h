/* Streams a file of traces through yajl, into a batch. */
#ifndef COMMAND_READ_REQUESTS_SPANS_PARSER_H
#define COMMAND_READ_REQUESTS_SPANS_PARSER_H

#include "read/text/lines.h"

#include <kapasite/fit.h>

#include <jansson.h>

/* Spans on their way to a fit. A file may name a span's service only after the span, at the end of
 * its batch or its trace, so such spans wait here. All zeros, with the fit, is empty. */
typedef struct span_batch {
    kk_fit *fit;
    uint64_t count, untimed; /* of all that were added */
    bool has_consumer_root;
    double consumer_start, consumer_duration; /* of one such, by which to know it again */
    kk_fit_span *waiting;                     /* each with its process in place of its service */
    size_t waiting_count, capacity;
    json_t *texts;    /* each that a waiting span has, once */
    json_t *services; /* by process: its service, namespace and replica */
} span_batch;

#define UNKNOWN_SERVICE ((kk_text){"unknown_service", sizeof "unknown_service" - 1})

/* A span with no service waits, with its `process`, which may be empty. */
bool batch_add(span_batch *batch, const kk_fit_span *added, slice process, problem *why);

/* A file that ends within a document sets `is_cut_short`, and gives the spans that were whole. */
bool parse_spans(line_reader *lines, span_batch *into, bool *is_cut_short, problem *why);

#endif
