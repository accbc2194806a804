/* Prints digests of seeded results. Every platform must print the same lines. */
#include "digest.h"
#include "mix.h"

/* Seeds choose among 2, 3 and 5 settings, so this many cover every combination. */
enum {
    SEEDS = 30
};

int main(void) {
    for (size_t i = 0; i < DIGEST_PART_COUNT; i++) {
        print_digests(digest_parts[i].name, digest_parts[i].compute, SEEDS);
    }
    return 0;
}
