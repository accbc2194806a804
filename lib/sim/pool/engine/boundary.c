#include "sim/pool/engine/boundary.h"

#include "sim/pool/engine/flow.h"
#include "sim/pool/engine/one_queue.h"

enum {
    STEPS_BETWEEN_LOOKS = 4096,
    DEADLINES_AHEAD = 8
};

/* In a large pool, a record has left the cache by the time that its timer is first in line. */
static KAPASITE_ALWAYS_INLINE void prefetch_record(const kk_engine *engine, const kk_timers *timers,
                                                   size_t place) {
    if (place < timers->count) {
        const kk_attempt *attempt =
            kk_attempt_at(engine, kk_index_of(kk_timers_at(timers, place)->item));
        KAPASITE_PREFETCH(&attempt->born);
        KAPASITE_PREFETCH(&attempt->is_abandoned); /* it may span two cache lines */
    }
}

/* Step 1. */
static KAPASITE_ALWAYS_INLINE void end_steps(kk_engine *engine, kk_mode mode, uint64_t now) {
    while (engine->calls.next_due == now) {
        kk_leave(&engine->meter, KK_CALLING, now);
        kk_pool_complete(engine, mode, kk_timers_pop(&engine->calls), now, now);
        if (mode == KK_TRACKED) {
            prefetch_record(engine, &engine->calls, 0);
        }
    }
    while (engine->work.next_due == now) {
        kk_leave(&engine->meter, KK_WORKING, now);
        kk_await_admission(engine, kk_index_of(kk_timers_pop(&engine->work)), now);
    }
}

/* Step 2. Stale timers go as soon as they are first in line, so the clock never stops at one. */
static inline void fire_deadlines(kk_engine *engine, uint64_t now) {
    while (engine->deadlines.count != 0) {
        const uint64_t stamp = kk_timers_peek(&engine->deadlines);
        kk_attempt *attempt = kk_attempt_at(engine, kk_index_of(stamp));
        const bool is_live = kk_is_live_deadline(engine, stamp);
        if (is_live && engine->deadlines.next_due != now) {
            return;
        }
        kk_timers_pop(&engine->deadlines);
        prefetch_record(engine, &engine->deadlines, DEADLINES_AHEAD);
        if (is_live) {
            attempt->is_abandoned = true;
            engine->meter.tally.timed_out++;
            kk_pool_retry_or_fail(engine, *attempt, now, now);
        }
    }
}

/* Whether step 5 would give an arrival a worker whatever else arrives, so it can skip the queue. */
static inline bool is_next_in_line(const kk_engine *engine) {
    return (engine->for_worker.count | engine->for_core.count | engine->for_admission.count) == 0 &&
           engine->held_workers < engine->workers && !engine->is_lifo;
}

/* Step 4. */
static KAPASITE_ALWAYS_INLINE void join_arrivals(kk_engine *engine, kk_mode mode, uint64_t now) {
    while (mode == KK_TRACKED && engine->retries.next_due == now) {
        kk_send_retry(engine, kk_index_of(kk_timers_pop(&engine->retries)), now);
    }
    while (engine->thinking.next_due == now) {
        kk_timers_pop(&engine->thinking);
        kk_send_request(engine, mode, now);
    }
    while (engine->arrivals.next_due == now) {
        kk_arrivals_advance(&engine->arrivals);
        if (mode != KK_TRACKED && is_next_in_line(engine)) {
            engine->meter.tally.requests++;
            kk_pool_take_worker(engine, mode, now, now);
        } else {
            kk_send_request(engine, mode, now);
        }
    }
}

static KAPASITE_ALWAYS_INLINE void serve_queue(kk_engine *engine, kk_mode mode, uint64_t now) {
    kk_queue *queue = &engine->for_worker;
    while (queue->count != 0 && engine->held_workers < engine->workers) {
        const uint64_t ticket =
            engine->is_lifo ? kk_queue_pop_newest(queue) : kk_queue_pop_oldest(queue);
        kk_leave(&engine->meter, KK_QUEUED, now);
        if (mode == KK_TRACKED && engine->drops_abandoned &&
            kk_attempt_at(engine, ticket)->is_abandoned) {
            engine->meter.tally.dropped++;
            kk_watch_failure(engine->watches[KK_MEASURE_WAIT],
                             kk_attempt_at(engine, ticket)->arrived);
            kk_close_record(engine, ticket);
        } else {
            kk_pool_take_worker(engine, mode, ticket, now);
        }
    }
}

/* Step 5. One pass is enough: starting an attempt never frees anything downstream of it. */
static KAPASITE_ALWAYS_INLINE void start_waiting(kk_engine *engine, kk_mode mode, uint64_t now) {
    while (engine->for_admission.count != 0 && kk_can_admit(engine, now)) {
        kk_leave(&engine->meter, KK_AWAITING_DEPENDENCY, now);
        kk_admit(engine, mode, kk_queue_pop_oldest(&engine->for_admission), now);
    }
    while (engine->for_core.count != 0 && kk_has_free_core(engine)) {
        kk_leave(&engine->meter, KK_AWAITING_CORE, now);
        kk_start_work(engine, mode, kk_queue_pop_oldest(&engine->for_core), now);
    }
    serve_queue(engine, mode, now);
}

/* Step 6. The queue was within its limit before step 4, so these all arrived at this boundary. */
static KAPASITE_ALWAYS_INLINE void reject_overflow(kk_engine *engine, kk_mode mode, uint64_t now) {
    while (engine->for_worker.count > engine->queue_limit) {
        const uint64_t ticket = kk_queue_pop_newest(&engine->for_worker);
        kk_leave(&engine->meter, KK_QUEUED, now);
        engine->meter.tally.rejected++;
        kk_watch_failure(engine->watches[KK_MEASURE_WAIT], now);
        if (mode == KK_TRACKED) {
            const kk_attempt rejected = *kk_attempt_at(engine, ticket);
            kk_close_record(engine, ticket);
            kk_pool_retry_or_fail(engine, rejected, now, now + 1);
        } else {
            kk_fail_request(engine, ticket, now, now + 1);
        }
    }
}

static KAPASITE_ALWAYS_INLINE void open_turn(kk_engine *engine, kk_mode mode, uint64_t now) {
    join_arrivals(engine, mode, now);
    start_waiting(engine, mode, now);
    kk_raise_peak(&engine->meter.row.peak_in_flight, engine->in_flight);
    reject_overflow(engine, mode, now);
    kk_raise_peak(&engine->meter.row.peak_queued, engine->for_worker.count);
}

static KAPASITE_ALWAYS_INLINE void close_turn(kk_engine *engine, kk_mode mode, uint64_t now) {
    end_steps(engine, mode, now);
    if (mode == KK_TRACKED) {
        fire_deadlines(engine, now);
    }
}

static KAPASITE_ALWAYS_INLINE uint64_t next_event(const kk_engine *engine, kk_mode mode) {
    uint64_t next = kapasite_min(engine->arrivals.next_due, engine->calls.next_due);
    next = kapasite_min(next, kapasite_min(engine->work.next_due, engine->thinking.next_due));
    if (mode == KK_TRACKED) {
        next =
            kapasite_min(next, kapasite_min(engine->deadlines.next_due, engine->retries.next_due));
    }
    if (engine->for_admission.count != 0 && kk_has_free_slot(engine)) {
        next = kapasite_min(next, engine->dependency.opens_at);
    }
    return next;
}

/* A pool that is no single queue now seldom becomes one within the slice, unless an outage ends or
 * spare workers leave, so it is looked at again only now and then. */
static KAPASITE_ALWAYS_INLINE void run_boundaries(kk_engine *engine, kk_mode mode, uint64_t stop) {
    uint64_t now = engine->now;
    for (uint32_t steps = 0; now != stop && engine->memory.status == KAPASITE_OK;) {
        open_turn(engine, mode, now);
        if (KAPASITE_UNLIKELY(engine->memory.status != KAPASITE_OK)) {
            break;
        }
        const bool looks = mode == KK_PLAIN && steps++ % STEPS_BETWEEN_LOOKS == 0;
        const uint64_t reach = looks ? kk_one_queue_reach(engine, now, stop) : now;
        if (KAPASITE_UNLIKELY(reach != now)) {
            kk_run_one_queue(engine, reach);
            now = reach;
            steps = 0;
        } else {
            now = kapasite_min(next_event(engine, mode), stop);
        }
        close_turn(engine, mode, now);
    }
    engine->now = now;
}

void kk_run_boundaries(kk_engine *engine, uint64_t stop) {
    if (engine->mode == KK_TRACKED) {
        run_boundaries(engine, KK_TRACKED, stop);
    } else {
        run_boundaries(engine, KK_PLAIN, stop);
    }
}
