/** @file
 * How far a pool's traffic can grow before it misses a target, and what gives way first.
 *
 * Traffic is scaled by a **factor**: every arrival rate, scheduled ones too, or the number of
 * clients. A target is met as pool_sizing.h says. The answer always meets the target, and the
 * search goes on until it is good to 2% or the budget ends. Past 3% it is a close call.
 */
#ifndef KAPASITE_POOL_CAPACITY_H
#define KAPASITE_POOL_CAPACITY_H

#include <kapasite/pool_sizing.h>

/** The answer. Times are the target's measure, in turns. */
typedef struct kk_pool_headroom {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    /** A #kk_obstacle: the fullest limit whose lifting meets the target just past `factor`, or why
     * no traffic is light enough. #KK_OBSTACLE_NONE if nothing gives way: then `factor` is only the
     * most that was tried. */
    uint32_t obstacle;
    uint32_t doubts; /**< Bits of #kk_doubt. With #KK_DOUBT_CLOSE_CALL the answer is not settled. */
    uint32_t beyond_misses; /**< Bits of #kk_miss, for a little more traffic. */

    double factor;       /**< The greatest that meets the target; 0 if none does. */
    double arrival_rate; /**< At that factor, after the last change; 0 for closed clients. */
    uint64_t clients;    /**< At that factor; 0 for open arrivals. */

    kk_interval achieved; /**< The time at that factor. */
    double failed_share;  /**< The share of requests that failed there. */
    /** The time with a little more traffic; or, if the target is missed even then, with no limits.
     */
    kk_interval beyond;
    double beyond_failed_share; /**< The share of requests that failed there. */

    /** The length of the runs that gave `achieved`; 0 if the times are by formula. */
    uint64_t turns;
    uint64_t warmup_turns; /**< Their warm-up. */
    uint64_t runs;         /**< How many there were. */
    double most_possible;  /**< A greater factor than this surely misses. At least `factor`. */
} kk_pool_headroom;

/** Finds the most traffic with which `config` meets `target`, whose `max_workers` is unused. Costs
 * one simulation for each run of about 15 factors and what-ifs.
 * @param config The pool.
 * @param target What it must achieve.
 * @param options NULL for the defaults.
 * @param out,out_size Receive the answer.
 * @return #KAPASITE_OK, whether or not the target can be met, or one of the errors in pool_study.h.
 */
KAPASITE_API kapasite_status kk_pool_capacity(const kk_pool_config *config,
                                              const kk_pool_target *target,
                                              const kk_study_options *options,
                                              kk_pool_headroom *out, size_t out_size);

#endif
