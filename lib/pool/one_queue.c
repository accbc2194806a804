/* A shorter inner loop for the commonest pool, where only the workers make anything wait.
 *
 * Its queue is endless and first come, first served. So events can be taken one at a time, ends
 * before arrivals, and the outcome is that of the steps of a boundary. */
#include "pool/one_queue.h"

#include "pool/clients.h"

bool kk_is_one_queue(const kk_engine *engine) {
    const kk_gate *dependency = &engine->dependency;
    const bool admits_all = dependency->rate == 0 && engine->slots == UINT64_MAX &&
                            dependency->opens_at <= engine->now && engine->for_admission.count == 0;
    const bool only_calls = !engine->is_closed && !engine->has_work;
    const bool queues_all = engine->blocks && !engine->is_lifo && engine->queue_limit == UINT64_MAX;
    return only_calls && admits_all && queues_all;
}

/* False if the call took no time, and so holds no worker. */
static KAPASITE_ALWAYS_INLINE bool start_call(kk_engine *engine, uint64_t arrived, uint64_t now) {
    kapasite_histogram_add(&engine->meter.row.wait, now - arrived);
    const uint64_t length = kk_sampler_draw(&engine->samplers[KK_FOR_CALL]);
    if (KAPASITE_UNLIKELY(length == 0)) {
        kapasite_histogram_add(&engine->meter.row.latency, now - arrived);
        return false;
    }
    kk_timers_push(&engine->calls, (kk_timer){now + length, arrived}, &engine->memory);
    return true;
}

/* The worker passes straight to the next in line, unless a change has left it one too many. */
static KAPASITE_ALWAYS_INLINE void end_call(kk_engine *engine, uint64_t now) {
    kapasite_histogram_add(&engine->meter.row.latency, now - kk_timers_pop(&engine->calls));
    while (engine->for_worker.count != 0 && engine->held_workers <= engine->workers) {
        kk_leave(&engine->meter, KK_QUEUED, now);
        if (start_call(engine, kk_queue_pop_oldest(&engine->for_worker), now)) {
            return;
        }
    }
    kk_leave(&engine->meter, KK_CALLING, now);
    engine->in_flight = --engine->held_workers;
}

/* A free worker means that nobody is queued. */
static KAPASITE_ALWAYS_INLINE void arrive(kk_engine *engine, uint64_t now) {
    kk_arrivals_advance(&engine->arrivals);
    if (engine->held_workers >= engine->workers) {
        kk_send_request(engine, KK_PLAIN, now);
        kk_raise_peak(&engine->meter.row.peak_queued, engine->for_worker.count);
        return;
    }
    engine->meter.tally.requests++;
    if (start_call(engine, now, now)) {
        kk_enter(&engine->meter, KK_CALLING, now);
        engine->in_flight = ++engine->held_workers;
        kk_raise_peak(&engine->meter.row.peak_in_flight, engine->in_flight);
    }
}

uint64_t kk_run_one_queue(kk_engine *engine, uint64_t stop) {
    for (;;) {
        const uint64_t arrival = engine->arrivals.next_due;
        const uint64_t until = kapasite_min(arrival, stop - 1);
        while (engine->calls.next_due <= until) {
            end_call(engine, engine->calls.next_due);
        }
        if (arrival >= stop) {
            return stop;
        }
        arrive(engine, arrival);
        if (KAPASITE_UNLIKELY(engine->memory.status != KAPASITE_OK)) {
            return arrival;
        }
    }
}
