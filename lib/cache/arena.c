#include "cache/arena.h"

enum {
    FREE_UNIT = 0, /* a block starts with its owner's number plus 1 */
    CONTINUED = 0xff,
    WORD_UNITS = 8,
    CHUNK_UNITS = 512,      /* under one bound of the lower level */
    GROUP_CHUNKS = 64,      /* under one of the upper */
    ANY_LENGTH = UINT8_MAX, /* as a bound */
    NEIGHBOURS_SEEN = 256,  /* on each side of a block that is freed */
};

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
        atomic_store_explicit(&arena->bounds[0][i], ANY_LENGTH, memory_order_relaxed);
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
        while (unit % WORD_UNITS == 0 && unit + WORD_UNITS < end &&
               word_at(arena, unit) == value * EACH_BYTE) {
            unit += WORD_UNITS;
        }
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

/* Exact up to 16, and then in steps of a sixteenth of an octave, rounded down. So the bound of a
 * run is no less than that of any request which it would do for. */
static uint8_t bound_for(size_t length) {
    const uint32_t shift = kapasite_highest_bit(length | 16) - 4;
    return (uint8_t)kapasite_min(shift * UINT64_C(16) + (length >> shift), ANY_LENGTH);
}

static void raise_bound(_Atomic uint8_t *bound, uint8_t wanted) {
    uint8_t seen = atomic_load(bound);
    while (seen < wanted && !atomic_compare_exchange_weak(bound, &seen, wanted)) {
    }
}

static void raise_bounds(const kb_arena *arena, size_t unit, uint8_t wanted) {
    raise_bound(&arena->bounds[0][unit / CHUNK_UNITS], wanted);
    raise_bound(&arena->bounds[1][unit / CHUNK_UNITS / GROUP_CHUNKS], wanted);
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
    const size_t least = block.first - (size_t)kapasite_min(block.first, NEIGHBOURS_SEEN);
    const size_t most = (size_t)kapasite_min(end + NEIGHBOURS_SEEN, arena->unit_count);
    const size_t from = skip_back_while(arena, block.first, least, FREE_UNIT);
    const size_t to = skip_while(arena, end, most, FREE_UNIT);
    raise_bounds(arena, from, from == least || to == most ? ANY_LENGTH : bound_for(to - from));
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

/* One search for a place. */
typedef struct arena_search {
    const kb_arena *arena;
    kb_extent wanted;
    uint8_t least_bound;
} arena_search;

/* Claims the first run that touches the chunk and is long enough. If there is none, `longest` is
 * the bound of those that it has seen. */
static bool claim_run(arena_search *search, size_t chunk, uint8_t *longest) {
    const kb_arena *arena = search->arena;
    const size_t end = (size_t)kapasite_min((chunk + 1) * CHUNK_UNITS, arena->unit_count);
    size_t unit = chunk * CHUNK_UNITS;
    if (unit_at(arena, unit) == FREE_UNIT) {
        unit = skip_back_while(arena, unit, 0, FREE_UNIT);
    }
    while (unit < end && (search->wanted.first = next_free(arena, unit, end)) < end) {
        const size_t first = search->wanted.first, after = first + search->wanted.count;
        unit = skip_while(arena, first, (size_t)kapasite_min(after, arena->unit_count), FREE_UNIT);
        if (unit != after) {
            *longest = (uint8_t)kapasite_max(*longest, bound_for(unit - first));
        } else if (kb_arena_claim(arena, search->wanted)) {
            return true;
        } else {
            unit = first;
        }
    }
    return false;
}

static bool claim_in_chunk(arena_search *search, size_t chunk) {
    const kb_arena *arena = search->arena;
    _Atomic uint8_t *bound = &arena->bounds[0][chunk];
    uint8_t was = atomic_load(bound), longest = 0;
    if (was < search->least_bound) {
        return false;
    }
    if (!claim_run(search, chunk, &longest)) {
        /* A second look, with the bound down, sees whatever was freed during the first. */
        was = atomic_exchange(bound, 0);
        longest = 0;
        const bool is_claimed = claim_run(search, chunk, &longest);
        raise_bounds(arena, chunk * CHUNK_UNITS, is_claimed ? was : longest);
        if (!is_claimed) {
            return false;
        }
    }
    const size_t rest = search->wanted.first + search->wanted.count;
    if (rest < arena->unit_count && unit_at(arena, rest) == FREE_UNIT) {
        raise_bounds(arena, rest, rest / CHUNK_UNITS == chunk ? was : ANY_LENGTH);
    }
    return true;
}

static bool claim_in_group(arena_search *search, size_t group) {
    const kb_arena *arena = search->arena;
    const size_t end = (size_t)kapasite_min((group + 1) * GROUP_CHUNKS, chunk_count(arena));
    for (size_t chunk = group * GROUP_CHUNKS; chunk < end; chunk++) {
        if (claim_in_chunk(search, chunk)) {
            return true;
        }
    }
    uint8_t longest = 0;
    atomic_store(&arena->bounds[1][group], 0);
    for (size_t chunk = group * GROUP_CHUNKS; chunk < end; chunk++) {
        longest = (uint8_t)kapasite_max(longest, atomic_load(&arena->bounds[0][chunk]));
    }
    raise_bound(&arena->bounds[1][group], longest);
    return false;
}

kb_block *kb_arena_take(const kb_arena *arena, uint32_t owner, size_t size) {
    KAPASITE_ASSERT(size % KB_UNIT == 0 && size != 0 && owner < KB_MOST_ARENA_OWNERS);
    arena_search search = {
        arena, {.count = size / KB_UNIT, .owner = owner}, bound_for(size / KB_UNIT)};
    for (size_t group = 0; group * GROUP_CHUNKS < chunk_count(arena); group++) {
        if (atomic_load(&arena->bounds[1][group]) >= search.least_bound &&
            claim_in_group(&search, group)) {
            return kb_arena_block(arena, search.wanted.first);
        }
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
