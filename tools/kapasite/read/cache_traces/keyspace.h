/* What a Redis server held, as far as its capture shows.
 *
 * A capture has no replies, and what many commands do depends on what was there: a value's type,
 * its members, or the value itself. So the reader follows that here, and hands on plain writes and
 * removals. */
#ifndef COMMAND_READ_CACHE_TRACES_KEYSPACE_H
#define COMMAND_READ_CACHE_TRACES_KEYSPACE_H

#include "read/cache_traces/step.h"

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
    uint8_t integer_bytes;              /* that the widest takes in a set of integers */
    uint64_t added_bytes, added_packed; /* their `bytes`, and what they take in a listpack */
    uint64_t room;                      /* of a string that has grown in place; else 0 */
    bool has_text_member, has_member_ttls;

    /* With `has_member_ttls`. The key's deadline in the store is then the one that takes effect. */
    uint64_t timed_members, uses_since_expiry;
    int64_t last_member_deadline, own_deadline;
} redis_value;

bool read_redis_integer(slice text, int64_t *value);

/* Each notes what a listpack spends on a part of a member that is being added. */
void note_packed_text(redis_value *value, slice text);
void note_packed_score(redis_value *value, double score);

typedef struct score_range {
    double low, high; /* both inside it */
} score_range;

/* The members of a hash, a set or a sorted set each have a figure: a field's size, or a score. It
 * is NAN if there is no such member. Only a field can have a deadline. */
double member_figure(const redis_value *value, slice name);
int64_t member_deadline(const redis_value *value, slice name);

void member_put(redis_value *value, slice name, double figure, int64_t deadline);
void member_remove(redis_value *value, slice name);

/* Past 512 members, these two take a sorted set's scores to rise in the order of adding, as times
 * do, so that they cost what they remove. */
void members_pop(redis_value *value, uint64_t count, bool highest);
void members_remove_scored(redis_value *value, score_range range);

void members_unite(redis_value *value, const redis_value *other);

/* Keeps those that are in `other`, or those that are not. */
void members_keep(redis_value *value, const redis_value *other, bool in_other);

typedef struct redis_key {
    uint32_t database;
    slice name;
} redis_key;

/* Start with zeros. */
typedef struct keyspace {
    kb_ttl_store *databases[KB_MAX_DATABASES]; /* NULL until used */
    uint32_t swaps[KB_MAX_DATABASES]; /* XORed with a database's number, gives its place above */
    trace_step *step;                 /* which each change is added to */
} keyspace;

void keyspace_free(keyspace *keys);

/* On a manual clock. `on_removal` may be NULL. */
kb_ttl_store *keyspace_new_store(kb_removal_fn on_removal);

static inline int64_t deadline_after(const keyspace *keys, int64_t ttl) {
    return ttl >= KB_TTL_FOREVER - keys->step->time ? KB_TTL_FOREVER : keys->step->time + ttl;
}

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

/* Writes a changed collection back, with its TTL. Redis removes an empty one, streams aside. */
void keyspace_write_collection(keyspace *keys, redis_key key, redis_value value);

#endif
