/* What a digest is made with. */
#ifndef KAPASITE_TESTS_MIX_H
#define KAPASITE_TESTS_MIX_H

#include <kapasite/kapasite.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) expect((call) == KAPASITE_OK, #call)

/* Mixes in the 8-byte fields of `object` from `first` through `last`, bit for bit. */
#define MIX_FIELDS(digest, object, first, last)                                                    \
    mix_words(digest, (const char *)&(object).first, (const char *)(&(object).last + 1))

static inline void expect(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static inline void mix(uint64_t *digest, uint64_t word) {
    *digest = (*digest ^ word ^ (*digest >> 29)) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static inline void mix_words(uint64_t *digest, const char *from, const char *to) {
    for (uint64_t word = 0; from < to; from += sizeof word) {
        memcpy(&word, from, sizeof word);
        mix(digest, word);
    }
}

/* Prints one line for each seed below `seeds`. */
static inline void print_digests(const char *name, uint64_t (*compute)(uint64_t seed),
                                 uint64_t seeds) {
    for (uint64_t seed = 0; seed < seeds; seed++) {
        printf("%s, seed %" PRIu64 ": %016" PRIx64 "\n", name, seed, compute(seed));
    }
}

#endif
