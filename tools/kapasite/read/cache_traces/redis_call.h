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
    const span *arguments; /* after the command's name */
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

static inline redis_key key_at(const redis_call *call, size_t index) {
    return (redis_key){call->database, call->arguments[index]};
}

bool read_redis_integer(span text, int64_t *value);

/* Infinities too. */
bool read_redis_real(span text, double *value);

/* A time argument of at least `least`, as milliseconds from now; 0 if that is past. */
bool read_redis_ttl(const redis_call *call, span text, expiry_form form, int64_t least,
                    int64_t *ttl);

/* Copies the key's value, or makes an empty one. False if it has another type. */
bool find_typed(const redis_call *call, redis_key key, redis_type type, redis_value *value,
                bool *exists);

/* Writes a changed collection back, with its TTL. Redis removes an empty one, streams aside. */
void store_collection(const redis_call *call, redis_key key, redis_value value);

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
