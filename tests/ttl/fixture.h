/* Short ways to set up and question a store. */
#ifndef KAPASITE_TESTS_TTL_FIXTURE_H
#define KAPASITE_TESTS_TTL_FIXTURE_H

#include "support/test.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define FOR_EACH_POLICY(policy) for (uint32_t(policy) = 0; (policy) <= KB_EXPIRY_REDIS; (policy)++)

/* A string as the (pointer, size) arguments of a call. */
#define TEXT(string) (string), strlen(string)

/* On the manual clock, unless the config has a clock of its own. */
static inline kb_ttl_store *open_store(kb_ttl_config config) {
    config.struct_size = sizeof config;
    config.flags |= KB_TTL_FIXED_HASH | (config.clock == NULL ? KB_TTL_MANUAL_CLOCK : 0);
    kb_ttl_store *store = NULL;
    assert_ok(kb_ttl_store_create(&config, &store));
    return store;
}

static inline kb_ttl_stats stats_of(const kb_ttl_store *store) {
    kb_ttl_stats stats;
    assert_ok(kb_ttl_store_stats(store, &stats, sizeof stats));
    return stats;
}

static inline kb_ttl_census census_of(const kb_ttl_store *store, int64_t ahead) {
    kb_ttl_census census;
    assert_ok(kb_ttl_store_census(store, ahead, &census, sizeof census));
    return census;
}

static inline int64_t next_sweep_of(const kb_ttl_store *store) {
    int64_t when = 0;
    assert_ok(kb_ttl_store_next_sweep(store, &when));
    return when;
}

static inline int64_t time_left_of(const kb_ttl_store *store, const char *key) {
    int64_t ttl = -1;
    require(kb_ttl_store_time_left(store, TEXT(key), &ttl) >= KAPASITE_OK);
    return ttl;
}

static inline bool has(const kb_ttl_store *store, const char *key) {
    return kb_ttl_store_peek(store, TEXT(key), NULL, 0) == KAPASITE_OK;
}

static inline void put_text(kb_ttl_store *store, const char *key, int64_t ttl) {
    assert_ok(kb_ttl_store_put(store, TEXT(key), TEXT(key), ttl));
}

static inline kapasite_status put_with(kb_ttl_store *store, const char *key,
                                       kb_put_options options) {
    options.struct_size = sizeof options;
    return kb_ttl_store_put_with(store, TEXT(key), TEXT("other"), &options);
}

/* Numbered entries have 16-byte keys, and values of zeros. */
typedef struct numbered_key {
    uint64_t number, padding;
} numbered_key;

static inline kapasite_status put_number(kb_ttl_store *store, uint64_t number, size_t value_size,
                                         int64_t ttl) {
    static unsigned char zeros[4 * MIB];
    const numbered_key key = {number, 0};
    require(value_size <= sizeof zeros);
    return kb_ttl_store_put(store, &key, sizeof key, zeros, value_size, ttl);
}

static inline void put_range(kb_ttl_store *store, uint64_t first, uint64_t count, size_t value_size,
                             int64_t ttl) {
    for (uint64_t number = first; number < first + count; number++) {
        assert_ok(put_number(store, number, value_size, ttl));
    }
}

static inline bool get_number(kb_ttl_store *store, uint64_t number) {
    const numbered_key key = {number, 0};
    return kb_ttl_store_get(store, &key, sizeof key, NULL, NULL) == KAPASITE_OK;
}

static inline uint64_t count_present(const kb_ttl_store *store, uint64_t first, uint64_t count) {
    uint64_t present = 0;
    for (uint64_t number = first; number < first + count; number++) {
        present += kb_ttl_store_peek(store, &(numbered_key){number, 0}, 16, NULL, 0) == KAPASITE_OK;
    }
    return present;
}

static inline bool remove_number(kb_ttl_store *store, uint64_t number) {
    const numbered_key key = {number, 0};
    return kb_ttl_store_remove(store, &key, sizeof key) == KAPASITE_OK;
}

/* A listener that counts by cause, and remembers the first byte of the last key. */
typedef struct events {
    uint64_t by_cause[KB_CAUSE_CLEARED + 1], total;
    char last_key;
} events;

static inline void count_event(void *context, const kb_entry *entry) {
    events *heard = context;
    heard->by_cause[entry->cause]++;
    heard->total++;
    memcpy(&heard->last_key, entry->key, entry->key_size > 0);
}

#endif
