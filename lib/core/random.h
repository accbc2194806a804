/* A stream of random bits: the caller's callback, or xoshiro256++ (Blackman and Vigna). */
#ifndef KAPASITE_CORE_RANDOM_H
#define KAPASITE_CORE_RANDOM_H

#include "core/arithmetic.h"
#include "core/compiler.h"

#include <kapasite/hooks.h>

typedef struct kapasite_random {
    uint64_t state[4];
    kapasite_rng_fn callback;
    void *context;
} kapasite_random;

/* Element `index` of the SplitMix64 sequence from `seed`: a seed for each stream or run. */
uint64_t kapasite_derive_seed(uint64_t seed, uint64_t index);

/* With a callback, every draw comes from it and `seed` is unused. */
kapasite_random kapasite_random_start(uint64_t seed, kapasite_rng_fn callback, void *context);

static inline uint64_t kapasite_rotate_left(uint64_t bits, uint32_t places) {
    return (bits << places) | (bits >> (-places & 63));
}

static inline uint64_t kapasite_random_bits(kapasite_random *random) {
    if (KAPASITE_UNLIKELY(random->callback != NULL)) {
        return random->callback(random->context);
    }
    const uint64_t a = random->state[0], b = random->state[1];
    const uint64_t bits = kapasite_rotate_left(a + random->state[3], 23) + a;
    const uint64_t ac = a ^ random->state[2], bd = b ^ random->state[3];
    random->state[0] = a ^ bd;
    random->state[1] = b ^ ac;
    random->state[2] = ac ^ (b << 17);
    random->state[3] = kapasite_rotate_left(bd, 45);
    return bits;
}

/* One draw and no rejection, so that no callback can make it loop. */
static inline uint64_t kapasite_random_below(kapasite_random *random, uint64_t bound) {
    return kapasite_multiply_high(kapasite_random_bits(random), bound);
}

/* Uniform in [0, 1). */
static inline double kapasite_random_unit(kapasite_random *random) {
    return (double)(int64_t)(kapasite_random_bits(random) >> 11) * 0x1p-53;
}

#endif
