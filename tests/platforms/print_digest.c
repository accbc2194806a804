/* Prints digests of seeded results. Every platform must print the same lines. */
#include "digest.h"

#include <inttypes.h>
#include <stdio.h>

/* Seeds choose among 2, 3 and 5 settings, so this many cover every combination. */
enum {
    SEEDS = 30
};

int main(void) {
    for (size_t i = 0; i < DIGEST_PART_COUNT; i++) {
        const digest_part *part = &digest_parts[i];
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            printf("%s, seed %" PRIu64 ": %016" PRIx64 "\n", part->name, seed, part->compute(seed));
        }
    }
    return 0;
}
