/* A run has two clocks. Requests live on the engine's own, which counts **turns**. Whatever is
 * scheduled lives on this one, whose reading is called the **time**. In a public simulation the two
 * are equal.
 *
 * A study may stop the schedule's clock, to let a model fill before time 0. Or it may run it k
 * times faster through a stretch in which little changes, so that one turn in k is simulated. What
 * is measured there then counts k times. */
#ifndef KAPASITE_SIM_CLOCK_H
#define KAPASITE_SIM_CLOCK_H

#include "sim/turns.h"

/* It read `time` at `turn`, and has gained `speed` in each turn since. */
typedef struct kk_clock {
    uint64_t turn, time, speed;
} kk_clock;

#define KK_PLAIN_CLOCK ((kk_clock){.speed = 1})

static inline uint64_t kk_time_at(kk_clock clock, uint64_t turn) {
    return clock.time + (turn - clock.turn) * clock.speed;
}

/* The first turn at which it has reached `time`; KK_NEVER if it is stopped. */
static inline uint64_t kk_turn_at(kk_clock clock, uint64_t time) {
    if (clock.speed == 0 || time == KK_NEVER) {
        return KK_NEVER;
    }
    return clock.turn + (time > clock.time ? (time - clock.time - 1) / clock.speed + 1 : 0);
}

/* A total's gain since `start` is to count `times` more. This moves a period's own start back by
 * that much, which may wrap, as the later subtraction then does too. */
static inline void kk_count_again(uint64_t *period, uint64_t start, uint64_t total,
                                  uint64_t times) {
    *period -= (total - start) * times;
}

static inline void kk_count_wide_again(kapasite_wide *period, kapasite_wide start,
                                       kapasite_wide total, uint64_t times) {
    const kapasite_wide gain = kapasite_wide_subtract(total, start);
    *period = kapasite_wide_subtract(*period, kapasite_wide_times(gain, times));
}

#endif
