#include "pool/distribution.h"

#include "base/units.h"

#include <math.h>

enum {
    MOST_SIGMA = 10
};

#define LOGNORMAL_FORMS "give two of pNN, mean and sigma, as in lognormal:p50=20ms,p99=200ms"

/* What is known of a lognormal. NAN is not given. */
typedef struct lognormal_facts {
    double log_mean, sigma;
    struct {
        double z, log_time;
    } quantiles[2];
    int quantile_count;
} lognormal_facts;

bool parse_time_range(span text, double *from, double *to, problem *why) {
    span first;
    span second;
    if (!span_split(text, "..", &first, &second)) {
        return MISUSE(why, "'%.*s' is not a range such as 30s..40s", EXCERPT(text));
    }
    return parse_seconds(first, from, why) && parse_seconds(second, to, why) &&
           (*from <= *to || MISUSE(why, "'%.*s' ends before it starts", EXCERPT(text)));
}

bool read_quantile_name(span name, double *quantile) {
    problem not_a_quantile;
    *quantile = 50;
    if (!span_is(name, "median") &&
        !(span_skip(&name, "p") && parse_number(name, quantile, &not_a_quantile))) {
        return false;
    }
    bool lacks_its_point = span_skip(&name, "99") && name.size && is_digit(name.data[0]);
    *quantile /= pow(10, 2 + (lacks_its_point ? (double)name.size : 0));
    return *quantile > 0 && *quantile <= 1;
}

/* The standard normal's quantile, by bisection. */
static double z_score(double quantile) {
    double low = -10;
    double high = 10;
    for (int step = 0; step < 80; step++) {
        double middle = (low + high) / 2;
        *(erfc(-middle / M_SQRT2) / 2 < quantile ? &low : &high) = middle;
    }
    return low;
}

static bool read_log_time(span text, double *log_time, problem *why) {
    double seconds = 0;
    if (!parse_seconds(text, &seconds, why)) {
        return false;
    }
    *log_time = log(seconds);
    return seconds > 0 || MISUSE(why, "a lognormal's times must be above 0");
}

static bool read_lognormal_fact(span text, lognormal_facts *facts, problem *why) {
    span name;
    span value;
    double quantile = 0;
    span_split(span_trimmed(text), "=", &name, &value);
    if (span_is(name, "sigma") && isnan(facts->sigma)) {
        return parse_number(value, &facts->sigma, why);
    }
    if (span_is(name, "mean") && isnan(facts->log_mean)) {
        return read_log_time(value, &facts->log_mean, why);
    }
    if (!read_quantile_name(name, &quantile) || quantile == 1) {
        return MISUSE(why, LOGNORMAL_FORMS);
    }
    facts->quantiles[facts->quantile_count].z = z_score(quantile);
    return read_log_time(value, &facts->quantiles[facts->quantile_count++].log_time, why);
}

/* A quantile's logarithm is mu + z * sigma, and the mean's is mu + sigma^2 / 2. */
static double sigma_from(const lognormal_facts *facts) {
    double z = facts->quantiles[0].z;
    double log_time = facts->quantiles[0].log_time;
    if (facts->quantile_count == 2) {
        return (facts->quantiles[1].log_time - log_time) / (facts->quantiles[1].z - z);
    }
    if (!isnan(facts->sigma)) {
        return facts->sigma;
    }
    double gap = log_time - facts->log_mean;
    return z - copysign(sqrt(z * z - 2 * gap), gap);
}

static bool read_lognormal(span text, kk_duration *seconds, problem *why) {
    lognormal_facts facts = {.log_mean = (double)NAN, .sigma = (double)NAN};
    span first;
    span second;
    span third;
    if (!span_split(text, ",", &first, &second) || span_split(second, ",", &second, &third)) {
        return MISUSE(why, LOGNORMAL_FORMS);
    }
    if (!read_lognormal_fact(first, &facts, why) || !read_lognormal_fact(second, &facts, why)) {
        return false;
    }
    double sigma = sigma_from(&facts);
    double mu = facts.quantiles[0].log_time - facts.quantiles[0].z * sigma;
    *seconds =
        (kk_duration){.shape = KK_DURATION_LOGNORMAL,
                      .sigma = fabs(sigma),
                      .mean = exp(isnan(facts.log_mean) ? mu + sigma * sigma / 2 : facts.log_mean)};
    return (sigma >= 0 && sigma <= MOST_SIGMA && seconds->mean <= MOST_SECONDS) ||
           MISUSE(why,
                  "no lognormal with a sigma from 0 to 10 has '%.*s'; a higher percentile needs a "
                  "longer time",
                  EXCERPT(text));
}

bool read_distribution(span value, void *field, problem *why) {
    distribution *read = field;
    *read = (distribution){.text = value};
    kk_duration *seconds = &read->seconds;
    span shape;
    span rest;
    if (!span_split(value, ":", &shape, &rest)) {
        return parse_seconds(value, &seconds->mean, why);
    }
    if (span_is_any(shape, "exp exponential fixed")) {
        bool good = parse_seconds(rest, &seconds->mean, why);
        seconds->shape = span_is(shape, "fixed") || seconds->mean == 0 ? KK_DURATION_FIXED
                                                                       : KK_DURATION_EXPONENTIAL;
        return good;
    }
    if (span_is(shape, "uniform")) {
        seconds->shape = KK_DURATION_UNIFORM;
        return parse_time_range(rest, &seconds->low, &seconds->high, why);
    }
    if (span_is(shape, "file")) {
        seconds->shape = KK_DURATION_SAMPLES;
        read->path = rest;
        return rest.size || MISUSE(why, "file: needs a path, as in file:latencies.csv");
    }
    return span_is(shape, "lognormal")
               ? read_lognormal(rest, seconds, why)
               : MISUSE(why,
                        "'%.*s' is not one of 20ms, exp:20ms, uniform:5ms..40ms, "
                        "lognormal:p50=20ms,p99=200ms and file:PATH",
                        EXCERPT(value));
}
