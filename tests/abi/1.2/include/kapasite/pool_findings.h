/** @file
 * What a measurement concludes beyond its figures, for a pool or a service.
 *
 * A model **keeps up** if it is steady, its traffic never outgrows a limit, something succeeds, at
 * most 1% of any traffic's or endpoint's requests fail, nobody starves, and it recovers from any
 * outage.
 *
 * **Recovery** runs from the end of the last trouble that passes, such as an outage, until the
 * backlog, the latency and the failures are back within the range that they had before it. A stray
 * moment out of range later on does not count. With only lasting changes, it runs from the last of
 * them, or from when the traffic last outgrew a limit if that is sooner. If those changes leave
 * more load than there was, or there is no calm before them, the range is the one that the run ends
 * with.
 */
#ifndef KAPASITE_POOL_FINDINGS_H
#define KAPASITE_POOL_FINDINGS_H

#include <kapasite/pool_study.h>

/** Bits of kk_findings::flags. */
enum kk_finding_flag {
    /** The backlog does not keep growing, as things stand after the last change. */
    KK_FOUND_STEADY = 1,
    KK_FOUND_KEEPS_UP = 2, /**< It keeps up. */
    /** An offered load fills its limit, so it is not steady, whatever the runs showed. */
    KK_FOUND_OVER_CAPACITY = 4,
    /** Some requests wait for as long as the run lasts, while later ones are served. */
    KK_FOUND_STARVATION = 8
};

/** Values of kk_findings::recovery. */
enum kk_recovery {
    KK_RECOVERY_NOT_NEEDED = 0, /**< Nothing is scheduled. */
    KK_RECOVERY_COMPLETE = 1,   /**< Every run recovered. */
    /** Some had not at the end, or at the next change, but their backlog was shrinking. */
    KK_RECOVERY_UNDER_WAY = 2,
    KK_RECOVERY_NEVER = 3 /**< Some had not, and were getting no better. */
};

/** Times are in turns, and rates are per turn. */
typedef struct kk_findings {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_finding_flag. */
    uint32_t doubts;      /**< Bits of #kk_doubt. */
    uint32_t recovery;    /**< A #kk_recovery. */

    uint64_t turns;        /**< The length of each run, with its warm-up. */
    uint64_t warmup_turns; /**< The warm-up. */
    uint64_t runs;         /**< How many runs. */
    /** The length that would lift the doubts about the run, the warm-up and the tail; else 0. */
    double turns_needed;

    /** The highest offered load over its limit, after the last change and before any retry: 1.1 is
     * a tenth too much. Closed clients offer what they would if nothing waited. */
    double load;
    double starved; /**< With #KK_FOUND_STARVATION, how many are left waiting, on average. */

    double recovered_share; /**< Of the runs, or of the first 32. */
    /** Over those that recovered. With #KK_RECOVERY_UNDER_WAY, it is projected from the pace of the
     * drain where the loads prove that it will go on, and is otherwise 0. */
    kk_interval recovery_turns;

    /** When the **worst spell** begins: the longest stretch out of range that starts with the
     * schedule or lasts to the end, on the mean over the runs that had one. If none had, this and
     * the next five are 0. */
    double spell_from;
    double spell_to;           /**< When it ends. */
    double spell_backlog;      /**< The highest backlog in it. */
    double spell_latency;      /**< The highest mean latency of a row in it. */
    double spell_failed_share; /**< Of the requests that ended in it. */
    double spell_goodput;      /**< Successes a turn during it. */

    /** With #KK_STUDY_RESAMPLE, how many times the samples were redrawn; 0 if there are none, if
     * each duration has over 100,000, or if the model is not steady. */
    uint64_t resamples;
    double resampled_unsteady_share; /**< The share of those that were not steady. */
    /** The median and range of the mean latency over the steady ones: about a 95% interval. */
    kk_interval resampled_latency_mean;
    kk_interval resampled_latency_p99; /**< Likewise. */

    double peak_load;    /**< The highest that `load` is at any time, by the replicas then ready. */
    double turns_behind; /**< With a schedule, for how long the traffic outgrows some limit. */
    double spell_failures; /**< How many requests fail in the worst spell, in one run. */
} kk_findings;

#endif
