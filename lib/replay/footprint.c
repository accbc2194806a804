/* A table of keys grows by doubling, so an entry's share is its mean between two doublings. */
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

static uint64_t store_bytes(const kb_footprint_model *model, const kb_item_shape *item) {
    (void)model;
    const uint64_t body = rounded_up(item->key_bytes, 8) + rounded_up(item->value_bytes, 8);
    const uint64_t record = STORE_HEADER + body <= STORE_LONGEST_RECORD
                                ? size_class(STORE_HEADER + body, 8, 3)
                                : STORE_SPILL + body;
    return record + record / 64 + STORE_TABLES_SHARE;
}

/* What differs between the versions of Redis and Valkey. A "node" is what a table spends on each
 * member beyond its buckets, on average. tests/long/cache_servers checks the figures. */
typedef struct kb_redis_layout {
    uint64_t least_step;    /* between the allocator's sizes */
    uint64_t key_node;      /* with its share of the buckets */
    bool object_holds_key;  /* and a hash's field its value, if they are short */
    uint64_t most_embedded; /* then, the largest object that holds a string value too */
    uint64_t reused_bytes;  /* of such an object's header */
    bool packs_sets_and_lists;
    bool packs_member_ttls;
    uint64_t
        bucket_bytes; /* 0 where chained buckets even out the doublings, and are in the nodes */
    uint64_t table_head, set_node, hash_node, sorted_set_node;
} kb_redis_layout;

/* The limits between encodings are the servers' defaults. */
enum {
    REDIS_OBJECT = 16,
    REDIS_LONGEST_EMBEDDED = 44,
    REDIS_EMBEDDED_HEAD = 4,
    REDIS_LONGEST_PACKED = 64,
    REDIS_MOST_PACKED_FIELDS = 512, /* and integers */
    REDIS_MOST_PACKED_MEMBERS = 128,
    REDIS_PACK_HEAD = 8,
    REDIS_PACKED_STRING = 2,
    REDIS_PACKED_TTL = 10,
    REDIS_SIZES_TRIED = 8,
    REDIS_USUAL_FIELD = 10,
    REDIS_FIELD_HEAD = 6,
    REDIS_LARGEST_FIELD_WITH_VALUE = 128,
    REDIS_MEMBER_TTLS_HEAD = 32,
    REDIS_MEMBER_TTL = 22,
    REDIS_SCORE = 8,
    REDIS_SKIP_LIST_HEAD = 688,
    REDIS_LIST_HEAD = 48,
    REDIS_LIST_NODE = 48,
    REDIS_LIST_BLOCK = 8192,
    REDIS_STREAM_HEAD = 160,
    REDIS_STREAM_BLOCK = 4096, /* the newest is allocated whole */
    REDIS_STREAM_ENTRY = 8,
};

static uint64_t jemalloc_bytes(const kb_redis_layout *redis, uint64_t size) {
    return size <= 8 ? 8 : size_class(size, redis->least_step, 2);
}

/* With its header and its terminator. */
static uint64_t redis_string_size(uint64_t size) {
    if (size < 256) {
        return size + (size < 32 ? 2 : 4);
    }
    return size + (size < 65536 ? 6 : 10);
}

static uint64_t redis_string_bytes(const kb_redis_layout *redis, uint64_t size) {
    return jemalloc_bytes(redis, redis_string_size(size));
}

/* A small collection is one block. */
static bool is_packed(const kb_item_shape *item, uint64_t most_members) {
    return item->members <= most_members && item->longest_member <= REDIS_LONGEST_PACKED;
}

static uint64_t redis_packed_bytes(const kb_redis_layout *redis, uint64_t bytes) {
    return jemalloc_bytes(redis, REDIS_PACK_HEAD + bytes);
}

/* Its members' bytes. Unless they are told, each is taken to be text in that many `parts`. */
static uint64_t packed_members(const kb_item_shape *item, uint64_t parts) {
    return item->encoded_bytes != 0
               ? item->encoded_bytes
               : item->value_bytes + item->members * parts * REDIS_PACKED_STRING;
}

/* A large one is a table, and each member has blocks of its own. Only the members' mean size and
 * their longest are known, so the allocator's rounding is averaged over a few sizes around the
 * mean. */
static uint64_t
redis_table_bytes(const kb_redis_layout *redis, const kb_item_shape *item, uint64_t node,
                  uint64_t (*member_bytes)(const kb_redis_layout *, uint64_t size)) {
    const uint64_t members = kapasite_max(item->members, 1);
    const uint64_t mean = REDIS_SIZES_TRIED * item->value_bytes / members; /* in parts of a byte */
    const uint64_t longest = (uint64_t)REDIS_SIZES_TRIED * item->longest_member;
    const uint64_t spread = kapasite_min(longest - kapasite_min(longest, mean), mean / 4);
    uint64_t sum = 0;
    for (uint64_t i = 0; i < REDIS_SIZES_TRIED; i++) {
        const uint64_t size = mean - spread + spread * (2 * i + 1) / REDIS_SIZES_TRIED;
        sum += node + member_bytes(redis, (size + i) / REDIS_SIZES_TRIED);
    }
    const uint64_t buckets = UINT64_C(2) << kapasite_highest_bit((members - 1) | 1);
    return redis->table_head + buckets * redis->bucket_bytes + members * sum / REDIS_SIZES_TRIED;
}

static uint64_t redis_field_bytes(const kb_redis_layout *redis, uint64_t pair) {
    if (redis->object_holds_key && REDIS_FIELD_HEAD + pair <= REDIS_LARGEST_FIELD_WITH_VALUE) {
        return jemalloc_bytes(redis, REDIS_FIELD_HEAD + pair);
    }
    const uint64_t field = kapasite_min(pair / 2, REDIS_USUAL_FIELD);
    return redis_string_bytes(redis, field) + redis_string_bytes(redis, pair - field) +
           (redis->object_holds_key ? sizeof(uint64_t) : 0);
}

static uint64_t redis_hash_bytes(const kb_redis_layout *redis, const kb_item_shape *item) {
    const bool has_ttls = item->has_member_ttls;
    if (is_packed(item, REDIS_MOST_PACKED_FIELDS) && (!has_ttls || redis->packs_member_ttls)) {
        const uint64_t ttls = has_ttls ? item->members * REDIS_PACKED_TTL : 0;
        return redis_packed_bytes(redis, packed_members(item, 2) + ttls);
    }
    return (has_ttls ? REDIS_MEMBER_TTLS_HEAD : 0) +
           redis_table_bytes(redis, item, redis->hash_node + (has_ttls ? REDIS_MEMBER_TTL : 0),
                             redis_field_bytes);
}

static uint64_t redis_set_bytes(const kb_redis_layout *redis, const kb_item_shape *item) {
    if (item->value_type == KB_VALUE_INTEGER_SET && item->members <= REDIS_MOST_PACKED_FIELDS) {
        const uint64_t long_width = item->longest_member <= 10 ? 4 : 8;
        const uint64_t guess = item->members * (item->longest_member <= 4 ? 2 : long_width);
        return redis_packed_bytes(redis, item->encoded_bytes != 0 ? item->encoded_bytes : guess);
    }
    if (redis->packs_sets_and_lists && is_packed(item, REDIS_MOST_PACKED_MEMBERS)) {
        return redis_packed_bytes(redis, packed_members(item, 1));
    }
    return redis_table_bytes(redis, item, redis->set_node, redis_string_bytes);
}

static uint64_t redis_scored_bytes(const kb_redis_layout *redis, uint64_t size) {
    const uint64_t name = size - kapasite_min(size, REDIS_SCORE);
    return redis->object_holds_key ? redis_string_size(name) : redis_string_bytes(redis, name);
}

static uint64_t redis_sorted_set_bytes(const kb_redis_layout *redis, const kb_item_shape *item) {
    if (!is_packed(item, REDIS_MOST_PACKED_MEMBERS)) {
        return REDIS_SKIP_LIST_HEAD +
               redis_table_bytes(redis, item, redis->sorted_set_node, redis_scored_bytes);
    }
    if (item->encoded_bytes != 0) {
        return redis_packed_bytes(redis, item->encoded_bytes);
    }
    /* A packed score takes anything from 2 bytes to 20, so the block's size is a mean too. */
    const uint64_t bytes = item->value_bytes + item->members;
    return (redis_packed_bytes(redis, bytes - 3 * kapasite_min(item->members, bytes / 3)) +
            redis_packed_bytes(redis, bytes + 6 * item->members)) /
           2;
}

static uint64_t redis_list_bytes(const kb_redis_layout *redis, const kb_item_shape *item) {
    const uint64_t bytes = packed_members(item, 1);
    const uint64_t last_block = redis_packed_bytes(redis, bytes % REDIS_LIST_BLOCK);
    if (redis->packs_sets_and_lists && bytes < REDIS_LIST_BLOCK) {
        return last_block;
    }
    return REDIS_LIST_HEAD + bytes / REDIS_LIST_BLOCK * (REDIS_LIST_NODE + REDIS_LIST_BLOCK) +
           REDIS_LIST_NODE + last_block;
}

/* Of a value that its object does not hold. */
static uint64_t redis_value_bytes(const kb_redis_layout *redis, const kb_item_shape *item) {
    switch (item->value_type) {
    case KB_VALUE_INTEGER:
        return 0;
    case KB_VALUE_HASH:
        return redis_hash_bytes(redis, item);
    case KB_VALUE_SET:
    case KB_VALUE_INTEGER_SET:
        return redis_set_bytes(redis, item);
    case KB_VALUE_SORTED_SET:
        return redis_sorted_set_bytes(redis, item);
    case KB_VALUE_LIST:
        return redis_list_bytes(redis, item);
    case KB_VALUE_STREAM:
        return REDIS_STREAM_HEAD +
               rounded_up(item->value_bytes + item->members * REDIS_STREAM_ENTRY,
                          REDIS_STREAM_BLOCK);
    default:
        return redis_string_bytes(redis, kapasite_max(item->value_bytes, item->encoded_bytes));
    }
}

static uint64_t redis_bytes(const kb_footprint_model *model, const kb_item_shape *item) {
    const kb_redis_layout *redis = model->redis;
    uint64_t outside = redis->key_node;
    uint64_t object = REDIS_OBJECT;
    uint64_t most_embedded = REDIS_OBJECT + REDIS_EMBEDDED_HEAD + REDIS_LONGEST_EMBEDDED;
    if (redis->object_holds_key) {
        object += 1 + redis_string_size(item->key_bytes);
        most_embedded = redis->most_embedded;
    } else {
        outside += redis_string_bytes(redis, item->key_bytes);
    }
    const uint64_t whole = object - redis->reused_bytes + REDIS_EMBEDDED_HEAD + item->value_bytes;
    if (item->value_type == KB_VALUE_STRING && item->encoded_bytes == 0 && whole <= most_embedded) {
        return outside + jemalloc_bytes(redis, kapasite_max(whole, object));
    }
    return outside + jemalloc_bytes(redis, object) + redis_value_bytes(redis, item);
}

static const kb_redis_layout redis_7_0 = {.least_step = 16,
                                          .key_node = 44,
                                          .packs_member_ttls = true,
                                          .bucket_bytes = 8,
                                          .table_head = 88,
                                          .set_node = 33,
                                          .hash_node = 32,
                                          .sorted_set_node = 86};

static const kb_redis_layout redis_7_2 = {.least_step = 8,
                                          .key_node = 35,
                                          .packs_sets_and_lists = true,
                                          .packs_member_ttls = true,
                                          .bucket_bytes = 8,
                                          .table_head = 64,
                                          .set_node = 5,
                                          .hash_node = 24,
                                          .sorted_set_node = 70};

static const kb_redis_layout redis_8 = {.least_step = 8,
                                        .key_node = 16,
                                        .object_holds_key = true,
                                        .most_embedded = 64,
                                        .packs_sets_and_lists = true,
                                        .packs_member_ttls = true,
                                        .bucket_bytes = 8,
                                        .table_head = 64,
                                        .set_node = 5,
                                        .hash_node = 5,
                                        .sorted_set_node = 50};

static const kb_redis_layout valkey_9 = {.least_step = 8,
                                         .key_node = 16,
                                         .object_holds_key = true,
                                         .most_embedded = 128,
                                         .reused_bytes = 8,
                                         .packs_sets_and_lists = true,
                                         .table_head = 112,
                                         .set_node = 15,
                                         .hash_node = 15,
                                         .sorted_set_node = 62};

enum {
    MEMCACHED_HEADER = 48 + 8 + 3, /* with a CAS number, and the ends of the key and the value */
    MEMCACHED_LEAST_CHUNK = 96,
    MEMCACHED_MOST_CHUNK = 512 << 10,
    MEMCACHED_PAGE = 1 << 20,
};

/* Chunks grow by a quarter, and a page holds a whole number of one size. */
static uint64_t memcached_bytes(const kb_footprint_model *model, const kb_item_shape *item) {
    (void)model;
    const uint64_t size = MEMCACHED_HEADER + item->key_bytes + item->value_bytes;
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
        [KB_FOOTPRINT_PLAIN] = {NULL, 0, 0, NULL},
        [KB_FOOTPRINT_STORE] = {store_bytes, 5, 48 << 10, NULL},
        [KB_FOOTPRINT_MEMCACHED] = {memcached_bytes, 0, 0, NULL},
        [KB_FOOTPRINT_REDIS] = {redis_bytes, 44, 1 << 20, &redis_7_0},
        [KB_FOOTPRINT_REDIS_7_2] = {redis_bytes, 35, 1 << 20, &redis_7_2},
        [KB_FOOTPRINT_REDIS_8] = {redis_bytes, 25, 1 << 20, &redis_8},
        [KB_FOOTPRINT_VALKEY_9] = {redis_bytes, 23, 1 << 20, &valkey_9},
    };
    return footprint < sizeof models / sizeof models[0] ? &models[footprint] : NULL;
}

uint64_t kb_footprint_fixed_bytes(uint32_t footprint) {
    const kb_footprint_model *model = kb_footprint_model_of(footprint);
    return model != NULL ? model->fixed_bytes : 0;
}
