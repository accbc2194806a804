#include "read/cache_traces/redis_members.h"

#include "read/cache_traces/members.h"

#include <math.h>

/* A variant is the command's type, and these. */
enum {
    TYPE_BITS = 7,
    ONLY_NEW = 8,
    ONLY_OLD = 16,
    ONLY_HIGHER = 32,
    ONLY_LOWER = 64,
    ADDS_TO_SCORE = 128,
    INTERSECTS = 256,
    SUBTRACTS = 512
};

/* A collection that is being changed. Its members must be released, by finish() or give_up(). */
typedef struct change {
    const redis_call *call;
    redis_key key;
    redis_value value;
    bool existed;
} change;

static redis_type type_of(const redis_call *call) {
    return (redis_type)(call->variant & TYPE_BITS);
}

static bool begin(change *made, const redis_call *call, size_t key_index) {
    *made = (change){.call = call, .key = key_at(call, key_index)};
    if (!find_typed(call, made->key, type_of(call), &made->value, &made->existed)) {
        return false;
    }
    made->value.members = made->existed ? json_incref(made->value.members) : json_object();
    return true;
}

static bool give_up(change *made) {
    json_decref(made->value.members);
    return false;
}

static bool finish(change *made) {
    if (made->existed || json_object_size(made->value.members)) {
        store_collection(made->call, made->key, made->value);
    }
    json_decref(made->value.members);
    return true;
}

/* `flags` say which members are left as they are. */
static void add_member(redis_value *value, span name, double figure, unsigned flags) {
    double old = member_figure(value, name);
    figure += (flags & ADDS_TO_SCORE) && !isnan(old) ? old : 0;
    bool stays = isnan(old) ? flags & ONLY_OLD
                            : (flags & ONLY_NEW) || ((flags & ONLY_HIGHER) && figure <= old) ||
                                  ((flags & ONLY_LOWER) && figure >= old);
    if (!stays) {
        member_put(value, name, figure);
    }
}

static bool model_add(const redis_call *call) {
    size_t stride = type_of(call) == REDIS_HASH ? 2 : 1;
    change made;
    if ((call->count - 1) % stride || !begin(&made, call, 0)) {
        return false;
    }
    for (size_t i = 1; i < call->count; i += stride) {
        add_member(&made.value, call->arguments[i], (double)call->arguments[i + stride - 1].size,
                   call->variant);
    }
    return finish(&made);
}

static bool model_hincrby(const redis_call *call) {
    int64_t step = 0;
    return read_redis_integer(call->arguments[2], &step) && model_add(call);
}

static bool model_hincrbyfloat(const redis_call *call) {
    double step = 0;
    return read_redis_real(call->arguments[2], &step) && isfinite(step) && model_add(call);
}

/* Returns the index of the argument after them. */
static size_t read_zadd_options(const redis_call *call, unsigned *flags) {
    size_t index = 1;
    for (; index < call->count && span_is_any(call->arguments[index], "nx xx gt lt ch incr");
         index++) {
        span word = call->arguments[index];
        *flags |= (unsigned)(span_is(word, "nx")     ? ONLY_NEW
                             : span_is(word, "xx")   ? ONLY_OLD
                             : span_is(word, "gt")   ? ONLY_HIGHER
                             : span_is(word, "lt")   ? ONLY_LOWER
                             : span_is(word, "incr") ? ADDS_TO_SCORE
                                                     : 0);
    }
    return index;
}

/* Each member comes last of `stride` arguments, and its score first. */
static bool add_scored(const redis_call *call, size_t stride) {
    unsigned flags = call->variant;
    size_t first = read_zadd_options(call, &flags);
    double score = 0;
    bool is_good = first < call->count && (call->count - first) % stride == 0 &&
                   !((flags & ONLY_NEW) && (flags & (ONLY_OLD | ONLY_HIGHER | ONLY_LOWER))) &&
                   !((flags & ONLY_HIGHER) && (flags & ONLY_LOWER)) &&
                   !((flags & ADDS_TO_SCORE) && call->count - first > stride);
    for (size_t i = first; is_good && i < call->count; i += stride) {
        is_good = read_redis_real(call->arguments[i], &score);
    }
    change made;
    if (!is_good || !begin(&made, call, 0)) {
        return false;
    }
    for (size_t i = first; i < call->count; i += stride) {
        read_redis_real(call->arguments[i], &score);
        add_member(&made.value, call->arguments[i + stride - 1], score, flags);
    }
    return finish(&made);
}

static bool model_zadd(const redis_call *call) {
    return add_scored(call, 2);
}

static bool model_geoadd(const redis_call *call) {
    return add_scored(call, 3);
}

static bool model_remove(const redis_call *call) {
    change made;
    if (!begin(&made, call, 0)) {
        return false;
    }
    for (size_t i = 1; i < call->count; i++) {
        member_remove(&made.value, call->arguments[i]);
    }
    return finish(&made);
}

/* Which members SPOP took, a capture does not say. Asked for them all, it counts as a read. */
static bool model_pop(const redis_call *call) {
    pop_order order;
    change made;
    if (!read_pop(call, "min max", &order) || !begin(&made, call, order.key_index)) {
        return false;
    }
    if (type_of(call) == REDIS_SET && call->count == 2 && made.existed &&
        order.count >= json_object_size(made.value.members)) {
        model_read(call);
    }
    members_pop(&made.value, order.count, order.takes_highest);
    return finish(&made);
}

static bool model_zremrangebyrank(const redis_call *call) {
    change made;
    index_range range;
    if (!begin(&made, call, 0)) {
        return false;
    }
    if (!read_index_range(call, json_object_size(made.value.members), &range)) {
        return give_up(&made);
    }
    members_pop(&made.value, range.count, range.first > 0);
    return finish(&made);
}

/* A bound after "(" is itself outside the range. */
static bool read_bound(span text, double inwards, double *bound) {
    bool is_open = span_skip(&text, "(");
    bool is_good = read_redis_real(text, bound);
    *bound = is_open ? nextafter(*bound, inwards) : *bound;
    return is_good;
}

static bool model_zremrangebyscore(const redis_call *call) {
    score_range range;
    change made;
    if (!read_bound(call->arguments[1], (double)INFINITY, &range.low) ||
        !read_bound(call->arguments[2], -(double)INFINITY, &range.high) || !begin(&made, call, 0)) {
        return false;
    }
    members_remove_scored(&made.value, range);
    return finish(&made);
}

static bool model_smove(const redis_call *call) {
    span name = call->arguments[2];
    change from;
    change to;
    if (!begin(&from, call, 0)) {
        return false;
    }
    if (isnan(member_figure(&from.value, name)) ||
        span_equals(call->arguments[0], call->arguments[1])) {
        return !give_up(&from);
    }
    if (!begin(&to, call, 1)) {
        return give_up(&from);
    }
    member_remove(&from.value, name);
    member_put(&to.value, name, 0);
    return finish(&from) && finish(&to);
}

/* Reads a source of a union or the like. Redis stops at one of the wrong type. */
static bool read_source(const redis_call *call, size_t index, redis_value *source) {
    bool exists = false;
    keyspace_read(call->keys, key_at(call, index));
    return find_typed(call, key_at(call, index), REDIS_SET, source, &exists) ||
           source->type == type_of(call);
}

static bool model_read_sources(const redis_call *call) {
    size_t index = 0;
    for (redis_value source; index < call->count && read_source(call, index, &source);) {
        index++;
    }
    return index == call->count;
}

static bool combine(const redis_call *call, size_t first, size_t end, redis_value *result) {
    for (size_t i = first; i < end; i++) {
        redis_value source;
        if (!read_source(call, i, &source)) {
            return false;
        }
        if (i == first || !(call->variant & (INTERSECTS | SUBTRACTS))) {
            members_unite(result, &source);
        } else {
            members_keep(result, &source, call->variant & INTERSECTS);
        }
    }
    return true;
}

static bool store_combined(const redis_call *call, size_t first, size_t end) {
    redis_value result = {.type = type_of(call), .members = json_object()};
    bool is_good = combine(call, first, end, &result);
    if (is_good && json_object_size(result.members)) {
        keyspace_write(call->keys, key_at(call, 0), result, 0, KB_TTL_FOREVER);
    } else if (is_good) {
        keyspace_delete(call->keys, key_at(call, 0));
    }
    json_decref(result.members);
    return is_good;
}

/* The sorted sets' commands give the number of sources first. Scores are not combined. */
static bool model_store(const redis_call *call) {
    size_t first = type_of(call) == REDIS_SORTED_SET ? 2 : 1;
    int64_t sources = (int64_t)call->count - 1;
    if (first == 2 && (!read_redis_integer(call->arguments[1], &sources) || sources < 1 ||
                       (uint64_t)sources > call->count - first)) {
        return false;
    }
    return store_combined(call, first, first + (size_t)sources);
}

/* The range is taken to be the whole source. */
static bool model_store_range(const redis_call *call) {
    const redis_value *source = keyspace_find(call->keys, key_at(call, 1));
    if (source && source->type != REDIS_SORTED_SET) {
        keyspace_read(call->keys, key_at(call, 1));
        return false;
    }
    return store_combined(call, 1, 2);
}

const redis_command redis_member_commands[] = {
    {"hset hmset", model_add, 3, ANY_NUMBER, REDIS_HASH},
    {"hsetnx", model_add, 3, 3, REDIS_HASH | ONLY_NEW},
    {"hincrby", model_hincrby, 3, 3, REDIS_HASH | ONLY_NEW},
    {"hincrbyfloat", model_hincrbyfloat, 3, 3, REDIS_HASH | ONLY_NEW},
    {"hdel", model_remove, 2, ANY_NUMBER, REDIS_HASH},
    {"sadd", model_add, 2, ANY_NUMBER, REDIS_SET | ONLY_NEW},
    {"srem", model_remove, 2, ANY_NUMBER, REDIS_SET},
    {"spop", model_pop, 1, 2, REDIS_SET},
    {"smove", model_smove, 3, 3, REDIS_SET},
    {"sunion sinter sdiff", model_read_sources, 1, ANY_NUMBER, REDIS_SET},
    {"sunionstore", model_store, 2, ANY_NUMBER, REDIS_SET},
    {"sinterstore", model_store, 2, ANY_NUMBER, REDIS_SET | INTERSECTS},
    {"sdiffstore", model_store, 2, ANY_NUMBER, REDIS_SET | SUBTRACTS},
    {"zadd", model_zadd, 3, ANY_NUMBER, REDIS_SORTED_SET},
    {"zincrby", model_zadd, 3, 3, REDIS_SORTED_SET | ADDS_TO_SCORE},
    {"geoadd", model_geoadd, 4, ANY_NUMBER, REDIS_SORTED_SET},
    {"zrem", model_remove, 2, ANY_NUMBER, REDIS_SORTED_SET},
    {"zpopmin", model_pop, 1, 2, REDIS_SORTED_SET},
    {"zpopmax", model_pop, 1, 2, REDIS_SORTED_SET | POP_HIGHEST},
    {"bzpopmin", model_pop, 2, ANY_NUMBER, REDIS_SORTED_SET | POP_BLOCKS},
    {"bzpopmax", model_pop, 2, ANY_NUMBER, REDIS_SORTED_SET | POP_BLOCKS | POP_HIGHEST},
    {"zmpop", model_pop, 3, ANY_NUMBER, REDIS_SORTED_SET | POP_LISTS_KEYS},
    {"bzmpop", model_pop, 4, ANY_NUMBER, REDIS_SORTED_SET | POP_LISTS_KEYS | POP_BLOCKS},
    {"zremrangebyrank", model_zremrangebyrank, 3, 3, REDIS_SORTED_SET},
    {"zremrangebyscore", model_zremrangebyscore, 3, 3, REDIS_SORTED_SET},
    {"zunionstore", model_store, 3, ANY_NUMBER, REDIS_SORTED_SET},
    {"zinterstore", model_store, 3, ANY_NUMBER, REDIS_SORTED_SET | INTERSECTS},
    {"zrangestore geosearchstore", model_store_range, 4, ANY_NUMBER, REDIS_SORTED_SET},
    {"zdiffstore", model_store, 3, ANY_NUMBER, REDIS_SORTED_SET | SUBTRACTS},
    {0},
};
