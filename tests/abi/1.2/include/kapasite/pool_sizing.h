/** @file
 * The fewest workers that meet a target, or the limit that no number of workers gets past.
 *
 * A pool **meets** a target if it is steady, and its runs show beyond their own error that the time
 * is under the limit and the failures are within their share. Requests are pooled over all runs. A
 * request that fails counts as a slow one, unless the target is on the mean or has
 * #KK_TARGET_FAILED_SHARE; a quantile that falls among the failures is `INFINITY`. With a schedule,
 * all this must hold for the requests that arrive in every window: see
 * kk_study_options::window_turns.
 *
 * A request that is unfinished at a run's end, and already past the limit, is **overdue**. It
 * counts with its time so far, unless the run began full and can starve nobody. A quantile still
 * lets its share of requests take any time, so read kk_pool_sizing::overdue beside the answer.
 *
 * The search starts where queueing theory points, and its answer always meets the target. If sizes
 * just below it were too close to tell, kk_pool_sizing::fewest_possible gives the range. With a
 * length that the study chooses, an M/M/c pool is solved by Erlang's formula. See also
 * #KK_DOUBT_APPROXIMATE.
 */
#ifndef KAPASITE_POOL_SIZING_H
#define KAPASITE_POOL_SIZING_H

#include <kapasite/pool_study.h>

/** Bits of kk_pool_target::flags. */
enum kk_target_flag {
    KK_TARGET_MEAN = 1,         /**< The target is on the mean, not on a quantile. */
    KK_TARGET_FAILED_SHARE = 2, /**< kk_pool_target::max_failed_share is set. */
    KK_TARGET_INCLUSIVE = 4     /**< A time equal to the limit meets it. */
};

/** What a pool must achieve. */
typedef struct kk_pool_target {
    uint32_t struct_size; /**< `sizeof(kk_pool_target)`. */
    uint32_t flags;       /**< Bits of #kk_target_flag; none by default. */
    uint32_t measure;     /**< A #kk_measure; latency by default. */
    uint32_t reserved;    /**< Must be 0. */
    /** Up to 1; 0 means 0.99. Must be 0 with #KK_TARGET_MEAN. */
    double quantile;
    /** The time must be under this many turns. Above 0, unless #KK_TARGET_INCLUSIVE; required. */
    double limit;
    /** With #KK_TARGET_FAILED_SHARE, the share of requests that may fail, from 0 to below 1. Else
     * it must be 0: then 1% may fail, and they count as slow. */
    double max_failed_share;
    /** The most workers to try, up to #KK_MAX_COUNT; 0 means that many. */
    uint64_t max_workers;
} kk_pool_target;

/** Says why kk_pool_size() would refuse `target`. O(1).
 * @return NULL for a good target; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_pool_target_check(const kk_pool_target *target);

/** Values of kk_pool_sizing::obstacle. Later releases may add more. */
enum kk_obstacle {
    KK_OBSTACLE_NONE = 0,             /**< The target can be met. */
    KK_OBSTACLE_SERVICE_TIME = 1,     /**< The work and the call alone take too long. */
    KK_OBSTACLE_TIMEOUT = 2,          /**< Too many time out, even with no waiting. */
    KK_OBSTACLE_CORES = 3,            /**< More cores would do it. */
    KK_OBSTACLE_DEPENDENCY_SLOTS = 4, /**< More slots would do it. */
    KK_OBSTACLE_DEPENDENCY_RATE = 5,  /**< A higher rate would do it. */
    KK_OBSTACLE_OUTAGE = 6,           /**< It would be met without the outages. */
    KK_OBSTACLE_SEVERAL_LIMITS = 7,   /**< No one of those four is enough. */
    KK_OBSTACLE_MAX_WORKERS = 8,      /**< It takes more than kk_pool_target::max_workers. */
    KK_OBSTACLE_BACKLOG_CAP = 9,      /**< Even with no waiting, a run hits the memory cap. */
    KK_OBSTACLE_NO_REQUESTS = 10,     /**< No request ended after the warm-up. */
    KK_OBSTACLE_WORKERS = 11 /**< More workers would do it, in a pool that is not being sized. */
};

/** How a pool misses a target, as bits. */
enum kk_miss {
    KK_MISS_OVERLOADED = 1, /**< It is not steady, so it has no time to compare. */
    KK_MISS_TIME = 2,       /**< The time is past the limit. */
    KK_MISS_FAILURES = 4,   /**< Too many requests fail. */
    KK_MISS_NO_REQUESTS = 8 /**< No request ended after the warm-up. */
};

/** The answer. Times are the target's measure, in turns. */
typedef struct kk_pool_sizing {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t obstacle;    /**< A #kk_obstacle. */
    uint64_t workers;     /**< The fewest that meet the target; 0 if there is an obstacle. */

    uint64_t searched_from; /**< The fewest that the load allows; 0 if there is an obstacle. */
    uint64_t searched_to;   /**< The most workers tried. */
    uint64_t sizes_tried;   /**< How many sizes in that range were judged. */
    double offered_load;    /**< Workers held, on average, if nothing ever waits. */

    /** The time with `workers`; or, if there is an obstacle, with any number of workers. */
    kk_interval achieved;
    double failed_share;        /**< The share of requests that failed there. */
    kk_interval with_one_fewer; /**< The time with one worker fewer; 0 if that was not run. */
    kk_interval without_limits; /**< The time if nothing ever waits. */

    double backlog; /**< At the end of the runs that gave `achieved`, on average. */
    double overdue; /**< Overdue requests then, on average. They count in `achieved`. */

    uint32_t doubts; /**< Bits of #kk_doubt. With #KK_DOUBT_CLOSE_CALL the answer is not settled. */
    uint32_t one_fewer_misses; /**< Bits of #kk_miss, for one worker fewer; 0 if that is none. */
    double one_fewer_failed_share; /**< The share of requests that failed there. */
    /** The length of the runs that gave `achieved`; 0 if the times are by formula. */
    uint64_t turns;
    uint64_t warmup_turns;    /**< Their warm-up. */
    uint64_t runs;            /**< How many there were. */
    uint64_t fewest_possible; /**< Fewer workers than this surely miss. Up to `workers`. */
} kk_pool_sizing;

/** Sizes `config`, whose `workers` may be 0: they, and any changes to them, are left out. Costs the
 * runs of each size tried, and of a few what-ifs.
 *
 * In a what-if, or a size that rejects them, closed clients with no think time can make up to
 * `clients * turns` requests. See kk_pool_sim_run().
 * @param config The pool.
 * @param target What it must achieve.
 * @param options NULL for the defaults.
 * @param out,out_size Receive the answer.
 * @return #KAPASITE_OK, whether or not the target can be met, or one of the errors in pool_study.h.
 */
KAPASITE_API kapasite_status kk_pool_size(const kk_pool_config *config,
                                          const kk_pool_target *target,
                                          const kk_study_options *options, kk_pool_sizing *out,
                                          size_t out_size);

/** An obstacle's name, such as "dependency_rate", or "unknown". It is static. Cannot fail; O(1). */
KAPASITE_API const char *kk_obstacle_name(uint32_t obstacle);

#endif
