/* When new requests arrive, paced or at random. The clock between them is fractional, so that
 * rounding to boundaries never changes the rate. Times are worked out a batch ahead. */
#ifndef KAPASITE_SIM_ARRIVALS_H
#define KAPASITE_SIM_ARRIVALS_H

#include "model/curve.h"
#include "sim/clock.h"
#include "sim/sampler.h"
#include "sim/turns.h"

typedef struct kk_arrival_clock {
    uint64_t next_due; /* KK_NEVER with a rate of 0 */
    size_t used;
    uint64_t batch[KK_BATCH];
    double rate;
    kapasite_wide time; /* 64.64: where the next batch starts from */
    bool is_poisson;
    kapasite_random random;
    kk_ziggurats *ziggurats;

    /* If the rate follows a curve. The next batch starts `requests` into that piece of it. */
    const kk_rate_point *curve;
    size_t curve_count, piece;
    double curve_scale, requests;
    kk_clock schedule; /* which the curve's times are on */
} kk_arrival_clock;

/* From boundary `now`. The share of a paced gap that is still owed carries over. */
void kk_arrivals_set_rate(kk_arrival_clock *clock, double rate, uint64_t now);

/* The same, for a traffic whose rate follows a curve. `share` multiplies it. */
void kk_arrivals_follow_curve(kk_arrival_clock *clock, const kk_model_traffic *traffic,
                              double share, kk_clock schedule, uint64_t now);

void kk_arrivals_refill(kk_arrival_clock *clock);

static inline void kk_arrivals_advance(kk_arrival_clock *clock) {
    if (KAPASITE_UNLIKELY(clock->used == KK_BATCH)) {
        kk_arrivals_refill(clock);
    }
    clock->next_due = clock->batch[clock->used++];
}

#endif
