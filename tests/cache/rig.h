/* What the cache's suites share: a cache on a manual clock, text keys, and threads. */
#ifndef KAPASITE_TESTS_CACHE_RIG_H
#define KAPASITE_TESTS_CACHE_RIG_H

#include "cache/many_shards.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#ifdef _WIN32
#include <windows.h>
#undef TEXT
#else
#include <poll.h>
#endif

#define MIB ((size_t)1 << 20)
#define TEXT(literal) (literal), sizeof(literal) - 1

enum {
    MOST_IN_CREW = 64
};

static inline kb_cache *manual_cache(kb_ttl_config store, uint64_t shards) {
    store.flags |= KB_TTL_MANUAL_CLOCK;
    return cache_with(store, shards);
}

static inline kb_ttl_stats stats_of(const kb_cache *cache) {
    kb_ttl_stats stats;
    require(kb_cache_stats(cache, &stats, sizeof stats) == KAPASITE_OK);
    return stats;
}

static inline kb_fetch_stats fetch_stats_of(const kb_cache *cache) {
    kb_fetch_stats stats;
    require(kb_cache_fetch_stats(cache, &stats, sizeof stats) == KAPASITE_OK);
    return stats;
}

/* Stores `size` bytes, each the low byte of the key's number. */
static inline kapasite_status put_filled(kb_cache *cache, uint64_t key, size_t size, int64_t ttl) {
    void *value = malloc(size + 1);
    require(value != NULL);
    memset(value, (unsigned char)key, size);
    const kapasite_status status = kb_cache_put(cache, &key, sizeof key, value, size, ttl);
    free(value);
    return status;
}

static inline bool has_key(const kb_cache *cache, uint64_t key) {
    int64_t ttl = 0;
    return kb_cache_time_left(cache, &key, sizeof key, &ttl) == KAPASITE_OK;
}

static inline bool is_filled(const kb_pin *pin, uint64_t key, size_t size) {
    size_t actual = 0;
    const unsigned char *bytes = kb_pin_value(pin, &actual);
    return actual == size && (size == 0 || (bytes[0] == (unsigned char)key &&
                                            memcmp(bytes, bytes + 1, size - 1) == 0));
}

static inline bool pin_reads(const kb_pin *pin, const char *text) {
    size_t size = 0;
    const void *bytes = kb_pin_value(pin, &size);
    return pin != NULL && size == strlen(text) && memcmp(bytes, text, size) == 0;
}

static inline bool cache_reads(kb_cache *cache, const char *key, const char *text) {
    char value[64];
    size_t size = 0;
    return kb_cache_get(cache, key, strlen(key), value, sizeof value, &size) == KAPASITE_OK &&
           size == strlen(text) && memcmp(value, text, size) == 0;
}

static inline kb_load *begin_load(kb_cache *cache, const char *key) {
    kb_pin *pin = NULL;
    kb_load *load = NULL;
    require(kb_cache_fetch(cache, key, strlen(key), NULL, &pin, &load) == KAPASITE_NOT_FOUND);
    return load;
}

/* What a fetch gave. */
typedef struct answer {
    bool has_come;
    kapasite_status status;
    kb_pin *value;
    kb_load *load;
} answer;

/* A kb_fetch_fn, whose context is an answer. */
static inline void take_answer(void *context, kapasite_status status, kb_pin *value,
                               kb_load *load) {
    answer *got = context;
    require(!got->has_come);
    *got = (answer){true, status, value, load};
}

static inline bool is_readable(const kb_fetch_queue *queue, int most_ms) {
    const int64_t descriptor = kb_fetch_queue_descriptor(queue);
#ifdef _WIN32
    return WaitForSingleObject((HANDLE)(intptr_t)descriptor, (DWORD)most_ms) == WAIT_OBJECT_0;
#else
    return poll(&(struct pollfd){.fd = (int)descriptor, .events = POLLIN}, 1, most_ms) == 1;
#endif
}

static inline void run_when_readable(kb_fetch_queue *queue) {
    require(is_readable(queue, 60000));
    require(kb_fetch_queue_run(queue) == KAPASITE_OK);
}

static inline void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* Fails after a minute or so, where a plain loop would hang. */
#define WAIT_UNTIL(condition)                                                                      \
    for (int naps_ = 0; !(condition); nap())                                                       \
    require(naps_++ < 60000)

typedef struct crew {
    pthread_t threads[MOST_IN_CREW];
    size_t count;
} crew;

static inline void crew_add(crew *all, void *(*work)(void *), void *context) {
    require(all->count < MOST_IN_CREW);
    require(pthread_create(&all->threads[all->count++], NULL, work, context) == 0);
}

static inline void crew_join(crew *all) {
    while (all->count > 0) {
        require(pthread_join(all->threads[--all->count], NULL) == 0);
    }
}

static inline void run_together(size_t count, void *(*work)(void *), void *context) {
    crew all = {0};
    while (all.count < count) {
        crew_add(&all, work, context);
    }
    crew_join(&all);
}

#endif
