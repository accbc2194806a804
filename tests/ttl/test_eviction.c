/* Which entries go at a limit. */
#include "support/counting_allocator.h"
#include "ttl/fixture.h"

#include <math.h>

enum {
    KEYS = 20000,
    REQUESTS = 300000
};

/* A new key comes by a put alone, or after a get that missed. */
typedef void (*arrival)(kb_ttl_store *store, uint64_t number, size_t value_size);

static void put_blindly(kb_ttl_store *store, uint64_t number, size_t value_size) {
    assert_ok(put_number(store, number, value_size, KB_TTL_FOREVER));
}

static void put_after_miss(kb_ttl_store *store, uint64_t number, size_t value_size) {
    assert_false(get_number(store, number));
    put_blindly(store, number, value_size);
}

#define FOR_EACH_ARRIVAL(arrive)                                                                   \
    for (arrival(arrive) = put_blindly; (arrive) != NULL;                                          \
         (arrive) = (arrive) == put_blindly ? put_after_miss : NULL)

static void arrive_range(kb_ttl_store *store, arrival arrive, uint64_t first, uint64_t count,
                         size_t value_size) {
    for (uint64_t number = first; number < first + count; number++) {
        arrive(store, number, value_size);
    }
}

static void read_range(kb_ttl_store *store, uint64_t first, uint64_t count, uint64_t times) {
    for (uint64_t read = 0; read < count * times; read++) {
        assert_true(get_number(store, first + read % count));
    }
}

/* An exact LRU: a ring of key numbers through the sentinel KEYS, most recent first. */
typedef struct lru {
    uint32_t newer[KEYS + 1], older[KEYS + 1];
    bool held[KEYS];
    uint64_t count, room;
} lru;

static void lru_drop(lru *cache, uint32_t key) {
    cache->older[cache->newer[key]] = cache->older[key];
    cache->newer[cache->older[key]] = cache->newer[key];
    cache->held[key] = false;
    cache->count--;
}

static bool lru_request(lru *cache, uint32_t key) {
    const bool hit = cache->held[key];
    if (hit || cache->count == cache->room) {
        lru_drop(cache, hit ? key : cache->newer[KEYS]);
    }
    cache->older[key] = cache->older[KEYS];
    cache->newer[key] = KEYS;
    cache->newer[cache->older[KEYS]] = key;
    cache->older[KEYS] = key;
    cache->held[key] = true;
    cache->count++;
    return hit;
}

static uint32_t draw_zipf(const double *cumulative, uint64_t *random) {
    const double point = (double)test_below(random, 1u << 30) / (1u << 30) * cumulative[KEYS - 1];
    uint32_t low = 0;
    for (uint32_t high = KEYS - 1; low < high;) {
        const uint32_t middle = (low + high) / 2;
        *(cumulative[middle] <= point ? &low : &high) = middle + (cumulative[middle] <= point);
    }
    return low;
}

static void compare_with_lru(double exponent, uint64_t room, uint64_t sizes) {
    static double cumulative[KEYS];
    static lru peer;
    for (size_t i = 0; i < KEYS; i++) {
        cumulative[i] = (i > 0 ? cumulative[i - 1] : 0) + pow((double)i + 1, -exponent);
    }
    peer = (lru){.newer[KEYS] = KEYS, .older[KEYS] = KEYS, .room = room};
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = room});
    uint64_t random = 1, peer_misses = 0;
    for (size_t i = 0; i < REQUESTS; i++) {
        const uint32_t key = draw_zipf(cumulative, &random);
        peer_misses += !lru_request(&peer, key);
        if (!get_number(store, key)) {
            assert_ok(put_number(store, key, (size_t)key * 7919 % sizes, KB_TTL_FOREVER));
        }
    }
    const kb_ttl_stats stats = stats_of(store);
    printf("Zipf %.1f, room for %d, values under %d bytes: misses %.4f, LRU's %.4f\n", exponent,
           (int)room, (int)sizes, (double)stats.misses / REQUESTS, (double)peer_misses / REQUESTS);
    assert_true(stats.held_entries == room && stats.misses * 100 <= peer_misses * 90);
    kb_ttl_store_destroy(store);
}

static void zipf_traffic_misses_a_tenth_less_than_under_lru(void **state) {
    (void)state;
    for (uint64_t sizes = 1; sizes <= 500; sizes *= 500) {
        compare_with_lru(0.7, KEYS / 100, sizes);
        compare_with_lru(1.0, KEYS / 10, sizes);
    }
}

static void unread_entries_go_oldest_first(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = 1000});
    put_range(store, 0, 3500, 24, KB_TTL_FOREVER);
    for (uint64_t number = 0; number < 3500; number++) {
        assert_int_equal(get_number(store, number), number >= 2500);
    }
    kb_ttl_store_destroy(store);
}

static void a_get_protects_an_entry_and_a_peek_does_not(void **state) {
    (void)state;
    for (int peeks = 0; peeks < 2; peeks++) {
        kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = 2});
        put_text(store, "first key", 9);
        put_text(store, "second key", 9);
        assert_ok(peeks ? kb_ttl_store_peek(store, TEXT("first key"), NULL, 0)
                        : kb_ttl_store_get(store, TEXT("first key"), NULL, NULL));
        put_text(store, "third key", 9);
        assert_int_equal(has(store, "first key"), !peeks);
        kb_ttl_store_destroy(store);
    }
}

static void fold_key(void *context, const kb_entry *entry) {
    uint64_t *digest = context;
    *digest = *digest * 31 + ((const numbered_key *)entry->key)->number;
}

static uint64_t digest_of_removals(uint64_t hash_seed, const kapasite_allocator *allocator) {
    uint64_t digest = 0, random = 1;
    kb_ttl_store *store = open_store((kb_ttl_config){.hash_seed = hash_seed,
                                                     .allocator = allocator,
                                                     .max_entries = 9000,
                                                     .on_removal = fold_key,
                                                     .removal_context = &digest});
    for (uint64_t i = 0; i < 100000; i++) {
        const int64_t ttl = test_below(&random, 10) == 0 ? 90 : 1;
        assert_ok(put_number(store, test_below(&random, 50000), test_below(&random, 30), ttl));
        get_number(store, test_below(&random, 20000));
        if (i % 20000 == 19999) {
            assert_ok(kb_ttl_store_set_time(store, (int64_t)i / 1000));
            assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
        }
    }
    assert_true(stats_of(store).evicted > 0 && stats_of(store).compaction_work > 0);
    kb_ttl_store_destroy(store);
    return digest;
}

static void what_goes_depends_on_nothing_but_the_calls_and_the_secret(void **state) {
    (void)state;
    counting_allocator memory;
    counting_allocator_start(&memory);
    assert_int_equal(digest_of_removals(1, NULL), digest_of_removals(1, &memory.hooks));
}

static void a_new_entry_is_not_the_next_to_go(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = 5000});
    uint64_t random = 1;
    for (uint64_t number = 0; number < 100000; number++) {
        assert_ok(put_number(store, number, test_below(&random, 1000), KB_TTL_FOREVER));
        const numbered_key recent = {number - 100, 0};
        assert_true(number < 100 ||
                    kb_ttl_store_peek(store, &recent, sizeof recent, NULL, 0) == KAPASITE_OK);
    }
    kb_ttl_store_destroy(store);
}

static void new_entries_stay_among_ones_that_were_all_read(void **state) {
    (void)state;
    FOR_EACH_ARRIVAL(arrive) {
        for (uint64_t room = 10; room <= 10000; room *= 10) {
            kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = room});
            arrive_range(store, arrive, 0, room, 8);
            read_range(store, 0, room, 1);
            arrive_range(store, arrive, room, 2, 8);
            assert_int_equal(count_present(store, room, 2), 2);
            kb_ttl_store_destroy(store);
        }
    }
}

/* Each key is put once, and read three times from `delay` puts later. Returns the percentage that
 * were gone by then, once the store has settled. */
static double sessions_lost(arrival arrive, uint64_t room, uint64_t delay, bool has_logouts) {
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = room});
    uint64_t lost = 0;
    for (uint64_t number = 0; number < 20 * room; number++) {
        arrive(store, number, 8);
        for (uint64_t read = 0; read < 3 && number >= delay + 2; read++) {
            lost += !get_number(store, number - delay - read) && read == 0 && number >= 10 * room;
        }
        if (has_logouts && number % 3 == 0 && number >= delay + 3) {
            remove_number(store, number - delay - 3);
        }
    }
    kb_ttl_store_destroy(store);
    return 10.0 * (double)lost / (double)room;
}

static void sessions_last_until_their_first_read(void **state) {
    (void)state;
    static const uint64_t delays[] = {200, 600, 1200};
    FOR_EACH_ARRIVAL(arrive) {
        for (size_t i = 0; i < COUNT_OF(delays); i++) {
            assert_true(sessions_lost(arrive, 2000, delays[i], false) < 1);
            assert_true(sessions_lost(arrive, 2000, delays[i], true) < 1);
        }
    }
}

static void hot_entries_stay_among_many_that_are_never_read(void **state) {
    (void)state;
    enum {
        HOT = 389,
        COLD = 800000
    };
    FOR_EACH_ARRIVAL(arrive) {
        kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = HOT + COLD});
        arrive_range(store, arrive, 0, HOT + COLD, 0);
        read_range(store, 0, HOT, 10);
        read_range(store, COLD, HOT, 10);
        arrive_range(store, arrive, HOT + COLD, COLD / 8, 0);
        assert_int_equal(count_present(store, 0, HOT) + count_present(store, COLD, HOT), 2 * HOT);
        kb_ttl_store_destroy(store);
    }
}

/* The hot keys take about half of the store, which is already busy if `arrives_late`. */
static void scan_past_hot_keys(kb_ttl_config config, arrival arrive, size_t scanned_size,
                               bool arrives_late) {
    enum {
        HOT = 2000,
        FIRST_COLD = 1000000
    };
    kb_ttl_store *store = open_store(config);
    arrive_range(store, put_blindly, UINT64_C(2) * FIRST_COLD, arrives_late ? 20000 : 0, 500);
    for (uint64_t request = 0; request < UINT64_C(6) * HOT; request++) {
        if (!get_number(store, request % HOT)) {
            put_blindly(store, request % HOT, request % HOT * 7919 % 1000);
        }
    }
    const uint64_t scanned = config.max_entries != 0 ? 12000 : 7 * MIB / (32 + scanned_size);
    arrive_range(store, arrive, FIRST_COLD, scanned, scanned_size);
    assert_int_equal(count_present(store, 0, HOT), HOT);
    kb_ttl_store_destroy(store);
}

static void hot_keys_of_mixed_sizes_outlast_a_scan(void **state) {
    (void)state;
    static const kb_ttl_config limits[] = {
        {.max_entries = 4000}, {.max_bytes = 2400 * KIB}, {.max_charged_bytes = 2 * MIB}};
    static const size_t sizes[] = {100, 900, 20000};
    FOR_EACH_ARRIVAL(arrive) {
        for (size_t i = 0; i < COUNT_OF(limits) * COUNT_OF(sizes) * 2; i++) {
            scan_past_hot_keys(limits[i % 3], arrive, sizes[i / 3 % 3], i >= 9);
        }
    }
}

static void hot_keys_in_the_slots_of_removed_ones_outlast_a_scan(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = 1000});
    put_range(store, 0, 3000, 8, KB_TTL_FOREVER);
    for (uint64_t hot = 0; hot < 200; hot++) {
        assert_true(remove_number(store, 2000 + 5 * hot));
        put_blindly(store, 5000 + hot, 8);
    }
    read_range(store, 5000, 200, 10);
    put_range(store, 10000, 3000, 8, KB_TTL_FOREVER);
    assert_int_equal(count_present(store, 5000, 200), 200);
    kb_ttl_store_destroy(store);
}

static void a_loop_too_long_for_the_store_still_hits(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = 1000});
    for (uint64_t request = 0; request < 60000; request++) {
        if (!get_number(store, request % 3000)) {
            put_blindly(store, request % 3000, 8);
        }
    }
    assert_true(stats_of(store).hits > 60000 / 4); /* the best is a third, and LRU has none */
    kb_ttl_store_destroy(store);
}

static void limits_cost_under_eight_bytes_an_entry(void **state) {
    (void)state;
    const uint64_t room = 200000;
    kb_ttl_store *plain = open_store((kb_ttl_config){0});
    kb_ttl_store *limited = open_store((kb_ttl_config){.max_entries = room});
    put_range(plain, 0, room, 24, 1000);
    put_range(limited, 0, 2 * room, 24, 1000);
    assert_true(stats_of(limited).allocated_bytes <= stats_of(plain).allocated_bytes + 8 * room);
    assert_true(stats_of(limited).allocated_bytes <= 85 * room);
    kb_ttl_store_destroy(plain);
    kb_ttl_store_destroy(limited);
}

static kb_ttl_stats serve_skewed_keys(uint64_t room, int64_t ttl) {
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = room});
    uint64_t random = 1;
    for (int64_t now = 0; now < 150000; now++) {
        const uint64_t key = test_below(&random, UINT64_C(2) << test_below(&random, 16));
        assert_ok(kb_ttl_store_set_time(store, now));
        if (!get_number(store, key)) {
            assert_ok(put_number(store, key, 8, ttl));
        }
    }
    const kb_ttl_stats stats = stats_of(store);
    kb_ttl_store_destroy(store);
    return stats;
}

static void avoidable_misses_are_about_what_twice_the_size_saves(void **state) {
    (void)state;
    for (uint64_t room = 1000; room <= 16000; room *= 4) {
        const kb_ttl_stats stats = serve_skewed_keys(room, KB_TTL_FOREVER);
        const uint64_t saved = stats.misses - serve_skewed_keys(2 * room, KB_TTL_FOREVER).misses;
        assert_in_range(stats.avoidable_misses, saved * 2 / 3, saved * 4 / 3);
    }
}

static void misses_that_expiry_would_cause_anyway_are_not_avoidable(void **state) {
    (void)state;
    const kb_ttl_stats roomy = serve_skewed_keys(7000, 10000);
    assert_true(roomy.evicted == 0 && roomy.avoidable_misses == 0);
    const kb_ttl_stats tight = serve_skewed_keys(3500, 10000);
    assert_true(tight.evicted > 100);
    assert_true(tight.avoidable_misses <= 2 * (tight.misses - roomy.misses));
}

static void a_miss_on_a_new_or_removed_key_is_not_avoidable(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = 100});
    put_range(store, 0, 102, 8, KB_TTL_FOREVER);
    assert_false(remove_number(store, 0) || get_number(store, 0) || get_number(store, 500));
    assert_int_equal(stats_of(store).avoidable_misses, 0);
    assert_false(get_number(store, 1));
    assert_int_equal(stats_of(store).avoidable_misses, 1);
    kb_ttl_store_destroy(store);
}

static void a_miss_may_borrow_its_key_from_the_entry_that_it_reclaims(void **state) {
    (void)state;
    static const unsigned char long_key[5000];
    counting_allocator memory;
    counting_allocator_start(&memory);
    kb_ttl_store *store =
        open_store((kb_ttl_config){.max_entries = 100, .allocator = &memory.hooks});
    put_range(store, 0, 200, 8, KB_TTL_FOREVER);
    for (int64_t call = 0; call < 3; call++) {
        kb_entry entry;
        assert_ok(kb_ttl_store_put(store, long_key, sizeof long_key, NULL, 0, 1));
        assert_ok(kb_ttl_store_peek(store, long_key, sizeof long_key, &entry, sizeof entry));
        assert_ok(kb_ttl_store_set_time(store, call + 1));
        assert_int_equal(
            call == 0   ? kb_ttl_store_get(store, entry.key, entry.key_size, NULL, NULL)
            : call == 1 ? kb_ttl_store_get_extend(store, entry.key, entry.key_size, 5, NULL, NULL)
                        : kb_ttl_store_remove(store, entry.key, entry.key_size),
            KAPASITE_NOT_FOUND);
    }
    kb_ttl_store_destroy(store);
}

static void dead_entries_go_before_those_on_probation(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy, .max_entries = 1000});
        for (uint64_t number = 0; number < 1000; number++) {
            get_number(store, number);
            assert_ok(put_number(store, number, 8, number % 2 == 0 ? 5 : KB_TTL_FOREVER));
        }
        read_range(store, 0, 1000, 3);
        assert_ok(kb_ttl_store_set_time(store, 5));
        put_range(store, 1000, 500, 8, KB_TTL_FOREVER);
        assert_int_equal(stats_of(store).evicted, 0);
        kb_ttl_store_destroy(store);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zipf_traffic_misses_a_tenth_less_than_under_lru),
        cmocka_unit_test(unread_entries_go_oldest_first),
        cmocka_unit_test(a_get_protects_an_entry_and_a_peek_does_not),
        cmocka_unit_test(what_goes_depends_on_nothing_but_the_calls_and_the_secret),
        cmocka_unit_test(a_new_entry_is_not_the_next_to_go),
        cmocka_unit_test(new_entries_stay_among_ones_that_were_all_read),
        cmocka_unit_test(sessions_last_until_their_first_read),
        cmocka_unit_test(hot_entries_stay_among_many_that_are_never_read),
        cmocka_unit_test(hot_keys_of_mixed_sizes_outlast_a_scan),
        cmocka_unit_test(hot_keys_in_the_slots_of_removed_ones_outlast_a_scan),
        cmocka_unit_test(a_loop_too_long_for_the_store_still_hits),
        cmocka_unit_test(limits_cost_under_eight_bytes_an_entry),
        cmocka_unit_test(avoidable_misses_are_about_what_twice_the_size_saves),
        cmocka_unit_test(misses_that_expiry_would_cause_anyway_are_not_avoidable),
        cmocka_unit_test(a_miss_on_a_new_or_removed_key_is_not_avoidable),
        cmocka_unit_test(a_miss_may_borrow_its_key_from_the_entry_that_it_reclaims),
        cmocka_unit_test(dead_entries_go_before_those_on_probation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
