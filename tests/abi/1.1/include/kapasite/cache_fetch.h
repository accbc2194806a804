/** @file
 * A get with at most one current load for each key, so that a miss causes no stampede.
 *
 * The caller does the loading, outside the library, so an event loop can fetch as well as a thread.
 * A slow load delays no other key.
 *
 * **Overtaking.** A write, a removal or a clear during a load wins, as does a takeover. That load
 * then stores nothing, no fetch gets its value, and its waiters start their fetch again.
 */
#ifndef KAPASITE_CACHE_FETCH_H
#define KAPASITE_CACHE_FETCH_H

#include <kapasite/cache_calls.h>

/** The duty to load one key. kb_load_finish() or kb_load_fail() ends it, on any thread. */
typedef struct kb_load kb_load;

/** How a fetch waits, refreshes and takes over. No field may be negative. */
typedef struct kb_fetch_options {
    uint32_t struct_size; /**< `sizeof(kb_fetch_options)`. */
    uint32_t flags;       /**< Must be 0. */
    /** Real milliseconds to wait for another's load. 0 does not wait; #KB_TTL_FOREVER has no end.
     */
    int64_t wait_ms;
    /** In an entry's last so many ticks, one caller is asked to reload it. 0 is never. */
    int64_t refresh_window;
    /** This caller takes over a load that is so many ticks old. 0 is never. */
    int64_t load_timeout;
} kb_fetch_options;

/** Says why kb_cache_fetch() would refuse `options`. O(1).
 * @return NULL for good options, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_fetch_options_check(const kb_fetch_options *options);

/** Pins a value, or says who is to load it. It counts as one get. O(1), plus the wait.
 *
 * | Status | `value` | `load` | Meaning |
 * |---|---|---|---|
 * | #KAPASITE_OK | pinned | NULL | A hit, or another's load that was waited for |
 * | #KAPASITE_OK | pinned | set | A hit in the refresh window: use it, and reload |
 * | #KAPASITE_NOT_FOUND | NULL | set | Load it |
 * | #KAPASITE_AGAIN | NULL | NULL | Another's load outlasted `wait_ms` |
 * | #KAPASITE_NOT_APPLIED | NULL | NULL | A load failed less than its `retry_after` ago |
 *
 * @param cache,key,key_size The cache, and the key to find.
 * @param options NULL waits for ever, and neither refreshes nor takes over.
 * @param value,load Both are always set: to NULL on an error.
 * @return A status above; #KAPASITE_ERR_NO_MEMORY; an error that kb_fetch_options_check()
 * explains; or #KAPASITE_ERR_REENTRY for an endless wait on a load that this thread began. A thread
 * that has handed the load on can give a finite wait.
 */
KAPASITE_API kapasite_status kb_cache_fetch(kb_cache *cache, const void *key, size_t key_size,
                                            const kb_fetch_options *options, kb_pin **value,
                                            kb_load **load);

/** Stores the loaded value, wakes the waiters, and ends the load, whatever it returns.
 *
 * Waiters get the value even if there is no room to keep it. In a cache with a listener, such a
 * value counts as stored and evicted, so that whatever it points to outlives their pins.
 * @return As kb_cache_put(), or #KAPASITE_NOT_APPLIED if the load was overtaken. After a bad
 * argument, one waiter takes over.
 */
KAPASITE_API kapasite_status kb_load_finish(kb_load *load, const void *value, size_t value_size,
                                            int64_t ttl);

/** kb_load_finish() with the options of kb_cache_put_with(): a deadline, or a charge. */
KAPASITE_API kapasite_status kb_load_finish_with(kb_load *load, const void *value,
                                                 size_t value_size, const kb_put_options *options);

/** Ends a load with no value. A failed refresh leaves the old value until its deadline. Accepts
 * NULL. Cannot fail; O(1).
 * @param load The load.
 * @param retry_after Ticks for which no one is asked to load the key. With 0 or less, one waiter
 * takes over. A cache remembers up to 4 MiB of failures, some 20,000, and forgets the oldest first.
 */
KAPASITE_API void kb_load_fail(kb_load *load, int64_t retry_after);

/** Levels now, and counts since the cache was made. `loads` is always `finished + failed +
 * overtaken + running`. */
typedef struct kb_fetch_stats {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */

    uint64_t loads;     /**< Loads handed out. */
    uint64_t refreshes; /**< Those that came with a hit. */
    uint64_t takeovers; /**< Those that replaced one past its `load_timeout`. */
    uint64_t finished;  /**< Loads that ended with a value. */
    uint64_t failed;    /**< Loads that ended with none. */
    uint64_t overtaken; /**< Loads that lost to a write, a removal, a clear or a takeover. */
    uint64_t running;   /**< Loads that are current now. */

    uint64_t waiting;     /**< Fetches that are waiting now. */
    uint64_t shared;      /**< Fetches that waited, and got another's value. */
    uint64_t timed_out;   /**< Fetches that gave #KAPASITE_AGAIN. */
    uint64_t turned_away; /**< Fetches that met a remembered failure. */
    uint64_t remembered;  /**< Failures held now. */

    uint64_t pinned_bytes; /**< The memory of large values that are pinned now. */
} kb_fetch_stats;

/** Reads the counters of loads and pins. O(shards).
 * @return #KAPASITE_OK or #KAPASITE_ERR_INVALID.
 */
KAPASITE_API kapasite_status kb_cache_fetch_stats(const kb_cache *cache, kb_fetch_stats *out,
                                                  size_t out_size);

#endif
