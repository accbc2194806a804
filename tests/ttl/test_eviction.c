/* Which entries go at a limit. */
#include "ttl/fixture.h"

#include <math.h>

enum {
    KEYS = 20000,
    REQUESTS = 300000
};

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
    assert_true(stats.held_entries == room && stats.misses <= peer_misses);
    kb_ttl_store_destroy(store);
}

static void zipf_traffic_misses_no_more_than_under_lru(void **state) {
    (void)state;
    for (uint64_t sizes = 1; sizes <= 500; sizes *= 500) {
        compare_with_lru(0.7, KEYS / 100, sizes);
        compare_with_lru(0.7, KEYS / 10, sizes);
        compare_with_lru(1.0, KEYS / 100, sizes);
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

static uint64_t digest_of_removals(uint64_t hash_seed) {
    uint64_t digest = 0, random = 1;
    kb_ttl_store *store = open_store((kb_ttl_config){.hash_seed = hash_seed,
                                                     .max_entries = 9000,
                                                     .on_removal = fold_key,
                                                     .removal_context = &digest});
    for (uint64_t i = 0; i < 100000; i++) {
        const int64_t ttl = test_below(&random, 10) == 0 ? 90 : 1;
        assert_ok(put_number(store, test_below(&random, 50000), test_below(&random, 30), ttl));
        if (i % 20000 == 19999) {
            assert_ok(kb_ttl_store_set_time(store, (int64_t)i / 1000));
            assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
        }
    }
    assert_true(stats_of(store).evicted > 0 && stats_of(store).compaction_work > 0);
    kb_ttl_store_destroy(store);
    return digest;
}

static void what_goes_does_not_depend_on_the_secret(void **state) {
    (void)state;
    assert_int_equal(digest_of_removals(1), digest_of_removals(2));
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zipf_traffic_misses_no_more_than_under_lru),
        cmocka_unit_test(unread_entries_go_oldest_first),
        cmocka_unit_test(a_get_protects_an_entry_and_a_peek_does_not),
        cmocka_unit_test(what_goes_does_not_depend_on_the_secret),
        cmocka_unit_test(a_new_entry_is_not_the_next_to_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
