/* Values whose every word follows from the first, so that a mixture of two shows. */
#ifndef KAPASITE_TESTS_PATTERN_H
#define KAPASITE_TESTS_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline void fill_pattern(uint64_t *words, size_t size, uint64_t first) {
    for (size_t i = 0; i < size / 8; i++) {
        words[i] = first + i * (first * 2 + size + 1);
    }
}

static inline bool is_pattern(const uint64_t *words, size_t size) {
    uint64_t differences = 0;
    for (size_t i = 1; i < size / 8; i++) {
        differences |= words[i] ^ (words[0] + i * (words[0] * 2 + size + 1));
    }
    return size > 0 && size % 8 == 0 && differences == 0;
}

#endif
