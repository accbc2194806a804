/* Redis's commands that change hashes, sets and sorted sets. Their members are followed by name. */
#include "read/cache_traces/redis_call.h"

#include <math.h>

/* A variant is the command's type, and options or these. */
enum {
    TYPE_SHIFT = 24,
    OF_HASH = REDIS_HASH << TYPE_SHIFT,
    OF_SET = REDIS_SET << TYPE_SHIFT,
    OF_SORTED_SET = REDIS_SORTED_SET << TYPE_SHIFT,
    ADDS_TO_SCORE = 1 << 20,
    INTERSECTS = 1 << 21,
    SUBTRACTS = 1 << 22
};

/* A collection that is being changed. Its members must be released, by finish() or give_up(). */
typedef struct change {
    const redis_call *call;
    redis_key key;
    redis_value value;
    bool existed;
} change;

static redis_type type_of(const redis_call *call) {
    return (redis_type)(call->variant >> TYPE_SHIFT);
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
        keyspace_write_collection(made->call->keys, made->key, made->value);
    }
    json_decref(made->value.members);
    return true;
}

/* `flags` say which members are left as they are. */
static void add_member(redis_value *value, slice name, double figure, unsigned flags) {
    double old = member_figure(value, name);
    figure += (flags & ADDS_TO_SCORE) && !isnan(old) ? old : 0;
    bool stays = isnan(old) ? flags & WITH_XX
                            : (flags & WITH_NX) || ((flags & WITH_GT) && figure <= old) ||
                                  ((flags & WITH_LT) && figure >= old);
    if (!stays) {
        member_put(value, name, figure, KB_TTL_FOREVER);
    }
}

static bool model_add(const redis_call *call) {
    size_t stride = type_of(call) == REDIS_HASH ? 2 : 1;
    change made;
    if ((call->count - 1) % stride || !begin(&made, call, 0)) {
        return false;
    }
    for (size_t i = 1; i < call->count; i++) {
        note_packed_text(&made.value, call->arguments[i]);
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

/* The fields that a command names, after the word FIELDS and their number. */
typedef struct field_list {
    size_t first, end;
    redis_options options; /* before them, or after */
    int64_t ttl;           /* that the options give */
} field_list;

/* `width` is the arguments of each field. */
static bool read_field_list(const redis_call *call, size_t at, unsigned allowed, size_t width,
                            field_list *fields) {
    *fields = (field_list){0};
    at = read_options(call, at, allowed, &fields->options);
    fields->first = at + 2;
    fields->end = end_of_counted(call, at + 1, width);
    return fields->end && slice_is(call->arguments[at], "fields") &&
           read_options(call, fields->end, allowed, &fields->options) == call->count &&
           read_option_ttl(call, &fields->options, 0, &fields->ttl);
}

/* `conditions` are bits of WITH_TTL_CONDITION. */
static void set_field_ttls(change *made, const field_list *fields, unsigned conditions,
                           int64_t ttl) {
    int64_t deadline = deadline_after(made->call->keys, ttl);
    for (size_t i = fields->first; i < fields->end; i++) {
        slice name = made->call->arguments[i];
        double size = member_figure(&made->value, name);
        int64_t old = member_deadline(&made->value, name);
        unsigned holding = (old == KB_TTL_FOREVER ? WITH_NX : WITH_XX) |
                           (deadline > old ? WITH_GT : 0U) | (deadline < old ? WITH_LT : 0U);
        if (!isnan(size) && !(conditions & ~holding)) {
            member_put(&made->value, name, size, deadline);
        }
    }
}

static bool model_hexpire(const redis_call *call) {
    expiry_form form = (expiry_form)(call->variant & ~(unsigned)OF_HASH);
    int64_t ttl = 0;
    change made;
    field_list fields;
    if (!read_redis_ttl(call, call->arguments[1], form, 0, &ttl) ||
        !read_field_list(call, 2, WITH_TTL_CONDITION, 1, &fields) || !begin(&made, call, 0)) {
        return false;
    }
    set_field_ttls(&made, &fields, fields.options.flags, ttl);
    return finish(&made);
}

/* HPERSIST and HGETDEL. Neither server counts the second as a read. */
static bool model_hpersist_or_delete(const redis_call *call) {
    change made;
    field_list fields;
    if (!read_field_list(call, 1, 0, 1, &fields) || !begin(&made, call, 0)) {
        return false;
    }
    for (size_t i = fields.first; i < fields.end && !(call->variant & WITH_PERSIST); i++) {
        member_remove(&made.value, call->arguments[i]);
    }
    set_field_ttls(&made, &fields, 0, KB_TTL_FOREVER);
    return finish(&made);
}

/* It counts as a read, as it does in Valkey but not in Redis. */
static bool model_hgetex(const redis_call *call) {
    change made;
    field_list fields;
    if (!read_field_list(call, 1, WITH_TIME | WITH_PERSIST, 1, &fields) || !model_read(call) ||
        !begin(&made, call, 0)) {
        return false;
    }
    if (!fields.options.flags) {
        return !give_up(&made);
    }
    set_field_ttls(&made, &fields, 0, fields.ttl);
    return finish(&made);
}

static bool model_hsetex(const redis_call *call) {
    unsigned allowed = WITH_NX | WITH_XX | WITH_FNX | WITH_FXX | WITH_TIME | WITH_KEEPTTL;
    change made;
    field_list fields;
    if (!read_field_list(call, 1, allowed, 2, &fields) || !begin(&made, call, 0)) {
        return false;
    }
    unsigned failing = made.existed ? WITH_NX : WITH_XX;
    for (size_t i = fields.first; i < fields.end; i += 2) {
        failing |= isnan(member_figure(&made.value, call->arguments[i])) ? WITH_FXX : WITH_FNX;
    }
    if (fields.options.flags & failing) {
        return !give_up(&made);
    }
    for (size_t i = fields.first; i < fields.end; i += 2) {
        slice name = call->arguments[i];
        int64_t deadline = fields.options.flags & WITH_KEEPTTL
                               ? member_deadline(&made.value, name)
                               : deadline_after(call->keys, fields.ttl);
        note_packed_text(&made.value, name);
        note_packed_text(&made.value, call->arguments[i + 1]);
        member_put(&made.value, name, (double)call->arguments[i + 1].size, deadline);
    }
    return finish(&made);
}

/* Each member comes last of `stride` arguments, and its score first. */
static bool add_scored(const redis_call *call, size_t stride) {
    redis_options options = {.flags = call->variant};
    size_t first = read_options(call, 1, WITH_TTL_CONDITION, &options);
    while (first < call->count && slice_is_any(call->arguments[first], "ch incr")) {
        options.flags |= slice_is(call->arguments[first], "incr") ? ADDS_TO_SCORE : 0;
        first = read_options(call, first + 1, WITH_TTL_CONDITION, &options);
    }
    unsigned flags = options.flags;
    double score = 0;
    bool is_good = first < call->count && (call->count - first) % stride == 0 &&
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
        note_packed_text(&made.value, call->arguments[i + stride - 1]);
        note_packed_score(&made.value, stride == 2 ? score : 0x1p51); /* a place is 52 bits */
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
static bool read_bound(slice text, double inwards, double *bound) {
    bool is_open = slice_skip(&text, "(");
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
    slice name = call->arguments[2];
    change from;
    change to;
    if (!begin(&from, call, 0)) {
        return false;
    }
    if (isnan(member_figure(&from.value, name)) ||
        slice_equals(call->arguments[0], call->arguments[1])) {
        return !give_up(&from);
    }
    if (!begin(&to, call, 1)) {
        return give_up(&from);
    }
    member_remove(&from.value, name);
    member_put(&to.value, name, 0, KB_TTL_FOREVER);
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
    if (type_of(call) == REDIS_SET) {
        return store_combined(call, 1, call->count);
    }
    size_t end = end_of_counted(call, 1, 1);
    return end && store_combined(call, 2, end);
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
    {"hset hmset", model_add, 3, ANY_NUMBER, OF_HASH},
    {"hsetnx", model_add, 3, 3, OF_HASH | WITH_NX},
    {"hincrby", model_hincrby, 3, 3, OF_HASH | WITH_NX},
    {"hincrbyfloat", model_hincrbyfloat, 3, 3, OF_HASH | WITH_NX},
    {"hsetex", model_hsetex, 5, ANY_NUMBER, OF_HASH},
    {"hgetex", model_hgetex, 4, ANY_NUMBER, OF_HASH},
    {"hexpire", model_hexpire, 5, ANY_NUMBER, OF_HASH | IN_SECONDS},
    {"hpexpire", model_hexpire, 5, ANY_NUMBER, OF_HASH | IN_MILLISECONDS},
    {"hexpireat", model_hexpire, 5, ANY_NUMBER, OF_HASH | AT_SECONDS},
    {"hpexpireat", model_hexpire, 5, ANY_NUMBER, OF_HASH | AT_MILLISECONDS},
    {"hpersist", model_hpersist_or_delete, 4, ANY_NUMBER, OF_HASH | WITH_PERSIST},
    {"hgetdel", model_hpersist_or_delete, 4, ANY_NUMBER, OF_HASH},
    {"hdel", model_remove, 2, ANY_NUMBER, OF_HASH},
    {"sadd", model_add, 2, ANY_NUMBER, OF_SET | WITH_NX},
    {"srem", model_remove, 2, ANY_NUMBER, OF_SET},
    {"spop", model_pop, 1, 2, OF_SET},
    {"smove", model_smove, 3, 3, OF_SET},
    {"sunion sinter sdiff", model_read_sources, 1, ANY_NUMBER, OF_SET},
    {"sunionstore", model_store, 2, ANY_NUMBER, OF_SET},
    {"sinterstore", model_store, 2, ANY_NUMBER, OF_SET | INTERSECTS},
    {"sdiffstore", model_store, 2, ANY_NUMBER, OF_SET | SUBTRACTS},
    {"zadd", model_zadd, 3, ANY_NUMBER, OF_SORTED_SET},
    {"zincrby", model_zadd, 3, 3, OF_SORTED_SET | ADDS_TO_SCORE},
    {"geoadd", model_geoadd, 4, ANY_NUMBER, OF_SORTED_SET},
    {"zrem", model_remove, 2, ANY_NUMBER, OF_SORTED_SET},
    {"zpopmin", model_pop, 1, 2, OF_SORTED_SET},
    {"zpopmax", model_pop, 1, 2, OF_SORTED_SET | POP_HIGHEST},
    {"bzpopmin", model_pop, 2, ANY_NUMBER, OF_SORTED_SET | POP_BLOCKS},
    {"bzpopmax", model_pop, 2, ANY_NUMBER, OF_SORTED_SET | POP_BLOCKS | POP_HIGHEST},
    {"zmpop", model_pop, 3, ANY_NUMBER, OF_SORTED_SET | POP_LISTS_KEYS},
    {"bzmpop", model_pop, 4, ANY_NUMBER, OF_SORTED_SET | POP_LISTS_KEYS | POP_BLOCKS},
    {"zremrangebyrank", model_zremrangebyrank, 3, 3, OF_SORTED_SET},
    {"zremrangebyscore", model_zremrangebyscore, 3, 3, OF_SORTED_SET},
    {"zunionstore", model_store, 3, ANY_NUMBER, OF_SORTED_SET},
    {"zinterstore", model_store, 3, ANY_NUMBER, OF_SORTED_SET | INTERSECTS},
    {"zrangestore geosearchstore", model_store_range, 4, ANY_NUMBER, OF_SORTED_SET},
    {"zdiffstore", model_store, 3, ANY_NUMBER, OF_SORTED_SET | SUBTRACTS},
    {0},
};
