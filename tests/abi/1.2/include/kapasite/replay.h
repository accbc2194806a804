/** @file
 * Runs a trace through one real store for each expiry policy, on the trace's own clock.
 *
 * Sweeps run at whole periods from the first step, before any operation of the same instant. The
 * dead entries are known exactly at every instant. Results depend only on the trace and the config.
 *
 * **Errors:** a function gives #KAPASITE_ERR_INVALID for a NULL pointer, and
 * #KAPASITE_ERR_REENTRY from inside the allocator. After
 * #KAPASITE_ERR_NO_MEMORY the replay is spent, and gives that from then on. Operations are applied
 * in batches, so any call may be the one that runs out.
 */
#ifndef KAPASITE_REPLAY_H
#define KAPASITE_REPLAY_H

#include <kapasite/replay_trace.h>

#define KB_MAX_REPLAY_POLICIES 16 /**< The most policies in one replay. */

/** Bits of kb_replay_config::flags. One that ends in `_IF_SHOWN` has no effect beside the one
 * without. */
enum kb_replay_flag {
    /** A read that misses where the traced cache hit, because of a limit or a changed TTL, stores
     * the entry again, as the service would have. A fill leaves alone an entry that hit. Memory
     * then also follows the keys of the trace, of which dead ones are forgotten past a million. */
    KB_REPLAY_REFILL = 1,
    /** The trace may hold #KB_OP_FLUSH_DATABASE. Each entry takes 40 more bytes to replay. */
    KB_REPLAY_DATABASES = 2,
    /** Also works out kb_replay_stats::inferred_hits, taking the cache to have been warm when the
     * trace began. Memory is then as for #KB_REPLAY_REFILL. */
    KB_REPLAY_INFER = 4,
    /** As #KB_REPLAY_REFILL, but only for the kinds of key that show #KB_TRACE_FILLS. */
    KB_REPLAY_REFILL_IF_SHOWN = 8,
    /** As #KB_REPLAY_INFER, but not for a trace with no writes, nor for keys that are absent. */
    KB_REPLAY_INFER_IF_SHOWN = 16,
    /** Settles #KB_TRACE_PERHAPS_EVICTS: the traced cache was evicting. */
    KB_REPLAY_WAS_EVICTING = 32,
    /** Settles #KB_TRACE_PERHAPS_ABSENT_KEYS: those keys do not exist. */
    KB_REPLAY_HAD_ABSENT_KEYS = 64
};

/** One way of reclaiming dead entries. */
typedef struct kb_replay_policy {
    uint32_t expiry;      /**< A #kb_expiry. */
    uint32_t reserved;    /**< Must be 0. */
    uint64_t sample_size; /**< As kb_ttl_config::sample_size. */
} kb_replay_policy;

/** The cache. All zeros, but for `struct_size`, is ordered expiry with no limits. */
typedef struct kb_replay_config {
    uint32_t struct_size; /**< `sizeof(kb_replay_config)`. */
    uint32_t flags;       /**< Bits of #kb_replay_flag; none by default. */
    uint32_t eviction;    /**< A #kb_eviction_rule; the store's by default. */
    uint32_t footprint;   /**< A #kb_footprint; plain by default. */

    uint64_t entry_overhead; /**< Charged on top of the footprint, up to 2^30; 0 by default. */
    uint64_t max_entries;    /**< The most entries held; 0 is no limit. */
    /** The most bytes charged, with the footprint's fixed cost, and above that; 0 is no limit. */
    uint64_t max_bytes;

    int64_t fixed_ttl; /**< Replaces every TTL that is not already past; 0 for none. */
    int64_t max_ttl;   /**< Caps every TTL, endless ones too; 0 for none. */
    /** Milliseconds between sweeps, up to 2^60; 0 means 1,000. Redis's policy keeps to 100. */
    int64_t sweep_period;
    uint64_t seed; /**< Seeds sampling and hashing. Any number; 0 by default. */

    const kb_replay_policy *policies; /**< Copied. NULL means ordered expiry alone. */
    size_t policy_count;              /**< Up to #KB_MAX_REPLAY_POLICIES; 0 with NULL. */
    uint64_t policy_size;             /**< `sizeof(kb_replay_policy)`, if there are any. */

    const kapasite_allocator *allocator; /**< Copied. NULL means the store's default. */
    const void *reserved_pointer;        /**< Must be NULL. */
} kb_replay_config;

/** One policy's figures so far. Bytes are charged bytes, and leave out the fixed cost. */
typedef struct kb_replay_stats {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */
    int64_t now;          /**< Milliseconds since the first step. */

    uint64_t hits;    /**< Reads that found a live entry, in a cache that started empty. */
    uint64_t misses;  /**< Reads that did not. */
    uint64_t refills; /**< Entries stored again after a miss. */
    uint64_t evicted; /**< Live entries given up at a limit. */
    uint64_t refused; /**< Writes too large to fit. */

    uint64_t held_entries;           /**< Entries in memory, live or dead. */
    uint64_t held_bytes;             /**< Their bytes. */
    uint64_t dead_entries;           /**< Those of them that are past their deadline. */
    uint64_t dead_bytes;             /**< Their bytes. */
    uint64_t peak_held_bytes;        /**< The most that `held_bytes` has been. */
    uint64_t peak_dead_bytes;        /**< The most that `dead_bytes` has been. */
    uint64_t recent_peak_dead_bytes; /**< The same, since kb_replay_mark(). */

    uint64_t expired;          /**< Dead entries reclaimed. */
    uint64_t expired_by_sweep; /**< Those of them that the policy found. */
    uint64_t lag_sum;          /**< The milliseconds that they had all waited. */
    uint64_t lag_max;          /**< The longest wait. */
    uint64_t sweep_examined;   /**< Entries that the policy sampled, reclaimed or re-filed. */

    /** With #KB_TRACE_WARM, the hits of a cache that had long been running; otherwise `hits`. It
     * held each key that is read before it is written, unless a fill follows the read. Under a
     * limit or a changed TTL, or with #KB_TRACE_EVICTS, the share of those keys that it held is an
     * estimate. */
    uint64_t inferred_hits;
    uint64_t inferred_keys; /**< The keys that the traced cache was so taken to have held. */
    uint64_t known_misses;  /**< Times that a key was read after the trace saw it go. */
    uint64_t known_fills;   /**< Those that a fill followed. */

    uint64_t traits;      /**< Bits of #kb_trace_trait; 0 with no flag to refill or to infer. */
    uint64_t absent_keys; /**< With #KB_TRACE_ABSENT_KEYS, how many there are. */
    /** The hits that the traced cache itself seems to have had, whatever its limit; likewise 0. */
    uint64_t traced_hits;
} kb_replay_stats;

/** A replay. */
typedef struct kb_replay kb_replay;

/** Says why kb_replay_create() would refuse `config`. O(policies).
 * @return NULL for a good config, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_replay_config_check(const kb_replay_config *config);

/** Makes a replay with empty caches, which the caller destroys. O(policies).
 * @param config NULL for the defaults.
 * @param out Receives the replay, or NULL on failure.
 * @return #KAPASITE_OK; an error that kb_replay_config_check() explains; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_replay_create(const kb_replay_config *config, kb_replay **out);

/** Frees the replay, which may be NULL. Cannot fail. From inside the allocator, it takes effect
 * when the call in progress ends. */
KAPASITE_API void kb_replay_destroy(kb_replay *replay);

/** Moves the clock to `time`, with the sweeps on the way, and applies a step's operations.
 * O(operations and sweeps); a sweep with nothing to find is counted, not run.
 * @param replay,time The replay, and the step's time.
 * @param operations,count An array; with none, only the clock moves.
 * @param operation_size `sizeof(kb_operation)`.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT for
 * a bad time or operation, and those before it stay applied; #KAPASITE_ERR_LIMIT if a policy needs
 * over 2,000,000 sweeps with no operation between them, which also spends the replay;
 * #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_replay_step(kb_replay *replay, int64_t time,
                                            const kb_operation *operations, size_t count,
                                            size_t operation_size);

/** Sweeps now, unless a sweep was due at this instant. End with it, so that the last figures do
 * not hang on where in a period the trace stops.
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kb_replay_sweep(kb_replay *replay);

/** Starts kb_replay_stats::recent_peak_dead_bytes afresh, as for a new row of a chart. O(policies).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kb_replay_mark(kb_replay *replay);

/** Reads the figures of the policy at index `policy`, as of the latest step. O(1) amortised.
 * An estimate of `inferred_hits` takes about a millisecond for each kind of key, unless `out_size`
 * ends before it.
 * @return #KAPASITE_OK, or #KAPASITE_ERR_INVALID for an index past the last.
 */
KAPASITE_API kapasite_status kb_replay_read(kb_replay *replay, size_t policy, kb_replay_stats *out,
                                            size_t out_size);

#endif
