/** @file
 * How long a step takes.
 *
 * Time is counted in **turns**, of whatever length you choose. A draw x lasts `floor(x + U)` turns,
 * with U uniform in [0, 1), which keeps the mean. Empty turns cost nothing, so choose short ones:
 * a microsecond suits most services.
 */
#ifndef KAPASITE_POOL_DURATION_H
#define KAPASITE_POOL_DURATION_H

#include <kapasite/status.h>

#include <stddef.h>
#include <stdint.h>

/** The longest run and the longest duration, 2^48 turns: 78 hours of nanoseconds. */
#define KK_MAX_TURNS UINT64_C(281474976710656)

/** The most samples in one duration: 2^26. */
#define KK_MAX_SAMPLES 67108864

/** Values of kk_duration::shape. */
enum kk_duration_shape {
    KK_DURATION_FIXED = 0,       /**< Always `mean`. */
    KK_DURATION_UNIFORM = 1,     /**< From `low` to `high`. */
    KK_DURATION_EXPONENTIAL = 2, /**< With `mean`. */
    /** With `mean` and `sigma`. Its median is `mean / exp(sigma * sigma / 2)`. */
    KK_DURATION_LOGNORMAL = 3,
    KK_DURATION_SAMPLES = 4 /**< One of `samples`, each as likely as another. */
};

/** A distribution of times, each from 0 to #KK_MAX_TURNS. All zeros takes no time. A field that
 * the shape does not use must be 0. This layout is frozen. */
typedef struct kk_duration {
    uint32_t shape;        /**< A #kk_duration_shape; fixed by default. */
    uint32_t reserved;     /**< Must be 0. */
    double mean;           /**< In turns. Above 0 for the exponential and the lognormal. */
    double low;            /**< The uniform's least value, in turns. */
    double high;           /**< The uniform's greatest value, in turns; at least `low`. */
    double sigma;          /**< The standard deviation of the lognormal's logarithm; 0 to 10. */
    const double *samples; /**< Measured times, in turns; copied. */
    size_t sample_count;   /**< From 1 to #KK_MAX_SAMPLES. */
} kk_duration;

/** Values of kk_lognormal_fact::kind. */
enum kk_lognormal_fact_kind {
    KK_FACT_QUANTILE = 0, /**< `value` is the time at `quantile`. */
    KK_FACT_MEAN = 1,     /**< `value` is the mean time. */
    KK_FACT_SIGMA = 2     /**< `value` is kk_duration::sigma. */
};

/** One thing known of a lognormal. This layout is frozen. */
typedef struct kk_lognormal_fact {
    uint32_t kind;     /**< A #kk_lognormal_fact_kind. */
    uint32_t reserved; /**< Must be 0. */
    double quantile;   /**< Above 0 and below 1 for #KK_FACT_QUANTILE; else it must be 0. */
    double value;      /**< A time above 0, in any unit, or a sigma. */
} kk_lognormal_fact;

/** Finds the lognormal with two given figures, such as a median and a p99. Where a mean and a
 * quantile fit two, it is the one with the lighter tail. Its mean is in the facts' unit. O(1).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID for a NULL pointer, a bad fact, or facts that fix no
 * lognormal with a sigma from 0 to 10; #KAPASITE_ERR_UNSUPPORTED for an unknown kind.
 */
KAPASITE_API kapasite_status kk_duration_fit_lognormal(const kk_lognormal_fact *first,
                                                       const kk_lognormal_fact *second,
                                                       kk_duration *out);

#endif
