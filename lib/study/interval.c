#include "study/interval.h"

#include <math.h>

/* The 0.975 quantile of Student's t. Past the table, its series in 1 / freedom around the normal's
 * quantile is good to five digits. */
static double student_t(uint64_t freedom) {
    static const double table[] = {12.706205, 4.302653, 3.182446, 2.776445, 2.570582,
                                   2.446912,  2.364624, 2.306004, 2.262157, 2.228139};
    if (freedom <= sizeof table / sizeof *table) {
        return table[freedom - 1];
    }
    const double x = 1 / (double)freedom;
    return 1.959964 + x * (2.372271 + x * (2.822499 + x * (2.555850 + x * 1.589534)));
}

kk_interval kk_moments_interval(const kapasite_moments *moments) {
    double reach = 0;
    if (moments->count > 1) {
        const uint64_t freedom = moments->count - 1;
        const double variance = moments->squares / (double)freedom;
        reach = student_t(freedom) * sqrt(variance / (double)moments->count);
    }
    return (kk_interval){moments->mean, moments->mean - reach, moments->mean + reach};
}

kapasite_status kk_interval_of(const double *values, size_t count, kk_interval *out) {
    if (values == NULL || count == 0 || out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_moments moments = {0};
    for (size_t i = 0; i < count; i++) {
        kapasite_moments_add(&moments, values[i]);
    }
    if (!isfinite(moments.mean) || !isfinite(moments.squares)) {
        return KAPASITE_ERR_INVALID;
    }
    *out = kk_moments_interval(&moments);
    return KAPASITE_OK;
}
