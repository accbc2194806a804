/* Spans on their way to a fit. A file may name a span's service only after the span, at the end of
 * its batch or its trace, so such spans wait here. */
#ifndef COMMAND_READ_REQUESTS_SPANS_BATCH_H
#define COMMAND_READ_REQUESTS_SPANS_BATCH_H

#include "base/problem.h"

#include <kapasite/fit.h>

#include <jansson.h>

/* All zeros, with the fit, is empty. */
typedef struct span_batch {
    kk_fit *fit;
    uint64_t count, untimed; /* of all that were added */
    bool has_consumer_root;
    double consumer_start, consumer_duration; /* of one such, by which to know it again */
    kk_fit_span *waiting;                     /* each with its process in place of its service */
    size_t waiting_count, capacity;
    json_t *texts;    /* each that a waiting span has, once */
    json_t *services; /* by process */
} span_batch;

/* A span with no service waits, with its `process`, which may be empty. */
bool batch_add(span_batch *batch, const kk_fit_span *added, span process, problem *why);

void batch_name_process(span_batch *batch, span process, span service);

/* Sends on the spans that wait. `service`, which may be empty, is for those with no process. */
bool batch_end(span_batch *batch, span service, problem *why);

void batch_free(span_batch *batch);

#endif
