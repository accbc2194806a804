#include "read/cache_traces/redis_call.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

bool read_redis_real(slice text, double *value) {
    char *copy = slice_copy(text);
    char *end = NULL;
    *value = strtod(copy, &end);
    bool is_number =
        text.size && !isspace((unsigned char)copy[0]) && end == copy + text.size && !isnan(*value);
    free(copy);
    return is_number;
}

bool read_redis_ttl(const redis_call *call, slice text, expiry_form form, int64_t least,
                    int64_t *ttl) {
    bool in_seconds = form == IN_SECONDS || form == AT_SECONDS;
    int64_t now = call->keys->step->time;
    int64_t deadline = 0;
    if (!read_redis_integer(text, &deadline) || deadline < least ||
        __builtin_mul_overflow(deadline, in_seconds ? 1000 : 1, &deadline) ||
        __builtin_add_overflow(deadline, form <= IN_MILLISECONDS ? now : 0, &deadline)) {
        return false;
    }
    *ttl = deadline > now ? deadline - now : 0;
    return true;
}

/* An option may be repeated, but not joined by one that it excludes. */
static const struct known_option {
    const char *name;
    unsigned flag, excludes;
    bool takes_value;
    expiry_form form;
} known_options[] = {
    {"ex", WITH_TIME, WITH_ANY_EXPIRY, true, IN_SECONDS},
    {"px", WITH_TIME, WITH_ANY_EXPIRY, true, IN_MILLISECONDS},
    {"exat", WITH_TIME, WITH_ANY_EXPIRY, true, AT_SECONDS},
    {"pxat", WITH_TIME, WITH_ANY_EXPIRY, true, AT_MILLISECONDS},
    {.name = "keepttl", WITH_KEEPTTL, WITH_ANY_EXPIRY},
    {.name = "persist", WITH_PERSIST, WITH_ANY_EXPIRY},
    {.name = "nx", WITH_NX, WITH_CONDITION | WITH_GT | WITH_LT},
    {.name = "xx", WITH_XX, WITH_CONDITION},
    {.name = "gt", WITH_GT, WITH_NX | WITH_LT},
    {.name = "lt", WITH_LT, WITH_NX | WITH_GT},
    {.name = "fnx", WITH_FNX, WITH_FXX},
    {.name = "fxx", WITH_FXX, WITH_FNX},
    {.name = "get", WITH_GET},
    {.name = "ifeq", WITH_IFEQ, WITH_CONDITION, true},
    {.name = "ifne", WITH_IFNE, WITH_CONDITION, true},
    {.name = "ifdeq", WITH_IFDEQ, WITH_CONDITION, true},
    {.name = "ifdne", WITH_IFDNE, WITH_CONDITION, true},
    {.name = "enx", WITH_ENX},
    {.name = "byint", WITH_BYINT, WITH_BYFLOAT, true},
    {.name = "byfloat", WITH_BYFLOAT, WITH_BYINT, true},
    {.name = "lbound", WITH_BOUND, 0, true},
    {.name = "ubound", WITH_BOUND, 0, true},
    {.name = "saturate", WITH_BOUND},
    {0},
};

static bool clashes(const struct known_option *known, const redis_options *options) {
    bool is_other_time = (known->flag & options->flags & WITH_TIME) && known->form != options->form;
    return is_other_time || (options->flags & known->excludes & ~known->flag);
}

size_t read_options(const redis_call *call, size_t first, unsigned allowed,
                    redis_options *options) {
    size_t at = first;
    while (at < call->count) {
        const struct known_option *known = known_options;
        while (known->name &&
               !((known->flag & allowed) && slice_is(call->arguments[at], known->name))) {
            known++;
        }
        if (!known->name || clashes(known, options) || at + known->takes_value == call->count) {
            break;
        }
        options->flags |= known->flag;
        if (known->flag == WITH_TIME) {
            options->form = known->form;
            options->time = call->arguments[at + 1];
        } else if (known->takes_value && known->flag != WITH_BOUND) {
            options->operand = call->arguments[at + 1];
        }
        at += known->takes_value ? 2 : 1;
    }
    return at;
}

bool read_option_ttl(const redis_call *call, const redis_options *options, int64_t least,
                     int64_t *ttl) {
    *ttl = KB_TTL_FOREVER;
    return !(options->flags & WITH_TIME) ||
           read_redis_ttl(call, options->time, options->form, least, ttl);
}

size_t end_of_counted(const redis_call *call, size_t at, size_t width) {
    int64_t groups = 0;
    bool is_good = at < call->count && read_redis_integer(call->arguments[at], &groups) &&
                   groups >= 1 && (uint64_t)groups <= (call->count - at - 1) / width;
    return is_good ? at + 1 + (size_t)groups * width : 0;
}

bool find_typed(const redis_call *call, redis_key key, redis_type type, redis_value *value,
                bool *exists) {
    const redis_value *found = keyspace_find(call->keys, key);
    *exists = found != NULL;
    *value = found ? *found : (redis_value){.type = type};
    return value->type == type;
}

bool model_read(const redis_call *call) {
    keyspace_read(call->keys, key_at(call, 0));
    return true;
}

bool read_index_range(const redis_call *call, uint64_t length, index_range *range) {
    int64_t first = 0;
    int64_t last = 0;
    if (!read_redis_integer(call->arguments[1], &first) ||
        !read_redis_integer(call->arguments[2], &last)) {
        return false;
    }
    int64_t end = (int64_t)length;
    first += first < 0 ? end : 0;
    last += last < 0 ? end : 0;
    first = first > 0 ? first : 0;
    last = last < end ? last : end - 1;
    *range = (index_range){(uint64_t)first, first <= last ? (uint64_t)(last - first + 1) : 0};
    return true;
}

/* Of the keys from `first` up to `end`, the first that is there, or else the last. */
static size_t first_held_key(const redis_call *call, size_t first, size_t end) {
    while (first + 1 < end && !keyspace_find(call->keys, key_at(call, first))) {
        first++;
    }
    return first;
}

/* NUMKEYS KEY... END [COUNT N], from argument `at` on. */
static bool read_listed_pop(const redis_call *call, size_t at, const char *ends, pop_order *order) {
    int64_t count = 1;
    size_t end = end_of_counted(call, at, 1);
    if (!end || end == call->count) {
        return false;
    }
    const slice *options = call->arguments + end;
    bool has_count = call->count - end == 3 && slice_is(options[1], "count") &&
                     read_redis_integer(options[2], &count);
    *order = (pop_order){first_held_key(call, at + 1, end), (uint64_t)count,
                         slice_is(options[0], "max")};
    return slice_is_any(options[0], ends) && count > 0 && (has_count || call->count - end == 1);
}

bool read_pop(const redis_call *call, const char *ends, pop_order *order) {
    bool blocks = call->variant & POP_BLOCKS;
    if (call->variant & POP_LISTS_KEYS) {
        return read_listed_pop(call, blocks, ends, order);
    }
    int64_t count = 1;
    bool is_good = blocks || call->count < 2 || read_redis_integer(call->arguments[1], &count);
    *order = (pop_order){blocks ? first_held_key(call, 0, call->count - 1) : 0, (uint64_t)count,
                         call->variant & POP_HIGHEST};
    return is_good && count >= 0;
}
