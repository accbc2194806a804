/* Tables grow by doubling, so an entry's share of one is its mean between two doublings. */
#include "replay/footprint.h"

#include "core/arithmetic.h"

static uint64_t rounded_up(uint64_t size, uint64_t step) {
    return (size + step - 1) / step * step;
}

/* An allocator's sizes: multiples of `least_step`, then 2^`bits` steps to each doubling. */
static uint64_t size_class(uint64_t size, uint64_t least_step, uint32_t bits) {
    const uint64_t step = (UINT64_C(1) << kapasite_highest_bit((size - 1) | 1)) >> bits;
    return rounded_up(size, kapasite_max(step, least_step));
}

enum {
    STORE_HEADER = 16,
    STORE_LONGEST_RECORD = 2048,
    STORE_SPILL = 40,        /* a long body's own header, and the record that points to it */
    STORE_TABLES_SHARE = 14, /* of the index, and of what eviction remembers */
};

static uint64_t store_bytes(kb_item_shape item) {
    const uint64_t body = rounded_up(item.key_bytes, 8) + rounded_up(item.value_bytes, 8);
    const uint64_t record = STORE_HEADER + body <= STORE_LONGEST_RECORD
                                ? size_class(STORE_HEADER + body, 8, 3)
                                : STORE_SPILL + body;
    return record + record / 64 + STORE_TABLES_SHARE;
}

/* The limits are the server's defaults. */
enum {
    REDIS_TABLE_NODE = 32,
    REDIS_TABLE_ENTRY = REDIS_TABLE_NODE + 12, /* with its share of the buckets */
    REDIS_TABLE_HEAD = 64,
    REDIS_OBJECT = 16,
    REDIS_LONGEST_EMBEDDED = 44,
    REDIS_LONGEST_PACKED = 64,
    REDIS_MOST_PACKED = 512,
    REDIS_MOST_PACKED_SCORES = 128,
    REDIS_PACK_HEAD = 8,
    REDIS_PACKED_STRING = 2,
    REDIS_SCORE = 8,
    REDIS_SKIP_LIST_HEAD = 688,
    REDIS_SKIP_LIST_NODE = 54, /* at its mean height */
    REDIS_LIST_HEAD = 48,
    REDIS_LIST_NODE = 48,
    REDIS_LIST_BLOCK = 8192,
    REDIS_STREAM_HEAD = 160,
    REDIS_STREAM_BLOCK = 4096, /* the newest is allocated whole */
    REDIS_STREAM_ENTRY = 8,
};

static uint64_t jemalloc_bytes(uint64_t size) {
    return size <= 8 ? 8 : size_class(size, 16, 2);
}

static uint64_t redis_string_bytes(uint64_t size) {
    const uint64_t header = size < 32 ? 1 : size < 256 ? 3 : size < 65536 ? 5 : 9;
    return jemalloc_bytes(header + size + 1);
}

/* A small collection is one block. */
static uint64_t redis_packed_bytes(uint64_t bytes) {
    return jemalloc_bytes(REDIS_PACK_HEAD + bytes);
}

/* A large one is a table, whose members each have `strings` strings of their own. */
static uint64_t redis_table_bytes(uint64_t bytes, uint64_t members, uint64_t strings) {
    const uint64_t count = kapasite_max(members * strings, 1);
    return REDIS_TABLE_HEAD + members * REDIS_TABLE_ENTRY +
           count * redis_string_bytes(bytes / count);
}

static uint64_t redis_sorted_set_bytes(kb_item_shape item) {
    if (item.members <= REDIS_MOST_PACKED_SCORES && item.longest_member <= REDIS_LONGEST_PACKED) {
        return redis_packed_bytes(item.value_bytes + item.members);
    }
    const uint64_t scores = kapasite_min(item.members * REDIS_SCORE, item.value_bytes);
    return REDIS_SKIP_LIST_HEAD + item.members * REDIS_SKIP_LIST_NODE +
           redis_table_bytes(item.value_bytes - scores, item.members, 1);
}

static uint64_t redis_list_bytes(kb_item_shape item) {
    const uint64_t bytes = item.value_bytes + item.members * REDIS_PACKED_STRING;
    return REDIS_LIST_HEAD + bytes / REDIS_LIST_BLOCK * (REDIS_LIST_NODE + REDIS_LIST_BLOCK) +
           REDIS_LIST_NODE + redis_packed_bytes(bytes % REDIS_LIST_BLOCK);
}

/* Beyond the value's object, which holds an integer or a short string itself. */
static uint64_t redis_value_bytes(kb_item_shape item) {
    const uint64_t bytes = item.value_bytes, members = item.members;
    const uint64_t integer_width = item.longest_member <= 4 ? 2 : item.longest_member <= 10 ? 4 : 8;
    switch (item.value_type) {
    case KB_VALUE_INTEGER:
        return 0;
    case KB_VALUE_HASH:
        return members <= REDIS_MOST_PACKED && item.longest_member <= REDIS_LONGEST_PACKED
                   ? redis_packed_bytes(bytes + members * 2 * REDIS_PACKED_STRING)
                   : redis_table_bytes(bytes, members, 2);
    case KB_VALUE_SET:
    case KB_VALUE_INTEGER_SET:
        return item.value_type == KB_VALUE_INTEGER_SET && members <= REDIS_MOST_PACKED
                   ? redis_packed_bytes(members * integer_width)
                   : redis_table_bytes(bytes, members, 1);
    case KB_VALUE_SORTED_SET:
        return redis_sorted_set_bytes(item);
    case KB_VALUE_LIST:
        return redis_list_bytes(item);
    case KB_VALUE_STREAM:
        return REDIS_STREAM_HEAD +
               rounded_up(bytes + members * REDIS_STREAM_ENTRY, REDIS_STREAM_BLOCK);
    default:
        return bytes <= REDIS_LONGEST_EMBEDDED
                   ? jemalloc_bytes(REDIS_OBJECT + 3 + bytes + 1) - REDIS_OBJECT
                   : redis_string_bytes(bytes);
    }
}

static uint64_t redis_bytes(kb_item_shape item) {
    return REDIS_TABLE_ENTRY + redis_string_bytes(item.key_bytes) + REDIS_OBJECT +
           redis_value_bytes(item);
}

enum {
    MEMCACHED_HEADER = 48 + 8 + 3, /* with a CAS number, and the ends of the key and the value */
    MEMCACHED_LEAST_CHUNK = 96,
    MEMCACHED_MOST_CHUNK = 512 << 10,
    MEMCACHED_PAGE = 1 << 20,
};

/* Chunks grow by a quarter, and a page holds a whole number of one size. */
static uint64_t memcached_bytes(kb_item_shape item) {
    const uint64_t size = MEMCACHED_HEADER + item.key_bytes + item.value_bytes;
    if (size > MEMCACHED_MOST_CHUNK) {
        return size;
    }
    uint64_t chunk = MEMCACHED_LEAST_CHUNK;
    while (chunk < size) {
        chunk = rounded_up(chunk + chunk / 4, 8);
    }
    return MEMCACHED_PAGE / (MEMCACHED_PAGE / kapasite_min(chunk, MEMCACHED_MOST_CHUNK));
}

const kb_footprint_model *kb_footprint_model_of(uint32_t footprint) {
    static const kb_footprint_model models[] = {
        [KB_FOOTPRINT_PLAIN] = {NULL, 0, 0},
        [KB_FOOTPRINT_STORE] = {store_bytes, 5, 48 << 10},
        [KB_FOOTPRINT_REDIS] = {redis_bytes, REDIS_TABLE_ENTRY, 1 << 20},
        [KB_FOOTPRINT_MEMCACHED] = {memcached_bytes, 0, 0},
    };
    return footprint < sizeof models / sizeof models[0] ? &models[footprint] : NULL;
}

uint64_t kb_footprint_fixed_bytes(uint32_t footprint) {
    const kb_footprint_model *model = kb_footprint_model_of(footprint);
    return model != NULL ? model->fixed_bytes : 0;
}
