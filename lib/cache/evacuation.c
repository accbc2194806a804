#include "cache/evacuation.h"

#include "cache/arena.h"
#include "cache/ledger.h"
#include "cache/readers.h"
#include "cache/shard.h"
#include "ttl/compaction.h"

enum {
    /* A search covers this many windows' worth of the arena, and at least 1 MiB. */
    WINDOWS_SEARCHED = 8,
    LEAST_UNITS_SEARCHED = 8192,
    WINDOWS_TRIED = 4,
};

#define IMMOVABLE (UINT64_C(1) << 40)

typedef struct arena_window {
    size_t first, end; /* units */
    uint64_t cost;
} arena_window;

static bool is_in_a_cell(const kb_cache *cache, const kb_block *block) {
    const uintptr_t wanted = kb_link_to(cache->state, block) | KB_CELL_BITS;
    kb_reader_walk walk = kb_walk_readers(cache);
    for (const kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (size_t i = 0; i < KB_CELLS; i++) {
            if ((atomic_load_explicit(&reader->cells[i], memory_order_relaxed) | KB_CELL_BITS) ==
                wanted) {
                return true;
            }
        }
    }
    return false;
}

/* A block as large as the window has nowhere to go. This is a guess, made with no lock, and it
 * looks for holds only on blocks that are worth the look. A large block costs more than its size,
 * since a hole for it is harder to find. */
static uint64_t cost_of_moving(const kb_cache *cache, kb_extent extent, size_t window) {
    if (extent.owner == KB_NO_OWNER) {
        return 0;
    }
    const bool is_large = extent.count * KB_UNIT >= KB_LARGE_SIZE;
    if (extent.count >= window ||
        (is_large && is_in_a_cell(cache, kb_arena_block(cache->arena, extent.first)))) {
        return IMMOVABLE;
    }
    return extent.count + extent.count * extent.count / window * 4;
}

/* Of those that start from `first` up to `last`, the one that costs least. */
static arena_window cheapest_window(const kb_cache *cache, size_t first, size_t last,
                                    size_t count) {
    const kb_arena *arena = cache->arena;
    arena_window best = {0, 0, IMMOVABLE};
    int64_t cost = 0;
    size_t front = first;
    for (size_t start = first; start <= last && start + count <= arena->unit_count;) {
        while (front < start + count) {
            const kb_extent ahead = kb_arena_extent(arena, front, arena->unit_count);
            cost += (int64_t)cost_of_moving(cache, ahead, count);
            front = ahead.first + ahead.count;
        }
        cost = cost < 0 ? 0 : cost; /* since the map changes meanwhile */
        if ((uint64_t)cost < best.cost) {
            best = (arena_window){start, start + count, (uint64_t)cost};
        }
        const kb_extent behind = kb_arena_extent(arena, start, arena->unit_count);
        cost -= (int64_t)cost_of_moving(cache, behind, count);
        start = behind.first + behind.count;
    }
    return best;
}

static bool is_own_filler(const kb_cache *cache, const kb_shard *home, kb_extent extent) {
    return extent.owner == home->number &&
           kb_arena_block(cache->arena, extent.first)->kind == KB_FILLER;
}

static void claim_free_units(const kb_cache *cache, const kb_shard *home, size_t first,
                             size_t end) {
    for (size_t unit = first; unit < end;) {
        kb_extent extent = kb_arena_extent(cache->arena, unit, end);
        unit = extent.first + extent.count;
        if (extent.owner == KB_NO_OWNER) {
            extent.owner = home->number;
            if (kb_arena_claim(cache->arena, extent)) {
                kb_arena_block(cache->arena, extent.first)->kind = KB_FILLER;
            }
        }
    }
}

static void free_fillers(const kb_cache *cache, const kb_shard *home, arena_window window) {
    for (size_t unit = window.first; unit < window.end;) {
        const kb_extent extent = kb_arena_extent(cache->arena, unit, window.end);
        unit = extent.first + extent.count;
        if (is_own_filler(cache, home, extent)) {
            kb_arena_give_back(cache->arena, extent);
        }
    }
}

/* True also if the block has gone meanwhile. */
static bool move_block_at(kb_cache *cache, kb_shard *home, size_t unit, uint32_t owner) {
    kb_shard *shard = kb_shard_at(cache, owner);
    if (shard != home && !kb_try_lock(cache, shard)) {
        return false;
    }
    const kb_extent extent = kb_arena_extent(cache->arena, unit, unit + 1);
    bool has_gone = true;
    if (extent.owner == owner) {
        kb_block *block = kb_arena_block(cache->arena, extent.first);
        kb_begin_write(shard);
        has_gone = kb_move_block(
            block->flags & KB_BLOCK_LEDGER ? kb_ledger_of(cache, shard) : &shard->store, block);
    }
    if (shard != home) {
        kb_unlock_quietly(cache, shard);
    }
    return has_gone;
}

/* Returns the unit that it has got to. */
static size_t evacuate(kb_cache *cache, kb_shard *home, arena_window window) {
    claim_free_units(cache, home, window.first, window.end);
    size_t unit = window.first;
    for (size_t steps = 4 * (window.end - window.first); unit < window.end && steps > 0; steps--) {
        const kb_extent extent = kb_arena_extent(cache->arena, unit, window.end);
        const size_t end = (size_t)kapasite_min(extent.first + extent.count, window.end);
        if (is_own_filler(cache, home, extent)) {
            unit = end;
        } else if (extent.owner == KB_NO_OWNER || move_block_at(cache, home, unit, extent.owner)) {
            claim_free_units(cache, home, unit, end);
        } else {
            break;
        }
    }
    free_fillers(cache, home, window);
    return unit;
}

bool kb_clear_run(kb_cache *cache, kb_shard *home, size_t size) {
    KAPASITE_ASSERT(kb_is_locked(cache, home) && size % KB_UNIT == 0);
    const size_t count = size / KB_UNIT, total = cache->arena->unit_count;
    const uint64_t span = kapasite_max((uint64_t)count * WINDOWS_SEARCHED, LEAST_UNITS_SEARCHED);
    if (count > total) {
        return false;
    }
    /* Each search takes another part of a large arena. */
    const uint64_t parts = (total - count) / span + 1;
    size_t first = (size_t)(home->searches++ % parts * span);
    const size_t last = (size_t)kapasite_min(first + span, total);
    for (int tries = 0; tries < WINDOWS_TRIED; tries++) {
        const arena_window window = cheapest_window(cache, first, last, count);
        if (window.cost >= IMMOVABLE) {
            return false;
        }
        const size_t reached = evacuate(cache, home, window);
        if (reached == window.end) {
            return true;
        }
        const kb_extent stuck = kb_arena_extent(cache->arena, reached, total);
        first = stuck.first + stuck.count;
    }
    return false;
}
