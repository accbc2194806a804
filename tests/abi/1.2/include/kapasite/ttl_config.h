/** @file
 * The settings of a TTL store. All zeros, but for `struct_size`, is a store with ordered expiry,
 * a millisecond clock that counts suspended time, and no limits.
 */
#ifndef KAPASITE_TTL_CONFIG_H
#define KAPASITE_TTL_CONFIG_H

#include <kapasite/export.h>
#include <kapasite/hooks.h>
#include <kapasite/ttl_entry.h>

/** The least kb_ttl_config::max_bytes, other than 0: 128 KiB. */
#define KB_MIN_MAX_BYTES 131072

/** Bits of kb_ttl_config::flags. */
enum kb_ttl_flag {
    /** Time starts at 0 and moves only through kb_ttl_store_set_time(). */
    KB_TTL_MANUAL_CLOCK = 1,
    /** At a limit, a put gives #KAPASITE_ERR_LIMIT and evicts no live entry. */
    KB_TTL_REFUSE_WHEN_FULL = 2,
    /** The hash's secret comes from kb_ttl_config::hash_seed, not the operating system. */
    KB_TTL_FIXED_HASH = 4,
    /** Eviction does not weigh an entry's size. By default, under `max_bytes` or
     * `max_charged_bytes`, a large entry must be used more often than a small one to stay, which
     * gives the fewest misses. Set this where a miss costs in proportion to its bytes. */
    KB_TTL_IGNORE_SIZE = 8
};

/** What a sweep does: kb_ttl_config::expiry. No policy ever lets a dead entry be read. */
enum kb_expiry {
    /** Reclaims exactly what is due. Puts do a little of this work too. */
    KB_EXPIRY_ORDERED = 0,
    /** Runs one cycle: rounds of random draws, repeated while enough of them are dead. */
    KB_EXPIRY_SAMPLED = 1,
    /** Reclaims nothing. A dead entry stays until a call comes across it. */
    KB_EXPIRY_LAZY = 2,
    /** Runs one cycle as Redis 6 and later do: a cursor over the keys in hash order, which goes on
     * while enough of them are dead. */
    KB_EXPIRY_REDIS = 3
};

/** Returns the time, in ticks of any length. While it is behind an earlier reading, the store
 * keeps to that reading, so nothing revives. */
typedef int64_t (*kb_clock_fn)(void *context);

/** A store's settings. The `sample_` fields matter only under #KB_EXPIRY_SAMPLED, but for
 * `sample_period`, which #KB_EXPIRY_REDIS keeps too. */
typedef struct kb_ttl_config {
    uint32_t struct_size; /**< `sizeof(kb_ttl_config)`. */
    uint32_t flags;       /**< Bits of #kb_ttl_flag; none by default. */
    uint32_t expiry;      /**< A #kb_expiry; ordered by default. */
    uint32_t reserved;    /**< Must be 0. */

    /** Draws in a round, up to 2^20; 0 means 20. */
    uint64_t sample_size;
    /** The most rounds in a cycle, up to 2^20; 0 means 16. */
    uint64_t sample_rounds;
    /** A round repeats when at least this share of it was dead. Up to 1; 0 means 0.25. */
    double sample_repeat_share;
    /** Ticks from the end of a cycle until the next is due. Not negative; 0 means 100. */
    int64_t sample_period;

    /** An entry is charged its key, its value and this many bytes. Up to 2^30; 0 by default. */
    uint64_t entry_overhead;
    /** The most entries held, live or dead; 0 is no limit. */
    uint64_t max_entries;
    /** A hard cap on the bytes taken from the allocator, iterators aside. At least
     * #KB_MIN_MAX_BYTES; 0 is no limit. */
    uint64_t max_bytes;
    /** The most charged bytes held; 0 is no limit. */
    uint64_t max_charged_bytes;

    /** Any number with #KB_TTL_FIXED_HASH; else it must be 0. */
    uint64_t hash_seed;
    /** Seeds the built-in generator, which picks samples. Any number; 0 by default. */
    uint64_t seed;
    kapasite_rng_fn rng; /**< Replaces the built-in generator; NULL by default. */
    void *rng_context;   /**< Passed to `rng`. */

    /** Replaces the default clock; NULL by default, and with #KB_TTL_MANUAL_CLOCK. */
    kb_clock_fn clock;
    void *clock_context; /**< Passed to `clock`. */

    kb_removal_fn on_removal; /**< The removal listener; NULL by default. */
    void *removal_context;    /**< Passed to `on_removal`. */

    /** Copied. NULL means malloc for a small store, and then pages from the operating system, which
     * gets them back as they empty. */
    const kapasite_allocator *allocator;
    const void *reserved_pointer; /**< Must be NULL. */
} kb_ttl_config;

/** Says why kb_ttl_store_create() would refuse `config`. O(1).
 * @return NULL for a good config, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_ttl_config_check(const kb_ttl_config *config);

/** The limits of a running store or cache, with the meanings that they have in kb_ttl_config. */
typedef struct kb_ttl_limits {
    uint32_t struct_size;       /**< `sizeof(kb_ttl_limits)`. */
    uint32_t flags;             /**< Must be 0. */
    uint64_t max_entries;       /**< 0 is no limit. */
    uint64_t max_bytes;         /**< At least #KB_MIN_MAX_BYTES; 0 is no limit. */
    uint64_t max_charged_bytes; /**< 0 is no limit. */
} kb_ttl_limits;

/** Says why kb_ttl_store_set_limits() would refuse `limits`. O(1).
 * @return NULL for good limits; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_ttl_limits_check(const kb_ttl_limits *limits);

#endif
