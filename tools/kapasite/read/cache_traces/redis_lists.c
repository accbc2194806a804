/* Redis's commands that change lists and streams. Only their lengths and sizes are followed. */
#include "read/cache_traces/redis_call.h"

enum {
    ONLY_IF_THERE = 1 /* a variant */
};

/* Each item is taken to be of the mean size. Returns the bytes taken. */
static uint64_t take_items(redis_value *list, uint64_t count) {
    uint64_t bytes = count >= list->items ? list->bytes : list->bytes / list->items * count;
    list->items -= count < list->items ? count : list->items;
    list->bytes -= bytes;
    return bytes;
}

static uint64_t bytes_from(const redis_call *call, size_t first) {
    uint64_t bytes = 0;
    for (size_t i = first; i < call->count; i++) {
        bytes += call->arguments[i].size;
    }
    return bytes;
}

static bool push_from(const redis_call *call, size_t first) {
    redis_value list;
    bool exists = false;
    if (!find_typed(call, key_at(call, 0), REDIS_LIST, &list, &exists)) {
        return false;
    }
    list.items += call->count - first;
    list.bytes += bytes_from(call, first);
    for (size_t i = first; i < call->count; i++) {
        note_packed_text(&list, call->arguments[i]);
    }
    if (exists || call->variant != ONLY_IF_THERE) {
        keyspace_write_collection(call->keys, key_at(call, 0), list);
    }
    return true;
}

static bool model_push(const redis_call *call) {
    return push_from(call, 1);
}

static bool model_linsert(const redis_call *call) {
    return slice_is_any(call->arguments[1], "before after") && push_from(call, 3);
}

static bool shorten(const redis_call *call, redis_key key, redis_type type, uint64_t count) {
    redis_value list;
    bool exists = false;
    if (!find_typed(call, key, type, &list, &exists)) {
        return false;
    }
    if (exists && count) {
        take_items(&list, count);
        keyspace_write_collection(call->keys, key, list);
    }
    return true;
}

/* A client that has to wait is served by a later push, on no line of its own. That item stays here
 * until the next pop. */
static bool model_pop(const redis_call *call) {
    pop_order order;
    return read_pop(call, "left right", &order) &&
           shorten(call, key_at(call, order.key_index), REDIS_LIST, order.count);
}

/* It is taken to find its item once, as in a queue of work in hand. */
static bool model_lrem(const redis_call *call) {
    int64_t count = 0;
    return read_redis_integer(call->arguments[1], &count) &&
           shorten(call, key_at(call, 0), REDIS_LIST, 1);
}

static bool model_ltrim(const redis_call *call) {
    const redis_value *list = keyspace_find(call->keys, key_at(call, 0));
    uint64_t length = list ? list->items : 0;
    index_range kept;
    return read_index_range(call, length, &kept) &&
           shorten(call, key_at(call, 0), REDIS_LIST, length - kept.count);
}

static bool model_lmove(const redis_call *call) {
    redis_value from;
    redis_value to;
    bool exists = false;
    if (!find_typed(call, key_at(call, 0), REDIS_LIST, &from, &exists) || !exists) {
        return !exists;
    }
    if (!find_typed(call, key_at(call, 1), REDIS_LIST, &to, &exists)) {
        return false;
    }
    if (!slice_equals(call->arguments[0], call->arguments[1])) {
        to.bytes += take_items(&from, 1);
        to.items++;
        keyspace_write_collection(call->keys, key_at(call, 0), from);
    }
    keyspace_write_collection(call->keys, key_at(call, 1), to);
    return true;
}

typedef struct stream_options {
    size_t end; /* the index of the argument after them */
    int64_t longest;
    bool only_if_there;
} stream_options;

/* Trimming by MINID is not followed. */
static bool read_stream_options(const redis_call *call, stream_options *options) {
    *options = (stream_options){.end = 1, .longest = INT64_MAX};
    for (size_t *at = &options->end; *at < call->count; ++*at) {
        slice word = call->arguments[*at];
        options->only_if_there |= slice_is(word, "nomkstream");
        if (slice_is_any(word, "nomkstream keepref delref acked")) {
            continue;
        }
        if (slice_is_any(word, "idmp idmpauto") && *at + 2 < call->count) {
            *at += slice_is(word, "idmp") ? 2 : 1;
            continue;
        }
        if (!slice_is_any(word, "maxlen minid limit")) {
            break;
        }
        *at += *at + 2 < call->count && slice_is_any(call->arguments[*at + 1], "= ~") ? 2 : 1;
        if (*at == call->count || (slice_is(word, "maxlen") &&
                                   !read_redis_integer(call->arguments[*at], &options->longest))) {
            return false;
        }
    }
    return options->longest >= 0;
}

static bool model_stream_change(const redis_call *call) {
    bool adds = call->variant != ONLY_IF_THERE;
    stream_options options;
    redis_value stream;
    bool exists = false;
    if (!read_stream_options(call, &options) ||
        (adds && (call->count - options.end < 3 || (call->count - options.end) % 2 == 0)) ||
        !find_typed(call, key_at(call, 0), REDIS_STREAM, &stream, &exists)) {
        return false;
    }
    stream.items += adds;
    stream.bytes += bytes_from(call, options.end + 1);
    if (stream.items > (uint64_t)options.longest) {
        take_items(&stream, stream.items - (uint64_t)options.longest);
    }
    if (exists || (adds && !options.only_if_there)) {
        keyspace_write_collection(call->keys, key_at(call, 0), stream);
    }
    return true;
}

/* XDEL, XDELEX and XACKDEL. Every entry that one names is taken to be there, and to go. */
static bool model_xdel(const redis_call *call) {
    size_t first = 1;
    while (first < call->count && !slice_is(call->arguments[first], "ids")) {
        first++;
    }
    first = first + 2 < call->count ? first + 2 : 1;
    return shorten(call, key_at(call, 0), REDIS_STREAM, call->count - first);
}

/* Of its forms, only CREATE with MKSTREAM can make a key. */
static bool model_xgroup(const redis_call *call) {
    if (call->count >= 5 && slice_is(call->arguments[0], "create") &&
        slice_is(call->arguments[4], "mkstream") && !keyspace_find(call->keys, key_at(call, 1))) {
        keyspace_write_collection(call->keys, key_at(call, 1), (redis_value){.type = REDIS_STREAM});
    }
    return true;
}

const redis_command redis_list_commands[] = {
    {"lpush rpush", model_push, 2, ANY_NUMBER, 0},
    {"lpushx rpushx", model_push, 2, ANY_NUMBER, ONLY_IF_THERE},
    {"linsert", model_linsert, 4, 4, ONLY_IF_THERE},
    {"lpop rpop", model_pop, 1, 2, 0},
    {"blpop brpop", model_pop, 2, ANY_NUMBER, POP_BLOCKS},
    {"lmpop", model_pop, 3, ANY_NUMBER, POP_LISTS_KEYS},
    {"blmpop", model_pop, 4, ANY_NUMBER, POP_LISTS_KEYS | POP_BLOCKS},
    {"lrem", model_lrem, 3, 3, 0},
    {"ltrim", model_ltrim, 3, 3, 0},
    {"rpoplpush brpoplpush lmove blmove", model_lmove, 2, 5, 0},
    {"xadd", model_stream_change, 4, ANY_NUMBER, 0},
    {"xdel xdelex xackdel", model_xdel, 2, ANY_NUMBER, 0},
    {"xgroup", model_xgroup, 1, ANY_NUMBER, 0},
    {"xtrim", model_stream_change, 3, ANY_NUMBER, ONLY_IF_THERE},
    {0},
};
