/* The clients' side of an attempt: sending it, giving up on it, and trying again.
 *
 * `earliest` is the first boundary whose step 4 is still to come: this one in steps 1 and 2, and
 * the next in steps 5 and 6. So no client can go round twice in one boundary. */
#ifndef KAPASITE_SIM_POOL_ENGINE_CLIENTS_H
#define KAPASITE_SIM_POOL_ENGINE_CLIENTS_H

#include "sim/pool/engine/state.h"

static inline bool kk_is_live_deadline(const void *engine, uint64_t stamp) {
    return kk_attempt_at(engine, kk_index_of(stamp))->deadline == stamp;
}

/* An attempt that ends leaves its timer behind, so the stale ones go before the array may grow. */
static inline void kk_pool_set_deadline(kk_engine *engine, uint64_t index, uint64_t now) {
    if (KAPASITE_UNLIKELY(engine->deadlines.count == engine->deadlines.array.capacity)) {
        kk_timers_purge(&engine->deadlines, kk_is_live_deadline, engine, &engine->memory);
    }
    const uint64_t timeout = kapasite_max(kk_sampler_draw(&engine->samplers[KK_FOR_TIMEOUT]), 1);
    const kk_timer timer = {now + timeout, kk_slab_stamp(&engine->attempts, index)};
    kk_attempt_at(engine, index)->deadline = timer.item;
    kk_timers_push(&engine->deadlines, timer, &engine->memory);
}

static KAPASITE_ALWAYS_INLINE bool kk_join_queue(kk_engine *engine, kk_mode mode, uint64_t ticket,
                                                 uint64_t now) {
    if (!kk_queue_push(&engine->for_worker, ticket, &engine->memory)) {
        return false;
    }
    kk_enter(&engine->meter, KK_QUEUED, now);
    if (mode == KK_TRACKED && engine->has_timeout) {
        kk_pool_set_deadline(engine, ticket, now);
    }
    return true;
}

static KAPASITE_ALWAYS_INLINE void kk_send_request(kk_engine *engine, kk_mode mode, uint64_t now) {
    uint64_t ticket = now;
    if ((mode != KK_TRACKED || kk_open_record(engine, now, &ticket)) &&
        kk_join_queue(engine, mode, ticket, now)) {
        engine->meter.tally.requests++;
    }
}

static inline void kk_send_retry(kk_engine *engine, uint64_t index, uint64_t now) {
    kk_attempt_at(engine, index)->arrived = now;
    engine->meter.tally.retries += kk_join_queue(engine, KK_TRACKED, index, now);
}

static KAPASITE_NOINLINE void kk_start_thinking(kk_engine *engine, uint64_t now,
                                                uint64_t earliest) {
    const uint64_t back = now + kk_sampler_draw(&engine->samplers[KK_FOR_THINK]);
    kk_timers_push(&engine->thinking, (kk_timer){kapasite_max(back, earliest), 0}, &engine->memory);
}

static inline void kk_free_client(kk_engine *engine, uint64_t now, uint64_t earliest) {
    if (engine->is_closed) {
        kk_start_thinking(engine, now, earliest);
    }
}

static inline void kk_fail_request(kk_engine *engine, uint64_t born, uint64_t now,
                                   uint64_t earliest) {
    kk_watch_failure(engine->watches[KK_MEASURE_LATENCY], born);
    engine->meter.tally.failed++;
    kk_free_client(engine, now, earliest);
}

/* The retry gets a record of its own, since an abandoned attempt is still using this one. */
static inline void kk_pool_retry_or_fail(kk_engine *engine, kk_attempt lost, uint64_t now,
                                         uint64_t earliest) {
    uint64_t index = 0;
    if (lost.retries == engine->config.retries) {
        kk_fail_request(engine, lost.born, now, earliest);
    } else if (kk_open_record(engine, lost.born, &index)) {
        const uint64_t pause = kk_draw_backoff(&engine->samplers[KK_FOR_BACKOFF], lost.retries,
                                               engine->config.backoff_jitter, &engine->jitter);
        const uint64_t due = kapasite_max(now + pause, earliest);
        const kk_timer timer = {due, kk_slab_stamp(&engine->attempts, index)};
        kk_attempt_at(engine, index)->retries = lost.retries + 1;
        kk_timers_push(&engine->retries, timer, &engine->memory);
    }
}

#endif
