/** @file
 * A discrete-event simulation of a worker pool that calls one dependency.
 *
 * An attempt goes: queue, worker, local work (on a core, if they are limited), admission to the
 * dependency (a token and a slot, taken together), the call, done. A blocking pool keeps the worker
 * until done; a non-blocking pool frees it when the call starts.
 *
 * Turn t, from 1, is the interval [t-1, t), and things happen on boundaries, in this order:
 *
 * 1. Steps that end release what they hold, in the order they began. They count in the turn just
 *    ended.
 * 2. Deadlines fire. Finishing exactly at the deadline is a success. A row, or the run, ends here.
 * 3. Scheduled changes apply.
 * 4. Arrivals join: retries, then returning clients, then new requests.
 * 5. Waiting attempts start, downstream first (admission, cores, queue), each queue in its order,
 *    until nothing moves. A step of length 0 ends at once. The in-flight peak is read here.
 * 6. The newest attempts beyond the queue limit are rejected. A client freed in steps 5 or 6
 *    returns no earlier than the next boundary.
 *
 * Within a release, the same config gives the same bits on every platform, with or without an
 * iterator. Each purpose has its own random stream, so what-if runs share their draws.
 *
 * **Errors:** besides those that it lists, a function gives #KAPASITE_ERR_INVALID for a NULL
 * pointer and #KAPASITE_ERR_REENTRY inside one of the simulation's callbacks.
 */
#ifndef KAPASITE_POOL_SIM_H
#define KAPASITE_POOL_SIM_H

#include <kapasite/pool_config.h>
#include <kapasite/pool_stats.h>
#include <kapasite/status.h>

/** One run of a pool. */
typedef struct kk_pool_sim kk_pool_sim;

/** Makes a simulation at turn 0, which the caller destroys. O(samples + changes).
 * @param config The pool.
 * @param out Receives the simulation, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT,
 * which kk_pool_config_check() explains; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_pool_sim_create(const kk_pool_config *config, kk_pool_sim **out);

/** Frees the simulation. Cannot fail; O(changes). */
KAPASITE_API void kk_pool_sim_destroy(kk_pool_sim *sim);

/** Schedules a copy of `change`, before the run or between rows. The latest row's `turn` is not yet
 * past. O(samples + log changes).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT,
 * which kk_pool_sim_schedule_check() explains; #KAPASITE_ERR_NO_MEMORY. A failure changes nothing.
 */
KAPASITE_API kapasite_status kk_pool_sim_schedule(kk_pool_sim *sim, const kk_change *change);

/** Says why kk_pool_sim_schedule() would refuse `change` now. O(samples).
 * @return NULL for a good change; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_pool_sim_schedule_check(const kk_pool_sim *sim,
                                                    const kk_change *change);

/** Runs the turns that remain, if any. O(log in-flight) for each attempt; empty turns are free,
 * except in the reference model.
 *
 * A closed client with no think time returns every turn while it is rejected, or while its requests
 * take no time. That makes up to `clients * turns` requests, so the cost and `failed_share` depend
 * on the turn's length. Give such clients a `think` time, and their retries a `backoff`.
 * @return #KAPASITE_OK; or #KAPASITE_ERR_LIMIT at kk_pool_config::max_backlog_bytes or
 * #KAPASITE_ERR_NO_MEMORY, which end the run and are given from then on. What was measured stays
 * readable.
 */
KAPASITE_API kapasite_status kk_pool_sim_run(kk_pool_sim *sim);

/** Reads the figures for the turns run since the warm-up. If the warm-up has not ended, there are
 * only levels and totals, and #KK_STATS_WARMUP is set. O(log turns).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kk_pool_sim_summary(const kk_pool_sim *sim, kk_pool_summary *out,
                                                 size_t out_size);

/** Reads any quantile of the times that the summary covers. O(log turns).
 * @param sim The simulation.
 * @param measure A #kk_measure.
 * @param quantile From 0, the least value, to 1, the greatest.
 * @param out Receives the time, in turns.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_UNSUPPORTED for an unknown measure.
 */
KAPASITE_API kapasite_status kk_pool_sim_quantile(const kk_pool_sim *sim, uint32_t measure,
                                                  double quantile, double *out);

/** Advances a simulation a row at a time, and stores no rows. */
typedef struct kk_turn_iter kk_turn_iter;

/** Makes an iterator, which the caller destroys. Each row starts where the simulation stands. O(1).
 * @param sim The simulation, which the caller may read and schedule changes on between rows.
 * @param turns_per_row At least 1. A row also ends at the warm-up's end and at the last turn.
 * @param out Receives the iterator, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_turn_iter_create(kk_pool_sim *sim, uint64_t turns_per_row,
                                                 kk_turn_iter **out);

/** Runs the next row's turns, at the cost that kk_pool_sim_run() states. The counters of the rows
 * without #KK_STATS_WARMUP add up to the summary's.
 * @return #KAPASITE_OK; #KAPASITE_DONE after the last row. If the run ends early, its last row has
 * #KK_STATS_CUT_SHORT, and later calls give the error that kk_pool_sim_run() would.
 */
KAPASITE_API kapasite_status kk_turn_iter_next(kk_turn_iter *iter, kk_turn_stats *row,
                                               size_t row_size);

/** As kk_pool_sim_quantile(), for the iterator's latest row.
 * @return Also #KAPASITE_NOT_FOUND before the first row, or if something else has advanced the
 * simulation since.
 */
KAPASITE_API kapasite_status kk_turn_iter_quantile(const kk_turn_iter *iter, uint32_t measure,
                                                   double quantile, double *out);

/** Frees the iterator; the simulation stays where it is. Cannot fail; O(1). */
KAPASITE_API void kk_turn_iter_destroy(kk_turn_iter *iter);

#endif
