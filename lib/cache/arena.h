/* The memory of a shared cache: a fixed run of 128-byte units, and a map with a byte for each.
 *
 * The map is all the state there is. A unit is free, or starts a block of some shard, or continues
 * a block. Units are claimed by compare-and-swap from a block's start to its end, and freed from
 * its end to its start. So there is no lock, and a process that dies at any point leaves just a
 * shorter block, which belongs to the shard whose lock it held.
 *
 * Two levels of **bounds** speed the search for the first fit. For each free run, one of the parts
 * of the map that it touches has a bound of at least its length. A search that finds a bound too
 * high zeroes it, looks again, and raises it to what it found; freeing raises the bounds after it
 * has changed the map. So a bound is too low only during one of those, or after a death in one. */
#ifndef KAPASITE_CACHE_ARENA_H
#define KAPASITE_CACHE_ARENA_H

#include "cache/state.h"

enum {
    KB_UNIT = 128,
    KB_MOST_ARENA_OWNERS = 128,
    KB_NO_OWNER = 255,
};

/* One process's view of it. */
struct kb_arena {
    unsigned char *units;
    size_t unit_count;
    kb_figure *map; /* eight units to a word, the first in the lowest byte */
    _Atomic uint8_t *bounds[2];
};

/* A block, or a free run. */
typedef struct kb_extent {
    size_t first, count; /* of units */
    uint32_t owner;      /* a shard's number, or KB_NO_OWNER if it is free */
} kb_extent;

/* The bytes of an arena with at least `capacity` for blocks. */
uint64_t kb_arena_size(uint64_t capacity);

/* Finds its parts at `start`, which is aligned to a unit. Zeros are an empty arena, once its bounds
 * are reset. */
kb_arena kb_arena_at(unsigned char *start, uint64_t capacity);
void kb_arena_reset_bounds(const kb_arena *arena);

static inline kb_block *kb_arena_block(const kb_arena *arena, size_t unit) {
    return kb_follow(arena->units, unit * KB_UNIT);
}

static inline size_t kb_arena_unit_of(const kb_arena *arena, const void *block) {
    return kb_link_to(arena->units, block) / KB_UNIT;
}

/* `size` is a multiple of the unit. NULL if no free run is that long. */
kb_block *kb_arena_take(const kb_arena *arena, uint32_t owner, size_t size);

/* False, with nothing changed, if any of those units is not free. */
bool kb_arena_claim(const kb_arena *arena, kb_extent wanted);

void kb_arena_give_back(const kb_arena *arena, kb_extent block);
void kb_arena_set_owner(const kb_arena *arena, const kb_block *block, uint32_t owner);

/* The block that has this unit; or the free run from it on, cut short at `end`. It is sure only for
 * a block whose owner's lock is held. */
kb_extent kb_arena_extent(const kb_arena *arena, size_t unit, size_t end);

/* The size of `owner`'s block that starts at an address, which may be any; or 0. */
size_t kb_arena_measure(const kb_arena *arena, const void *block, uint32_t owner);

/* Whether every block starts properly and has one of so many owners. */
bool kb_arena_is_sound(const kb_arena *arena, uint32_t owners);

#endif
