/** @file
 * What a simulation measured.
 *
 * A **request** makes one **attempt**, and one more for each retry. It **succeeds** if an attempt
 * completes by its deadline, and **fails** when its last attempt times out or is rejected.
 *
 * **Latency** runs from a request's first attempt, and covers successes only: read it beside what
 * failed and what is still waiting. An attempt's **wait** is all its time queued, for a worker, a
 * core and admission, and is counted when its call starts. Quantiles are by nearest rank: exact
 * under 256 turns, and within 0.4% above.
 *
 * The **backlog** is the attempts in those three queues, and the requests awaiting a retry. It is
 * **steady** if it grew by no more than twice the square root of the attempts made, which chance
 * alone can explain. With closed arrivals, only growth past the number of clients counts.
 *
 * At every boundary, `total_attempts` is `total_completed + total_rejected + total_dropped +
 * queued + in_flight`. A ratio, mean or quantile of nothing is 0.
 */
#ifndef KAPASITE_POOL_STATS_H
#define KAPASITE_POOL_STATS_H

#include <stdint.h>

/** Bits of kk_pool_summary::flags. */
enum kk_stats_flag {
    /** These turns are part of the warm-up. */
    KK_STATS_WARMUP = 1,
    /** The backlog was steady. Without this, latency and wait depend on the run's length. */
    KK_STATS_STEADY = 2,
    /** The run ended here, early, at the backlog's cap or out of memory. It is not steady. */
    KK_STATS_CUT_SHORT = 4,
    /** A count of worker-turns stopped at `UINT64_MAX`. The ratios and means are still right. */
    KK_STATS_SATURATED = 8
};

/** Which times a quantile or a target is about. */
enum kk_measure {
    KK_MEASURE_LATENCY = 0, /**< Successful requests' latency. */
    KK_MEASURE_WAIT = 1     /**< Attempts' wait. */
};

/** The figures for a span of turns. Times are in turns, and rates are per turn. */
typedef struct kk_pool_summary {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_stats_flag. */
    uint64_t turn;        /**< The span's last turn, counted from 1. */
    uint64_t turns;       /**< How many turns the span covers. */

    uint64_t requests;      /**< New requests. */
    uint64_t succeeded;     /**< Requests that succeeded. */
    uint64_t failed;        /**< Requests that failed for good. */
    uint64_t attempts;      /**< New requests and retries. */
    uint64_t completed;     /**< Attempts that ran to their end, in time or not. */
    uint64_t timed_out;     /**< Attempts that their client abandoned. */
    uint64_t rejected;      /**< Attempts that found the queue full. */
    uint64_t dropped;       /**< Abandoned attempts that were taken from the queue and not run. */
    uint64_t calls_started; /**< Attempts admitted to the dependency. */
    uint64_t delayed;       /**< Those of them whose wait was above 0. */

    uint64_t working_turns; /**< Worker-turns of local work. */
    /** Worker-turns held otherwise: waiting for a core or for admission, or in a blocking call. */
    uint64_t blocked_turns;

    uint64_t peak_in_flight; /**< The most attempts between taking a worker and completing. */
    uint64_t peak_queued;    /**< The most attempts that waited for a worker. */

    uint64_t workers;             /**< The pool's size at the span's end. */
    uint64_t queued;              /**< Attempts waiting for a worker then. */
    uint64_t in_flight;           /**< Attempts between taking a worker and completing then. */
    uint64_t awaiting_core;       /**< Those of them waiting for a core. */
    uint64_t awaiting_dependency; /**< Those of them waiting for admission. */
    uint64_t awaiting_retry;      /**< Requests in their backoff then. */
    uint64_t oldest_age; /**< Of the attempts that have been longest in each of the three queues. */

    uint64_t total_attempts;  /**< `attempts` from turn 0, whatever the span. */
    uint64_t total_completed; /**< `completed` from turn 0. */
    uint64_t total_rejected;  /**< `rejected` from turn 0. */
    uint64_t total_dropped;   /**< `dropped` from turn 0. */

    double throughput;     /**< `completed / turns`. */
    double goodput;        /**< `succeeded / turns`. */
    double failed_share;   /**< `failed / (succeeded + failed)`. */
    double rejected_share; /**< `rejected / attempts`. */
    double delayed_share;  /**< `delayed / calls_started`. */

    double mean_queued;    /**< The time average of `queued`. */
    double mean_in_flight; /**< The time average of `in_flight`. */
    double backlog_growth; /**< The backlog's gain past any clients; negative for a loss. */

    /** Working and blocked turns over all worker-turns. It can pass 1 while a pool shrinks. */
    double worker_utilization;
    double wait_share;       /**< Blocked turns over working and blocked turns. */
    double core_wait_share;  /**< The part of `wait_share` that is waiting for a core. */
    double core_utilization; /**< Working turns over all core-turns; 0 with no limit. */
    /** Calls over `dependency_rate * turns`, while there is a rate. Saved tokens can take a short
     * span past 1. */
    double dependency_utilization;
    double slot_utilization; /**< Turns in calls over all slot-turns, while there is a limit. */

    double latency_mean; /**< Exact. */
    double latency_p50;  /**< The median. */
    double latency_p90;  /**< The 0.9 quantile. */
    double latency_p95;  /**< The 0.95 quantile. */
    double latency_p99;  /**< The 0.99 quantile. */
    double latency_p999; /**< The 0.999 quantile. */
    double latency_max;  /**< Exact. */

    double wait_mean; /**< Exact. */
    double wait_p50;  /**< The median. */
    double wait_p90;  /**< The 0.9 quantile. */
    double wait_p95;  /**< The 0.95 quantile. */
    double wait_p99;  /**< The 0.99 quantile. */
    double wait_p999; /**< The 0.999 quantile. */
    double wait_max;  /**< Exact. */
} kk_pool_summary;

/** One row: the summary of that row's turns alone. */
typedef kk_pool_summary kk_turn_stats;

#endif
