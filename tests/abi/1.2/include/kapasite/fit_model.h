/** @file
 * What a fit found: the model, what was measured of its pools and operations, and how far it can be
 * trusted. Times are in seconds. Pools and operations have the ids that they have in the model.
 * Text and samples are lent until the fit is destroyed.
 *
 * Each function here is O(1) unless it says otherwise, and gives #KAPASITE_ERR_INVALID before
 * kk_fit_finish() or for an id that does not exist.
 */
#ifndef KAPASITE_FIT_MODEL_H
#define KAPASITE_FIT_MODEL_H

#include <kapasite/fit_check.h>
#include <kapasite/text.h>

/** Measurements, and the model that is fitted to them. */
typedef struct kk_fit kk_fit;

/** Bits of kk_fit_summary::flags. Later releases may add more. */
enum kk_fit_summary_flag {
    KK_FIT_SUMMARY_BURSTY = 1, /**< Arrivals are clearly burstier than Poisson's. */
    KK_FIT_SUMMARY_UNEVEN = 2, /**< The busiest period's rate is clearly above the mean. */
    /** There are requests beside the spans, but their routes or their times are too unlike the root
     * spans' to be of the same run, or include waiting. They were not used. */
    KK_FIT_SUMMARY_LOG_DIFFERS = 4,
    KK_FIT_SUMMARY_RECORDED = 8, /**< It took recorded requests to pass the self-check. */
    /** The self-check passed: each endpoint's mean, median and p99 is within 5% of what was
     * measured, or within the sample's own error. */
    KK_FIT_SUMMARY_REPRODUCED = 16
};

/** The traffic that was measured, and the model's size. */
typedef struct kk_fit_summary {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_fit_summary_flag. */
    uint32_t pools;       /**< How many the model has. */
    uint32_t operations;  /**< How many the model has. */

    uint64_t requests;  /**< Requests or root spans, with those that failed, but no probes. */
    uint64_t failed;    /**< How many of them failed. */
    double failed_mean; /**< How long those took. */
    /** Requests that came too far out of order for their wait to be known. */
    uint64_t out_of_order;

    /** The first arrival, passing over long requests that were under way when the recording began.
     */
    double start;
    double length; /**< From then to the last arrival, less `breaks`. */
    double rate;   /**< Arrivals a second; 0 if that cannot be known. */
    /** The variance of the arrivals in a second over their mean, with any slow trend taken out: 1
     * for Poisson arrivals. 0 if there are too few to tell. */
    double dispersion;
    double busiest_from;   /**< When the busiest period begins, after `start`. */
    double busiest_length; /**< Its length: a round time, of up to a tenth of the whole, or 0. */
    double busiest_rate;   /**< Arrivals a second in it. */

    uint64_t spans;          /**< How many were added. */
    uint64_t repeated_spans; /**< Copies of another, which were left out. */
    uint64_t untimed_spans;  /**< With no start or duration. Their children were kept. */
    uint64_t stray_spans;    /**< Left out: a parent is missing, or they nest too deep. */
    uint64_t skewed_spans;   /**< Moved into their parents, since the clocks disagree. */
    double background_rate;  /**< Operations a second for which no request waited. */
    double overhead;         /**< How much longer the requests took than their root spans. */

    uint64_t probes;   /**< Health checks and scrapes. */
    double probe_rate; /**< Those, a second. */
    uint64_t excluded; /**< Requests that kk_fit_exclude() left out. */
    double scale;      /**< How many requests each measured one stands for, on average. */
    /** Long silences in which nothing seems to have been recorded. The model leaves them out. */
    double breaks;
    /** The workers of one queue with which a plain replay of the requests keeps the p99 of their
     * wait under their mean time; of a long log, in its hardest stretch. 0 if there are too few. */
    uint64_t replayed_workers;
    uint64_t modelled_workers; /**< The same, with the model's curve and slow spells. */
} kk_fit_summary;

/** Bits of kk_fit_pool::flags. Later releases may add more. */
enum kk_fit_pool_flag {
    /** Times rise with the requests in flight, so the model's times probably include waiting. With
     * kk_fit_pool::workers, this is of the times that are left once the wait for them is out. */
    KK_FIT_POOL_QUEUED = 1,
    /** Over 1% of requests ended before one of kk_fit_pool::workers could have been free. */
    KK_FIT_POOL_TOO_FEW_WORKERS = 2,
    KK_FIT_POOL_FRONT = 4,        /**< It is the one that most requests arrive at. */
    KK_FIT_POOL_WORKERS_SHOWN = 8 /**< kk_fit_pool::workers were not given: the times show them. */
};

/** A service, or something that one calls. */
typedef struct kk_fit_pool {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_fit_pool_flag. */
    kk_text name;         /**< Empty for the pool of a log. */
    uint64_t workers;     /**< In each replica, if their wait was taken out; else 0. */
    /** It had at least this many, to judge by how many requests one could overtake. */
    uint64_t least_workers;
    uint64_t calls;      /**< How many it served. */
    double busy_workers; /**< How many the model holds on average, if nothing waits. */
    double mean_wait;    /**< The wait that was taken out of each. */
    double quiet_mean;   /**< The mean time of those that met few others in flight. */
    double crowded_mean; /**< The mean time of those that met many. */
} kk_fit_pool;

/** Bits of kk_fit_operation::flags. Later releases may add more. */
enum kk_fit_operation_flag {
    /** A stretch of another operation, with no pool: its use of a cache, a miss, or a failure. */
    KK_FIT_OPERATION_PART = 1,
    /** Its calls are too irregular for its steps to keep their order. A recording does. */
    KK_FIT_OPERATION_IRREGULAR = 2,
    /** Its steps' times depend on each other, so that drawing each by itself gives clearly
     * different latencies. A recording keeps them together. */
    KK_FIT_OPERATION_DEPENDENT = 4
};

/** A route, or a call that one makes. */
typedef struct kk_fit_operation {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_fit_operation_flag. */
    uint32_t pool;        /**< Its pool's id; 0 for none. */
    uint32_t steps;       /**< How many it has; at least 1. */
    /** A folded route or span name; `*` for the rare ones together. Calls of one name that take
     * clearly different times are different operations. */
    kk_text name;
    uint64_t count;            /**< How many times it was measured. */
    double share;              /**< Its share of kk_fit_summary::rate. */
    double background_share;   /**< Its share of kk_fit_summary::background_rate. */
    double measured_mean;      /**< As it was logged. */
    double mean;               /**< Less the wait for its own pool, if that was taken out. */
    double deviation;          /**< The standard deviation that goes with `mean`. */
    double modelled_deviation; /**< What its steps give; 0 if it has calls in parallel. */
    double probe_share;        /**< Its share of kk_fit_summary::probe_rate. */
    double failed_share; /**< Of its requests. Its means are of the others, if there are any. */
} kk_fit_operation;

/** Values of kk_fit_step::kind. Later releases may add more. */
enum kk_fit_step_kind {
    KK_FIT_STEP_OWN_TIME =
        0, /**< Time in a service, outside its calls. It may or may not be work. */
    KK_FIT_STEP_WHOLE_TIME = 1, /**< All the time of something whose insides were not measured. */
    KK_FIT_STEP_TRANSIT = 2,    /**< Time that callers saw, and their callees did not. */
    KK_FIT_STEP_OVERHEAD = 3,   /**< See kk_fit_summary::overhead. */
    KK_FIT_STEP_CALL = 4,       /**< A call, once the steps before it have ended. */
    KK_FIT_STEP_PARALLEL = 5,   /**< A call that starts with the call before it. */
    KK_FIT_STEP_ALTERNATIVE = 6 /**< A call in place of the call before it: at most one is made. */
};

/** One step of an operation, in a simpler form than the model's: nothing is recorded, nothing
 * fails, and a cache's miss is a call with the measured `chance`. A call that is not waited for is
 * left out, and counts in its callee's `background_share`. */
typedef struct kk_fit_step {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t kind;        /**< A #kk_fit_step_kind. */
    uint32_t operation;   /**< The id of what a call runs; else 0. */
    uint32_t reserved;    /**< 0. */
    double times;         /**< How many times in a row it is called; a mean, so maybe not whole. */
    double chance;        /**< Of making the calls at all; above 0, and at most 1. */
    double mean;          /**< The mean of `time`. */
    /** For a step that is no call: a fixed time, or up to 5,000 samples in ascending order, which
     * keep the mean of all that were measured, and their quantiles to within 1%. */
    kk_duration time;
} kk_fit_step;

/** Values of kk_fit_doubt::kind. Later releases may add more. */
enum kk_fit_doubt_kind {
    KK_FIT_DOUBT_FEW_REQUESTS = 1, /**< Only `value` succeeded, too few to show the slow tail. */
    KK_FIT_DOUBT_NO_RATE = 2,      /**< The rate is not known, and is 1 a second in the model. */
    KK_FIT_DOUBT_OUT_OF_ORDER = 3, /**< See kk_fit_summary::out_of_order, which is `value`. */
    KK_FIT_DOUBT_LOG_DIFFERS = 4,  /**< See #KK_FIT_SUMMARY_LOG_DIFFERS. */
    KK_FIT_DOUBT_LOST_SPANS = 5,   /**< The share `value` of spans lack a parent or a duration. */
    /** The model's arrivals and slow spells need clearly fewer workers than the measured ones. */
    KK_FIT_DOUBT_ARRIVALS = 6,
    /** Pool `id` has #KK_FIT_POOL_QUEUED. Its times are about `value` times the unqueued ones. */
    KK_FIT_DOUBT_QUEUED = 7,
    KK_FIT_DOUBT_TOO_FEW_WORKERS = 8, /**< Pool `id` has #KK_FIT_POOL_TOO_FEW_WORKERS. */
    /** Pool `id` was given workers, but the starts are too rough to take their wait out. */
    KK_FIT_DOUBT_ROUGH_STARTS = 9,
    /** Pool `id` was given workers, but a sample lacks most of the requests that held them. */
    KK_FIT_DOUBT_SAMPLED_WAITS = 10,
    /** Pool `id` is a cache whose keys or TTL do not show, so it misses the share `value` of its
     * reads at any load. */
    KK_FIT_DOUBT_FIXED_MISSES = 11,
    /** The share `value` of operation `id`'s requests failed, and fail in the model at any size. */
    KK_FIT_DOUBT_FAILURES = 12,
    KK_FIT_DOUBT_NOT_REPRODUCED = 13, /**< Operation `id` fails the self-check by `value`. */
    /** There were slow spells, but the model passes only with them spread over its whole time. */
    KK_FIT_DOUBT_SPELLS = 14,
    /** The traffic "background" does the share `value` of all work. No request is seen to start it,
     * so it does not grow when the rate of "observed" is set. */
    KK_FIT_DOUBT_BACKGROUND = 15,
    /** Pool `id` is a cache in which no key was seen to expire. Its TTL, of `value`, is only the
     * one that gives the measured share of misses. */
    KK_FIT_DOUBT_UNSEEN_TTL = 16
};

/** Bits of kk_fit_doubt::flags. */
enum kk_fit_doubt_flag {
    /** The model would mislead. Ask for what is missing, and fit again. */
    KK_FIT_DOUBT_IS_QUESTION = 1
};

/** A reason to distrust the model. */
typedef struct kk_fit_doubt {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_fit_doubt_flag. */
    uint32_t kind;        /**< A #kk_fit_doubt_kind. */
    uint32_t id;          /**< As the kind says, or 0. */
    double value;         /**< Likewise. */
} kk_fit_doubt;

/** Makes the fitted model, which the caller destroys. O(its size).
 *
 * Its turn is a microsecond, and every part has a name. The traffic "observed" comes first, and may
 * be followed by "background" and "probes". A log's pool is "web". A pool has no limit unless its
 * workers were given or shown, and its "work-share" is unknown.
 * @param fit A finished fit, whose allocator the model uses.
 * @param out Receives the model, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND if nothing succeeded; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_fit_make_service(const kk_fit *fit, kk_service **out);

/** Reads doubt number `index`, from 0. @return #KAPASITE_OK; #KAPASITE_DONE past the last. */
KAPASITE_API kapasite_status kk_fit_get_doubt(const kk_fit *fit, uint64_t index, kk_fit_doubt *out,
                                              size_t out_size);

/** Reads the self-check of an operation's requests or, for an `operation` of 0, of them all. The
 * measured times are without the waits that were taken out, and of a long log they are a sample.
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND if no request was checked there.
 */
KAPASITE_API kapasite_status kk_fit_get_self_check(const kk_fit *fit, uint32_t operation,
                                                   kk_comparison *out, size_t out_size);

/** Reads the pool whose id is `pool` into `out`, which has `out_size` bytes. */
KAPASITE_API kapasite_status kk_fit_get_pool(const kk_fit *fit, uint32_t pool, kk_fit_pool *out,
                                             size_t out_size);

/** Reads the operation whose id is `operation` into `out`, which has `out_size` bytes. */
KAPASITE_API kapasite_status kk_fit_get_operation(const kk_fit *fit, uint32_t operation,
                                                  kk_fit_operation *out, size_t out_size);

/** Reads step number `step`, from 1, of `operation` into `out`, which has `out_size` bytes. */
KAPASITE_API kapasite_status kk_fit_get_step(const kk_fit *fit, uint32_t operation, uint32_t step,
                                             kk_fit_step *out, size_t out_size);

#endif
