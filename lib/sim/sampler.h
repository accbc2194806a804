/* Draws of one duration, in whole turns, from a random stream of its own.
 *
 * They are made a batch at a time. That settles the shape once a batch, lets the draws overlap in
 * the processor, and leaves the engine a load and a compare, whatever the shape. */
#ifndef KAPASITE_SIM_SAMPLER_H
#define KAPASITE_SIM_SAMPLER_H

#include "core/variates.h"
#include "model/duration.h"

enum {
    KK_BATCH = 128
};

/* The ziggurats of one simulation, built when first needed, since the library has no globals. */
typedef struct kk_ziggurats {
    kapasite_ziggurat of[2];
    bool built[2];
} kk_ziggurats;

const kapasite_ziggurat *kk_ziggurat(kk_ziggurats *ziggurats, kapasite_density density);

typedef struct kk_sampler {
    size_t left; /* of the batch, which is used from its end */
    uint64_t batch[KK_BATCH];
    kk_duration source;
    kapasite_random random;
    kk_ziggurats *ziggurats;
} kk_sampler;

void kk_sampler_refill(kk_sampler *sampler);

static inline uint64_t kk_sampler_draw(kk_sampler *sampler) {
    if (KAPASITE_UNLIKELY(sampler->left == 0)) {
        kk_sampler_refill(sampler);
    }
    return sampler->batch[--sampler->left];
}

/* floor(length + U), with no draw for a whole length. */
uint64_t kk_round_at_random(double length, kapasite_random *random);

/* The pause before a retry: a draw, doubled for each earlier retry, less a uniform share of itself
 * up to `jitter`. */
uint64_t kk_draw_backoff(kk_sampler *backoff, uint32_t earlier_retries, double jitter,
                         kapasite_random *random);

#endif
