/* The spans as they were given, joined into trees. */
#ifndef KAPASITE_FIT_SPANS_H
#define KAPASITE_FIT_SPANS_H

#include "core/names.h"

#include <kapasite/fit.h>

/* Beside the bits of kk_fit_input_flag. */
enum {
    KK_HELD_UNTIMED = KK_FIT_INPUT_NO_START | KK_FIT_INPUT_NO_DURATION,
    KK_HELD_REPEATED = 16,
    KK_HELD_STRAY = 32,     /* its parent is missing, and it is no request from outside */
    KK_HELD_BACKGROUND = 64 /* it is a root, but no request */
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
    uint16_t detail;              /* a hash */
    uint8_t kind, flags;
} kk_held_span;

/* All zeros, with the arena, holds no spans. */
typedef struct kk_span_set {
    kapasite_arena *arena;
    kapasite_names texts;
    KAPASITE_LIST(kk_held_span) spans;
    bool is_joined; /* from then on, the spans have `tree` in place of `given` */
} kk_span_set;

bool kk_spans_add(kk_span_set *set, const kk_fit_span *span);

/* Once, after the last span. */
bool kk_spans_join(kk_span_set *set);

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
