/** @file
 * Snapshots: a store or a cache saves its live entries, and restores them after a restart.
 *
 * A snapshot from either handle opens in either, on any platform and in any later release. It holds
 * each entry's key, value, time left and any charge of its own. Values are bytes, so a value that
 * is a pointer must not be saved.
 *
 * **Time passes while the process is down.** Time left is counted from the moment that the save
 * began. A handle on the default clock takes off the wall time since then, and never adds any; a
 * handle on another clock takes off kb_restore_options::elapsed. Ticks are never converted.
 * An entry with a kb_put_options::stale_ttl is saved for its fresh time alone, and a stale one is
 * left out.
 *
 * **Errors:** besides those that it lists, a function gives #KAPASITE_ERR_INVALID for a NULL
 * pointer, #KAPASITE_ERR_NO_MEMORY, and #KAPASITE_ERR_REENTRY inside one of a store's callbacks.
 *
 * **Memory:** a call takes a block of 64 KiB from the handle's allocator, outside `max_bytes`.
 * Reading an entry larger than that takes room for the entry.
 *
 * **Paths** are UTF-8 on Windows.
 */
#ifndef KAPASITE_SNAPSHOT_H
#define KAPASITE_SNAPSHOT_H

#include <kapasite/ttl_store.h>

struct kb_cache;

/** Takes all `size` bytes of a snapshot's next part; `size` is never 0.
 * @return #KAPASITE_OK, or a failure such as #KAPASITE_ERR_IO, which the save then returns.
 */
typedef kapasite_status (*kb_snapshot_write_fn)(void *context, const void *bytes, size_t size);

/** Gives from 1 to `capacity` of a snapshot's next bytes, or 0 if there are no more, and sets
 * `size` to how many. Nothing past the snapshot's end is ever asked for.
 * @return #KAPASITE_OK, or a failure such as #KAPASITE_ERR_IO, which the caller then returns.
 */
typedef kapasite_status (*kb_snapshot_read_fn)(void *context, void *buffer, size_t capacity,
                                               size_t *size);

/** @name Saving
 * @{ */

/** Saves the live entries to a file, all or nothing: whatever happens, `path` holds its old
 * contents or the whole new snapshot. It writes `path` with `.saving` appended, syncs it, and
 * renames it. A symbolic link is followed. A file that exists keeps its mode; a new one has 0600.
 * Two saves to one path take turns. O(entries).
 * @return #KAPASITE_OK or #KAPASITE_ERR_IO.
 */
KAPASITE_API kapasite_status kb_ttl_store_save(kb_ttl_store *store, const char *path);

/** Saves through a callback, which may not call the store. O(entries).
 * @return #KAPASITE_OK, or the callback's failure.
 */
KAPASITE_API kapasite_status kb_ttl_store_save_to(kb_ttl_store *store, kb_snapshot_write_fn write,
                                                  void *context);

/** kb_ttl_store_save() for a cache, which other threads may go on using. An entry that is unchanged
 * throughout is saved; one that changes is saved in some state that it had, absence included. */
KAPASITE_API kapasite_status kb_cache_save(struct kb_cache *cache, const char *path);

/** kb_cache_save() through a callback, which runs with no lock held and may call the cache. */
KAPASITE_API kapasite_status kb_cache_save_to(struct kb_cache *cache, kb_snapshot_write_fn write,
                                              void *context);

/** @}
 * @name Restoring
 * @{ */

/** What a restore did with the entries that it read. Each is in one of the three counts. */
typedef struct kb_restore_counts {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t reserved;    /**< 0. */
    uint64_t restored;    /**< Stored. At a limit, a later one may have evicted it again. */
    uint64_t expired;     /**< Its time had run out. */
    uint64_t left_out;    /**< Something newer had its key, or a limit refused it. */
} kb_restore_counts;

/** Bits of kb_restore_options::flags. */
enum kb_restore_flag {
    KB_RESTORE_ELAPSED = 1 /**< kb_restore_options::elapsed is set, and wall time is ignored. */
};

/** How to restore. */
typedef struct kb_restore_options {
    uint32_t struct_size; /**< `sizeof(kb_restore_options)`. */
    uint32_t flags;       /**< Bits of #kb_restore_flag; none by default. */
    /** With #KB_RESTORE_ELAPSED, the ticks from the start of the save to the start of this call:
     * not negative. Else it must be 0. */
    int64_t elapsed;
    /** Receives the counts, also when the restore fails part of the way; NULL by default. */
    kb_restore_counts *counts;
    size_t counts_size; /**< `sizeof(kb_restore_counts)` with `counts`; else it must be 0. */
} kb_restore_options;

/** Says why a restore would refuse `options`. O(1).
 * @return NULL for good options, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kb_restore_options_check(const kb_restore_options *options);

/** Adds a file's entries. A live entry with the same key stays, and limits apply as to any put. No
 * entry is stored before its block's checksum holds; those before a failure stay. O(file).
 * @param store,path The store, and the file to read.
 * @param options NULL for the defaults.
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND if there is no such file; #KAPASITE_ERR_CORRUPT if it
 * is foreign, damaged or cut short; #KAPASITE_ERR_UNSUPPORTED if its format is a later one;
 * #KAPASITE_ERR_CLOCK, with nothing restored, if it goes by the wall clock and that is over a
 * minute behind the save; #KAPASITE_ERR_IO; or an error that kb_restore_options_check() explains.
 */
KAPASITE_API kapasite_status kb_ttl_store_restore(kb_ttl_store *store, const char *path,
                                                  const kb_restore_options *options);

/** kb_ttl_store_restore() through a callback, which may not call the store. */
KAPASITE_API kapasite_status kb_ttl_store_restore_from(kb_ttl_store *store,
                                                       kb_snapshot_read_fn read, void *context,
                                                       const kb_restore_options *options);

/** kb_ttl_store_restore() for a cache, which other threads may go on using. What they do
 * meanwhile wins: a key that is being loaded, or that they write or remove, is left out. So is all
 * that comes after a clear or a kb_cache_remove_if(). */
KAPASITE_API kapasite_status kb_cache_restore(struct kb_cache *cache, const char *path,
                                              const kb_restore_options *options);

/** kb_cache_restore() through a callback, which runs with no lock held and may call the cache. */
KAPASITE_API kapasite_status kb_cache_restore_from(struct kb_cache *cache, kb_snapshot_read_fn read,
                                                   void *context,
                                                   const kb_restore_options *options);

/** @}
 * @name Reading without restoring
 * @{ */

/** Checks a snapshot and walks its entries. */
typedef struct kb_snapshot_reader kb_snapshot_reader;

/** Opens a file, and reads nothing yet; the caller destroys the reader. O(1).
 * @param path The file.
 * @param allocator Copied. NULL means malloc and free.
 * @param out Receives the reader, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_NOT_FOUND if there is no such file; #KAPASITE_ERR_IO.
 */
KAPASITE_API kapasite_status kb_snapshot_reader_open(const char *path,
                                                     const kapasite_allocator *allocator,
                                                     kb_snapshot_reader **out);

/** kb_snapshot_reader_open() on a callback. */
KAPASITE_API kapasite_status kb_snapshot_reader_create(kb_snapshot_read_fn read, void *context,
                                                       const kapasite_allocator *allocator,
                                                       kb_snapshot_reader **out);

/** Closes the reader's file, if it has one, and frees it. Accepts NULL. Cannot fail; O(1). */
KAPASITE_API void kb_snapshot_reader_destroy(kb_snapshot_reader *reader);

/** Bits of kb_snapshot_entry::flags. */
enum kb_snapshot_entry_flag {
    KB_SNAPSHOT_OWN_CHARGE = 1 /**< It was put with #KB_PUT_CHARGE. */
};

/** One saved entry. Its bytes are not aligned, and last until the reader's next entry or end. */
typedef struct kb_snapshot_entry {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kb_snapshot_entry_flag. */
    const void *key;      /**< Never NULL, and not terminated. */
    size_t key_size;      /**< In bytes. */
    const void *value;    /**< Never NULL. */
    size_t value_size;    /**< In bytes. */
    int64_t time_left;    /**< Ticks from the start of the save: at least 1, or #KB_TTL_FOREVER. */
    uint64_t charge;      /**< Its own charge if it has one; else its key's and value's bytes. */
} kb_snapshot_entry;

/** Borrows the next entry, from a block whose checksum holds. Once it gives anything but
 * #KAPASITE_OK, it keeps giving that. A whole walk costs O(file).
 * @return #KAPASITE_OK; #KAPASITE_DONE once the whole snapshot has proved sound;
 * #KAPASITE_ERR_CORRUPT or #KAPASITE_ERR_UNSUPPORTED, which kb_snapshot_reader_info() explains;
 * #KAPASITE_ERR_IO, or the callback's failure.
 */
KAPASITE_API kapasite_status kb_snapshot_reader_next(kb_snapshot_reader *reader,
                                                     kb_snapshot_entry *out, size_t out_size);

/** Bits of kb_snapshot_info::flags. */
enum kb_snapshot_flag {
    KB_SNAPSHOT_DEFAULT_CLOCK = 1 /**< Saved on the default clock: its ticks are milliseconds. */
};

/** What a reader has found so far. The header is read with the first entry. */
typedef struct kb_snapshot_info {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kb_snapshot_flag. */
    uint64_t version;     /**< Of the format, even a later one; 0 without a sound header. */
    int64_t saved_at_ms;  /**< When the save began, in milliseconds since 1970 UTC. */
    uint64_t entries;     /**< Entries given. */
    uint64_t bytes_read;  /**< Of the snapshot. */
    /** With a problem, the offset of the header, block or end mark that has it. */
    uint64_t problem_offset;
    /** Static text that says why the snapshot is corrupt or unsupported; else NULL. */
    const char *problem;
    const void *reserved_pointer; /**< NULL. */
} kb_snapshot_info;

/** Says what the header holds, how far the reader is, and what is wrong where. O(1).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kb_snapshot_reader_info(const kb_snapshot_reader *reader,
                                                     kb_snapshot_info *out, size_t out_size);

/** @} */

#endif
