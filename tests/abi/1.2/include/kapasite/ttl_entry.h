/** @file
 * One entry of a TTL store, as reads, walks and the removal listener show it.
 */
#ifndef KAPASITE_TTL_ENTRY_H
#define KAPASITE_TTL_ENTRY_H

#include <stddef.h>
#include <stdint.h>

#define KB_TTL_FOREVER INT64_MAX     /**< As a TTL, a deadline or a due time: never. */
#define KB_MAX_KEY_SIZE 65536        /**< The longest key, in bytes: 64 KiB. */
#define KB_MAX_VALUE_SIZE 1073741824 /**< The longest value, in bytes: 1 GiB. */

/** Why a value left the store: kb_entry::cause. */
enum kb_cause {
    KB_CAUSE_NONE = 0,     /**< It has not left. */
    KB_CAUSE_EXPIRED = 1,  /**< It was dead, whichever call came across it. */
    KB_CAUSE_REPLACED = 2, /**< A put overwrote it. */
    KB_CAUSE_REMOVED = 3,  /**< It was removed, or given a deadline already past. */
    KB_CAUSE_EVICTED = 4,  /**< It made room at a limit. */
    KB_CAUSE_CLEARED = 5   /**< The store was cleared or destroyed. */
};

/** A view of one entry. The store owns the bytes that it points to. */
typedef struct kb_entry {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t cause;       /**< A #kb_cause. */
    const void *key;      /**< Never NULL, and not terminated. */
    size_t key_size;      /**< In bytes. */
    const void *value;    /**< Never NULL; aligned to 8 bytes. */
    size_t value_size;    /**< In bytes. */
    int64_t deadline;     /**< The first tick at which it is dead, or #KB_TTL_FOREVER. */
    int64_t time_left;    /**< Ticks until then, as of the call: 0 if dead, or #KB_TTL_FOREVER. */
    uint64_t charge;      /**< The bytes that it is charged. */
} kb_entry;

/** Hears of each stored value exactly once, as it leaves, so that values can own resources.
 *
 * `entry` and its bytes last until the listener returns. A store's listener may make `const` calls
 * on it; any other call gives #KAPASITE_ERR_REENTRY. A put that has to make room may run it
 * before copying a key or value longer than 2 KiB, so it must not free those.
 */
typedef void (*kb_removal_fn)(void *context, const kb_entry *entry);

/** What a callback wants done with an entry. */
enum kb_action {
    KB_KEEP = 0,   /**< Leave it as it is. */
    KB_REMOVE = 1, /**< Remove it. */
    KB_REPLACE = 2 /**< Store another value; for kb_cache_modify() alone. */
};

/** Sees one live entry of a scan, which lasts until it returns. Returns #KB_KEEP or #KB_REMOVE. */
typedef uint32_t (*kb_scan_fn)(void *context, const kb_entry *entry);

#endif
