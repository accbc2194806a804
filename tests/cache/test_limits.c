/* Limits are for the whole cache, however many shards it has. */
#include "cache/rig.h"
#include "support/counting_allocator.h"

static const uint64_t shard_counts[] = {0, 1, 16, 256};

static void ignore(void *context, const kb_entry *entry) {
    (void)context;
    (void)entry;
}

static void nothing_is_evicted_before_the_entry_past_the_limit(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(shard_counts); i++) {
        kb_cache *cache = manual_cache((kb_ttl_config){.max_entries = 100}, shard_counts[i]);
        for (uint64_t key = 0; key < 1000; key++) {
            assert_ok(put_filled(cache, key, 8, 100));
            assert_ok(put_filled(cache, key, 90, 100));
            assert_int_equal(stats_of(cache).evicted, key < 100 ? 0 : key - 99);
            assert_int_equal(stats_of(cache).held_entries, key < 100 ? key + 1 : 100);
        }
        kb_cache_destroy(cache);
    }
}

static kb_cache *asking_for_every_shard(kb_ttl_config store) {
    store.struct_size = sizeof store;
    const kb_cache_config config = {
        .struct_size = sizeof config, .store = &store, .shards = KB_MAX_SHARDS};
    kb_cache *cache = NULL;
    assert_ok(kb_cache_create(&config, &cache));
    return cache;
}

/* Sessions are first read 60% of the capacity later. Their 208 bytes take under 280 in a store. */
static void asking_for_many_shards_costs_few_entries(void **state) {
    (void)state;
    kb_cache *cache = asking_for_every_shard((kb_ttl_config){.max_entries = 1000});
    uint64_t lost = 0;
    for (uint64_t key = 600; key < 40000; key++) {
        const uint64_t earlier = key - 600;
        unsigned char value[8];
        assert_ok(put_filled(cache, key, sizeof value, KB_TTL_FOREVER));
        const kapasite_status status =
            kb_cache_get(cache, &earlier, sizeof earlier, value, sizeof value, NULL);
        lost += key >= 20000 && status != KAPASITE_OK;
    }
    assert_in_range(lost, 0, 20000 / 100);
    kb_cache_destroy(cache);

    cache = asking_for_every_shard((kb_ttl_config){.max_bytes = 8 * MIB});
    for (uint64_t key = 0; key < 50000; key++) {
        assert_ok(put_filled(cache, key, 200, KB_TTL_FOREVER));
    }
    assert_true(stats_of(cache).held_entries > 8 * MIB / 280);
    kb_cache_destroy(cache);
}

static void charges_are_held_to_their_limit(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){.max_charged_bytes = 1000}, 16);
    kb_put_options options = {sizeof options, KB_PUT_CHARGE, .ttl = 9, .charge = 100};
    for (uint64_t key = 0; key < 10; key++) {
        assert_ok(kb_cache_put_with(cache, &key, 8, NULL, 0, &options));
    }
    options.charge = 1001;
    assert_int_equal(kb_cache_put_with(cache, TEXT("k"), NULL, 0, &options), KAPASITE_ERR_LIMIT);
    assert_int_equal(stats_of(cache).evicted, 0);
    assert_int_equal(stats_of(cache).refused, 1);
    options.charge = 750;
    assert_ok(kb_cache_put_with(cache, TEXT("k"), NULL, 0, &options));
    assert_int_equal(stats_of(cache).held_bytes, 950);
    kb_cache_destroy(cache);
}

static void the_allocator_never_sees_max_bytes_passed(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 16; seed++) {
        counting_allocator counter;
        counting_allocator_start(&counter);
        const uint64_t cap = seed & 4 ? KB_MIN_MAX_BYTES : 4 * MIB;
        kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = cap,
                                                       .expiry = seed % 3,
                                                       .on_removal = seed & 8 ? ignore : NULL,
                                                       .allocator = &counter.hooks},
                                       shard_counts[seed % 4]);
        uint64_t random = seed;
        for (int64_t step = 1; step < 6000; step++) {
            const uint64_t longest =
                test_below(&random, 300) == 0 ? cap / 5 : 1 + (uint64_t)step / 3;
            assert_ok(put_filled(cache, test_below(&random, 9000),
                                 (size_t)test_below(&random, longest), 1 + step % 4000));
            assert_ok(kb_cache_set_time(cache, step / 4));
        }
        assert_true(counter.peak_bytes <= cap);
        assert_int_equal(stats_of(cache).allocated_bytes, counter.bytes);
        assert_in_range(stats_of(cache).peak_allocated_bytes, counter.peak_bytes, cap);
        kb_cache_destroy(cache);
        assert_int_equal(counter.bytes, 0);
    }
}

static void a_large_value_takes_its_room_from_every_shard(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 16 * MIB}, 16);
    uint64_t key = 1;
    while (stats_of(cache).evicted == 0) {
        for (const uint64_t end = key + 500; key < end; key++) {
            assert_ok(put_filled(cache, key, 200, 9));
        }
    }
    const uint64_t held = stats_of(cache).held_entries;
    assert_true(stats_of(cache).allocated_bytes > 15 * MIB);
    assert_int_equal(put_filled(cache, 0, 16 * MIB, 9), KAPASITE_ERR_LIMIT);
    assert_int_equal(stats_of(cache).held_entries, held);
    assert_ok(put_filled(cache, 0, 4 * MIB, 9));
    assert_in_range(stats_of(cache).held_entries, held * 70 / 100, held * 77 / 100);
    assert_ok(put_filled(cache, key, 15 * MIB, 9));
    assert_true(stats_of(cache).peak_allocated_bytes <= 16 * MIB);
    kb_cache_destroy(cache);
}

static void dead_entries_in_any_shard_go_before_live_ones(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){.max_entries = 200}, 64);
    for (uint64_t key = 0; key < 200; key++) {
        assert_ok(put_filled(cache, key, 8, key % 10 == 0 ? 5 : 1000));
    }
    assert_ok(kb_cache_set_time(cache, 5));
    for (uint64_t key = 200; key < 220; key++) {
        assert_ok(put_filled(cache, key, 8, 1000));
    }
    assert_int_equal(stats_of(cache).evicted, 0);
    kb_cache_destroy(cache);
}

/* The removals leave every slab half empty, and no sweep follows them. */
static void put_into_slack(const kapasite_allocator *allocator, size_t value_size) {
    kb_cache *cache =
        manual_cache((kb_ttl_config){.max_bytes = 8 * MIB, .allocator = allocator}, 16);
    uint64_t count = 0;
    while (stats_of(cache).allocated_bytes <= 7 * MIB + MIB / 2) {
        for (const uint64_t end = count + 100; count < end; count++) {
            assert_ok(put_filled(cache, count, 250, 9));
        }
    }
    for (uint64_t key = 0; key < count; key += 2) {
        assert_ok(kb_cache_remove(cache, &key, 8));
    }
    assert_ok(put_filled(cache, 0, value_size, 9));
    assert_int_equal(stats_of(cache).evicted, 0);
    kb_cache_destroy(cache);
}

/* Which shard is the fullest varies with the hash's secret. Of the 3.5 MiB that are free, the
 * default allocator strands some 0.5 MiB in parts of pages, which stay resident and so count. */
static void slack_in_any_shard_is_used_before_anything_is_evicted(void **state) {
    (void)state;
    for (int round = 0; round < 8; round++) {
        counting_allocator counter;
        counting_allocator_start(&counter);
        put_into_slack(&counter.hooks, 3 * MIB + MIB / 4);
        put_into_slack(NULL, 2 * MIB + MIB / 2);
    }
}

static void a_cache_that_refuses_evicts_only_the_dead(void **state) {
    (void)state;
    for (uint32_t expiry = 0; expiry < 3; expiry++) {
        kb_cache *cache = manual_cache(
            (kb_ttl_config){.flags = KB_TTL_REFUSE_WHEN_FULL, .expiry = expiry, .max_entries = 50},
            16);
        for (uint64_t key = 0; key < 50; key++) {
            assert_ok(put_filled(cache, key, 8, key == 7 ? 5 : 1000));
        }
        assert_int_equal(put_filled(cache, 50, 8, 1000), KAPASITE_ERR_LIMIT);
        assert_ok(put_filled(cache, 3, 500, 1000));
        assert_ok(kb_cache_set_time(cache, 5));
        assert_ok(put_filled(cache, 50, 8, 1000));
        assert_int_equal(put_filled(cache, 51, 8, 1000), KAPASITE_ERR_LIMIT);
        assert_int_equal(stats_of(cache).evicted, 0);
        assert_int_equal(stats_of(cache).refused, 2);
        kb_cache_destroy(cache);
    }
}

static void a_lowered_limit_is_reached_in_bounded_steps(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 16);
    for (uint64_t key = 0; key < 30000; key++) {
        assert_ok(put_filled(cache, key, 100, KB_TTL_FOREVER));
    }
    kb_ttl_limits limits = {.struct_size = sizeof limits, .max_entries = 20000};
    assert_ok(kb_cache_set_limits(cache, &limits));
    for (uint64_t key = 30000, held = 30000; held > 20000; key++) {
        assert_ok(put_filled(cache, key, 100, KB_TTL_FOREVER));
        assert_in_range(stats_of(cache).held_entries, held - 20, held);
        assert_true(key < 32000);
        held = stats_of(cache).held_entries;
    }
    assert_int_equal(stats_of(cache).held_entries, 20000);

    limits = (kb_ttl_limits){.struct_size = sizeof limits, .max_bytes = MIB};
    assert_ok(kb_cache_set_limits(cache, &limits));
    int64_t when = 1;
    assert_ok(kb_cache_next_sweep(cache, &when));
    assert_int_equal(when, 0);
    for (uint64_t held = 20000; kb_cache_sweep(cache, 100) == KAPASITE_AGAIN;) {
        assert_in_range(stats_of(cache).held_entries, held - 100, held);
        held = stats_of(cache).held_entries;
    }
    assert_true(stats_of(cache).allocated_bytes <= MIB);
    assert_true(stats_of(cache).held_entries > 1000);

    limits.max_bytes = 0;
    assert_ok(kb_cache_set_limits(cache, &limits));
    const uint64_t evicted = stats_of(cache).evicted;
    assert_ok(put_filled(cache, 0, 4 * MIB, 9));
    assert_int_equal(stats_of(cache).evicted, evicted);
    kb_cache_destroy(cache);
}

typedef struct contest {
    kb_cache *cache;
    size_t value_size;
    int puts;
    atomic_uint next_key, failures;
} contest;

static void *put_new_keys(void *context) {
    contest *all = context;
    for (int i = 0; i < all->puts; i++) {
        all->failures += put_filled(all->cache, all->next_key++, all->value_size, 9) != KAPASITE_OK;
    }
    return NULL;
}

/* At times all the room is in the hands of other puts, or of the listener. */
static void puts_that_compete_for_the_last_room_all_succeed(void **state) {
    (void)state;
    contest contests[] = {
        {.cache = manual_cache((kb_ttl_config){.max_entries = 1}, 16), 8, 2000},
        {.cache = manual_cache((kb_ttl_config){.max_bytes = 4 * MIB}, 8), MIB, 30},
        {.cache = manual_cache((kb_ttl_config){.max_bytes = 4 * MIB, .on_removal = ignore}, 8),
         MIB,
         30},
    };
    for (size_t i = 0; i < COUNT_OF(contests); i++) {
        run_together(8, put_new_keys, &contests[i]);
        assert_int_equal(contests[i].failures, 0);
        assert_in_range(stats_of(contests[i].cache).held_entries, 1, i == 0 ? 1 : 3);
        kb_cache_destroy(contests[i].cache);
    }
}

static void a_small_entry_takes_at_most_85_bytes_with_limits_on(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 1024 * MIB}, 16);
    const uint64_t count = 300000;
    for (uint64_t n = 0; n < count; n++) {
        const uint64_t words[3] = {n};
        assert_ok(kb_cache_put(cache, words, 16, words, 24, 1000));
    }
    assert_true(stats_of(cache).allocated_bytes <= 85 * count);
    kb_cache_destroy(cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_evicted_before_the_entry_past_the_limit),
        cmocka_unit_test(asking_for_many_shards_costs_few_entries),
        cmocka_unit_test(charges_are_held_to_their_limit),
        cmocka_unit_test(the_allocator_never_sees_max_bytes_passed),
        cmocka_unit_test(a_large_value_takes_its_room_from_every_shard),
        cmocka_unit_test(dead_entries_in_any_shard_go_before_live_ones),
        cmocka_unit_test(slack_in_any_shard_is_used_before_anything_is_evicted),
        cmocka_unit_test(a_cache_that_refuses_evicts_only_the_dead),
        cmocka_unit_test(a_lowered_limit_is_reached_in_bounded_steps),
        cmocka_unit_test(puts_that_compete_for_the_last_room_all_succeed),
        cmocka_unit_test(a_small_entry_takes_at_most_85_bytes_with_limits_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
