/* The pool's side of an attempt, last step first: each function takes it as far as it can go at
 * this boundary. A push that fails has ended the run, and leaves the attempt counted where it is.
 */
#ifndef KAPASITE_SIM_POOL_ENGINE_FLOW_H
#define KAPASITE_SIM_POOL_ENGINE_FLOW_H

#include "sim/pool/engine/clients.h"

static KAPASITE_ALWAYS_INLINE void kk_pool_complete(kk_engine *engine, kk_mode mode,
                                                    uint64_t ticket, uint64_t now,
                                                    uint64_t earliest) {
    engine->in_flight--;
    engine->held_workers -= engine->blocks;
    uint64_t born = ticket;
    if (mode == KK_TRACKED) {
        const kk_attempt attempt = *kk_attempt_at(engine, ticket);
        kk_close_record(engine, ticket);
        if (attempt.is_abandoned) {
            engine->meter.tally.late++;
            return;
        }
        born = attempt.born;
    }
    kapasite_histogram_add(&engine->meter.row.latency, now - born);
    kk_note_time(engine, KK_MEASURE_LATENCY, born, now - born);
    kk_free_client(engine, now, earliest);
}

static inline bool kk_has_free_slot(const kk_engine *engine) {
    return engine->meter.levels[KK_CALLING].count < engine->slots;
}

static inline bool kk_can_admit(const kk_engine *engine, uint64_t now) {
    return engine->dependency.opens_at <= now && kk_has_free_slot(engine);
}

static KAPASITE_ALWAYS_INLINE void kk_start_call(kk_engine *engine, kk_mode mode, uint64_t ticket,
                                                 uint64_t wait, uint64_t now) {
    kapasite_histogram_add(&engine->meter.row.wait, wait);
    kk_note_time(engine, KK_MEASURE_WAIT, now - wait, wait);
    if (engine->dependency.rate != 0) {
        kk_gate_take_token(&engine->dependency, now);
        engine->meter.tally.tokens_taken++;
    }
    engine->held_workers -= !engine->blocks;
    const uint64_t length = kk_sampler_draw(&engine->samplers[KK_FOR_CALL]);
    if (length == 0) {
        kk_pool_complete(engine, mode, ticket, now, now + 1);
        return;
    }
    kk_enter(&engine->meter, KK_CALLING, now);
    kk_timers_push(&engine->calls, (kk_timer){now + length, ticket}, &engine->memory);
}

static KAPASITE_ALWAYS_INLINE void kk_admit(kk_engine *engine, kk_mode mode, uint64_t index,
                                            uint64_t now) {
    const kk_attempt *attempt = kk_attempt_at(engine, index);
    const uint64_t wait = now - attempt->arrived - attempt->worked;
    const uint64_t ticket = mode == KK_TRACKED ? index : attempt->born;
    if (mode != KK_TRACKED) {
        kk_close_record(engine, index);
    }
    kk_start_call(engine, mode, ticket, wait, now);
}

static inline bool kk_has_free_core(const kk_engine *engine) {
    return engine->meter.levels[KK_WORKING].count < engine->cores;
}

/* Step 5 serves downstream first, so whatever is free here has nobody waiting for it. */
static KAPASITE_ALWAYS_INLINE void kk_start_work(kk_engine *engine, kk_mode mode, uint64_t index,
                                                 uint64_t now) {
    const uint64_t length = kk_sampler_draw(&engine->samplers[KK_FOR_WORK]);
    if (length != 0) {
        kk_begin_work(engine, index, length, now);
    } else if (kk_can_admit(engine, now)) {
        kk_admit(engine, mode, index, now);
    } else {
        kk_await_admission(engine, index, now);
    }
}

static KAPASITE_ALWAYS_INLINE void kk_pool_take_worker(kk_engine *engine, kk_mode mode,
                                                       uint64_t ticket, uint64_t now) {
    engine->held_workers++;
    engine->in_flight++;
    if (mode == KK_PLAIN && !engine->has_work && kk_can_admit(engine, now)) {
        kk_start_call(engine, mode, ticket, now - ticket, now);
        return;
    }
    uint64_t index = ticket;
    if (mode != KK_TRACKED && !kk_open_record(engine, ticket, &index)) {
        return;
    }
    if (kk_has_free_core(engine)) {
        kk_start_work(engine, mode, index, now);
    } else {
        kk_enter(&engine->meter, KK_AWAITING_CORE, now);
        kk_queue_push(&engine->for_core, index, &engine->memory);
    }
}

#endif
