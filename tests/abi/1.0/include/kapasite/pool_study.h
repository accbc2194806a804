/** @file
 * What replication, diagnosis and sizing share. Each is a **study**: many runs of one config.
 *
 * A study makes runs `run`, `run + 1`, ... of the config's seed, so kk_pool_sim_create() can repeat
 * any of them. With kk_pool_config::rng, it takes one draw as the seed. It keeps nothing after it
 * returns. A run that stops at the backlog's cap is reported in the result, and is not an error.
 *
 * **Errors:** a study gives #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT
 * for an input that its check function refuses; #KAPASITE_ERR_NO_MEMORY; and #KAPASITE_AGAIN if a
 * #kk_spread_fn left a task out. It writes its output only with #KAPASITE_OK.
 */
#ifndef KAPASITE_POOL_STUDY_H
#define KAPASITE_POOL_STUDY_H

#include <kapasite/pool_config.h>
#include <kapasite/pool_stats.h>
#include <kapasite/status.h>

/** The most runs of one config in a study. */
#define KK_MAX_RUNS 100000

/** Makes one run of a batch. */
typedef void (*kk_task_fn)(void *batch, uint64_t index);

/** Calls `task(batch, i)` once for each i below `count`, in any order and on any threads, and
 * returns when all have returned. The result does not depend on how. Tasks use the config's
 * allocator, on the thread that they run on. This is also the place to show progress, and to cancel
 * by leaving tasks out. A study may have several batches.
 */
typedef void (*kk_spread_fn)(void *context, kk_task_fn task, void *batch, uint64_t count);

/** How a study runs. */
typedef struct kk_study_options {
    uint32_t struct_size; /**< `sizeof(kk_study_options)`. */
    uint32_t flags;       /**< Must be 0. */
    /** Runs of each config, up to #KK_MAX_RUNS; 0 means 10, or 1 for a diagnosis. */
    uint64_t runs;
    kk_spread_fn spread;  /**< NULL, the default, makes the runs in turn on the calling thread. */
    void *spread_context; /**< Passed to `spread`. */
} kk_study_options;

/** Says why a study would refuse `options`. O(1).
 * @return NULL for good options, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_study_options_check(const kk_study_options *options);

/** A mean over runs, with its 95% interval by Student's t. One run gives no interval: `low` and
 * `high` are then the mean. This layout is frozen. */
typedef struct kk_interval {
    double mean; /**< The mean. */
    double low;  /**< The interval's lower end, which may be negative. */
    double high; /**< Its upper end. */
} kk_interval;

/** The interval of any figure, from its value in each of `count` independent runs. O(count).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID for no values, one that is not finite, or values so
 * far apart (about 1e154) that their squared distances from the mean overflow a double.
 */
KAPASITE_API kapasite_status kk_interval_of(const double *values, size_t count, kk_interval *out);

#endif
