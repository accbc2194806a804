/** @file
 * How much memory a cache needs: its hit ratio against its size, from one pass over a trace.
 *
 * The cache is that of a cache-aside service. With no flags it starts empty, and a miss stores its
 * key. The trace's own fills are those stores, and happen only where the read misses. The size and
 * TTL are the key's latest, or else those that the trace tells later. A key that it never tells of
 * has the others' mean size, and no expiry. Dead entries take no room.
 *
 * A sizer keeps the operations and runs them at each size. When they get too many, it keeps those
 * of a share of the keys, chosen by hash, and runs them in that share of the memory.
 *
 * **Errors:** a function gives #KAPASITE_ERR_INVALID for a NULL pointer, and
 * #KAPASITE_ERR_REENTRY from inside the allocator. After
 * #KAPASITE_ERR_NO_MEMORY the sizer is spent, and gives that from then on.
 */
#ifndef KAPASITE_REPLAY_SIZING_H
#define KAPASITE_REPLAY_SIZING_H

#include <kapasite/replay_trace.h>

#define KB_MAX_SAMPLE_AFTER 67108864 /**< The greatest kb_sizer_config::sample_after. */

/** Bits of kb_sizer_config::flags. Give at most one of the first three. With any of them, a read
 * that missed in the trace, and that no fill followed, stores nothing. Only #KB_SIZER_WARM has an
 * effect on a trace with no writes. */
enum kb_sizer_flag {
    /** The trace decides whether the cache was warm, and which keys are absent. */
    KB_SIZER_INFER = 1,
    /** The cache starts empty. Keys that are never written are absent if most others are filled. */
    KB_SIZER_EMPTY = 2,
    /** The cache was warm, and no key is absent. */
    KB_SIZER_WARM = 4,
    /** A miss stores nothing, and every write of the trace happens at every size. */
    KB_SIZER_NO_REFILL = 8,
    /** A miss stores its key, unless it is of a kind that shows #KB_TRACE_UNFILLED. This has no
     * effect beside #KB_SIZER_NO_REFILL. */
    KB_SIZER_REFILL_UNLESS_SHOWN = 16,
    /** Settles #KB_TRACE_PERHAPS_EVICTS: the traced cache was evicting. */
    KB_SIZER_WAS_EVICTING = 32,
    /** Settles #KB_TRACE_PERHAPS_ABSENT_KEYS: those keys do not exist. */
    KB_SIZER_HAD_ABSENT_KEYS = 64
};

/** Why a point may be off: bits of kb_size_point::doubts. */
enum kb_size_doubt {
    /** Filling the cache from empty may have cost over a quarter of its misses. */
    KB_DOUBT_COLD_START = 1,
    /** The cache holds fewer than 200 of the sampled keys. */
    KB_DOUBT_SMALL_SAMPLE = 2,
    /** The warm cache holds more keys than the trace has. How many more there are, and how often
     * they are read, is estimated from the keys that the trace reads only a few times. */
    KB_DOUBT_EXTRAPOLATED = 4
};

/** The cache to size. All zeros, but for `struct_size`, is this store, charged keys and values. */
typedef struct kb_sizer_config {
    uint32_t struct_size; /**< `sizeof(kb_sizer_config)`. */
    uint32_t flags;       /**< Bits of #kb_sizer_flag; none by default. */
    uint32_t eviction;    /**< A #kb_eviction_rule; the store's by default. */
    uint32_t footprint;   /**< A #kb_footprint; plain by default. */

    uint64_t entry_overhead; /**< Charged on top of the footprint, up to 2^30; 0 by default. */
    int64_t fixed_ttl;       /**< Replaces every TTL that is not already past; 0 for none. */
    int64_t max_ttl;         /**< Caps every TTL, endless ones too; 0 for none. */
    int64_t warmup; /**< Milliseconds at the start whose reads are not counted; 0 by default. */
    /** The size of a value that the trace never tells, up to #KB_MAX_ITEM_BYTES; 0 means the mean
     * of those that it does. */
    uint64_t value_bytes;
    /** Keys are sampled once there are this many operations, up to 2^26; 0 means 1,000,000. Each
     * takes 64 bytes. Up to 8 times as many are kept, for a long trace or for few keys. About as
     * many keys are followed, at 110 bytes each, to count the misses that no size can spare. */
    uint64_t sample_after;
    uint64_t seed; /**< Chooses the sample. Any number; 0 by default. */

    const kapasite_allocator *allocator; /**< Copied. NULL means the store's default. */
    const void *reserved_pointer;        /**< Must be NULL. */
} kb_sizer_config;

/** A cache of one size. With a sample, every figure is scaled up to the whole trace. */
typedef struct kb_size_point {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */

    uint64_t memory_bytes; /**< Its limit, with the footprint's fixed cost. */
    uint64_t entries;      /**< The mean that it held while full, or else the most. */
    int64_t filled_at;     /**< Milliseconds until it first evicted, or #KB_TTL_FOREVER. */
    double hit_share;      /**< From 0 to 1, from an empty start. */
    double misses;         /**< After the warm-up; those that go with `inferred_hit_share`. */

    /** With #KB_TRACE_WARM, that of a cache that had long been running; otherwise `hit_share`. */
    double inferred_hit_share;
    uint64_t doubts; /**< Bits of #kb_size_doubt. */
} kb_size_point;

/** What a sizer has seen, and the misses that no size can spare. */
typedef struct kb_sizer_summary {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */

    uint64_t reads;        /**< After the warm-up; exact. */
    int64_t duration;      /**< Milliseconds after the warm-up. */
    double sampled_share;  /**< The share of the keys that is kept: 1 for all. */
    uint64_t sampled_keys; /**< How many those are. */
    uint64_t sized_keys;   /**< Those of them whose size the trace tells. */
    uint64_t unsized_keys; /**< Those that are read, and whose size it never tells. */

    uint64_t peak_bytes;   /**< The least memory past which more brings no hits. */
    double best_hit_share; /**< The kb_size_point::inferred_hit_share with that much. */
    double first_misses;   /**< Its misses on keys not seen before. */
    double removed_misses; /**< On keys that the trace had deleted or flushed. */
    double expired_misses; /**< On keys that had expired. */

    /** The standard error of the sample's bytes, as a share of them; 0 without a sample. It is
     * large where a few huge values hold much of the memory, and the true error is then larger. */
    double sampled_bytes_error;

    uint64_t traits;        /**< Bits of #kb_trace_trait. */
    uint64_t inferred_keys; /**< With #KB_TRACE_WARM, the keys taken to have been there already. */
    uint64_t absent_keys;   /**< With #KB_TRACE_ABSENT_KEYS, how many there are. */
    double absent_misses;   /**< The misses on them, which the three causes above leave out. */
} kb_sizer_summary;

/** A sizer. */
typedef struct kb_sizer kb_sizer;

/** Says why kb_sizer_create() would refuse `config`. O(1).
 * @return NULL for a good config, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_sizer_config_check(const kb_sizer_config *config);

/** Makes a sizer, which the caller destroys. O(1).
 * @param config NULL for the defaults.
 * @param out Receives the sizer, or NULL on failure.
 * @return #KAPASITE_OK; an error that kb_sizer_config_check() explains; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_sizer_create(const kb_sizer_config *config, kb_sizer **out);

/** Frees the sizer, which may be NULL. Cannot fail. From inside the allocator, it takes effect when
 * the call in progress ends. */
KAPASITE_API void kb_sizer_destroy(kb_sizer *sizer);

/** Takes a step, as kb_replay_step() does. More may follow a question. O(count) amortised.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, #KAPASITE_ERR_UNSUPPORTED or #KAPASITE_ERR_LIMIT for
 * a bad time or operation, and those before it stay; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_sizer_step(kb_sizer *sizer, int64_t time,
                                           const kb_operation *operations, size_t count,
                                           size_t operation_size);

/** @name Questions
 * Each gives #KAPASITE_NOT_FOUND if no read came after the warm-up, or #KAPASITE_ERR_NO_MEMORY. A
 * run costs O(operations kept), and recent ones are remembered.
 * @{ */

/** Sums up the trace, in one run with no limit. */
KAPASITE_API kapasite_status kb_sizer_summarize(kb_sizer *sizer, kb_sizer_summary *out,
                                                size_t out_size);

/** Measures a cache of `memory_bytes`, in one run. */
KAPASITE_API kapasite_status kb_sizer_measure(kb_sizer *sizer, uint64_t memory_bytes,
                                              kb_size_point *out, size_t out_size);

/** Measures round sizes in rising order, and last kb_sizer_summary::peak_bytes, in a run for each.
 * The more room there is, the smaller the first size; a dozen points span a factor of about 128.
 * @param sizer The sizer.
 * @param points,capacity An array, and how many it has room for: at least 1.
 * @param point_size `sizeof(kb_size_point)`.
 * @param count Receives how many were written, which may be fewer.
 */
KAPASITE_API kapasite_status kb_sizer_curve(kb_sizer *sizer, kb_size_point *points, size_t capacity,
                                            size_t point_size, size_t *count);

/** Finds the least memory, to within 1%, whose kb_size_point::inferred_hit_share is at least
 * `hit_share`, from 0 to 1.
 * @return Also #KAPASITE_NOT_APPLIED if no size will do; `out` is then the cache with no limit.
 */
KAPASITE_API kapasite_status kb_sizer_solve(kb_sizer *sizer, double hit_share, kb_size_point *out,
                                            size_t out_size);

/** @} */

#endif
