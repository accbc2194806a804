/* XXH3 with a whole secret for each store. With a seed alone, known pairs of keys collide for one
 * seed in about 1,400.
 *
 * Keys of 8 to 16 bytes take two folded multiplications instead. That is half of XXH3's
 * instructions, and lets the processor start the next get while this one waits for memory. */
#ifndef KAPASITE_TTL_HASH_H
#define KAPASITE_TTL_HASH_H

#include "core/arithmetic.h"
#include "core/xxh3.h"
#include "ttl/storage/bytes.h"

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

/* Such a key is hashed and compared without a call. The hottest calls have a copy for it, in which
 * the compiler knows so. */
static inline bool kb_key_is_short(const void *data, size_t size) {
    return KAPASITE_LIKELY(data != NULL) && KAPASITE_LIKELY(size >= 8 && size <= KB_SHORT_KEY_SIZE);
}

static inline uint64_t kb_load_little_endian(const unsigned char *at) {
    const uint64_t word = kb_load_word(at);
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? word : __builtin_bswap64(word);
}

static KAPASITE_ALWAYS_INLINE uint64_t kb_hash_two_words(kb_bytes key, uint64_t first_mask,
                                                         uint64_t last_mask) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t first = kb_load_little_endian(key.data) ^ first_mask;
    const uint64_t last = kb_load_little_endian(key.data + key.size - 8) ^ last_mask;
    return kapasite_multiply_folded(kapasite_multiply_folded(first, last) ^ key.size, golden_ratio);
}

/* Short keys take only a few instructions. xxHash leaves inlining them to the compiler, so hot
 * callers insist, with KAPASITE_INLINE_CALLEES. */
static KAPASITE_ALWAYS_INLINE uint64_t kb_hash(const kb_secret *secret, kb_bytes key) {
    if (key.size > KB_SHORT_KEY_SIZE) {
        return kb_hash_long(secret, key);
    }
    if (key.size >= 8) {
        return kb_hash_two_words(key, kb_load_little_endian(secret->bytes),
                                 kb_load_little_endian(secret->bytes + 8));
    }
    return XXH3_64bits_withSecret(key.data, key.size, secret->bytes, sizeof secret->bytes);
}

/* A key, with its hash. */
typedef struct kb_key {
    kb_bytes bytes;
    uint64_t hash;
} kb_key;

static KAPASITE_ALWAYS_INLINE kb_key kb_key_from(const kb_secret *secret, const void *data,
                                                 size_t size) {
    const kb_bytes bytes = kb_bytes_from(data, size);
    return (kb_key){bytes, kb_hash(secret, bytes)};
}

#endif
