/* XXH3 with a whole secret for each store. With a seed alone, known pairs of keys collide for one
 * seed in about 1,400. */
#ifndef KAPASITE_TTL_HASH_H
#define KAPASITE_TTL_HASH_H

#include "ttl/bytes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    KB_SECRET_SIZE = 192,
    KB_SHORT_KEY_SIZE = 16
};

typedef struct kb_secret {
    unsigned char bytes[KB_SECRET_SIZE];
} kb_secret;

/* The same bytes on every platform. */
kb_secret kb_secret_from_seed(uint64_t seed);

uint64_t kb_hash_long(const kb_secret *secret, kb_bytes key);

/* Short keys take only a few instructions. xxHash leaves inlining them to the compiler, so hot
 * callers insist, with KAPASITE_INLINE_CALLEES. */
static KAPASITE_ALWAYS_INLINE uint64_t kb_hash(const kb_secret *secret, kb_bytes key) {
    if (key.size > KB_SHORT_KEY_SIZE) {
        return kb_hash_long(secret, key);
    }
    return XXH3_64bits_withSecret(key.data, key.size, secret->bytes, sizeof secret->bytes);
}

#endif
