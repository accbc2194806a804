/* A cache's figures: its shards', added up. */
#include "cache/lease.h"
#include "ttl/stats.h"

/* Each of these structs is an 8-byte header and then counts. */
static void add_counts(void *total, const void *part, size_t size) {
    for (size_t at = sizeof(uint64_t); at < size; at += sizeof(uint64_t)) {
        unsigned char *field = (unsigned char *)total + at;
        const uint64_t sum = kapasite_add_saturating(
            kb_load_word(field), kb_load_word((const unsigned char *)part + at));
        memcpy(field, &sum, sizeof sum);
    }
}

static void add_stats(kb_ttl_stats *total, const kb_ttl_stats *part) {
    const kb_ttl_stats before = *total;
    add_counts(total, part, sizeof *part);
    total->access_lag_max = kapasite_max(before.access_lag_max, part->access_lag_max);
    total->sweep_lag_max = kapasite_max(before.sweep_lag_max, part->sweep_lag_max);
    total->limit_lag_max = kapasite_max(before.limit_lag_max, part->limit_lag_max);
}

static void lower_to(uint64_t *figure, const _Atomic uint64_t *ceiling) {
    *figure = kapasite_min(*figure, atomic_load(ceiling));
}

/* Room that moves between shards while they are counted could be counted twice, and so seem to
 * pass a limit. The budget counts it once. */
static void hold_to_budget(const kb_cache *cache, kb_ttl_stats *total) {
    lower_to(&total->allocated_bytes, &cache->leased[KB_BYTES]);
    if (kb_limit_on(cache, KB_ENTRIES) != KB_NO_LIMIT) {
        lower_to(&total->held_entries, &cache->leased[KB_ENTRIES]);
    }
    if (kb_limit_on(cache, KB_CHARGED) != KB_NO_LIMIT) {
        lower_to(&total->held_bytes, &cache->leased[KB_CHARGED]);
    }
    total->peak_allocated_bytes =
        kapasite_max(atomic_load(&cache->peak_bytes), total->allocated_bytes);
}

kapasite_status kb_cache_stats(const kb_cache *cache, kb_ttl_stats *out, size_t out_size) {
    if (cache == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_ttl_stats total = {.allocated_bytes = kb_bytes_beside_stores(cache)};
    for (uint32_t i = 0; i < kb_shard_count(cache); i++) {
        kb_shard *shard = kb_shard_at(cache, i);
        kapasite_lock_take(&shard->lock);
        const kb_ttl_stats part = kb_stats(&shard->store);
        kapasite_lock_release(&shard->lock);
        add_stats(&total, &part);
    }
    hold_to_budget(cache, &total);
    kapasite_struct_out(out, out_size, &total, sizeof total);
    return KAPASITE_OK;
}

kapasite_status kb_cache_census(const kb_cache *cache, int64_t ahead, kb_ttl_census *out,
                                size_t out_size) {
    if (cache == NULL || ahead < 0 || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_ttl_census total = {0};
    for (uint32_t i = 0; i < kb_shard_count(cache); i++) {
        kb_shard *shard = kb_shard_at(cache, i);
        const kb_ttl_census part = kb_census(kb_shard_enter(shard), ahead);
        kapasite_lock_release(&shard->lock);
        add_counts(&total, &part, sizeof part);
    }
    kapasite_struct_out(out, out_size, &total, sizeof total);
    return KAPASITE_OK;
}

kapasite_status kb_cache_fetch_stats(const kb_cache *cache, kb_fetch_stats *out, size_t out_size) {
    if (cache == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_fetch_stats total = {.pinned_bytes = atomic_load(&cache->pinned_bytes)};
    for (uint32_t i = 0; i < kb_shard_count(cache); i++) {
        kb_shard *shard = kb_shard_at(cache, i);
        kapasite_lock_take(&shard->lock);
        add_counts(&total, &shard->loads.stats, sizeof total);
        kapasite_lock_release(&shard->lock);
    }
    kapasite_struct_out(out, out_size, &total, sizeof total);
    return KAPASITE_OK;
}
