/* The entries of version1.snapshot, so they can never change. */
#ifndef KAPASITE_TESTS_SNAPSHOT_SAMPLE_H
#define KAPASITE_TESTS_SNAPSHOT_SAMPLE_H

#include "snapshot/fixture.h"

static inline void put_charged(subject it, const char *key, uint64_t charge) {
    const kb_put_options options = {
        .struct_size = sizeof options, .flags = KB_PUT_CHARGE, .ttl = 7000, .charge = charge};
    assert_ok(CALL(it, put_with, key, strlen(key), "v", 1, &options));
}

static inline void put_small_sample(subject it) {
    put_text(it, "session:alice", "signed in", 1800000);
    put_text(it, "", "the empty key", 1);
    put_text(it, "the empty value", "", 128);
    put_text(it, "forever", "\xff\xfe", KB_TTL_FOREVER);
    put_text(it, "nearly forever", "x", KB_TTL_FOREVER - 1);
    assert_ok(CALL(it, put, "a\0b", 3, "\0\r\n\x1a", 4, INT64_C(1) << 40));
    put_charged(it, "free", 0);
    put_charged(it, "dear", UINT64_C(1) << 50);
}

/* Enough for several blocks, one of them larger than a buffer. */
static inline void put_sample(subject it) {
    static unsigned char noise[70000];
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (unsigned char)test_below(&random, 256);
    }
    put_small_sample(it);
    assert_ok(CALL(it, put, "large", 5, noise, sizeof noise, 60000));
    for (unsigned i = 0; i < 500; i++) {
        char key[16];
        const size_t key_size = (size_t)snprintf(key, sizeof key, "item:%u", i);
        assert_ok(CALL(it, put, key, key_size, noise + i, i % 300, 1 + (int64_t)i * i * i));
    }
}

static inline subject make_sample(kind which) {
    const subject it = make(which, MANUAL);
    put_sample(it);
    return it;
}

#endif
