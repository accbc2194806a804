/** @file
 * The outcome of a study of a service: its findings, and every part's figures over several runs.
 *
 * **Errors:** a function gives #KAPASITE_ERR_INVALID for a NULL pointer or a part that the model
 * does not have, and #KAPASITE_ERR_UNSUPPORTED for an unknown constant. Each is O(1).
 */
#ifndef KAPASITE_SERVICE_REPORT_H
#define KAPASITE_SERVICE_REPORT_H

#include <kapasite/pool_findings.h>
#include <kapasite/pool_replication.h>
#include <kapasite/service_stats.h>

/** A study's outcome. It never changes, so threads may share it. */
typedef struct kk_service_report kk_service_report;

/** Frees the report. Cannot fail. */
KAPASITE_API void kk_service_report_destroy(kk_service_report *report);

/** What holds a service back. Later releases may add more. */
enum kk_service_cause {
    KK_CAUSE_NONE = 0,           /**< Nothing. */
    KK_CAUSE_WORKERS = 1,        /**< A pool has too few workers. */
    KK_CAUSE_CORES = 2,          /**< A pool has too few cores. */
    KK_CAUSE_RATE = 3,           /**< A pool's rate is too low. */
    KK_CAUSE_SLOWDOWN = 4,       /**< A pool slows down as it takes on more. */
    KK_CAUSE_OUTAGE = 5,         /**< Outages or slow spells. */
    KK_CAUSE_SEVERAL_LIMITS = 6, /**< Lifting any one pool is not enough. */
    KK_CAUSE_SERVICE_TIME = 7,   /**< The steps take too long even if nothing waits. */
    KK_CAUSE_TIMEOUT = 8,        /**< Too many requests fail even if nothing waits. */
    KK_CAUSE_RETRIES = 9,        /**< Retries make the load that the service cannot carry. */
    KK_CAUSE_DEADLOCK = 10,      /**< Pools deadlock. */
    KK_CAUSE_MAX_WORKERS = 11,   /**< It takes more than kk_service_goal::max_workers. */
    KK_CAUSE_BUDGET = 12,        /**< Runs hit a cap of the config, so nothing more is known. */
    KK_CAUSE_NO_REQUESTS = 13    /**< No request ended after the warm-up. */
};

/** A cause's name, such as "service_time", or "unknown". It is static. Cannot fail. */
KAPASITE_API const char *kk_service_cause_name(uint32_t cause);

/** Bits of the `flags` of the structs below. */
enum kk_report_flag {
    KK_REPORT_STEADY = 1,     /**< As #KK_FOUND_STEADY, and no run ended early. */
    KK_REPORT_DEADLOCK = 2,   /**< A run ended in a deadlock. */
    KK_REPORT_CUT_SHORT = 4,  /**< A run ended at a cap of the config. */
    KK_REPORT_MEETS_GOAL = 8, /**< Every target is met. */
    /** The search for capacity ended at its highest factor, with nothing giving way. */
    KK_REPORT_AT_LEAST = 16,
    /** Some pool's workers can wait for that pool, directly or through others, with nothing to end
     * the wait. So a deadlock may be possible even where no run had one. */
    KK_REPORT_CIRCULAR_WAIT = 32,
    /** The runs were cut short, and the caches would hold more than
     * kk_service_config::max_cache_entries. The figures then say nothing about the service. */
    KK_REPORT_CACHES_TOO_LARGE = 64,
    /** It is too close to its goal to tell, within the budget. That does not count as meeting it.
     */
    KK_REPORT_UNSURE = 128,
    KK_REPORT_BY_FORMULA = 256,  /**< The time is from queueing theory, and not from runs. */
    KK_REPORT_RECOMMENDED = 512, /**< Of a diagnosis's what-ifs, the fix to make. */
    KK_REPORT_NO_LIMITS = 1024   /**< Capacity: no pool has a limit, so nothing can give way. */
};

/** A study's conclusions. */
typedef struct kk_service_findings {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_report_flag. */
    uint32_t cause;       /**< A #kk_service_cause; each study says of what. */
    uint32_t bottleneck;  /**< The id of the pool that the cause lies in, or 0. */

    uint32_t doubts; /**< Bits of #kk_doubt, about the study's answer. */
    uint32_t misses; /**< With a goal, bits of #kk_miss. */

    uint64_t deadlocked_runs; /**< How many runs ended in a deadlock. */
    double deadlock_turn;     /**< When those did, on average. */

    double factor; /**< The traffic of the figures, over the model's: 1, but for capacity. */
    double rate;   /**< The new requests a turn that this is, after the last change. */

    uint32_t failing_part; /**< The #kk_part of the traffic or endpoint whose requests fail most. */
    uint32_t failing_id;   /**< Its id; 0 if none fail, or for a pool's study. */
    double failing_share;  /**< The share of them that fail: with a goal, in the worst window. */

    double most_possible; /**< Capacity: a greater factor than this surely misses. */
    uint64_t candidates;  /**< How many sizes or factors a search judged. */

    double peak_rate; /**< The highest that `rate` is at any time, to within a few percent. */

    uint32_t verdict;  /**< Of a pool's diagnosis, a #kk_verdict; else 0. */
    uint32_t obstacle; /**< Of a pool's sizing or capacity, its cause as a #kk_obstacle; else 0. */
} kk_service_findings;

/** Reads the conclusions. @return #KAPASITE_OK. */
KAPASITE_API kapasite_status kk_service_report_findings(const kk_service_report *report,
                                                        kk_service_findings *out, size_t out_size);

/** Reads what the runs behind the report's figures showed, as for a pool: their number and length,
 * whether the service keeps up, and how it recovers. @return #KAPASITE_OK. */
KAPASITE_API kapasite_status kk_service_report_measurement(const kk_service_report *report,
                                                           kk_findings *out, size_t out_size);

/** As kk_service_sim_summary(), over the runs. @return #KAPASITE_OK. */
KAPASITE_API kapasite_status kk_service_report_estimates(const kk_service_report *report,
                                                         uint32_t part, uint32_t id,
                                                         kk_pool_estimates *out, size_t out_size);

/** As kk_service_sim_figure(), over the runs. @return #KAPASITE_OK. */
KAPASITE_API kapasite_status kk_service_report_figure(const kk_service_report *report,
                                                      uint32_t part, uint32_t id, uint32_t figure,
                                                      kk_interval *out);

/** As kk_service_sim_time_part(), over the runs, in the order of the operations' ids.
 * @return #KAPASITE_OK or #KAPASITE_DONE.
 */
KAPASITE_API kapasite_status kk_service_report_time_part(const kk_service_report *report,
                                                         uint32_t endpoint, uint64_t index,
                                                         kk_time_part *out, size_t out_size);

/** What a study found about one pool. Loads are worked out from the model, as it stands after the
 * last change, for first attempts only and with each cache's measured hit share. */
typedef struct kk_service_pool_findings {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< #KK_REPORT_STEADY; #KK_REPORT_DEADLOCK if it was part of one. */
    uint32_t limit; /**< The #kk_service_cause of `load`: workers, cores, rate, slowdown or none. */
    /** The pool in whose queue this one's workers lose most time, or 0. */
    uint32_t blocked_on;
    /** The share of its workers' held time in which their calls are queued at other pools. */
    double blocked_share;
    uint64_t workers;    /**< In each replica, at the start: after sizing, the answer. */
    double offered_load; /**< Workers held in all its replicas, if nothing ever waits. */
    double load;         /**< The highest share of any of its limits that is asked for. */
    double peak_load;    /**< The highest that `load` is at any time. `limit` is about this. */

    double size; /**< If it was sized, the answer: the value of its #kk_sized_setting. Else 0. */
    /** The other end of the answer's range: any leaner value surely misses. */
    double leanest_possible;
    uint64_t searched_from; /**< The fewest workers or replicas that its load allows. */
    uint64_t searched_to;   /**< The most that were tried. */
} kk_service_pool_findings;

/** Reads the findings for the pool with id `pool`. @return #KAPASITE_OK. */
KAPASITE_API kapasite_status kk_service_report_pool(const kk_service_report *report, uint32_t pool,
                                                    kk_service_pool_findings *out, size_t out_size);

/** How the service did against one target. Times are in the target's measure. */
typedef struct kk_service_target_findings {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< #KK_REPORT_MEETS_GOAL, #KK_REPORT_UNSURE, #KK_REPORT_BY_FORMULA. */
    kk_interval achieved; /**< With the requests that are unfinished and overdue. */
    kk_interval without_limits; /**< If nothing ever waits. */
    double failed_share;        /**< Of the part's requests. */
    /** With windows, when the worst one begins, which `achieved` is about. Else 0, as is the next.
     */
    double window_from;
    double window_to; /**< When it ends. */
    double overdue;   /**< Overdue requests at the end of a run, on average. */
} kk_service_target_findings;

/** Reads the findings for the goal's target number `index`, from 0.
 * @return #KAPASITE_OK; #KAPASITE_DONE past the last.
 */
KAPASITE_API kapasite_status kk_service_report_target(const kk_service_report *report,
                                                      uint64_t index,
                                                      kk_service_target_findings *out,
                                                      size_t out_size);

/** Values of kk_service_what_if::fix. Later releases may add more. */
enum kk_service_fix {
    KK_FIX_NONE = 0,              /**< The service as it is. */
    KK_FIX_WORKERS = 1,           /**< Pool `id` has `value` workers in each replica. */
    KK_FIX_CORES = 2,             /**< Pool `id` has `value` cores in each replica. */
    KK_FIX_RATE = 3,              /**< Pool `id` has a rate of `value`. */
    KK_FIX_NO_LIMITS = 4,         /**< Nothing waits in pool `id`; with an id of 0, in any pool. */
    KK_FIX_NONBLOCKING = 5,       /**< Pool `id` is non-blocking. */
    KK_FIX_NO_RETRIES = 6,        /**< Nothing is retried. */
    KK_FIX_RETRY_BUDGET = 7,      /**< Whatever retries has a budget of at most `value`. */
    KK_FIX_SINGLE_FLIGHT = 8,     /**< Cache `id` has single flight. */
    KK_FIX_NO_INCIDENTS = 9,      /**< There is no outage, slow spell or flush. */
    KK_FIX_TRAFFIC = 10,          /**< All traffic is `value` times the model's. */
    KK_FIX_REPLICAS = 11,         /**< Pool `id` has `value` replicas. */
    KK_FIX_AUTOSCALE_MIN = 12,    /**< Its autoscaler keeps at least `value`. */
    KK_FIX_AUTOSCALE_TARGET = 13, /**< Its autoscaler has a target of `value`. */
    KK_FIX_CPU_LIMIT = 14         /**< It has a CPU limit of `value`. */
};

/** A fix's name, such as "no_retries", or "unknown". It is static. Cannot fail. */
KAPASITE_API const char *kk_service_fix_name(uint32_t fix);

/** How one variant of the service did, on the same draws. Figures are of all traffic, and
 * are 0 after a deadlock. */
typedef struct kk_service_what_if {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_report_flag. */
    uint32_t fix;         /**< A #kk_service_fix. */
    uint32_t id;          /**< The pool or cache that it is about, or 0. */
    double value;         /**< As the fix says, or 0. */

    double goodput;      /**< Successes a turn. */
    double gain;         /**< Over the report's service, as in pool_diagnosis.h. */
    double failed_share; /**< Of requests that ended. */
    double latency_mean; /**< In turns. */
    double latency_p99;  /**< In turns. */

    uint32_t misses;      /**< With a goal, bits of #kk_miss. */
    uint32_t target;      /**< With a goal, the index of the target that it does worst on. */
    kk_interval achieved; /**< Its time in that target's measure. */

    double mean_in_flight; /**< In a diagnosis, the time average of attempts in flight. */
    double peak_in_flight; /**< The most. */
} kk_service_what_if;

/** Reads what-if number `index`, from 0. Each study says which it makes.
 * @return #KAPASITE_OK; #KAPASITE_DONE past the last.
 */
KAPASITE_API kapasite_status kk_service_report_what_if(const kk_service_report *report,
                                                       uint64_t index, kk_service_what_if *out,
                                                       size_t out_size);

#endif
