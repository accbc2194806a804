/** @file
 * An in-process key/value store with an expiry for each key.
 *
 * **Keys and values** are any bytes, copied in. Either may be empty, and its pointer may then be
 * NULL. A key past #KB_MAX_KEY_SIZE or a value past #KB_MAX_VALUE_SIZE gives #KAPASITE_ERR_LIMIT.
 *
 * **Time** is counted in ticks, which are milliseconds on the default clock. An entry is dead once
 * `now >= deadline`, and is then absent to every call, whether or not its memory has been
 * reclaimed. A call reads the clock at most once. A deadline that would overflow means "never".
 *
 * **Borrowed values** are aligned to 8 bytes, and last until the next call that takes the store
 * without `const`. They may be that call's key or value, even if the call evicts them.
 *
 * **Errors:** besides those that it lists, a function gives #KAPASITE_ERR_INVALID for a NULL
 * pointer and #KAPASITE_ERR_REENTRY inside a callback; only the removal listener and a scan's
 * callback may make the `const` calls. A call that fails changes no live entry, except that a put
 * may have evicted some, and reported them, before it ran out of memory.
 *
 * **Costs** leave out the time to hash and copy the bytes.
 */
#ifndef KAPASITE_TTL_STORE_H
#define KAPASITE_TTL_STORE_H

#include <kapasite/status.h>
#include <kapasite/ttl_config.h>

/** A store. */
typedef struct kb_ttl_store kb_ttl_store;

/** Makes an empty store, which the caller destroys. O(1).
 * @param config NULL for the defaults.
 * @param out Receives the store, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID or #KAPASITE_ERR_UNSUPPORTED, which
 * kb_ttl_config_check() explains; #KAPASITE_ERR_NO_MEMORY; or #KAPASITE_ERR_UNSUPPORTED if the
 * operating system has no random bytes for the hash's secret (see #KB_TTL_FIXED_HASH).
 */
KAPASITE_API kapasite_status kb_ttl_store_create(const kb_ttl_config *config, kb_ttl_store **out);

/** Clears the store, as kb_ttl_store_clear() does, and frees it. Cannot fail. */
KAPASITE_API void kb_ttl_store_destroy(kb_ttl_store *store);

/** @name Writing
 * @{ */

/** Stores a copy of `value` under `key`, in place of any other. O(1) amortised, plus evictions.
 * @param store,key,key_size,value,value_size The store, and the bytes to copy into it.
 * @param ttl Ticks to live, at least 1, or #KB_TTL_FOREVER.
 * @return #KAPASITE_OK, and only then does the store own the value; #KAPASITE_ERR_INVALID for a
 * TTL of 0 or less; #KAPASITE_ERR_LIMIT if the entry can never fit, cannot fit beside the value
 * that it replaces or is copied from, or the store refuses when full; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_ttl_store_put(kb_ttl_store *store, const void *key, size_t key_size,
                                              const void *value, size_t value_size, int64_t ttl);

/** Bits of kb_put_options::flags. */
enum kb_put_flag {
    KB_PUT_IF_ABSENT = 1,  /**< Only if no live entry has the key. */
    KB_PUT_IF_PRESENT = 2, /**< Only if a live entry has the key. */
    /** A live entry keeps its deadline. A new one takes the options' TTL or deadline, and never
     * expires if they give neither. */
    KB_PUT_KEEP_TTL = 4,
    KB_PUT_DEADLINE = 8, /**< kb_put_options::deadline is set. */
    KB_PUT_CHARGE = 16   /**< kb_put_options::charge is set. */
};

/** How kb_ttl_store_put_with() stores a value. */
typedef struct kb_put_options {
    uint32_t struct_size; /**< `sizeof(kb_put_options)`. */
    uint32_t flags;       /**< Bits of #kb_put_flag; none by default. */
    /** Ticks to live, at least 1, or #KB_TTL_FOREVER. It must be 0 with #KB_PUT_DEADLINE, and may
     * be with #KB_PUT_KEEP_TTL or a `stale_ttl`. */
    int64_t ttl;
    /** With #KB_PUT_DEADLINE, any time on the store's clock; else it must be 0. */
    int64_t deadline;
    /** With #KB_PUT_CHARGE, any number of bytes, charged in place of key, value and overhead; else
     * it must be 0. */
    uint64_t charge;
    /** Further ticks for which the entry lives on as stale, after `ttl` or `deadline` has ended its
     * freshness: kb_cache_fetch() then serves it while one caller reloads it. To every other call
     * it is live until the end of both, and a call that sets or slides its deadline moves only that
     * end. Not negative; it must be 0 with #KB_PUT_KEEP_TTL, which keeps both times. */
    int64_t stale_ttl;
} kb_put_options;

/** Says why kb_ttl_store_put_with() would refuse `options`. O(1).
 * @return NULL for good options; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_put_options_check(const kb_put_options *options);

/** kb_ttl_store_put() with conditions, a kept or absolute deadline, or a charge of its own.
 * @return As kb_ttl_store_put(); #KAPASITE_NOT_FOUND if #KB_PUT_IF_PRESENT found no entry;
 * #KAPASITE_NOT_APPLIED if #KB_PUT_IF_ABSENT found one, or if the deadline is already past, which
 * removes any old entry; or an error that kb_put_options_check() explains.
 */
KAPASITE_API kapasite_status kb_ttl_store_put_with(kb_ttl_store *store, const void *key,
                                                   size_t key_size, const void *value,
                                                   size_t value_size,
                                                   const kb_put_options *options);

/** kb_ttl_store_get(), but the borrowed value may be written to: a counter in one lookup. Its
 * size, charge and deadline stay, and the listener hears nothing. O(1).
 * @return #KAPASITE_OK or #KAPASITE_NOT_FOUND.
 */
KAPASITE_API kapasite_status kb_ttl_store_update(kb_ttl_store *store, const void *key,
                                                 size_t key_size, void **value, size_t *value_size);

/** Removes an entry. O(1).
 * @return #KAPASITE_OK or #KAPASITE_NOT_FOUND.
 */
KAPASITE_API kapasite_status kb_ttl_store_remove(kb_ttl_store *store, const void *key,
                                                 size_t key_size);

/** Removes every entry whose key starts with `prefix`. O(entries).
 * @param store,prefix,prefix_size The store, and the bytes to match; none match every key.
 * @param removed Receives how many live entries were removed. May be NULL.
 * @return #KAPASITE_OK, whatever was found.
 */
KAPASITE_API kapasite_status kb_ttl_store_remove_prefix(kb_ttl_store *store, const void *prefix,
                                                        size_t prefix_size, uint64_t *removed);

/** kb_ttl_store_remove_prefix() for the entries to which `choose` answers #KB_REMOVE. It may make
 * the `const` calls. */
KAPASITE_API kapasite_status kb_ttl_store_remove_if(kb_ttl_store *store, kb_scan_fn choose,
                                                    void *context, uint64_t *removed);

/** Removes every entry and gives back their memory. Time and counters go on. O(entries).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kb_ttl_store_clear(kb_ttl_store *store);

/** @}
 * @name Reading
 * A get counts as a hit or a miss, makes its entry less likely to be evicted, and reclaims a dead
 * one. The `const` calls do none of these. No read allocates.
 * @{ */

/** Borrows a value. O(1).
 * @param store,key,key_size The store, and the key to find.
 * @param value,value_size Either may be NULL. They receive NULL and 0 unless the key is found.
 * @return #KAPASITE_OK or #KAPASITE_NOT_FOUND.
 */
KAPASITE_API kapasite_status kb_ttl_store_get(kb_ttl_store *store, const void *key, size_t key_size,
                                              const void **value, size_t *value_size);

/** kb_ttl_store_get() that also makes the entry last at least `ttl` more ticks: a sliding session.
 * A later deadline stays. O(1).
 * @return #KAPASITE_OK, #KAPASITE_NOT_FOUND, or #KAPASITE_ERR_INVALID for a TTL of 0 or less.
 */
KAPASITE_API kapasite_status kb_ttl_store_get_extend(kb_ttl_store *store, const void *key,
                                                     size_t key_size, int64_t ttl,
                                                     const void **value, size_t *value_size);

/** kb_ttl_store_get_extend() for a session with an absolute limit too: the entry's deadline ends up
 * no later than `latest`, a time on the store's clock. If that has passed, the entry is removed.
 */
KAPASITE_API kapasite_status kb_ttl_store_get_extend_until(kb_ttl_store *store, const void *key,
                                                           size_t key_size, int64_t ttl,
                                                           int64_t latest, const void **value,
                                                           size_t *value_size);

/** kb_ttl_store_get() that shows the whole entry, with its deadline and its time left. O(1).
 * @return #KAPASITE_OK, or #KAPASITE_NOT_FOUND with the entry's fields zeroed.
 */
KAPASITE_API kapasite_status kb_ttl_store_get_entry(kb_ttl_store *store, const void *key,
                                                    size_t key_size, kb_entry *out,
                                                    size_t out_size);

/** kb_ttl_store_get() into the caller's buffer, which may be NULL if `capacity` is 0. O(1).
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND; or #KAPASITE_ERR_LIMIT if the value is longer than
 * `capacity`. That is a hit, which copies nothing and still sets `value_size`.
 */
KAPASITE_API kapasite_status kb_ttl_store_get_copy(kb_ttl_store *store, const void *key,
                                                   size_t key_size, void *buffer, size_t capacity,
                                                   size_t *value_size);

/** One key of kb_ttl_store_get_many(), and its answer. */
typedef struct kb_lookup {
    const void *key;   /**< In: the key. */
    size_t key_size;   /**< In: its size in bytes. */
    const void *value; /**< Out: the borrowed value, or NULL for a miss. */
    size_t value_size; /**< Out: its size in bytes, or 0 for a miss. */
} kb_lookup;

/** Gets many keys at one instant, and faster than one at a time, since their cache misses overlap.
 * The values are borrowed together. O(count).
 * @param store,lookups,count The store, and an array of keys that may repeat.
 * @param lookup_size `sizeof(kb_lookup)`.
 * @return #KAPASITE_OK, whatever was found. One bad key fails the call before any is looked up.
 */
KAPASITE_API kapasite_status kb_ttl_store_get_many(kb_ttl_store *store, kb_lookup *lookups,
                                                   size_t count, size_t lookup_size);

/** kb_ttl_store_get_many() that leaves no trace: it counts nothing and reclaims nothing. It also
 * brings the keys' memory into the processor's cache, which speeds the calls on them that follow.
 */
KAPASITE_API kapasite_status kb_ttl_store_peek_many(const kb_ttl_store *store, kb_lookup *lookups,
                                                    size_t count, size_t lookup_size);

/** Borrows a whole entry and leaves no trace. `out` may be NULL, to test for the key alone. O(1).
 * @return #KAPASITE_OK, or #KAPASITE_NOT_FOUND with the entry's fields zeroed.
 */
KAPASITE_API kapasite_status kb_ttl_store_peek(const kb_ttl_store *store, const void *key,
                                               size_t key_size, kb_entry *out, size_t out_size);

/** Takes one step of a scan, which holds nothing between calls and survives any writes. An entry
 * that is live throughout is seen exactly once, in no promised order, and another at most once.
 * O(budget).
 * @param store The store.
 * @param cursor 0 to start; then what the last call left. It is 0 again at the end.
 * @param budget About how many entries to look at; at least 1. A call may see a few more, or none.
 * @param visit,context Sees each entry, and may make the `const` calls.
 * @return #KAPASITE_AGAIN, or #KAPASITE_OK at the end; #KAPASITE_ERR_INVALID for a cursor that no
 * scan can leave.
 */
KAPASITE_API kapasite_status kb_ttl_store_scan(kb_ttl_store *store, uint64_t *cursor,
                                               uint64_t budget, kb_scan_fn visit, void *context);

/** Walks the live entries of a store. */
typedef struct kb_entry_iter kb_entry_iter;

/** Starts a walk, in no promised order; the caller destroys it. Reads, removals and sweeps may go
 * on beside it, but sweeps compact nothing until it ends. O(1).
 * @return #KAPASITE_OK or #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_entry_iter_create(kb_ttl_store *store, kb_entry_iter **out);

/** Borrows the next entry that is live now, as kb_ttl_store_peek() would. A whole walk costs
 * O(memory held).
 * @return #KAPASITE_OK; #KAPASITE_DONE; or #KAPASITE_ERR_INVALID after a clear, or a put whose
 * conditions held.
 */
KAPASITE_API kapasite_status kb_entry_iter_next(kb_entry_iter *iter, kb_entry *out,
                                                size_t out_size);

/** Frees the iterator. Cannot fail; O(1). */
KAPASITE_API void kb_entry_iter_destroy(kb_entry_iter *iter);

/** @}
 * @name Deadlines and time
 * @{ */

/** Conditions of kb_ttl_store_set_ttl(), as in Redis's EXPIRE. No deadline counts as the latest
 * of all. Only #KB_IF_HAS_TTL combines with another: #KB_IF_LATER or #KB_IF_EARLIER. */
enum kb_ttl_condition {
    KB_IF_NO_TTL = 1,  /**< The entry has no deadline (NX). */
    KB_IF_HAS_TTL = 2, /**< The entry has a deadline (XX). */
    KB_IF_LATER = 4,   /**< The new deadline is later (GT). */
    KB_IF_EARLIER = 8  /**< The new deadline is earlier (LT). */
};

/** Gives an entry a new TTL. It never allocates, so it works in a full store. O(1).
 * @param store,key,key_size The store, and the key to find.
 * @param ttl Ticks from now. #KB_TTL_FOREVER makes the entry permanent; 0 or less removes it.
 * @param conditions Bits of #kb_ttl_condition; 0 means always.
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND; #KAPASITE_NOT_APPLIED; #KAPASITE_ERR_INVALID for
 * conditions that do not combine; #KAPASITE_ERR_UNSUPPORTED for unknown ones.
 */
KAPASITE_API kapasite_status kb_ttl_store_set_ttl(kb_ttl_store *store, const void *key,
                                                  size_t key_size, int64_t ttl,
                                                  uint32_t conditions);

/** Tells the ticks that an entry has left: at least 1, or #KB_TTL_FOREVER. O(1).
 * @return #KAPASITE_OK, or #KAPASITE_NOT_FOUND with `ttl` set to 0.
 */
KAPASITE_API kapasite_status kb_ttl_store_time_left(const kb_ttl_store *store, const void *key,
                                                    size_t key_size, int64_t *ttl);

/** Tells the store's time. It never goes back, and stops one tick short of #KB_TTL_FOREVER. O(1).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kb_ttl_store_now(const kb_ttl_store *store, int64_t *now);

/** Moves a manual clock. It reclaims nothing by itself. O(1).
 * @return #KAPASITE_OK, or #KAPASITE_ERR_INVALID for an earlier time or another kind of clock.
 */
KAPASITE_API kapasite_status kb_ttl_store_set_time(kb_ttl_store *store, int64_t now);

/** @}
 * @name Limits and sweeping
 * @{ */

/** Replaces all three limits. A store that holds more than they allow stops growing at once, and
 * each put and sweep evicts a bounded step towards them; one that refuses when full evicts nothing,
 * and waits for entries to go. O(1).
 * @return #KAPASITE_OK, or an error that kb_ttl_limits_check() explains.
 */
KAPASITE_API kapasite_status kb_ttl_store_set_limits(kb_ttl_store *store,
                                                     const kb_ttl_limits *limits);

/** As a sweep's budget: finish the work, however much there is. */
#define KB_TTL_NO_BUDGET UINT64_MAX

/** Reclaims dead entries as the policy says, evicts down to a lowered limit, then gives sparse
 * memory back. It needs no memory.
 * O(budget), except that merging two index segments, up to 1,000 units, happens in one call once
 * earlier calls have saved up for it.
 * @param store The store.
 * @param budget Units of work, at least 1. A unit is one entry examined or moved.
 * @return #KAPASITE_OK, or #KAPASITE_AGAIN if the budget ran out with work left.
 */
KAPASITE_API kapasite_status kb_ttl_store_sweep(kb_ttl_store *store, uint64_t budget);

/** Tells when to sweep next, on the store's clock: now at the earliest, or #KB_TTL_FOREVER.
 *
 * Ordered: no later than the earliest deadline. Sampled and Redis: a period after the last
 * finished cycle. Lazy: never. Just after a sweep that gave #KAPASITE_OK it is later than that
 * sweep's time, so a loop cannot spin. Writes and removals can bring it forward, so ask again after
 * them. O(1).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kb_ttl_store_next_sweep(const kb_ttl_store *store, int64_t *when);

/** @} */

#endif
