/* Redis's commands on strings. */
#include "read/cache_traces/redis_call.h"

#include <math.h>

enum {
    MOST_STRING_BYTES = 512 << 20,
    MOST_SPARE_BYTES = 1 << 20,
    SPARSE_COUNTER_BYTES = 20, /* of a HyperLogLog, at first; each element adds two or three */
    MOST_SPARSE_COUNTER_BYTES = 3000,
    DENSE_COUNTER_BYTES = 12304,
    DOWNWARDS = 1 /* a variant */
};

static redis_value string_of(slice text) {
    redis_value value = {.type = REDIS_STRING, .contents = HOLDS_INTEGER, .bytes = text.size};
    if (!read_redis_integer(text, &value.sign)) {
        value.contents = HOLDS_TEXT;
        value.sign = (int64_t)(slice_hash(text, 0) >> 1);
    }
    return value;
}

static bool find_string(const redis_call *call, redis_value *value, bool *exists) {
    return find_typed(call, key_at(call, 0), REDIS_STRING, value, exists);
}

/* A comparison that the capture cannot settle is taken to hold. */
static bool comparison_fails(const redis_options *options, const redis_value *held) {
    if (!(options->flags & (WITH_IFEQ | WITH_IFNE)) || held->contents == HOLDS_UNKNOWN) {
        return false;
    }
    redis_value given = string_of(options->operand);
    bool is_equal = given.contents == held->contents && given.sign == held->sign;
    return is_equal != !!(options->flags & WITH_IFEQ);
}

static bool delete_if(const redis_call *call, const redis_options *options) {
    redis_value held;
    bool exists = false;
    if (!find_string(call, &held, &exists) && options->flags) {
        return false;
    }
    if (!comparison_fails(options, &held)) {
        keyspace_delete(call->keys, key_at(call, 0));
    }
    return true;
}

static bool model_delex(const redis_call *call) {
    redis_options options = {0};
    return read_options(call, 1, WITH_COMPARISON, &options) == call->count &&
           delete_if(call, &options);
}

static bool model_delifeq(const redis_call *call) {
    return delete_if(call, &(redis_options){.flags = WITH_IFEQ, .operand = call->arguments[1]});
}

static bool model_getdel(const redis_call *call) {
    return model_read(call) && delete_if(call, &(redis_options){.flags = WITH_GET});
}

/* The lookup counts even if the time then proves bad. */
static bool model_getex(const redis_call *call) {
    redis_options options = {0};
    redis_value held;
    bool exists = false;
    int64_t ttl = 0;
    if (read_options(call, 1, WITH_TIME | WITH_PERSIST, &options) != call->count ||
        !model_read(call) || !find_string(call, &held, &exists) ||
        !read_option_ttl(call, &options, 1, &ttl)) {
        return false;
    }
    if (options.flags) {
        keyspace_set_ttl(call->keys, key_at(call, 0), 0, ttl);
    }
    return true;
}

static bool set_with(const redis_call *call, const redis_options *options) {
    redis_value held = {0};
    bool exists = false;
    int64_t ttl = 0;
    if (!read_option_ttl(call, options, 1, &ttl)) {
        return false;
    }
    if (options->flags & WITH_GET) {
        model_read(call);
    }
    if ((options->flags & (WITH_GET | WITH_COMPARISON)) && !find_string(call, &held, &exists)) {
        return false;
    }
    int conditions = (options->flags & WITH_NX ? KB_PUT_IF_ABSENT : 0) |
                     (options->flags & (WITH_XX | WITH_IFEQ | WITH_IFDEQ) ? KB_PUT_IF_PRESENT : 0) |
                     (options->flags & WITH_KEEPTTL ? KB_PUT_KEEP_TTL : 0);
    if (!comparison_fails(options, &held)) {
        keyspace_write(call->keys, key_at(call, 0), string_of(call->arguments[1]),
                       (uint32_t)conditions, ttl);
    }
    return true;
}

/* The variant has the flags that the command's name stands for. */
static bool model_set(const redis_call *call) {
    redis_options options = {.flags = call->variant};
    unsigned allowed = WITH_CONDITION | WITH_GET | WITH_TIME | WITH_KEEPTTL;
    return read_options(call, 2, allowed, &options) == call->count && set_with(call, &options);
}

static bool model_setex(const redis_call *call) {
    int64_t ttl = 0;
    return read_redis_ttl(call, call->arguments[1], (expiry_form)call->variant, 1, &ttl) &&
           keyspace_write(call->keys, key_at(call, 0), string_of(call->arguments[2]), 0, ttl);
}

/* The pairs of a key and a value from `first` up to `end`: all of them, or none. */
static void set_pairs(const redis_call *call, size_t first, size_t end, unsigned flags,
                      int64_t ttl) {
    for (size_t i = first; i < end && (flags & (WITH_NX | WITH_XX)); i += 2) {
        if (flags & (keyspace_find(call->keys, key_at(call, i)) ? WITH_NX : WITH_XX)) {
            return;
        }
    }
    for (size_t i = first; i < end; i += 2) {
        keyspace_write(call->keys, key_at(call, i), string_of(call->arguments[i + 1]),
                       flags & WITH_KEEPTTL ? KB_PUT_KEEP_TTL : 0, ttl);
    }
}

static bool model_mset(const redis_call *call) {
    if (call->count % 2) {
        return false;
    }
    set_pairs(call, 0, call->count, call->variant, KB_TTL_FOREVER);
    return true;
}

static bool model_msetex(const redis_call *call) {
    unsigned allowed = WITH_NX | WITH_XX | WITH_TIME | WITH_KEEPTTL;
    redis_options options = {0};
    size_t end = end_of_counted(call, 0, 2);
    int64_t ttl = 0;
    if (!end || read_options(call, end, allowed, &options) != call->count ||
        !read_option_ttl(call, &options, 1, &ttl)) {
        return false;
    }
    set_pairs(call, 1, end, options.flags, ttl);
    return true;
}

static kb_operation *change_string(const redis_call *call, redis_value value) {
    return keyspace_write(call->keys, key_at(call, 0), value, KB_PUT_KEEP_TTL, KB_TTL_FOREVER);
}

static bool model_append(const redis_call *call) {
    redis_value held;
    bool exists = false;
    if (!find_string(call, &held, &exists)) {
        return false;
    }
    slice tail = call->arguments[1];
    kb_operation *write = change_string(
        call, exists ? (redis_value){.bytes = held.bytes + tail.size} : string_of(tail));
    write->kind = KB_OP_APPEND;
    write->value_bytes = tail.size;
    return true;
}

/* Makes the string at least `size` long. A size of 0 writes nothing. */
static bool lengthen(const redis_call *call, uint64_t size) {
    redis_value held;
    bool exists = false;
    if (!find_string(call, &held, &exists) || size > MOST_STRING_BYTES) {
        return false;
    }
    redis_value grown = {.bytes = size > held.bytes ? size : held.bytes, .room = held.room};
    /* Redis gives a string that outgrows its block as much again, up to a limit. */
    if (grown.bytes > held.room) {
        uint64_t spare = grown.bytes < MOST_SPARE_BYTES ? grown.bytes : MOST_SPARE_BYTES;
        bool has_grown = exists && grown.bytes > held.bytes && grown.bytes != DENSE_COUNTER_BYTES;
        grown.room = grown.bytes + (has_grown ? spare : 0);
    }
    return size == 0 || change_string(call, grown);
}

static bool model_setrange(const redis_call *call) {
    int64_t offset = 0;
    size_t size = call->arguments[2].size;
    return read_redis_integer(call->arguments[1], &offset) && offset >= 0 &&
           lengthen(call, size ? (uint64_t)offset + size : 0);
}

static bool model_setbit(const redis_call *call) {
    int64_t offset = 0;
    return read_redis_integer(call->arguments[1], &offset) && offset >= 0 &&
           slice_is_any(call->arguments[2], "0 1") && lengthen(call, (uint64_t)offset / 8 + 1);
}

static bool model_pfadd(const redis_call *call) {
    const redis_value *held = keyspace_find(call->keys, key_at(call, 0));
    uint64_t size = (held ? held->bytes : SPARSE_COUNTER_BYTES) + (5 * (call->count - 1) + 1) / 2;
    return (!held || held->contents == HOLDS_UNKNOWN) &&
           lengthen(call, size <= MOST_SPARSE_COUNTER_BYTES ? size : DENSE_COUNTER_BYTES);
}

/* The destination is read as one of the sources. */
static bool model_pfmerge(const redis_call *call) {
    uint64_t size = SPARSE_COUNTER_BYTES;
    for (size_t i = 0; i < call->count; i++) {
        redis_value source;
        bool exists = false;
        keyspace_read(call->keys, key_at(call, i));
        if (!find_typed(call, key_at(call, i), REDIS_STRING, &source, &exists) ||
            source.contents != HOLDS_UNKNOWN) {
            return false;
        }
        size = source.bytes > size ? source.bytes : size;
    }
    return lengthen(call, size);
}

/* The byte after a field such as "u8 100", or "u8 #3", whose offset counts in fields. */
static bool read_bit_field(slice type, slice place, uint64_t *end) {
    int64_t width = 0;
    int64_t offset = 0;
    bool counts_fields = slice_skip(&place, "#");
    if (!(slice_skip(&type, "u") || slice_skip(&type, "i")) || !read_redis_integer(type, &width) ||
        width < 1 || width > 64 || !read_redis_integer(place, &offset) || offset < 0 ||
        offset > UINT32_MAX) {
        return false;
    }
    *end = (uint64_t)((counts_fields ? offset * width : offset) + width + 7) / 8;
    return true;
}

/* It is a read unless it changes a field. */
static bool model_bitfield(const redis_call *call) {
    uint64_t size = 0;
    for (size_t i = 1; i + 3 < call->count; i++) {
        uint64_t end = 0;
        if (slice_is_any(call->arguments[i], "set incrby") &&
            !read_bit_field(call->arguments[i + 1], call->arguments[i + 2], &end)) {
            return false;
        }
        size = end > size ? end : size;
    }
    return size ? lengthen(call, size) : model_read(call);
}

/* Its sources are read, and the result is as long as the longest. */
static bool model_bitop(const redis_call *call) {
    uint64_t longest = 0;
    for (size_t i = 2; i < call->count; i++) {
        redis_value source;
        bool exists = false;
        keyspace_read(call->keys, key_at(call, i));
        if (!find_typed(call, key_at(call, i), REDIS_STRING, &source, &exists)) {
            return false;
        }
        longest = source.bytes > longest ? source.bytes : longest;
    }
    keyspace_write(call->keys, key_at(call, 1), (redis_value){.bytes = longest}, 0,
                   longest ? KB_TTL_FOREVER : 0);
    return true;
}

/* A new counter is as long as its first step, and keeps that size. */
static bool store_counter(const redis_call *call, redis_value counter, bool exists, slice step) {
    counter.bytes = exists ? counter.bytes : step.size;
    change_string(call, counter)->kind = KB_OP_INCREMENT;
    return true;
}

static bool add_integer(const redis_call *call, slice text) {
    redis_value held;
    bool exists = false;
    int64_t step = 0;
    if (!read_redis_integer(text, &step) ||
        __builtin_mul_overflow(step, call->variant == DOWNWARDS ? -1 : 1, &step) ||
        !find_string(call, &held, &exists) || held.contents == HOLDS_TEXT) {
        return false;
    }
    held.contents = exists ? held.contents : HOLDS_INTEGER;
    return (held.contents == HOLDS_UNKNOWN ||
            !__builtin_add_overflow(held.sign, step, &held.sign)) &&
           store_counter(call, held, exists, text);
}

static bool add_real(const redis_call *call, slice text) {
    redis_value held;
    bool exists = false;
    double step = 0;
    return find_string(call, &held, &exists) && read_redis_real(text, &step) && isfinite(step) &&
           store_counter(call, (redis_value){.bytes = held.bytes}, exists, text);
}

static bool model_incr(const redis_call *call) {
    return add_integer(call, call->count > 1 ? call->arguments[1] : slice_of("1"));
}

static bool model_incrbyfloat(const redis_call *call) {
    return add_real(call, call->arguments[1]);
}

/* Its bounds are taken to be met. */
static bool model_increx(const redis_call *call) {
    unsigned allowed = WITH_TIME | WITH_PERSIST | WITH_ENX | WITH_BYINT | WITH_BYFLOAT | WITH_BOUND;
    redis_options options = {.operand = slice_of("1")};
    int64_t ttl = 0;
    if (read_options(call, 1, allowed, &options) != call->count ||
        !read_option_ttl(call, &options, 1, &ttl) ||
        !(options.flags & WITH_BYFLOAT ? add_real : add_integer)(call, options.operand)) {
        return false;
    }
    if (options.flags & WITH_ANY_EXPIRY) {
        keyspace_set_ttl(call->keys, key_at(call, 0), options.flags & WITH_ENX ? KB_IF_NO_TTL : 0,
                         ttl);
    }
    return true;
}

const redis_command redis_string_commands[] = {
    {"set", model_set, 2, ANY_NUMBER, 0},
    {"setnx", model_set, 2, 2, WITH_NX},
    {"getset", model_set, 2, 2, WITH_GET},
    {"setex", model_setex, 3, 3, IN_SECONDS},
    {"psetex", model_setex, 3, 3, IN_MILLISECONDS},
    {"mset", model_mset, 2, ANY_NUMBER, 0},
    {"msetnx", model_mset, 2, ANY_NUMBER, WITH_NX},
    {"msetex", model_msetex, 3, ANY_NUMBER, 0},
    {"getex", model_getex, 1, ANY_NUMBER, 0},
    {"getdel", model_getdel, 1, 1, 0},
    {"delex", model_delex, 1, 3, 0},
    {"delifeq", model_delifeq, 2, 2, 0},
    {"append", model_append, 2, 2, 0},
    {"setrange", model_setrange, 3, 3, 0},
    {"setbit", model_setbit, 3, 3, 0},
    {"bitop", model_bitop, 3, ANY_NUMBER, 0},
    {"pfadd", model_pfadd, 1, ANY_NUMBER, 0},
    {"pfmerge", model_pfmerge, 1, ANY_NUMBER, 0},
    {"bitfield", model_bitfield, 1, ANY_NUMBER, 0},
    {"incr", model_incr, 1, 1, 0},
    {"decr", model_incr, 1, 1, DOWNWARDS},
    {"incrby", model_incr, 2, 2, 0},
    {"decrby", model_incr, 2, 2, DOWNWARDS},
    {"incrbyfloat", model_incrbyfloat, 2, 2, 0},
    {"increx", model_increx, 1, ANY_NUMBER, 0},
    {0},
};
