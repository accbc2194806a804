/** @file
 * Drives a store with generated traffic, and reports on it turn by turn.
 *
 * A turn moves the store's manual clock one tick, then makes its puts, its gets and one sweep.
 * Every put is a new key: its class's prefix, then its number, counted from 0. A get asks for a key
 * that was put earlier, whether or not it is still there; gets before the first put are skipped.
 *
 * The order of draws is fixed across releases. A put draws once, for its class. A get draws twice:
 * first whether it is hot, then its key, counted back from the newest if hot and up from 0 if not.
 */
#ifndef KAPASITE_TTL_WORKLOAD_H
#define KAPASITE_TTL_WORKLOAD_H

#include <kapasite/ttl_store.h>

/** Bits of kb_workload_config::flags. */
enum kb_workload_flag {
    /** Each row ends with a census, at the cost that kb_ttl_store_census() states. */
    KB_WORKLOAD_CENSUS = 1,
    /** Values are charged at kb_workload_config::value_size, but stored empty. */
    KB_WORKLOAD_CHARGE_ONLY = 2
};

/** One kind of key. */
typedef struct kb_key_class {
    const char *prefix;   /**< A string of up to 200 bytes; NULL is empty. */
    const void *reserved; /**< Must be NULL. */
    int64_t ttl;          /**< Turns to live, at least 1, or #KB_TTL_FOREVER. */
    double share;         /**< Its share of the puts, from 0 to 1. The shares add up to 1. */
} kb_key_class;

/** The traffic. A rate may be fractional: `floor(t * rate)` are made by the end of turn t. */
typedef struct kb_workload_config {
    uint32_t struct_size; /**< `sizeof(kb_workload_config)`. */
    uint32_t flags;       /**< Bits of #kb_workload_flag; none by default. */

    uint64_t turns;       /**< From 1 to 2^40; required. */
    double puts_per_turn; /**< 0 or more, for up to 2^31 puts in all; 0 by default. */
    double gets_per_turn; /**< 0 or more, for up to 2^48 gets in all; 0 by default. */

    uint64_t key_digits;   /**< A key's number is padded with zeros to this width; 0 to 20. */
    uint64_t value_size;   /**< Zero bytes in each value, up to #KB_MAX_VALUE_SIZE; 0 by default. */
    uint64_t hot_window;   /**< How many of the newest keys are hot; at least 1 with a hot share. */
    double hot_share;      /**< The share of gets that are hot, from 0 (the default) to 1. */
    uint64_t sweep_budget; /**< Units of work for each turn's sweep; 0 is no limit. */

    uint64_t seed;       /**< Seeds the traffic's built-in generator. Any number; 0 by default. */
    kapasite_rng_fn rng; /**< Replaces that generator; NULL by default. */
    void *rng_context;   /**< Passed to `rng`. */

    const kb_key_class *classes; /**< The kinds of key; required, and copied. */
    size_t class_count;          /**< From 1 to 256. */
    uint64_t class_size;         /**< `sizeof(kb_key_class)`. */
} kb_workload_config;

/** Says why kb_turn_iter_create() would refuse `workload`. O(classes).
 * @return NULL for a good workload; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_workload_config_check(const kb_workload_config *workload);

/** One row. Its counts are those of kb_ttl_stats, for the row's turns alone. */
typedef struct kb_turn_stats {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */
    uint64_t turn;        /**< The row's last turn, counted from 1. */
    uint64_t turns;       /**< How many turns the row covers. */

    uint64_t puts;              /**< Values stored. */
    uint64_t refused;           /**< Puts that found no room. They do not stop the run. */
    uint64_t hits;              /**< Gets that found a live entry. */
    uint64_t misses;            /**< Gets that did not. */
    uint64_t evicted;           /**< Live entries given up at a limit. */
    uint64_t expired_on_access; /**< Dead entries met by a call on their key. */
    uint64_t expired_by_sweep;  /**< Dead entries that the policy found. */
    uint64_t expired_at_limit;  /**< Dead entries met while looking for one to evict. */
    uint64_t lag_sum;           /**< Ticks that all those dead entries had waited. */
    uint64_t sweep_examined;    /**< Entries that the policy looked at. */
    uint64_t sweep_rounds;      /**< Sampled: rounds finished. Ordered: sweeps. Lazy: 0. */

    uint64_t held_entries;    /**< Entries in memory at the row's end. */
    uint64_t held_bytes;      /**< Their charged bytes. */
    uint64_t allocated_bytes; /**< Real bytes at the row's end. */
    uint64_t dead_entries;    /**< Dead at the row's end; 0 without #KB_WORKLOAD_CENSUS. */
    uint64_t dead_bytes;      /**< Their charged bytes. */
} kb_turn_stats;

/** Runs a workload on a store, a row at a time. */
typedef struct kb_turn_iter kb_turn_iter;

/** Prepares a run, which the caller destroys. It keeps one value, and a byte for each put so far.
 * @param store A store with #KB_TTL_MANUAL_CLOCK, which the caller may also use between rows.
 * @param workload The traffic.
 * @param turns_per_row At least 1. The last row may be shorter.
 * @param out Receives the iterator, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, also for another kind of clock; an error that
 * kb_workload_config_check() explains; #KAPASITE_ERR_NO_MEMORY; #KAPASITE_ERR_REENTRY.
 */
KAPASITE_API kapasite_status kb_turn_iter_create(kb_ttl_store *store,
                                                 const kb_workload_config *workload,
                                                 uint64_t turns_per_row, kb_turn_iter **out);

/** Runs the next row's turns. O(their puts, gets and sweeps).
 * @return #KAPASITE_OK; #KAPASITE_DONE after the last row; #KAPASITE_ERR_INVALID;
 * #KAPASITE_ERR_REENTRY; or #KAPASITE_ERR_NO_MEMORY, which ends the run and is given from then on.
 */
KAPASITE_API kapasite_status kb_turn_iter_next(kb_turn_iter *iter, kb_turn_stats *row,
                                               size_t row_size);

/** Frees the iterator; the store keeps its entries. Cannot fail; O(1). */
KAPASITE_API void kb_turn_iter_destroy(kb_turn_iter *iter);

#endif
