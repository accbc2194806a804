/* Redis's commands on keys of any type, and those that only read. */
#include "read/cache_traces/redis_call.h"

enum {
    ONLY_IF_NEW = 1 /* a variant */
};

static bool model_read_each(const redis_call *call) {
    for (size_t i = 0; i < call->count; i++) {
        keyspace_read(call->keys, key_at(call, i));
    }
    return true;
}

/* Its next two arguments are places, which are checked first. */
static bool model_read_range(const redis_call *call) {
    int64_t place = 0;
    return read_redis_integer(call->arguments[1], &place) &&
           read_redis_integer(call->arguments[2], &place) && model_read(call);
}

static bool model_read_counted(const redis_call *call) {
    size_t end = end_of_counted(call, 0, 1);
    for (size_t i = 1; i < end; i++) {
        keyspace_read(call->keys, key_at(call, i));
    }
    return end;
}

static bool model_del(const redis_call *call) {
    for (size_t i = 0; i < call->count; i++) {
        keyspace_delete(call->keys, key_at(call, i));
    }
    return true;
}

static bool model_expire(const redis_call *call) {
    redis_options options = {0};
    int64_t ttl = 0;
    if (read_options(call, 2, WITH_TTL_CONDITION, &options) != call->count ||
        !read_redis_ttl(call, call->arguments[1], (expiry_form)call->variant, INT64_MIN, &ttl)) {
        return false;
    }
    keyspace_set_ttl(call->keys, key_at(call, 0), options.flags, ttl);
    return true;
}

static bool model_persist(const redis_call *call) {
    keyspace_set_ttl(call->keys, key_at(call, 0), KB_IF_HAS_TTL, KB_TTL_FOREVER);
    return true;
}

static bool is_same_key(redis_key one, redis_key other) {
    return one.database == other.database && slice_equals(one.name, other.name);
}

/* Gives `to` the value and the TTL of the first argument, and returns whether it did. */
static bool carry_over(const redis_call *call, redis_key to, bool replaces, bool shares_members) {
    redis_key from = key_at(call, 0);
    if (is_same_key(from, to) || (!replaces && keyspace_find(call->keys, to))) {
        return false;
    }
    const redis_value *found = keyspace_find(call->keys, from);
    if (!found) {
        return false;
    }
    redis_value value = *found;
    value.members = shares_members ? json_incref(value.members) : json_deep_copy(value.members);
    keyspace_write(call->keys, to, value, 0, keyspace_time_left(call->keys, from));
    json_decref(value.members);
    return true;
}

static void move_key(const redis_call *call, redis_key to, bool replaces) {
    if (carry_over(call, to, replaces, true)) {
        keyspace_delete(call->keys, key_at(call, 0));
    }
}

static bool model_rename(const redis_call *call) {
    bool exists = keyspace_find(call->keys, key_at(call, 0));
    move_key(call, key_at(call, 1), call->variant != ONLY_IF_NEW);
    return exists;
}

static bool read_database(slice text, uint32_t *database) {
    int64_t number = 0;
    bool is_good = read_redis_integer(text, &number) && number >= 0 && number < KB_MAX_DATABASES;
    *database = is_good ? (uint32_t)number : 0;
    return is_good;
}

static bool model_move(const redis_call *call) {
    redis_key to = key_at(call, 0);
    if (!read_database(call->arguments[1], &to.database) || to.database == call->database) {
        return false;
    }
    move_key(call, to, false);
    return true;
}

static bool model_copy(const redis_call *call) {
    redis_key to = key_at(call, 1);
    bool replaces = false;
    for (size_t i = 2; i < call->count; i++) {
        if (slice_is(call->arguments[i], "replace")) {
            replaces = true;
        } else if (!slice_is(call->arguments[i], "db") || ++i == call->count ||
                   !read_database(call->arguments[i], &to.database)) {
            return false;
        }
    }
    if (is_same_key(key_at(call, 0), to)) {
        return false;
    }
    model_read(call);
    carry_over(call, to, replaces, false);
    return true;
}

static bool model_swapdb(const redis_call *call) {
    uint32_t one = 0;
    uint32_t other = 0;
    if (!read_database(call->arguments[0], &one) || !read_database(call->arguments[1], &other)) {
        return false;
    }
    keyspace_swap(call->keys, one, other);
    return true;
}

/* The index of that word among the arguments from `first` on, or their count. */
static size_t find_option(const redis_call *call, size_t first, const char *word) {
    while (first < call->count && !slice_is(call->arguments[first], word)) {
        first++;
    }
    return first;
}

/* The dump is not decoded: the value is taken for a string of that size. */
static bool model_restore(const redis_call *call) {
    bool replaces = find_option(call, 3, "replace") < call->count;
    bool is_absolute = find_option(call, 3, "absttl") < call->count;
    int64_t ttl = KB_TTL_FOREVER;
    if ((!replaces && keyspace_find(call->keys, key_at(call, 0))) ||
        !(slice_is(call->arguments[1], "0") ||
          read_redis_ttl(call, call->arguments[1], is_absolute ? AT_MILLISECONDS : IN_MILLISECONDS,
                         1, &ttl))) {
        return false;
    }
    keyspace_write(call->keys, key_at(call, 0), (redis_value){.bytes = call->arguments[2].size}, 0,
                   ttl);
    return true;
}

/* What it stores is taken to be the whole source. */
static bool model_sort(const redis_call *call) {
    model_read(call);
    const redis_value *found = keyspace_find(call->keys, key_at(call, 0));
    redis_value source = found ? *found : (redis_value){.type = REDIS_LIST};
    if (source.type != REDIS_LIST && source.type != REDIS_SET && source.type != REDIS_SORTED_SET) {
        return false;
    }
    redis_value list = {.type = REDIS_LIST,
                        .bytes = source.bytes,
                        .items = source.items + json_object_size(source.members)};
    size_t to = find_option(call, 1, "store") + 1;
    if (to < call->count) {
        keyspace_write(call->keys, key_at(call, to), list, 0, list.items ? KB_TTL_FOREVER : 0);
    }
    return true;
}

static bool model_flush(const redis_call *call) {
    if (call->count && !slice_is_any(call->arguments[0], "sync async")) {
        return false;
    }
    keyspace_flush(call->keys, call->variant, call->database);
    return true;
}

const redis_command redis_key_commands[] = {
    {"get strlen type ttl pttl expiretime pexpiretime dump digest hgetall hkeys hvals hlen llen "
     "smembers scard zcard xlen",
     model_read, 1, 1, 0},
    {"getbit hget hexists hstrlen lindex sismember zscore", model_read, 2, 2, 0},
    {"bitcount bitfield_ro hrandfield srandmember zrandmember geopos geohash", model_read, 1,
     ANY_NUMBER, 0},
    {"bitpos hmget hscan lpos smismember sscan zmscore zscan zrank zrevrank", model_read, 2,
     ANY_NUMBER, 0},
    {"zrange zrevrange zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex zcount zlexcount "
     "xrange xrevrange geodist geosearch georadius_ro georadiusbymember_ro",
     model_read, 3, ANY_NUMBER, 0},
    {"httl hpttl hexpiretime hpexpiretime", model_read, 4, ANY_NUMBER, 0},
    {"getrange substr lrange", model_read_range, 3, 3, 0},
    {"mget exists touch pfcount", model_read_each, 1, ANY_NUMBER, 0},
    {"sintercard zinter zunion zdiff zintercard", model_read_counted, 2, ANY_NUMBER, 0},
    {"del unlink", model_del, 1, ANY_NUMBER, 0},
    {"expire", model_expire, 2, ANY_NUMBER, IN_SECONDS},
    {"pexpire", model_expire, 2, ANY_NUMBER, IN_MILLISECONDS},
    {"expireat", model_expire, 2, ANY_NUMBER, AT_SECONDS},
    {"pexpireat", model_expire, 2, ANY_NUMBER, AT_MILLISECONDS},
    {"persist", model_persist, 1, 1, 0},
    {"rename", model_rename, 2, 2, 0},
    {"renamenx", model_rename, 2, 2, ONLY_IF_NEW},
    {"move", model_move, 2, 2, 0},
    {"copy", model_copy, 2, ANY_NUMBER, 0},
    {"restore", model_restore, 3, ANY_NUMBER, 0},
    {"sort sort_ro", model_sort, 1, ANY_NUMBER, 0},
    {"swapdb", model_swapdb, 2, 2, 0},
    {"flushdb", model_flush, 0, 1, KB_OP_FLUSH_DATABASE},
    {"flushall", model_flush, 0, 1, KB_OP_FLUSH_ALL},
    {0},
};
