#include "read/requests/distribution.h"

#include "read/text/cells.h"

#define LOGNORMAL_FORMS "give two of pNN, mean and sigma, as in lognormal:p50=20ms,p99=200ms"

bool parse_time_range(slice text, double *from, double *to, problem *why) {
    slice first;
    slice second;
    if (!slice_split(text, "..", &first, &second)) {
        return MISUSE(why, "'%.*s' is not a range such as 30s..40s", EXCERPT(text));
    }
    return parse_seconds(first, from, why) && parse_seconds(second, to, why) &&
           (*from <= *to || MISUSE(why, "'%.*s' ends before it starts", EXCERPT(text)));
}

bool read_quantile_name(slice name, double *quantile) {
    slice rest = name;
    return (slice_is(name, "median") || slice_skip(&rest, "p")) &&
           read_percentile(name, quantile) && *quantile > 0;
}

static bool read_lognormal_fact(slice text, kk_lognormal_fact *fact, problem *why) {
    slice name;
    slice value;
    slice_split(slice_trimmed(text), "=", &name, &value);
    if (slice_is(name, "sigma")) {
        fact->kind = KK_FACT_SIGMA;
        return parse_number(value, &fact->value, why);
    }
    fact->kind = slice_is(name, "mean") ? KK_FACT_MEAN : KK_FACT_QUANTILE;
    if (fact->kind == KK_FACT_QUANTILE &&
        (!read_quantile_name(name, &fact->quantile) || fact->quantile == 1)) {
        return MISUSE(why, LOGNORMAL_FORMS);
    }
    return parse_seconds(value, &fact->value, why) &&
           (fact->value > 0 || MISUSE(why, "a lognormal's times must be above 0"));
}

static bool read_lognormal(slice text, kk_duration *seconds, problem *why) {
    kk_lognormal_fact facts[2] = {{0}};
    slice first;
    slice second;
    slice third;
    if (!slice_split(text, ",", &first, &second) || slice_split(second, ",", &second, &third)) {
        return MISUSE(why, LOGNORMAL_FORMS);
    }
    if (!read_lognormal_fact(first, &facts[0], why) ||
        !read_lognormal_fact(second, &facts[1], why)) {
        return false;
    }
    if (facts[0].kind == facts[1].kind && facts[0].kind != KK_FACT_QUANTILE) {
        return MISUSE(why, LOGNORMAL_FORMS);
    }
    return (kk_duration_fit_lognormal(&facts[0], &facts[1], seconds) == KAPASITE_OK &&
            seconds->mean <= MOST_SECONDS) ||
           MISUSE(why,
                  "no lognormal with a sigma from 0 to 10 has '%.*s'; a higher percentile needs a "
                  "longer time",
                  EXCERPT(text));
}

bool read_distribution(slice value, void *field, problem *why) {
    distribution *read = field;
    *read = (distribution){.text = value};
    kk_duration *seconds = &read->seconds;
    slice shape;
    slice rest;
    if (!slice_split(value, ":", &shape, &rest)) {
        return parse_seconds(value, &seconds->mean, why);
    }
    if (slice_is_any(shape, "exp exponential fixed")) {
        bool good = parse_seconds(rest, &seconds->mean, why);
        seconds->shape = slice_is(shape, "fixed") || seconds->mean == 0 ? KK_DURATION_FIXED
                                                                        : KK_DURATION_EXPONENTIAL;
        return good;
    }
    if (slice_is(shape, "uniform")) {
        seconds->shape = KK_DURATION_UNIFORM;
        return parse_time_range(rest, &seconds->low, &seconds->high, why);
    }
    if (slice_is(shape, "file")) {
        seconds->shape = KK_DURATION_SAMPLES;
        read->path = rest;
        return rest.size || MISUSE(why, "file: needs a path, as in file:latencies.csv");
    }
    return slice_is(shape, "lognormal")
               ? read_lognormal(rest, seconds, why)
               : MISUSE(why,
                        "'%.*s' is not one of 20ms, exp:20ms, uniform:5ms..40ms, "
                        "lognormal:p50=20ms,p99=200ms and file:PATH",
                        EXCERPT(value));
}
