/* Builds snapshots that the library would never write, with sound checksums. */
#ifndef KAPASITE_TESTS_SNAPSHOT_FORGERY_H
#define KAPASITE_TESTS_SNAPSHOT_FORGERY_H

#include "snapshot/fixture.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct forgery {
    tape reel;
    uint64_t checksum;
} forgery;

static inline void spell_number(unsigned char *at, uint64_t number) {
    for (int i = 0; i < 8; i++) {
        at[i] = (unsigned char)(number >> 8 * i);
    }
}

static inline void forge_part(forgery *fake, const void *bytes, size_t size) {
    unsigned char checksum[8];
    fake->checksum = XXH64(bytes, size, fake->checksum);
    spell_number(checksum, fake->checksum);
    assert_ok(tape_write(&fake->reel, bytes, size));
    assert_ok(tape_write(&fake->reel, checksum, sizeof checksum));
}

static inline void forge_number(forgery *fake, uint64_t number) {
    unsigned char part[8];
    spell_number(part, number);
    forge_part(fake, part, sizeof part);
}

static inline forgery forge_header(uint32_t version, int64_t saved_at_ms) {
    unsigned char header[24] = "\x89KAPSN\r\n";
    spell_number(header + 8, version);
    spell_number(header + 16, (uint64_t)saved_at_ms);
    forgery fake = {0};
    forge_part(&fake, header, sizeof header);
    return fake;
}

/* A whole snapshot of one block. */
static inline tape forge(int64_t saved_at_ms, const void *block, size_t size, uint64_t count) {
    forgery fake = forge_header(1, saved_at_ms);
    forge_number(&fake, size);
    forge_part(&fake, block, size);
    forge_number(&fake, 0);
    forge_number(&fake, count);
    return fake.reel;
}

#endif
