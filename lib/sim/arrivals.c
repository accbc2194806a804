#include "sim/arrivals.h"

static void fill_paced(kk_arrival_clock *clock) {
    const kapasite_wide gap = kk_gap_of(clock->rate);
    for (size_t i = 0; i < KK_BATCH; i++) {
        clock->batch[i] = clock->time.high;
        clock->time = kapasite_wide_add(clock->time, gap);
    }
}

/* A batch is summed in a double, from its first whole turn, so precision does not fade with time.
 * It spans under 2^48 * 64 * KK_BATCH turns, which an int64_t holds. */
static void fill_poisson(kk_arrival_clock *clock) {
    const kapasite_ziggurat *ziggurat = kk_ziggurat(clock->ziggurats, KAPASITE_EXPONENTIAL);
    const double mean_gap = 1 / clock->rate;
    const uint64_t base = clock->time.high;
    double offset = (double)(clock->time.low >> 11) * 0x1p-53;
    /* Chance falls short of this once in 10^100 batches; a broken generator would stop the clock.
     */
    const double least_end = offset + mean_gap * KK_BATCH / 16;
    kapasite_variate_words(&clock->random, clock->batch, KK_BATCH);
    for (size_t i = 0; i < KK_BATCH; i++) {
        offset += mean_gap * kapasite_variate(ziggurat, clock->batch[i], &clock->random);
        clock->batch[i] = base + (uint64_t)(int64_t)offset;
    }
    const double end = offset > least_end ? offset : least_end;
    clock->time = kapasite_wide_add((kapasite_wide){base, 0}, kk_fixed_point(end));
}

void kk_arrivals_refill(kk_arrival_clock *clock) {
    if (clock->is_poisson) {
        fill_poisson(clock);
    } else {
        fill_paced(clock);
    }
    clock->used = 0;
}

/* Where a new rate starts from. Poisson arrivals have no memory, so nothing is owed. */
static kapasite_wide start_of_rate(const kk_arrival_clock *clock, double rate, uint64_t now) {
    if (clock->is_poisson || clock->rate == 0) {
        return (kapasite_wide){now, 0};
    }
    const kapasite_wide unused =
        kapasite_wide_times(kk_gap_of(clock->rate), KK_BATCH - clock->used + 1);
    return kk_carry_over(kapasite_wide_subtract(clock->time, unused), now, clock->rate, rate);
}

void kk_arrivals_set_rate(kk_arrival_clock *clock, double rate, uint64_t now) {
    if (rate == 0) {
        clock->rate = 0;
        clock->next_due = KK_NEVER;
    } else if (rate != clock->rate) {
        clock->time = start_of_rate(clock, rate, now);
        clock->rate = rate;
        clock->used = KK_BATCH;
        kk_arrivals_advance(clock);
    }
}
