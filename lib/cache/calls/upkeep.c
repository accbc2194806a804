/* The sweep, and a cache's figures. Both go round the shards. */
#include "cache/balance.h"
#include "cache/loads.h"
#include "cache/room.h"
#include "cache/shard.h"
#include "core/structs.h"
#include "ttl/room.h"

enum {
    SWEPT_IN_HOLD = 256
};

/* For a look that changes no entry, and so lets readers go on. */
static kb_shard *lock_to_look(const kb_cache *cache, uint32_t number) {
    kb_shard *shard = kb_shard_at(cache, number);
    kb_lock(kapasite_without_const(cache), shard);
    return shard;
}

/* A shard that has had its turn in this round gets another only for work that is due, or a policy
 * that samples would never finish on a small budget. */
static kapasite_status sweep_briefly(kb_cache *cache, uint32_t number, bool has_had_turn,
                                     uint64_t *budget) {
    kb_shard *shard = kb_enter_shard(cache, number);
    kb_ttl_store *store = &shard->store;
    kb_forget_writes(cache, shard);
    kb_expire_notes(cache, shard);
    const bool is_due = kb_next_sweep(store) <= store->now;
    kapasite_status status = is_due ? KAPASITE_AGAIN : KAPASITE_OK;
    if (*budget != 0 && (is_due || !has_had_turn)) {
        const uint64_t share = kapasite_min(*budget, SWEPT_IN_HOLD);
        uint64_t left = share;
        status = kb_sweep(store, &left);
        *budget -= share - left;
    }
    kb_leave_shard(cache, shard);
    return status;
}

/* It starts from where the last one ran out of budget. */
static kapasite_status sweep_shards(kb_cache *cache, uint64_t budget) {
    _Atomic uint32_t *cursor = &cache->state->sweep_cursor;
    const uint32_t count = kb_shards_made(cache), first = atomic_load(cursor) % count;
    for (uint32_t turn = first; turn < first + count; turn++) {
        while (sweep_briefly(cache, turn % count, turn >= count, &budget) != KAPASITE_OK) {
            if (budget == 0) {
                atomic_store(cursor, turn % count);
                return KAPASITE_AGAIN;
            }
        }
    }
    atomic_store(cursor, 0);
    return KAPASITE_OK;
}

kapasite_status kb_cache_sweep(kb_cache *cache, uint64_t budget) {
    if (cache == NULL || budget == 0) {
        return KAPASITE_ERR_INVALID;
    }
    kb_reap(cache, false);
    const kapasite_status status =
        kb_shed_excess(cache, &budget) ? sweep_shards(cache, budget) : KAPASITE_AGAIN;
    kb_review_shards(cache);
    kb_trim_heaps(cache, true);
    return status;
}

kapasite_status kb_cache_next_sweep(const kb_cache *cache, int64_t *when) {
    if (cache == NULL || when == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    const int64_t now = kb_cache_time(cache);
    *when = atomic_load(&cache->state->is_over_limit) ? now : KB_TTL_FOREVER;
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        kb_shard *shard = lock_to_look(cache, number);
        kb_advance_time(&shard->store, now);
        const int64_t due = kb_next_sweep(&shard->store);
        kb_unlock(cache, shard);
        *when = due < *when ? due : *when;
    }
    return KAPASITE_OK;
}

/* Each of the structs of figures is an 8-byte header and then counts. */
static void add_counts(void *total, const void *part, size_t size) {
    for (size_t at = sizeof(uint64_t); at < size; at += sizeof(uint64_t)) {
        unsigned char *field = (unsigned char *)total + at;
        const uint64_t sum = kapasite_add_saturating(
            kb_load_word(field), kb_load_word((const unsigned char *)part + at));
        memcpy(field, &sum, sizeof sum);
    }
}

/* Zeroes `total`, and has `add` add each locked shard to it. If a home moves it starts over. */
static void add_up_shards(const kb_cache *cache, void *total, size_t size,
                          void (*add)(void *total, kb_shard *shard, const void *context),
                          const void *context) {
    uint32_t route_changes = 0;
    do {
        route_changes = atomic_load(&cache->state->route_changes);
        memset(total, 0, size);
        for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
            kb_shard *shard = lock_to_look(cache, number);
            add(total, shard, context);
            kb_unlock(cache, shard);
        }
    } while (atomic_load(&cache->state->route_changes) != route_changes);
}

static void add_stats(void *sum, kb_shard *shard, const void *unused) {
    (void)unused;
    kb_ttl_stats *total = sum;
    const kb_ttl_stats before = *total, part = kb_stats(&shard->store);
    add_counts(total, &part, sizeof part);
    total->puts += shard->overwrites;
    total->replaced += shard->overwrites;
    total->access_lag_max = kapasite_max(before.access_lag_max, part.access_lag_max);
    total->sweep_lag_max = kapasite_max(before.sweep_lag_max, part.sweep_lag_max);
    total->limit_lag_max = kapasite_max(before.limit_lag_max, part.limit_lag_max);
}

/* The shards' own counts of gets are only what eviction has been told. */
static void count_gets(const kb_cache *cache, kb_ttl_stats *total) {
    total->hits = atomic_load(&cache->state->stray_hits);
    total->misses = atomic_load(&cache->state->stray_misses);
    kb_reader_walk walk = kb_walk_readers(cache);
    for (const kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        total->hits += atomic_load_explicit(&reader->hits, memory_order_relaxed);
        total->misses += atomic_load_explicit(&reader->misses, memory_order_relaxed);
    }
}

/* Room that moves between shards while they are counted could be counted twice, and so seem to
 * pass a limit. */
static void hold_to_limit(const kb_cache *cache, kb_resource resource, uint64_t *figure) {
    const uint64_t limit = kb_limit_on(cache, resource);
    const bool may_be_over = !kb_cache_evicts(cache) || atomic_load(&cache->state->is_over_limit) ||
                             kb_pinned_bytes(cache) != 0;
    if (*figure > limit) {
        *figure = kapasite_min(*figure, may_be_over ? kb_leased(cache, resource) : limit);
    }
}

kapasite_status kb_cache_stats(const kb_cache *cache, kb_ttl_stats *out, size_t out_size) {
    if (cache == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_ttl_stats total;
    add_up_shards(cache, &total, sizeof total, add_stats, NULL);
    count_gets(cache, &total);
    total.allocated_bytes += atomic_load(&cache->state->fixed_bytes);
    hold_to_limit(cache, KB_ENTRIES, &total.held_entries);
    hold_to_limit(cache, KB_BYTES, &total.allocated_bytes);
    hold_to_limit(cache, KB_CHARGED, &total.held_bytes);
    total.peak_allocated_bytes =
        kapasite_max(atomic_load(&cache->state->peak_bytes), total.allocated_bytes);
    kapasite_struct_out(out, out_size, &total, sizeof total);
    return KAPASITE_OK;
}

typedef struct census_time {
    int64_t now, ahead;
} census_time;

static void add_census(void *total, kb_shard *shard, const void *context) {
    const census_time *time = context;
    kb_advance_time(&shard->store, time->now);
    const kb_ttl_census part = kb_census(&shard->store, time->ahead);
    add_counts(total, &part, sizeof part);
}

kapasite_status kb_cache_census(const kb_cache *cache, int64_t ahead, kb_ttl_census *out,
                                size_t out_size) {
    if (cache == NULL || ahead < 0 || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_ttl_census total;
    add_up_shards(cache, &total, sizeof total, add_census,
                  &(census_time){kb_cache_time(cache), ahead});
    kapasite_struct_out(out, out_size, &total, sizeof total);
    return KAPASITE_OK;
}

static void add_loads(void *total, kb_shard *shard, const void *unused) {
    (void)unused;
    add_counts(total, &shard->loads, sizeof shard->loads);
}

kapasite_status kb_cache_fetch_stats(const kb_cache *cache, kb_fetch_stats *out, size_t out_size) {
    if (cache == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_reap(kapasite_without_const(cache), true);
    kb_fetch_stats total;
    add_up_shards(cache, &total, sizeof total, add_loads, NULL);
    total.pinned_bytes = kb_pinned_bytes(cache);
    kapasite_struct_out(out, out_size, &total, sizeof total);
    return KAPASITE_OK;
}
