/* A walk over a cache's live entries, a slice at a time. It reads the index as a get does, with no
 * lock, so a slow walker delays no one. It holds one large value at a time, and nothing between
 * slices.
 *
 * A walk cuts the homes into as many **sets** as there are shards when it starts, and takes one set
 * after another. A cursor is that count, the set, and a cursor of the index (ttl/index/scan.h). So
 * it outlasts any move of the homes. */
#ifndef KAPASITE_CACHE_WALK_H
#define KAPASITE_CACHE_WALK_H

#include "cache/read.h"

/* Starts with kb_walk_start(), and ends with kb_walk_end(). */
typedef struct kb_walk {
    kb_cache *cache;
    unsigned char *slice; /* copies of records, one after another */
    size_t size, capacity, read;
    int64_t now; /* at which they are judged */
    kb_seen seen;
    kb_reading large;
} kb_walk;

void kb_walk_start(kb_walk *walk, kb_cache *cache);
void kb_walk_end(kb_walk *walk);

bool kb_walk_cursor_is_valid(const kb_cache *cache, uint64_t cursor);

/* Takes the next slice. The cursor is 0 at the start, and again at the end. It takes what it spends
 * from `budget`. With KAPASITE_ERR_NO_MEMORY, the slice has just what the cursor has passed. */
kapasite_status kb_walk_take_slice(kb_walk *walk, uint64_t *cursor, uint64_t *budget);

/* Sets `seen` to the slice's next live entry, which lasts until the next call on the walk. That may
 * run the listener. KAPASITE_DONE after the last; or KAPASITE_ERR_NO_MEMORY. */
kapasite_status kb_walk_next(kb_walk *walk, const kb_seen **seen);

#endif
