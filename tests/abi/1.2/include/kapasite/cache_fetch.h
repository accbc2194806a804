/** @file
 * A get with at most one current load for each key, so that a miss causes no stampede.
 *
 * The caller does the loading, outside the library, so an event loop can fetch as well as a thread.
 * A slow load delays no other key.
 *
 * **Overtaking.** A write, a removal or a clear during a load wins. That load then stores nothing,
 * no fetch gets its value, and its waiters start their fetch again. After a takeover two loads run,
 * and the first to finish overtakes the other.
 *
 * **Freshness.** A value that is stored with a kb_put_options::stale_ttl is still served once it is
 * stale, while one caller reloads it and while loads fail. kb_pin_describe() tells which it is.
 *
 * **Processes.** In a shared cache there is one load over all the processes. A value that cannot be
 * kept reaches the waiters of the others too, unless it is more than a 64th of a shard's bytes;
 * then each of those processes loads it in turn. Each load that runs takes about 160 bytes of the
 * cache's memory, and a fetch gives #KAPASITE_ERR_NO_MEMORY if loads have taken it all.
 */
#ifndef KAPASITE_CACHE_FETCH_H
#define KAPASITE_CACHE_FETCH_H

#include <kapasite/cache_calls.h>

/** The duty to load one key. One of the calls under "Ending a load" ends it, on any thread. */
typedef struct kb_load kb_load;

/** Bits of kb_fetch_options::flags. */
enum kb_fetch_flag {
    /** With #KAPASITE_NOT_APPLIED, `value` pins the failure's reason, which may be empty. */
    KB_FETCH_REASON = 1
};

/** How a fetch waits, refreshes and takes over. No field may be negative. */
typedef struct kb_fetch_options {
    uint32_t struct_size; /**< `sizeof(kb_fetch_options)`. */
    uint32_t flags;       /**< Bits of #kb_fetch_flag; none by default. */
    /** Real milliseconds to wait for another's load. 0 does not wait; #KB_TTL_FOREVER has no end.
     */
    int64_t wait_ms;
    /** In an entry's last so many fresh ticks, one caller is asked to reload it. 0 is never. */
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
 * | #KAPASITE_OK | pinned | set | A stale hit, or one in the refresh window: use it, and reload |
 * | #KAPASITE_NOT_FOUND | NULL | set | Load it |
 * | #KAPASITE_AGAIN | NULL | NULL | Another's load outlasted `wait_ms` |
 * | #KAPASITE_NOT_APPLIED | NULL | NULL | A load failed less than its `retry_after` ago |
 *
 * @param cache,key,key_size The cache, and the key to find.
 * @param options NULL waits for ever, and neither refreshes early nor takes over.
 * @param value,load Both are always set: to NULL on an error.
 * @return A status above; #KAPASITE_ERR_NO_MEMORY; an error that kb_fetch_options_check()
 * explains; or #KAPASITE_ERR_REENTRY for an endless wait that could never end: on a load that this
 * thread began, or whose thread is waiting, at any remove, for one that this thread began. A thread
 * that has handed its load on can give a finite wait.
 */
KAPASITE_API kapasite_status kb_cache_fetch(kb_cache *cache, const void *key, size_t key_size,
                                            const kb_fetch_options *options, kb_pin **value,
                                            kb_load **load);

/** @name Fetching from an event loop
 * @{ */

/** The fetches that one event loop is waiting for. It serves one thread at a time. After `fork`
 * the child may only destroy it. */
typedef struct kb_fetch_queue kb_fetch_queue;

/** One of those fetches. It lasts until its callback is called, or it is cancelled. */
typedef struct kb_waiter kb_waiter;

/** Gets what kb_cache_fetch() would have given after its wait, and owns `value` and `load`. It runs
 * inside kb_fetch_queue_run() with no lock held. It may make any call but to run or destroy the
 * queue, or to destroy the cache. */
typedef void (*kb_fetch_fn)(void *context, kapasite_status status, kb_pin *value, kb_load *load);

/** Makes a queue, which the caller destroys before the cache. O(1).
 * @param cache The cache.
 * @param out Receives the queue, or NULL on failure.
 * @return #KAPASITE_OK, #KAPASITE_ERR_NO_MEMORY, or #KAPASITE_ERR_IO for want of descriptors.
 */
KAPASITE_API kapasite_status kb_fetch_queue_create(kb_cache *cache, kb_fetch_queue **out);

/** Cancels the queue's waiters and frees it. Accepts NULL. Cannot fail; O(waiters). */
KAPASITE_API void kb_fetch_queue_destroy(kb_fetch_queue *queue);

/** A descriptor that becomes readable when kb_fetch_queue_run() may have work, and stays so until
 * that has run; or -1 for NULL. Watch it, but neither read nor close it. On Windows it is a
 * `HANDLE` to wait on. O(1). */
KAPASITE_API int64_t kb_fetch_queue_descriptor(const kb_fetch_queue *queue);

/** Calls the callback of each waiter that now has its answer. It waits for no load. O(waiters) at
 * most.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_REENTRY inside one of its callbacks.
 */
KAPASITE_API kapasite_status kb_fetch_queue_run(kb_fetch_queue *queue);

/** kb_cache_fetch() that does not wait. It answers at once if it can. Where that call would wait,
 * this one gives #KAPASITE_AGAIN and a waiter, and `done` gets the answer later, exactly once
 * unless the waiter is cancelled. It counts as one get, however long it waits. O(1).
 * @param queue,key,key_size A queue of the cache, and the key, which is copied.
 * @param options As for kb_cache_fetch(). With a `wait_ms` of 0 there is never a waiter.
 * @param done,context The callback, which is never called from inside this call.
 * @param value,load As for kb_cache_fetch().
 * @param waiter Receives the waiter, or NULL if the fetch has its answer. May be NULL.
 * @return As kb_cache_fetch(), but never #KAPASITE_ERR_REENTRY.
 */
KAPASITE_API kapasite_status kb_cache_fetch_async(kb_fetch_queue *queue, const void *key,
                                                  size_t key_size, const kb_fetch_options *options,
                                                  kb_fetch_fn done, void *context, kb_pin **value,
                                                  kb_load **load, kb_waiter **waiter);

/** Ends a waiter whose callback has not been called, and never will be. It is a call on its queue.
 * Accepts NULL. Cannot fail; O(1). */
KAPASITE_API void kb_waiter_cancel(kb_waiter *waiter);

/** @}
 * @name Ending a load
 * @{ */

/** Stores the loaded value, wakes the waiters, and ends the load, whatever it returns.
 *
 * Waiters get the value even if it is not kept, for want of room or because its deadline is already
 * past. The key's old value then goes too, unless the cache refuses when full. A listener hears of
 * the value if and only if the status is #KAPASITE_OK: one that only waiters get counts as stored
 * and evicted, so that whatever it points to outlives their pins.
 * @return As kb_cache_put(), or #KAPASITE_NOT_APPLIED if the load was overtaken. After a bad
 * argument, one waiter takes over.
 */
KAPASITE_API kapasite_status kb_load_finish(kb_load *load, const void *value, size_t value_size,
                                            int64_t ttl);

/** kb_load_finish() with the options of kb_cache_put_with(): a deadline, a charge or a stale time.
 */
KAPASITE_API kapasite_status kb_load_finish_with(kb_load *load, const void *value,
                                                 size_t value_size, const kb_put_options *options);

/** Gives room for the load's value to be written where it will stay, and does not end the load.
 *
 * Calling again changes the size, and keeps the bytes that fit. Room comes from outside the cache
 * if that cannot spare it, if it is up to 2 KiB, or if it has grown large. O(1), plus evictions.
 * @param load,size The load, and the bytes wanted.
 * @param buffer Receives the room, aligned to 8, which lasts until the next call on the load; or
 * NULL on failure, which leaves any earlier room as it was.
 * @return #KAPASITE_OK; #KAPASITE_ERR_LIMIT past #KB_MAX_VALUE_SIZE; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kb_load_reserve(kb_load *load, size_t size, void **buffer);

/** kb_load_finish_with() for the first `value_size` bytes of the reserved room. They are not copied
 * unless they lie outside the cache, or leave over an eighth of the room unused.
 * @param load,value_size,options The load, the value's size, and how to store it.
 * @param value Receives a pin on the value, even if it was overtaken or could not be kept; or NULL
 * after a bad argument or without memory. Unless the status is #KAPASITE_OK, it keeps just the
 * bytes, and no listener will hear of them. May be NULL.
 */
KAPASITE_API kapasite_status kb_load_commit(kb_load *load, size_t value_size,
                                            const kb_put_options *options, kb_pin **value);

/** kb_load_finish_with() for a value that has not changed, as after an HTTP 304. `value` is a pin
 * on the key's value, and stays the caller's. A large value is not copied, and the listener does
 * not hear of it. */
KAPASITE_API kapasite_status kb_load_renew(kb_load *load, const kb_pin *value,
                                           const kb_put_options *options);

/** Ends a load with no value. A failed refresh leaves the old value until its deadline. Accepts
 * NULL. Cannot fail; O(waiters for the key), since each of them looks again.
 * @param load The load.
 * @param retry_after Ticks for which no one is asked to load the key. With 0 or less, one waiter
 * takes over. A cache remembers up to 4 MiB of failures, some 20,000, and forgets the oldest
 * first. A shared one keeps them within a 64th of `max_bytes` too.
 */
KAPASITE_API void kb_load_fail(kb_load *load, int64_t retry_after);

/** The longest reason for a failure, in bytes. */
#define KB_MAX_REASON_SIZE 256

/** kb_load_fail() with a few bytes, such as a status, for each fetch that the failure turns away:
 * see #KB_FETCH_REASON. A longer reason is cut short, and a NULL one is empty. */
KAPASITE_API void kb_load_fail_with(kb_load *load, int64_t retry_after, const void *reason,
                                    size_t reason_size);

/** @} */

/** Levels now, and counts since the cache was made. `loads` is always `finished + failed +
 * overtaken + running`. */
typedef struct kb_fetch_stats {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */

    uint64_t loads;     /**< Loads handed out. */
    uint64_t refreshes; /**< Those that came with a hit. */
    uint64_t takeovers; /**< Those that joined one past its `load_timeout`. */
    uint64_t finished;  /**< Loads that ended with a value. */
    uint64_t failed;    /**< Loads that ended with none, or whose process died. */
    uint64_t overtaken; /**< Loads that lost to a write, a removal, a clear or another load. */
    uint64_t running;   /**< Loads that could still finish. */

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
