/** @file
 * `kb_cache`: a key/value store with an expiry for each key, that threads can share.
 *
 * Any thread may make any call at any time, but for kb_cache_destroy(). The rules of ttl_store.h on
 * keys, values, time and errors hold here too. Nothing is borrowed: a value is copied out, or
 * pinned.
 *
 * **Order.** The calls on one key take effect one at a time, each at some moment before it returns,
 * and time never goes back from one thread to another. A call that covers many keys goes shard by
 * shard, and is not one moment. Counters are exact once the threads are quiet.
 *
 * **Limits** are for the whole cache, and its shards draw on them as they need.
 *
 * **Callbacks** may run on any thread that calls the cache, and on several at once.
 * - The removal listener, and those of kb_cache_modify() and kb_cache_scan(), run with no lock held
 *   and may make any call but kb_cache_destroy(). The listener hears of a value before the call
 *   that removed it returns; or, if it is pinned or being read, when that ends. Calls that the
 *   listener makes run it again up to 16 deep, and then leave it to an outer call.
 * - The clock, the allocator and the generator must not call the cache.
 *
 * **After `fork`,** the child may use a cache if no other thread was in a call to it, and should
 * give its fetches a finite wait, since the parent's loads never end there. Otherwise it must leave
 * the cache alone, and not even destroy it.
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
    /** The most parts with a lock of their own, up to #KB_MAX_SHARDS. A cache takes a power of
     * two, and no more than one for each MiB of `max_bytes`, or for each 64 of `max_entries`. 0
     * chooses from the limits and the processors. */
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

/** Clears the cache and frees it. Every other call, pin and load must have ended. To the listener
 * the cache is then empty, and a put or a fetch gives #KAPASITE_ERR_LIMIT. Cannot fail. */
KAPASITE_API void kb_cache_destroy(kb_cache *cache);

/** @name Writing
 * @{ */

/** As kb_ttl_store_put(). It never waits for a pin: if pinned values leave no room, it gives
 * #KAPASITE_ERR_LIMIT. */
KAPASITE_API kapasite_status kb_cache_put(kb_cache *cache, const void *key, size_t key_size,
                                          const void *value, size_t value_size, int64_t ttl);

/** As kb_ttl_store_put_with(). It overtakes the key's load even if #KB_PUT_IF_PRESENT finds no
 * entry. */
KAPASITE_API kapasite_status kb_cache_put_with(kb_cache *cache, const void *key, size_t key_size,
                                               const void *value, size_t value_size,
                                               const kb_put_options *options);

/** As kb_ttl_store_remove(). It overtakes the key's load even if it finds no entry. */
KAPASITE_API kapasite_status kb_cache_remove(kb_cache *cache, const void *key, size_t key_size);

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
 * and only its last answer counts. The first read counts as a get. O(1) for each try.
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
 * An entry over 2 KiB is not copied, and counts against `max_bytes` until its last release. A
 * smaller one that is pinned after it has left lies outside the cap.
 * @param cache,key,key_size The cache, and the key to find.
 * @param out Receives the pin, or NULL.
 * @return #KAPASITE_OK, #KAPASITE_NOT_FOUND or #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_cache_pin(kb_cache *cache, const void *key, size_t key_size,
                                          kb_pin **out);

/** A pin's bytes, aligned to 8; or NULL and 0 for NULL. `value_size` may be NULL. O(1). */
KAPASITE_API const void *kb_pin_value(const kb_pin *pin, size_t *value_size);

/** Ends a pin, on any thread, and may run the listener. Accepts NULL. Cannot fail; O(1). */
KAPASITE_API void kb_pin_release(kb_pin *pin);

/** As kb_ttl_store_scan(). `visit` sees each entry as it was a moment before, and #KB_REMOVE
 * spares one whose value has changed since. A scan does not see keys that are still loading.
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

/** As kb_ttl_store_set_limits(). The shards stay as they are, so #KAPASITE_ERR_INVALID is also
 * for a `max_bytes` under 32 KiB for each. O(shards). */
KAPASITE_API kapasite_status kb_cache_set_limits(kb_cache *cache, const kb_ttl_limits *limits);

/** As kb_ttl_store_stats(), for the whole cache; each shard counts its own `sweep_rounds`.
 * O(shards). */
KAPASITE_API kapasite_status kb_cache_stats(const kb_cache *cache, kb_ttl_stats *out,
                                            size_t out_size);

/** As kb_ttl_store_census(). Each shard is locked while it is counted. */
KAPASITE_API kapasite_status kb_cache_census(const kb_cache *cache, int64_t ahead,
                                             kb_ttl_census *out, size_t out_size);

/** @} */

#endif
