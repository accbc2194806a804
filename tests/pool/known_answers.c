/* Queueing theory's exact values, and two overloads. */
#include "pool/pools.h"

enum {
    RUNS = 10
};

/* Four standard errors, plus `slack` for a histogram's buckets or an expected value's rounding. The
 * error itself must be small, or agreement would mean nothing. */
static void assert_agrees(kk_interval estimate, double expected, double slack) {
    const double error = (estimate.high - estimate.mean) / 2.262;
    assert_near(estimate.mean, expected, 4 * error + slack * expected);
    assert_true(error < 0.04 * expected);
}

static void one_worker_is_m_m_1(void **state) {
    (void)state;
    const kk_pool_estimates e = replicate(poisson_pool(5000, 1, 40, exponential(20 * MS)), RUNS);
    assert_agrees(e.wait_mean, 80 * MS, 0);
    assert_agrees(e.latency_p50, 69.315 * MS, 0.004);
    assert_agrees(e.latency_p99, 460.52 * MS, 0.004);
}

static void many_workers_follow_erlang_c(void **state) {
    (void)state;
    kk_pool_estimates e = replicate(poisson_pool(600, 8, 300, exponential(20 * MS)), RUNS);
    assert_agrees(e.delayed_share, 0.356981, 0);
    assert_agrees(e.wait_mean, 3.56981 * MS, 0);
    assert_agrees(e.wait_p99, 35.751 * MS, 0.004);
    e = replicate(poisson_pool(600, 200, 1900, exponential(100 * MS)), RUNS);
    assert_agrees(e.delayed_share, 0.365264, 0);
    assert_agrees(e.wait_mean, 3.65264 * MS, 0);
}

static void no_waiting_room_follows_erlang_b_for_any_shape(void **state) {
    (void)state;
    static const double samples[] = {5 * MS, 10 * MS + 0.5, 45 * MS - 0.5};
    const kk_duration shapes[] = {
        fixed(20 * MS),
        exponential(20 * MS),
        {.shape = KK_DURATION_UNIFORM, .low = 5 * MS, .high = 35 * MS},
        {.shape = KK_DURATION_LOGNORMAL, .mean = 20 * MS, .sigma = 1},
        {.shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = COUNT_OF(samples)}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const kk_pool_config config = with_queue(poisson_pool(200, 8, 300, shapes[i]), 0);
        assert_agrees(replicate(config, RUNS).rejected_share, 0.121876, 0);
    }
}

static void a_short_queue_is_m_m_c_k(void **state) {
    (void)state;
    const kk_pool_estimates e =
        replicate(with_queue(poisson_pool(200, 8, 500, exponential(20 * MS)), 8), RUNS);
    assert_agrees(e.rejected_share, 0.214729, 0);
    assert_agrees(e.wait_mean, 12.7729 * MS, 0);
}

static void other_shapes_follow_pollaczek_khinchine(void **state) {
    (void)state;
    const kk_pool_estimates e = replicate(poisson_pool(5000, 1, 40, fixed(20 * MS)), RUNS);
    assert_agrees(e.wait_mean, 40 * MS, 0);
    assert_agrees(e.wait_p99, 207.12 * MS, 0.004);
    double samples[100];
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        samples[i] = i == 0 ? 1010 * MS : 10 * MS;
    }
    const kk_duration measured = {
        .shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = COUNT_OF(samples)};
    assert_agrees(replicate(poisson_pool(20000, 1, 40, measured), RUNS).wait_mean, 1030 * MS, 0);
}

static void dropping_at_a_fixed_timeout(void **state) {
    (void)state;
    kk_pool_config config = poisson_pool(200, 8, 500, exponential(20 * MS));
    config.flags = KK_POOL_DROP_ABANDONED;
    config.timeout = fixed(50 * MS);
    assert_agrees(replicate(config, RUNS).dropped_share, 0.200552, 0);
}

static void closed_clients_are_the_repairman_model(void **state) {
    (void)state;
    kk_pool_config config = with_clients(poisson_pool(200, 8, 0, exponential(20 * MS)), 50);
    config.think = exponential(100 * MS);
    kk_pool_estimates e = replicate(config, RUNS);
    assert_agrees(e.throughput, 379.131 / SECOND, 0);
    assert_agrees(e.latency_mean, 31.8804 * MS, 0);
    e = replicate(with_clients(poisson_pool(100, 300, 0, exponential(444 * MS)), 400), RUNS);
    assert_agrees(e.throughput, 675.676 / SECOND, 0);
    assert_agrees(e.latency_mean, 592 * MS, 0);
}

static void threads_on_one_core(void **state) {
    (void)state;
    static const struct {
        uint64_t threads;
        double per_second;
    } cases[] = {{1, 10}, {2, 16}, {3, 18.75}, {5, 19.94}, {16, 20}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        kk_pool_config config = with_clients(
            poisson_pool(2000, cases[i].threads, 0, exponential(50 * MS)), cases[i].threads);
        config.cores = 1;
        config.work = exponential(50 * MS);
        assert_agrees(replicate(config, RUNS).throughput, cases[i].per_second / SECOND, 0.0003);
    }
}

static void rounding_to_coarse_turns_keeps_the_mean(void **state) {
    (void)state;
    const kk_duration shapes[] = {fixed(0.3),
                                  exponential(0.3),
                                  {.shape = KK_DURATION_UNIFORM, .high = 0.6},
                                  {.shape = KK_DURATION_LOGNORMAL, .mean = 0.3, .sigma = 0.7}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        kk_pool_config config = paced_pool(20000, 1000, 2.5);
        config.arrivals = KK_ARRIVALS_POISSON;
        config.call = shapes[i];
        const kk_pool_estimates e = replicate(config, RUNS);
        assert_agrees(e.latency_mean, 0.3, 0);
        assert_agrees(e.attempt_rate, 2.5, 0);
    }
}

static void a_retry_storm_outlives_its_outage(void **state) {
    (void)state;
    const kk_change outage = change_at(30000000, KK_CHANGE_OUTAGE, 10 * SECOND);
    kk_pool_config config =
        with_changes(poisson_pool(400, 30, 280, exponential(100 * MS)), &outage, 1);
    config.warmup_turns = 300000000;
    config.timeout = fixed(SECOND);
    config.retries = 1;
    config.backoff = fixed(100 * MS);
    const kk_pool_estimates fifo = replicate(config, RUNS);
    assert_true(fifo.goodput.mean == 0 && fifo.flags == 0);
    assert_agrees(fifo.attempt_rate, 560 / SECOND, 0);
    assert_agrees(replicate(with_queue(config, 150), RUNS).goodput, 280 / SECOND, 0);
    config.flags = KK_POOL_DROP_ABANDONED;
    assert_agrees(replicate(config, RUNS).goodput, 12 / SECOND, 0.5 / 12);
    config.flags = 0;
    config.queue_order = KK_QUEUE_LIFO;
    assert_agrees(replicate(config, RUNS).goodput, 280 / SECOND, 0);
}

static void at_double_overload_fifo_serves_nobody(void **state) {
    (void)state;
    kk_pool_config config = poisson_pool(110, 2, 200, fixed(0));
    config.warmup_turns = 10000000;
    config.work = (kk_duration){.shape = KK_DURATION_LOGNORMAL, .mean = 20 * MS, .sigma = 0.5};
    config.timeout = fixed(SECOND);
    assert_true(replicate(config, RUNS).goodput.mean == 0);
    const kk_pool_estimates bounded = replicate(with_queue(config, 8), RUNS);
    assert_agrees(bounded.goodput, 100 / SECOND, 0.005);
    assert_agrees(bounded.latency_p50, 91 * MS, 0.5 / 91 + 0.004);
    config.queue_order = KK_QUEUE_LIFO;
    const kk_pool_estimates lifo = replicate(config, RUNS);
    assert_agrees(lifo.goodput, 100 / SECOND, 0.005);
    assert_agrees(lifo.latency_p50, 24 * MS, 0.5 / 24 + 0.004);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_worker_is_m_m_1),
        cmocka_unit_test(many_workers_follow_erlang_c),
        cmocka_unit_test(no_waiting_room_follows_erlang_b_for_any_shape),
        cmocka_unit_test(a_short_queue_is_m_m_c_k),
        cmocka_unit_test(other_shapes_follow_pollaczek_khinchine),
        cmocka_unit_test(dropping_at_a_fixed_timeout),
        cmocka_unit_test(closed_clients_are_the_repairman_model),
        cmocka_unit_test(threads_on_one_core),
        cmocka_unit_test(rounding_to_coarse_turns_keeps_the_mean),
        cmocka_unit_test(a_retry_storm_outlives_its_outage),
        cmocka_unit_test(at_double_overload_fifo_serves_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
