/** @file
 * What replication, diagnosis, sizing and capacity share, for a pool or a service. Each is a
 * **study**: many runs of one model.
 *
 * Arithmetic comes before simulation. Where arrivals are open and nothing is shed, a limit whose
 * offered load fills it, as things stand after the last scheduled change, is never steady, whatever
 * a run shows. The same loads, and the tails of the durations, tell how long a run must be. A study
 * obeys the length, warm-up and runs that it is given, and reports a #kk_doubt if they fall short.
 * It chooses a length that is left at 0, and then a warm-up of 0 too: see #kk_study_flag. Clients
 * that think always start out of step, as with #KK_POOL_STAGGERED.
 *
 * A study makes runs `run`, `run + 1`, ... of the config's seed. With a given length, warm-up and
 * number of runs, kk_pool_sim_create() can repeat any of them. With kk_pool_config::rng, it takes
 * one draw as the seed. It keeps nothing after it returns. A run that stops at the backlog's cap is
 * reported in the result, and is not an error.
 *
 * **Errors:** a study gives #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT
 * for an input that its check function refuses; #KAPASITE_ERR_LIMIT at
 * kk_study_options::max_requests; #KAPASITE_ERR_NO_MEMORY; and #KAPASITE_AGAIN if a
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

/** Bits of kk_study_options::flags. */
enum kk_study_flag {
    /** The study chooses the length, and ignores the model's `turns`. It lengthens the runs until
     * the answer is settled or the budget is spent. For a measurement, settled is mean and p99
     * latency within 3%. A schedule is followed until its whole effect has shown. Where little
     * changes, a sample is simulated, and counts of requests are scaled up from it. */
    KK_STUDY_AUTO_LENGTH = 1,
    /** The study chooses the warm-up, and ignores the model's `warmup_turns`: from a tenth to half
     * of the run, or none with a schedule. Each run also starts with its pools already filled. */
    KK_STUDY_AUTO_WARMUP = 2,
    /** A measurement also redraws each #KK_DURATION_SAMPLES from itself, 39 times, to find what so
     * few samples leave open: see kk_findings::resamples. It takes up to twice as long. */
    KK_STUDY_RESAMPLE = 4
};

/** What kk_pool_study() and kk_service_study() can be asked. */
enum kk_study_question {
    KK_QUESTION_MEASURE = 0,  /**< How does it fare, and does it meet a target, if there is one? */
    KK_QUESTION_DIAGNOSE = 1, /**< What holds it back? It takes no target. */
    KK_QUESTION_SIZE = 2,     /**< How large must it be to meet a target? */
    KK_QUESTION_CAPACITY = 3  /**< With how much traffic does it meet a target? */
};

/** How a study runs. */
typedef struct kk_study_options {
    uint32_t struct_size; /**< `sizeof(kk_study_options)`. */
    uint32_t flags;       /**< Bits of #kk_study_flag; none by default. */
    /** Runs of each config, up to #KK_MAX_RUNS; 0 means 10, or 1 for a pool's diagnosis at a given
     * length. With 0, a long schedule may have fewer, and a target may get more to settle it. */
    uint64_t runs;
    kk_spread_fn spread;  /**< NULL, the default, makes the runs in turn on the calling thread. */
    void *spread_context; /**< Passed to `spread`. */
    /** Scales the budget of #KK_STUDY_AUTO_LENGTH, which at 1 is a few seconds of one core. From
     * 0.001 to 1,000,000; 0 means 1. It counts work and not time, so results repeat. */
    double effort;
    /** The study refuses to go on with runs that could make more attempts than this, counting
     * each call of a service as one. 0, the default, is no limit. */
    uint64_t max_requests;
    /** With a schedule or a rate that varies, a target must hold in every stretch of this many
     * turns. 0 means 5 minutes or, at a given length, the whole run. A pool's turn, or a service's
     * with no "second", is taken to be a microsecond. */
    uint64_t window_turns;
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

/** Reasons to distrust a study's answer, as bits. Later releases may add more. */
enum kk_doubt {
    /** The runs are too short for this load. A queue so full drifts slowly, so the true times are
     * probably higher than their intervals say. */
    KK_DOUBT_SHORT_RUN = 1,
    /** The warm-up ended before the longest durations, or the queue, had built up. */
    KK_DOUBT_SHORT_WARMUP = 2,
    /** The runs saw too few of the longest durations, so means may be above their intervals. */
    KK_DOUBT_HEAVY_TAIL = 4,
    /** The latency is not known to 3%, or at a given length to 15%. The intervals still hold. */
    KK_DOUBT_IMPRECISE = 8,
    /** The budget could not settle whether it is steady or meets a target, a size to within one or
     * 0.3%, or a capacity to 3%. A size or a capacity is then the safe end of its range. */
    KK_DOUBT_CLOSE_CALL = 16,
    /** No run within the budget could be long enough, so a size or a capacity rests on a queueing
     * approximation. Its time's interval is then a generous range, and not a 95% one. */
    KK_DOUBT_APPROXIMATE = 32
};

/** The interval of any figure, from its value in each of `count` independent runs. O(count).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID for no values, one that is not finite, or values so
 * far apart (about 1e154) that their squared distances from the mean overflow a double.
 */
KAPASITE_API kapasite_status kk_interval_of(const double *values, size_t count, kk_interval *out);

#endif
