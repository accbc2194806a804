#include "sim/pool/engine/overdue.h"

#include <math.h>

typedef struct census {
    const kk_engine *engine;
    kapasite_histogram *times;
    double limit;
    bool is_of_waits;
} census;

/* An abandoned attempt's request has failed, or is counted at its retry. */
static void count(const census *c, kk_attempt attempt, uint64_t wait) {
    const uint64_t time = c->is_of_waits ? wait : c->engine->now - attempt.born;
    if (!attempt.is_abandoned && (double)time >= c->limit) {
        kapasite_histogram_add(c->times, time);
    }
}

static kk_attempt attempt_of(const kk_engine *engine, uint64_t entry, bool is_record) {
    return is_record ? *kk_attempt_at(engine, kk_index_of(entry))
                     : (kk_attempt){.born = entry, .arrived = entry};
}

static void count_queue(const census *c, const kk_queue *queue, bool holds_records) {
    for (size_t i = 0; i < queue->count; i++) {
        const kk_attempt attempt = attempt_of(c->engine, *kk_queue_at(queue, i), holds_records);
        count(c, attempt, c->engine->now - attempt.arrived - attempt.worked);
    }
}

static double first_late_time(const kk_pool_target *target) {
    return (target->flags & KK_TARGET_INCLUSIVE) != 0 ? floor(target->limit) + 1 : target->limit;
}

uint64_t kk_add_overdue(kapasite_histogram *times, const kk_engine *engine,
                        const kk_pool_target *target) {
    const census c = {engine, times, first_late_time(target), target->measure == KK_MEASURE_WAIT};
    const bool is_tracked = engine->mode == KK_TRACKED;
    const uint64_t finished = times->count;
    count_queue(&c, &engine->for_worker, is_tracked);
    count_queue(&c, &engine->for_core, true);
    count_queue(&c, &engine->for_admission, true);
    for (size_t i = 0; i < engine->work.count; i++) {
        const kk_timer timer = *kk_timers_at(&engine->work, i);
        const kk_attempt attempt = attempt_of(engine, timer.item, true);
        count(&c, attempt, timer.due - attempt.arrived - attempt.worked);
    }
    /* A call's wait was recorded when it started. */
    for (size_t i = 0; i < engine->calls.count; i++) {
        count(&c, attempt_of(engine, kk_timers_at(&engine->calls, i)->item, is_tracked), 0);
    }
    for (size_t i = 0; i < engine->retries.count; i++) {
        const kk_attempt attempt =
            attempt_of(engine, kk_timers_at(&engine->retries, i)->item, true);
        count(&c, attempt, engine->now - attempt.born);
    }
    return times->count - finished;
}

uint64_t kk_count_starved(const kk_engine *engine) {
    const uint64_t middle = (engine->config.warmup_turns + engine->now) / 2;
    uint64_t starved = 0;
    for (size_t i = 0; engine->is_lifo && i < engine->for_worker.count; i++) {
        const kk_attempt attempt =
            attempt_of(engine, *kk_queue_at(&engine->for_worker, i), engine->mode == KK_TRACKED);
        starved += attempt.arrived < middle && !attempt.is_abandoned;
    }
    return starved;
}
