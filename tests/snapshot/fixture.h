/* Either handle behind one set of calls, and a snapshot in memory. */
#ifndef KAPASITE_TESTS_SNAPSHOT_FIXTURE_H
#define KAPASITE_TESTS_SNAPSHOT_FIXTURE_H

#include "support/counting_allocator.h"

#include <errno.h>

typedef enum kind {
    STORE,
    CACHE,
    KINDS
} kind;

/* One of the two is NULL. */
typedef struct subject {
    kb_ttl_store *store;
    kb_cache *cache;
} subject;

#define CALL(it, function, ...)                                                                    \
    ((it).store != NULL ? kb_ttl_store_##function((it).store, __VA_ARGS__)                         \
                        : kb_cache_##function((it).cache, __VA_ARGS__))

#define MANUAL ((kb_ttl_config){.flags = KB_TTL_MANUAL_CLOCK})

/* A test whose state is each kind in turn. */
#define FOR_BOTH(test) FOR_KIND(test, STORE), FOR_KIND(test, CACHE)
#define FOR_KIND(test, which)                                                                      \
    ((struct CMUnitTest){#test " with a " #which, test, NULL, NULL, &(kind){which}})

static inline kind kind_in(void **state) {
    return *(const kind *)*state;
}

static inline subject make(kind which, kb_ttl_config config) {
    subject it = {0};
    config.struct_size = sizeof config;
    const kb_cache_config outer = {.struct_size = sizeof outer, .store = &config};
    assert_ok(which == STORE ? kb_ttl_store_create(&config, &it.store)
                             : kb_cache_create(&outer, &it.cache));
    return it;
}

static inline void end(subject it) {
    kb_ttl_store_destroy(it.store);
    kb_cache_destroy(it.cache);
}

static inline uint64_t entries_in(subject it) {
    kb_ttl_stats stats;
    assert_ok(CALL(it, stats, &stats, sizeof stats));
    return stats.held_entries;
}

static inline void put_text(subject it, const char *key, const char *value, int64_t ttl) {
    assert_ok(CALL(it, put, key, strlen(key), value, strlen(value), ttl));
}

/* 0 for no entry. */
static inline int64_t time_left_of(subject it, const char *key) {
    int64_t left = 0;
    return CALL(it, time_left, key, strlen(key), &left) == KAPASITE_OK ? left : 0;
}

/* The entry lasts until the next call. Its `filled_size` is 0 if there is none. */
static inline kb_entry look_up(subject it, const void *key, size_t key_size) {
    static unsigned char buffer[1 << 20];
    kb_entry entry;
    const kapasite_status status =
        it.store != NULL
            ? kb_ttl_store_peek(it.store, key, key_size, &entry, sizeof entry)
            : kb_cache_peek(it.cache, key, key_size, buffer, sizeof buffer, &entry, sizeof entry);
    require(status == KAPASITE_OK || status == KAPASITE_NOT_FOUND);
    return status == KAPASITE_OK ? entry : (kb_entry){0};
}

typedef struct comparison {
    subject other;
    uint64_t seen;
} comparison;

static inline uint32_t require_in_other(void *context, const kb_entry *entry) {
    comparison *with = context;
    const kb_entry twin = look_up(with->other, entry->key, entry->key_size);
    require(twin.filled_size != 0 && twin.value_size == entry->value_size);
    require(memcmp(twin.value, entry->value, entry->value_size) == 0);
    require(twin.time_left == entry->time_left && twin.charge == entry->charge);
    with->seen++;
    return KB_KEEP;
}

/* Every live entry of `part` is in `whole`, with the same time left and charge. Counts them. */
static inline uint64_t require_within(subject part, subject whole) {
    comparison with = {whole, 0};
    uint64_t cursor = 0;
    assert_ok(CALL(part, scan, &cursor, UINT64_MAX, require_in_other, &with));
    return with.seen;
}

static inline void require_same(subject a, subject b) {
    require(require_within(a, b) == require_within(b, a));
}

typedef struct tape {
    unsigned char *bytes;
    size_t size, capacity, position;
    size_t most_per_read; /* 0 for no limit */
    uint64_t calls, fail_call;
    void (*on_call)(void *context);
    void *context;
} tape;

static inline bool tape_fails(tape *reel) {
    if (reel->on_call != NULL) {
        reel->on_call(reel->context);
    }
    errno = EPIPE;
    return ++reel->calls == reel->fail_call;
}

static inline kapasite_status tape_write(void *context, const void *bytes, size_t size) {
    tape *reel = context;
    require(size > 0);
    if (tape_fails(reel)) {
        return KAPASITE_ERR_IO;
    }
    if (reel->size + size > reel->capacity) {
        reel->capacity = 2 * (reel->size + size);
        unsigned char *larger = realloc(reel->bytes, reel->capacity);
        require(larger != NULL);
        reel->bytes = larger;
    }
    memcpy(reel->bytes + reel->size, bytes, size);
    reel->size += size;
    return KAPASITE_OK;
}

static inline kapasite_status tape_read(void *context, void *buffer, size_t capacity,
                                        size_t *size) {
    tape *reel = context;
    require(capacity > 0);
    if (tape_fails(reel)) {
        return KAPASITE_ERR_IO;
    }
    *size = reel->size - reel->position < capacity ? reel->size - reel->position : capacity;
    if (reel->most_per_read != 0 && *size > reel->most_per_read) {
        *size = reel->most_per_read;
    }
    if (*size > 0) {
        memcpy(buffer, reel->bytes + reel->position, *size);
    }
    reel->position += *size;
    return KAPASITE_OK;
}

/* The caller frees its bytes. */
static inline tape record(subject it) {
    tape reel = {0};
    assert_ok(CALL(it, save_to, tape_write, &reel));
    reel.calls = 0;
    return reel;
}

static inline kb_restore_options counting_into(kb_restore_counts *counts) {
    return (kb_restore_options){
        .struct_size = sizeof(kb_restore_options),
        .counts = counts,
        .counts_size = sizeof *counts,
    };
}

static inline kapasite_status play(subject it, tape reel, const kb_restore_options *options) {
    return CALL(it, restore_from, tape_read, &reel, options);
}

#endif
