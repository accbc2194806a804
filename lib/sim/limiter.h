/* When something with a rate limit and outages lets the next call in.
 *
 * The token bucket is one 64.64 time, v. A token is free at boundary b if floor(v) <= b, and taking
 * it sets v = max(v, b - (burst - 1) / rate) + 1 / rate. So the engine can jump straight to the
 * next token, and a faster limiter never admits fewer calls. */
#ifndef KAPASITE_SIM_LIMITER_H
#define KAPASITE_SIM_LIMITER_H

#include "core/assert.h"
#include "sim/turns.h"

#include <stdbool.h>

typedef struct kk_limiter {
    uint64_t opens_at; /* the first boundary with a token and no outage */
    uint64_t outage_end;

    double rate; /* 0 for no limit */
    uint64_t burst;
    kapasite_wide next_token, gap, saved_span; /* v, 1 / rate, and (burst - 1) / rate */

    uint64_t rate_since;   /* when the rate was set */
    double earlier_tokens; /* offered by the rates before that */
} kk_limiter;

/* From boundary `now`. Saved tokens, or the share of a gap that is still owed, carry over. */
void kk_limiter_set_rate(kk_limiter *limiter, double rate, uint64_t now);

void kk_limiter_close_until(kk_limiter *limiter, uint64_t end);

/* The integral of the rate, from turn 0. */
static inline double kk_tokens_offered(const kk_limiter *limiter, uint64_t now) {
    return limiter->earlier_tokens + limiter->rate * (double)(now - limiter->rate_since);
}

static inline void kk_limiter_take_token(kk_limiter *limiter, uint64_t now) {
    KAPASITE_ASSERT(limiter->rate != 0 && limiter->opens_at <= now);
    if (now > limiter->saved_span.high) {
        const kapasite_wide oldest_saved =
            kapasite_wide_subtract((kapasite_wide){now, 0}, limiter->saved_span);
        limiter->next_token = kapasite_wide_max(limiter->next_token, oldest_saved);
    }
    limiter->next_token = kapasite_wide_add(limiter->next_token, limiter->gap);
    limiter->opens_at = limiter->next_token.high;
}

#endif
