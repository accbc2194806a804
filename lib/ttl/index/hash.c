#include "ttl/index/hash.h"

#include "core/random.h"

kb_secret kb_secret_from_seed(uint64_t seed) {
    kb_secret secret;
    for (size_t i = 0; i < sizeof secret.bytes; i++) {
        secret.bytes[i] = (unsigned char)(kapasite_derive_seed(seed, i / 8) >> (i % 8 * 8));
    }
    return secret;
}

KAPASITE_INLINE_CALLEES uint64_t kb_hash_long(const kb_secret *secret, kb_bytes key) {
    return XXH3_64bits_withSecret(key.data, key.size, secret->bytes, sizeof secret->bytes);
}
