/** @file
 * What a TTL store holds, how it got there, and exactly how much of it is dead.
 *
 * **Charged** bytes are the caller's measure: key, value and kb_ttl_config::entry_overhead, or a
 * put's own charge. **Allocated** bytes are real memory. **Lag** is the ticks from an entry's
 * deadline until its memory was reclaimed; sums of it stop at `UINT64_MAX`.
 */
#ifndef KAPASITE_TTL_STATS_H
#define KAPASITE_TTL_STATS_H

#include <kapasite/ttl_store.h>

/** Levels now, and counts since the store was made. `puts` is always `held_entries` plus the
 * seven counts of removals. */
typedef struct kb_ttl_stats {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */

    uint64_t held_entries;         /**< Entries in memory, live or dead. */
    uint64_t held_bytes;           /**< Their charged bytes. */
    uint64_t allocated_bytes;      /**< Bytes taken from the allocator, iterators aside. */
    uint64_t peak_allocated_bytes; /**< The most that `allocated_bytes` has been. */

    uint64_t hits;    /**< Gets that found a live entry. */
    uint64_t misses;  /**< Gets that did not. */
    uint64_t puts;    /**< Values stored. */
    uint64_t refused; /**< Puts that found no room within the store's limits. */

    uint64_t replaced; /**< Live values overwritten. */
    uint64_t removed;  /**< Live entries removed by key. */
    uint64_t evicted;  /**< Live entries given up at a limit. */
    uint64_t cleared;  /**< Live entries cleared. */

    uint64_t expired_on_access; /**< Dead entries met by a call on their key, or by a clear. */
    uint64_t access_lag_sum;    /**< Their total lag. */
    uint64_t access_lag_max;    /**< Their longest lag. */
    uint64_t expired_by_sweep;  /**< Dead entries that the policy found, in a sweep or a put. */
    uint64_t sweep_lag_sum;     /**< Their total lag. */
    uint64_t sweep_lag_max;     /**< Their longest lag. */
    uint64_t expired_at_limit;  /**< Dead entries met while looking for one to evict. */
    uint64_t limit_lag_sum;     /**< Their total lag. */
    uint64_t limit_lag_max;     /**< Their longest lag. */

    uint64_t sweep_examined;  /**< Entries that the policy sampled, reclaimed or re-filed. */
    uint64_t sweep_rounds;    /**< Rounds of cycles finished. Ordered: sweeps. Lazy: 0. */
    uint64_t compaction_work; /**< Units of work spent on giving sparse memory back. */

    /** Would more memory help? An estimate of the misses that twice the limits would have made
     * hits: those on keys that were evicted lately. */
    uint64_t avoidable_misses;
} kb_ttl_stats;

/** Reads the counters. It does not read the clock, and works inside any callback. O(1).
 * @return #KAPASITE_OK or #KAPASITE_ERR_INVALID.
 */
KAPASITE_API kapasite_status kb_ttl_store_stats(const kb_ttl_store *store, kb_ttl_stats *out,
                                                size_t out_size);

/** The held entries, split exactly into live and dead. */
typedef struct kb_ttl_census {
    uint32_t filled_size;  /**< How many bytes of this struct hold data. */
    uint32_t reserved;     /**< 0. */
    uint64_t live_entries; /**< Entries that can still be read. */
    uint64_t live_bytes;   /**< Their charged bytes. */
    uint64_t dead_entries; /**< Entries past their deadline that still hold memory. */
    uint64_t dead_bytes;   /**< Their charged bytes. */
} kb_ttl_census;

/** Counts what will be live and dead `ahead` ticks from now, if nothing changes. It removes
 * nothing. O(entries); O(1) under the ordered policy while no sweep is due by then.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, also for a negative `ahead`; #KAPASITE_ERR_REENTRY.
 */
KAPASITE_API kapasite_status kb_ttl_store_census(const kb_ttl_store *store, int64_t ahead,
                                                 kb_ttl_census *out, size_t out_size);

#endif
