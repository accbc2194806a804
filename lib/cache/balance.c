#include "cache/balance.h"

#include "cache/arena.h"
#include "cache/ledger.h"
#include "cache/shard.h"
#include "ttl/compaction.h"
#include "ttl/removal.h"
#include "ttl/room.h"

enum {
    /* A smaller shard would waste memory in part-filled slabs, and evict from a poor sample. */
    USUAL_SHARD_BYTES = 4 << 20,
    USUAL_SHARD_ENTRIES = 1024,
    /* Under these, the hit ratio falls, and resident memory passes the cap by over a fifth. */
    SMALLEST_SHARD_BYTES = 1 << 20,
    SMALLEST_SHARD_ENTRIES = 64,
    /* While it evicts, a cache keeps its shards' entries between these if it can. */
    FEWEST_EVICTING = 128,
    MOST_EVICTING = 512,
    QUIET_REVIEWS = 64,
    ENTRIES_FOR_SKIPPED_REVIEW = 256,
    /* A home with more entries waits until it has fewer, so that no move is a long pause. */
    MOST_MOVED_ENTRIES = 32768,
    ENTRIES_MOVED_AT_ONCE = 4096,
    TABLE_BYTES_FOR_ENTRY = 32,
    FIRST_TABLES_BYTES = 24 << 10,
};

uint32_t kb_shards_for_limits(kb_amounts limits, uint32_t homes, bool was_asked) {
    uint64_t most = kapasite_min(limits.of[KB_BYTES] / SMALLEST_SHARD_BYTES,
                                 limits.of[KB_ENTRIES] / SMALLEST_SHARD_ENTRIES);
    if (!was_asked) {
        const uint64_t bytes = kapasite_min(limits.of[KB_BYTES], limits.of[KB_CHARGED]);
        most = kapasite_min(bytes / USUAL_SHARD_BYTES, limits.of[KB_ENTRIES] / USUAL_SHARD_ENTRIES);
    }
    return UINT32_C(1) << kapasite_highest_bit(kapasite_max(kapasite_min(most, homes), 1));
}

size_t kb_shard_size(bool is_shared, bool has_own_memory) {
    size_t size = sizeof(kb_shard);
    if (is_shared) {
        size += sizeof(kb_ttl_store);
    } else if (has_own_memory) {
        size += sizeof(kb_heap);
    }
    return (size + KB_CACHE_LINE - 1) / KB_CACHE_LINE * KB_CACHE_LINE;
}

/* Every shard's segments have the same size, which a walk relies on. */
void kb_start_shard_store(kb_cache *cache, kb_shard *shard, kb_ttl_store *store) {
    kb_ttl_config config = cache->config;
    config.seed += shard->number;
    config.on_removal = NULL; /* the cache tells the listener, once it has let go of the lock */
    config.max_bytes =
        kapasite_min(config.max_bytes,
                     kapasite_max(config.max_bytes / kb_home_count(cache), SMALLEST_SHARD_BYTES));
    kb_store_start(store, &config, &cache->secret);
    kb_memory *memory = &store->table.memory;
    memory->host = &cache->host;
    memory->shard = (uint8_t)shard->number;
    memory->bytes.cap = 0;
    if (kb_is_shared(cache)) {
        memory->grain = KB_UNIT;
    } else if (cache->has_own_memory) {
        memory->heap = kb_heap_of(shard);
    } else {
        memory->allocator = cache->allocator;
    }
    if (kb_has_listener(cache)) {
        store->least_spilled_body = 0;
        store->spill_suffix = sizeof(kb_farewell);
        memory->block_overhead = cache->has_own_memory ? KB_HEAP_OVERHEAD : 0;
    }
}

void kb_start_shard(kb_cache *cache, kb_shard *shard) {
    shard->number = kb_shards_made(cache);
    atomic_store(&shard->version, 1);
    atomic_store(&shard->lock.holder, cache->member);
    kb_start_shard_store(cache, shard, &shard->store);
    if (kb_is_shared(cache)) {
        shard->ledger = sizeof *shard;
        kb_start_ledger(cache, shard, kb_follow(shard, shard->ledger));
    } else if (cache->has_own_memory) {
        kb_heap_of(shard)->is_for_threads = kb_heap_of(shard)->stays_mapped = true;
    }
    atomic_store(&cache->shards[shard->number], kb_link_to(cache->state, shard));
    atomic_store(&cache->state->shards_made, shard->number + 1);
    kb_plan_shard(cache, shard);
    kb_unlock_quietly(cache, shard);
}

/* The address of the allocator's block is kept just before the shard, which is aligned within it.
 */
static size_t added_shard_size(const kb_cache *cache) {
    return kb_shard_size(false, cache->has_own_memory) + KB_CACHE_LINE;
}

void kb_free_added_shard(kb_cache *cache, kb_shard *shard) {
    kapasite_release(&cache->allocator, ((void **)shard)[-1], added_shard_size(cache));
}

/* Gives a locked shard so many bytes to spare: from the cache, or else out of `donor`, which may be
 * the same. */
static bool find_bytes(kb_cache *cache, kb_shard *shard, kb_shard *donor, uint64_t bytes) {
    kb_room_search search = kb_room_search_for(KB_BYTES, KB_EXPIRY_BUDGET);
    for (;;) {
        uint64_t missing = bytes - kapasite_min(bytes, kb_spare_of(shard, KB_BYTES));
        if (missing == 0 || kb_lease(cache, shard, KB_BYTES, missing) == missing) {
            return true;
        }
        /* What a listener has yet to hear of is not free, and may be enough next time. */
        if (!kb_cache_evicts(cache) || donor->departed.first != NULL ||
            kb_make_some_room(&donor->store, &search) == 0) {
            return false;
        }
        if (donor != shard) {
            kb_transfer_spare(cache, donor, shard);
        }
    }
}

/* Its bytes come out of the locked shard `donor`. */
static bool add_shard(kb_cache *cache, kb_shard *donor) {
    const size_t size = added_shard_size(cache);
    unsigned char *memory = NULL;
    if (!find_bytes(cache, donor, donor, size) ||
        (memory = kapasite_allocate(&cache->allocator, size)) == NULL) {
        return false;
    }
    kb_fix_spare_bytes(cache, donor, size);
    kb_shard *shard =
        kb_follow(memset(memory, 0, size), KB_CACHE_LINE - (uintptr_t)memory % KB_CACHE_LINE);
    ((void **)shard)[-1] = memory;
    kb_start_shard(cache, shard);
    return true;
}

static uint64_t entries_in_all(const kb_cache *cache) {
    uint64_t entries = 0;
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        entries += atomic_load_explicit(&cache->summaries[number].entries, memory_order_relaxed);
    }
    return entries;
}

static uint32_t wanted_shard_count(const kb_cache *cache) {
    const kb_cache_state *state = cache->state;
    const uint32_t present = atomic_load(&state->shard_count);
    kb_amounts limits;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        limits.of[resource] = kb_limit_on(cache, resource);
    }
    const uint32_t homes = atomic_load(&state->is_warm) ? kb_home_count(cache) : 1;
    uint32_t wanted = kb_shards_for_limits(limits, homes, cache->has_asked_for_shards);
    if (wanted * 2 == present && !cache->has_asked_for_shards) {
        wanted = present; /* a limit that is a little lower is not worth the moves */
    }
    if (atomic_load(&state->has_evicted)) {
        const uint64_t entries = entries_in_all(cache);
        const bool is_apt = entries >= (uint64_t)present * FEWEST_EVICTING &&
                            entries < (uint64_t)present * MOST_EVICTING;
        const uint64_t apt = UINT64_C(1) << kapasite_highest_bit(entries / (MOST_EVICTING / 2) | 1);
        wanted = (uint32_t)kapasite_min(wanted, is_apt ? present : apt);
    }
    return wanted;
}

bool kb_wants_other_shards(const kb_cache *cache) {
    return wanted_shard_count(cache) != atomic_load(&cache->state->shard_count);
}

void kb_choose_shard_count(kb_cache *cache) {
    if (kb_wants_other_shards(cache)) {
        atomic_store(&cache->state->is_balancing, true);
        atomic_store(&cache->state->shard_count, wanted_shard_count(cache));
    }
}

/* False for a note that stays where it is. */
static bool find_home(const kb_cache *cache, const kb_ttl_store *store, kb_record *record,
                      uint32_t *home) {
    if (!store->table.memory.is_ledger) {
        *home = kb_home_of(cache, kb_hash_of(store, record));
        return true;
    }
    const kb_note *note = (void *)kb_pair_of(store, record).value;
    *home = kb_home_of(cache, note->subject);
    return kb_note_follows_home(note);
}

bool kb_belongs_in(const kb_cache *cache, const kb_shard *shard, const kb_ttl_store *store,
                   kb_record *record) {
    uint32_t home = 0;
    return !find_home(cache, store, record, &home) || kb_route(cache, home) == shard;
}

typedef struct home_move {
    kb_cache *cache;
    kb_shard *from, *to;
    uint32_t home;
    uint64_t entries, bytes; /* about what the copies will take */
} home_move;

static bool is_moving(const home_move *move, const kb_ttl_store *store, kb_record *record) {
    uint32_t home = 0;
    return find_home(move->cache, store, record, &home) && home == move->home;
}

/* Also reclaims the home's dead entries, which could not be filed again. */
static void measure_home(home_move *move) {
    kb_ttl_store *store = &move->from->store;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->table.slabs, &cursor)).record != NULL;) {
        if (!is_moving(move, store, entry.record)) {
            continue;
        }
        if (kb_is_dead(store, entry.record)) {
            kb_remove(store, entry, kb_hash_of(store, entry.record), KB_EXIT_EXPIRED_BY_SWEEP);
        } else {
            move->entries++;
            move->bytes +=
                (uint64_t)kb_slab_of(&store->table.slabs, entry.ref)->slot_words * KB_WORD;
        }
    }
    move->bytes += move->bytes / 4 + move->entries * TABLE_BYTES_FOR_ENTRY +
                   kapasite_min(move->entries * 64, UINT64_C(2) * FIRST_TABLES_BYTES) +
                   (move->entries != 0 ? FIRST_TABLES_BYTES : 0);
}

/* In a shared cache a hold can be noted in the ledger of its spill's shard, and must stay there. */
static bool has_noted_holds(kb_cache *cache, kb_shard *shard) {
    kb_slab_cursor cursor = {0};
    for (kb_noted noted;
         shard->member_notes != 0 && (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        if (noted.note->kind == KB_NOTE_HOLDS || noted.note->kind == KB_NOTE_PINS) {
            return true;
        }
    }
    return false;
}

/* A cache that is above a lowered limit may take bytes for a move, as far as it has had them. */
static bool may_overdraw(const kb_cache *cache, uint64_t bytes) {
    return kb_excess(cache).of[KB_BYTES] != 0 &&
           kb_leased(cache, KB_BYTES) + bytes <= atomic_load(&cache->state->peak_bytes);
}

static bool copy_entries(const home_move *move) {
    kb_cache *cache = move->cache;
    kb_ttl_store *from = &move->from->store, *to = &move->to->store;
    kb_quota *bytes = &to->table.memory.bytes;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&from->table.slabs, &cursor)).record != NULL;) {
        while (is_moving(move, from, entry.record)) {
            bytes->wanted = 0;
            const kapasite_status status =
                kb_copy_entry(to, from, entry.record, kb_hash_of(from, entry.record));
            const uint64_t missing = bytes->wanted - kapasite_min(bytes->wanted, bytes->cap);
            if (status == KAPASITE_OK) {
                break;
            }
            if (missing != 0 && may_overdraw(cache, missing)) {
                kb_overdraw(cache, move->to, missing);
            } else if (missing == 0 || kb_lease(cache, move->to, KB_BYTES, missing) != missing) {
                return false;
            }
        }
    }
    return true;
}

static bool copy_notes(const home_move *move) {
    kb_cache *cache = move->cache;
    const kb_ttl_store *ledger = kb_ledger_of(cache, move->from);
    kb_slab_cursor cursor = {0};
    for (kb_noted noted; (noted = kb_next_note(cache, move->from, &cursor)).note != NULL;) {
        if (!is_moving(move, ledger, noted.slot.record)) {
            continue;
        }
        const kb_key key = {noted.key, kb_hash_of(ledger, noted.slot.record)};
        if (kb_put_note(cache, move->to, key, kb_bytes_from(noted.note, noted.size), false) ==
            NULL) {
            return false;
        }
        move->to->loads.loads += noted.note->kind == KB_NOTE_LOAD ? noted.note->count : 0;
    }
    return true;
}

/* Takes the home's entries and notes out of the shard that its route does not lead to. */
static void take_out_of(const home_move *move, kb_shard *shard) {
    kb_cache *cache = move->cache;
    kb_ttl_store *store = &shard->store;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->table.slabs, &cursor)).record != NULL;) {
        if (!is_moving(move, store, entry.record)) {
            continue;
        }
        kb_spill *spill = kb_is_spilled(entry.record) ? kb_spill_of(store, entry.record) : NULL;
        kb_hand_over(store, entry, kb_hash_of(store, entry.record));
        if (spill != NULL && shard == move->from) {
            kb_reassign_spill(cache, move->from, move->to, spill);
            if (kb_is_in_other_heap(&spill->block)) {
                kb_move_block(&move->to->store, &spill->block);
            }
        }
    }
    cursor = (kb_slab_cursor){0};
    for (kb_noted noted; (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        if (is_moving(move, kb_ledger_of(cache, shard), noted.slot.record)) {
            shard->loads.loads -= noted.note->kind == KB_NOTE_LOAD ? noted.note->count : 0;
            kb_remove_note(cache, shard, noted);
        }
    }
    if (store->table.entries.used == 0) {
        kb_remove_all(store);
    }
}

/* Both shards are being written. */
static bool move_locked_home(home_move *move) {
    kb_cache *cache = move->cache;
    kb_cache_state *state = cache->state;
    kb_advance_time(&move->from->store, move->to->store.now);
    kb_advance_time(&move->to->store, move->from->store.now);
    measure_home(move);
    const bool is_over = kb_excess(cache).of[KB_BYTES] != 0;
    if (has_noted_holds(cache, move->from) || (is_over && !may_overdraw(cache, move->bytes))) {
        return false;
    }
    if (!is_over) {
        find_bytes(cache, move->to, move->from, move->bytes); /* which may be more than it needs */
    }
    atomic_store(&state->moving_to, move->to->number + 1);
    atomic_store(&state->moving_from, move->from->number + 1);
    const bool is_copied = copy_entries(move) && copy_notes(move);
    if (is_copied) {
        atomic_fetch_add(&state->route_changes, 1);
        atomic_store(&cache->routes[move->home], kb_link_to(state, move->to));
        atomic_fetch_add(&state->route_changes, 1);
    }
    take_out_of(move, is_copied ? move->from : move->to);
    kb_settle_move(cache, move->from, move->to);
    atomic_store(&state->moving_from, 0);
    return is_copied;
}

static uint32_t homes_in(const kb_cache *cache, const kb_shard *shard) {
    uint32_t homes = 0;
    for (uint32_t home = 0; home <= cache->home_mask; home++) {
        homes += kb_route(cache, home) == shard;
    }
    return homes;
}

static bool move_home(home_move *move, uint32_t place, kb_departures *departed) {
    kb_cache *cache = move->cache;
    const uint64_t entries = atomic_load(&cache->summaries[move->from->number].entries);
    if (entries > (uint64_t)MOST_MOVED_ENTRIES * homes_in(cache, move->from) ||
        !kb_try_lock(cache, move->from)) {
        return false;
    }
    kb_begin_write_now(cache, move->from);
    while (place >= kb_shards_made(cache) && add_shard(cache, move->from)) {
    }
    bool has_moved = false;
    if (place < kb_shards_made(cache) && kb_try_lock(cache, move->to = kb_shard_at(cache, place))) {
        kb_begin_write_now(cache, move->to);
        kb_plan_shard(cache, move->from);
        kb_plan_shard(cache, move->to);
        has_moved = move_locked_home(move);
        if (!has_moved) {
            atomic_store(&cache->state->reviews_to_skip,
                         (uint32_t)(entries / ENTRIES_FOR_SKIPPED_REVIEW));
        }
        kb_add_departures(departed, kb_unlock_quietly(cache, move->to));
    }
    kb_add_departures(departed, kb_unlock_quietly(cache, move->from));
    return has_moved;
}

void kb_balance(kb_cache *cache) {
    kb_cache_state *state = cache->state;
    if (cache->is_closing || !kb_lock_control(cache, false)) {
        return;
    }
    kb_choose_shard_count(cache);
    const uint32_t mask = atomic_load(&state->shard_count) - 1;
    kb_departures departed = {0};
    uint64_t moved = 0;
    uint32_t home = 0;
    bool is_stuck = false;
    for (; home <= cache->home_mask && moved < ENTRIES_MOVED_AT_ONCE && !is_stuck; home++) {
        home_move move = {.cache = cache, .from = kb_route(cache, home), .home = home};
        is_stuck = move.from->number != (home & mask) && !move_home(&move, home & mask, &departed);
        /* What the listener has yet to hear of is not free, so another move would evict more. */
        moved += departed.first != NULL ? ENTRIES_MOVED_AT_ONCE : move.entries;
    }
    /* What is stuck waits for the next review. */
    atomic_store(&state->is_balancing, home <= cache->home_mask && !is_stuck);
    kb_unlock_control(cache);
    if (departed.first != NULL) {
        kb_deliver(cache, departed, kb_cache_time(cache), NULL);
    }
    kb_trim_heaps(cache, false);
}

static bool has_homes_out_of_place(const kb_cache *cache) {
    const uint32_t mask = atomic_load(&cache->state->shard_count) - 1;
    for (uint32_t home = 0; home <= cache->home_mask; home++) {
        if (kb_route(cache, home)->number != (home & mask)) {
            return true;
        }
    }
    return false;
}

void kb_review_shards(kb_cache *cache) {
    kb_cache_state *state = cache->state;
    if (atomic_load(&state->has_evicted) && atomic_load(&state->shard_count) <= cache->home_mask &&
        atomic_fetch_add(&state->quiet_reviews, 1) % QUIET_REVIEWS == QUIET_REVIEWS - 1) {
        /* An eviction sets it to 1 again. */
        atomic_store(&state->has_evicted, atomic_load(&state->has_evicted) == 1 ? 2 : 0);
    }
    const uint32_t to_skip = atomic_load(&state->reviews_to_skip);
    if (to_skip != 0) {
        atomic_store(&state->reviews_to_skip, to_skip - 1);
    } else if (kb_wants_other_shards(cache) || has_homes_out_of_place(cache)) {
        kb_balance(cache);
    }
}
