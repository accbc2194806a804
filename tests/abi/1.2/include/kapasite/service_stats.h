/** @file
 * What a service's simulation measured.
 *
 * The whole service, and each traffic, operation and pool, is summed up in a kk_pool_summary. A
 * field with no meaning for a part is 0.
 *
 * | Field | Traffic, and the whole service | An operation, and a pool over its operations |
 * |---|---|---|
 * | `requests` | New requests | Attempts that reached it |
 * | `attempts` | Those sent, with the traffic's own retries | The same as `requests` |
 * | `succeeded` | Requests answered in time | Attempts that ran all their steps |
 * | `failed` | Requests that failed for good | Rejected, dropped, or ended by a failed call |
 * | `completed` | Attempts that started and ended, in time or not | Likewise |
 * | `timed_out` | Attempts that the traffic gave up on | Attempts that their caller gave up on |
 * | `rejected` | By the endpoint's pool | At a full queue, or after `max_wait` |
 * | latency | Of successes, from the first attempt | Of successes, with the wait for a worker |
 * | wait | For the endpoint's worker | For a worker, counted at the start |
 * | `queued`, `in_flight` | Attempts before and after that | Likewise |
 * | `awaiting_retry` | Requests in their backoff | Its calls in theirs |
 *
 * A pool also has `workers` (in each replica; 0 is no limit), the worker-turns and their shares,
 * `core_utilization`, and as `dependency_utilization` the use of its `rate`. Its peaks are over all
 * replicas together. The whole service's backlog is that of every pool and every backoff.
 */
#ifndef KAPASITE_SERVICE_STATS_H
#define KAPASITE_SERVICE_STATS_H

#include <kapasite/pool_stats.h>

/** Figures that kk_pool_summary has no field for. Each is 0 for a part that it is not about. */
enum kk_figure {
    KK_FIGURE_HIT_SHARE = 0,     /**< Of a cache's gets. */
    KK_FIGURE_GET_RATE = 1,      /**< A cache's gets a turn. */
    KK_FIGURE_MISS_RATE = 2,     /**< A cache's misses a turn. */
    KK_FIGURE_LOAD_RATE = 3,     /**< Those of them that did not join another's load. */
    KK_FIGURE_EVICTION_RATE = 4, /**< A cache's evictions a turn. */
    KK_FIGURE_ENTRIES = 5, /**< The entries in all of a cache's stores, at the period's end. */

    /** Of an operation's or a pool's attempts, those rejected after `max_wait`. */
    KK_FIGURE_EXPIRED_SHARE = 6,
    /** Retries a turn that a traffic, an operation, a pool or the whole service made. */
    KK_FIGURE_RETRY_RATE = 7,
    KK_FIGURE_DENIED_RETRY_RATE = 8, /**< Likewise, retries that a budget did not allow. */
    KK_FIGURE_BROKEN_CALL_RATE = 9,  /**< Likewise, calls that an open breaker failed. */

    KK_FIGURE_BUSY_WORKERS = 10, /**< The time average of workers held, in all a pool's replicas. */
    KK_FIGURE_REPLICAS = 11,     /**< A pool's ready replicas, at the period's end. */
    /** 1 for a pool that is part of the deadlock that ended the run, and for the whole service. */
    KK_FIGURE_DEADLOCKED = 12,
    KK_FIGURE_DEADLOCK_TURN = 13, /**< For the whole service, when that deadlock formed. */

    KK_FIGURE_REPLICAS_MEAN = 14, /**< The time average of a pool's ready replicas. */
    KK_FIGURE_REPLICAS_PEAK = 15, /**< The most of them at once. */
    KK_FIGURE_REPLICA_TURNS = 16, /**< Their mean times the period's length. */
    /** Of the tenths of a second in which a pool's replicas had work, those in which the work was
     * stopped by `cpu_limit`. */
    KK_FIGURE_THROTTLED_SHARE = 17,
    /** What a month of such periods would cost, for a pool or the whole service. A replica is paid
     * for from its creation until it is taken away, whether or not it is ready. */
    KK_FIGURE_COST_PER_MONTH = 18
};

/** The part of an endpoint's time that is spent in one operation, in turns a request.
 *
 * Of parallel calls only the one that ends the group counts, and an abandoned attempt counts until
 * it was given up. So an endpoint's parts add up to the mean time of its requests, failed or not.
 */
typedef struct kk_time_part {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< 0. */
    uint32_t operation;   /**< The operation's id: the endpoint, or one that it reaches. */
    uint32_t pool;        /**< That operation's pool, or 0. */
    double queued;        /**< Waiting for a worker of the pool. */
    double served;        /**< In the operation's own work and waits. */
    double backoff;       /**< Pausing before a retry of the operation. */
    double joined;        /**< Waiting for another request's call to it, under single flight. */
} kk_time_part;

#endif
