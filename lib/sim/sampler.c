#include "sim/sampler.h"

#include "core/elementary.h"
#include "sim/turns.h"

const kapasite_ziggurat *kk_ziggurat(kk_ziggurats *ziggurats, kapasite_density density) {
    if (!ziggurats->built[density]) {
        kapasite_ziggurat_build(&ziggurats->of[density], density);
        ziggurats->built[density] = true;
    }
    return &ziggurats->of[density];
}

uint64_t kk_round_at_random(double length, kapasite_random *random) {
    const uint64_t whole = kk_whole_turns(length);
    const double fraction = length - (double)(int64_t)whole;
    return whole + (fraction > 0 && kapasite_random_unit(random) >= 1 - fraction);
}

static void fill_fixed(kk_sampler *sampler, double length) {
    const uint64_t whole = kk_whole_turns(length);
    for (size_t i = KK_BATCH; i-- > 0;) {
        sampler->batch[i] = whole;
    }
    for (size_t i = KK_BATCH; (double)whole != length && i-- > 0;) {
        sampler->batch[i] = kk_round_at_random(length, &sampler->random);
    }
}

static void fill_uniform(kk_sampler *sampler, double low, double high) {
    for (size_t i = KK_BATCH; i-- > 0;) {
        const double length = low + (high - low) * kapasite_random_unit(&sampler->random);
        sampler->batch[i] = kk_round_at_random(length, &sampler->random);
    }
}

static void fill_exponential(kk_sampler *sampler, double mean) {
    const kapasite_ziggurat *ziggurat = kk_ziggurat(sampler->ziggurats, KAPASITE_EXPONENTIAL);
    kapasite_variate_words(&sampler->random, sampler->batch, KK_BATCH);
    for (size_t i = KK_BATCH; i-- > 0;) {
        const uint64_t word = sampler->batch[i];
        const double length = mean * kapasite_variate(ziggurat, word, &sampler->random);
        sampler->batch[i] = kk_whole_turns(length + kapasite_spare_unit(word));
    }
}

static void fill_lognormal(kk_sampler *sampler, double mean, double sigma) {
    const kapasite_ziggurat *ziggurat = kk_ziggurat(sampler->ziggurats, KAPASITE_HALF_NORMAL);
    kapasite_variate_words(&sampler->random, sampler->batch, KK_BATCH);
    for (size_t i = KK_BATCH; i-- > 0;) {
        const uint64_t word = sampler->batch[i];
        const double z =
            kapasite_sign_of(word) * kapasite_variate(ziggurat, word, &sampler->random);
        const double length = mean * kapasite_exp(sigma * (z - sigma / 2));
        sampler->batch[i] = kk_whole_turns(length + kapasite_spare_unit(word));
    }
}

static void fill_from_samples(kk_sampler *sampler, const double *samples, size_t count) {
    for (size_t i = KK_BATCH; i-- > 0;) {
        const double length = samples[kapasite_random_below(&sampler->random, count)];
        sampler->batch[i] = kk_round_at_random(length, &sampler->random);
    }
}

void kk_sampler_refill(kk_sampler *sampler) {
    const kk_duration *duration = &sampler->source;
    switch (duration->shape) {
    case KK_DURATION_UNIFORM:
        fill_uniform(sampler, duration->low, duration->high);
        break;
    case KK_DURATION_EXPONENTIAL:
        fill_exponential(sampler, duration->mean);
        break;
    case KK_DURATION_LOGNORMAL:
        fill_lognormal(sampler, duration->mean, duration->sigma);
        break;
    case KK_DURATION_SAMPLES:
        fill_from_samples(sampler, duration->samples, duration->sample_count);
        break;
    default:
        fill_fixed(sampler, duration->mean);
    }
    sampler->left = KK_BATCH;
}

uint64_t kk_draw_backoff(kk_sampler *backoff, uint32_t earlier_retries, double jitter,
                         kapasite_random *random) {
    /* 2^49 times a turn outlasts any run, so the doubling can stop there. */
    const double doubling = (double)(UINT64_C(1) << kapasite_min(earlier_retries, 49));
    double length = (double)kk_sampler_draw(backoff) * doubling;
    if (jitter != 0) {
        length *= 1 - jitter * kapasite_random_unit(random);
    }
    return kk_round_at_random(length, random);
}
