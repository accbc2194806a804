/* Turns trees of spans into trees of visits. A visit is one run of one operation: a server span
 * with all its inner spans, a client span whose callee left none, or a stretch of another visit
 * that is found later, such as a transaction. */
#ifndef KAPASITE_FIT_SPANS_VISITS_H
#define KAPASITE_FIT_SPANS_VISITS_H

#include "fit/measure/times.h"
#include "fit/spans/spans.h"

typedef enum kk_visit_kind {
    KK_VISIT_SERVER,
    KK_VISIT_OPAQUE,    /* its insides are not known */
    KK_VISIT_POOL_WAIT, /* for a connection, until that is found */
    /* Stretches. Their calls keep the clock of the visit that they lie in. */
    KK_VISIT_CONNECTION,
    KK_VISIT_TRANSACTION,
    /* These hold no worker of their own. */
    KK_VISIT_LOOKUP, /* a cache's read, and any miss */
    KK_VISIT_MISS,
    KK_VISIT_CLIENT /* a root that is only a call, as a load tester's is */
} kk_visit_kind;

enum {
    KK_VISIT_REQUEST = 1,
    KK_VISIT_BACKGROUND = 2, /* it comes by itself, and nobody waits for it */
    KK_VISIT_ENTRY = KK_VISIT_REQUEST | KK_VISIT_BACKGROUND,
    KK_VISIT_POOLED = 4,   /* it took its connection from a pool in its caller */
    KK_VISIT_ABSORBED = 8, /* it has become a part of another's time */
    /* An entry's, which hold for all below it: */
    KK_VISIT_EXCLUDED = 16,
    KK_VISIT_PROBE = 32,
    KK_VISIT_FAILED = 64,
    KK_VISIT_UNUSED = 128 /* it failed, but the successes are so like it that they stand for it */
};

/*     call_time = transit + early_wait + duration, where `transit` counts in its caller's
 *     duration  = wait + own + its calls' time */
typedef struct kk_visit {
    double start; /* on its own host's clock */
    double duration, wait;
    double called_at, call_time; /* as its caller saw it, from the start of the caller's span */
    double early_wait;           /* for a worker, between its call and the start of its own span */
    double own, transit;         /* once its calls are arranged; `transit` is to them and back */
    double unqueued;             /* its duration if nothing in or below it had waited */

    float slowness; /* of the spell that its own time and transit were in; 0 for none */
    uint32_t span;  /* its own; of a stretch, that of its first call */
    uint32_t entry; /* the request or background visit that it is part of */
    uint32_t cause; /* the visit that called or started it, or KAPASITE_NO_ID */
    uint32_t first_call, next_call; /* a list of those that it called, to KAPASITE_NO_ID */
    uint32_t pool;      /* one of the spans' texts, or KAPASITE_NO_ID; later, the pool's id */
    uint32_t operation; /* once it is named */
    uint32_t endpoint;  /* of a request, the operation that it came to, even if it failed */
    uint8_t kind, flags;
    uint8_t depth;    /* of a stretch, how many more lie within it; else how many spans above it */
    uint8_t cache;    /* of a lookup and its miss, from 1 */
    uint8_t order;    /* once it is arranged, a kk_recorded_start */
    bool is_detached; /* its caller went on without it, so its `call_time` is 0 */
    bool is_concurrent; /* it is a lookup or begins with one, and misses show that such overlap */
} kk_visit;

typedef struct kk_visits {
    kapasite_arena *arena;
    kk_span_set *set;
    KAPASITE_LIST(kk_visit) list; /* those of spans come after their causes */
    size_t of_spans;
} kk_visits;

static inline kk_visit *kk_visit_at(const kk_visits *visits, size_t id) {
    return &visits->list.items[id];
}

static inline const kk_held_span *kk_span_of(const kk_visits *visits, const kk_visit *visit) {
    return &visits->set->spans.items[visit->span];
}

static inline uint8_t kk_entry_flags(const kk_visits *visits, const kk_visit *visit) {
    return kk_visit_at(visits, visit->entry)->flags;
}

static inline bool kk_is_stretch(const kk_visit *visit) {
    return visit->kind >= KK_VISIT_CONNECTION && visit->kind <= KK_VISIT_MISS;
}

static inline double kk_call_end(const kk_visit *call) {
    return call->called_at + call->call_time;
}

/* The visit of a span that a visit is, or lies in. */
static inline const kk_visit *kk_host_of(const kk_visits *visits, const kk_visit *visit) {
    while (kk_is_stretch(visit)) {
        visit = kk_visit_at(visits, visit->cause);
    }
    return visit;
}

/* The step of the clock that a visit's calls were timed by. */
static inline double kk_step_of_calls(const kk_visits *visits, const kk_visit *visit) {
    return kk_clock_step(visits->set, kk_span_of(visits, kk_host_of(visits, visit))->service);
}

/* The spans are joined. Fills in what the summary says of spans. */
bool kk_find_visits(kk_visits *visits, kk_fit_summary *summary);

/* Makes the lists of calls afresh, from each visit's cause. */
void kk_link_visits(kk_visits *visits);

/* Lists a visit's calls in order of their start. Of those that start together the shortest is
 * first, since a coarse clock gives one start to calls in a row. */
bool kk_list_calls(const kk_visits *visits, uint32_t id, kk_keyed_list *calls);

/* Adds a stretch to the visit that `first` is called by, from `first`'s start to `end`. Returns its
 * id, or KAPASITE_NO_ID. */
uint32_t kk_add_stretch(kk_visits *visits, kk_visit_kind kind, uint32_t first, double end);

/* Moves a call into a stretch of its caller's, unless stretches would nest too deep. */
void kk_move_into_stretch(kk_visits *visits, uint32_t call, uint32_t stretch);

#endif
