/* What a run measures.
 *
 * Counts and integrals run from turn 0 in one tally, and a span's figures are the difference from a
 * copy taken at its start. They are whole numbers, so rows add up exactly, whatever their length.
 * Peaks and histograms cannot be subtracted: they are kept for the row, and merged at its end. */
#ifndef KAPASITE_SIM_POOL_ENGINE_METER_H
#define KAPASITE_SIM_POOL_ENGINE_METER_H

#include "core/arena.h"
#include "sim/figures.h"
#include "sim/level.h"

/* Where an attempt can be. */
typedef enum kk_stage {
    KK_QUEUED,
    KK_AWAITING_CORE,
    KK_WORKING,
    KK_AWAITING_DEPENDENCY,
    KK_TAKING_TOKEN, /* only in the reference model */
    KK_CALLING,
    KK_STAGES
} kk_stage;

typedef struct kk_pool_counts {
    uint64_t turn, backlog;
    uint64_t requests, retries, failed, timed_out, late, rejected, dropped, tokens_taken;
    kapasite_wide stage_turns[KK_STAGES];
    kapasite_wide worker_turns, slot_turns, used_slot_turns;
    double tokens_offered;
} kk_pool_counts;

typedef struct kk_span {
    kk_pool_counts start;
    uint64_t peak_in_flight, peak_queued;
    kapasite_histogram latency, wait;
    bool is_warmup;
} kk_span;

typedef struct kk_meter {
    kk_level levels[KK_STAGES];
    kk_pool_counts tally;
    kk_span row;
    kk_span measured;          /* the rows since the warm-up */
    uint64_t warmup_successes; /* the rest are counted by `measured.latency` */
} kk_meter;

/* `meter` is zeroed. Its size does not depend on the run. False if out of memory. */
bool kk_meter_start(kk_meter *meter, kapasite_arena *arena);

void kk_meter_open_row(kk_meter *meter, bool is_warmup);

/* Brings the integrals up to `now`. The limits have held since the last call. */
void kk_meter_integrate(kk_meter *meter, uint64_t now, uint64_t workers, uint64_t slots);

/* After the warm-up, the row counts `weight` times. */
void kk_meter_close_row(kk_meter *meter, uint64_t weight);

static inline void kk_enter(kk_meter *meter, kk_stage stage, uint64_t now) {
    kk_level_enter(&meter->levels[stage], now);
}

static inline void kk_leave(kk_meter *meter, kk_stage stage, uint64_t now) {
    kk_level_leave(&meter->levels[stage], now);
}

#endif
