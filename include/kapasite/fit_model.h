/** @file
 * What a fit found: pools, operations and their steps, in the terms of service.h, and how far they
 * can be trusted. Times are in seconds. Pools and operations have ids from 1. Text and samples are
 * lent until the fit is destroyed.
 *
 * Each function here is O(1), and gives #KAPASITE_ERR_INVALID before kk_fit_finish() or for an id
 * that does not exist.
 */
#ifndef KAPASITE_FIT_MODEL_H
#define KAPASITE_FIT_MODEL_H

#include <kapasite/pool_duration.h>
#include <kapasite/status.h>
#include <kapasite/text.h>

/** Measurements, and the model that is fitted to them. */
typedef struct kk_fit kk_fit;

/** Bits of kk_fit_summary::flags. Later releases may add more. */
enum kk_fit_summary_flag {
    KK_FIT_SUMMARY_BURSTY = 1, /**< Arrivals are clearly burstier than Poisson's. */
    KK_FIT_SUMMARY_UNEVEN = 2, /**< The busiest period's rate is clearly above the mean. */
    /** There are requests beside the spans, but their routes or their times are too unlike the root
     * spans' to be of the same run, or include waiting. They were not used. */
    KK_FIT_SUMMARY_LOG_DIFFERS = 4
};

/** The traffic that was measured, and the model's size. */
typedef struct kk_fit_summary {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_fit_summary_flag. */
    uint32_t pools;       /**< How many the model has. */
    uint32_t operations;  /**< How many the model has. */

    uint64_t requests;  /**< Requests or root spans, with those that failed. */
    uint64_t failed;    /**< How many of them failed. */
    double failed_mean; /**< How long those took. */
    /** Requests that came too far out of order for their wait to be known. */
    uint64_t out_of_order;

    /** The first arrival, passing over long requests that were under way when the recording began.
     */
    double start;
    double length; /**< From then to the last arrival. */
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
} kk_fit_summary;

/** Bits of kk_fit_pool::flags. Later releases may add more. */
enum kk_fit_pool_flag {
    /** Times rise with the requests in flight, so the model's times probably include waiting. With
     * kk_fit_pool::workers, this is of the times that are left once the wait for them is out. */
    KK_FIT_POOL_QUEUED = 1,
    /** Over 1% of requests ended before one of kk_fit_pool::workers could have been free. */
    KK_FIT_POOL_TOO_FEW_WORKERS = 2,
    KK_FIT_POOL_FRONT = 4 /**< It is the one that most requests arrive at. */
};

/** A service, or something that one calls. */
typedef struct kk_fit_pool {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_fit_pool_flag. */
    kk_text name;         /**< Empty for the pool of a log. */
    uint64_t workers;     /**< As given, if their wait was taken out; else 0. */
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
    /** Steps of the operation that it is named after, which are repeated or skipped together. */
    KK_FIT_OPERATION_PART = 1,
    /** Its calls are too many or too irregular for their order to be kept. */
    KK_FIT_OPERATION_IRREGULAR = 2,
    /** Its steps' times depend on each other, so that drawing each by itself, as a model does,
     * gives a clearly different spread: see kk_fit_operation::modelled_deviation. */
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

/** One step of an operation. */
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
