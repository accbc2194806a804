/* The usual loop: the steps of a boundary, and the jump to the next one at which anything happens.
 */
#include "sim/pool/engine/loops.h"

enum {
    STEPS_BETWEEN_LOOKS = 4096,
    DEADLINES_AHEAD = 8
};

/* ---- The clients' side of an attempt: sending it, giving up on it, and trying again ----
 *
 * `earliest` is the first boundary whose step 4 is still to come: this one in steps 1 and 2, and
 * the next in steps 5 and 6. So no client can go round twice in one boundary. */

static inline bool is_live_deadline(const void *engine, uint64_t stamp) {
    return kk_attempt_at(engine, kk_index_of(stamp))->deadline == stamp;
}

/* An attempt that ends leaves its timer behind, so the stale ones go before the array may grow. */
static inline void set_pool_deadline(kk_engine *engine, uint64_t index, uint64_t now) {
    if (KAPASITE_UNLIKELY(engine->deadlines.count == engine->deadlines.array.capacity)) {
        kk_timers_purge(&engine->deadlines, is_live_deadline, engine, &engine->memory);
    }
    const uint64_t timeout = kapasite_max(kk_sampler_draw(&engine->samplers[KK_FOR_TIMEOUT]), 1);
    const kk_timer timer = {now + timeout, kk_slab_stamp(&engine->attempts, index)};
    kk_attempt_at(engine, index)->deadline = timer.item;
    kk_timers_push(&engine->deadlines, timer, &engine->memory);
}

static KAPASITE_ALWAYS_INLINE bool join_queue(kk_engine *engine, kk_mode mode, uint64_t ticket,
                                              uint64_t now) {
    if (!kk_queue_push(&engine->for_worker, ticket, &engine->memory)) {
        return false;
    }
    kk_enter(&engine->meter, KK_QUEUED, now);
    if (mode == KK_TRACKED && engine->has_timeout) {
        set_pool_deadline(engine, ticket, now);
    }
    return true;
}

static KAPASITE_ALWAYS_INLINE void send_request(kk_engine *engine, kk_mode mode, uint64_t now) {
    uint64_t ticket = now;
    if ((mode != KK_TRACKED || kk_open_record(engine, now, &ticket)) &&
        join_queue(engine, mode, ticket, now)) {
        engine->meter.tally.requests++;
    }
}

static inline void send_retry(kk_engine *engine, uint64_t index, uint64_t now) {
    kk_attempt_at(engine, index)->arrived = now;
    engine->meter.tally.retries += join_queue(engine, KK_TRACKED, index, now);
}

static KAPASITE_NOINLINE void start_thinking(kk_engine *engine, uint64_t now, uint64_t earliest) {
    const uint64_t back = now + kk_sampler_draw(&engine->samplers[KK_FOR_THINK]);
    kk_timers_push(&engine->thinking, (kk_timer){kapasite_max(back, earliest), 0}, &engine->memory);
}

static inline void free_client(kk_engine *engine, uint64_t now, uint64_t earliest) {
    if (engine->is_closed) {
        start_thinking(engine, now, earliest);
    }
}

static inline void fail_request(kk_engine *engine, uint64_t born, uint64_t now, uint64_t earliest) {
    kk_watch_failure(engine->watches[KK_MEASURE_LATENCY], born);
    engine->meter.tally.failed++;
    free_client(engine, now, earliest);
}

/* The retry gets a record of its own, since an abandoned attempt is still using this one. */
static inline void retry_or_fail(kk_engine *engine, kk_attempt lost, uint64_t now,
                                 uint64_t earliest) {
    uint64_t index = 0;
    if (lost.retries == engine->config.retries) {
        fail_request(engine, lost.born, now, earliest);
    } else if (kk_open_record(engine, lost.born, &index)) {
        const uint64_t pause = kk_draw_backoff(&engine->samplers[KK_FOR_BACKOFF], lost.retries,
                                               engine->config.backoff_jitter, &engine->jitter);
        const uint64_t due = kapasite_max(now + pause, earliest);
        const kk_timer timer = {due, kk_slab_stamp(&engine->attempts, index)};
        kk_attempt_at(engine, index)->retries = lost.retries + 1;
        kk_timers_push(&engine->retries, timer, &engine->memory);
    }
}

/* ---- The pool's side of an attempt ----
 *
 * The last step comes first. Each function takes the attempt as far as it can go at this boundary.
 * A push that fails has ended the run, and leaves the attempt counted where it is. */

static KAPASITE_ALWAYS_INLINE void complete_attempt(kk_engine *engine, kk_mode mode,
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
    free_client(engine, now, earliest);
}

static inline bool has_free_slot(const kk_engine *engine) {
    return engine->meter.levels[KK_CALLING].count < engine->slots;
}

static inline bool can_admit(const kk_engine *engine, uint64_t now) {
    return engine->dependency.opens_at <= now && has_free_slot(engine);
}

static KAPASITE_ALWAYS_INLINE void start_call(kk_engine *engine, kk_mode mode, uint64_t ticket,
                                              uint64_t wait, uint64_t now) {
    kapasite_histogram_add(&engine->meter.row.wait, wait);
    kk_note_time(engine, KK_MEASURE_WAIT, now - wait, wait);
    if (engine->dependency.rate != 0) {
        kk_limiter_take_token(&engine->dependency, now);
        engine->meter.tally.tokens_taken++;
    }
    engine->held_workers -= !engine->blocks;
    const uint64_t length = kk_sampler_draw(&engine->samplers[KK_FOR_CALL]);
    if (length == 0) {
        complete_attempt(engine, mode, ticket, now, now + 1);
        return;
    }
    kk_enter(&engine->meter, KK_CALLING, now);
    kk_timers_push(&engine->calls, (kk_timer){now + length, ticket}, &engine->memory);
}

static KAPASITE_ALWAYS_INLINE void admit(kk_engine *engine, kk_mode mode, uint64_t index,
                                         uint64_t now) {
    const kk_attempt *attempt = kk_attempt_at(engine, index);
    const uint64_t wait = now - attempt->arrived - attempt->worked;
    const uint64_t ticket = mode == KK_TRACKED ? index : attempt->born;
    if (mode != KK_TRACKED) {
        kk_close_record(engine, index);
    }
    start_call(engine, mode, ticket, wait, now);
}

static inline bool has_free_core(const kk_engine *engine) {
    return engine->meter.levels[KK_WORKING].count < engine->cores;
}

/* Step 5 serves downstream first, so whatever is free here has nobody waiting for it. */
static KAPASITE_ALWAYS_INLINE void start_work(kk_engine *engine, kk_mode mode, uint64_t index,
                                              uint64_t now) {
    const uint64_t length = kk_sampler_draw(&engine->samplers[KK_FOR_WORK]);
    if (length != 0) {
        kk_begin_work(engine, index, length, now);
    } else if (can_admit(engine, now)) {
        admit(engine, mode, index, now);
    } else {
        kk_await_admission(engine, index, now);
    }
}

static KAPASITE_ALWAYS_INLINE void take_worker(kk_engine *engine, kk_mode mode, uint64_t ticket,
                                               uint64_t now) {
    engine->held_workers++;
    engine->in_flight++;
    if (mode == KK_PLAIN && !engine->has_work && can_admit(engine, now)) {
        start_call(engine, mode, ticket, now - ticket, now);
        return;
    }
    uint64_t index = ticket;
    if (mode != KK_TRACKED && !kk_open_record(engine, ticket, &index)) {
        return;
    }
    if (has_free_core(engine)) {
        start_work(engine, mode, index, now);
    } else {
        kk_enter(&engine->meter, KK_AWAITING_CORE, now);
        kk_queue_push(&engine->for_core, index, &engine->memory);
    }
}

/* ---- The steps of a boundary, as pool_sim.h numbers them ---- */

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
        complete_attempt(engine, mode, kk_timers_pop(&engine->calls), now, now);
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
        const bool is_live = is_live_deadline(engine, stamp);
        if (is_live && engine->deadlines.next_due != now) {
            return;
        }
        kk_timers_pop(&engine->deadlines);
        prefetch_record(engine, &engine->deadlines, DEADLINES_AHEAD);
        if (is_live) {
            attempt->is_abandoned = true;
            engine->meter.tally.timed_out++;
            retry_or_fail(engine, *attempt, now, now);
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
        send_retry(engine, kk_index_of(kk_timers_pop(&engine->retries)), now);
    }
    while (engine->thinking.next_due == now) {
        kk_timers_pop(&engine->thinking);
        send_request(engine, mode, now);
    }
    while (engine->arrivals.next_due == now) {
        kk_arrivals_advance(&engine->arrivals);
        if (mode != KK_TRACKED && is_next_in_line(engine)) {
            engine->meter.tally.requests++;
            take_worker(engine, mode, now, now);
        } else {
            send_request(engine, mode, now);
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
            take_worker(engine, mode, ticket, now);
        }
    }
}

/* Step 5. One pass is enough: starting an attempt never frees anything downstream of it. */
static KAPASITE_ALWAYS_INLINE void start_waiting(kk_engine *engine, kk_mode mode, uint64_t now) {
    while (engine->for_admission.count != 0 && can_admit(engine, now)) {
        kk_leave(&engine->meter, KK_AWAITING_DEPENDENCY, now);
        admit(engine, mode, kk_queue_pop_oldest(&engine->for_admission), now);
    }
    while (engine->for_core.count != 0 && has_free_core(engine)) {
        kk_leave(&engine->meter, KK_AWAITING_CORE, now);
        start_work(engine, mode, kk_queue_pop_oldest(&engine->for_core), now);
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
            retry_or_fail(engine, rejected, now, now + 1);
        } else {
            fail_request(engine, ticket, now, now + 1);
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
    if (engine->for_admission.count != 0 && has_free_slot(engine)) {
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
