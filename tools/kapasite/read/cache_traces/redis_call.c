#include "read/cache_traces/redis_call.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* Redis takes no plus sign and no leading zero. */
bool read_redis_integer(span text, int64_t *value) {
    *value = 0;
    if (text.size == 1 && text.data[0] == '0') {
        return true;
    }
    int sign = span_skip(&text, "-") ? -1 : 1;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, sign * (text.data[i] - '0'), value)) {
            return false;
        }
    }
    return text.size && text.data[0] != '0';
}

bool read_redis_real(span text, double *value) {
    char *copy = span_copy(text);
    char *end = NULL;
    *value = strtod(copy, &end);
    bool is_number =
        text.size && !isspace((unsigned char)copy[0]) && end == copy + text.size && !isnan(*value);
    free(copy);
    return is_number;
}

bool read_redis_ttl(const redis_call *call, span text, expiry_form form, int64_t least,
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
    first = first >= 0 ? first : first + end > 0 ? first + end : 0;
    last = last < 0 ? last + end : last < end ? last : end - 1;
    *range = (index_range){(uint64_t)first, first <= last ? (uint64_t)(last - first + 1) : 0};
    return true;
}

void store_collection(const redis_call *call, redis_key key, redis_value value) {
    if (value.items || json_object_size(value.members) || value.type == REDIS_STREAM) {
        keyspace_write(call->keys, key, value, KB_PUT_KEEP_TTL, KB_TTL_FOREVER);
    } else {
        keyspace_delete(call->keys, key);
    }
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
    int64_t keys = 0;
    int64_t count = 1;
    if (!read_redis_integer(call->arguments[at], &keys) || keys < 1 ||
        (uint64_t)keys > call->count - at - 2) {
        return false;
    }
    size_t end = at + 1 + (size_t)keys;
    const span *options = call->arguments + end;
    bool has_count = call->count - end == 3 && span_is(options[1], "count") &&
                     read_redis_integer(options[2], &count);
    *order =
        (pop_order){first_held_key(call, at + 1, end), (uint64_t)count, span_is(options[0], "max")};
    return span_is_any(options[0], ends) && count > 0 && (has_count || call->count - end == 1);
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
