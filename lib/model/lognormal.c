/* Fits a lognormal to two facts. A quantile's logarithm is mu + z * sigma, and the mean's is
 * mu + sigma^2 / 2. */
#include "core/elementary.h"
#include "model/duration.h"

#include <math.h>

static bool is_sound(const kk_lognormal_fact *fact) {
    const bool has_quantile = fact->quantile > 0 && fact->quantile < 1;
    return (fact->kind == KK_FACT_QUANTILE ? has_quantile : fact->quantile == 0) &&
           (fact->kind == KK_FACT_SIGMA || (fact->value > 1e-100 && fact->value < 1e100));
}

/* `first` is of a kind no later than `second`'s. Negative or NAN if there is none. */
static double sigma_from(const kk_lognormal_fact *first, const kk_lognormal_fact *second) {
    if (second->kind == KK_FACT_SIGMA) {
        return first->kind != KK_FACT_SIGMA ? second->value : -1;
    }
    if (first->kind == KK_FACT_MEAN) {
        return -1;
    }
    const double z = kapasite_normal_quantile(first->quantile);
    const double gap = kapasite_log(first->value / second->value);
    if (second->kind == KK_FACT_QUANTILE) {
        const double apart = z - kapasite_normal_quantile(second->quantile);
        return apart != 0 ? gap / apart : -1;
    }
    const double root = sqrt(z * z - 2 * gap);
    return z >= root ? z - root : z + root;
}

static double mean_from(const kk_lognormal_fact *first, const kk_lognormal_fact *second,
                        double sigma) {
    if (first->kind == KK_FACT_MEAN || second->kind == KK_FACT_MEAN) {
        return first->kind == KK_FACT_MEAN ? first->value : second->value;
    }
    const double z = kapasite_normal_quantile(first->quantile);
    return first->value * kapasite_exp(sigma * (sigma / 2 - z));
}

kapasite_status kk_duration_fit_lognormal(const kk_lognormal_fact *first,
                                          const kk_lognormal_fact *second, kk_duration *out) {
    if (first == NULL || second == NULL || out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    const kk_lognormal_fact *earlier = first->kind <= second->kind ? first : second;
    const kk_lognormal_fact *later = earlier == first ? second : first;
    if (later->kind > KK_FACT_SIGMA || (first->reserved | second->reserved) != 0) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const double sigma = is_sound(first) && is_sound(second) ? sigma_from(earlier, later) : -1;
    if (!(sigma >= 0 && sigma <= KK_MAX_SIGMA)) {
        return KAPASITE_ERR_INVALID;
    }
    *out = (kk_duration){.shape = KK_DURATION_LOGNORMAL,
                         .mean = mean_from(earlier, later, sigma),
                         .sigma = fabs(sigma)};
    return KAPASITE_OK;
}
