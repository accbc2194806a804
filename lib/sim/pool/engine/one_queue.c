/* A pool that is one plain queue needs no events (Kiefer and Wolfowitz). Requests start in the
 * order they arrive, each when it has arrived and a worker is free, so its whole future is known at
 * once.
 *
 * While this loop runs, for one **stretch**, the step's timers say when each worker that has been
 * needed comes free. A request that ends within the stretch is measured at once, and its timer is
 * marked as done. One that is still running at the stop gets its real timer, and one that is still
 * waiting joins the real queue. */
#include "sim/pool/engine/loops.h"

#include <math.h>

#define DONE UINT64_MAX

enum {
    LEAST_REQUESTS = 32,
    /* Of the backlog's cap, so that a stretch never meets it, with room for arrays that double and
     * for twice the arrivals expected. */
    BYTES_IF_QUEUED = 8 * sizeof(uint64_t),
    BYTES_IF_RUNNING = 8 * (sizeof(kk_timer) + sizeof(kk_attempt))
};

typedef struct stretch {
    kk_engine *engine;
    uint64_t stop, workers;
    /* Copies of the engine's, which the compiler can see that nothing else writes to. */
    kk_timers free_at;
    kk_queue starts; /* of the latest requests, as many as have ever waited at once */
    kk_level queued, running;
    kapasite_histogram wait, latency;
} stretch;

static bool is_one_queue(const kk_engine *engine, uint64_t now) {
    const kk_limiter *dependency = &engine->dependency;
    const bool has_one_step = engine->has_work
                                  ? engine->cores >= engine->workers && engine->calls.count == 0 &&
                                        kk_duration_is_unset(&engine->samplers[KK_FOR_CALL].source)
                                  : engine->slots >= engine->workers && engine->blocks;
    const bool admits_all = dependency->rate == 0 && dependency->opens_at <= now &&
                            (engine->for_core.count | engine->for_admission.count) == 0;
    const bool queues_all = !engine->is_lifo && engine->queue_limit == UINT64_MAX &&
                            engine->held_workers <= engine->workers;
    /* A caller's generator feeds every stream, so the order of all draws would matter. */
    return has_one_step && admits_all && queues_all && engine->config.rng == NULL;
}

static double arrivals_with_room(const kk_engine *engine) {
    const double spare =
        (double)engine->memory.spare_bytes -
        (double)(engine->for_worker.count + 2 * (size_t)KK_BATCH) * BYTES_IF_QUEUED;
    const double if_all_run =
        (spare - (double)(engine->in_flight + 2 * (size_t)KK_BATCH) * BYTES_IF_RUNNING) /
        (BYTES_IF_QUEUED + BYTES_IF_RUNNING);
    return fmax(if_all_run, (spare - (double)engine->workers * BYTES_IF_RUNNING) / BYTES_IF_QUEUED);
}

uint64_t kk_one_queue_reach(const kk_engine *engine, uint64_t now, uint64_t stop) {
    const double rate = engine->arrivals.rate,
                 least = 2 * (double)engine->in_flight + LEAST_REQUESTS;
    if (rate * (double)(stop - now) < least || !is_one_queue(engine, now)) {
        return now;
    }
    const double room = arrivals_with_room(engine);
    return room < least ? now : kapasite_min(now + kk_whole_turns(room / rate), stop);
}

/* Work is followed by a call of no length, and a wait is counted when the call starts. */
static KAPASITE_ALWAYS_INLINE void measure_end(stretch *s, bool is_work, uint64_t arrived,
                                               uint64_t length, uint64_t end) {
    kk_level_leave(&s->running, end);
    kapasite_histogram_add(&s->latency, end - arrived);
    kk_note_time(s->engine, KK_MEASURE_LATENCY, arrived, end - arrived);
    if (is_work) {
        kapasite_histogram_add(&s->wait, end - arrived - length);
        kk_note_time(s->engine, KK_MEASURE_WAIT, arrived, end - arrived - length);
    }
}

static KAPASITE_ALWAYS_INLINE void settle_running(stretch *s, bool is_work) {
    for (size_t i = 0; i < s->free_at.count; i++) {
        kk_timer *timer = kk_timers_at(&s->free_at, i);
        if (timer->due >= s->stop) {
            continue;
        }
        kk_attempt attempt = {.arrived = timer->item};
        if (is_work) {
            attempt = *kk_attempt_at(s->engine, kk_index_of(timer->item));
            kk_close_record(s->engine, kk_index_of(timer->item));
        }
        measure_end(s, is_work, attempt.arrived, attempt.worked, timer->due);
        timer->item = DONE;
    }
}

static KAPASITE_NOINLINE uint64_t stamp_of_work(kk_engine *engine, uint64_t arrived,
                                                uint64_t length) {
    uint64_t index = 0;
    if (!kk_open_record(engine, arrived, &index)) {
        return DONE;
    }
    kk_attempt_at(engine, index)->worked = length;
    return kk_slab_stamp(&engine->attempts, index);
}

/* Returns the timer of a request that starts at `start`. */
static KAPASITE_ALWAYS_INLINE kk_timer run_request(stretch *s, bool is_work, uint64_t arrived,
                                                   uint64_t start) {
    const uint64_t length =
        kk_sampler_draw(&s->engine->samplers[is_work ? KK_FOR_WORK : KK_FOR_CALL]);
    const uint64_t end = start + length;
    kk_level_leave(&s->queued, start);
    kk_level_enter(&s->running, start);
    if (!is_work) {
        kapasite_histogram_add(&s->wait, start - arrived);
        kk_note_time(s->engine, KK_MEASURE_WAIT, arrived, start - arrived);
    }
    if (KAPASITE_UNLIKELY(end >= s->stop)) {
        return (kk_timer){end, is_work ? stamp_of_work(s->engine, arrived, length) : arrived};
    }
    measure_end(s, is_work, arrived, length, end);
    return (kk_timer){end, DONE};
}

/* A new worker is taken on only when all the others are busy, so their number is the peak in
 * flight. Returns the start, or KK_NEVER if that is past the stretch. */
static KAPASITE_ALWAYS_INLINE uint64_t serve(stretch *s, bool is_work, uint64_t arrived) {
    if (s->free_at.count < s->workers && KAPASITE_UNLIKELY(s->free_at.next_due > arrived)) {
        const kk_timer timer = run_request(s, is_work, arrived, arrived);
        if (timer.due != arrived) {
            kk_timers_push(&s->free_at, timer, &s->engine->memory);
        }
        return arrived;
    }
    const uint64_t start = kapasite_max(arrived, s->free_at.next_due);
    if (KAPASITE_UNLIKELY(start >= s->stop)) {
        return KK_NEVER;
    }
    kk_timers_replace_first(&s->free_at, run_request(s, is_work, arrived, start));
    return start;
}

static KAPASITE_ALWAYS_INLINE void note_start(stretch *s, uint64_t start) {
    kk_queue_push(&s->starts, start, &s->engine->starts_memory);
}

/* Starts are in order, so more wait than ever before just if the oldest kept is still to come. */
static KAPASITE_ALWAYS_INLINE bool forget_oldest_start(stretch *s, uint64_t now) {
    if (KAPASITE_UNLIKELY(s->starts.count == 0 || *kk_queue_at(&s->starts, 0) > now)) {
        return false;
    }
    kk_queue_pop_oldest(&s->starts);
    return true;
}

static KAPASITE_ALWAYS_INLINE void serve_backlog(stretch *s, bool is_work) {
    kk_queue *backlog = &s->engine->for_worker;
    while (backlog->count != 0) {
        const uint64_t start = serve(s, is_work, *kk_queue_at(backlog, 0));
        if (start == KK_NEVER) {
            return;
        }
        kk_queue_pop_oldest(backlog);
        note_start(s, start);
    }
}

static KAPASITE_ALWAYS_INLINE void serve_arrivals(stretch *s, bool is_work) {
    kk_engine *engine = s->engine;
    uint64_t requests = 0;
    for (uint64_t now = engine->arrivals.next_due; now < s->stop; now = engine->arrivals.next_due) {
        const uint64_t start = serve(s, is_work, now);
        if (KAPASITE_UNLIKELY(start == KK_NEVER)) {
            break;
        }
        kk_arrivals_advance(&engine->arrivals);
        kk_level_enter(&s->queued, now);
        requests++;
        note_start(s, start);
        forget_oldest_start(s, now);
    }
    engine->meter.tally.requests += requests;
    kk_raise_peak(&engine->meter.row.peak_queued, s->starts.count);
}

/* Once one request cannot start within the stretch, no later one can. */
static KAPASITE_ALWAYS_INLINE void queue_the_rest(stretch *s) {
    kk_engine *engine = s->engine;
    for (uint64_t now = engine->arrivals.next_due;
         now < s->stop && kk_queue_push(&engine->for_worker, now, &engine->memory);
         now = engine->arrivals.next_due) {
        kk_arrivals_advance(&engine->arrivals);
        kk_level_enter(&s->queued, now);
        engine->meter.tally.requests++;
        while (forget_oldest_start(s, now)) {
        }
        kk_raise_peak(&engine->meter.row.peak_queued, s->starts.count + engine->for_worker.count);
    }
}

static bool is_running(const void *context, uint64_t item) {
    (void)context;
    return item != DONE;
}

static KAPASITE_ALWAYS_INLINE void run_stretch(kk_engine *engine, bool is_work, uint64_t stop) {
    kk_meter *meter = &engine->meter;
    kk_timers *timers = is_work ? &engine->work : &engine->calls;
    kk_level *running = &meter->levels[is_work ? KK_WORKING : KK_CALLING];
    stretch s = {engine,
                 stop,
                 engine->workers,
                 *timers,
                 engine->starts,
                 meter->levels[KK_QUEUED],
                 *running,
                 meter->row.wait,
                 meter->row.latency};
    s.starts.count = 0;
    settle_running(&s, is_work);
    serve_backlog(&s, is_work);
    if (engine->for_worker.count == 0) {
        serve_arrivals(&s, is_work);
    }
    queue_the_rest(&s);
    kk_raise_peak(&meter->row.peak_in_flight, s.free_at.count);
    *timers = s.free_at;
    *running = s.running;
    meter->levels[KK_QUEUED] = s.queued;
    meter->row.wait = s.wait;
    meter->row.latency = s.latency;
    engine->starts = s.starts;
    engine->in_flight = engine->held_workers = s.running.count;
    kk_timers_keep(timers, is_running, NULL);
}

void kk_run_one_queue(kk_engine *engine, uint64_t stop) {
    if (engine->has_work) {
        run_stretch(engine, true, stop);
    } else {
        run_stretch(engine, false, stop);
    }
    if (engine->starts_memory.status != KAPASITE_OK) {
        engine->memory.status = engine->starts_memory.status;
    }
}
