/* The Redis policy: its rules, and its dead keys beside a real server's. */
#include "ttl/fixture.h"

static kb_ttl_store *open_redis(uint64_t hash_seed) {
    return open_store((kb_ttl_config){.expiry = KB_EXPIRY_REDIS, .hash_seed = hash_seed});
}

/* Returns the entries that the cycle looked at. */
static uint64_t run_cycle(kb_ttl_store *store, int64_t now, uint64_t budget) {
    const uint64_t before = stats_of(store).sweep_examined;
    assert_ok(kb_ttl_store_set_time(store, now));
    while (kb_ttl_store_sweep(store, budget) == KAPASITE_AGAIN) {
        assert_int_equal(next_sweep_of(store), now);
    }
    assert_int_equal(next_sweep_of(store), now + 100);
    return stats_of(store).sweep_examined - before;
}

/* The load that the server was given, 1,000 puts a second for 40 s: the mean over the last 10 s. */
static uint64_t dead_under_steady_puts(uint64_t seed, uint64_t permanent, uint64_t budget) {
    static const int64_t ttls[] = {2000, 2000, 2000, 5000, 5000, 5000, 5000, 5000, 20000, 20000};
    kb_ttl_store *store = open_redis(seed);
    put_range(store, 1000000, permanent, 8, KB_TTL_FOREVER);
    uint64_t random = seed, dead = 0;
    for (int64_t now = 1; now <= 40000; now++) {
        assert_ok(kb_ttl_store_set_time(store, now));
        assert_ok(put_number(store, (uint64_t)now, 8, ttls[test_below(&random, 10)]));
        if (now % 100 == 0) {
            run_cycle(store, now, budget);
        }
        dead += now > 30000 && now % 200 == 50 ? census_of(store, 0).dead_entries : 0;
    }
    kb_ttl_store_destroy(store);
    return dead / 50;
}

static void dead_keys_are_within_a_quarter_of_a_real_servers(void **state) {
    (void)state;
    const uint64_t in_redis_7 = 1358;
    uint64_t dead = 0;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        dead += dead_under_steady_puts(seed, 0, KB_TTL_NO_BUDGET);
    }
    printf("%d dead, and Redis 7.0.15 held %d\n", (int)(dead / 4), (int)in_redis_7);
    assert_in_range(dead / 4, in_redis_7 * 3 / 4, in_redis_7 * 5 / 4);
}

static void neither_a_budget_nor_permanent_entries_change_a_cycle(void **state) {
    (void)state;
    const uint64_t plain = dead_under_steady_puts(1, 0, KB_TTL_NO_BUDGET);
    assert_int_equal(dead_under_steady_puts(1, 0, 1), plain);
    assert_int_equal(dead_under_steady_puts(1, 50000, KB_TTL_NO_BUDGET), plain);
}

static void the_cursor_meets_each_entry_once_in_a_turn(void **state) {
    (void)state;
    kb_ttl_store *store = open_redis(1);
    put_range(store, 0, 3000, 8, 1000000);
    uint64_t seen = 0;
    for (int64_t now = 0; seen < 3000; now += 100) {
        const uint64_t in_cycle = run_cycle(store, now, KB_TTL_NO_BUDGET);
        seen += in_cycle;
        assert_in_range(in_cycle, seen == 3000 ? 1 : 20, 30);
    }
    assert_int_equal(seen, 3000);
    kb_ttl_store_destroy(store);
}

static void a_few_dead_among_many_live_are_all_found_in_a_turn(void **state) {
    (void)state;
    kb_ttl_store *store = open_redis(1);
    put_range(store, 0, 2000, 8, 1000000);
    put_range(store, 2000, 100, 8, 1);
    for (int64_t cycle = 1; cycle <= 2100 / 20 + 1; cycle++) {
        run_cycle(store, cycle * 100, KB_TTL_NO_BUDGET);
    }
    assert_int_equal(stats_of(store).held_entries, 2000);
    kb_ttl_store_destroy(store);
}

static void a_mass_expiry_takes_several_cycles(void **state) {
    (void)state;
    kb_ttl_store *store = open_redis(1);
    put_range(store, 0, 60000, 8, 1);
    assert_in_range(run_cycle(store, 100, KB_TTL_NO_BUDGET), 25000, 25100);
    assert_in_range(run_cycle(store, 200, KB_TTL_NO_BUDGET), 25000, 25100);
    run_cycle(store, 300, KB_TTL_NO_BUDGET);
    assert_int_equal(stats_of(store).held_entries, 0);
    assert_int_equal(run_cycle(store, 400, 1), 0);
    kb_ttl_store_destroy(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dead_keys_are_within_a_quarter_of_a_real_servers),
        cmocka_unit_test(neither_a_budget_nor_permanent_entries_change_a_cycle),
        cmocka_unit_test(the_cursor_meets_each_entry_once_in_a_turn),
        cmocka_unit_test(a_few_dead_among_many_live_are_all_found_in_a_turn),
        cmocka_unit_test(a_mass_expiry_takes_several_cycles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
