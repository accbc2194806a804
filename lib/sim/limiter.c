#include "sim/limiter.h"

/* A span longer than any run saves every token, and need not be exact. */
static kapasite_wide saved_span_of(kapasite_wide gap, uint64_t burst) {
    if (burst > 1 && gap.high > KK_LONGEST_STEP / (burst - 1)) {
        return (kapasite_wide){KK_LONGEST_STEP, 0};
    }
    return kapasite_wide_times(gap, burst - 1);
}

void kk_limiter_set_rate(kk_limiter *limiter, double rate, uint64_t now) {
    if (rate == limiter->rate) {
        return;
    }
    limiter->earlier_tokens = kk_tokens_offered(limiter, now);
    limiter->rate_since = now;
    limiter->next_token = rate != 0 && limiter->rate != 0
                              ? kk_carry_over(limiter->next_token, now, limiter->rate, rate)
                              : (kapasite_wide){now, 0};
    limiter->rate = rate;
    limiter->opens_at = kapasite_max(limiter->outage_end, limiter->next_token.high);
    if (rate != 0) {
        limiter->gap = kk_gap_of(rate);
        limiter->saved_span = saved_span_of(limiter->gap, limiter->burst);
    }
}

void kk_limiter_close_until(kk_limiter *limiter, uint64_t end) {
    limiter->outage_end = end;
    limiter->opens_at = kapasite_max(end, limiter->next_token.high);
}
