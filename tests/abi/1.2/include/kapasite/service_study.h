/** @file
 * Studies of a service: how it fares, what holds it back, how large its pools must be, and how far
 * its traffic can grow.
 *
 * They follow pool_study.h, with its options, its automatic length and its errors; the model's
 * allocator serves the runs. Each gives a report, which the caller destroys, or NULL on failure.
 * `config` and `options` may be NULL, for the defaults and a length that the study chooses.
 *
 * With replayed traffic, the automatic length is up to its last request. Parts that share nothing
 * run apart, each for as long as it needs. A target is met as pool_sizing.h says.
 * #KK_STUDY_RESAMPLE applies only to a measurement.
 */
#ifndef KAPASITE_SERVICE_STUDY_H
#define KAPASITE_SERVICE_STUDY_H

#include <kapasite/pool_sizing.h>
#include <kapasite/service_report.h>
#include <kapasite/service_sim.h>

/** Makes independent runs and combines them.
 *
 * The report's bottleneck is a reading of the queues, which kk_service_diagnose() puts to the test:
 * the pool where requests lose most time, or the one that its workers are blocked on. There is none
 * if the service is steady, few fail, and under a tenth of their time is lost.
 */
KAPASITE_API kapasite_status kk_service_replicate(const kk_service *service,
                                                  const kk_service_config *config,
                                                  const kk_study_options *options,
                                                  kk_service_report **out);

/** Finds the cause of waiting and failures, by what-if runs that lift each suspect's limits.
 *
 * The bottleneck is the pool whose lifting gains most successes or, where none gains any, saves
 * most time. The what-ifs are the service as it is, with no limits, and then each fix that could
 * matter, best first. The best that a team could make has #KK_REPORT_RECOMMENDED.
 */
KAPASITE_API kapasite_status kk_service_diagnose(const kk_service *service,
                                                 const kk_service_config *config,
                                                 const kk_study_options *options,
                                                 kk_service_report **out);

/** What one part must achieve. The fields that it shares with kk_pool_target are as there. */
typedef struct kk_service_target {
    uint32_t struct_size;    /**< `sizeof(kk_service_target)`. */
    uint32_t flags;          /**< Bits of #kk_target_flag; none by default. */
    uint32_t part;           /**< A #kk_part that has a summary; the whole service by default. */
    uint32_t id;             /**< Its id. */
    uint32_t measure;        /**< A #kk_measure; latency by default. */
    uint32_t reserved;       /**< Must be 0. */
    double quantile;         /**< Up to 1; 0 means 0.99. Must be 0 with #KK_TARGET_MEAN. */
    double limit;            /**< The time must be under this many turns; required. */
    double max_failed_share; /**< Of the part's requests, and each traffic's and endpoint's. */
} kk_service_target;

/** What sizing finds for a pool. */
enum kk_sized_setting {
    KK_SIZE_WORKERS = 0,       /**< The fewest workers in each replica. */
    KK_SIZE_REPLICAS = 1,      /**< The fewest replicas. Not with `per` or an autoscaler. */
    KK_SIZE_AUTOSCALE_MIN = 2, /**< The lowest minimum for its autoscaler. */
    /** The highest target for its autoscaler: a share to the hundredth, or a whole queue. */
    KK_SIZE_AUTOSCALE_TARGET = 3
};

/** What a service must achieve: every target, while it stays steady. */
typedef struct kk_service_goal {
    uint32_t struct_size; /**< `sizeof(kk_service_goal)`. */
    uint32_t flags;       /**< Must be 0. */

    const kk_service_target *targets; /**< The targets. */
    size_t target_count;              /**< From 1 to #KK_MAX_PARTS. */
    uint64_t target_size;             /**< `sizeof(kk_service_target)`. */

    const uint32_t *pools; /**< The ids of the pools to size, each once. Capacity ignores them. */
    size_t pool_count;     /**< At least 1, for sizing. */
    /** The most workers to try in a replica, up to #KK_MAX_COUNT; 0 means that many. */
    uint64_t max_workers;

    const uint32_t *settings;     /**< A #kk_sized_setting for each of `pools`; NULL is workers. */
    const void *reserved_pointer; /**< Must be NULL. */
    /** Each pool whose replicas are sized must meet the goal with so many of them gone. */
    uint64_t spare;
} kk_service_goal;

/** Says why a study of `service` would refuse `goal`. O(targets + pools).
 * @return NULL for a good goal; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_service_goal_check(const kk_service *service,
                                               const kk_service_goal *goal);

/** Finds sizes for the goal's pools that meet it, such that no pool can give one up. Among such, it
 * looks for the cheapest, by the replicas' `cost`. The model's own values of those settings, and
 * any changes to them, are left out.
 *
 * With #KK_REPORT_MEETS_GOAL, the report is of the sized service, less any spare replicas, and has
 * a what-if with one fewer for each pool that has several. Without, it is of the service with those
 * pools at their largest, and its cause is the obstacle.
 */
KAPASITE_API kapasite_status kk_service_size(const kk_service *service,
                                             const kk_service_config *config,
                                             const kk_service_goal *goal,
                                             const kk_study_options *options,
                                             kk_service_report **out);

/** Finds the greatest factor on all traffic that meets the goal. It multiplies rates and clients,
 * and their changes, and speeds up a replay.
 *
 * With #KK_REPORT_MEETS_GOAL, the report is of the service at that factor; its cause and
 * bottleneck are what gives way first, and its one what-if is the least factor seen to fail.
 * Without, no traffic is light enough: the factor is 0, and the cause is the obstacle.
 */
KAPASITE_API kapasite_status kk_service_capacity(const kk_service *service,
                                                 const kk_service_config *config,
                                                 const kk_service_goal *goal,
                                                 const kk_study_options *options,
                                                 kk_service_report **out);

/** Asks any #kk_study_question, as the four calls above do. #KK_QUESTION_MEASURE may have a goal,
 * and then also judges the service against it. `goal` is NULL for none.
 */
KAPASITE_API kapasite_status kk_service_study(const kk_service *service,
                                              const kk_service_config *config, uint32_t question,
                                              const kk_service_goal *goal,
                                              const kk_study_options *options,
                                              kk_service_report **out);

/** The same for a pool, with a report like a service's. Its estimates are those of
 * #KK_PART_SERVICE. Pool 1 is its workers and cores, and pool 2 its dependency, whose workers are
 * the slots. `target` is NULL for none.
 */
KAPASITE_API kapasite_status kk_pool_study(const kk_pool_config *config, uint32_t question,
                                           const kk_pool_target *target,
                                           const kk_study_options *options,
                                           kk_service_report **out);

#endif
