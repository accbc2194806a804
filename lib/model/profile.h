/* What arithmetic needs to know of a duration, or of several in a row. */
#ifndef KAPASITE_MODEL_PROFILE_H
#define KAPASITE_MODEL_PROFILE_H

#include <kapasite/pool_duration.h>

typedef struct kk_profile {
    double mean, variance;
    /* From an empty start, the turns until all but 0.5% of the load that it brings has built up.
     * With a heavy tail that is thousands of means. */
    double reach;
} kk_profile;

/* Of a checked duration. O(samples), so keep the result. */
kk_profile kk_profile_of(const kk_duration *duration);

static inline kk_profile kk_profile_scaled(kk_profile profile, double factor) {
    return (kk_profile){profile.mean * factor, profile.variance * factor * factor,
                        profile.reach * factor};
}

/* One and then the other. */
static inline kk_profile kk_profile_sum(kk_profile a, kk_profile b) {
    return (kk_profile){a.mean + b.mean, a.variance + b.variance, a.reach + b.reach};
}

/* `a` with probability `chance`, and else `b`. */
static inline kk_profile kk_profile_either(double chance, kk_profile a, kk_profile b) {
    const double gap = a.mean - b.mean;
    return (kk_profile){b.mean + chance * gap,
                        b.variance + chance * (a.variance - b.variance) +
                            chance * (1 - chance) * gap * gap,
                        chance > 0 && a.reach > b.reach ? a.reach : b.reach};
}

/* The squared coefficient of variation: 0 if fixed, and 1 if exponential. */
static inline double kk_variability_of(kk_profile profile) {
    return profile.mean > 0 ? profile.variance / (profile.mean * profile.mean) : 0;
}

#endif
