/* A walk over a cache's live entries, a slice of one shard at a time. It holds no lock while the
 * slice is read, and nothing at all between slices. */
#ifndef KAPASITE_CACHE_WALK_H
#define KAPASITE_CACHE_WALK_H

#include "cache/sighting.h"
#include "ttl/index/scan.h"

enum {
    KB_SLICE_SIZE = 64 << 10, /* it ends with the bucket that passes this many copied bytes */
    KB_SLICE_WORK = 256,      /* or this much work */
};

/* Starts as {.cache = cache}, and ends with kb_slice_free(). */
typedef struct kb_slice {
    kb_cache *cache;
    kb_shard *shard;
    unsigned char *bytes; /* each sighting, followed by what it copied */
    size_t size, capacity, read;
    bool lacks_memory;
} kb_slice;

/* A cursor is a shard's number, above a cursor of its index. */
static inline bool kb_walk_cursor_is_valid(const kb_cache *cache, uint64_t cursor) {
    return cursor >> KB_CURSOR_BITS < kb_shard_count(cache) &&
           kb_cursor_is_valid(cursor & ((UINT64_C(1) << KB_CURSOR_BITS) - 1));
}

/* Lets go of the last slice and takes the next. The cursor is 0 at the start, and again at the end.
 * It takes what it spends from `budget`. With KAPASITE_ERR_NO_MEMORY, the slice holds just what the
 * cursor has passed. */
kapasite_status kb_slice_take(kb_slice *slice, uint64_t *cursor, uint64_t *budget);

/* The next entry, which lasts as long as the slice; or NULL. */
const kb_sighting *kb_slice_next(kb_slice *slice);

/* This and kb_slice_take() may run the listener. */
void kb_slice_free(kb_slice *slice);

#endif
