/* Turns trees of spans into trees of visits. A visit is one run of one operation: a server span
 * with all its inner spans, or a client span whose callee left none. */
#ifndef KAPASITE_FIT_VISITS_H
#define KAPASITE_FIT_VISITS_H

#include "fit/spans.h"

enum {
    KK_VISIT_REQUEST = 1,
    KK_VISIT_BACKGROUND = 2, /* nobody waited for it */
    KK_VISIT_ENTRY = KK_VISIT_REQUEST | KK_VISIT_BACKGROUND,
    KK_VISIT_OPAQUE = 4, /* its insides are not known */
    KK_VISIT_UNUSED = 8, /* its request failed quickly, or is outside the period */
    KK_VISIT_JOINS = 16, /* it is of the stage before it, though it overlaps none of that */
    KK_VISIT_FAILED = 32 /* its request did */
};

typedef struct kk_visit {
    double duration;
    double wait;                 /* the part of that which was spent waiting for a worker */
    double called_at, call_time; /* as its caller saw it, from the caller's start */
    float early_wait;            /* for a worker, between its call and the start of its own span */
    uint32_t span;
    uint32_t cause;             /* the visit that called or started it, or KAPASITE_NO_ID */
    uint32_t first_call, calls; /* the visits that it waited for, in order of their start */
    uint32_t pool; /* one of the spans' texts, or KAPASITE_NO_ID; later, the pool's id */
    uint32_t operation;
    uint8_t depth, flags;
} kk_visit;

/* The part of its caller's wait that lies outside its own span. */
static inline double kk_transit_of(const kk_visit *visit) {
    return visit->call_time > visit->duration ? visit->call_time - visit->duration : 0;
}

/* As a request's. One that is not used counts as failed: it held a worker, but proves nothing. */
static inline uint32_t kk_visit_input_flags(const kk_visit *visit) {
    return (visit->flags & (KK_VISIT_FAILED | KK_VISIT_UNUSED)) != 0 ? KK_FIT_INPUT_FAILED : 0;
}

/* Each comes after its cause. */
typedef KAPASITE_LIST(kk_visit) kk_visits;

/* The spans are joined. Fills in what the summary says of spans. */
bool kk_find_visits(const kk_span_set *set, kk_visits *visits, kk_fit_summary *summary);

#endif
