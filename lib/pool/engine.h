/* One run of a pool: its state, and the outer loop that advances it.
 *
 * Between calls the engine rests after step 2 of a boundary (see pool_sim.h). It advances in
 * slices, which end at each scheduled change, so that the inner loop in boundary.c sees only
 * constant limits. That loop moves attempts with flow.h, and plays their clients with clients.h.
 * For the simplest pools it hands the inside of a slice to one_queue.c.
 *
 * An attempt travels as an 8-byte **ticket**. Where nothing times out or retries, the ticket is
 * just its arrival time, and a record is borrowed only to carry it between the queue and the call.
 * Otherwise attempts are **tracked**: the ticket is the index of a record that lasts throughout. */
#ifndef KAPASITE_POOL_ENGINE_H
#define KAPASITE_POOL_ENGINE_H

#include "pool/change.h"
#include "pool/config.h"
#include "pool/meter.h"
#include "pool/schedule.h"
#include "sim/arrivals.h"
#include "sim/gate.h"
#include "sim/queue.h"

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
    KK_TRACKED,
    KK_REFERENCE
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

typedef struct kk_engine {
    uint64_t now;
    kk_mode mode;
    bool blocks, is_closed, is_lifo, has_work, has_timeout, drops_abandoned, has_started;
    uint64_t workers, held_workers, in_flight;
    uint64_t cores, slots, queue_limit; /* UINT64_MAX for no limit */

    kk_queue for_worker;                /* of tickets */
    kk_queue for_core, for_admission;   /* of records' indexes */
    kk_timers calls;                    /* of tickets */
    kk_timers work, deadlines, retries; /* of records' stamps */
    kk_timers thinking;                 /* of nothing: clients are all alike */
    kk_slab attempts;
    kk_memory memory; /* for those eight; its status is the run's */

    kk_gate dependency;
    struct {
        double arrival_fraction, token_fraction;
        uint64_t tokens; /* left in this turn */
    } reference;

    kk_meter meter;
    kk_arrival_clock arrivals;
    kk_sampler samplers[KK_DURATIONS];
    kapasite_random jitter;
    kk_ziggurats ziggurats;
    kk_schedule schedule;
    kk_pool_config config; /* for its numbers; what it points to was the caller's */
} kk_engine;

/* What a study alters, beyond the config's own numbers. */
typedef struct kk_alterations {
    uint32_t ignored_kinds; /* of change, which are left out */
    double traffic;         /* multiplies the arrival rates of changes */
    uint64_t resample;      /* unless 0, the seed with which samples are redrawn */
} kk_alterations;

/* `config` has been read by kk_config_read(). NULL if out of memory. */
kk_engine *kk_engine_create(const kk_pool_config *config, kk_alterations altered);

void kk_engine_destroy(kk_engine *engine);

static inline bool kk_engine_has_ended(const kk_engine *engine) {
    return engine->now == engine->config.turns || engine->memory.status != KAPASITE_OK;
}

/* Runs a row of at most `turns`, into `meter.row`. The run has not ended. */
void kk_engine_run_row(kk_engine *engine, uint64_t turns);

kapasite_status kk_engine_run(kk_engine *engine);

/* The inner loop: from step 4 of this boundary to step 2 of boundary `stop`, or until memory runs
 * out. */
void kk_run_boundaries(kk_engine *engine, uint64_t stop);

static inline kk_attempt *kk_attempt_at(const kk_engine *engine, uint64_t index) {
    return kk_slab_at(&engine->attempts, index, sizeof(kk_attempt));
}

#endif
