#include "model/profile.h"

#include "core/elementary.h"

/* The load still missing at turn t is E[max(S - t, 0)] / E[S] of the whole. */
static const double missing_share = 0.005;

/* With t = mean * exp(sigma * (z + sigma / 2)), that share falls as z rises. */
static double lognormal_reach(double mean, double sigma) {
    double low = -40, high = 4;
    for (int step = 0; step < 24; step++) {
        const double z = (low + high) / 2;
        const double missing = kapasite_normal_tail(z) - kapasite_exp(sigma * (z + sigma / 2)) *
                                                             kapasite_normal_tail(z + sigma);
        *(missing > missing_share ? &low : &high) = z;
    }
    return mean * kapasite_exp(sigma * (high + sigma / 2));
}

/* The missing load is convex in t, so Newton's steps close in from below. */
static double sampled_reach(const double *samples, size_t count, double sum) {
    double reach = 0;
    for (int step = 0; step < 32; step++) {
        double missing = 0, longer = 0;
        for (size_t i = 0; i < count; i++) {
            missing += samples[i] > reach ? samples[i] - reach : 0;
            longer += samples[i] > reach ? 1 : 0;
        }
        if (missing <= 1.1 * missing_share * sum) {
            break;
        }
        reach += (missing - missing_share * sum) / longer;
    }
    return reach;
}

static kk_profile sampled_profile(const double *samples, size_t count) {
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += samples[i];
    }
    const double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++) {
        squares += (samples[i] - mean) * (samples[i] - mean);
    }
    return (kk_profile){mean, squares / (double)count, sampled_reach(samples, count, sum)};
}

kk_profile kk_profile_of(const kk_duration *duration) {
    const double mean = duration->mean, sigma = duration->sigma;
    const double width = duration->high - duration->low;
    switch (duration->shape) {
    case KK_DURATION_UNIFORM:
        return (kk_profile){duration->low + width / 2, width * width / 12, duration->high};
    case KK_DURATION_EXPONENTIAL:
        return (kk_profile){mean, mean * mean, -mean * kapasite_log(missing_share)};
    case KK_DURATION_LOGNORMAL:
        return (kk_profile){mean, mean * mean * (kapasite_exp(sigma * sigma) - 1),
                            lognormal_reach(mean, sigma)};
    case KK_DURATION_SAMPLES:
        return sampled_profile(duration->samples, duration->sample_count);
    default:
        return (kk_profile){mean, 0, mean};
    }
}
