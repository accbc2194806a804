/* Boils seeded runs of the store and the pool down to numbers that can be compared anywhere.
 * It keeps to the 1.0 interface, because it is also built from the frozen headers. */
#ifndef KAPASITE_TESTS_DIGEST_H
#define KAPASITE_TESTS_DIGEST_H

#include <kapasite/kapasite.h>

typedef struct digest_part {
    const char *name;
    uint64_t (*compute)(uint64_t seed); /* ends the program if a call fails */
} digest_part;

enum {
    DIGEST_PART_COUNT = 5
};

extern const digest_part digest_parts[DIGEST_PART_COUNT];

#endif
