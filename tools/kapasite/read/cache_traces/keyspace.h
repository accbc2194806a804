/* What a Redis server held, as far as its capture shows.
 *
 * A capture has no replies, and what many commands do depends on what was there: a value's type,
 * its members, or the value itself. So the reader follows that here, and hands on plain writes and
 * removals. */
#ifndef COMMAND_READ_CACHE_TRACES_KEYSPACE_H
#define COMMAND_READ_CACHE_TRACES_KEYSPACE_H

#include "read/cache_traces/step.h"

#include <jansson.h>

typedef enum redis_type {
    REDIS_STRING,
    REDIS_HASH,
    REDIS_SET,
    REDIS_SORTED_SET,
    REDIS_LIST,
    REDIS_STREAM
} redis_type;

typedef enum string_contents {
    HOLDS_UNKNOWN,
    HOLDS_TEXT,   /* `sign` is a hash of it */
    HOLDS_INTEGER /* `sign` is the integer */
} string_contents;

typedef struct redis_value {
    redis_type type;
    string_contents contents;
    int64_t sign;
    uint64_t bytes;
    uint64_t items;  /* of a list or a stream */
    json_t *members; /* of the other collections, by name: a field's size, or a score */
    /* Of all the members that it has held: Redis never goes back to a smaller encoding. */
    uint32_t longest_member;
    bool has_text_member;
} redis_value;

typedef struct redis_key {
    uint32_t database;
    span name;
} redis_key;

/* Start with zeros. */
typedef struct keyspace {
    kb_ttl_store *databases[KB_MAX_DATABASES]; /* NULL until used */
    uint32_t swaps[KB_MAX_DATABASES]; /* XORed with a database's number, gives its place above */
    trace_step *step;                 /* which each change is added to */
} keyspace;

void keyspace_free(keyspace *keys);

/* NULL if there is none. It lasts until the next change. */
redis_value *keyspace_find(keyspace *keys, redis_key key);
int64_t keyspace_time_left(keyspace *keys, redis_key key);

/* The keys stay where they are, and the numbers change places. */
void keyspace_swap(keyspace *keys, uint32_t one, uint32_t other);

/* Each adds its operation to the step. */
void keyspace_read(keyspace *keys, redis_key key);
void keyspace_delete(keyspace *keys, redis_key key);
void keyspace_set_ttl(keyspace *keys, redis_key key, uint32_t conditions, int64_t ttl);
void keyspace_flush(keyspace *keys, uint32_t kind, uint32_t database);

/* `conditions` are a put's. It keeps a reference of its own to the value's members. */
kb_operation *keyspace_write(keyspace *keys, redis_key key, redis_value value, uint32_t conditions,
                             int64_t ttl);

#endif
