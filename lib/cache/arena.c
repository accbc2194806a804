#include "cache/arena.h"

enum {
    FREE_UNIT = 0, /* a block starts with its owner's number plus 1 */
    CONTINUED = 0xff,
    WORD_UNITS = 8,
    CHUNK_UNITS = 512, /* under one bound of the lower level */
    GROUP_CHUNKS = 64, /* under one of the upper */
    MOST_BOUND = UINT8_MAX,
};

#define NO_UNIT SIZE_MAX
#define EACH_BYTE UINT64_C(0x0101010101010101)

static uint64_t parts_of(uint64_t amount, uint64_t part) {
    return (amount + part - 1) / part;
}

static uint64_t units_for(uint64_t capacity) {
    return parts_of(capacity, (uint64_t)KB_UNIT * WORD_UNITS) * WORD_UNITS;
}

static size_t chunk_count(const kb_arena *arena) {
    return (size_t)parts_of(arena->unit_count, CHUNK_UNITS);
}

uint64_t kb_arena_size(uint64_t capacity) {
    const uint64_t units = units_for(capacity), chunks = parts_of(units, CHUNK_UNITS);
    return units * KB_UNIT + units + chunks + parts_of(chunks, GROUP_CHUNKS);
}

kb_arena kb_arena_at(unsigned char *start, uint64_t capacity) {
    kb_arena arena = {.unit_count = (size_t)units_for(capacity)};
    arena.units = start;
    arena.map = kb_follow(start, arena.unit_count * KB_UNIT);
    arena.bounds[0] = kb_follow(arena.map, arena.unit_count);
    arena.bounds[1] = arena.bounds[0] + chunk_count(&arena);
    return arena;
}

void kb_arena_reset_bounds(const kb_arena *arena) {
    const size_t count = chunk_count(arena) + (size_t)parts_of(chunk_count(arena), GROUP_CHUNKS);
    for (size_t i = 0; i < count; i++) {
        atomic_store_explicit(&arena->bounds[0][i], MOST_BOUND, memory_order_relaxed);
    }
}

static uint64_t word_at(const kb_arena *arena, size_t unit) {
    return atomic_load(&arena->map[unit / WORD_UNITS]);
}

static uint32_t unit_at(const kb_arena *arena, size_t unit) {
    return (uint32_t)(word_at(arena, unit) >> unit % WORD_UNITS * 8) & 0xff;
}

/* The first unit from here that is not `value`, or `end`. */
static size_t skip_while(const kb_arena *arena, size_t unit, size_t end, uint32_t value) {
    while (unit < end) {
        const uint64_t others = (word_at(arena, unit) ^ value * EACH_BYTE) >> unit % WORD_UNITS * 8;
        if (others != 0) {
            return (size_t)kapasite_min(unit + kapasite_lowest_bit(others) / 8, end);
        }
        unit += WORD_UNITS - unit % WORD_UNITS;
    }
    return end;
}

/* The unit after the last before this one that is not `value`, or `start`. */
static size_t skip_back_while(const kb_arena *arena, size_t unit, size_t start, uint32_t value) {
    while (unit > start) {
        const size_t last = unit - 1, later = WORD_UNITS - 1 - last % WORD_UNITS;
        const uint64_t others = (word_at(arena, last) ^ value * EACH_BYTE) << later * 8;
        if (others != 0) {
            return (size_t)kapasite_max(unit - (63 - kapasite_highest_bit(others)) / 8, start);
        }
        unit = last - last % WORD_UNITS;
    }
    return start;
}

/* The first free unit from here, or `end`. */
static size_t next_free(const kb_arena *arena, size_t unit, size_t end) {
    while (unit < end) {
        const uint64_t word = word_at(arena, unit), low_bits = 0x7f * EACH_BYTE;
        const uint64_t zeros = ~(((word & low_bits) + low_bits) | word | low_bits);
        if (zeros >> unit % WORD_UNITS * 8 != 0) {
            return (size_t)kapasite_min(
                unit + kapasite_lowest_bit(zeros >> unit % WORD_UNITS * 8) / 8, end);
        }
        unit += WORD_UNITS - unit % WORD_UNITS;
    }
    return end;
}

static void raise_bound(_Atomic uint8_t *bound, size_t run) {
    const uint8_t wanted = (uint8_t)kapasite_min(run, MOST_BOUND);
    uint8_t seen = atomic_load(bound);
    while (seen < wanted && !atomic_compare_exchange_weak(bound, &seen, wanted)) {
    }
}

static void raise_bounds(const kb_arena *arena, size_t chunk, size_t run) {
    raise_bound(&arena->bounds[0][chunk], run);
    raise_bound(&arena->bounds[1][chunk / GROUP_CHUNKS], run);
}

/* The bytes of a word that lie from `unit` up to `end`. */
static uint64_t mask_within_word(size_t unit, size_t end) {
    const size_t count = (size_t)kapasite_min(end - unit, WORD_UNITS - unit % WORD_UNITS);
    return (UINT64_MAX >> (WORD_UNITS - count) * 8) << unit % WORD_UNITS * 8;
}

void kb_arena_give_back(const kb_arena *arena, kb_extent block) {
    const size_t end = block.first + block.count;
    for (size_t left = end; left > block.first;) {
        const size_t unit = (size_t)kapasite_max(block.first, (left - 1) / WORD_UNITS * WORD_UNITS);
        const uint64_t mask = mask_within_word(unit, left);
        if (mask == UINT64_MAX && unit != block.first) {
            atomic_store_explicit(&arena->map[unit / WORD_UNITS], 0, memory_order_release);
        } else {
            atomic_fetch_and(&arena->map[unit / WORD_UNITS], ~mask);
        }
        left = unit;
    }
    const size_t from =
        skip_back_while(arena, block.first, block.first - kapasite_min(block.first, MOST_BOUND), 0);
    const size_t to =
        skip_while(arena, end, (size_t)kapasite_min(end + MOST_BOUND, arena->unit_count), 0);
    for (size_t chunk = from / CHUNK_UNITS; chunk <= (end - 1) / CHUNK_UNITS; chunk++) {
        raise_bounds(arena, chunk, to - (size_t)kapasite_max(from, chunk * CHUNK_UNITS));
    }
}

bool kb_arena_claim(const kb_arena *arena, kb_extent wanted) {
    const size_t end = wanted.first + wanted.count;
    for (size_t unit = wanted.first; unit < end; unit += WORD_UNITS - unit % WORD_UNITS) {
        const uint64_t mask = mask_within_word(unit, end);
        uint64_t marks = mask;
        if (unit == wanted.first) {
            marks ^= (uint64_t)(CONTINUED ^ (wanted.owner + 1)) << unit % WORD_UNITS * 8;
        }
        uint64_t seen = word_at(arena, unit);
        do {
            if ((seen & mask) != 0) {
                if (unit != wanted.first) {
                    kb_arena_give_back(arena, (kb_extent){wanted.first, unit - wanted.first, 0});
                }
                return false;
            }
        } while (
            !atomic_compare_exchange_weak(&arena->map[unit / WORD_UNITS], &seen, seen | marks));
    }
    return true;
}

/* The first run of `count` that starts from `*unit` up to `end`; or NO_UNIT. It moves `*unit` past
 * what it has ruled out, and notes the longest run that it saw. */
static size_t find_run(const kb_arena *arena, size_t *unit, size_t end, size_t count,
                       size_t *longest) {
    while ((*unit = next_free(arena, *unit, (size_t)kapasite_max(end, *unit))) < end) {
        const size_t first = *unit;
        const size_t most = (size_t)kapasite_min(first + count, arena->unit_count);
        *unit = skip_while(arena, first, most, FREE_UNIT);
        if (*unit - first == count) {
            return first;
        }
        *longest = (size_t)kapasite_max(*longest, *unit - first);
    }
    return NO_UNIT;
}

static size_t chunk_end(const kb_arena *arena, size_t chunk) {
    return (size_t)kapasite_min((chunk + 1) * CHUNK_UNITS, arena->unit_count);
}

static void lower_chunk_bound(const kb_arena *arena, size_t chunk) {
    size_t unit = chunk * CHUNK_UNITS, longest = 0;
    atomic_store(&arena->bounds[0][chunk], 0);
    if (find_run(arena, &unit, chunk_end(arena, chunk), MOST_BOUND, &longest) != NO_UNIT) {
        longest = MOST_BOUND;
    }
    raise_bounds(arena, chunk, longest);
}

static void lower_group_bound(const kb_arena *arena, size_t group, size_t end_chunk) {
    size_t longest = 0;
    atomic_store(&arena->bounds[1][group], 0);
    for (size_t chunk = group * GROUP_CHUNKS; chunk < end_chunk; chunk++) {
        longest = (size_t)kapasite_max(longest, atomic_load(&arena->bounds[0][chunk]));
    }
    raise_bound(&arena->bounds[1][group], longest);
}

/* `*unit` is where the search has got to, which a long run may take past the chunk. */
static size_t claim_in_chunk(const kb_arena *arena, size_t chunk, size_t *unit, kb_extent wanted) {
    size_t longest = 0;
    *unit = (size_t)kapasite_max(*unit, chunk * CHUNK_UNITS);
    if (*unit >= chunk_end(arena, chunk)) {
        return NO_UNIT;
    }
    while ((wanted.first = find_run(arena, unit, chunk_end(arena, chunk), wanted.count,
                                    &longest)) != NO_UNIT) {
        if (kb_arena_claim(arena, wanted)) {
            return wanted.first;
        }
        *unit = wanted.first;
    }
    if (longest < MOST_BOUND) {
        lower_chunk_bound(arena, chunk);
    }
    return NO_UNIT;
}

kb_block *kb_arena_take(const kb_arena *arena, uint32_t owner, size_t size) {
    KAPASITE_ASSERT(size % KB_UNIT == 0 && size != 0 && owner < KB_MOST_ARENA_OWNERS);
    const kb_extent wanted = {.count = size / KB_UNIT, .owner = owner};
    const size_t least_bound = (size_t)kapasite_min(wanted.count, MOST_BOUND);
    size_t unit = 0;
    for (size_t group = 0; group * GROUP_CHUNKS < chunk_count(arena); group++) {
        if (atomic_load(&arena->bounds[1][group]) < least_bound) {
            continue;
        }
        const size_t end = (size_t)kapasite_min((group + 1) * GROUP_CHUNKS, chunk_count(arena));
        for (size_t chunk = group * GROUP_CHUNKS; chunk < end; chunk++) {
            const size_t first = atomic_load(&arena->bounds[0][chunk]) >= least_bound
                                     ? claim_in_chunk(arena, chunk, &unit, wanted)
                                     : NO_UNIT;
            if (first != NO_UNIT) {
                return kb_arena_block(arena, first);
            }
        }
        lower_group_bound(arena, group, end);
    }
    return NULL;
}

void kb_arena_set_owner(const kb_arena *arena, const kb_block *block, uint32_t owner) {
    const size_t unit = kb_arena_unit_of(arena, block);
    const uint64_t change = unit_at(arena, unit) ^ (owner + 1);
    atomic_fetch_xor(&arena->map[unit / WORD_UNITS], change << unit % WORD_UNITS * 8);
}

kb_extent kb_arena_extent(const kb_arena *arena, size_t unit, size_t end) {
    size_t first = unit;
    uint32_t start = unit_at(arena, unit);
    if (start == CONTINUED) {
        first = (size_t)kapasite_max(skip_back_while(arena, unit, 0, CONTINUED), 1) - 1;
        start = unit_at(arena, first);
    }
    if (start == FREE_UNIT || start == CONTINUED) { /* or it is changing hands */
        return (kb_extent){unit, skip_while(arena, unit + 1, end, FREE_UNIT) - unit, KB_NO_OWNER};
    }
    const size_t after = skip_while(arena, unit + 1, arena->unit_count, CONTINUED);
    return (kb_extent){first, after - first, start - 1};
}

size_t kb_arena_measure(const kb_arena *arena, const void *block, uint32_t owner) {
    const size_t unit = kb_arena_unit_of(arena, block);
    if (unit >= arena->unit_count || kb_arena_block(arena, unit) != block) {
        return 0;
    }
    const uint32_t start = unit_at(arena, unit);
    if (start == FREE_UNIT || start == CONTINUED || (owner != KB_NO_OWNER && start != owner + 1)) {
        return 0;
    }
    return (skip_while(arena, unit + 1, arena->unit_count, CONTINUED) - unit) * KB_UNIT;
}

bool kb_arena_is_sound(const kb_arena *arena, uint32_t owners) {
    for (size_t unit = 0;
         (unit = skip_while(arena, unit, arena->unit_count, 0)) < arena->unit_count;
         unit = skip_while(arena, unit + 1, arena->unit_count, CONTINUED)) {
        if (unit_at(arena, unit) > owners) {
            return false;
        }
    }
    return true;
}
