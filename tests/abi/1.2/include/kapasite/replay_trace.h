/** @file
 * What a replay and a sizer share: a trace's operations, and the kinds of cache that they model.
 *
 * A trace arrives a **step** at a time: the operations of one instant, in order. Times are
 * milliseconds from any origin, within 2^60 of 0. One that goes backwards is held at the latest.
 * Values are charged by size and never stored, and keys are kept as digests of 64 bits or more.
 *
 * A **fill** is the write with which a service stores what it has just missed. It is a write within
 * a second of a read that missed, with any delete just before it and any TTL set just after it. A
 * trace seldom tells which reads missed, so that is worked out from its writes and TTLs. Any other
 * write is an update.
 *
 * A later version may add values to each enum here: kinds, flags, value types, eviction rules,
 * footprints and traits. A library that does not know an input gives #KAPASITE_ERR_UNSUPPORTED.
 */
#ifndef KAPASITE_REPLAY_TRACE_H
#define KAPASITE_REPLAY_TRACE_H

#include <kapasite/ttl_store.h>

#define KB_MAX_DATABASES 4096 /**< kb_operation::database is below this. */
#define KB_MAX_ITEM_BYTES                                                                          \
    UINT64_C(68719476736)         /**< The most that a key or a value is charged: 64 GiB. */
#define KB_MAX_REPEATS 1000000000 /**< The greatest kb_operation::repeats. */

/** What an operation does: kb_operation::kind. */
enum kb_operation_kind {
    KB_OP_READ = 0,           /**< Counts as a hit or a miss. */
    KB_OP_WRITE = 1,          /**< Stores a value. */
    KB_OP_APPEND = 2,         /**< A write that adds to a live entry, which keeps its deadline. */
    KB_OP_INCREMENT = 3,      /**< A write that leaves a live entry as it is. */
    KB_OP_SET_TTL = 4,        /**< Gives a live entry a new TTL. */
    KB_OP_DELETE = 5,         /**< Removes an entry. */
    KB_OP_FLUSH_DATABASE = 6, /**< Removes every entry of the operation's database. */
    KB_OP_FLUSH_ALL = 7       /**< Removes every entry. */
};

/** Bits of kb_operation::flags. */
enum kb_operation_flag {
    KB_OPERATION_KEY_BYTES = 1,  /**< kb_operation::key_bytes is set. */
    KB_OPERATION_HIT = 2,        /**< The trace records that this read hit. */
    KB_OPERATION_MISSED = 4,     /**< The trace records that it missed. */
    KB_OPERATION_MEMBER_TTLS = 8 /**< The value is a hash whose fields have TTLs of their own. */
};

/** What a value is: kb_operation::value_type. Only Redis's and Valkey's footprints care. */
enum kb_value_type {
    KB_VALUE_STRING = 0,      /**< Any bytes. */
    KB_VALUE_INTEGER = 1,     /**< A string that spells a 64-bit integer. */
    KB_VALUE_HASH = 2,        /**< A member's bytes are its field's and its value's. */
    KB_VALUE_SET = 3,         /**< A set of strings. */
    KB_VALUE_INTEGER_SET = 4, /**< A set whose members all spell integers. */
    KB_VALUE_SORTED_SET = 5,  /**< A member's bytes are its name's, and 8 for its score. */
    KB_VALUE_LIST = 6,        /**< Its members are its items. */
    KB_VALUE_STREAM = 7       /**< Its members are its entries. */
};

/** One operation of a trace. */
typedef struct kb_operation {
    uint32_t kind;  /**< A #kb_operation_kind. */
    uint32_t flags; /**< Bits of #kb_operation_flag; none by default. */
    /** For a write: #KB_PUT_IF_ABSENT or #KB_PUT_IF_PRESENT, and #KB_PUT_KEEP_TTL. For
     * #KB_OP_SET_TTL: bits of #kb_ttl_condition. None by default. */
    uint32_t conditions;
    uint32_t database; /**< The same key in two databases is two keys; 0 by default. */

    const void *key; /**< Any bytes; NULL if there are none. */
    size_t key_size; /**< Up to #KB_MAX_KEY_SIZE. */
    /** With #KB_OPERATION_KEY_BYTES, charged in place of `key_size`, as for an anonymised key. */
    uint64_t key_bytes;
    /** The value's size. On a read, 0 means that the trace does not tell it. */
    uint64_t value_bytes;
    uint32_t value_type; /**< A #kb_value_type; a string by default. */
    /** The size of the longest name, field or value that a collection has held; 0 by default. */
    uint32_t longest_member;
    uint64_t members; /**< A collection's, up to 2^32. `value_bytes` is the sum of their sizes. */
    /** Milliseconds to live, or #KB_TTL_FOREVER. A write or a new TTL of 0 or less removes the
     * entry. A read never changes a deadline, but may tell a sizer the TTL that its key is stored
     * with after a miss; there, 0 or #KB_TTL_FOREVER means that the trace does not tell it. */
    int64_t ttl;
    uint64_t repeats; /**< How many times in a row it happens; 0 means 1. */
    /** What Redis gives the value in its compact form: a collection's members as a listpack or an
     * intset holds them, or a string with its room to grow. 0, the default, has that estimated. */
    uint64_t encoded_bytes;
} kb_operation;

/** Which live entry a full cache gives up. */
enum kb_eviction_rule {
    KB_EVICTION_STORE = 0, /**< The one that this library's store would. */
    KB_EVICTION_LRU = 1    /**< The least recently used, as Redis and memcached aim to. */
};

/** What an entry is charged. All but the first are estimates of real memory on a 64-bit machine,
 * and come with a fixed cost that counts against a limit too. */
enum kb_footprint {
    KB_FOOTPRINT_PLAIN = 0,     /**< Its key and its value. */
    KB_FOOTPRINT_STORE = 1,     /**< What it takes of kb_ttl_config::max_bytes. */
    KB_FOOTPRINT_REDIS = 2,     /**< What it takes of Redis 7.0's `maxmemory`. */
    KB_FOOTPRINT_MEMCACHED = 3, /**< What it takes of memcached 1.6's `-m`. */
    KB_FOOTPRINT_REDIS_7_2 = 4, /**< What it takes of Redis 7.2's or 7.4's `maxmemory`. */
    KB_FOOTPRINT_REDIS_8 = 5,   /**< What it takes of Redis 8.6's or 8.8's. */
    KB_FOOTPRINT_VALKEY_9 = 6   /**< What it takes of Valkey 9.0's or 9.1's. */
};

/** What a trace has shown of the service and the cache that made it: bits of a `traits` field.
 * Keys are judged by kind, which the words in their names tell, so a trace may show opposites. */
enum kb_trace_trait {
    /** The service stores what it misses. */
    KB_TRACE_FILLS = 1,
    /** The cache was evicting: a read of a key that had long been idle was followed by a write, and
     * a read of one in use was not. Those writes count as fills. */
    KB_TRACE_EVICTS = 2,
    /** The cache was warm: keys that are read, with no write following, were there already. */
    KB_TRACE_WARM = 4,
    /** Some keys that are read and never written do not exist, and always miss: the cache started
     * empty, or they outlast the TTLs of their kind. */
    KB_TRACE_ABSENT_KEYS = 8,
    /** The service does not store what it misses, as with sessions: no write follows most sure
     * misses, or keys are written before they are ever read. */
    KB_TRACE_UNFILLED = 16,
    /** More first reads missed than the TTLs explain. Those keys are taken to be new. If they had
     * been evicted, a larger cache has more hits than are given. */
    KB_TRACE_PERHAPS_EVICTS = 32,
    /** Over 5% of the reads are of keys that are never written, and outlast every TTL. They
     * are taken to be there, with no expiry. If they do not exist, the hits given are too many. */
    KB_TRACE_PERHAPS_ABSENT_KEYS = 64
};

/** The bytes that an empty cache takes under a #kb_footprint; 0 for an unknown one. O(1). */
KAPASITE_API uint64_t kb_footprint_fixed_bytes(uint32_t footprint);

#endif
