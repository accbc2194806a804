#include "core/random.h"

uint64_t kapasite_derive_seed(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

kapasite_random kapasite_random_start(uint64_t seed, kapasite_rng_fn callback, void *context) {
    kapasite_random random = {.callback = callback, .context = context};
    for (size_t word = 0; word < 4; word++) {
        random.state[word] = kapasite_derive_seed(seed, word);
    }
    return random;
}
