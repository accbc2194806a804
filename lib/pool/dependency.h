/* When the dependency admits a call: it needs a slot, a token, and no outage.
 *
 * The token bucket is one 64.64 time, v. A token is free at boundary b if floor(v) <= b, and taking
 * it sets v = max(v, b - (burst - 1) / rate) + 1 / rate. So the engine can jump straight to the
 * next token, and a faster dependency never admits fewer calls. */
#ifndef KAPASITE_POOL_DEPENDENCY_H
#define KAPASITE_POOL_DEPENDENCY_H

#include "pool/turns.h"

#include <stdbool.h>

typedef struct kk_dependency {
    uint64_t opens_at; /* the first boundary with a token and no outage */
    uint64_t slots;    /* UINT64_MAX for no limit */
    uint64_t outage_end;

    double rate; /* 0 for no limit */
    uint64_t burst;
    kapasite_wide next_token, gap, saved_span; /* v, 1 / rate, and (burst - 1) / rate */

    uint64_t rate_since;   /* when the rate was set */
    double earlier_tokens; /* offered by the rates before that */
} kk_dependency;

/* From boundary `now`. Saved tokens, or the share of a gap that is still owed, carry over. */
void kk_dependency_set_rate(kk_dependency *dependency, double rate, uint64_t now);

void kk_dependency_close_until(kk_dependency *dependency, uint64_t end);

/* The integral of the rate, from turn 0. */
static inline double kk_tokens_offered(const kk_dependency *dependency, uint64_t now) {
    return dependency->earlier_tokens + dependency->rate * (double)(now - dependency->rate_since);
}

static inline void kk_dependency_take_token(kk_dependency *dependency, uint64_t now) {
    if (now > dependency->saved_span.high) {
        const kapasite_wide oldest_saved =
            kapasite_wide_subtract((kapasite_wide){now, 0}, dependency->saved_span);
        dependency->next_token = kapasite_wide_max(dependency->next_token, oldest_saved);
    }
    dependency->next_token = kapasite_wide_add(dependency->next_token, dependency->gap);
    dependency->opens_at = dependency->next_token.high;
}

#endif
