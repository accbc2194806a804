/* Remembers the keys that were evicted lately, in under four bytes for each entry held.
 *
 * A **ghost** is 16 bits of a key's hash. That has a secret, so no one can make up keys that pass
 * for each other. A bucket has a row of eight for each part of the store,
 * newest first, and a new ghost pushes the oldest out. There is a bucket for every 8.75 entries,
 * so a row spans about a store's worth of evictions from its part, and a ghost's place in the row
 * is its **age**, in eighths of that. One key in 4,000 is taken for another's ghost. */
#ifndef KAPASITE_TTL_GHOSTS_H
#define KAPASITE_TTL_GHOSTS_H

#include "core/arithmetic.h"
#include "core/compiler.h"
#include "ttl/storage/pages.h"

#include <string.h>

typedef enum kb_part {
    KB_PROBATION,
    KB_MAIN,
    KB_PARTS
} kb_part;

enum {
    KB_GHOST_AGES = 8
};

typedef struct kb_ghost_bucket {
    uint16_t rows[KB_PARTS][KB_GHOST_AGES]; /* 0 where there is none */
} kb_ghost_bucket;

enum {
    KB_PAGE_BUCKETS = KB_PAGE_SIZE / sizeof(kb_ghost_bucket),
    KB_GHOST_PAGE_ENTRIES = KB_PAGE_BUCKETS * 35 / 4,
};
_Static_assert(KB_PAGE_BYTES * 20 < KB_GHOST_PAGE_ENTRIES * 76, "under 3.8 bytes an entry");

/* All zeros is an empty table. */
typedef struct kb_ghosts {
    uint32_t buckets;                 /* in use: 0 until the first eviction */
    uint32_t suits_from, suits_until; /* the entries that so many will do for */
    uint32_t next_to_age;
    kb_pages pages;
} kb_ghosts;

typedef struct kb_ghost {
    uint16_t *place; /* NULL for none */
    kb_part part;
    uint32_t age;
} kb_ghost;

/* How many entries its pages are enough for. */
static inline uint64_t kb_ghosts_room(const kb_ghosts *ghosts) {
    return (uint64_t)ghosts->pages.count * KB_GHOST_PAGE_ENTRIES;
}

static inline kb_ghost_bucket *kb_ghosts_bucket(const kb_ghosts *ghosts, uint32_t number) {
    kb_ghost_bucket *page = (void *)kb_page_at(&ghosts->pages, number / KB_PAGE_BUCKETS);
    return page + number % KB_PAGE_BUCKETS;
}

/* There must be a bucket. The keys of one shard agree in the top bits of their hashes. */
static inline kb_ghost_bucket *kb_ghosts_home(const kb_ghosts *ghosts, uint64_t hash) {
    return kb_ghosts_bucket(ghosts,
                            (uint32_t)((uint64_t)(uint32_t)(hash >> 24) * ghosts->buckets >> 32));
}

static KAPASITE_ALWAYS_INLINE void kb_ghosts_prefetch(const kb_ghosts *ghosts, uint64_t hash) {
    if (ghosts->buckets != 0) {
        KAPASITE_PREFETCH(kb_ghosts_home(ghosts, hash));
    }
}

static inline uint16_t kb_ghost_print(uint64_t hash) {
    return (uint16_t)((uint16_t)hash + ((uint16_t)hash == 0));
}

/* With no branch, so that it becomes a few vector instructions. */
static inline bool kb_ghost_bucket_holds(const kb_ghost_bucket *bucket, uint16_t print) {
    uint16_t matches[KB_GHOST_AGES];
    for (size_t age = 0; age < KB_GHOST_AGES; age++) {
        matches[age] = (uint16_t)(-(bucket->rows[KB_PROBATION][age] == print) |
                                  -(bucket->rows[KB_MAIN][age] == print));
    }
    uint64_t halves[2];
    memcpy(halves, matches, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

/* The bucket holds that print. */
kb_ghost kb_ghost_in(kb_ghost_bucket *bucket, uint16_t print);

static inline kb_ghost kb_ghosts_find(const kb_ghosts *ghosts, uint64_t hash) {
    if (ghosts->buckets == 0) {
        return (kb_ghost){0};
    }
    kb_ghost_bucket *bucket = kb_ghosts_home(ghosts, hash);
    const uint16_t print = kb_ghost_print(hash);
    return kb_ghost_bucket_holds(bucket, print) ? kb_ghost_in(bucket, print) : (kb_ghost){0};
}

static inline void kb_ghost_row_push(uint16_t *row, uint16_t print) {
    uint64_t newer = 0, older = 0; /* they overlap by one */
    memcpy(&newer, row, sizeof newer);
    memcpy(&older, row + 3, sizeof older);
    memcpy(row + 1, &newer, sizeof newer);
    memcpy(row + 4, &older, sizeof older);
    row[0] = print;
}

/* Uses as many buckets as suit so many entries, if its pages allow. */
void kb_ghosts_suit(kb_ghosts *ghosts, uint64_t entries);

/* Adds the ghost of a key that is leaving a store of `entries`. */
static inline void kb_ghosts_add(kb_ghosts *ghosts, uint64_t hash, kb_part part, uint64_t entries) {
    if (KAPASITE_UNLIKELY(entries < ghosts->suits_from || entries > ghosts->suits_until)) {
        kb_ghosts_suit(ghosts, entries);
    }
    if (ghosts->buckets != 0) {
        kb_ghost_row_push(kb_ghosts_home(ghosts, hash)->rows[part], kb_ghost_print(hash));
    }
}

/* Uses no bucket until the next ghost comes. */
static inline void kb_ghosts_rest(kb_ghosts *ghosts) {
    ghosts->buckets = ghosts->suits_from = ghosts->suits_until = 0;
}

/* Ages the ghosts as much as an eviction from a part would; with KB_PARTS, from each. There must be
 * a bucket. */
void kb_ghosts_age(kb_ghosts *ghosts, kb_part part);

/* A page more, and a page fewer. */
kapasite_status kb_ghosts_grow(kb_ghosts *ghosts, kb_memory *memory);
void kb_ghosts_shrink(kb_ghosts *ghosts, kb_memory *memory);

void kb_ghosts_clear(kb_ghosts *ghosts, kb_memory *memory);

#endif
