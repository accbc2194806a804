/* Checks and copies a caller's kk_duration. */
#ifndef KAPASITE_MODEL_DURATION_H
#define KAPASITE_MODEL_DURATION_H

#include "core/arena.h"

#include <kapasite/pool_duration.h>

enum {
    KK_MAX_SIGMA = 10
};

/* What can be wrong with a duration. The texts are static, so each field has its own set. */
typedef struct kk_duration_texts {
    const char *shape, *reserved, *unused, *mean, *zero_mean, *range, *sigma, *sample_count,
        *sample;
} kk_duration_texts;

#define KK_DURATION_TEXTS(field)                                                                   \
    (&(const kk_duration_texts){                                                                   \
        .shape = field ".shape: is unknown, or needs a newer library",                             \
        .reserved = field ".reserved: must be 0",                                                  \
        .unused = field ": a field that its shape does not use must be 0",                         \
        .mean = field ".mean: must be a number from 0 to 2^48 turns",                              \
        .zero_mean = field ".mean: must be above 0 for this shape",                                \
        .range = field ".low, high: must be in order, from 0 to 2^48 turns",                       \
        .sigma = field ".sigma: must be a number from 0 to 10",                                    \
        .sample_count = field ".samples: there must be from 1 to 2^26 of them",                    \
        .sample = field ".samples: each must be a number from 0 to 2^48 turns"})

/* Invalid if negative or not finite, and past a limit if above `most`. */
kapasite_fault kk_number_check(double value, double most, const char *text);

/* A rate that may be 0. */
kapasite_fault kk_rate_check(double rate, const char *text);

/* A checked rate times a factor, kept within the range of rates. */
double kk_scaled_rate(double rate, double factor);

kapasite_fault kk_duration_check(const kk_duration *duration, const kk_duration_texts *texts);

/* Whether a checked duration was left all zeros. */
static inline bool kk_duration_is_unset(const kk_duration *duration) {
    return duration->shape == KK_DURATION_FIXED && duration->mean == 0;
}

/* Gives a checked duration a copy of its samples. False if the arena fails. */
bool kk_duration_own(kk_duration *duration, kapasite_arena *arena);

/* Replaces a copy's samples, if it has any, with as many drawn from `given`'s with replacement. */
void kk_duration_resample(const kk_duration *copy, const kk_duration *given, uint64_t seed);

#endif
