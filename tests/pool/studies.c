/* Replication, diagnosis and sizing. */
#include "pool/pools.h"

static kk_pool_diagnosis diagnose(kk_pool_config config) {
    kk_pool_diagnosis diagnosis;
    assert_ok(kk_pool_diagnose(&config, NULL, &diagnosis, sizeof diagnosis));
    return diagnosis;
}

static void assert_verdict(kk_pool_config config, const char *name) {
    assert_string_equal(kk_verdict_name(diagnose(config).verdict), name);
}

static kk_pool_sizing size_for(kk_pool_config config, uint32_t measure, double limit,
                               uint64_t max_workers) {
    const kk_pool_target target = {.struct_size = sizeof target,
                                   .measure = measure,
                                   .limit = limit,
                                   .max_workers = max_workers};
    kk_pool_sizing sizing;
    assert_ok(kk_pool_size(&config, &target, NULL, &sizing, sizeof sizing));
    return sizing;
}

static void assert_obstacle(kk_pool_config config, double limit, const char *name) {
    const kk_pool_sizing sizing = size_for(config, KK_MEASURE_LATENCY, limit, 0);
    assert_string_equal(kk_obstacle_name(sizing.obstacle), name);
    assert_int_equal(sizing.workers, 0);
}

static void intervals_follow_students_table(void **state) {
    (void)state;
    static const struct {
        size_t count;
        double t;
    } table[] = {{2, 12.706}, {10, 2.262}, {12, 2.201}, {30, 2.045}, {120, 1.980}};
    double values[120];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = i % 2 == 0 ? 1 : -1;
    }
    kk_interval interval;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        assert_ok(kk_interval_of(values, table[i].count, &interval));
        assert_near(interval.high * sqrt((double)table[i].count - 1), table[i].t, 0.0006);
    }
    assert_int_equal(kk_interval_of((double[]){1, NAN}, 2, &interval), KAPASITE_ERR_INVALID);
    assert_int_equal(kk_interval_of((double[]){1e200, -1e200}, 2, &interval), KAPASITE_ERR_INVALID);
    assert_ok(kk_interval_of((double[]){1e153, -1e153}, 2, &interval));
}

static void intervals_cover_the_mean_95_times_in_100(void **state) {
    (void)state;
    enum {
        STUDIES = 1000
    };
    kk_pool_config config = poisson_pool(2, 100, 300, exponential(20 * MS));
    int covered = 0;
    for (config.seed = 0; config.seed < STUDIES; config.seed++) {
        const kk_interval latency = replicate(config, 5).latency_mean;
        covered += latency.low <= 20 * MS && 20 * MS <= latency.high;
    }
    assert_near(covered, 0.95 * STUDIES, 3 * sqrt(STUDIES * 0.95 * 0.05));
}

/* Runs the tasks backwards, and leaves out as many as its context says. */
static void spread_backwards(void *context, kk_task_fn task, void *batch, uint64_t count) {
    while (count-- > *(const uint64_t *)context) {
        task(batch, count);
    }
}

static void runs_can_be_made_anywhere_in_any_order(void **state) {
    (void)state;
    kk_pool_config config = poisson_pool(5, 8, 300, exponential(20 * MS));
    const kk_pool_estimates expected = replicate(config, 4);
    uint64_t left_out = 0;
    const kk_study_options options = {.struct_size = sizeof options,
                                      .runs = 4,
                                      .spread = spread_backwards,
                                      .spread_context = &left_out};
    kk_pool_estimates estimates;
    assert_ok(kk_pool_replicate(&config, &options, &estimates, sizeof estimates));
    assert_memory_equal(&estimates, &expected, sizeof expected);
    left_out = 1;
    assert_int_equal(kk_pool_replicate(&config, &options, &estimates, sizeof estimates),
                     KAPASITE_AGAIN);
    kk_pool_summary runs[4];
    for (config.run = 0; config.run < COUNT_OF(runs); config.run++) {
        runs[config.run] = simulate(config);
    }
    assert_ok(kk_pool_combine(runs, 4, sizeof *runs, &estimates, sizeof estimates));
    assert_memory_equal(&estimates, &expected, sizeof expected);
}

static uint64_t count_draw(void *context) {
    return ++*(uint64_t *)context;
}

static void a_study_takes_one_draw_as_its_seed(void **state) {
    (void)state;
    kk_pool_config config = poisson_pool(5, 8, 300, exponential(20 * MS));
    config.seed = 1;
    const double expected = replicate(config, 3).wait_mean.mean;
    uint64_t draws = 0;
    config.seed = 99;
    config.rng = count_draw;
    config.rng_context = &draws;
    assert_true(replicate(config, 3).wait_mean.mean == expected && draws == 1);
}

static void steady_at_380_and_not_at_405(void **state) {
    (void)state;
    kk_pool_config config = poisson_pool(1000, 8, 380, exponential(20 * MS));
    for (config.seed = 0; config.seed < 5; config.seed++) {
        config.arrival_rate = 380 / SECOND;
        assert_int_equal(simulate(config).flags, KK_STATS_STEADY);
        config.arrival_rate = 405 / SECOND;
        assert_int_equal(simulate(config).flags, 0);
    }
    assert_verdict(config, "workers_blocked");
}

static void the_five_verdicts(void **state) {
    (void)state;
    kk_pool_config config = published_pool();
    assert_verdict(config, "workers_blocked");
    assert_near(diagnose(config).nonblocking.gain, 4.50, 0.005);
    assert_true(diagnose(config).nonblocking.peak_in_flight == 46);
    config.dependency_rate = 0.35;
    assert_verdict(config, "dependency_saturated");
    config.dependency_rate = 8.0 / 22;
    assert_verdict(config, "several_limits");
    config = published_pool();
    config.arrival_rate = 0.35;
    assert_verdict(config, "healthy");
    assert_int_equal(diagnose(config).flags, KK_DIAGNOSIS_STEADY | KK_DIAGNOSIS_FEW_REQUESTS);
    config = published_pool();
    config.work = fixed(20);
    config.call = fixed(1);
    assert_verdict(config, "workers_busy");
}

static void the_other_two_verdicts(void **state) {
    (void)state;
    kk_pool_config config = poisson_pool(100, 50, 300, exponential(20 * MS));
    config.timeout = fixed(30 * MS);
    assert_verdict(config, "timeout_too_short");
    config = poisson_pool(100, 8, 3000, exponential(20 * MS));
    config.max_backlog_bytes = 65536;
    assert_verdict(config, "inconclusive");
    config.warmup_turns = 0;
    assert_verdict(config, "workers_blocked");
    assert_true((diagnose(config).flags & KK_DIAGNOSIS_CUT_SHORT) != 0);
}

static void sizing_agrees_with_erlang_c(void **state) {
    (void)state;
    const kk_pool_config config = poisson_pool(400, 0, 300, exponential(22 * MS));
    const kk_pool_sizing sizing = size_for(config, KK_MEASURE_WAIT, 10 * MS, 0);
    assert_true(sizing.workers == 12 && sizing.searched_from == 7 && sizing.searched_to >= 12);
    assert_near(sizing.offered_load, 6.6, 0.03);
    assert_near(sizing.with_one_fewer.mean, 10.8 * MS,
                sizing.with_one_fewer.high - sizing.with_one_fewer.low);
}

/* With no thinking, latency is clients * call / workers: 133.3 ms at 30, and 137.9 at 29. */
static void sizing_a_closed_pool(void **state) {
    (void)state;
    kk_pool_config config = with_clients(poisson_pool(100, 0, 0, fixed(100 * MS)), 40);
    const kk_pool_target target = {
        .struct_size = sizeof target, .flags = KK_TARGET_MEAN, .limit = 135 * MS};
    kk_pool_sizing sizing;
    assert_ok(kk_pool_size(&config, &target, NULL, &sizing, sizeof sizing));
    assert_int_equal(sizing.workers, 30);
}

/* In step, all 400 would ask at once. Out of step they keep 7.8 workers busy, and by the
 * machine-repair model wait 8.2 ms on average for 9 of them, and 29 ms for 8. */
static void clients_start_out_of_step_and_the_length_is_chosen(void **state) {
    (void)state;
    kk_pool_config config = with_clients(poisson_pool(0, 0, 0, exponential(20 * MS)), 400);
    config.think = fixed(SECOND);
    const kk_pool_target target = {.struct_size = sizeof target,
                                   .flags = KK_TARGET_MEAN,
                                   .measure = KK_MEASURE_WAIT,
                                   .limit = 15 * MS};
    kk_pool_sizing sizing;
    assert_ok(kk_pool_size(&config, &target, NULL, &sizing, sizeof sizing));
    assert_int_equal(sizing.workers, 9);
}

/* Twice a dependency's capacity: only a pool small enough to reject the excess stays quick. */
static void sizing_finds_a_window_that_more_workers_miss(void **state) {
    (void)state;
    kk_pool_config config = with_queue(poisson_pool(30, 0, 200, fixed(100 * MS)), 0);
    config.dependency_slots = 10;
    const kk_pool_target target = {.struct_size = sizeof target,
                                   .flags = KK_TARGET_FAILED_SHARE,
                                   .limit = 250 * MS,
                                   .max_failed_share = 0.6};
    kk_pool_sizing sizing;
    assert_ok(kk_pool_size(&config, &target, NULL, &sizing, sizeof sizing));
    assert_int_equal(sizing.workers, 9); /* Erlang B at load 20: 0.627 with 8, 0.582 with 9 */
}

static void sizing_names_the_obstacle(void **state) {
    (void)state;
    const kk_pool_config plain = poisson_pool(30, 0, 300, exponential(20 * MS));
    const kk_change outage = change_at(10000000, KK_CHANGE_OUTAGE, 5 * SECOND);
    kk_pool_config timeout = plain, cores = plain, slots = plain, rate = plain, both = plain;
    timeout.timeout = fixed(20 * MS);
    cores.cores = 1;
    cores.work = fixed(4 * MS);
    slots.dependency_slots = both.dependency_slots = 5;
    rate.dependency_rate = both.dependency_rate = 250 / SECOND;
    assert_obstacle(plain, 50 * MS, "service_time");
    assert_obstacle(timeout, 250 * MS, "timeout");
    assert_obstacle(cores, 250 * MS, "cores");
    assert_obstacle(slots, 250 * MS, "dependency_slots");
    assert_obstacle(rate, 250 * MS, "dependency_rate");
    assert_obstacle(both, 250 * MS, "several_limits");
    assert_obstacle(with_changes(plain, &outage, 1), 250 * MS, "outage");
    assert_obstacle(paced_pool(100, 0, 0), 250 * MS, "no_requests");
    assert_int_equal(size_for(plain, KK_MEASURE_LATENCY, 250 * MS, 5).obstacle,
                     KK_OBSTACLE_MAX_WORKERS);
}

/* Ten backoffs from 100 ms take 102 s, so nothing fails, however few are served. The load is 30. */
static void requests_in_backoff_are_backlog(void **state) {
    (void)state;
    kk_pool_config config = with_queue(poisson_pool(20, 1, 300, exponential(100 * MS)), 0);
    config.retries = 10;
    config.backoff = fixed(100 * MS);
    assert_int_equal(simulate(config).flags, 0);
    assert_near(replicate(config, 4).backlog.mean, (300 - 10) * 20, 4 * sqrt(300 * 20 / 4.0));
    /* An attempt that is turned away is late. Erlang B is 1.04% with 41, before any retry. */
    assert_in_range(size_for(config, KK_MEASURE_WAIT, 10 * MS, 0).workers, 42, 43);
}

/* Each worker serves one client 450 times after the warm-up, and the other clients starve. They are
 * 1.008% of the requests with 72 workers, and 0.986% with 73. */
static void sizing_counts_starved_clients(void **state) {
    (void)state;
    kk_pool_config config = with_clients(poisson_pool(10, 0, 0, fixed(20 * MS)), 402);
    config.queue_order = KK_QUEUE_LIFO;
    for (uint32_t measure = KK_MEASURE_LATENCY; measure <= KK_MEASURE_WAIT; measure++) {
        const kk_pool_sizing sizing = size_for(config, measure, 250 * MS, 0);
        assert_int_equal(sizing.workers, 73);
        assert_true(sizing.overdue == 402 - 73 && sizing.backlog == 402 - 73);
        assert_near(sizing.with_one_fewer.mean, 10 * SECOND, 0.004 * 10 * SECOND); /* a quantile */
    }
}

static void sizing_sees_requests_held_by_an_outage(void **state) {
    (void)state;
    const kk_change outage = change_at(10000000, KK_CHANGE_OUTAGE, 100 * SECOND);
    kk_pool_config config = with_clients(poisson_pool(30, 0, 0, exponential(20 * MS)), 400);
    config.think = exponential(500 * MS);
    config = with_changes(config, &outage, 1);
    assert_obstacle(config, 250 * MS, "outage");
    assert_true(size_for(config, KK_MEASURE_WAIT, 250 * MS, 0).overdue == 400);
}

/* A request arrives each turn and none ends, so at turn 100 those from 0 to 70 are 30 turns old. */
static void overdue_requests_count_wherever_they_are(void **state) {
    (void)state;
    kk_pool_config calling = paced_pool(100, 0, 1), working = calling;
    calling.call = working.work = fixed(1000);
    kk_pool_config one_core = working, retrying = calling;
    one_core.cores = 1;
    retrying.timeout = fixed(10);
    retrying.retries = 1;
    retrying.backoff = fixed(1000);
    const struct {
        kk_pool_config config;
        double by_wait;
    } cases[] = {{calling, 0}, {working, 0}, {one_core, 70}, {retrying, 71}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_near(size_for(cases[i].config, KK_MEASURE_LATENCY, 30, 0).overdue, 71, 0);
        assert_near(size_for(cases[i].config, KK_MEASURE_WAIT, 30, 0).overdue, cases[i].by_wait, 0);
    }
}

/* The client without a worker is rejected 20 times for each 100 successes. */
static void rejections_are_not_blamed_on_a_timeout(void **state) {
    (void)state;
    kk_pool_config config = with_queue(with_clients(paced_pool(10000, 100, 0), 101), 0);
    config.call = fixed(20);
    assert_near(diagnose(config).failed_share, 20.0 / 120, 1e-9);
    assert_verdict(config, "workers_blocked");
    config.timeout = fixed(1000);
    assert_verdict(config, "workers_blocked");
}

static void a_run_in_which_nothing_ends_is_inconclusive(void **state) {
    (void)state;
    kk_pool_config config = paced_pool(1000, 1000, 1);
    config.call = fixed(5000);
    assert_verdict(config, "inconclusive");
    assert_int_equal(diagnose(config).flags, 0);
    config.workers = 1;
    assert_verdict(with_queue(config, 0), "inconclusive");
    config.workers = 1000;
    config.timeout = fixed(10);
    assert_verdict(config, "timeout_too_short");
    const kk_change outage = change_at(0, KK_CHANGE_OUTAGE, 5000);
    assert_verdict(with_changes(paced_pool(1000, 1, 1), &outage, 1), "dependency_saturated");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_follow_students_table),
        cmocka_unit_test(intervals_cover_the_mean_95_times_in_100),
        cmocka_unit_test(runs_can_be_made_anywhere_in_any_order),
        cmocka_unit_test(a_study_takes_one_draw_as_its_seed),
        cmocka_unit_test(steady_at_380_and_not_at_405),
        cmocka_unit_test(the_five_verdicts),
        cmocka_unit_test(the_other_two_verdicts),
        cmocka_unit_test(sizing_agrees_with_erlang_c),
        cmocka_unit_test(sizing_a_closed_pool),
        cmocka_unit_test(clients_start_out_of_step_and_the_length_is_chosen),
        cmocka_unit_test(sizing_finds_a_window_that_more_workers_miss),
        cmocka_unit_test(sizing_names_the_obstacle),
        cmocka_unit_test(requests_in_backoff_are_backlog),
        cmocka_unit_test(sizing_counts_starved_clients),
        cmocka_unit_test(sizing_sees_requests_held_by_an_outage),
        cmocka_unit_test(overdue_requests_count_wherever_they_are),
        cmocka_unit_test(rejections_are_not_blamed_on_a_timeout),
        cmocka_unit_test(a_run_in_which_nothing_ends_is_inconclusive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
