/** @file
 * A discrete-event simulation of a whole service.
 *
 * A **call** makes one **attempt** at an operation, and one more for each retry. An attempt goes:
 * balancer, queue, a worker (and a token, if the pool has a rate), each step in turn, done. It
 * fails if it is rejected or dropped, when one of its calls fails and is not optional, or by its
 * operation's `fails`, or when its replica crashes. A caller that gives up moves on, but the
 * attempt keeps its place and its worker to the end.
 *
 * Turn t, from 1, is the interval [t-1, t), and things happen on boundaries, in this order:
 *
 * 1. Work and waits end, in the order they began.
 * 2. Timeouts and `max_wait` fire, in the order they were set. A row, or the run, ends here.
 * 3. Scheduled changes apply. Then replicas start and are checked, and autoscalers act.
 * 4. Backoffs end, tokens come and clients return, in the order they were set.
 * 5. New requests arrive, in the order of their traffics' ids.
 *
 * All that follows from one event happens before the next. A freed worker goes to its queue before
 * the caller goes on, and a step of length 0 ends at once. A client, or a retry, whose last attempt
 * took no time waits at least a turn. Shared cores hand out fractions of turns, and such a step
 * ends on the nearest boundary.
 *
 * A **deadlock** is a set of replicas whose every worker waits for a call that is queued at one of
 * them, with no timeout or `max_wait` to end the wait, and nothing to come that would free or add
 * workers there. The run ends soon after one forms. That is an answer, not an error: see
 * #KK_FIGURE_DEADLOCKED.
 *
 * Within a release, the same model and config give the same bits on every platform, with or without
 * rows. Each step and each traffic has its own random streams, so what-if runs share their draws.
 *
 * **Errors:** besides those that it lists, a function gives #KAPASITE_ERR_INVALID for a NULL
 * pointer or a part that the model does not have, #KAPASITE_ERR_UNSUPPORTED for an unknown
 * constant, and #KAPASITE_ERR_REENTRY inside one of the simulation's callbacks.
 */
#ifndef KAPASITE_SERVICE_SIM_H
#define KAPASITE_SERVICE_SIM_H

#include <kapasite/service_model.h>
#include <kapasite/service_stats.h>

/** How a model is run. Only `struct_size` and `turns` are required. */
typedef struct kk_service_config {
    uint32_t struct_size; /**< `sizeof(kk_service_config)`. */
    uint32_t flags;       /**< Must be 0. */

    /** The run's length, with its warm-up. From 1 to #KK_MAX_TURNS; a study also takes 0, and then
     * chooses it. */
    uint64_t turns;
    /** The first turns, which the run's figures leave out. Less than `turns`; 0 by default. */
    uint64_t warmup_turns;

    /** A hard cap on the memory for attempts, queues and timers, past which the run ends with
     * #KAPASITE_ERR_LIMIT. From 4,096 bytes to 16 GiB; 0 means 256 MiB. */
    uint64_t max_backlog_bytes;
    /** The run ends likewise once its caches hold more entries than this; 0 means 2^24. */
    uint64_t max_cache_entries;
    /** The run ends likewise soon after this many attempts, at all operations; 0 is no limit. */
    uint64_t max_attempts;

    uint64_t seed; /**< Seeds the built-in generator. Any number; 0 by default. */
    /** Which of the seed's independent runs this is. Any number; 0 by default, and with `rng`. */
    uint64_t run;
    /** Replaces the built-in generator; NULL by default. Draws are taken ahead, in batches. */
    kapasite_rng_fn rng;
    void *rng_context; /**< Passed to `rng`. */
} kk_service_config;

/** Says why kk_service_sim_create() would refuse `config`. O(1).
 * @return NULL for a good config; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_service_config_check(const kk_service_config *config);

/** One run of a service. */
typedef struct kk_service_sim kk_service_sim;

/** Makes a simulation at turn 0, which the caller destroys. O(the model's size).
 * @param service The model; copied.
 * @param config How to run it.
 * @param out Receives the simulation, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT,
 * which kk_service_check() or kk_service_config_check() explains; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_service_sim_create(const kk_service *service,
                                                   const kk_service_config *config,
                                                   kk_service_sim **out);

/** Frees the simulation. Cannot fail; O(the model's size + cache entries). */
KAPASITE_API void kk_service_sim_destroy(kk_service_sim *sim);

/** Schedules a copy of `change`, before the run or between rows. It cannot give a pool more
 * replicas than the model ever does, nor roll out one to which the model gives neither a rollout
 * nor an autoscaler. O(log changes).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT,
 * which kk_service_sim_schedule_check() explains; #KAPASITE_ERR_NO_MEMORY. A failure changes
 * nothing.
 */
KAPASITE_API kapasite_status kk_service_sim_schedule(kk_service_sim *sim,
                                                     const kk_service_change *change);

/** Says why kk_service_sim_schedule() would refuse `change` now. O(1).
 * @return NULL for a good change; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_service_sim_schedule_check(const kk_service_sim *sim,
                                                       const kk_service_change *change);

/** Runs the turns that remain, if any. O(log in-flight) for each step of each attempt, whatever the
 * number of pools, replicas and workers. The first turn also fills the warm caches.
 * @return #KAPASITE_OK, also after a deadlock; or #KAPASITE_ERR_LIMIT at one of the config's caps
 * or #KAPASITE_ERR_NO_MEMORY, which end the run and are given from then on. What was measured stays
 * readable. A run that ends early, for any of these, has #KK_STATS_CUT_SHORT.
 */
KAPASITE_API kapasite_status kk_service_sim_run(kk_service_sim *sim);

/** Runs one more row, to be read as #KK_PERIOD_ROW. No earlier row is stored. It costs O(parts)
 * more than kk_service_sim_run(). The counters of the rows without #KK_STATS_WARMUP add up to the
 * run's.
 * @param sim The simulation.
 * @param turns At least 1. A row also ends at the warm-up's end and where the run does.
 * @return #KAPASITE_OK; #KAPASITE_DONE after the last row, or then the error that
 * kk_service_sim_run() would give.
 */
KAPASITE_API kapasite_status kk_service_sim_next_row(kk_service_sim *sim, uint64_t turns);

/** Which turns to read. */
enum kk_service_period {
    KK_PERIOD_RUN = 0, /**< All since the warm-up. */
    /** The latest row. It gives #KAPASITE_NOT_FOUND unless kk_service_sim_next_row() was the last
     * to advance the simulation. */
    KK_PERIOD_ROW = 1
};

/** Reads a part's figures, as service_stats.h describes them. O(its operations * log turns).
 * @param sim The simulation.
 * @param period A #kk_service_period.
 * @param part,id A #kk_part other than a cache or a change, and its id.
 * @param out,out_size Receive the figures.
 * @return #KAPASITE_OK or #KAPASITE_NOT_FOUND.
 */
KAPASITE_API kapasite_status kk_service_sim_summary(const kk_service_sim *sim, uint32_t period,
                                                    uint32_t part, uint32_t id,
                                                    kk_pool_summary *out, size_t out_size);

/** As kk_service_sim_summary(), for any quantile, from 0 to 1, of a #kk_measure. */
KAPASITE_API kapasite_status kk_service_sim_quantile(const kk_service_sim *sim, uint32_t period,
                                                     uint32_t part, uint32_t id, uint32_t measure,
                                                     double quantile, double *out);

/** As kk_service_sim_summary(), for one #kk_figure. The part may be a cache. */
KAPASITE_API kapasite_status kk_service_sim_figure(const kk_service_sim *sim, uint32_t period,
                                                   uint32_t part, uint32_t id, uint32_t figure,
                                                   double *out);

/** Reads where an endpoint's time has gone since the warm-up, one operation at a time. O(1).
 * @param sim The simulation.
 * @param endpoint An operation's id. Only its requests from traffic count.
 * @param index From 0, in no promised order.
 * @param out,out_size Receive the part.
 * @return #KAPASITE_OK; #KAPASITE_DONE past the last, and at once if no traffic has called it.
 */
KAPASITE_API kapasite_status kk_service_sim_time_part(const kk_service_sim *sim, uint32_t endpoint,
                                                      uint64_t index, kk_time_part *out,
                                                      size_t out_size);

#endif
