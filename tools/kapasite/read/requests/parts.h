/* Rows that are parts of a request with a row of its own: the spans below a root, and the lines
 * that a program logs for a request before its last. */
#ifndef COMMAND_READ_REQUESTS_PARTS_H
#define COMMAND_READ_REQUESTS_PARTS_H

#include "read/requests/fields.h"
#include "read/text/lines.h"

/* A span with a parent is a request only if that parent is not in the file, so it is held until the
 * file ends. All zeros holds none. */
typedef struct held_spans {
    uint64_t *ids;
    struct held_span *items;
    size_t id_count, id_capacity, count, capacity;
} held_spans;

bool note_span(held_spans *spans, const fields *row, problem *why);
void hold_span(held_spans *spans, const fields *row, request found);
bool send_held_spans(held_spans *spans, request_sink *sink, problem *why);
void free_held_spans(held_spans *spans);

/* An id alone proves nothing, since a caller passes its own to every call that it makes. But a line
 * with the id and path of a line of another kind, and either no time or nearly that line's, is a
 * step on the way to it. The file's first rows show which kinds are steps. All zeros knows none. */
typedef struct logged_steps {
    struct logged_step {
        uint64_t request, kind;
        double duration;
        bool failed;
    } seen[LOOKAHEAD_LINES];
    uint64_t inner_kinds[LOOKAHEAD_LINES];
    size_t count, inner_count;
} logged_steps;

void note_step_of_request(logged_steps *steps, const fields *row, const request *found);
void learn_inner_steps(logged_steps *steps);
bool is_inner_step(const logged_steps *steps, const fields *row);

#endif
