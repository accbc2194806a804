/* On one thread and within its limits, a cache answers as a store does. */
#include "cache/rig.h"

enum {
    KEYS = 300,
    LONGEST = 9000
};

typedef struct pair {
    kb_cache *cache;
    kb_ttl_store *store;
    uint64_t random;
    int64_t now;
    uint64_t key;
    unsigned char ours[LONGEST], theirs[LONGEST];
} pair;

static void ignore(void *context, const kb_entry *entry) {
    (void)context;
    (void)entry;
}

static int64_t any_ttl(pair *both) {
    return test_below(&both->random, 8) == 0 ? KB_TTL_FOREVER
                                             : (int64_t)test_below(&both->random, 90) - 2;
}

static void put_in_both(pair *both) {
    const size_t size =
        (size_t)test_below(&both->random, test_below(&both->random, 6) ? 50 : LONGEST);
    memset(both->ours, (int)test_below(&both->random, 256), size);
    kb_put_options options = {.struct_size = sizeof options,
                              .flags = (uint32_t)test_below(&both->random, 32)};
    if (options.flags & KB_PUT_DEADLINE) {
        options.deadline = both->now - 5 + (int64_t)test_below(&both->random, 90);
    } else {
        options.ttl = any_ttl(both);
    }
    options.charge = options.flags & KB_PUT_CHARGE ? test_below(&both->random, 1000) : 0;
    assert_int_equal(kb_cache_put_with(both->cache, &both->key, 8, both->ours, size, &options),
                     kb_ttl_store_put_with(both->store, &both->key, 8, both->ours, size, &options));
}

static void get_from_both(pair *both) {
    const size_t capacity = test_below(&both->random, 5) ? LONGEST : 20;
    size_t ours = 1, theirs = 2;
    const kapasite_status status =
        kb_ttl_store_get_copy(both->store, &both->key, 8, both->theirs, capacity, &theirs);
    assert_int_equal(kb_cache_get(both->cache, &both->key, 8, both->ours, capacity, &ours), status);
    assert_int_equal(ours, theirs);
    assert_memory_equal(both->ours, both->theirs, status == KAPASITE_OK ? ours : 0);
}

static void slide_in_both(pair *both) {
    const int64_t ttl = any_ttl(both),
                  latest = both->now - 3 + (int64_t)test_below(&both->random, 99);
    size_t ours = 1, theirs = 2;
    assert_int_equal(
        kb_cache_get_extend_until(both->cache, &both->key, 8, ttl, latest, both->ours, LONGEST,
                                  &ours),
        kb_ttl_store_get_extend_until(both->store, &both->key, 8, ttl, latest, NULL, &theirs));
    assert_int_equal(ours, theirs);
}

static void describe_in_both(pair *both, bool is_get) {
    kb_entry ours, theirs;
    const kapasite_status status =
        is_get ? kb_ttl_store_get_entry(both->store, &both->key, 8, &theirs, sizeof theirs)
               : kb_ttl_store_peek(both->store, &both->key, 8, &theirs, sizeof theirs);
    assert_int_equal(
        is_get ? kb_cache_get_entry(both->cache, &both->key, 8, both->ours, LONGEST, &ours,
                                    sizeof ours)
               : kb_cache_peek(both->cache, &both->key, 8, both->ours, LONGEST, &ours, sizeof ours),
        status);
    assert_int_equal(ours.deadline, theirs.deadline);
    assert_int_equal(ours.time_left, theirs.time_left);
    assert_int_equal(ours.charge, theirs.charge);
    assert_int_equal(ours.value_size, theirs.value_size);
    if (status == KAPASITE_OK) {
        assert_memory_equal(ours.value, theirs.value, ours.value_size);
    }
}

static void step_in_both(pair *both) {
    both->key = test_below(&both->random, KEYS);
    const uint64_t kind = test_below(&both->random, 2000);
    if (kind < 900) {
        put_in_both(both);
    } else if (kind < 1300) {
        get_from_both(both);
    } else if (kind < 1400) {
        slide_in_both(both);
    } else if (kind < 1700) {
        describe_in_both(both, kind % 2);
    } else if (kind < 1900) {
        const int64_t ttl = any_ttl(both);
        const uint32_t conditions = (uint32_t)test_below(&both->random, 17);
        assert_int_equal(kb_cache_set_ttl(both->cache, &both->key, 8, ttl, conditions),
                         kb_ttl_store_set_ttl(both->store, &both->key, 8, ttl, conditions));
    } else if (kind < 1999) {
        assert_ok(kb_cache_set_time(both->cache, ++both->now));
        assert_ok(kb_ttl_store_set_time(both->store, both->now));
    } else {
        assert_ok(kb_cache_clear(both->cache));
        assert_ok(kb_ttl_store_clear(both->store));
    }
}

static void compare_figures(const pair *both) {
    kb_ttl_census ours, theirs;
    assert_ok(kb_cache_census(both->cache, 10, &ours, sizeof ours));
    assert_ok(kb_ttl_store_census(both->store, 10, &theirs, sizeof theirs));
    assert_int_equal(ours.live_entries, theirs.live_entries);
    assert_int_equal(ours.live_bytes, theirs.live_bytes);
    kb_ttl_stats expected;
    assert_ok(kb_ttl_store_stats(both->store, &expected, sizeof expected));
    const kb_ttl_stats actual = stats_of(both->cache);
    assert_int_equal(actual.hits, expected.hits);
    assert_int_equal(actual.misses, expected.misses);
    assert_int_equal(actual.puts, expected.puts);
    assert_int_equal(actual.replaced, expected.replaced);
    assert_int_equal(actual.removed, expected.removed);
    assert_int_equal(actual.cleared, expected.cleared);
    assert_int_equal(actual.evicted, 0);
}

static void a_cache_answers_as_a_store_does(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 16; seed++) {
        const kb_ttl_config config = {.struct_size = sizeof config,
                                      .flags = KB_TTL_MANUAL_CLOCK,
                                      .expiry = seed % 3,
                                      .entry_overhead = 7,
                                      .max_entries = seed & 4 ? KEYS : 0,
                                      .on_removal = seed & 8 ? ignore : NULL};
        pair *both = calloc(1, sizeof *both);
        require(both != NULL);
        both->random = seed;
        both->cache = cache_with(config, seed % 2 ? 16 : 1);
        assert_ok(kb_ttl_store_create(&config, &both->store));
        for (int step = 0; step < 8000; step++) {
            step_in_both(both);
        }
        compare_figures(both);
        kb_cache_destroy(both->cache);
        kb_ttl_store_destroy(both->store);
        free(both);
    }
}

static void a_batch_gives_each_key_its_own_answer(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    uint64_t keys[50];
    unsigned char values[50][20];
    kb_cache_lookup lookups[50];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        keys[i] = i;
        assert_ok(put_filled(cache, i, i, i % 5 == 0 ? 1 : 100));
        lookups[i] = (kb_cache_lookup){&keys[i], 8, values[i], sizeof values[i], 99, 99, 0};
    }
    assert_ok(kb_cache_set_time(cache, 1));
    assert_ok(kb_cache_get_many(cache, lookups, COUNT_OF(lookups), sizeof *lookups));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const kapasite_status if_live = i <= 20 ? KAPASITE_OK : KAPASITE_ERR_LIMIT;
        assert_int_equal(lookups[i].status, i % 5 == 0 ? KAPASITE_NOT_FOUND : if_live);
        assert_int_equal(lookups[i].value_size, i % 5 == 0 ? 0 : i);
        assert_true(lookups[i].status != KAPASITE_OK || values[i][i - 1] == i);
    }
    lookups[49].key = NULL;
    assert_int_equal(kb_cache_get_many(cache, lookups, 50, sizeof *lookups), KAPASITE_ERR_INVALID);
    assert_int_equal(stats_of(cache).hits + stats_of(cache).misses, 50);
    kb_cache_destroy(cache);
}

static int64_t read_time(void *context) {
    return *(const int64_t *)context;
}

static void a_clock_that_steps_back_revives_nothing_in_any_shard(void **state) {
    (void)state;
    int64_t time = -500;
    kb_cache *cache = cache_with((kb_ttl_config){.clock = read_time, .clock_context = &time}, 16);
    for (uint64_t key = 0; key < 200; key++) {
        assert_ok(put_filled(cache, key, 4, 100));
    }
    time = -400;
    assert_false(has_key(cache, 0));
    time = -450;
    for (uint64_t key = 0; key < 200; key++) {
        assert_int_equal(kb_cache_get(cache, &key, 8, NULL, 0, NULL), KAPASITE_NOT_FOUND);
    }
    assert_ok(kb_cache_now(cache, &time));
    assert_int_equal(time, -400);
    assert_int_equal(kb_cache_set_time(cache, 0), KAPASITE_ERR_INVALID);
    kb_cache_destroy(cache);
}

static void on_the_default_clock_no_get_returns_a_dead_entry(void **state) {
    (void)state;
    kb_cache *cache = NULL;
    assert_ok(kb_cache_create(NULL, &cache));
    assert_true(stats_of(cache).allocated_bytes < MIB);
    int64_t now = 0;
    assert_ok(kb_cache_now(cache, &now));
    const kb_put_options options = {sizeof options, KB_PUT_DEADLINE, .deadline = now + 30};
    kb_cache_put_with(cache, TEXT("k"), TEXT("v"), &options);
    while (cache_reads(cache, "k", "v")) {
        assert_true(now < options.deadline);
        assert_ok(kb_cache_now(cache, &now));
    }
    assert_ok(kb_cache_now(cache, &now));
    assert_true(now >= options.deadline);
    kb_cache_destroy(cache);
}

static void bad_arguments_are_refused_and_change_nothing(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    assert_ok(kb_cache_put(cache, NULL, 0, NULL, 0, 5));
    assert_ok(kb_cache_put(cache, TEXT("k"), TEXT("v"), 5));
    assert_ok(kb_cache_set_time(cache, 2));
    size_t size = 9;
    uint64_t cursor = UINT64_MAX;
    const kapasite_status invalid[] = {
        kb_cache_create(NULL, NULL),
        kb_cache_put(NULL, TEXT("k"), TEXT("w"), 5),
        kb_cache_put(cache, NULL, 1, TEXT("w"), 5),
        kb_cache_put(cache, TEXT("k"), NULL, 1, 5),
        kb_cache_put(cache, TEXT("k"), TEXT("w"), 0),
        kb_cache_put_with(cache, TEXT("k"), TEXT("w"), NULL),
        kb_cache_get(cache, TEXT("k"), NULL, 4, &size),
        kb_cache_get_extend(cache, TEXT("k"), 0, NULL, 0, NULL),
        kb_cache_get_entry(cache, TEXT("k"), NULL, 0, NULL, 0),
        kb_cache_get_many(cache, NULL, 1, sizeof(kb_cache_lookup)),
        kb_cache_pin(cache, TEXT("k"), NULL),
        kb_cache_remove(NULL, TEXT("k")),
        kb_cache_add(cache, TEXT("n"), 1, 0, NULL),
        kb_cache_modify(cache, TEXT("k"), NULL, NULL),
        kb_cache_scan(cache, &cursor, 1, NULL, NULL),
        kb_cache_time_left(cache, TEXT("k"), NULL),
        kb_cache_set_time(cache, 1),
        kb_cache_sweep(cache, 0),
        kb_cache_next_sweep(cache, NULL),
        kb_cache_set_limits(cache, NULL),
        kb_cache_clear(NULL),
        kb_cache_stats(cache, NULL, 0),
        kb_load_finish(NULL, TEXT("v"), 1),
    };
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        assert_int_equal(invalid[i], KAPASITE_ERR_INVALID);
    }
    assert_int_equal(size, 0);
    assert_int_equal(kb_cache_put(cache, "k", KB_MAX_KEY_SIZE + 1, TEXT("w"), 5),
                     KAPASITE_ERR_LIMIT);
    assert_true(cache_reads(cache, "k", "v"));
    assert_int_equal(stats_of(cache).held_entries, 2);
    kb_cache_destroy(cache);
    kb_cache_destroy(NULL);
    kb_pin_release(NULL);
    kb_load_fail(NULL, 0);
}

static void a_wrong_config_names_its_field(void **state) {
    (void)state;
    const kb_ttl_config store = {.struct_size = sizeof store, .max_bytes = 5};
    kb_cache_config config = {.struct_size = sizeof config, .shards = KB_MAX_SHARDS + 1};
    assert_memory_equal(kb_cache_config_check(&config), "shards", 6);
    config = (kb_cache_config){.struct_size = sizeof config, .store = &store};
    assert_memory_equal(kb_cache_config_check(&config), "max_bytes", 9);
    kb_cache *cache = (void *)&config;
    assert_int_equal(kb_cache_create(&config, &cache), KAPASITE_ERR_INVALID);
    assert_null(cache);
    assert_null(kb_cache_config_check(NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cache_answers_as_a_store_does),
        cmocka_unit_test(a_batch_gives_each_key_its_own_answer),
        cmocka_unit_test(a_clock_that_steps_back_revives_nothing_in_any_shard),
        cmocka_unit_test(on_the_default_clock_no_get_returns_a_dead_entry),
        cmocka_unit_test(bad_arguments_are_refused_and_change_nothing),
        cmocka_unit_test(a_wrong_config_names_its_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
