/* When something with a rate limit and outages lets the next call in.
 *
 * The token bucket is one 64.64 time, v. A token is free at boundary b if floor(v) <= b, and taking
 * it sets v = max(v, b - (burst - 1) / rate) + 1 / rate. So the engine can jump straight to the
 * next token, and a faster gate never admits fewer calls. */
#ifndef KAPASITE_SIM_GATE_H
#define KAPASITE_SIM_GATE_H

#include "core/assert.h"
#include "sim/turns.h"

#include <stdbool.h>

typedef struct kk_gate {
    uint64_t opens_at; /* the first boundary with a token and no outage */
    uint64_t outage_end;

    double rate; /* 0 for no limit */
    uint64_t burst;
    kapasite_wide next_token, gap, saved_span; /* v, 1 / rate, and (burst - 1) / rate */

    uint64_t rate_since;   /* when the rate was set */
    double earlier_tokens; /* offered by the rates before that */
} kk_gate;

/* From boundary `now`. Saved tokens, or the share of a gap that is still owed, carry over. */
void kk_gate_set_rate(kk_gate *gate, double rate, uint64_t now);

void kk_gate_close_until(kk_gate *gate, uint64_t end);

/* The integral of the rate, from turn 0. */
static inline double kk_tokens_offered(const kk_gate *gate, uint64_t now) {
    return gate->earlier_tokens + gate->rate * (double)(now - gate->rate_since);
}

static inline void kk_gate_take_token(kk_gate *gate, uint64_t now) {
    KAPASITE_ASSERT(gate->rate != 0 && gate->opens_at <= now);
    if (now > gate->saved_span.high) {
        const kapasite_wide oldest_saved =
            kapasite_wide_subtract((kapasite_wide){now, 0}, gate->saved_span);
        gate->next_token = kapasite_wide_max(gate->next_token, oldest_saved);
    }
    gate->next_token = kapasite_wide_add(gate->next_token, gate->gap);
    gate->opens_at = gate->next_token.high;
}

#endif
