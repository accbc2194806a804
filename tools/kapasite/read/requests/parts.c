#include "read/requests/parts.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_HELD_SPANS = 10000000,
    TELLING_STEPS = 3
};

/* How much of a request may lie outside a step that does nearly all of it. */
#define OUTER_SHARE 0.15
#define OUTER_SECONDS 0.003

typedef struct held_span {
    uint64_t parent;
    request found;
    char *text; /* of its method and name */
} held_span;

static uint64_t span_id(const fields *row, role which) {
    return slice_hash(row->of[which], slice_hash(row->of[ROLE_TRACE], 0));
}

bool note_span(held_spans *spans, const fields *row, problem *why) {
    spans->ids = reserve(spans->ids, &spans->id_capacity, spans->id_count + 1, sizeof(uint64_t));
    spans->ids[spans->id_count++] = span_id(row, ROLE_SPAN);
    return spans->id_count <= MOST_HELD_SPANS ||
           FAIL(why, "past the limit of 10,000,000 spans; a part of the file will do");
}

void hold_span(held_spans *spans, const fields *row, request found) {
    char *text = formatted("%.*s%.*s", (int)found.method.size, found.method.data,
                           (int)found.name.size, found.name.data);
    found.method = (slice){text, strnlen(text, found.method.size)};
    found.name = slice_of(text + found.method.size);
    found.replica = slice_of("");
    spans->items = reserve(spans->items, &spans->capacity, spans->count + 1, sizeof(held_span));
    spans->items[spans->count++] = (held_span){span_id(row, ROLE_PARENT), found, text};
}

static int in_order_of_id(const void *one, const void *other) {
    uint64_t first = *(const uint64_t *)one;
    uint64_t second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

bool send_held_spans(held_spans *spans, request_sink *sink, problem *why) {
    if (spans->id_count) {
        qsort(spans->ids, spans->id_count, sizeof(uint64_t), in_order_of_id);
    }
    for (size_t i = 0; i < spans->count; i++) {
        if (spans->id_count && bsearch(&spans->items[i].parent, spans->ids, spans->id_count,
                                       sizeof(uint64_t), in_order_of_id)) {
            sink_omit(sink, OMIT_PART);
        } else if (!sink_send(sink, &spans->items[i].found, why)) {
            return false;
        }
    }
    return true;
}

void free_held_spans(held_spans *spans) {
    while (spans->count) {
        free(spans->items[--spans->count].text);
    }
    free(spans->items);
    free(spans->ids);
}

static uint64_t kind_of_line(const fields *row) {
    return slice_hash(row->of[ROLE_KIND], is_untimed(row->of[ROLE_DURATION]));
}

void note_step_of_request(logged_steps *steps, const fields *row, const request *found) {
    if (!is_untimed(row->of[ROLE_REQUEST_ID]) && steps->count < COUNT_OF(steps->seen)) {
        steps->seen[steps->count++] = (struct logged_step){
            slice_hash(row->of[ROLE_REQUEST_ID], slice_hash(found->name, 0)), kind_of_line(row),
            isnan(found->duration) ? -1 : found->duration, found->failed};
    }
}

/* Of two lines with the same time, the later is the request's own. */
static bool has_outer_step(const logged_steps *steps, const struct logged_step *own) {
    for (const struct logged_step *each = steps->seen; each < steps->seen + steps->count; each++) {
        double rest = each->duration - own->duration;
        bool is_within = rest > 0 || (rest == 0 && each > own);
        bool is_nearly_all =
            each->failed == own->failed && rest <= OUTER_SHARE * each->duration + OUTER_SECONDS;
        if (each->request == own->request && each->kind != own->kind && is_within &&
            (own->duration <= 0 || is_nearly_all)) {
            return true;
        }
    }
    return false;
}

void learn_inner_steps(logged_steps *steps) {
    for (size_t first = 0; first < steps->count; first++) {
        uint64_t kind = steps->seen[first].kind;
        size_t lines = 0;
        size_t inner = 0;
        for (size_t i = 0; i < steps->count && (i >= first || steps->seen[i].kind != kind); i++) {
            if (steps->seen[i].kind == kind) {
                lines++;
                inner += has_outer_step(steps, &steps->seen[i]);
            }
        }
        if (inner >= TELLING_STEPS && inner * 4 >= lines * 3) {
            steps->inner_kinds[steps->inner_count++] = kind;
        }
    }
}

bool is_inner_step(const logged_steps *steps, const fields *row) {
    for (size_t i = 0; i < steps->inner_count; i++) {
        if (steps->inner_kinds[i] == kind_of_line(row)) {
            return true;
        }
    }
    return false;
}
