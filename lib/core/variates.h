/* Exponential and normal variates by the ziggurat method (Marsaglia and Tsang).
 *
 * 256 layers of equal area cover the density. A draw picks a layer and a point along it; 98 times
 * in 100 the point lies under the layer above, and is the answer. One word serves it all:
 *
 *     8 bits of layer | 1 of sign | 35 of position | 20 spare, which the caller may use
 *
 * Rejections are counted, so that no generator can make a draw loop. */
#ifndef KAPASITE_CORE_VARIATES_H
#define KAPASITE_CORE_VARIATES_H

#include "core/random.h"

#include <stdbool.h>

enum {
    KAPASITE_LAYERS = 256,
    KAPASITE_SPARE_BITS = 20,
    KAPASITE_POSITION_BITS = 35
};

_Static_assert(8 + 1 + KAPASITE_POSITION_BITS + KAPASITE_SPARE_BITS == 64, "one word a draw");

typedef enum kapasite_density {
    KAPASITE_EXPONENTIAL,
    KAPASITE_HALF_NORMAL
} kapasite_density;

typedef struct kapasite_ziggurat {
    double width[KAPASITE_LAYERS + 1]; /* from the base up; the last is 0 */
    double floor[KAPASITE_LAYERS + 1]; /* the density at that width */
    kapasite_density density;
} kapasite_ziggurat;

void kapasite_ziggurat_build(kapasite_ziggurat *ziggurat, kapasite_density density);

/* A word that is good in every bit. A caller's generator may fill only the high half, or always
 * return 0; mixing turns that into ordinary samples, and keeps uniform bits uniform. */
static inline uint64_t kapasite_variate_word(kapasite_random *random) {
    const uint64_t bits = kapasite_random_bits(random);
    return KAPASITE_UNLIKELY(random->callback != NULL) ? kapasite_derive_seed(bits, 0) : bits;
}

/* The same for many words, with the generator's state in registers. */
void kapasite_variate_words(kapasite_random *random, uint64_t *words, size_t count);

static inline uint32_t kapasite_layer_of(uint64_t word) {
    return (uint32_t)(word >> 56);
}

static inline double kapasite_point_of(const kapasite_ziggurat *ziggurat, uint64_t word) {
    const uint64_t position =
        (word >> KAPASITE_SPARE_BITS) & ((UINT64_C(1) << KAPASITE_POSITION_BITS) - 1);
    return (double)(int64_t)position * 0x1p-35 * ziggurat->width[kapasite_layer_of(word)];
}

/* Finishes a draw whose point lies past the layer above. */
double kapasite_variate_at_edge(const kapasite_ziggurat *ziggurat, uint64_t word,
                                kapasite_random *random);

/* A variate of the ziggurat's density, under 64. It starts from `word`, and seldom takes more. */
static inline double kapasite_variate(const kapasite_ziggurat *ziggurat, uint64_t word,
                                      kapasite_random *random) {
    const double point = kapasite_point_of(ziggurat, word);
    if (KAPASITE_LIKELY(point < ziggurat->width[kapasite_layer_of(word) + 1])) {
        return point;
    }
    return kapasite_variate_at_edge(ziggurat, word, random);
}

/* 1 or -1, independent of the variate from the same word. */
static inline double kapasite_sign_of(uint64_t word) {
    return (double)(1 - (int32_t)((word >> 54) & 2));
}

/* Uniform in (0, 1), independent of the variate from the same word. */
static inline double kapasite_spare_unit(uint64_t word) {
    return ((double)(int32_t)(word & ((1U << KAPASITE_SPARE_BITS) - 1)) + 0.5) * 0x1p-20;
}

#endif
