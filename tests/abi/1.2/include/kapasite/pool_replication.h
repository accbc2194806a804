/** @file
 * Independent runs of one pool, and how far their figures can be trusted.
 */
#ifndef KAPASITE_POOL_REPLICATION_H
#define KAPASITE_POOL_REPLICATION_H

#include <kapasite/pool_findings.h>

/** Each figure of kk_pool_summary with the same name, over several runs. */
typedef struct kk_pool_estimates {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    /** #KK_STATS_STEADY as #KK_FOUND_STEADY; #KK_STATS_CUT_SHORT if any run was. */
    uint32_t flags;
    uint64_t runs;     /**< How many runs. */
    uint64_t requests; /**< New requests in all of them, after their warm-ups. */

    kk_interval throughput;      /**< Attempts completed a turn. */
    kk_interval goodput;         /**< Requests that succeeded a turn. */
    kk_interval attempt_rate;    /**< `attempts / turns`. */
    kk_interval failed_share;    /**< Of requests that ended. */
    kk_interval rejected_share;  /**< Of attempts. */
    kk_interval timed_out_share; /**< `timed_out / attempts`. */
    kk_interval dropped_share;   /**< `dropped / attempts`. */
    kk_interval delayed_share;   /**< Of calls started. */

    kk_interval mean_queued;    /**< Attempts. */
    kk_interval mean_in_flight; /**< Attempts. */
    kk_interval peak_queued;    /**< Attempts. */
    kk_interval peak_in_flight; /**< Attempts. */
    kk_interval backlog;        /**< `queued` and the three `awaiting_` counts, at the end. */
    kk_interval backlog_growth; /**< Attempts. */
    kk_interval oldest_age;     /**< Turns, at the end. */

    kk_interval worker_utilization;     /**< A share. */
    kk_interval wait_share;             /**< A share. */
    kk_interval core_wait_share;        /**< A share. */
    kk_interval core_utilization;       /**< A share. */
    kk_interval dependency_utilization; /**< A share. */
    kk_interval slot_utilization;       /**< A share. */

    kk_interval latency_mean; /**< Turns. */
    kk_interval latency_p50;  /**< Turns. */
    kk_interval latency_p90;  /**< Turns. */
    kk_interval latency_p95;  /**< Turns. */
    kk_interval latency_p99;  /**< Turns. */
    kk_interval latency_p999; /**< Turns. */
    kk_interval latency_max;  /**< Turns. */

    kk_interval wait_mean; /**< Turns. */
    kk_interval wait_p50;  /**< Turns. */
    kk_interval wait_p90;  /**< Turns. */
    kk_interval wait_p95;  /**< Turns. */
    kk_interval wait_p99;  /**< Turns. */
    kk_interval wait_p999; /**< Turns. */
    kk_interval wait_max;  /**< Turns. */
} kk_pool_estimates;

/** Makes independent runs of `config` and combines them. Costs one simulation for each run.
 * @param config The pool.
 * @param options NULL for the defaults.
 * @param out,out_size Receive the estimates.
 * @return #KAPASITE_OK, or one of the errors in pool_study.h.
 */
KAPASITE_API kapasite_status kk_pool_replicate(const kk_pool_config *config,
                                               const kk_study_options *options,
                                               kk_pool_estimates *out, size_t out_size);

/** As kk_pool_replicate(), with what the runs and the offered loads show: whether the pool keeps
 * up, how it recovers, how long the runs were, and how far to trust them.
 * @param config The pool.
 * @param options NULL for the defaults.
 * @param estimates,estimates_size Receive the estimates.
 * @param findings,findings_size Receive the findings.
 * @return #KAPASITE_OK, or one of the errors in pool_study.h.
 */
KAPASITE_API kapasite_status kk_pool_measure(const kk_pool_config *config,
                                             const kk_study_options *options,
                                             kk_pool_estimates *estimates, size_t estimates_size,
                                             kk_findings *findings, size_t findings_size);

/** Combines runs that you made yourself, each with its own kk_pool_config::run. In the order of
 * their runs, they give the bits that kk_pool_replicate() does, but that #KK_STATS_STEADY is by
 * the mean growth alone. O(count).
 * @param summaries,count At least one summary, and at most #KK_MAX_RUNS.
 * @param summary_size `sizeof(kk_pool_summary)`.
 * @param out,out_size Receive the estimates.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, also for a summary that was never filled;
 * #KAPASITE_ERR_LIMIT.
 */
KAPASITE_API kapasite_status kk_pool_combine(const kk_pool_summary *summaries, size_t count,
                                             size_t summary_size, kk_pool_estimates *out,
                                             size_t out_size);

#endif
