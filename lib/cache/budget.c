#include "cache/budget.h"

#include "ttl/room.h"

enum {
    LEASE_TRIES = 8,
    MOST_BYTES_AHEAD = 16 << 10, /* since the peak counts what is leased */
};

static bool is_metered(const kb_cache *cache, kb_resource resource) {
    return atomic_load_explicit(&cache->state->metered, memory_order_relaxed) >> resource & 1;
}

uint64_t kb_leased(const kb_cache *cache, kb_resource resource) {
    const kb_cache_state *state = cache->state;
    for (;;) {
        const uint32_t transfers = atomic_load(&state->transfers);
        uint64_t sum = atomic_load(&state->reserved[resource]);
        sum += resource == KB_BYTES ? atomic_load(&state->fixed_bytes) : 0;
        for (uint32_t number = kb_shards_made(cache); number-- > 0;) {
            sum = kapasite_add_saturating(sum,
                                          atomic_load(&cache->summaries[number].leased[resource]));
        }
        if (atomic_load(&state->transfers) == transfers) {
            return sum;
        }
    }
}

kb_amounts kb_excess(const kb_cache *cache) {
    kb_amounts excess;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const uint64_t leased = kb_leased(cache, resource);
        excess.of[resource] = leased - kapasite_min(leased, kb_limit_on(cache, resource));
    }
    return excess;
}

static void set_cap(const kb_cache *cache, kb_shard *shard, kb_resource resource, uint64_t cap) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard));
    kb_quota_for(&shard->store.table, resource)->cap = cap;
    atomic_store(&cache->summaries[shard->number].leased[resource], cap);
}

/* The share of a limit that a shard may leave unused even when the cache is full. */
static uint64_t tolerance_of(const kb_cache *cache, kb_shard *shard, kb_resource resource) {
    const uint64_t share = kb_quota_for(&shard->store.table, resource)->limit;
    const bool is_exact = resource == KB_ENTRIES || share == KB_NO_LIMIT ||
                          !kb_cache_evicts(cache) || atomic_load(&cache->state->shard_count) == 1;
    return is_exact ? 0 : share / 256;
}

static void note_peak(const kb_cache *cache, uint64_t bytes) {
    uint64_t peak = atomic_load(&cache->state->peak_bytes);
    while (peak < bytes && !atomic_compare_exchange_weak(&cache->state->peak_bytes, &peak, bytes)) {
    }
}

static void set_slack(const kb_cache *cache, kb_shard *shard, kb_resource resource,
                      uint64_t ahead) {
    kb_figure *has_spare = &cache->summaries[shard->number].has_spare;
    const uint64_t tolerance = tolerance_of(cache, shard, resource);
    const uint64_t bits = atomic_load_explicit(has_spare, memory_order_relaxed);
    const bool counts = 2 * ahead > tolerance;
    const uint64_t new_bits = (bits & ~(UINT64_C(1) << resource)) | (uint64_t)counts << resource;
    shard->slack.of[resource] = kapasite_max(2 * ahead, tolerance);
    if (new_bits != bits) {
        atomic_store(has_spare, new_bits);
    }
}

uint64_t kb_lease(const kb_cache *cache, kb_shard *shard, kb_resource resource, uint64_t wanted) {
    const uint64_t cap = kb_quota_for(&shard->store.table, resource)->cap;
    for (int tries = 0; tries < LEASE_TRIES; tries++) {
        const uint64_t limit = kb_limit_on(cache, resource);
        /* A cap of KB_NO_LIMIT would say that the shard has yet to be metered. */
        const uint64_t most = kapasite_min(limit, KB_NO_LIMIT - 1);
        const uint64_t left = most - kapasite_min(most, kb_leased(cache, resource));
        const uint64_t granted = kapasite_min(wanted, left);
        if (granted == 0) {
            return 0;
        }
        uint64_t ahead = (left - granted) / (UINT64_C(8) * atomic_load(&cache->state->shard_count));
        ahead = kapasite_min(ahead, resource == KB_BYTES ? MOST_BYTES_AHEAD : cap / 16 + granted);
        set_slack(cache, shard, resource, ahead);
        set_cap(cache, shard, resource, cap + granted + ahead);
        const uint64_t leased = kb_leased(cache, resource);
        if (leased <= kb_limit_on(cache, resource)) {
            if (resource == KB_BYTES) {
                note_peak(cache, leased);
            }
            return granted;
        }
        set_cap(cache, shard, resource, cap);
        KAPASITE_RELAX();
    }
    return 0;
}

/* A fork from the listener leaves the child nothing reserved. */
static void empty_after_fork(const kb_cache *cache, kb_reserve *reserve) {
    if (reserve->forks != cache->forks) {
        reserve->amounts = (kb_amounts){0};
        reserve->forks = cache->forks;
    }
}

bool kb_open_reserve(const kb_cache *cache, kb_reserve *reserve) {
    uint32_t no_one = 0;
    if (!reserve->is_open) {
        reserve->is_open =
            !kb_is_shared(cache) ||
            atomic_compare_exchange_strong(&cache->state->reserver, &no_one, cache->member);
    }
    return reserve->is_open;
}

void kb_close_reserve(const kb_cache *cache, kb_reserve *reserve) {
    if (!reserve->is_open) {
        return;
    }
    empty_after_fork(cache, reserve);
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        atomic_fetch_sub(&cache->state->reserved[resource], reserve->amounts.of[resource]);
    }
    atomic_store(&cache->state->reserver, 0);
    *reserve = (kb_reserve){0};
}

uint64_t kb_draw(const kb_cache *cache, kb_shard *shard, kb_reserve *reserve, kb_resource resource,
                 uint64_t wanted) {
    empty_after_fork(cache, reserve);
    const uint64_t drawn = kapasite_min(wanted, reserve->amounts.of[resource]);
    if (drawn != 0) {
        set_cap(cache, shard, resource, kb_quota_for(&shard->store.table, resource)->cap + drawn);
        atomic_fetch_add(&cache->state->transfers, 1);
        atomic_fetch_sub(&cache->state->reserved[resource], drawn);
        reserve->amounts.of[resource] -= drawn;
    }
    return drawn;
}

void kb_overdraw(const kb_cache *cache, kb_shard *shard, uint64_t bytes) {
    set_cap(cache, shard, KB_BYTES, shard->store.table.memory.bytes.cap + bytes);
    note_peak(cache, kb_leased(cache, KB_BYTES));
}

void kb_fix_spare_bytes(const kb_cache *cache, kb_shard *shard, uint64_t bytes) {
    KAPASITE_ASSERT(kb_spare_of(shard, KB_BYTES) >= bytes);
    atomic_fetch_add(&cache->state->fixed_bytes, bytes);
    atomic_fetch_add(&cache->state->transfers, 1);
    set_cap(cache, shard, KB_BYTES, shard->store.table.memory.bytes.cap - bytes);
}

/* A shard that has yet to be metered has no cap, and so nothing to spare. */
static uint64_t leased_spare(kb_shard *shard, kb_resource resource) {
    return kb_quota_for(&shard->store.table, resource)->cap != KB_NO_LIMIT
               ? kb_spare_of(shard, resource)
               : 0;
}

static void give_up_spare(const kb_cache *cache, kb_shard *shard, kb_resource resource) {
    if (leased_spare(shard, resource) != 0) {
        set_cap(cache, shard, resource, kb_quota_for(&shard->store.table, resource)->used);
    }
    set_slack(cache, shard, resource, 0);
}

void kb_transfer_spare(const kb_cache *cache, kb_shard *from, kb_shard *to) {
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const uint64_t spare = leased_spare(from, resource);
        const uint64_t cap = kb_quota_for(&to->store.table, resource)->cap;
        if (spare != 0 && cap != KB_NO_LIMIT) {
            set_cap(cache, to, resource, cap + spare);
            atomic_fetch_add(&cache->state->transfers, 1);
        }
        give_up_spare(cache, from, resource);
    }
}

void kb_reserve_spare(const kb_cache *cache, kb_shard *from, kb_reserve *reserve) {
    KAPASITE_ASSERT(reserve->is_open);
    empty_after_fork(cache, reserve);
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const uint64_t spare = leased_spare(from, resource);
        if (spare != 0) {
            atomic_fetch_add(&cache->state->reserved[resource], spare);
            atomic_fetch_add(&cache->state->transfers, 1);
            reserve->amounts.of[resource] += spare;
        }
        give_up_spare(cache, from, resource);
    }
}

void kb_refund_spare(const kb_cache *cache, kb_shard *from) {
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        give_up_spare(cache, from, resource);
    }
}

bool kb_has_spare_slab(kb_shard *shard) {
    const uint64_t vacant = kb_vacant_bytes(shard);
    if (vacant < shard->barren_bytes) {
        shard->barren_bytes = vacant;
    }
    return vacant - shard->barren_bytes > shard->store.table.slabs.max_slab_size;
}

static bool has_slack(kb_shard *shard) {
    const bool has_spare_slab = kb_has_spare_slab(shard);
    return shard->store.table.entries.used == 0 ? kb_store_has_tables(&shard->store)
                                                : has_spare_slab;
}

/* It writes only what has changed, since the summaries share cache lines. */
static void post_summary(const kb_cache *cache, kb_shard *shard) {
    kb_summary *summary = &cache->summaries[shard->number];
    const int64_t due = has_slack(shard) ? KB_HAS_SLACK : shard->store.tracker.quiet_until;
    if (due != atomic_load_explicit(&summary->due, memory_order_relaxed)) {
        atomic_store_explicit(&summary->due, due, memory_order_relaxed);
    }
    const uint64_t held = shard->store.table.entries.used;
    const uint64_t posted = atomic_load_explicit(&summary->entries, memory_order_relaxed);
    if ((held > posted ? held - posted : posted - held) > held / 32) {
        atomic_store_explicit(&summary->entries, held, memory_order_relaxed);
    }
}

KAPASITE_INLINE_CALLEES void kb_settle(const kb_cache *cache, kb_shard *shard) {
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const kb_quota *quota = kb_quota_for(&shard->store.table, resource);
        /* A quota that has passed its cap shows as a huge spare. */
        if (is_metered(cache, resource) && quota->cap - quota->used > shard->slack.of[resource]) {
            const bool keeps_some = quota->cap != KB_NO_LIMIT && quota->cap > quota->used;
            set_cap(cache, shard, resource,
                    quota->used + (keeps_some ? shard->slack.of[resource] / 2 : 0));
        }
    }
    post_summary(cache, shard);
}

void kb_settle_move(const kb_cache *cache, kb_shard *from, kb_shard *to) {
    kb_settle(cache, to);
    atomic_fetch_add(&cache->state->transfers, 1);
    kb_settle(cache, from);
}

void kb_plan_shard(const kb_cache *cache, kb_shard *shard) {
    kb_amounts share;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const uint64_t limit = kb_limit_on(cache, resource);
        const uint32_t shards = atomic_load(&cache->state->shard_count);
        share.of[resource] = limit == KB_NO_LIMIT ? limit : (limit - 1) / shards + 1;
    }
    kb_set_limits(&shard->store, share);
    kb_refund_spare(cache, shard);
}

void kb_reset_lease(const kb_cache *cache, kb_shard *shard) {
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota *quota = kb_quota_for(&shard->store.table, resource);
        quota->wanted = 0;
        if (is_metered(cache, resource)) {
            set_cap(cache, shard, resource, quota->used);
        } else {
            quota->cap = KB_NO_LIMIT;
            atomic_store(&cache->summaries[shard->number].leased[resource], 0);
        }
    }
    shard->barren_bytes = shard->store.table.memory.wanted_run = 0;
    shard->store.table.memory.may_overdraw = false;
    kb_plan_shard(cache, shard);
}
