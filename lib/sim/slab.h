/* Records of one size, named by their index, so that the array may move as it grows. A freed
 * record is the next one taken, which keeps the busy ones in cache; meanwhile its first 8 bytes
 * link it to the one freed before.
 *
 * A stamp is an index under a serial number. Stamps tell two uses of one index apart, and sort in
 * the order they were made, which breaks ties between timers. The serial wraps after 2^34 stamps,
 * so it is odd, which keeps any stamp from being 0, and stamps are compared by their difference. */
#ifndef KAPASITE_SIM_SLAB_H
#define KAPASITE_SIM_SLAB_H

#include "core/compiler.h"
#include "core/list.h"

#include <string.h>

enum {
    KK_INDEX_BITS = 29
};

typedef struct kk_slab {
    kapasite_buffer records;
    size_t ever_used;
    uint64_t freed; /* the last freed index plus 1; 0 for none */
    uint64_t serial;
} kk_slab;

static inline void *kk_slab_at(const kk_slab *slab, uint64_t index, size_t record_size) {
    return (unsigned char *)slab->records.elements + (size_t)index * record_size;
}

static inline bool kk_slab_take(kk_slab *slab, size_t record_size, kapasite_arena *memory,
                                uint64_t *index) {
    if (KAPASITE_LIKELY(slab->freed != 0)) {
        *index = slab->freed - 1;
        memcpy(&slab->freed, kk_slab_at(slab, *index, record_size), sizeof slab->freed);
        return true;
    }
    if (slab->ever_used == slab->records.capacity &&
        !kapasite_buffer_grow(&slab->records, 0, record_size, memory)) {
        return false;
    }
    *index = slab->ever_used++;
    return true;
}

static inline void kk_slab_free(kk_slab *slab, uint64_t index, size_t record_size) {
    memcpy(kk_slab_at(slab, index, record_size), &slab->freed, sizeof slab->freed);
    slab->freed = index + 1;
}

static inline uint64_t kk_slab_stamp(kk_slab *slab, uint64_t index) {
    return (++slab->serial << 1 | 1) << KK_INDEX_BITS | index;
}

static inline uint64_t kk_index_of(uint64_t stamp) {
    return stamp & ((UINT64_C(1) << KK_INDEX_BITS) - 1);
}

#endif
