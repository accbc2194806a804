/* What is newer wins: purges, refused puts and restores, beside loads. */
#include "cache/rig.h"

static void put_text(kb_cache *cache, const char *key, const char *value) {
    assert_ok(kb_cache_put(cache, key, strlen(key), value, strlen(value), 100));
}

static uint32_t choose_user_1(void *context, const kb_entry *entry) {
    (void)context;
    return entry->key_size >= 7 && memcmp(entry->key, "user:1:", 7) == 0 ? KB_REMOVE : KB_KEEP;
}

static uint64_t purge_user_1(kb_cache *cache, bool by_prefix) {
    uint64_t removed = 99;
    assert_ok(by_prefix ? kb_cache_remove_prefix(cache, TEXT("user:1:"), &removed)
                        : kb_cache_remove_if(cache, choose_user_1, NULL, &removed));
    return removed;
}

static void a_purge_overtakes_loads_and_refreshes(void **state) {
    (void)state;
    for (int round = 0; round < 4; round++) {
        const bool by_prefix = round % 2;
        kb_cache *cache = manual_cache((kb_ttl_config){0}, round < 2 ? 0 : 16);
        put_text(cache, "user:1:a", "old");
        put_text(cache, "user:1:b", "old");
        put_text(cache, "user:10:a", "other");
        put_text(cache, "user:1", "short");
        kb_load *first = begin_load(cache, "user:1:c"), *unrelated = begin_load(cache, "user:2:c");
        kb_load_fail(begin_load(cache, "user:1:d"), 50);
        const kb_fetch_options early = {sizeof early, .refresh_window = 100};
        answer refresh = {0};
        assert_ok(kb_cache_fetch(cache, TEXT("user:1:a"), &early, &refresh.value, &refresh.load));

        assert_int_equal(purge_user_1(cache, by_prefix), 2);
        assert_int_equal(kb_load_finish(first, TEXT("old"), 100), KAPASITE_NOT_APPLIED);
        const kb_put_options again = {sizeof again, .ttl = 100};
        assert_int_equal(kb_load_renew(refresh.load, refresh.value, &again), KAPASITE_NOT_APPLIED);
        assert_int_equal(kb_load_finish(unrelated, TEXT("x"), 100),
                         by_prefix ? KAPASITE_OK : KAPASITE_NOT_APPLIED);
        kb_load_fail(begin_load(cache, "user:1:d"), 0);
        assert_true(cache_reads(cache, "user:10:a", "other") &&
                    cache_reads(cache, "user:1", "short"));
        assert_int_equal(stats_of(cache).held_entries, 2 + by_prefix);
        assert_true(pin_reads(refresh.value, "old"));
        kb_pin_release(refresh.value);
        kb_cache_destroy(cache);
    }
}

static void a_purge_refuses_bad_arguments(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    put_text(cache, "key", "value");
    uint64_t removed = 1;
    assert_int_equal(kb_cache_remove_prefix(cache, NULL, 1, &removed), KAPASITE_ERR_INVALID);
    assert_int_equal(removed, 0);
    assert_int_equal(kb_cache_remove_prefix(NULL, "", 0, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(kb_cache_remove_if(cache, NULL, NULL, NULL), KAPASITE_ERR_INVALID);
    assert_ok(kb_cache_remove_prefix(cache, NULL, 0, &removed));
    assert_int_equal(removed, 1);
    kb_cache_destroy(cache);
}

static void a_put_that_is_refused_for_its_size_overtakes_the_load(void **state) {
    (void)state;
    static const unsigned char value[2 * MIB];
    static const size_t sizes[] = {20000, sizeof value, (size_t)KB_MAX_VALUE_SIZE + 1};
    kb_cache *cache =
        manual_cache((kb_ttl_config){.max_bytes = MIB, .max_charged_bytes = 10000}, 0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        kb_load *load = begin_load(cache, "key");
        assert_int_equal(kb_cache_put(cache, TEXT("key"), value, sizes[i], 100),
                         KAPASITE_ERR_LIMIT);
        assert_int_equal(kb_load_finish(load, TEXT("stale"), 100), KAPASITE_NOT_APPLIED);
    }
    kb_cache_destroy(cache);
}

/* A snapshot in memory, with something that happens as its first bytes are read. */
typedef struct replay {
    unsigned char bytes[1000];
    size_t size, read;
    kb_cache *cache;
    int event;
} replay;

static kapasite_status keep_bytes(void *context, const void *bytes, size_t size) {
    replay *saved = context;
    require(saved->size + size <= sizeof saved->bytes);
    memcpy(saved->bytes + saved->size, bytes, size);
    saved->size += size;
    return KAPASITE_OK;
}

enum {
    REMOVE_ONE,
    PUT_BRIEFLY,
    REMOVE_PREFIX,
    REMOVE_IF,
    CLEAR,
    EVENTS
};

static kapasite_status give_bytes(void *context, void *buffer, size_t capacity, size_t *size) {
    replay *saved = context;
    if (saved->read == 0 && saved->event == REMOVE_ONE) {
        assert_int_equal(kb_cache_remove(saved->cache, TEXT("user:1:a")), KAPASITE_NOT_FOUND);
    } else if (saved->read == 0 && saved->event == PUT_BRIEFLY) {
        assert_ok(kb_cache_put(saved->cache, TEXT("user:1:a"), TEXT("new"), 1));
        assert_ok(kb_cache_set_time(saved->cache, 1));
    } else if (saved->read == 0 && saved->event == CLEAR) {
        assert_ok(kb_cache_clear(saved->cache));
    } else if (saved->read == 0 && saved->event != EVENTS) {
        purge_user_1(saved->cache, saved->event == REMOVE_PREFIX);
    }
    *size = capacity < saved->size - saved->read ? capacity : saved->size - saved->read;
    memcpy(buffer, saved->bytes + saved->read, *size);
    saved->read += *size;
    return KAPASITE_OK;
}

static void a_removal_during_a_restore_wins(void **state) {
    (void)state;
    for (int event = 0; event < EVENTS; event++) {
        replay saved = {.cache = manual_cache((kb_ttl_config){0}, 4), .event = event};
        put_text(saved.cache, "user:1:a", "old");
        put_text(saved.cache, "user:1:b", "old");
        put_text(saved.cache, "user:2:a", "old");
        assert_ok(kb_cache_save_to(saved.cache, keep_bytes, &saved));
        assert_ok(kb_cache_clear(saved.cache));
        assert_ok(kb_cache_restore_from(saved.cache, give_bytes, &saved, NULL));
        assert_false(cache_reads(saved.cache, "user:1:a", "old"));
        assert_int_equal(cache_reads(saved.cache, "user:1:b", "old"), event < REMOVE_PREFIX);
        assert_int_equal(cache_reads(saved.cache, "user:2:a", "old"), event < REMOVE_IF);

        saved.read = 0; /* a later restore has no such events to heed */
        saved.event = EVENTS;
        assert_ok(kb_cache_restore_from(saved.cache, give_bytes, &saved, NULL));
        assert_true(cache_reads(saved.cache, "user:1:a", "old") &&
                    cache_reads(saved.cache, "user:2:a", "old"));
        kb_cache_destroy(saved.cache);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_purge_overtakes_loads_and_refreshes),
        cmocka_unit_test(a_purge_refuses_bad_arguments),
        cmocka_unit_test(a_put_that_is_refused_for_its_size_overtakes_the_load),
        cmocka_unit_test(a_removal_during_a_restore_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
