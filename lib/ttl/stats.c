#include "ttl/stats.h"

kb_ttl_stats kb_stats(const kb_ttl_store *store) {
    const kb_tally *exits = store->exits;
    return (kb_ttl_stats){
        .held_entries = store->entries,
        .held_bytes = store->charged,
        .allocated_bytes = store->memory.taken,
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
        .sweep_examined = store->sweep_examined,
        .sweep_rounds = store->sweep_rounds,
        .compaction_work = store->compaction_work,
    };
}

kapasite_status kb_ttl_store_stats(const kb_ttl_store *store, kb_ttl_stats *out, size_t out_size) {
    if (store == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    const kb_ttl_stats stats = kb_stats(store);
    kapasite_struct_out(out, out_size, &stats, sizeof stats);
    return KAPASITE_OK;
}

/* Under the listener, dead entries may have left the wheel and still be held. */
static bool surely_none_dead(const kb_ttl_store *store, int64_t time) {
    return store->policy == &kb_ordered_policy && store->state != KB_LISTENING &&
           !kb_wheel_may_be_due(&store->wheel, time);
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
    census.live_entries = store->entries - census.dead_entries;
    census.live_bytes = store->charged - census.dead_bytes;
    return census;
}

kapasite_status kb_ttl_store_census(const kb_ttl_store *store, int64_t ahead, kb_ttl_census *out,
                                    size_t out_size) {
    const bool valid = ahead >= 0 && kapasite_output_ok(out, out_size);
    const kapasite_status status = valid ? kb_enter_to_read(store) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_ttl_census census = kb_census(store, ahead);
    kapasite_struct_out(out, out_size, &census, sizeof census);
    return kb_leave_reading(store, KAPASITE_OK);
}
