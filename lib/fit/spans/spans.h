/* The spans as they were given, joined into trees. */
#ifndef KAPASITE_FIT_SPANS_SPANS_H
#define KAPASITE_FIT_SPANS_SPANS_H

#include "core/names.h"

#include <kapasite/fit.h>

/* Beside the bits of kk_fit_input_flag. */
enum {
    KK_HELD_UNTIMED = KK_FIT_INPUT_NO_START | KK_FIT_INPUT_NO_DURATION,
    KK_HELD_REPEATED = 1 << 12,
    KK_HELD_STRAY = 1 << 13,     /* its parent is missing, and it is no request from outside */
    KK_HELD_BACKGROUND = 1 << 14 /* it is a root, but no request */
};

typedef struct kk_held_span {
    union {
        struct {
            uint64_t trace, id, parent_id;
        } given;
        struct {
            uint32_t parent, first_child, next_sibling; /* places in the list, or KAPASITE_NO_ID */
        } tree;
    };
    double start, duration;
    uint32_t service, name, peer; /* of the texts; the peer may be KAPASITE_NO_ID */
    uint32_t key;
    float weight;
    uint32_t detail; /* a hash; for a cache, one of the texts */
    uint16_t instance, flags;
    uint8_t kind;
} kk_held_span;

/* What is known of one of the texts as a service's or a peer's name. */
typedef struct kk_service_text {
    bool is_service, is_called; /* the second, by a span that is no wait */
    bool has_fine_clock;        /* some span starts between two milliseconds */
    uint8_t group_size;         /* the bytes of "namespace/" that it starts with */
} kk_service_text;

/* All zeros, with the arena, holds no spans. */
typedef struct kk_span_set {
    kapasite_arena *arena;
    kapasite_names texts, instances;
    KAPASITE_LIST(kk_service_text) services; /* by text */
    KAPASITE_LIST(kk_held_span) spans;
    uint32_t flags; /* that any span has */
    bool is_joined; /* from then on, the spans have `tree` in place of `given` */
} kk_span_set;

bool kk_spans_add(kk_span_set *set, const kk_fit_span *span);

/* Once, after the last span. It also shortens the names that need no namespace or port. */
bool kk_spans_join(kk_span_set *set);

/* By how much a start on that service's clock may be too early. OpenTelemetry's JavaScript cuts
 * starts to the millisecond, though it keeps durations whole. */
static inline double kk_clock_step(const kk_span_set *set, uint32_t service) {
    return set->services.items[service].has_fine_clock ? 2e-6 : 0.001;
}

static inline bool kk_span_is_timed(const kk_held_span *span) {
    return (span->flags & (KK_HELD_UNTIMED | KK_HELD_REPEATED)) == 0;
}

static inline bool kk_span_is_root(const kk_held_span *span) {
    return span->tree.parent == KAPASITE_NO_ID &&
           (span->flags & (KK_HELD_REPEATED | KK_HELD_STRAY)) == 0;
}

/* A root that is only a call, as a load tester's is, stands for the span that served it. */
static inline uint32_t kk_span_behind_root(const kk_held_span *spans, uint32_t root) {
    const uint32_t child = spans[root].tree.first_child;
    const bool is_served = spans[root].kind == KK_SPAN_CLIENT && child != KAPASITE_NO_ID &&
                           spans[child].tree.next_sibling == KAPASITE_NO_ID &&
                           spans[child].kind == KK_SPAN_SERVER && kk_span_is_timed(&spans[child]);
    return is_served ? child : root;
}

#endif
