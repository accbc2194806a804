/* Sweeps as an event loop makes them, and a program that never does. */
#include "ttl/fixture.h"

/* Sleeps until each sweep is due, up to `end`. Returns the sweeps made. */
static uint64_t run_loop(kb_ttl_store *store, int64_t end, uint64_t budget) {
    uint64_t sweeps = 0;
    for (int64_t due = 0; (due = next_sweep_of(store)) <= end; sweeps++) {
        assert_ok(kb_ttl_store_set_time(store, due));
        const kapasite_status status = kb_ttl_store_sweep(store, budget);
        assert_int_equal(next_sweep_of(store) > due, status == KAPASITE_OK);
    }
    return sweeps;
}

static void a_sleeping_loop_reclaims_on_time_with_few_wakeups(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    for (uint64_t number = 0; number < 60; number++) {
        assert_ok(put_number(store, number, 8, (INT64_C(3) << number) + 12345));
    }
    /* One for each level that an entry passes through, at most. */
    assert_true(run_loop(store, KB_TTL_FOREVER - 1, 100) <= UINT64_C(60) * 13);
    assert_true(stats_of(store).expired_by_sweep == 60 && stats_of(store).sweep_lag_max == 0);
    kb_ttl_store_destroy(store);
}

/* 100,000 entries come due within 30,000 ticks, from one or two upper slots. */
static kb_ttl_store *store_with_crowded_slot(void) {
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    uint64_t random = 1;
    for (uint64_t number = 0; number < 100000; number++) {
        assert_ok(put_number(store, number, 8, 1800000 + (int64_t)test_below(&random, 30000)));
    }
    return store;
}

static void due_entries_do_not_wait_behind_a_crowded_slot(void **state) {
    (void)state;
    kb_ttl_store *store = store_with_crowded_slot();
    for (int64_t now = 0; now <= 1830000; now += 10) {
        assert_ok(kb_ttl_store_set_time(store, now));
        assert_true(kb_ttl_store_sweep(store, 400) >= KAPASITE_OK);
    }
    assert_true(stats_of(store).held_entries == 0 && stats_of(store).sweep_lag_max < 10);
    kb_ttl_store_destroy(store);
}

static void a_loop_is_woken_to_refile_early_but_not_often(void **state) {
    (void)state;
    kb_ttl_store *store = store_with_crowded_slot();
    assert_true(run_loop(store, 1800000 - 1, 400) < 1000);
    for (int64_t due = 0; (due = next_sweep_of(store)) != KB_TTL_FOREVER;) {
        const uint64_t examined = stats_of(store).sweep_examined;
        assert_ok(kb_ttl_store_set_time(store, due));
        assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
        assert_true(stats_of(store).sweep_examined - examined < 1000);
    }
    assert_int_equal(stats_of(store).sweep_lag_max, 0);
    kb_ttl_store_destroy(store);
}

static void a_store_that_is_never_swept_stays_bounded(void **state) {
    (void)state;
    for (int64_t tick = 1; tick <= INT64_C(1) << 40; tick <<= 20) {
        kb_ttl_store *store = open_store((kb_ttl_config){0});
        uint64_t random = 1;
        for (int64_t i = 0; i < 100000; i++) {
            const int64_t ttl = tick * (1 + (int64_t)test_below(&random, 10000));
            assert_ok(kb_ttl_store_set_time(store, i * tick));
            assert_ok(put_number(store, (uint64_t)i, 8, ttl));
            if (i % 1000 == 999) {
                assert_true(stats_of(store).held_entries < 2 * census_of(store, 0).live_entries);
            }
        }
        kb_ttl_store_destroy(store);
    }
}

static kb_ttl_stats run_cycles(kb_ttl_config config, uint64_t budget) {
    config.expiry = KB_EXPIRY_SAMPLED;
    kb_ttl_store *store = open_store(config);
    for (uint64_t number = 0; number < 5000; number++) {
        assert_ok(
            put_number(store, number, 8, number % 5 == 0 ? KB_TTL_FOREVER : 1 + (int64_t)number));
    }
    run_loop(store, 4000, budget);
    const kb_ttl_stats stats = stats_of(store);
    kb_ttl_store_destroy(store);
    return stats;
}

static void a_cycle_cut_short_resumes_where_it_stopped(void **state) {
    (void)state;
    const kb_ttl_stats whole = run_cycles((kb_ttl_config){0}, KB_TTL_NO_BUDGET);
    const kb_ttl_stats pieces = run_cycles((kb_ttl_config){0}, 3);
    assert_true(whole.expired_by_sweep > 1000);
    assert_int_equal(pieces.expired_by_sweep, whole.expired_by_sweep);
    assert_int_equal(pieces.sweep_lag_sum, whole.sweep_lag_sum);
    assert_int_equal(pieces.sweep_rounds, whole.sweep_rounds);
}

static void the_sampled_settings_shape_the_cycle(void **state) {
    (void)state;
    const kb_ttl_stats one_round = run_cycles(
        (kb_ttl_config){.sample_size = 7, .sample_rounds = 1, .sample_period = 400}, 100);
    assert_true(one_round.sweep_rounds == 4000 / 400 && one_round.sweep_examined == 70);
    const kb_ttl_stats never_repeats =
        run_cycles((kb_ttl_config){.sample_size = 50, .sample_repeat_share = 1}, 100);
    assert_int_equal(never_repeats.sweep_rounds, 4000 / 100);
}

static void entries_with_no_deadline_are_not_sampled(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.expiry = KB_EXPIRY_SAMPLED});
    put_range(store, 0, 100, 8, KB_TTL_FOREVER);
    assert_ok(kb_ttl_store_sweep(store, 1));
    assert_true(stats_of(store).sweep_examined == 0 && stats_of(store).sweep_rounds == 1);
    kb_ttl_store_destroy(store);
}

static void a_lazy_sweep_reclaims_nothing(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.expiry = KB_EXPIRY_LAZY});
    put_range(store, 0, 100, 8, 5);
    assert_ok(kb_ttl_store_set_time(store, 50));
    assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
    assert_int_equal(census_of(store, 0).dead_entries, 100);
    kb_ttl_store_destroy(store);
}

static void puts_alone_give_a_bursts_memory_back(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    for (uint64_t number = 0; number < 100000; number++) {
        assert_ok(put_number(store, number, 24, number % 20 == 0 ? KB_TTL_FOREVER : 10));
    }
    for (int64_t now = 0; now < 30000; now++) {
        assert_ok(kb_ttl_store_set_time(store, now));
        assert_ok(put_number(store, 100000 + (uint64_t)now, 24, 10));
    }
    assert_true(stats_of(store).allocated_bytes < 140 * stats_of(store).held_entries);
    kb_ttl_store_destroy(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleeping_loop_reclaims_on_time_with_few_wakeups),
        cmocka_unit_test(due_entries_do_not_wait_behind_a_crowded_slot),
        cmocka_unit_test(a_loop_is_woken_to_refile_early_but_not_often),
        cmocka_unit_test(a_store_that_is_never_swept_stays_bounded),
        cmocka_unit_test(a_cycle_cut_short_resumes_where_it_stopped),
        cmocka_unit_test(the_sampled_settings_shape_the_cycle),
        cmocka_unit_test(entries_with_no_deadline_are_not_sampled),
        cmocka_unit_test(a_lazy_sweep_reclaims_nothing),
        cmocka_unit_test(puts_alone_give_a_bursts_memory_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
