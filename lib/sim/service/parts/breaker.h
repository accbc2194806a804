/* What a caller keeps to spare a callee that is failing: a retry budget, and a breaker. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_BREAKER_H
#define KAPASITE_SIM_SERVICE_PARTS_BREAKER_H

#include <kapasite/service_parts.h>

#include <stdbool.h>

#define KK_SAVED_RETRIES 10.0

static inline void kk_budget_earn(double *saved, const kk_call_options *call) {
    const double most =
        call->retry_budget > KK_SAVED_RETRIES ? call->retry_budget : KK_SAVED_RETRIES;
    *saved = *saved + call->retry_budget < most ? *saved + call->retry_budget : most;
}

/* Ten tenths add up to a hair under 1, and still buy a retry. */
static inline bool kk_budget_spend(double *saved) {
    const bool can_pay = *saved >= 1 - 1e-9;
    *saved -= can_pay ? 1 : 0;
    return can_pay;
}

typedef struct kk_breaker {
    bool is_open;
    uint64_t next_probe;
    uint64_t seen, failures; /* since it closed, and in the window */
    uint64_t window[KK_MAX_BREAKER_WINDOW / 64];
} kk_breaker;

/* While it is open, an attempt that it admits is a probe. */
static inline bool kk_breaker_admits(kk_breaker *breaker, const kk_call_options *call,
                                     uint64_t now) {
    if (!breaker->is_open) {
        return true;
    }
    const bool is_due = now >= breaker->next_probe;
    breaker->next_probe = is_due ? now + call->breaker_pause : breaker->next_probe;
    return is_due;
}

static inline void kk_breaker_hear(kk_breaker *breaker, const kk_call_options *call, bool succeeded,
                                   bool was_probe, uint64_t now) {
    if (breaker->is_open) {
        if (was_probe && succeeded) {
            *breaker = (kk_breaker){.is_open = false};
        }
        return;
    }
    const uint64_t place = breaker->seen++ % call->breaker_window, bit = UINT64_C(1) << place % 64;
    uint64_t *word = &breaker->window[place / 64];
    breaker->failures = breaker->failures - ((*word & bit) != 0) + !succeeded;
    *word = succeeded ? *word & ~bit : *word | bit;
    breaker->is_open = breaker->seen >= call->breaker_window &&
                       (double)breaker->failures >=
                           call->breaker_share * (double)call->breaker_window * (1 - 1e-9);
    breaker->next_probe = now + call->breaker_pause;
}

#endif
