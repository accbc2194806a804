/* Keys and values. Most are short, so these helpers deal with short ones without a call. */
#ifndef KAPASITE_TTL_BYTES_H
#define KAPASITE_TTL_BYTES_H

#include "core/compiler.h"
#include "core/racy.h"

#include <kapasite/status.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct kb_bytes {
    const unsigned char *data; /* never NULL */
    size_t size;
} kb_bytes;

static inline kapasite_status kb_bytes_check(const void *data, size_t size, size_t max_size) {
    if (data == NULL && size != 0) {
        return KAPASITE_ERR_INVALID;
    }
    return size <= max_size ? KAPASITE_OK : KAPASITE_ERR_LIMIT;
}

static inline kb_bytes kb_bytes_from(const void *data, size_t size) {
    return (kb_bytes){data != NULL ? data : "", size};
}

static inline uint64_t kb_load_word(const unsigned char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static KAPASITE_ALWAYS_INLINE bool kb_bytes_match(kb_bytes bytes, const unsigned char *other) {
    if (bytes.size < 8 || bytes.size > 16) {
        return memcmp(bytes.data, other, bytes.size) == 0;
    }
    const size_t last = bytes.size - 8;
    return KAPASITE_LIKELY(kb_load_word(bytes.data) == kb_load_word(other)) &&
           KAPASITE_LIKELY(kb_load_word(bytes.data + last) == kb_load_word(other + last));
}

/* Copies the first and the last `width` bytes, reading both before it writes. */
static KAPASITE_ALWAYS_INLINE void kb_copy_ends(unsigned char *to, kb_bytes from, size_t width) {
    unsigned char head[16], tail[16];
    memcpy(head, from.data, width);
    memcpy(tail, from.data + from.size - width, width);
    memcpy(to, head, width);
    memcpy(to + from.size - width, tail, width);
}

/* The two may overlap. */
static KAPASITE_ALWAYS_INLINE void kb_bytes_copy(unsigned char *to, kb_bytes from) {
    if (from.size >= 8 && from.size <= 16) {
        kb_copy_ends(to, from, 8);
    } else if (from.size > 16 && from.size <= 32) {
        kb_copy_ends(to, from, 16);
    } else {
        memmove(to, from.data, from.size);
    }
}

/* The same, into and out of memory that a cache's readers see without a lock (core/racy.h). */

static KAPASITE_ALWAYS_INLINE void kb_bytes_store(unsigned char *to, kb_bytes from) {
    if (KAPASITE_CHECKS_RACES) {
        kapasite_store_atomically(to, from.data, from.size);
    } else {
        kb_bytes_copy(to, from);
    }
}

static KAPASITE_ALWAYS_INLINE void kb_bytes_load(unsigned char *to, kb_bytes from) {
    if (KAPASITE_CHECKS_RACES) {
        kapasite_load_atomically(to, from.data, from.size);
    } else {
        kb_bytes_copy(to, from);
    }
}

static KAPASITE_ALWAYS_INLINE bool kb_bytes_match_racy(kb_bytes bytes, const unsigned char *other) {
    if (!KAPASITE_CHECKS_RACES) {
        return kb_bytes_match(bytes, other);
    }
    size_t same = 0;
    while (same < bytes.size && bytes.data[same] == KAPASITE_RACY_LOAD(other[same])) {
        same++;
    }
    return same == bytes.size;
}

#endif
