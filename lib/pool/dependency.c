#include "pool/dependency.h"

/* A span longer than any run saves every token, and need not be exact. */
static kapasite_wide saved_span_of(kapasite_wide gap, uint64_t burst) {
    if (burst > 1 && gap.high > KK_LONGEST_STEP / (burst - 1)) {
        return (kapasite_wide){KK_LONGEST_STEP, 0};
    }
    return kapasite_wide_times(gap, burst - 1);
}

void kk_dependency_set_rate(kk_dependency *dependency, double rate, uint64_t now) {
    if (rate == dependency->rate) {
        return;
    }
    dependency->earlier_tokens = kk_tokens_offered(dependency, now);
    dependency->rate_since = now;
    dependency->next_token =
        rate != 0 && dependency->rate != 0
            ? kk_carry_over(dependency->next_token, now, dependency->rate, rate)
            : (kapasite_wide){now, 0};
    dependency->rate = rate;
    dependency->opens_at = kapasite_max(dependency->outage_end, dependency->next_token.high);
    if (rate != 0) {
        dependency->gap = kk_gap_of(rate);
        dependency->saved_span = saved_span_of(dependency->gap, dependency->burst);
    }
}

void kk_dependency_close_until(kk_dependency *dependency, uint64_t end) {
    dependency->outage_end = kapasite_max(dependency->outage_end, end);
    dependency->opens_at = kapasite_max(dependency->opens_at, end);
}
