#include "cache/room.h"

#include "cache/balance.h"
#include "cache/readers.h"
#include "cache/shard.h"
#include "ttl/compaction.h"
#include "ttl/removal.h"
#include "ttl/room.h"

enum {
    STEPS_IN_HOLD = 32,
    /* With every entry gone, the room can still be in the hands of other calls: ones that are
     * copying a value, or running the listener, or about to put. They get so many naps. */
    MOST_NAPS = 1000,
    IDLE_TRIES = 8,           /* with no sign of such a call */
    FREE_PART_FOR_MOVES = 12, /* of the arena, past which blocks are moved for any run */
};

typedef struct room_donor {
    kb_shard *shard;
    bool may_evict;
} room_donor;

kb_request kb_request_for(kb_cache *cache, kb_shard *home, kb_key key) {
    return (kb_request){
        .cache = cache, .home = home, .key = key, .expiry_budget = KB_EXPIRY_BUDGET};
}

void kb_end_request(kb_request *request) {
    kb_close_reserve(request->cache, &request->reserve);
}

bool kb_lease_wanted(kb_request *request) {
    kb_shard *home = request->home;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota *quota = kb_quota_for(&home->store.table, resource);
        uint64_t missing = quota->wanted - kapasite_min(quota->wanted, quota->cap);
        if (missing != 0) {
            missing -= kb_draw(request->cache, home, &request->reserve, resource, missing);
        }
        if (missing != 0) {
            missing -= kb_lease(request->cache, home, resource, missing);
        }
        quota->wanted = 0;
        request->missing.of[resource] = missing;
    }
    return kb_is_nothing(request->missing) && home->store.table.memory.wanted_run == 0;
}

static uint64_t missing_resources(const kb_request *request) {
    uint64_t bits = 0;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        bits |= (uint64_t)(request->missing.of[resource] != 0) << resource;
    }
    return bits;
}

static room_donor choose_donor(const kb_request *request, int64_t now) {
    const kb_cache *cache = request->cache;
    kb_shard *home = request->home;
    const bool looks_for_dead = request->expiry_budget != 0;
    if (home != NULL && looks_for_dead && kb_tracker_is_behind(&home->store.tracker, now)) {
        return (room_donor){home, false};
    }
    const uint64_t wanted = missing_resources(request);
    const uint64_t own = home != NULL ? home->store.table.entries.used : 0;
    uint64_t most = own + own / 8;
    kb_shard *fullest = home != NULL ? home : kb_shard_at(cache, 0);
    for (uint32_t number = 0, count = kb_shards_made(cache); number < count; number++) {
        const kb_summary *summary = &cache->summaries[number];
        if (home != NULL && number == home->number) {
            continue;
        }
        if (looks_for_dead &&
            (atomic_load_explicit(&summary->due, memory_order_relaxed) <= now ||
             (atomic_load_explicit(&summary->has_spare, memory_order_relaxed) & wanted))) {
            return (room_donor){kb_shard_at(cache, number), false};
        }
        const uint64_t entries = atomic_load_explicit(&summary->entries, memory_order_relaxed);
        if (entries > most && kb_cache_evicts(cache)) {
            most = entries;
            fullest = kb_shard_at(cache, number);
        }
    }
    /* As the donor, home would compact before it evicts. */
    if (home != NULL && fullest != home && looks_for_dead && request->missing.of[KB_BYTES] != 0 &&
        kb_has_spare_slab(home)) {
        return (room_donor){home, false};
    }
    return (room_donor){fullest, true};
}

/* One step, in a shard that is being written. Returns the work spent: 0 if it has nothing to give.
 */
static uint64_t donate_once(kb_request *request, room_donor donor) {
    kb_ttl_store *store = &donor.shard->store;
    const bool is_home = donor.shard == request->home;
    if (!is_home && store->table.entries.used == 0 && kb_store_has_tables(store)) {
        kb_remove_all(store);
        return 1;
    }
    const uint64_t budget = request->expiry_budget;
    kb_room_search search =
        kb_room_search_for(donor.may_evict ? kb_most_lacking(request->missing) : KB_BYTES, budget);
    search.may_evict = donor.may_evict;
    const uint64_t held = store->table.entries.used;
    search.spared_key = request->key;
    if (is_home && request->key.bytes.data != NULL) {
        search.spared = kb_find_live(store, request->key);
    }
    const uint64_t spent =
        held != store->table.entries.used ? 1 : kb_make_some_room(store, &search);
    /* A look for dead entries or slack always costs something, so that looks come to an end. But a
     * cache that would otherwise refuse takes as long as the dead entries need. */
    if (kb_cache_evicts(request->cache) || spent == 0) {
        request->expiry_budget =
            search.expiry_budget - (!donor.may_evict && search.expiry_budget != 0);
    }
    if (spent == 0 && search.lacking == KB_BYTES) {
        donor.shard->barren_bytes = kb_vacant_bytes(donor.shard);
    }
    return spent;
}

/* Spills that wait for the listener are not free yet, and may be enough. */
static bool has_given_enough(const kb_request *request, kb_shard *shard) {
    bool is_enough = true;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        is_enough &= kb_spare_of(shard, resource) >= request->missing.of[resource];
    }
    return is_enough || shard->departed.first != NULL;
}

static bool has_wanted_spare(const kb_request *request, kb_shard *shard) {
    bool has_some = false;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        has_some |= request->missing.of[resource] != 0 && kb_spare_of(shard, resource) != 0;
    }
    return has_some;
}

/* Has a locked shard give up to `most_steps`. Returns the work spent. */
static uint64_t donate(kb_request *request, room_donor donor, uint64_t most_steps) {
    kb_shard *shard = donor.shard;
    if (request->home != NULL && has_wanted_spare(request, shard) &&
        has_given_enough(request, shard)) {
        return 1;
    }
    kb_begin_write_now(request->cache, shard);
    kb_memory *memory = &shard->store.table.memory;
    const uint64_t held = memory->bytes.used;
    /* No more than the difference that would have made another shard the donor. */
    const uint64_t most = kapasite_min(most_steps, 1 + shard->store.table.entries.used / 8);
    uint64_t total = 0;
    for (uint64_t spent; (spent = donate_once(request, donor)) != 0;) {
        total += spent;
        if (total >= most || has_given_enough(request, shard)) {
            break;
        }
    }
    if (memory->heap != NULL && memory->bytes.used < held) {
        kb_tidy_heap(&shard->store, held - memory->bytes.used);
    }
    return total == 0 && request->home != NULL && has_wanted_spare(request, shard) ? 1 : total;
}

/* A cache that refuses when full passes nothing straight on, so that it gains nothing while it is
 * over a lowered limit. */
static uint64_t visit(kb_request *request, room_donor donor) {
    kb_cache *cache = request->cache;
    if (!kb_try_lock(cache, donor.shard)) {
        request->has_met_busy_shard = true;
        return 0;
    }
    const uint64_t spent = donate(request, donor, STEPS_IN_HOLD);
    if (kb_cache_evicts(cache)) {
        kb_transfer_spare(cache, donor.shard, request->home);
    } else {
        kb_refund_spare(cache, donor.shard);
    }
    kb_add_departures(&request->home->departed, kb_unlock_quietly(cache, donor.shard));
    return spent;
}

static uint64_t ask(kb_request *request, room_donor donor) {
    if (donor.shard != request->home) {
        return visit(request, donor);
    }
    const uint64_t spent = donate_once(request, donor);
    if (!kb_cache_evicts(request->cache)) {
        kb_refund_spare(request->cache, request->home);
    }
    return spent;
}

/* Whether some shard has given something, or has been found to have no dead entries after all. */
static bool collect(kb_request *request) {
    kb_cache *cache = request->cache;
    const room_donor donor = choose_donor(request, request->home->store.now);
    request->has_met_busy_shard = false;
    if (ask(request, donor) != 0 || (!donor.may_evict && !request->has_met_busy_shard)) {
        return true;
    }
    if (request->has_met_busy_shard && kb_cache_evicts(cache)) {
        request->expiry_budget = 0; /* its own entries are better than waiting for that shard's */
    }
    /* In a cache that refuses, exact summaries have already shown that no other shard has more. */
    const bool others_could_give = kb_cache_evicts(cache) || request->has_met_busy_shard ||
                                   !kb_tracker_is_exact(&request->home->store.tracker);
    const uint32_t count = kb_shards_made(cache);
    for (uint32_t i = 0; i < (others_could_give ? count : 0); i++) {
        kb_shard *shard = kb_shard_at(cache, (request->home->number + i) % count);
        if (ask(request, (room_donor){shard, true}) != 0) {
            return true;
        }
    }
    return false;
}

typedef enum room_pause {
    FOR_OTHERS, /* the listener, and threads that wait for the lock */
    TO_YIELD,
    TO_NAP,
    TO_BALANCE,
    TO_REAP,
} room_pause;

/* What a large request has gathered would be lost to others meanwhile, and so would any room in a
 * cache that is over its limit. A request that waits for others gives them all it has. */
static bool pause_request(kb_request *request, room_pause reason) {
    kb_cache *cache = request->cache;
    const bool wants_reserve = reason == FOR_OTHERS && kb_cache_evicts(cache) &&
                               (request->reserve.is_open || request->steps >= STEPS_IN_HOLD ||
                                request->missing.of[KB_BYTES] >= KB_LARGE_SIZE / 2 ||
                                atomic_load(&cache->state->is_over_limit));
    const bool has_reserve = wants_reserve && kb_open_reserve(cache, &request->reserve);
    if (wants_reserve && !has_reserve) {
        return true; /* in a shared cache, which has no listener to run */
    }
    if (!has_reserve) {
        kb_close_reserve(cache, &request->reserve);
    }
    kb_leave_with(cache, request->home, has_reserve ? &request->reserve : NULL);
    bool has_helped = true;
    if (reason == TO_YIELD) {
        kapasite_thread_yield();
    } else if (reason == TO_NAP) {
        kapasite_thread_nap();
    } else if (reason == TO_BALANCE) {
        kb_balance(cache);
    } else if (reason == TO_REAP) {
        has_helped = kb_reap(cache, true);
    }
    request->home = kb_enter_home(cache, request->key.hash);
    return has_helped;
}

bool kb_reap_for(kb_request *request) {
    return request->cache->reap != NULL && pause_request(request, TO_REAP);
}

static bool is_room_in_other_hands(const kb_request *request) {
    kb_cache *cache = request->cache;
    bool is_so = request->has_met_busy_shard || kb_is_delivering(cache);
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        is_so |=
            atomic_load(&cache->state->reserved[resource]) > request->reserve.amounts.of[resource];
    }
    const kb_reader *own = kb_known_reader(cache);
    kb_reader_walk walk = kb_walk_readers(cache);
    for (const kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (size_t i = 0; i < KB_CELLS && reader != own; i++) {
            const uintptr_t cell = atomic_load(&reader->cells[i]);
            is_so |= cell != 0 && !(cell & KB_CELL_PIN);
        }
    }
    return is_so;
}

/* A listener would be waiting for the very call that runs it. */
static bool wait_for_other_calls(kb_request *request) {
    kb_cache *cache = request->cache;
    if ((!kb_cache_evicts(cache) && !request->has_met_busy_shard) || ++request->naps > MOST_NAPS ||
        kb_is_in_listener(cache)) {
        return false;
    }
    if (request->naps <= IDLE_TRIES) {
        return pause_request(request, TO_YIELD);
    }
    return is_room_in_other_hands(request) && pause_request(request, TO_NAP);
}

/* Evicting makes a hole faster than moving blocks does, but only among entries about as large as
 * the run. It must not leave much of the arena unused. */
static bool is_worth_moving(const kb_request *request, size_t run) {
    const kb_cache *cache = request->cache;
    const kb_table *table = &request->home->store.table;
    const uint64_t size = cache->config.max_bytes;
    const uint64_t mean = table->memory.bytes.used / (table->entries.used + 1);
    return run >= kapasite_min(2 * mean, size / FREE_PART_FOR_MOVES / 2) ||
           !kb_cache_evicts(cache) ||
           kb_leased(cache, KB_BYTES) < size - size / FREE_PART_FOR_MOVES;
}

/* The cap allows a block of `run` bytes, but the arena has no place for it. It keeps the lock. */
static bool seek_run(kb_request *request, size_t run) {
    kb_cache *cache = request->cache;
    const bool tries_moving = is_worth_moving(request, run);
    if (tries_moving && cache->sharing->clear_run(cache, request->home, run)) {
        return true;
    }
    /* Spare leases are no help here, so each round asks for more than is spare. */
    const uint64_t before = kb_spare_of(request->home, KB_BYTES);
    request->missing = (kb_amounts){.of[KB_BYTES] = run};
    bool has_freed = false;
    do {
        if (!collect(request)) {
            return has_freed ||
                   (!tries_moving && cache->sharing->clear_run(cache, request->home, run));
        }
        has_freed = true;
    } while (tries_moving && kb_cache_evicts(cache) &&
             kb_spare_of(request->home, KB_BYTES) < before + run / 4);
    return true;
}

bool kb_make_run(kb_cache *cache, kb_shard *home, size_t size) {
    kb_request request = kb_request_for(cache, home, (kb_key){0});
    kb_begin_write_now(cache, home);
    return seek_run(&request, size);
}

/* Before a cache first evicts, it makes sure that it has entries enough for its shards. */
static bool should_balance_first(const kb_cache *cache) {
    _Atomic uint32_t *has_evicted = &cache->state->has_evicted;
    if (atomic_load_explicit(has_evicted, memory_order_relaxed) == 1 || !kb_cache_evicts(cache)) {
        return false;
    }
    atomic_store(has_evicted, 1);
    return kb_wants_other_shards(cache);
}

bool kb_seek_room(kb_request *request) {
    kb_cache *cache = request->cache;
    kb_memory *memory = &request->home->store.table.memory;
    const size_t run = kb_is_nothing(request->missing) ? memory->wanted_run : 0;
    memory->wanted_run = 0;
    if (should_balance_first(cache)) {
        return pause_request(request, TO_BALANCE);
    }
    if (!(run != 0 ? seek_run(request, run) : collect(request))) {
        return (request->naps % IDLE_TRIES == 0 && kb_reap_for(request)) ||
               wait_for_other_calls(request);
    }
    const bool awaits_listener =
        request->home->departed.first != NULL && request->missing.of[KB_BYTES] != 0;
    if ((++request->steps % STEPS_IN_HOLD == 0 && run == 0) || awaits_listener) {
        pause_request(request, FOR_OTHERS);
    }
    return true;
}

/* A stopped process may have a shard's lock, and it is then passed over. */
static uint64_t shed_from(kb_request *request, room_donor donor, uint64_t budget) {
    kb_cache *cache = request->cache;
    if (!kb_is_shared(cache)) {
        kb_lock(cache, donor.shard);
    } else if (!kb_try_lock(cache, donor.shard)) {
        request->has_met_busy_shard = true;
        return 0;
    }
    kb_memory *memory = &donor.shard->store.table.memory;
    memory->may_overdraw = request->missing.of[KB_BYTES] != 0;
    const uint64_t spent = donate(request, donor, kapasite_min(budget, STEPS_IN_HOLD));
    memory->may_overdraw = false;
    kb_refund_spare(cache, donor.shard);
    kb_leave_shard(cache, donor.shard);
    return spent;
}

static uint64_t shed_some(kb_request *request, uint64_t budget) {
    kb_cache *cache = request->cache;
    const room_donor donor = choose_donor(request, kb_cache_time(cache));
    request->has_met_busy_shard = false;
    uint64_t spent = shed_from(request, donor, budget);
    if (!donor.may_evict && !request->has_met_busy_shard) {
        return kapasite_max(spent, 1); /* its summary is now up to date */
    }
    for (uint32_t number = 0; spent == 0 && number < kb_shards_made(cache); number++) {
        spent = shed_from(request, (room_donor){kb_shard_at(cache, number), true}, budget);
    }
    return spent;
}

/* The flag goes down before the excess is looked at again, so it cannot undo that of limits that
 * have just been lowered further. */
static void stop_shedding(kb_cache *cache, bool has_more_to_give) {
    atomic_store(&cache->state->is_over_limit, false);
    if (has_more_to_give && !kb_is_nothing(kb_excess(cache))) {
        atomic_store(&cache->state->is_over_limit, true);
    }
}

bool kb_shed_excess(kb_cache *cache, uint64_t *budget) {
    kb_request request = kb_request_for(cache, NULL, (kb_key){0});
    request.expiry_budget = *budget;
    while (atomic_load(&cache->state->is_over_limit)) {
        /* Fewer shards need less memory for themselves, which then need not come out of entries. */
        kb_review_shards(cache);
        request.missing = kb_excess(cache);
        if (kb_is_nothing(request.missing)) {
            stop_shedding(cache, true);
            continue;
        }
        if (*budget == 0) {
            return false;
        }
        const uint64_t spent = shed_some(&request, *budget);
        *budget -= kapasite_min(*budget, spent);
        if (spent == 0 && request.has_met_busy_shard) {
            return false;
        }
        if (spent == 0) {
            stop_shedding(cache, false);
        }
    }
    return true;
}
