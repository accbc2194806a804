/* The plain model of a store: one row for each key that a run can use. */
#ifndef KAPASITE_TESTS_TTL_MODEL_STATE_H
#define KAPASITE_TESTS_TTL_MODEL_STATE_H

#include "support/counting_allocator.h"
#include "ttl/fixture.h"
#include "ttl/model.h"

enum {
    MAX_KEYS = 4096,
    NO_KEY = MAX_KEYS
};

typedef struct row {
    unsigned char *value; /* NULL unless the store holds the key, live or dead */
    size_t value_size;
    int64_t deadline;
    uint64_t charge;
} row;

typedef struct model {
    choices from;
    kb_ttl_config config;
    counting_allocator memory;
    kb_ttl_store *store;
    int64_t now, clock_reading;
    uint32_t keys;
    uint64_t hits, misses, lag, by_cause[KB_CAUSE_CLEARED + 1];
    /* Each limit or, if that has been lowered, what was held before this call. */
    uint64_t most_entries, most_charged, most_bytes;
    bool has_new_limits;   /* since the last sweep that finished */
    uint64_t cursor;       /* of the scan that is under way */
    bool seen[MAX_KEYS];   /* by that scan */
    bool lasted[MAX_KEYS]; /* live ever since it began */
    /* What the call under way may do to live entries. */
    uint32_t target, target_cause;
    bool may_evict, clearing;
    row rows[MAX_KEYS];
} model;

typedef struct key {
    const void *bytes;
    size_t size;
    uint32_t id;
} key;

static inline uint64_t choose(const model *m, uint64_t bound) {
    return m->from.below(m->from.context, bound);
}

/* Key 0 is empty. The others start with their number; a few are long, and one is the longest. */
static inline key spell(uint32_t id, unsigned char *buffer) {
    const size_t size = id == 0        ? 0
                        : id == 7      ? KB_MAX_KEY_SIZE
                        : id % 61 == 5 ? 2040 + id % 16
                                       : 2 + id % 37;
    memset(buffer, 'k', size);
    buffer[0] = (unsigned char)id;
    buffer[1] = (unsigned char)(id >> 8);
    return (key){buffer, size, id};
}

static inline uint32_t id_of(const kb_entry *entry) {
    const unsigned char *bytes = entry->key;
    return entry->key_size == 0 ? 0 : bytes[0] | (uint32_t)bytes[1] << 8;
}

static inline uint64_t or_no_limit(uint64_t limit) {
    return limit != 0 ? limit : UINT64_MAX;
}

static inline bool is_live(const model *m, uint32_t id) {
    return m->rows[id].value != NULL && m->rows[id].deadline > m->now;
}

static inline int64_t deadline_after(const model *m, int64_t ttl) {
    int64_t deadline = 0;
    return ttl == KB_TTL_FOREVER || __builtin_add_overflow(m->now, ttl, &deadline) ? KB_TTL_FOREVER
                                                                                   : deadline;
}

static inline void require_value(const row *expected, const void *value, size_t size) {
    require(expected->value != NULL && value != NULL && (uintptr_t)value % 8 == 0);
    require(size == expected->value_size && memcmp(value, expected->value, size) == 0);
}

static inline void require_entry(const model *m, const kb_entry *entry) {
    const row *expected = &m->rows[id_of(entry)];
    require_value(expected, entry->value, entry->value_size);
    require(entry->deadline == expected->deadline && entry->charge == expected->charge);
    if (entry->time_left < KB_TTL_FOREVER - 1) { /* where it stops, on a clock far below zero */
        require(entry->deadline <= m->now ? entry->time_left == 0
                                          : entry->deadline == m->now + entry->time_left);
    }
    require((entry->time_left == KB_TTL_FOREVER) == (entry->deadline == KB_TTL_FOREVER));
}

static inline kb_ttl_census expected_census(const model *m, int64_t ahead) {
    const int64_t time = deadline_after(m, ahead);
    kb_ttl_census census = {.filled_size = sizeof census};
    for (const row *at = m->rows; at < m->rows + m->keys; at++) {
        const bool dead = at->deadline != KB_TTL_FOREVER && at->deadline <= time;
        *(dead ? &census.dead_entries : &census.live_entries) += at->value != NULL;
        *(dead ? &census.dead_bytes : &census.live_bytes) += at->charge;
    }
    return census;
}

static inline void require_census(const model *m, int64_t ahead) {
    const kb_ttl_census expected = expected_census(m, ahead), actual = census_of(m->store, ahead);
    assert_memory_equal(&actual, &expected, sizeof actual);
}

#endif
