/* MONITOR also shows commands that go on to fail, so each model checks its arguments as Redis does,
 * in Redis's order. It returns false where Redis would answer with an error. */
#include "trace/redis.h"

#include "base/memory.h"

#include <kapasite/ttl_store.h>

#include <math.h>
#include <stdlib.h>

typedef enum expiry_form {
    IN_SECONDS,
    IN_MILLISECONDS,
    AT_SECONDS,
    AT_MILLISECONDS
} expiry_form;

typedef struct redis_call {
    const span *arguments; /* after the command's name */
    size_t count;
    expiry_form form; /* of the command's time argument, if it has one */
    trace_step *step;
} redis_call;

typedef enum string_flag {
    WITH_NX = 1,
    WITH_XX = 2,
    WITH_GET = 4,
    WITH_KEEPTTL = 8,
    WITH_PERSIST = 16,
    WITH_EX = 32,
    WITH_PX = 64,
    WITH_EXAT = 128,
    WITH_PXAT = 256,
    WITH_TIME = WITH_EX | WITH_PX | WITH_EXAT | WITH_PXAT,
    WITH_ANY_EXPIRY = WITH_TIME | WITH_KEEPTTL | WITH_PERSIST
} string_flag;

/* The options of SET and GETEX. */
typedef struct string_options {
    unsigned flags;
    expiry_form form;
    span time;
} string_options;

/* Redis takes no plus sign and no leading zero. */
static bool read_integer(span text, int64_t *value) {
    *value = 0;
    if (span_is(text, "0")) {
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

static bool read_ttl(const redis_call *call, span text, expiry_form form, int64_t least,
                     int64_t *ttl) {
    bool in_seconds = form == IN_SECONDS || form == AT_SECONDS;
    int64_t now = call->step->time;
    int64_t deadline = 0;
    if (!read_integer(text, &deadline) || deadline < least ||
        __builtin_mul_overflow(deadline, in_seconds ? 1000 : 1, &deadline) ||
        __builtin_add_overflow(deadline, form <= IN_MILLISECONDS ? now : 0, &deadline)) {
        return false;
    }
    *ttl = deadline > now ? deadline - now : 0;
    return true;
}

static operation on_key(operation_kind kind, span key) {
    return (operation){.kind = kind,
                       .key = {key.data - DATABASE_BYTES, key.size + DATABASE_BYTES},
                       .key_bytes = key.size,
                       .ttl = KB_TTL_FOREVER};
}

static bool add_write(const redis_call *call, operation_kind kind, span key, span value,
                      uint32_t conditions, int64_t ttl) {
    operation write = on_key(kind, key);
    write.value_bytes = value.size;
    write.conditions = conditions;
    write.ttl = ttl;
    step_add(call->step, write);
    return true;
}

static bool add_ttl_change(const redis_call *call, uint32_t conditions, int64_t ttl) {
    return add_write(call, OP_SET_TTL, call->arguments[0], span_of(""), conditions, ttl);
}

static bool add_for_each_key(const redis_call *call, operation_kind kind) {
    for (size_t i = 0; i < call->count; i++) {
        step_add(call->step, on_key(kind, call->arguments[i]));
    }
    return true;
}

/* An option may be repeated, but not joined by another of its group. */
static bool take_string_option(const redis_call *call, size_t *index, string_options *options) {
    static const struct {
        const char *name;
        unsigned flag, group;
        expiry_form form;
    } known[] = {
        {"ex", WITH_EX, WITH_ANY_EXPIRY, IN_SECONDS},
        {"px", WITH_PX, WITH_ANY_EXPIRY, IN_MILLISECONDS},
        {"exat", WITH_EXAT, WITH_ANY_EXPIRY, AT_SECONDS},
        {"pxat", WITH_PXAT, WITH_ANY_EXPIRY, AT_MILLISECONDS},
        {.name = "keepttl", WITH_KEEPTTL, WITH_ANY_EXPIRY},
        {.name = "persist", WITH_PERSIST, WITH_ANY_EXPIRY},
        {.name = "nx", WITH_NX, WITH_NX | WITH_XX},
        {.name = "xx", WITH_XX, WITH_NX | WITH_XX},
        {.name = "get", WITH_GET, WITH_GET},
    };
    span word = call->arguments[(*index)++];
    size_t i = 0;
    while (i < COUNT_OF(known) && !span_is(word, known[i].name)) {
        i++;
    }
    if (i == COUNT_OF(known) || (options->flags & known[i].group & ~known[i].flag)) {
        return false;
    }
    options->flags |= known[i].flag;
    if (known[i].flag & WITH_TIME) {
        if (*index == call->count) {
            return false;
        }
        options->form = known[i].form;
        options->time = call->arguments[(*index)++];
    }
    return true;
}

static bool read_string_options(const redis_call *call, size_t first, string_options *options) {
    for (size_t index = first; index < call->count;) {
        if (!take_string_option(call, &index, options)) {
            return false;
        }
    }
    return true;
}

static bool read_option_ttl(const redis_call *call, const string_options *options, int64_t *ttl) {
    *ttl = KB_TTL_FOREVER;
    return !(options->flags & WITH_TIME) || read_ttl(call, options->time, options->form, 1, ttl);
}

static bool model_get(const redis_call *call) {
    step_add(call->step, on_key(OP_READ, call->arguments[0]));
    return true;
}

static bool model_getrange(const redis_call *call) {
    int64_t place = 0;
    return read_integer(call->arguments[1], &place) && read_integer(call->arguments[2], &place) &&
           model_get(call);
}

static bool model_mget(const redis_call *call) {
    return add_for_each_key(call, OP_READ);
}

static bool model_del(const redis_call *call) {
    return add_for_each_key(call, OP_DELETE);
}

static bool model_getdel(const redis_call *call) {
    return model_get(call) && model_del(call);
}

/* The lookup counts even if the time then proves bad. */
static bool model_getex(const redis_call *call) {
    string_options options = {0};
    int64_t ttl = 0;
    if (!read_string_options(call, 1, &options) ||
        (options.flags & ~(unsigned)(WITH_TIME | WITH_PERSIST))) {
        return false;
    }
    return model_get(call) && read_option_ttl(call, &options, &ttl) &&
           (!options.flags || add_ttl_change(call, 0, ttl));
}

static bool model_set(const redis_call *call) {
    string_options options = {0};
    int64_t ttl = 0;
    if (!read_string_options(call, 2, &options) || (options.flags & WITH_PERSIST) ||
        !read_option_ttl(call, &options, &ttl)) {
        return false;
    }
    if (options.flags & WITH_GET) {
        model_get(call);
    }
    int conditions = (options.flags & WITH_NX ? KB_PUT_IF_ABSENT : 0) |
                     (options.flags & WITH_XX ? KB_PUT_IF_PRESENT : 0) |
                     (options.flags & WITH_KEEPTTL ? KB_PUT_KEEP_TTL : 0);
    return add_write(call, OP_WRITE, call->arguments[0], call->arguments[1], (uint32_t)conditions,
                     ttl);
}

static bool model_getset(const redis_call *call) {
    return model_get(call) && model_set(call);
}

static bool model_setex(const redis_call *call) {
    int64_t ttl = 0;
    return read_ttl(call, call->arguments[1], call->form, 1, &ttl) &&
           add_write(call, OP_WRITE, call->arguments[0], call->arguments[2], 0, ttl);
}

static bool model_setnx(const redis_call *call) {
    return add_write(call, OP_WRITE, call->arguments[0], call->arguments[1], KB_PUT_IF_ABSENT,
                     KB_TTL_FOREVER);
}

static bool model_mset(const redis_call *call) {
    for (size_t i = 0; call->count % 2 == 0 && i < call->count; i += 2) {
        add_write(call, OP_WRITE, call->arguments[i], call->arguments[i + 1], 0, KB_TTL_FOREVER);
    }
    return call->count % 2 == 0;
}

static bool model_append(const redis_call *call) {
    return add_write(call, OP_APPEND, call->arguments[0], call->arguments[1], KB_PUT_KEEP_TTL,
                     KB_TTL_FOREVER);
}

/* A new counter is as long as its first step. */
static bool model_incr(const redis_call *call) {
    span first_step = call->count > 1 ? call->arguments[1] : span_of("1");
    return add_write(call, OP_INCREMENT, call->arguments[0], first_step, 0, KB_TTL_FOREVER);
}

static bool model_incrby(const redis_call *call) {
    int64_t step = 0;
    return read_integer(call->arguments[1], &step) && model_incr(call);
}

static bool model_incrbyfloat(const redis_call *call) {
    char *step = span_copy(call->arguments[1]);
    char *end = NULL;
    bool is_number = isfinite(strtod(step, &end)) && end != step && *end == '\0';
    free(step);
    return is_number && model_incr(call);
}

static bool read_expire_conditions(const redis_call *call, uint32_t *conditions) {
    for (size_t i = 2; i < call->count; i++) {
        span word = call->arguments[i];
        if (!span_is_any(word, "nx xx gt lt")) {
            return false;
        }
        *conditions |= (uint32_t)(span_is(word, "nx")   ? KB_IF_NO_TTL
                                  : span_is(word, "xx") ? KB_IF_HAS_TTL
                                  : span_is(word, "gt") ? KB_IF_LATER
                                                        : KB_IF_EARLIER);
    }
    bool nx_with_another = (*conditions & KB_IF_NO_TTL) && *conditions != KB_IF_NO_TTL;
    return !nx_with_another && !((*conditions & KB_IF_LATER) && (*conditions & KB_IF_EARLIER));
}

static bool model_expire(const redis_call *call) {
    uint32_t conditions = 0;
    int64_t ttl = 0;
    return read_expire_conditions(call, &conditions) &&
           read_ttl(call, call->arguments[1], call->form, INT64_MIN, &ttl) &&
           add_ttl_change(call, conditions, ttl);
}

static bool model_persist(const redis_call *call) {
    return add_ttl_change(call, KB_IF_HAS_TTL, KB_TTL_FOREVER);
}

static bool add_flush(const redis_call *call, operation_kind kind) {
    if (call->count && !span_is_any(call->arguments[0], "sync async")) {
        return false;
    }
    span database_alone = {call->arguments[-1].data, 0};
    step_add(call->step, on_key(kind, database_alone));
    return true;
}

static bool model_flushdb(const redis_call *call) {
    return add_flush(call, OP_FLUSH_DATABASE);
}

static bool model_flushall(const redis_call *call) {
    return add_flush(call, OP_FLUSH_ALL);
}

#define ANY SIZE_MAX

static const struct {
    const char *names;
    bool (*model)(const redis_call *call);
    size_t least, most; /* arguments */
    expiry_form form;
} commands[] = {
    {.names = "get strlen type ttl pttl expiretime pexpiretime", model_get, 1, 1},
    {.names = "set", model_set, 2, ANY},
    {.names = "mget exists touch", model_mget, 1, ANY},
    {.names = "del unlink", model_del, 1, ANY},
    {"setex", model_setex, 3, 3, IN_SECONDS},
    {"psetex", model_setex, 3, 3, IN_MILLISECONDS},
    {"expire", model_expire, 2, ANY, IN_SECONDS},
    {"pexpire", model_expire, 2, ANY, IN_MILLISECONDS},
    {"expireat", model_expire, 2, ANY, AT_SECONDS},
    {"pexpireat", model_expire, 2, ANY, AT_MILLISECONDS},
    {.names = "persist", model_persist, 1, 1},
    {.names = "incr decr", model_incr, 1, 1},
    {.names = "incrby decrby", model_incrby, 2, 2},
    {.names = "incrbyfloat", model_incrbyfloat, 2, 2},
    {.names = "getex", model_getex, 1, ANY},
    {.names = "getdel", model_getdel, 1, 1},
    {.names = "getset", model_getset, 2, 2},
    {.names = "getrange substr", model_getrange, 3, 3},
    {.names = "setnx", model_setnx, 2, 2},
    {.names = "mset", model_mset, 2, ANY},
    {.names = "append", model_append, 2, 2},
    {.names = "flushdb", model_flushdb, 0, 1},
    {.names = "flushall", model_flushall, 0, 1},
};

void model_redis_command(const span *words, size_t count, trace_step *step) {
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (span_is_any(words[0], commands[i].names)) {
            redis_call call = {words + 1, count - 1, commands[i].form, step};
            if (call.count >= commands[i].least && call.count <= commands[i].most &&
                commands[i].model(&call)) {
                return;
            }
            step->is_invalid = true;
            break;
        }
    }
    step_skip(step, words[0]);
}
