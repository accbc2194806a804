/** @file
 * `kb_cache`: a key/value store with an expiry for each key, that threads and processes can share.
 *
 * Any thread may make any call at any time, but for kb_cache_destroy(). The rules of ttl_store.h on
 * keys, values, time and errors hold here too. Nothing is borrowed: a value is copied out, or
 * pinned.
 *
 * **Order.** The calls on one key take effect one at a time, each at some moment before it returns,
 * and time never goes back from one thread to another. A call that covers many keys goes shard by
 * shard, and is not one moment. Counters are exact once the threads are quiet.
 *
 * **Hits** take no lock, and write nothing that another thread reads, except now and then to tell
 * eviction that an entry is in use.
 *
 * **Limits** are for the whole cache, and its shards draw on them as they need.
 *
 * **Callbacks** may run on any thread that calls the cache, and on several at once.
 * - The removal listener, and the callbacks that single calls take, run with no lock held and may
 *   make any call but kb_cache_destroy(). The listener hears of a value before the call
 *   that removed it returns; or, if it is pinned or being read, when that ends. Calls that the
 *   listener makes run it again up to 16 deep, and then leave it to an outer call.
 * - The clock, the allocator and the generator must not call the cache, or fork.
 *
 * **After `fork`,** whatever other threads were doing, the child can use the cache. It gets a copy
 * of one from kb_cache_create(), in which the other threads' loads pass to the next fetch. It
 * shares one from kb_cache_open(), whose pins and loads stay the parent's: the child may release or
 * end its copies of them, which does nothing, and must not read their values.
 */
#ifndef KAPASITE_CACHE_CALLS_H
#define KAPASITE_CACHE_CALLS_H

#include <kapasite/ttl_stats.h>
#include <kapasite/ttl_store.h>

/** The most shards in a cache. */
#define KB_MAX_SHARDS 256

/** A cache. */
typedef struct kb_cache kb_cache;

/** A cache's settings. */
typedef struct kb_cache_config {
    uint32_t struct_size;         /**< `sizeof(kb_cache_config)`. */
    uint32_t flags;               /**< Must be 0. */
    const kb_ttl_config *store;   /**< Copied. NULL means the defaults. */
    const void *reserved_pointer; /**< Must be NULL. */
    /** The most parts with a lock of their own, up to #KB_MAX_SHARDS. The cache uses as many of
     * them as suit its limits and its entries. 0 chooses from the processors. */
    uint64_t shards;
} kb_cache_config;

/** Says why kb_cache_create() would refuse `config`. O(1).
 * @return NULL for a good config, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_cache_config_check(const kb_cache_config *config);

/** Makes an empty cache, which the caller destroys. O(shards).
 * @param config NULL for the defaults.
 * @param out Receives the cache, or NULL on failure.
 * @return As kb_ttl_store_create(); kb_cache_config_check() explains a refusal.
 */
KAPASITE_API kapasite_status kb_cache_create(const kb_cache_config *config, kb_cache **out);

/** Creates a cache that processes share, or joins the one that is there. It needs Linux.
 *
 * Every call works on it. A process may be killed at any moment: no other is harmed, and only the
 * entries that its call was changing or evicting can be lost. Its loads pass to a waiter, and its
 * pins end. A process that is stopped delays only the calls on a shard whose lock it holds.
 *
 * All the memory is set aside at once: a little more than `max_bytes`. The cache lasts until its
 * file is removed or the machine restarts, and is no stored format: a snapshot carries entries
 * further. Every process that can write the file is trusted. O(1) to join a cache that is in use;
 * otherwise O(max_bytes) to create it, or O(entries) to check it.
 * @param path The file, best under `/dev/shm`. It has mode 0600, and an empty file with that mode
 * will do, or a symbolic link to one. With NULL there is none, and the cache is shared with the
 * children of later forks.
 * @param config It needs `max_bytes`, and cannot have a listener, an allocator, a clock or a
 * generator. To join, it must be NULL or have the limits, flags, `expiry` and `entry_overhead` that
 * the cache was created with.
 * @param out Receives the cache, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND if `config` is NULL and there is no cache yet;
 * #KAPASITE_ERR_INVALID for a config that kb_cache_open_check() refuses, or that differs from the
 * cache's; #KAPASITE_ERR_CORRUPT if the file is not a cache, or is damaged;
 * #KAPASITE_ERR_UNSUPPORTED if a library with another layout made it, or on another system;
 * #KAPASITE_ERR_NO_MEMORY; or #KAPASITE_ERR_IO, with `ENOSPC` if there is too little space, and
 * `EACCES` if another user owns the file or may use it. A file that is refused is left as it was.
 */
KAPASITE_API kapasite_status kb_cache_open(const char *path, const kb_cache_config *config,
                                           kb_cache **out);

/** Says why kb_cache_open() would refuse to create a cache from `config`. O(1).
 * @return NULL for a good config; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_cache_open_check(const kb_cache_config *config);

/** Leaves a cache from kb_cache_open() as it is, for other processes. Any other cache it clears
 * and frees. Every other call, pin, load and queue must have ended. To the listener
 * the cache is then empty, and a put or a fetch gives #KAPASITE_ERR_LIMIT. Cannot fail. */
KAPASITE_API void kb_cache_destroy(kb_cache *cache);

/** @name Writing
 * @{ */

/** As kb_ttl_store_put(). It never waits for a pin: if pinned values leave no room, it gives
 * #KAPASITE_ERR_LIMIT. If the new value cannot fit beside the old one, that is evicted first,
 * unless the put needs it for its deadline or as a condition. It overtakes the key's load even if
 * it finds no room. */
KAPASITE_API kapasite_status kb_cache_put(kb_cache *cache, const void *key, size_t key_size,
                                          const void *value, size_t value_size, int64_t ttl);

/** As kb_ttl_store_put_with(). It overtakes the key's load even if #KB_PUT_IF_PRESENT finds no
 * entry. */
KAPASITE_API kapasite_status kb_cache_put_with(kb_cache *cache, const void *key, size_t key_size,
                                               const void *value, size_t value_size,
                                               const kb_put_options *options);

/** As kb_ttl_store_remove(). It overtakes the key's load even if it finds no entry. */
KAPASITE_API kapasite_status kb_cache_remove(kb_cache *cache, const void *key, size_t key_size);

/** As kb_ttl_store_remove_prefix(). It overtakes the loads of the keys that match.
 * @return #KAPASITE_OK, or #KAPASITE_ERR_NO_MEMORY with only some removed.
 */
KAPASITE_API kapasite_status kb_cache_remove_prefix(kb_cache *cache, const void *prefix,
                                                    size_t prefix_size, uint64_t *removed);

/** As kb_ttl_store_remove_if(), with `choose` asked as in kb_cache_scan(). It overtakes every load,
 * since a value that has yet to be loaded might match.
 * @return #KAPASITE_OK, or #KAPASITE_ERR_NO_MEMORY with only some removed.
 */
KAPASITE_API kapasite_status kb_cache_remove_if(kb_cache *cache, kb_scan_fn choose, void *context,
                                                uint64_t *removed);

/** As kb_ttl_store_clear(). It overtakes every load, and forgets every failure. */
KAPASITE_API kapasite_status kb_cache_clear(kb_cache *cache);

/** Adds to a counter, which is an `int64_t` in an 8-byte value. It counts as a put. O(1).
 * @param cache,key,key_size The cache, and the counter's key.
 * @param delta Any number.
 * @param ttl As for a put. A new counter starts at 0 and takes it; a live one keeps its deadline.
 * @param sum Receives the new count, or 0 on failure. May be NULL.
 * @return As kb_cache_put(); #KAPASITE_ERR_INVALID for a value of another size;
 * #KAPASITE_ERR_LIMIT if the sum would overflow.
 */
KAPASITE_API kapasite_status kb_cache_add(kb_cache *cache, const void *key, size_t key_size,
                                          int64_t delta, int64_t ttl, int64_t *sum);

/** What a #kb_modify_fn wants stored. It arrives zeroed, and later releases may add fields. */
typedef struct kb_replacement {
    /** The new bytes. They are copied after the callback has returned, so they may lie in its
     * context or in the current entry, but not on its stack. */
    const void *value;
    size_t value_size; /**< In bytes. */
    /** Ticks to live, or #KB_TTL_FOREVER. 0 keeps the deadline, and needs a current entry. */
    int64_t ttl;
    uint64_t charge; /**< As kb_put_options::charge; 0 charges the key, value and overhead. */
} kb_replacement;

/** Decides what becomes of a key. `current` is its live entry, or NULL, and lasts until the
 * decision has been carried out. Returns a #kb_action; #KB_REPLACE needs `replacement` filled in.
 */
typedef uint32_t (*kb_modify_fn)(void *context, const kb_entry *current,
                                 kb_replacement *replacement);

/** Reads an entry and keeps, replaces or removes it, as one step: a compare-and-swap, taking a
 * one-time token, or a token bucket. If the entry changes while `decide` runs, it is asked again,
 * and only its last answer counts; a deadline that alone keeps moving is let pass on the third
 * try. The first read counts as a get. O(1) for each try.
 * @return #KAPASITE_OK if the entry was replaced or removed; #KAPASITE_NOT_APPLIED for #KB_KEEP;
 * #KAPASITE_NOT_FOUND for #KB_REMOVE of no entry; #KAPASITE_ERR_INVALID for another answer; or an
 * error of kb_cache_put().
 */
KAPASITE_API kapasite_status kb_cache_modify(kb_cache *cache, const void *key, size_t key_size,
                                             kb_modify_fn decide, void *context);

/** @}
 * @name Reading
 * @{ */

/** As kb_ttl_store_get_copy(). */
KAPASITE_API kapasite_status kb_cache_get(kb_cache *cache, const void *key, size_t key_size,
                                          void *buffer, size_t capacity, size_t *value_size);

/** kb_cache_get() that slides the deadline, as kb_ttl_store_get_extend() does. */
KAPASITE_API kapasite_status kb_cache_get_extend(kb_cache *cache, const void *key, size_t key_size,
                                                 int64_t ttl, void *buffer, size_t capacity,
                                                 size_t *value_size);

/** kb_cache_get() that slides the deadline, as kb_ttl_store_get_extend_until() does. */
KAPASITE_API kapasite_status kb_cache_get_extend_until(kb_cache *cache, const void *key,
                                                       size_t key_size, int64_t ttl, int64_t latest,
                                                       void *buffer, size_t capacity,
                                                       size_t *value_size);

/** kb_cache_get() that also tells the deadline, the time left and the charge. In `out`, the key
 * is the caller's and the value is `buffer`. O(1).
 * @return As kb_cache_get(), with the entry's fields zeroed for a miss.
 */
KAPASITE_API kapasite_status kb_cache_get_entry(kb_cache *cache, const void *key, size_t key_size,
                                                void *buffer, size_t capacity, kb_entry *out,
                                                size_t out_size);

/** kb_cache_get_entry() that leaves no trace, as kb_ttl_store_peek() does. */
KAPASITE_API kapasite_status kb_cache_peek(const kb_cache *cache, const void *key, size_t key_size,
                                           void *buffer, size_t capacity, kb_entry *out,
                                           size_t out_size);

/** One key of kb_cache_get_many(), and its answer. */
typedef struct kb_cache_lookup {
    const void *key;     /**< In: the key. */
    size_t key_size;     /**< In: its size in bytes. */
    void *buffer;        /**< In: where its value goes; may be NULL if `capacity` is 0. */
    size_t capacity;     /**< In: the buffer's size in bytes. */
    uint64_t value_size; /**< Out: the value's size in bytes, or 0 for a miss. */
    int32_t status;      /**< Out: what kb_cache_get() would have returned. */
    uint32_t reserved;   /**< In: must be 0. */
} kb_cache_lookup;

/** kb_cache_get() for many keys, whose waits for memory overlap. O(count).
 * @param cache,lookups,count The cache, and an array of keys that may repeat.
 * @param lookup_size `sizeof(kb_cache_lookup)`.
 * @return #KAPASITE_OK, whatever was found. One bad lookup fails the call before any is made.
 */
KAPASITE_API kapasite_status kb_cache_get_many(kb_cache *cache, kb_cache_lookup *lookups,
                                               size_t count, size_t lookup_size);

/** A value that stays readable, unchanged and in place, whatever happens to its key. */
typedef struct kb_pin kb_pin;

/** A get that pins the value. Two pins of one value may be the same pointer; release each. O(1).
 *
 * An entry over 2 KiB is not copied. It counts against `max_bytes` until its last release, and so
 * is not evicted for that limit. A smaller one that is pinned after it has left lies outside the
 * cap.
 * @param cache,key,key_size The cache, and the key to find.
 * @param out Receives the pin, or NULL.
 * @return #KAPASITE_OK, #KAPASITE_NOT_FOUND or #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_cache_pin(kb_cache *cache, const void *key, size_t key_size,
                                          kb_pin **out);

/** A pin's bytes, aligned to 8; or NULL and 0 for NULL. `value_size` may be NULL. O(1). */
KAPASITE_API const void *kb_pin_value(const kb_pin *pin, size_t *value_size);

/** Bits of kb_pin_info::flags. */
enum kb_pin_flag {
    KB_PIN_STALE = 1 /**< The value is no longer fresh. */
};

/** How old a pinned value is, by the times that it had when it was pinned. */
typedef struct kb_pin_info {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kb_pin_flag. */
    /** Ticks since it was stored or renewed; or -1 if that was not kept. It is kept with a
     * kb_put_options::stale_ttl, and by kb_load_commit() and kb_load_renew(). */
    int64_t age;
    int64_t fresh_left; /**< Ticks until it is stale: 0 if it is, or #KB_TTL_FOREVER. */
    int64_t time_left;  /**< Ticks until it is dead: 0 if it is, or #KB_TTL_FOREVER. */
} kb_pin_info;

/** Tells a pinned value's age and state, as of now. O(1).
 * @return #KAPASITE_OK or #KAPASITE_ERR_INVALID.
 */
KAPASITE_API kapasite_status kb_pin_describe(const kb_pin *pin, kb_pin_info *out, size_t out_size);

/** Ends a pin, on any thread, and may run the listener. Accepts NULL. Cannot fail; O(1). */
KAPASITE_API void kb_pin_release(kb_pin *pin);

/** As kb_ttl_store_scan(). `visit` sees each entry as it was a moment before. If it answers
 * #KB_REMOVE and the value has changed since, it is asked again, and its eighth such answer stands.
 * A scan does not see keys that are still loading, so to purge, use kb_cache_remove_prefix() or
 * kb_cache_remove_if().
 * @return As kb_ttl_store_scan(), or #KAPASITE_ERR_NO_MEMORY, with a cursor to go on from.
 */
KAPASITE_API kapasite_status kb_cache_scan(kb_cache *cache, uint64_t *cursor, uint64_t budget,
                                           kb_scan_fn visit, void *context);

/** @}
 * @name Deadlines and time
 * @{ */

/** As kb_ttl_store_set_ttl(). When it applies, it counts as a write. */
KAPASITE_API kapasite_status kb_cache_set_ttl(kb_cache *cache, const void *key, size_t key_size,
                                              int64_t ttl, uint32_t conditions);

/** As kb_ttl_store_time_left(). */
KAPASITE_API kapasite_status kb_cache_time_left(const kb_cache *cache, const void *key,
                                                size_t key_size, int64_t *ttl);

/** As kb_ttl_store_now(). */
KAPASITE_API kapasite_status kb_cache_now(const kb_cache *cache, int64_t *now);

/** As kb_ttl_store_set_time(). */
KAPASITE_API kapasite_status kb_cache_set_time(kb_cache *cache, int64_t now);

/** @}
 * @name Upkeep
 * @{ */

/** As kb_ttl_store_sweep(), with one budget for all the shards. No lock is held for more than a
 * few hundred units of it. O(budget + shards). */
KAPASITE_API kapasite_status kb_cache_sweep(kb_cache *cache, uint64_t budget);

/** As kb_ttl_store_next_sweep(). O(shards). */
KAPASITE_API kapasite_status kb_cache_next_sweep(const kb_cache *cache, int64_t *when);

/** As kb_ttl_store_set_limits(). #KAPASITE_ERR_INVALID is also for a `max_bytes` that leaves the
 * shards no room for entries, or that is more than a shared cache was created with. O(shards). */
KAPASITE_API kapasite_status kb_cache_set_limits(kb_cache *cache, const kb_ttl_limits *limits);

/** Tells the cache's settings, with its present limits and with defaults filled in. Pointers are
 * NULL, and `struct_size` is set as an output's `filled_size` is. O(1).
 * @return #KAPASITE_OK or #KAPASITE_ERR_INVALID.
 */
KAPASITE_API kapasite_status kb_cache_describe(const kb_cache *cache, kb_ttl_config *out,
                                               size_t out_size);

/** As kb_ttl_store_stats(), for the whole cache; each shard counts its own `sweep_rounds`.
 * O(shards). */
KAPASITE_API kapasite_status kb_cache_stats(const kb_cache *cache, kb_ttl_stats *out,
                                            size_t out_size);

/** As kb_ttl_store_census(). Each shard is locked while it is counted. */
KAPASITE_API kapasite_status kb_cache_census(const kb_cache *cache, int64_t ahead,
                                             kb_ttl_census *out, size_t out_size);

/** @} */

#endif
