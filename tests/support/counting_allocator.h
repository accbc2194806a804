/* An allocator that counts, checks the size given back with each block, and fails on demand. */
#ifndef KAPASITE_TESTS_COUNTING_ALLOCATOR_H
#define KAPASITE_TESTS_COUNTING_ALLOCATOR_H

#include "support/test.h"

typedef struct counting_allocator {
    kapasite_allocator hooks; /* point a config at this */
    uint64_t bytes, peak_bytes, calls;
    uint64_t fail_call; /* this call, counted from 1, fails; 0 for none */
    uint64_t fail_from; /* and so do this one and all later ones */
    bool fail_all;
} counting_allocator;

enum {
    COUNTED_HEADER = 16
};

static inline void *counted_allocate(void *context, size_t size) {
    counting_allocator *counter = context;
    require(size > 0);
    if (++counter->calls == counter->fail_call || counter->fail_all ||
        (counter->fail_from != 0 && counter->calls >= counter->fail_from)) {
        return NULL;
    }
    unsigned char *block = malloc(size + COUNTED_HEADER);
    require(block != NULL);
    memcpy(block, &size, sizeof size);
    counter->bytes += size;
    if (counter->bytes > counter->peak_bytes) {
        counter->peak_bytes = counter->bytes;
    }
    return block + COUNTED_HEADER;
}

static inline void counted_release(void *context, void *block, size_t size) {
    counting_allocator *counter = context;
    unsigned char *start = (unsigned char *)block - COUNTED_HEADER;
    require(memcmp(start, &size, sizeof size) == 0);
    counter->bytes -= size;
    /* Spoil the block, so that a stale read shows even without a sanitizer. */
    for (size_t i = 0; i < size && i < 32768; i++) {
        ((volatile unsigned char *)block)[i] = 0xdd;
    }
    free(start);
}

static inline void counting_allocator_start(counting_allocator *counter) {
    *counter = (counting_allocator){.hooks = {counted_allocate, counted_release, counter}};
}

#endif
