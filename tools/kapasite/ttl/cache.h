/* One real store under one expiry policy, on a trace's clock in milliseconds. */
#ifndef COMMAND_TTL_CACHE_H
#define COMMAND_TTL_CACHE_H

#include "ttl/databases.h"
#include "ttl/ledger.h"
#include "ttl/settings.h"

#include <kapasite/ttl_stats.h>

typedef struct cache {
    policy expiry;
    kb_ttl_store *store;
    ledger book;
    databases *by_database; /* NULL if the trace has none */

    int64_t fixed_ttl; /* replaces every TTL; 0 if none does */
    int64_t max_ttl;
    uint64_t entry_overhead;

    int64_t sweep_period, next_sweep;
    uint64_t sweeps_in_gap; /* since the last operation */
    uint64_t idle_examined; /* what the sweeps that had nothing to find would have looked at */

    uint64_t hits, misses, refills;
    uint64_t held_bytes, peak_held_bytes, peak_dead_bytes;
    uint64_t recent_peak_dead_bytes; /* since its reader last reset it */
} cache;

cache *cache_new(const cache_settings *settings, policy expiry, bool has_databases);
void cache_free(cache *held); /* takes NULL */

/* Moves the clock, with the sweeps on the way. False if a gap in the trace needs too many. */
bool cache_advance(cache *held, int64_t now, problem *why);

/* Sweeps now, unless a sweep has just run. */
void cache_finish(cache *held);

/* With an `original`, a read that misses here and would hit there stores the entry again. */
void cache_apply(cache *held, const operation *applied, uint64_t repeats, const cache *original);

kb_ttl_stats cache_stats(const cache *held);

static inline uint64_t expired_in(const kb_ttl_stats *stats) {
    return stats->expired_on_access + stats->expired_by_sweep + stats->expired_at_limit;
}

#endif
