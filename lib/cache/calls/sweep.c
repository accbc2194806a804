/* The sweep, which goes round the shards from where the last one ran out of budget. */
#include "ttl/sweep.h"
#include "cache/departures.h"
#include "cache/storing.h"

enum {
    SWEPT_IN_HOLD = 256
};

/* A shard that has had its turn in this round gets another only for work that is due, or a policy
 * that samples would never finish on a small budget. */
static kapasite_status sweep_briefly(kb_shard *shard, bool has_had_turn, uint64_t *budget) {
    kb_ttl_store *store = kb_shard_enter_after_others(shard);
    kb_loads_expire(&shard->loads, store->now);
    const bool is_due = kb_next_sweep(store) <= store->now;
    if (*budget == 0 || (has_had_turn && !is_due)) {
        return kb_shard_leave(shard, is_due ? KAPASITE_AGAIN : KAPASITE_OK);
    }
    const uint64_t share = kapasite_min(*budget, SWEPT_IN_HOLD);
    uint64_t left = share;
    const kapasite_status status = kb_sweep(store, &left);
    *budget -= share - left;
    return kb_shard_leave(shard, status);
}

kapasite_status kb_cache_sweep(kb_cache *cache, uint64_t budget) {
    if (cache == NULL || budget == 0) {
        return KAPASITE_ERR_INVALID;
    }
    if (!kb_shed_excess(cache, &budget)) {
        return KAPASITE_AGAIN;
    }
    const uint32_t first = atomic_load(&cache->sweep_cursor);
    for (uint32_t number = first; number < first + kb_shard_count(cache); number++) {
        kb_shard *shard = kb_shard_at(cache, number);
        while (sweep_briefly(shard, number > cache->shard_mask, &budget) != KAPASITE_OK) {
            if (budget == 0) {
                atomic_store(&cache->sweep_cursor, number & cache->shard_mask);
                return KAPASITE_AGAIN;
            }
        }
    }
    atomic_store(&cache->sweep_cursor, 0);
    return KAPASITE_OK;
}

kapasite_status kb_cache_next_sweep(const kb_cache *cache, int64_t *when) {
    if (cache == NULL || when == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *when = atomic_load(&cache->is_over_limit) ? kb_cache_time(cache) : KB_TTL_FOREVER;
    for (uint32_t i = 0; i < kb_shard_count(cache); i++) {
        kb_shard *shard = kb_shard_at(cache, i);
        const int64_t due = kb_next_sweep(kb_shard_enter(shard));
        kapasite_lock_release(&shard->lock);
        *when = due < *when ? due : *when;
    }
    return KAPASITE_OK;
}
