/** @file
 * Checks a model against measured requests. All times are in seconds, which the model's "second"
 * turns into its own.
 *
 * Add the requests, in any order, and call kk_check_run(). It sends each at the time when it really
 * came, to the operation that a router with #KK_ROUTER_BY_NAME finds for it, and compares the
 * model's latencies with the measured ones.
 *
 * - The requests take the place of each traffic that calls their operations, or else of the first.
 *   That traffic's timeouts, retries and changes go too, since a log has a line for each attempt.
 * - If several operations have the same route, the first gets all its requests.
 * - Requests that no operation stands for are left out. If that is all of them, they all go by the
 *   traffic's own mix.
 * - A sample, which has weights, is replayed as random arrivals at the rate that it stands for.
 * - Latencies are of successes. They include **slow failures**, which took over three times the
 *   mean of their operation's successes, if the model fails under half as many requests: such a
 *   model can only have them among its times.
 *
 * **Errors:** besides those that it lists, a function gives #KAPASITE_ERR_INVALID for a NULL
 * pointer or a call out of order, and #KAPASITE_ERR_REENTRY from one of the check's own callbacks.
 * #KAPASITE_ERR_NO_MEMORY sticks. One thread at a time may use a check.
 */
#ifndef KAPASITE_FIT_CHECK_H
#define KAPASITE_FIT_CHECK_H

#include <kapasite/service_study.h>

/** A model, the requests that it is held against, and the outcome. */
typedef struct kk_check kk_check;

/** See fit.h. */
struct kk_fit_request;

/** The most requests in one check. Each takes about 100 bytes at the peak. */
#define KK_CHECK_MAX_REQUESTS 20000000

/** The figures of latency that are compared. The mean, the median and p99 are **judged**. */
enum kk_statistic {
    KK_STATISTIC_MEAN = 0, /**< The mean. */
    KK_STATISTIC_P50 = 1,  /**< The median. */
    KK_STATISTIC_P90 = 2,  /**< The 90th percentile. */
    KK_STATISTIC_P95 = 3,  /**< The 95th. */
    KK_STATISTIC_P99 = 4,  /**< The 99th. */
    KK_STATISTIC_P999 = 5, /**< The 99.9th. */
    KK_STATISTIC_MAX = 6   /**< The longest. */
};

/** Measured beside predicted, for one operation or for all requests. Each array is indexed by a
 * #kk_statistic, and has NAN for what is not known. */
typedef struct kk_comparison {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    /** Bit n is set if statistic n is judged, and is further off than chance explains: than the
     * sample's own error, the spread of the model's runs, and the step of the log's clock. */
    uint32_t beyond_chance;
    uint64_t requests;             /**< How many were measured. */
    uint64_t slow_failures;        /**< How many failures are among the measured times. */
    double measured[7];            /**< Quantiles are by nearest rank. */
    kk_interval predicted[7];      /**< A mean over runs. */
    double error[7];               /**< Predicted over measured, less 1. */
    double measured_failed_share;  /**< Of the requests. */
    double predicted_failed_share; /**< Of the model's. */
} kk_comparison;

/** Values of kk_check_summary::cause. Later releases may add more. */
enum kk_check_cause {
    KK_CHECK_UNKNOWN = 0,     /**< Nothing can be compared: no success took any time. */
    KK_CHECK_DEADLOCK = 1,    /**< The model deadlocks. */
    KK_CHECK_OVERLOAD = 2,    /**< Many of the model's requests never ended. */
    KK_CHECK_CHANCE = 3,      /**< The error is no more than chance explains. */
    KK_CHECK_MODEL_WAITS = 4, /**< It is too slow, and its waits for workers could be why. */
    KK_CHECK_LOG_WAITS = 5,   /**< It is too quick, and the measured times show queueing. */
    KK_CHECK_STEPS = 6        /**< Queueing does not explain it, so its steps' times differ. */
};

/** What a check replayed, and the largest error that it found. */
typedef struct kk_check_summary {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t traffic;     /**< The id of the traffic that replays the requests. */

    uint64_t requests;  /**< How many were replayed. */
    uint64_t unmatched; /**< How many no operation stands for. */
    /** How many were left out as from before the recording began, as kk_fit_summary::start says. */
    uint64_t early;
    double lead;   /**< How long before it the earliest of those came. */
    double length; /**< From the first arrival to the last. */
    uint64_t runs; /**< How many were made. */

    /** The largest judged error of all requests together, or of one operation if that is beyond
     * chance. It is `INFINITY` for the first three causes. */
    double error;
    uint32_t operation; /**< The id of the operation that has it; 0 for all requests. */
    uint32_t statistic; /**< The #kk_statistic that has it. */
    uint32_t cause;     /**< A #kk_check_cause: what best explains it. */
    uint32_t reserved;  /**< 0. */
} kk_check_summary;

/** Makes a check with no requests yet, which the caller destroys. O(the model's size).
 * @param service The model, which is copied, and whose allocator the check uses.
 * @param out Receives the check, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_check_create(const kk_service *service, kk_check **out);

/** Frees the check, and all that it lent. Cannot fail. */
KAPASITE_API void kk_check_destroy(kk_check *check);

/** Adds a request that has a start. Its `wait` and `replica` are not used. O(1) on average.
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND if no operation stands for it, though it is added all
 * the same; #KAPASITE_ERR_UNSUPPORTED; #KAPASITE_ERR_LIMIT past #KK_CHECK_MAX_REQUESTS.
 */
KAPASITE_API kapasite_status kk_check_add(kk_check *check, const struct kk_fit_request *request);

/** Replays the requests, once. It costs two calls of kk_service_replicate().
 * @param check A check that has requests.
 * @param config NULL for the defaults. With `turns` of 0, the runs go on until all has drained.
 * Only requests that ended within the runs, and after their warm-up, are compared.
 * @param options NULL for the defaults. Its flags are not used, and with `runs` of 0 there are from
 * 2 to 100.
 * @param out,out_size Receive the summary.
 * @return #KAPASITE_OK, or an error of kk_service_replicate().
 */
KAPASITE_API kapasite_status kk_check_run(kk_check *check, const kk_service_config *config,
                                          const kk_study_options *options, kk_check_summary *out,
                                          size_t out_size);

/** After the run, reads an operation's comparison or, for an `operation` of 0, that of all
 * requests. O(1).
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND if no request went there.
 */
KAPASITE_API kapasite_status kk_check_get(const kk_check *check, uint32_t operation,
                                          kk_comparison *out, size_t out_size);

/** After the run, the model with the requests in its traffic; else NULL. O(1). */
KAPASITE_API const kk_service *kk_check_model(const kk_check *check);

/** After the run, that model's figures for as long as the requests lasted, such as each pool's
 * replicas and cost; else NULL. O(1). */
KAPASITE_API const kk_service_report *kk_check_report(const kk_check *check);

/** The successes that ended in a stretch of time. This layout is frozen. */
typedef struct kk_check_row {
    double measured_rate;  /**< A second. */
    double measured_mean;  /**< Their latency; NAN if there were none. */
    double predicted_rate; /**< The same in one run of the model; NAN once that has ended early. */
    double predicted_mean; /**< Likewise. */
} kk_check_row;

/** After the run, fills in `count` rows of `seconds` each, from the first arrival. It costs one
 * more simulation.
 * @return #KAPASITE_OK, or an error of kk_service_sim_create().
 */
KAPASITE_API kapasite_status kk_check_over_time(const kk_check *check, double seconds,
                                                kk_check_row *rows, size_t count);

#endif
