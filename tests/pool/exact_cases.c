/* Cases small enough to work out by hand. */
#include "pool/pools.h"

/* `turns` lists the turn of each completion. */
static void assert_completions(kk_pool_config config, const uint64_t *turns, size_t count) {
    kk_pool_sim *sim = create(config);
    kk_turn_iter *iter = NULL;
    assert_ok(kk_turn_iter_create(sim, 1, &iter));
    size_t seen = 0;
    for (kk_turn_stats row; kk_turn_iter_next(iter, &row, sizeof row) == KAPASITE_OK;) {
        for (uint64_t i = 0; i < row.completed; i++) {
            require(seen < count);
            assert_int_equal(row.turn, turns[seen++]);
        }
    }
    assert_int_equal(seen, count);
    kk_turn_iter_destroy(iter);
    kk_pool_sim_destroy(sim);
}

/* `requests` arrive at boundary 0, and no more. */
static kk_pool_config burst_of(double requests, uint64_t workers, double call) {
    static const kk_change stop = {
        .struct_size = sizeof stop, .time = 1, .kind = KK_CHANGE_NO_ARRIVALS};
    kk_pool_config config = with_changes(paced_pool(100, workers, requests), &stop, 1);
    config.call = fixed(call);
    return config;
}

static void a_gap_equal_to_the_service_time_rejects_nobody(void **state) {
    (void)state;
    for (uint64_t gap = 1; gap <= 300; gap++) {
        kk_pool_config config = with_queue(paced_pool(gap * 500, 1, 1 / (double)gap), 0);
        config.call = fixed((double)gap);
        assert_int_equal(simulate(config).completed, 500);
    }
}

static void one_worker_serves_in_turn(void **state) {
    (void)state;
    assert_completions(burst_of(3, 1, 5), (uint64_t[]){5, 10, 15}, 3);
    const kk_pool_summary s = simulate(burst_of(3, 1, 5));
    assert_true(s.latency_mean == 10 && s.latency_p50 == 10 && s.latency_max == 15);
    assert_true(s.wait_mean == 5 && s.delayed == 2 && s.mean_queued == 0.15);
}

static void one_slot_serves_in_turn(void **state) {
    (void)state;
    kk_pool_config config = burst_of(2, 2, 5);
    config.work = fixed(1);
    config.dependency_slots = 1;
    assert_completions(config, (uint64_t[]){6, 11}, 2);
    assert_true(simulate(config).slot_utilization == 0.1);
}

static void a_rejected_request_has_no_latency(void **state) {
    (void)state;
    const kk_pool_summary s = simulate(with_queue(burst_of(3, 1, 5), 0));
    assert_true(s.rejected == 2 && s.failed == 2 && s.latency_mean == 5 && s.latency_p50 == 5);
}

static void an_outage_holds_a_call_until_it_ends(void **state) {
    (void)state;
    const kk_change changes[] = {change_at(3, KK_CHANGE_NO_ARRIVALS, 0),
                                 change_at(2, KK_CHANGE_ARRIVAL_RATE, 1),
                                 change_at(0, KK_CHANGE_OUTAGE, 10)};
    assert_completions(with_changes(burst_of(0, 1, 3), changes, 3), (uint64_t[]){13}, 1);
}

static void finishing_at_the_deadline_succeeds(void **state) {
    (void)state;
    kk_pool_config config = burst_of(2, 1, 5);
    config.timeout = fixed(5);
    const kk_pool_summary s = simulate(config);
    assert_true(s.succeeded == 1 && s.timed_out == 1 && s.completed == 2);
}

/* The second request is rejected at 0, 2 and 6, and starts at 14. */
static void backoff_doubles_and_latency_spans_the_retries(void **state) {
    (void)state;
    kk_pool_config config = with_queue(burst_of(2, 1, 10), 0);
    config.retries = 3;
    config.backoff = fixed(2);
    assert_completions(config, (uint64_t[]){10, 24}, 2);
    assert_true(simulate(config).latency_max == 24);
}

/* A backoff of 1000 cut by up to half averages 750, after which the call takes 10. */
static void jitter_shortens_the_backoff(void **state) {
    (void)state;
    kk_pool_config config = with_queue(burst_of(2, 1, 10), 0);
    config.turns = 2000;
    config.retries = 1;
    config.backoff = fixed(1000);
    config.backoff_jitter = 0.5;
    assert_near(replicate(config, 400).latency_max.mean, 760, 4 * 500 / sqrt(12 * 400));
}

static void a_caller_can_scale_between_rows(void **state) {
    (void)state;
    kk_pool_sim *sim = create(burst_of(9, 1, 10));
    kk_turn_iter *iter = NULL;
    kk_turn_stats row;
    double longest = 0;
    assert_ok(kk_turn_iter_create(sim, 10, &iter));
    assert_int_equal(kk_turn_iter_quantile(iter, KK_MEASURE_LATENCY, 1, &longest),
                     KAPASITE_NOT_FOUND);
    assert_ok(kk_turn_iter_next(iter, &row, sizeof row));
    assert_true(row.queued == 8 && row.oldest_age == 10);
    kk_change change = change_at(row.turn - 1, KK_CHANGE_WORKERS, 8);
    assert_int_equal(kk_pool_sim_schedule(sim, &change), KAPASITE_ERR_INVALID);
    assert_string_equal(kk_pool_sim_schedule_check(sim, &change), "time: is in the past");
    change.time = row.turn;
    assert_ok(kk_pool_sim_schedule(sim, &change));
    assert_ok(kk_turn_iter_next(iter, &row, sizeof row));
    assert_ok(kk_turn_iter_quantile(iter, KK_MEASURE_LATENCY, 0, &longest));
    assert_true(row.completed == 8 && row.worker_utilization == 1 && longest == 20);
    kk_turn_iter_destroy(iter);
    kk_pool_sim_destroy(sim);
}

static void sums_past_64_bits_keep_their_ratios(void **state) {
    (void)state;
    kk_pool_config config = with_clients(paced_pool(KK_MAX_TURNS, 1 << 17, 0), 1 << 17);
    config.call = fixed((double)KK_MAX_TURNS);
    const kk_pool_summary s = simulate(config);
    assert_true((s.flags & KK_STATS_SATURATED) != 0 && s.blocked_turns == UINT64_MAX);
    assert_true(s.worker_utilization == 1 && s.latency_mean == (double)KK_MAX_TURNS);
}

/* From 1.0 to 1.1 a second over 100 s comes to 104.995, so numbers 0 to 104 are due. */
static void a_ramp_yields_its_integral(void **state) {
    (void)state;
    static kk_change tokens[1000], arrivals[1000];
    for (uint64_t i = 0; i < COUNT_OF(tokens); i++) {
        const double rate = (1 + (double)i * 1e-4) / SECOND;
        tokens[i] = change_at(i * 100000, KK_CHANGE_DEPENDENCY_RATE, rate);
        arrivals[i] = change_at(i * 100000, KK_CHANGE_ARRIVAL_RATE, rate);
    }
    const kk_pool_config config = paced_pool(100000000, 8, 50 / SECOND);
    assert_int_equal(simulate(with_changes(config, tokens, COUNT_OF(tokens))).calls_started, 105);
    assert_int_equal(simulate(with_changes(config, arrivals, COUNT_OF(arrivals))).requests, 105);
}

/* At 14, six tenths of a gap of 10 are owed, which is 18 of a gap of 30. Each call takes a turn. */
static void a_new_rate_takes_over_the_gap_still_owed(void **state) {
    (void)state;
    const uint64_t completions[] = {1, 11, 33, 63, 93};
    kk_change slower = change_at(14, KK_CHANGE_ARRIVAL_RATE, 1.0 / 30);
    kk_pool_config config = with_changes(paced_pool(100, 1, 0.1), &slower, 1);
    config.call = fixed(1);
    assert_completions(config, completions, COUNT_OF(completions));
    slower.kind = KK_CHANGE_DEPENDENCY_RATE;
    config.arrival_rate = 1;
    config.dependency_rate = 0.1;
    assert_completions(config, completions, COUNT_OF(completions));
}

static void saved_tokens_outlast_a_new_rate(void **state) {
    (void)state;
    const kk_change changes[] = {change_at(80, KK_CHANGE_DEPENDENCY_RATE, 0.05),
                                 change_at(80, KK_CHANGE_ARRIVAL_RATE, 10)};
    kk_pool_config config = with_changes(paced_pool(81, 10, 0), changes, 2);
    config.dependency_rate = 0.1;
    assert_int_equal(simulate(config).calls_started, 4);
}

/* One client holds the only worker to the end. The other comes at 0 to 99, or at 10, 20 and on. */
static void a_rejected_client_returns_each_turn_unless_it_thinks(void **state) {
    (void)state;
    kk_pool_config config = with_queue(with_clients(paced_pool(100, 1, 0), 2), 0);
    config.call = fixed(1000);
    assert_int_equal(simulate(config).rejected, 100);
    config.think = fixed(10);
    assert_int_equal(simulate(config).rejected, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_equal_to_the_service_time_rejects_nobody),
        cmocka_unit_test(one_worker_serves_in_turn),
        cmocka_unit_test(one_slot_serves_in_turn),
        cmocka_unit_test(a_rejected_request_has_no_latency),
        cmocka_unit_test(an_outage_holds_a_call_until_it_ends),
        cmocka_unit_test(finishing_at_the_deadline_succeeds),
        cmocka_unit_test(backoff_doubles_and_latency_spans_the_retries),
        cmocka_unit_test(jitter_shortens_the_backoff),
        cmocka_unit_test(a_caller_can_scale_between_rows),
        cmocka_unit_test(sums_past_64_bits_keep_their_ratios),
        cmocka_unit_test(a_ramp_yields_its_integral),
        cmocka_unit_test(a_new_rate_takes_over_the_gap_still_owed),
        cmocka_unit_test(saved_tokens_outlast_a_new_rate),
        cmocka_unit_test(a_rejected_client_returns_each_turn_unless_it_thinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
