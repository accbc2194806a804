/* One Redis command, and what the models of all of them share.
 *
 * MONITOR also shows commands that go on to fail, so each model checks its arguments as Redis does,
 * in Redis's order. It returns false where Redis would answer with an error. */
#ifndef COMMAND_READ_CACHE_TRACES_REDIS_CALL_H
#define COMMAND_READ_CACHE_TRACES_REDIS_CALL_H

#include "read/cache_traces/keyspace.h"

#define ANY_NUMBER SIZE_MAX

typedef enum expiry_form {
    IN_SECONDS,
    IN_MILLISECONDS,
    AT_SECONDS,
    AT_MILLISECONDS
} expiry_form;

typedef struct redis_call {
    keyspace *keys;
    uint32_t database;
    const slice *arguments; /* after the command's name */
    size_t count;
    unsigned variant; /* its command's */
} redis_call;

/* A list of them ends at one with no names. */
typedef struct redis_command {
    const char *names; /* separated by spaces */
    bool (*model)(const redis_call *call);
    size_t least, most; /* arguments */
    unsigned variant;   /* tells apart the commands that share a model */
} redis_command;

extern const redis_command redis_key_commands[], redis_string_commands[], redis_list_commands[],
    redis_member_commands[];

static inline redis_key key_at(const redis_call *call, size_t index) {
    return (redis_key){call->database, call->arguments[index]};
}

/* Infinities too. */
bool read_redis_real(slice text, double *value);

/* A time argument of at least `least`, as milliseconds from now; 0 if that is past. */
bool read_redis_ttl(const redis_call *call, slice text, expiry_form form, int64_t least,
                    int64_t *ttl);

/* The words that modify a command. */
enum redis_option {
    WITH_NX = KB_IF_NO_TTL,
    WITH_XX = KB_IF_HAS_TTL,
    WITH_GT = KB_IF_LATER,
    WITH_LT = KB_IF_EARLIER,
    WITH_FNX = 1 << 4,
    WITH_FXX = 1 << 5,
    WITH_IFEQ = 1 << 6,
    WITH_IFNE = 1 << 7,
    WITH_IFDEQ = 1 << 8,
    WITH_IFDNE = 1 << 9,
    WITH_GET = 1 << 10,
    WITH_KEEPTTL = 1 << 11,
    WITH_PERSIST = 1 << 12,
    WITH_TIME = 1 << 13, /* EX, PX, EXAT or PXAT */
    WITH_ENX = 1 << 14,
    WITH_BYINT = 1 << 15,
    WITH_BYFLOAT = 1 << 16,
    WITH_BOUND = 1 << 17,
    WITH_TTL_CONDITION = WITH_NX | WITH_XX | WITH_GT | WITH_LT,
    WITH_COMPARISON = WITH_IFEQ | WITH_IFNE | WITH_IFDEQ | WITH_IFDNE,
    WITH_CONDITION = WITH_NX | WITH_XX | WITH_COMPARISON,
    WITH_ANY_EXPIRY = WITH_TIME | WITH_KEEPTTL | WITH_PERSIST
};

typedef struct redis_options {
    unsigned flags;
    expiry_form form;
    slice time;
    slice operand; /* of a comparison, or a counter's step */
} redis_options;

/* Reads from argument `first` on, and returns the index of the first that is no allowed option. */
size_t read_options(const redis_call *call, size_t first, unsigned allowed, redis_options *options);

/* KB_TTL_FOREVER if the options have no time. */
bool read_option_ttl(const redis_call *call, const redis_options *options, int64_t least,
                     int64_t *ttl);

/* Argument `at` counts the groups of `width` arguments that follow it. Returns the index after the
 * last of them, or 0 if there are not that many. */
size_t end_of_counted(const redis_call *call, size_t at, size_t width);

/* Copies the key's value, or makes an empty one. False if it has another type. */
bool find_typed(const redis_call *call, redis_key key, redis_type type, redis_value *value,
                bool *exists);

/* In the variant of a command that pops. */
enum {
    POP_HIGHEST = 1 << 16,
    POP_BLOCKS = 1 << 17,
    POP_LISTS_KEYS = 1 << 18 /* as LMPOP does */
};

typedef struct pop_order {
    size_t key_index;
    uint64_t count;
    bool takes_highest;
} pop_order;

/* Of several keys, it picks the first that is there. `ends` are the words for the end to pop. */
bool read_pop(const redis_call *call, const char *ends, pop_order *order);

typedef struct index_range {
    uint64_t first, count;
} index_range;

/* What the second and third arguments take in, of `length` items. Below 0 counts from the end. */
bool read_index_range(const redis_call *call, uint64_t length, index_range *range);

/* The model of every command that only looks up its first argument. */
bool model_read(const redis_call *call);

#endif
