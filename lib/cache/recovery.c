#include "cache/recovery.h"

#include "cache/arena.h"
#include "cache/balance.h"
#include "cache/evacuation.h"
#include "cache/loads.h"
#include "cache/room.h"
#include "cache/shard.h"
#include "ttl/rebuild.h"

enum {
    REAPING_PERIOD_MS = 100
};

typedef struct shard_in_cache {
    kb_cache *cache;
    kb_shard *shard;
} shard_in_cache;

static bool belongs(void *context, const kb_ttl_store *store, kb_record *record) {
    const shard_in_cache *place = context;
    return kb_belongs_in(place->cache, place->shard, store, record);
}

/* Rebuilds both stores, and makes each spill that an entry has the shard's own. */
static void rebuild_stores(kb_cache *cache, kb_shard *shard) {
    shard_in_cache place = {cache, shard};
    kb_note_locked(cache, shard);
    kb_begin_write_now(cache, shard);
    kb_store_rebuild(&shard->store, belongs, &place);
    kb_store_rebuild(kb_ledger_of(cache, shard), belongs, &place);
    kb_slab_cursor cursor = {0};
    for (kb_slot entry;
         (entry = kb_slabs_walk(&shard->store.table.slabs, &cursor)).record != NULL;) {
        if (kb_is_spilled(entry.record)) {
            kb_block *block = &kb_spill_of(&shard->store, entry.record)->block;
            block->flags = 0;
            __atomic_store_n(&block->shard, (uint8_t)shard->number, __ATOMIC_RELAXED);
            kb_arena_set_owner(cache->arena, block, shard->number);
        }
    }
}

static kb_spill *own_spill_at(const kb_cache *cache, const kb_shard *shard, uint64_t link) {
    kb_spill *spill = kb_follow(cache->state, (kb_link)link & ~(kb_link)KB_CELL_BITS);
    return kb_arena_measure(cache->arena, spill, shard->number) != 0 ? spill : NULL;
}

/* The shard's next block from `*unit` on, which it moves past that; or none, with a count of 0. */
static kb_extent next_block_of(const kb_cache *cache, const kb_shard *shard, size_t *unit) {
    const kb_arena *arena = cache->arena;
    while (*unit < arena->unit_count) {
        const kb_extent extent = kb_arena_extent(arena, *unit, arena->unit_count);
        *unit = extent.first + extent.count;
        if (extent.owner == shard->number) {
            return extent;
        }
    }
    return (kb_extent){0};
}

/* Counts the bytes of the blocks that the stores have. Any other becomes a detached spill, whatever
 * it was, since a reader may be holding it. No spill has a holder yet. */
static void sort_blocks(kb_cache *cache, kb_shard *shard) {
    kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    shard->store.table.memory.bytes.used = ledger->table.memory.bytes.used = 0;
    size_t unit = 0;
    for (kb_extent extent; (extent = next_block_of(cache, shard, &unit)).count != 0;) {
        kb_block *block = kb_arena_block(cache->arena, extent.first);
        const size_t size = extent.count * KB_UNIT;
        kb_ttl_store *store = &shard->store;
        uint32_t flags = 0;
        if (kb_store_owns(ledger, block, size)) {
            store = ledger;
            flags = KB_BLOCK_LEDGER;
        } else if (!kb_store_owns(store, block, size)) {
            block->kind = KB_SPILL;
            flags = KB_BLOCK_DETACHED;
        }
        kb_label_arena_block(block, size, shard->number, flags);
        store->table.memory.bytes.used += size;
        if (block->kind == KB_SPILL) {
            kb_spill *spill = (void *)block;
            atomic_store(&spill->holders, 0);
            atomic_store(&spill->pins, 0);
        }
    }
}

static void count_holders_again(kb_cache *cache, kb_shard *shard) {
    atomic_store(&shard->pinned_bytes, 0);
    kb_reader_walk walk = kb_walk_readers(cache);
    for (kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (size_t i = 0; i < KB_CELLS; i++) {
            const uintptr_t cell = atomic_load(&reader->cells[i]);
            kb_spill *spill = cell & KB_CELL_COUNTED ? own_spill_at(cache, shard, cell) : NULL;
            if (spill != NULL) {
                kb_count_holder(shard, spill, cell & KB_CELL_PIN, 1);
            }
        }
    }
    kb_slab_cursor cursor = {0};
    for (kb_noted noted; (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        const kb_note *note = noted.note;
        kb_spill *spill =
            note->kind >= KB_NOTE_HOLDS ? own_spill_at(cache, shard, note->subject) : NULL;
        for (uint64_t i = 0; spill != NULL && i < note->count; i++) {
            kb_count_holder(shard, spill, note->kind == KB_NOTE_PINS, 1);
        }
    }
}

static void free_garbage(kb_cache *cache, kb_shard *shard) {
    size_t unit = 0;
    for (kb_extent extent; (extent = next_block_of(cache, shard, &unit)).count != 0;) {
        kb_spill *spill = (void *)kb_arena_block(cache->arena, extent.first);
        if (spill->block.flags & KB_BLOCK_DETACHED) {
            kb_count_cells(cache, shard, spill);
            if (atomic_load(&spill->holders) == 0) {
                kb_free_spill(shard, spill);
            }
        }
    }
}

/* Whatever the dead call had yet to count, it counts as a load or a failure. */
static void count_notes_again(kb_cache *cache, kb_shard *shard) {
    kb_fetch_stats *loads = &shard->loads;
    shard->notes = shard->member_notes = shard->failure_bytes = 0;
    loads->running = loads->waiting = loads->remembered = 0;
    kb_slab_cursor cursor = {0};
    for (kb_noted noted; (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        kb_account_for(shard, noted, 1);
    }
    const uint64_t known = loads->finished + loads->failed + loads->overtaken + loads->running;
    if ((int64_t)(loads->loads - known) > 0) {
        loads->failed += loads->loads - known;
    } else {
        loads->loads = known;
    }
    cursor = (kb_slab_cursor){0};
    for (kb_noted noted;
         shard->overtaking != 0 && (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        if (noted.note->kind == KB_NOTE_LOAD && noted.note->subject == shard->overtaking) {
            kb_overtake_noted(cache, shard, noted);
        }
    }
    shard->overtaking = 0;
}

static void rebuild_the_rest(kb_cache *cache, kb_shard *shard) {
    sort_blocks(cache, shard);
    count_holders_again(cache, shard);
    free_garbage(cache, shard);
    count_notes_again(cache, shard);
    kb_arena_reset_bounds(cache->arena);
    kb_reset_lease(cache, shard);
}

static bool take_from_dead(kb_cache *cache, kb_shard *shard) {
    const uint32_t holder = kapasite_lock_holder(&shard->lock);
    return holder >= KAPASITE_NO_ONE && !kb_is_alive(cache, holder) &&
           kapasite_lock_take_from(&shard->lock, holder, cache->member);
}

/* A member that died while it moved a home had both shards, and each may have the other's spills.
 * So they are rebuilt together, by whoever gets the one that the home was leaving. The other may
 * still be with a process that took it a moment too soon, and is about to find that out. */
static void rebuild_after_move(kb_cache *cache, kb_shard *from, kb_shard *to) {
    while (!take_from_dead(cache, to)) {
        kapasite_thread_yield();
    }
    rebuild_stores(cache, from);
    rebuild_stores(cache, to);
    rebuild_the_rest(cache, to);
    rebuild_the_rest(cache, from);
    atomic_store(&cache->state->moving_from, 0);
    kb_unlock_quietly(cache, to);
}

static bool take_over(kb_cache *cache, kb_shard *shard) {
    kb_cache_state *state = cache->state;
    if (!take_from_dead(cache, shard)) {
        return false;
    }
    const uint32_t from = atomic_load(&state->moving_from), to = atomic_load(&state->moving_to);
    if (from == shard->number + 1) {
        rebuild_after_move(cache, shard, kb_shard_at(cache, to - 1));
    } else if (from != 0 && to == shard->number + 1) {
        atomic_store(&shard->lock.holder, KAPASITE_NO_ONE);
        kb_shard *other = kb_shard_at(cache, from - 1);
        if (take_from_dead(cache, other)) {
            rebuild_after_move(cache, other, shard);
            kb_unlock_quietly(cache, other);
        }
        return kapasite_lock_try(&shard->lock, cache->member);
    } else {
        rebuild_stores(cache, shard);
        rebuild_the_rest(cache, shard);
    }
    atomic_store(&state->next_reaping, 0);
    return true;
}

/* False if a shard that it needs is busy. */
static bool release_cell(kb_cache *cache, kb_reader *reader, size_t i) {
    uintptr_t cell = atomic_load(&reader->cells[i]);
    const bool may_be_in_use = !kb_is_shared(cache) && (cell & KB_CELL_PIN); /* after a fork */
    if (cell == 0 || may_be_in_use ||
        (!(cell & KB_CELL_COUNTED) &&
         atomic_compare_exchange_strong(&reader->cells[i], &cell, 0))) {
        return true;
    }
    kb_hold hold = {kb_follow(cache->state, cell & ~(kb_link)KB_CELL_BITS), &reader->cells[i], NULL,
                    cache->forks, cell & KB_CELL_PIN};
    kb_shard *shard = kb_shard_at(cache, kb_block_shard(&hold.spill->block));
    if (!kb_try_lock(cache, shard)) {
        return false;
    }
    if (kb_block_shard(&hold.spill->block) == shard->number) {
        kb_let_go_locked(cache, shard, &hold);
    }
    kb_leave_shard(cache, shard);
    return hold.spill == NULL;
}

/* While its cells are released the reader is this member's, so that only one does that. */
static bool reap_reader(kb_cache *cache, kb_reader *reader, uint32_t dead) {
    if (!atomic_compare_exchange_strong(&reader->member, &dead, cache->member)) {
        return false;
    }
    bool held_any = false, is_clear = true;
    atomic_store(&reader->guard, 0);
    for (size_t i = 0; i < KB_CELLS; i++) {
        held_any |= atomic_load(&reader->cells[i]) != 0;
        is_clear &= release_cell(cache, reader, i);
    }
    atomic_store(&reader->member, is_clear ? 0 : KAPASITE_NO_ONE);
    return held_any && is_clear;
}

/* The last answer is kept, since one member's things often lie together. */
typedef struct liveness {
    uint32_t member;
    bool is_alive;
} liveness;

static bool is_dead(const kb_cache *cache, liveness *last, uint32_t member) {
    if (member != 0 && member != last->member) {
        *last = (liveness){member, kb_is_alive(cache, member)};
    }
    return member != 0 && !last->is_alive;
}

static bool holds_anything(const kb_reader *reader) {
    uintptr_t cells = 0;
    for (size_t i = 0; i < KB_CELLS; i++) {
        cells |= atomic_load(&reader->cells[i]);
    }
    return cells != 0;
}

static void reap_note(kb_cache *cache, kb_shard *shard, kb_noted noted) {
    const kb_note note = *noted.note;
    if (note.kind == KB_NOTE_LOAD) {
        kb_abandon_load(cache, shard, noted);
        return;
    }
    kb_remove_note(cache, shard, noted);
    kb_spill *spill = note.kind >= KB_NOTE_HOLDS ? own_spill_at(cache, shard, note.subject) : NULL;
    for (uint64_t i = 0; spill != NULL && i < note.count; i++) {
        kb_drop_holder(shard, spill, note.kind == KB_NOTE_PINS);
    }
}

static bool reap_notes(kb_cache *cache, kb_shard *shard, liveness *last) {
    bool has_reaped = false;
    if (!kb_try_lock(cache, shard)) {
        return false;
    }
    kb_slab_cursor cursor = {0};
    for (kb_noted noted; shard->member_notes + shard->loads.running != 0 &&
                         (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        if (is_dead(cache, last, noted.note->member)) {
            reap_note(cache, shard, noted);
            has_reaped = true;
        }
    }
    if (shard->number == 0) {
        kb_count_restores_again(cache, shard);
    }
    kb_leave_shard(cache, shard);
    return has_reaped;
}

static bool reap_reserve(kb_cache *cache, liveness *last) {
    kb_cache_state *state = cache->state;
    uint32_t reserver = atomic_load(&state->reserver);
    if (!is_dead(cache, last, reserver) ||
        !atomic_compare_exchange_strong(&state->reserver, &reserver, cache->member)) {
        return false;
    }
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        atomic_store(&state->reserved[resource], 0);
    }
    atomic_store(&state->reserver, 0);
    return true;
}

/* Readers that hold nothing are looked at only when half are taken, since each look is a system
 * call. */
bool kb_reap_dead_members(kb_cache *cache, bool is_urgent) {
    kb_cache_state *state = cache->state;
    const int64_t now = kb_real_time(cache);
    if (!is_urgent && now < atomic_load(&state->next_reaping)) {
        return false;
    }
    atomic_store(&state->next_reaping, now + REAPING_PERIOD_MS);
    liveness last = {cache->member, true};
    bool has_reaped = reap_reserve(cache, &last);
    const bool are_few_left = atomic_load(&cache->readers->used) > cache->readers->count / 2;
    kb_reader_walk walk = kb_walk_readers(cache);
    for (kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        const uint32_t member = atomic_load(&reader->member);
        if ((are_few_left || holds_anything(reader)) && is_dead(cache, &last, member)) {
            has_reaped |= reap_reader(cache, reader, member);
        }
    }
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        has_reaped |= reap_notes(cache, kb_shard_at(cache, number), &last);
    }
    return has_reaped;
}

const kb_sharing kb_shared_cache = {take_over, kb_clear_run, kb_make_run};

void kb_leave_readers(kb_cache *cache) {
    for (size_t i = 0; i < 1 << KB_READER_BUCKET_BITS; i++) {
        for (kb_reader *reader = atomic_load(&cache->readers_by_thread[i]), *next; reader != NULL;
             reader = next) {
            next = reader->next;
            atomic_store(&reader->member, holds_anything(reader) ? KAPASITE_NO_ONE : 0);
        }
    }
}

/* A spill may be the other shard's, if a home was moving. */
static size_t measure_block(void *context, const void *block) {
    const shard_in_cache *place = context;
    const kb_arena *arena = place->cache->arena;
    const size_t size = kb_arena_measure(arena, block, KB_NO_OWNER);
    const bool is_own = kb_arena_measure(arena, block, place->shard->number) != 0;
    return size != 0 && (is_own || ((const kb_block *)block)->kind == KB_SPILL) ? size : 0;
}

bool kb_cache_is_sound(kb_cache *cache) {
    const uint32_t count = kb_home_count(cache);
    if (kb_shards_made(cache) != count || !kb_arena_is_sound(cache->arena, count)) {
        return false;
    }
    for (uint32_t number = 0; number < count; number++) {
        shard_in_cache place = {cache, kb_shard_at(cache, number)};
        const kb_link route = atomic_load(&cache->routes[number]);
        bool leads_to_shard = false;
        for (uint32_t other = 0; other < count; other++) {
            leads_to_shard |= route == atomic_load(&cache->shards[other]);
        }
        if (!leads_to_shard || place.shard->number != number) {
            return false;
        }
        kb_ttl_store fresh;
        kb_start_shard_store(cache, place.shard, &fresh);
        if (!kb_store_is_sound(&place.shard->store, &fresh, measure_block, &place)) {
            return false;
        }
    }
    return true;
}

/* The ledger has only what dead members left, and failures that can be forgotten. */
static void restart_shard(kb_cache *cache, kb_shard *shard) {
    kb_ttl_store *store = &shard->store;
    kb_ttl_store fresh;
    atomic_store(&shard->lock.holder, cache->member);
    atomic_store(&shard->lock.waiters, 0);
    atomic_fetch_or(&shard->version, 1);
    kb_start_shard_store(cache, shard, &fresh);
    kb_store_restart(store, &fresh);
    shard->ledger = sizeof *shard;
    kb_start_ledger(cache, shard, kb_follow(shard, shard->ledger));
    shard->departed = (kb_departures){0};
}

/* Every lock is taken before anything else changes. If this is cut short while a child that was
 * forked earlier is waiting to join, that child then rebuilds the shards as after any death. */
void kb_restart_cache(kb_cache *cache) {
    kb_cache_state *state = cache->state;
    const uint32_t count = kb_home_count(cache);
    for (uint32_t number = 0; number < count; number++) {
        restart_shard(cache, kb_shard_at(cache, number));
    }
    for (uint32_t i = 0; i < cache->readers->count; i++) {
        kb_reader *reader = &cache->readers->readers[i];
        atomic_fetch_add(&state->stray_hits, atomic_load(&reader->hits));
        atomic_fetch_add(&state->stray_misses, atomic_load(&reader->misses));
        memset(reader, 0, sizeof *reader);
    }
    atomic_store(&cache->readers->used, 0);
    kapasite_lock_reset(&state->control);
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        atomic_store(&state->reserved[resource], 0);
    }
    atomic_store(&state->reserver, 0);
    atomic_store(&state->restores, 0);
    atomic_store(&state->reviews_to_skip, 0);
    atomic_store(&state->next_reaping, 0);
    atomic_store(&state->is_over_limit, kb_cache_evicts(cache)); /* until a put has looked */
    for (uint32_t number = 0; number < count; number++) {
        rebuild_stores(cache, kb_shard_at(cache, number));
    }
    for (uint32_t number = 0; number < count; number++) {
        rebuild_the_rest(cache, kb_shard_at(cache, number));
    }
    atomic_store(&state->moving_from, 0);
    for (uint32_t number = 0; number < count; number++) {
        kb_unlock_quietly(cache, kb_shard_at(cache, number));
    }
}
