#include "model/duration.h"

#include "core/random.h"

#include <kapasite/pool_config.h>

#include <math.h>
#include <string.h>

static const double longest = (double)KK_MAX_TURNS;

kapasite_fault kk_number_check(double value, double most, const char *text) {
    if (!isfinite(value) || value < 0) {
        return kapasite_invalid(text);
    }
    return value > most ? kapasite_past_limit(text) : KAPASITE_NO_FAULT;
}

kapasite_fault kk_rate_check(double rate, const char *text) {
    if (rate > 0 && rate < 1 / (double)KK_MAX_TURNS) {
        return kapasite_past_limit(text);
    }
    return kk_number_check(rate, KK_MAX_RATE, text);
}

double kk_scaled_rate(double rate, double factor) {
    return rate != 0 ? fmin(fmax(rate * factor, 1 / longest), KK_MAX_RATE) : 0;
}

static bool sets_unused_field(const kk_duration *duration) {
    const uint32_t shape = duration->shape;
    const bool has_range = duration->low != 0 || duration->high != 0;
    const bool has_samples = duration->samples != NULL || duration->sample_count != 0;
    return (duration->mean != 0 &&
            (shape == KK_DURATION_UNIFORM || shape == KK_DURATION_SAMPLES)) ||
           (duration->sigma != 0 && shape != KK_DURATION_LOGNORMAL) ||
           (has_range && shape != KK_DURATION_UNIFORM) ||
           (has_samples && shape != KK_DURATION_SAMPLES);
}

static kapasite_fault check_samples(const kk_duration *duration, const kk_duration_texts *texts) {
    if (duration->samples == NULL || duration->sample_count == 0) {
        return kapasite_invalid(texts->sample_count);
    }
    if (duration->sample_count > KK_MAX_SAMPLES) {
        return kapasite_past_limit(texts->sample_count);
    }
    kapasite_fault fault = KAPASITE_NO_FAULT;
    for (size_t i = 0; i < duration->sample_count && fault.text == NULL; i++) {
        fault = kk_number_check(duration->samples[i], longest, texts->sample);
    }
    return fault;
}

static kapasite_fault check_range(const kk_duration *duration, const kk_duration_texts *texts) {
    if (!(duration->low >= 0 && duration->low <= duration->high)) {
        return kapasite_invalid(texts->range);
    }
    return kk_number_check(duration->high, longest, texts->range);
}

static kapasite_fault check_moments(const kk_duration *duration, const kk_duration_texts *texts) {
    if (duration->mean == 0 && duration->shape != KK_DURATION_FIXED) {
        return kapasite_invalid(texts->zero_mean);
    }
    const kapasite_fault fault = kk_number_check(duration->mean, longest, texts->mean);
    return fault.text != NULL ? fault
                              : kk_number_check(duration->sigma, KK_MAX_SIGMA, texts->sigma);
}

kapasite_fault kk_duration_check(const kk_duration *duration, const kk_duration_texts *texts) {
    if (duration->shape > KK_DURATION_SAMPLES) {
        return kapasite_unsupported(texts->shape);
    }
    if (duration->reserved != 0) {
        return kapasite_unsupported(texts->reserved);
    }
    if (sets_unused_field(duration)) {
        return kapasite_invalid(texts->unused);
    }
    switch (duration->shape) {
    case KK_DURATION_SAMPLES:
        return check_samples(duration, texts);
    case KK_DURATION_UNIFORM:
        return check_range(duration, texts);
    default:
        return check_moments(duration, texts);
    }
}

bool kk_duration_own(kk_duration *duration, kapasite_arena *arena) {
    duration->samples =
        kapasite_arena_copy(arena, duration->samples, duration->sample_count, sizeof(double));
    return kapasite_arena_ok(arena);
}

void kk_duration_resample(const kk_duration *copy, const kk_duration *given, uint64_t seed) {
    kapasite_random random = kapasite_random_start(seed, NULL, NULL);
    double *samples = kapasite_without_const(copy->samples);
    for (size_t i = 0; i < given->sample_count; i++) {
        samples[i] = given->samples[kapasite_random_below(&random, given->sample_count)];
    }
}
