#include "ttl/stats.h"

kb_ttl_stats kb_stats(const kb_ttl_store *store) {
    const kb_tally *exits = store->exits;
    return (kb_ttl_stats){
        .held_entries = store->entries.used,
        .held_bytes = store->charged.used,
        .allocated_bytes = store->memory.bytes.used,
        .peak_allocated_bytes = store->memory.peak,
        .hits = store->hits,
        .misses = store->misses,
        .puts = store->puts,
        .refused = store->refused,
        .replaced = exits[KB_EXIT_REPLACED].count,
        .removed = exits[KB_EXIT_REMOVED].count,
        .evicted = exits[KB_EXIT_EVICTED].count,
        .cleared = exits[KB_EXIT_CLEARED].count,
        .expired_on_access = exits[KB_EXIT_EXPIRED_ON_ACCESS].count,
        .access_lag_sum = exits[KB_EXIT_EXPIRED_ON_ACCESS].lag_sum,
        .access_lag_max = exits[KB_EXIT_EXPIRED_ON_ACCESS].lag_max,
        .expired_by_sweep = exits[KB_EXIT_EXPIRED_BY_SWEEP].count,
        .sweep_lag_sum = exits[KB_EXIT_EXPIRED_BY_SWEEP].lag_sum,
        .sweep_lag_max = exits[KB_EXIT_EXPIRED_BY_SWEEP].lag_max,
        .expired_at_limit = exits[KB_EXIT_EXPIRED_AT_LIMIT].count,
        .limit_lag_sum = exits[KB_EXIT_EXPIRED_AT_LIMIT].lag_sum,
        .limit_lag_max = exits[KB_EXIT_EXPIRED_AT_LIMIT].lag_max,
        .sweep_examined = store->tracker.examined,
        .sweep_rounds = store->tracker.rounds,
        .compaction_work = store->compaction_work,
        .avoidable_misses = store->eviction.avoidable_misses,
    };
}

/* Under the listener, dead entries may have left the wheel and still be held. */
static bool surely_none_dead(const kb_ttl_store *store, int64_t time) {
    return kb_tracker_is_exact(&store->tracker) && store->state != KB_LISTENING &&
           !kb_tracker_is_behind(&store->tracker, time);
}

kb_ttl_census kb_census(const kb_ttl_store *store, int64_t ahead) {
    const int64_t later = kb_time_after(store->now, ahead);
    const int64_t time = later < KB_LAST_TICK ? later : KB_LAST_TICK;
    kb_ttl_census census = {0};
    if (!surely_none_dead(store, time)) {
        kb_slab_cursor cursor = {0};
        for (kb_slot entry; (entry = kb_slabs_walk(&store->slabs, &cursor)).record != NULL;) {
            const uint64_t dead = entry.record->deadline <= time;
            census.dead_entries += dead;
            census.dead_bytes += dead * kb_charge_of(store, entry.record);
        }
    }
    census.live_entries = store->entries.used - census.dead_entries;
    census.live_bytes = store->charged.used - census.dead_bytes;
    return census;
}
