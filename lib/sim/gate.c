#include "sim/gate.h"

/* A span longer than any run saves every token, and need not be exact. */
static kapasite_wide saved_span_of(kapasite_wide gap, uint64_t burst) {
    if (burst > 1 && gap.high > KK_LONGEST_STEP / (burst - 1)) {
        return (kapasite_wide){KK_LONGEST_STEP, 0};
    }
    return kapasite_wide_times(gap, burst - 1);
}

void kk_gate_set_rate(kk_gate *gate, double rate, uint64_t now) {
    if (rate == gate->rate) {
        return;
    }
    gate->earlier_tokens = kk_tokens_offered(gate, now);
    gate->rate_since = now;
    gate->next_token = rate != 0 && gate->rate != 0
                           ? kk_carry_over(gate->next_token, now, gate->rate, rate)
                           : (kapasite_wide){now, 0};
    gate->rate = rate;
    gate->opens_at = kapasite_max(gate->outage_end, gate->next_token.high);
    if (rate != 0) {
        gate->gap = kk_gap_of(rate);
        gate->saved_span = saved_span_of(gate->gap, gate->burst);
    }
}

void kk_gate_close_until(kk_gate *gate, uint64_t end) {
    gate->outage_end = end;
    gate->opens_at = kapasite_max(end, gate->next_token.high);
}
