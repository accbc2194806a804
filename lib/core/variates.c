#include "core/variates.h"

#include "core/elementary.h"

#include <math.h>

/* A sound generator is rejected this often in a row less than once in 10^19 draws. */
enum {
    MAX_REJECTIONS = 16
};

/* Where the tail starts, and the area of each layer, such that 256 layers just reach the top. */
static const struct {
    double tail, area;
} bases[] = {
    [KAPASITE_EXPONENTIAL] = {7.69711747013104972, 3.9496598225815572e-3},
    [KAPASITE_HALF_NORMAL] = {3.6541528853610088, 4.928673233974658e-3},
};

static double height_at(kapasite_density density, double x) {
    return kapasite_exp(density == KAPASITE_EXPONENTIAL ? -x : -x * x / 2);
}

/* IEEE 754 fixes how a square root rounds, so libm's is the same everywhere. */
static double width_at(kapasite_density density, double height) {
    const double depth = -kapasite_log(height);
    return density == KAPASITE_EXPONENTIAL ? depth : sqrt(2 * depth);
}

void kapasite_ziggurat_build(kapasite_ziggurat *ziggurat, kapasite_density density) {
    double *width = ziggurat->width, *bottom = ziggurat->floor;
    ziggurat->density = density;
    width[1] = bases[density].tail;
    bottom[1] = height_at(density, width[1]);
    width[0] = bases[density].area / bottom[1];
    bottom[0] = 0;
    for (size_t layer = 2; layer < KAPASITE_LAYERS; layer++) {
        bottom[layer] = bottom[layer - 1] + bases[density].area / width[layer - 1];
        width[layer] = width_at(density, bottom[layer]);
    }
    width[KAPASITE_LAYERS] = 0;
    bottom[KAPASITE_LAYERS] = 1;
}

void kapasite_variate_words(kapasite_random *random, uint64_t *words, size_t count) {
    kapasite_random local = *random;
    for (size_t i = 0; i < count; i++) {
        words[i] = kapasite_variate_word(&local);
    }
    *random = local;
}

static double exponential_by_inversion(kapasite_random *random) {
    return -kapasite_log(1 - kapasite_random_unit(random));
}

static double draw_from_tail(kapasite_density density, kapasite_random *random) {
    const double tail = bases[density].tail;
    if (density == KAPASITE_EXPONENTIAL) {
        return tail + exponential_by_inversion(random);
    }
    for (int tries = 0; tries < MAX_REJECTIONS; tries++) {
        const double excess = exponential_by_inversion(random) / tail;
        if (2 * exponential_by_inversion(random) > excess * excess) {
            return tail + excess;
        }
    }
    return tail;
}

static bool is_under_density(const kapasite_ziggurat *ziggurat, uint32_t layer, double point,
                             kapasite_random *random) {
    const double bottom = ziggurat->floor[layer], top = ziggurat->floor[layer + 1];
    return bottom + kapasite_random_unit(random) * (top - bottom) <
           height_at(ziggurat->density, point);
}

double kapasite_variate_at_edge(const kapasite_ziggurat *ziggurat, uint64_t word,
                                kapasite_random *random) {
    for (int tries = 1;; tries++) {
        const uint32_t layer = kapasite_layer_of(word);
        const double point = kapasite_point_of(ziggurat, word);
        if (point < ziggurat->width[layer + 1] || tries == MAX_REJECTIONS) {
            return point;
        }
        if (layer == 0) {
            return draw_from_tail(ziggurat->density, random);
        }
        if (is_under_density(ziggurat, layer, point, random)) {
            return point;
        }
        word = kapasite_variate_word(random);
    }
}
