/* The state of one run of a pool.
 *
 * An attempt travels as an 8-byte **ticket**. Where nothing times out or retries, the ticket is
 * just its arrival time, and a record is borrowed only to carry it between the queue and the call.
 * Otherwise attempts are **tracked**: the ticket is the index of a record that lasts throughout. */
#ifndef KAPASITE_SIM_POOL_ENGINE_STATE_H
#define KAPASITE_SIM_POOL_ENGINE_STATE_H

#include "sim/arrivals.h"
#include "sim/clock.h"
#include "sim/limiter.h"
#include "sim/pool/config.h"
#include "sim/pool/engine/meter.h"
#include "sim/pool/engine/queue.h"
#include "sim/slab.h"
#include "sim/timers.h"
#include "sim/watch.h"

#include <kapasite/pool_stats.h>

typedef struct kk_attempt {
    uint64_t born;     /* when its request first arrived */
    uint64_t arrived;  /* when this attempt did */
    uint64_t worked;   /* turns of local work, which are not part of its wait */
    uint64_t deadline; /* the stamp on its timer; any other timer with its index is stale */
    uint32_t retries;  /* that its request has made */
    uint32_t is_abandoned;
} kk_attempt;

_Static_assert(KK_MAX_BACKLOG_BYTES / sizeof(kk_attempt) <= 1 << KK_INDEX_BITS,
               "a stamp holds any attempt's index");

/* More than the backlog's cap has room for. */
#define KK_UNLIMITED_WORKERS (UINT64_C(1) << 32)

/* The inner loop is compiled once for each, so that a pool pays nothing for what it does not use.
 */
typedef enum kk_mode {
    KK_PLAIN,
    KK_TRACKED
} kk_mode;

/* Each has its own random stream. The first five are the durations. */
typedef enum kk_purpose {
    KK_FOR_WORK,
    KK_FOR_CALL,
    KK_FOR_THINK,
    KK_FOR_TIMEOUT,
    KK_FOR_BACKOFF,
    KK_DURATIONS,
    KK_FOR_JITTER = KK_DURATIONS,
    KK_FOR_ARRIVALS
} kk_purpose;

typedef struct kk_pending_change {
    double value;
    kk_duration call;
    uint32_t kind;
} kk_pending_change;

/* The changes that have yet to apply, by time and then in the order given. They are the caller's
 * input and not backlog, so their memory is not under the backlog's cap. */
typedef struct kk_schedule {
    kk_timers times; /* of stamps */
    kk_slab changes;
} kk_schedule;

/* Between slices, each stage's level is the count of its container, and
 *
 *     in_flight == for_core.count + work.count + for_admission.count + calls.count
 *     held_workers == in_flight, less calls.count if the pool does not block */
typedef struct kk_engine {
    uint64_t now;
    kk_mode mode;
    bool blocks, is_closed, is_lifo, has_work, has_timeout, drops_abandoned, has_started,
        is_reference;
    uint64_t workers, held_workers, in_flight;
    uint64_t cores, slots, queue_limit; /* UINT64_MAX for no limit */

    kk_queue for_worker;                /* of tickets */
    kk_queue for_core, for_admission;   /* of records' indexes */
    kk_timers calls;                    /* of tickets */
    kk_timers work, deadlines, retries; /* of records' stamps */
    kk_timers thinking;                 /* of nothing: clients are all alike */
    kk_slab attempts;
    kapasite_arena memory; /* for those eight; its status is the run's */

    kk_queue starts;              /* one_queue.c's */
    kapasite_arena starts_memory; /* for that, outside the cap */
    kapasite_arena arena; /* for the engine itself, its samples, its meter and its schedule */

    kk_limiter dependency;
    struct {
        double arrival_fraction, token_fraction;
    } reference; /* reference.c's */

    kk_clock clock;
    uint64_t outage_end;                    /* as a time on that clock */
    kk_watch *watches[KK_MEASURE_WAIT + 1]; /* a study's, by measure */

    kk_meter meter;
    kk_arrival_clock arrivals;
    kk_sampler samplers[KK_DURATIONS];
    kapasite_random jitter;
    kk_ziggurats ziggurats;
    kk_schedule schedule;
    kk_pool_config config; /* for its numbers; what it points to was the caller's */
} kk_engine;

static inline kk_attempt *kk_attempt_at(const kk_engine *engine, uint64_t index) {
    return kk_slab_at(&engine->attempts, index, sizeof(kk_attempt));
}

static KAPASITE_ALWAYS_INLINE void kk_note_time(const kk_engine *engine, uint32_t measure,
                                                uint64_t arrived, uint64_t time) {
    if (KAPASITE_UNLIKELY(engine->watches[measure] != NULL)) {
        kk_watch_time(engine->watches[measure], arrived, time);
    }
}

/* Never a stamp, since serial numbers are odd. */
enum {
    KK_NO_DEADLINE = 0
};

static inline bool kk_open_record(kk_engine *engine, uint64_t born, uint64_t *index) {
    if (!kk_slab_take(&engine->attempts, sizeof(kk_attempt), &engine->memory, index)) {
        return false;
    }
    *kk_attempt_at(engine, *index) = (kk_attempt){.born = born, .arrived = born};
    return true;
}

static inline void kk_close_record(kk_engine *engine, uint64_t index) {
    kk_attempt_at(engine, index)->deadline = KK_NO_DEADLINE;
    kk_slab_free(&engine->attempts, index, sizeof(kk_attempt));
}

static KAPASITE_ALWAYS_INLINE void kk_begin_work(kk_engine *engine, uint64_t index, uint64_t length,
                                                 uint64_t now) {
    const kk_timer timer = {now + length, kk_slab_stamp(&engine->attempts, index)};
    kk_attempt_at(engine, index)->worked = length;
    kk_enter(&engine->meter, KK_WORKING, now);
    kk_timers_push(&engine->work, timer, &engine->memory);
}

static inline void kk_await_admission(kk_engine *engine, uint64_t index, uint64_t now) {
    kk_enter(&engine->meter, KK_AWAITING_DEPENDENCY, now);
    kk_queue_push(&engine->for_admission, index, &engine->memory);
}

#endif
