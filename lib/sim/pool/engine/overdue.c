#include "sim/pool/engine/overdue.h"

/* An abandoned attempt's request has failed, or is counted at its retry. */
static void show(const kk_engine *engine, kk_attempt attempt, uint64_t wait) {
    if (!attempt.is_abandoned) {
        kk_watch_unfinished(engine->watches[KK_MEASURE_LATENCY], attempt.born,
                            engine->now - attempt.born);
        kk_watch_unfinished(engine->watches[KK_MEASURE_WAIT], attempt.arrived, wait);
    }
}

static kk_attempt attempt_of(const kk_engine *engine, uint64_t entry, bool is_record) {
    return is_record ? *kk_attempt_at(engine, kk_index_of(entry))
                     : (kk_attempt){.born = entry, .arrived = entry};
}

static void show_queue(const kk_engine *engine, const kk_queue *queue, bool holds_records) {
    for (size_t i = 0; i < queue->count; i++) {
        const kk_attempt attempt = attempt_of(engine, *kk_queue_at(queue, i), holds_records);
        show(engine, attempt, engine->now - attempt.arrived - attempt.worked);
    }
}

void kk_show_overdue(const kk_engine *engine) {
    const bool is_tracked = engine->mode == KK_TRACKED;
    show_queue(engine, &engine->for_worker, is_tracked);
    show_queue(engine, &engine->for_core, true);
    show_queue(engine, &engine->for_admission, true);
    for (size_t i = 0; i < engine->work.count; i++) {
        const kk_timer timer = *kk_timers_at(&engine->work, i);
        const kk_attempt attempt = attempt_of(engine, timer.item, true);
        show(engine, attempt, timer.due - attempt.arrived - attempt.worked);
    }
    /* A call's wait was recorded when it started. */
    for (size_t i = 0; i < engine->calls.count; i++) {
        show(engine, attempt_of(engine, kk_timers_at(&engine->calls, i)->item, is_tracked), 0);
    }
    for (size_t i = 0; i < engine->retries.count; i++) {
        const kk_attempt attempt =
            attempt_of(engine, kk_timers_at(&engine->retries, i)->item, true);
        show(engine, attempt, engine->now - attempt.born);
    }
}

uint64_t kk_count_starved(const kk_engine *engine, uint64_t turn) {
    uint64_t starved = 0;
    for (size_t i = 0; engine->is_lifo && i < engine->for_worker.count; i++) {
        const kk_attempt attempt =
            attempt_of(engine, *kk_queue_at(&engine->for_worker, i), engine->mode == KK_TRACKED);
        starved += attempt.arrived < turn && !attempt.is_abandoned;
    }
    return starved;
}
