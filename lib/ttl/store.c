#include "ttl/store.h"

bool kb_choose_secret(const kb_ttl_config *config, kb_secret *secret) {
    if (config->flags & KB_TTL_FIXED_HASH) {
        *secret = kb_secret_from_seed(config->hash_seed);
        return true;
    }
    return kapasite_os_entropy(secret->bytes, sizeof secret->bytes);
}

kb_clock_kind kb_clock_of(const kb_ttl_config *config) {
    if (config->flags & KB_TTL_MANUAL_CLOCK) {
        return KB_MANUAL_CLOCK;
    }
    return config->clock != NULL ? KB_CALLERS_CLOCK : KB_DEFAULT_CLOCK;
}

/* A process's handles all tell the same time, unless the date has been set between them. */
int64_t kb_default_epoch(void) {
    static _Atomic int64_t last_epoch;
    const int64_t wall_ms = kapasite_os_wall_ms();
    const int64_t epoch = (wall_ms > 0 ? wall_ms : 0) - kapasite_os_uptime_ms();
    int64_t last = atomic_load(&last_epoch);
    while (epoch < last - KAPASITE_MARK_SPAN_MS || epoch > last + KAPASITE_MARK_SPAN_MS) {
        if (atomic_compare_exchange_weak(&last_epoch, &last, epoch)) {
            return epoch;
        }
    }
    return last;
}

void kb_store_start(kb_ttl_store *store, const kb_ttl_config *config, const kb_secret *secret) {
    const bool is_manual = config->flags & KB_TTL_MANUAL_CLOCK;
    const kb_quota unlimited = {.cap = KB_NO_LIMIT, .limit = KB_NO_LIMIT};
    *store = (kb_ttl_store){
        .clock = kb_clock_of(config),
        .now = is_manual ? 0 : INT64_MIN,
        .maybe_dead_until = is_manual ? 0 : KB_LAST_TICK,
        .table = {.entry_overhead = config->entry_overhead,
                  .entries = unlimited,
                  .charged = unlimited,
                  .memory = {.bytes = unlimited, .grain = 1}},
        .config = *config,
        .least_spilled_body = KB_LEAST_SPILLED_BODY,
        .holders = 1,
    };
    store->config.allocator = NULL; /* the caller's need not last */
    kb_index_start(&store->table.index, secret, config->max_bytes);
    kb_slabs_start(&store->table.slabs, config->max_bytes);
    kb_tracker_start(&store->tracker, &store->table, config, store->now);
    kb_eviction_start(&store->eviction, &store->table);
}

kb_ttl_stats kb_stats(const kb_ttl_store *store) {
    const kb_exit_count *exits = store->exits;
    return (kb_ttl_stats){
        .held_entries = store->table.entries.used,
        .held_bytes = store->table.charged.used,
        .allocated_bytes = store->table.memory.bytes.used,
        .peak_allocated_bytes = store->table.memory.peak,
        .hits = store->table.hits,
        .misses = store->table.misses,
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
        for (kb_slot entry; (entry = kb_slabs_walk(&store->table.slabs, &cursor)).record != NULL;) {
            const uint64_t dead = entry.record->deadline <= time;
            census.dead_entries += dead;
            census.dead_bytes += dead * kb_charge_of(&store->table, entry.record);
        }
    }
    census.live_entries = store->table.entries.used - census.dead_entries;
    census.live_bytes = store->table.charged.used - census.dead_bytes;
    return census;
}
