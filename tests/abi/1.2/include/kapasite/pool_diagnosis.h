/** @file
 * Why a pool's throughput has stopped growing, and what each fix would gain.
 *
 * Utilisations cannot tell a healthy pool from an overloaded one, nor blocking from heavy local
 * work, so they are only evidence. The verdict comes from what-if runs with the same draws. With X
 * the successes after the warm-up, a what-if's gain is `(X' - X) / X`. The rule divides by
 * `max(X, X_all / 100, 1)` instead, as does the gain over a pool in which nothing succeeds.
 *
 * 1. `no_limits` gains under 2%: healthy if the pool keeps up (see pool_findings.h).
 *    Else timeout too short, if more attempts timed out than were rejected, and
 *    with no limits over 1% of requests, and at least half as many, would still fail.
 * 2. `fewer_retries` gains 2% and is steady, and either it gains half as much as `no_limits`, or
 *    the pool is overloaded or never recovers: retry storm.
 * 3. `no_dependency_limits` prevails over `no_caller_limits`: dependency saturated. A fix prevails
 *    if it gains three times as much, and at least 1% unless `no_limits` gains under 2%; if it
 *    is steady and gains 95% of what `no_limits` does, or all but 1%, and the other at most 75%;
 *    if it alone makes the pool steady; or if the other has no limit to lift.
 * 4. `no_caller_limits` prevails: workers blocked, if the pool blocks and `nonblocking` gains at
 *    least 10%, or at least half as much with half the held time spent on calls and admission. Else
 *    workers busy.
 * 5. Otherwise, several limits.
 *
 * A healthy pool may still make its requests wait: compare the what-ifs' latencies.
 */
#ifndef KAPASITE_POOL_DIAGNOSIS_H
#define KAPASITE_POOL_DIAGNOSIS_H

#include <kapasite/pool_replication.h>

/** Values of kk_pool_diagnosis::verdict. Later releases may add more. */
enum kk_verdict {
    /** After the warm-up nothing succeeded, and with no limits no request even ended: the run is
     * too short or, with #KK_DIAGNOSIS_CUT_SHORT, hit the backlog's cap too soon. */
    KK_VERDICT_INCONCLUSIVE = 0,
    KK_VERDICT_HEALTHY = 1,              /**< The pool serves what is asked of it. */
    KK_VERDICT_TIMEOUT_TOO_SHORT = 2,    /**< Requests would time out even with no limits. */
    KK_VERDICT_DEPENDENCY_SATURATED = 3, /**< Its slots, its rate or an outage is the limit. */
    KK_VERDICT_WORKERS_BLOCKED = 4,      /**< Workers are held by calls. */
    KK_VERDICT_WORKERS_BUSY = 5,         /**< Workers or cores are held by local work. */
    KK_VERDICT_SEVERAL_LIMITS = 6,       /**< No one fix stands out. */
    KK_VERDICT_RETRY_STORM = 7           /**< Retries are what overloads it. */
};

/** Bits of kk_pool_diagnosis::flags. */
enum kk_diagnosis_flag {
    KK_DIAGNOSIS_STEADY = 1,       /**< The pool's backlog was steady. */
    KK_DIAGNOSIS_FEW_REQUESTS = 2, /**< The rule needs about 10,000 requests, and had fewer. */
    /** A run hit the backlog's cap, and counts for the turns that it reached. */
    KK_DIAGNOSIS_CUT_SHORT = 4
};

/** Bits of kk_pool_diagnosis::steady_what_ifs, one for each what-if. */
enum kk_what_if_bit {
    KK_WHAT_IF_AS_IS = 1,                /**< kk_pool_diagnosis::as_is. */
    KK_WHAT_IF_NO_LIMITS = 2,            /**< kk_pool_diagnosis::no_limits. */
    KK_WHAT_IF_NO_CALLER_LIMITS = 4,     /**< kk_pool_diagnosis::no_caller_limits. */
    KK_WHAT_IF_NO_DEPENDENCY_LIMITS = 8, /**< kk_pool_diagnosis::no_dependency_limits. */
    KK_WHAT_IF_NONBLOCKING = 16,         /**< kk_pool_diagnosis::nonblocking. */
    KK_WHAT_IF_FEWER_RETRIES = 32        /**< kk_pool_diagnosis::fewer_retries. */
};

/** How one variant of the pool did, as means over its runs. This layout is frozen. */
typedef struct kk_what_if {
    double goodput;        /**< Successes a turn. */
    double gain;           /**< Over the pool as it is: 0.5 is half as many successes again. */
    double mean_in_flight; /**< The time average of attempts in flight: what the gain costs. */
    double peak_in_flight; /**< The most attempts in flight. */
    double latency_mean;   /**< In turns. */
    double latency_p99;    /**< In turns. */
} kk_what_if;

/** A verdict and its evidence. If it is inconclusive, the figures are 0. */
typedef struct kk_pool_diagnosis {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_diagnosis_flag. */
    uint32_t verdict;     /**< A #kk_verdict. */
    uint32_t reserved;    /**< 0. */
    uint64_t turns;       /**< The turns compared, after the warm-up. */
    uint64_t requests;    /**< New requests in those turns, in all runs of the pool as it is. */

    double worker_utilization;     /**< As in kk_pool_summary, for the pool as it is. */
    double wait_share;             /**< Likewise. */
    double core_utilization;       /**< Likewise. */
    double dependency_utilization; /**< Likewise. */
    double slot_utilization;       /**< Likewise. */
    double failed_share;           /**< Likewise. */

    kk_what_if as_is;                /**< The pool as it is. */
    kk_what_if no_limits;            /**< With neither of the next two kinds of limit. */
    kk_what_if no_caller_limits;     /**< With any number of workers and cores. */
    kk_what_if no_dependency_limits; /**< With no limit on slots or rate, and no outage. */
    kk_what_if nonblocking;          /**< With non-blocking calls. */
    kk_what_if fewer_retries;        /**< With no retries. */

    double failed_share_without_limits; /**< Of requests, in `no_limits`. */
    /** Bits of #kk_what_if_bit. The latency of one that is not steady only tells the run's length.
     */
    uint32_t steady_what_ifs;
    uint32_t doubts; /**< Bits of #kk_doubt, for the pool as it is. */
} kk_pool_diagnosis;

/** Diagnoses `config`. Costs up to nine simulations for each run.
 *
 * With its limits lifted, a closed pool makes `clients * turns / (think + work + call)` requests,
 * up to one a turn for each client, however few it makes as it is. See kk_pool_sim_run().
 * #KK_STUDY_AUTO_LENGTH gives such what-ifs shorter runs.
 * @param config The pool.
 * @param options NULL for the defaults.
 * @param out,out_size Receive the diagnosis.
 * @return #KAPASITE_OK, or one of the errors in pool_study.h.
 */
KAPASITE_API kapasite_status kk_pool_diagnose(const kk_pool_config *config,
                                              const kk_study_options *options,
                                              kk_pool_diagnosis *out, size_t out_size);

/** As kk_pool_diagnose(), with what kk_pool_measure() gives, from the same runs of the pool as it
 * is.
 * @param config The pool.
 * @param options NULL for the defaults.
 * @param diagnosis,diagnosis_size Receive the diagnosis.
 * @param estimates,estimates_size Receive the estimates.
 * @param findings,findings_size Receive the findings.
 * @return #KAPASITE_OK, or one of the errors in pool_study.h.
 */
KAPASITE_API kapasite_status kk_pool_examine(const kk_pool_config *config,
                                             const kk_study_options *options,
                                             kk_pool_diagnosis *diagnosis, size_t diagnosis_size,
                                             kk_pool_estimates *estimates, size_t estimates_size,
                                             kk_findings *findings, size_t findings_size);

/** A verdict's name, such as "workers_blocked", or "unknown". It is static. Cannot fail; O(1). */
KAPASITE_API const char *kk_verdict_name(uint32_t verdict);

#endif
