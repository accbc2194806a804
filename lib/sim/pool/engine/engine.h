/* One run of a pool, and the outer loop that advances it.
 *
 * Between calls the engine rests after step 2 of a boundary (see pool_sim.h). It advances in
 * slices, which end at each scheduled change, so that the inner loops of loops.h see only constant
 * limits. */
#ifndef KAPASITE_SIM_POOL_ENGINE_ENGINE_H
#define KAPASITE_SIM_POOL_ENGINE_ENGINE_H

#include "sim/pool/config.h"
#include "sim/pool/engine/state.h"

/* What a study alters, beyond the config's own numbers. */
typedef struct kk_alterations {
    uint32_t ignored_kinds; /* of change, which are left out */
    double traffic;         /* multiplies the arrival rates of changes */
    uint64_t resample;      /* unless 0, the seed with which samples are redrawn */
} kk_alterations;

/* `config` has been read by kk_config_read(). NULL if out of memory. */
kk_engine *kk_engine_create(const kk_pool_config *config, kk_alterations altered);

/* False, and nothing has changed, if out of memory. Unless `resample` is 0, it seeds a redrawing of
 * the change's samples. */
bool kk_schedule_add(kk_schedule *schedule, const kk_change *change, uint64_t resample,
                     kapasite_arena *arena);

void kk_engine_destroy(kk_engine *engine);

static inline bool kk_engine_has_ended(const kk_engine *engine) {
    return kk_time_at(engine->clock, engine->now) >= engine->config.turns ||
           engine->memory.status != KAPASITE_OK;
}

static inline bool kk_is_warming_up(const kk_engine *engine) {
    return engine->clock.speed == 0 ||
           kk_time_at(engine->clock, engine->now) < engine->config.warmup_turns;
}

/* Between rows, sets the schedule's clock. `time` is its reading, or a little less. */
void kk_engine_set_speed(kk_engine *engine, uint64_t time, uint64_t speed);

/* Runs a row of at most `turns`, into `meter.row`. The run has not ended. */
void kk_engine_run_row(kk_engine *engine, uint64_t turns);

kapasite_status kk_engine_run(kk_engine *engine);

#endif
