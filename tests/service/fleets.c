/* Replicas that start, crash, hang, are replaced, share a queue or run out of quota. A turn is a
 * millisecond, and each answer is worked out by hand or was measured on a real system. */
#include "builders.h"

#define SECOND UINT64_C(1000)
#define PER_SECOND(count) ((count) / (double)SECOND)
#define PACED(model, callee, per_second, ...)                                                      \
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .operation = (callee),                                \
            .rate = PER_SECOND(per_second), __VA_ARGS__)

enum {
    SEEDS = 40
};

static kk_service *new_timed_model(void) {
    kk_service *model = new_model();
    assert_ok(kk_service_set(model, KK_PART_SERVICE, 0, "second", SECOND));
    return model;
}

static kk_service_sim *run_seed(const kk_service *model, uint64_t seconds, uint64_t seed) {
    kk_service_sim *sim = NULL;
    assert_ok(kk_service_sim_create(model, CONFIG(.turns = seconds * SECOND, .seed = seed), &sim));
    assert_ok(kk_service_sim_run(sim));
    return sim;
}

static double of_pool(const kk_service_sim *sim, uint32_t figure) {
    return figure_of(sim, KK_PART_POOL, 1, figure);
}

static double of_next_row(kk_service_sim *sim, uint64_t turns, uint32_t figure) {
    double value = 0;
    assert_ok(kk_service_sim_next_row(sim, turns));
    assert_ok(kk_service_sim_figure(sim, KK_PERIOD_ROW, KK_PART_POOL, 1, figure, &value));
    return value;
}

typedef struct spread {
    double least, mean, most;
} spread;

/* Of the failed requests, or else of pool 1's figure. Destroys the model. */
static spread over_seeds(kk_service *model, uint64_t seconds, const uint32_t *figure) {
    spread found = {INFINITY, 0, 0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        kk_service_sim *sim = run_seed(model, seconds, seed);
        const double value = figure != NULL ? of_pool(sim, *figure)
                                            : (double)summary_of(sim, KK_PART_SERVICE, 0).failed;
        found =
            (spread){fmin(found.least, value), found.mean + value / SEEDS, fmax(found.most, value)};
        kk_service_sim_destroy(sim);
    }
    kk_service_destroy(model);
    return found;
}

/* The draws must fill the range, and stay within it but for `slack`. */
static void assert_fills(spread found, double least, double most, double slack) {
    assert_near(found.least, least, (most - least) / 5);
    assert_near(found.most, most, (most - least) / 5);
    assert_true(found.least >= least - slack && found.most <= most + slack);
}

static kk_service *one_of_three_lost(uint32_t kind, uint64_t check_every, uint64_t until) {
    kk_service *model = new_timed_model();
    const uint32_t pool = POOL(model, .workers = 2, .replicas = 3, .health_every = check_every);
    PACED(model, waiting(model, pool, fixed(50)), 50, .options = OPTIONS(.timeout = fixed(SECOND)));
    CHANGE(model, .kind = kind, .target = pool, .time = 20 * SECOND, .until = until,
           .replicas.count = 1);
    return model;
}

/* Behind a real HAProxy with these checks, 74 requests failed. */
static void a_crash_fails_its_share_for_two_or_three_periods(void **state) {
    (void)state;
    const spread failed = over_seeds(one_of_three_lost(KK_SERVICE_CRASH, 2 * SECOND, 0), 60, NULL);
    assert_fills(failed, 4 * 50 / 3.0, 6 * 50 / 3.0, 2);
    assert_true(failed.least <= 74 && 74 <= failed.most);
}

/* Three timeouts, the two pauses between them, and up to one before. */
static void a_hang_fails_its_share_until_three_checks_time_out(void **state) {
    (void)state;
    const spread failed = over_seeds(one_of_three_lost(KK_SERVICE_HANG, 2 * SECOND, 0), 60, NULL);
    assert_fills(failed, 10 * 50 / 3.0, 12 * 50 / 3.0, 2);
}

static void without_checks_a_crash_is_seen_at_once_and_a_hang_never(void **state) {
    (void)state;
    assert_near(over_seeds(one_of_three_lost(KK_SERVICE_CRASH, 0, 0), 60, NULL).most, 0, 1);
    assert_near(over_seeds(one_of_three_lost(KK_SERVICE_HANG, 0, 0), 60, NULL).mean,
                (60 - 20 - 1) * 50 / 3.0, 2);
}

/* It is out from 4 to 6 s after the crash, until 2 to 4 s after it has started again. */
static void a_crashed_replica_starts_up_and_passes_its_checks(void **state) {
    (void)state;
    kk_service *model = one_of_three_lost(KK_SERVICE_CRASH, 2 * SECOND, 30 * SECOND);
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "startup", 15 * SECOND));
    const spread turns = over_seeds(model, 60, &(uint32_t){KK_FIGURE_REPLICA_TURNS});
    assert_near(turns.mean / SECOND, 3 * 60 - (48 - 25), 0.5);
    assert_true(turns.least >= (3 * 60 - 25) * SECOND && turns.most <= (3 * 60 - 21) * SECOND);
}

static void a_short_hang_only_delays(void **state) {
    (void)state;
    kk_service *model = new_timed_model();
    const uint32_t pool = POOL(model, .workers = 1, .health_every = 2 * SECOND);
    const uint32_t operation = waiting(model, pool, fixed(100));
    STEP(model, operation, .kind = KK_STEP_WORK, .duration = fixed(30));
    PACED(model, operation, 0.1);
    CHANGE(model, .kind = KK_SERVICE_HANG, .target = pool, .time = 50, .until = 3 * SECOND);
    kk_service_sim *sim = run_for(model, 10 * SECOND);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_max, 3 * SECOND + 30, 0);
    assert_near(of_pool(sim, KK_FIGURE_REPLICAS_MEAN), 1, 0);
    kk_service_sim_destroy(sim);
}

/* One request is in its call and two are queued. The call runs on, and its time so far counts. */
static void a_crash_fails_all_that_the_replica_holds(void **state) {
    (void)state;
    kk_service *model = new_timed_model();
    const uint32_t page = waiting(model, POOL(model, .workers = 1), fixed(10));
    const uint32_t query = waiting(model, 0, fixed(500));
    CALL(model, page, query);
    const kk_arrival arrivals[] = {{.time = 0}, {.time = 0}, {.time = 40}, {.time = 150}};
    TRAFFIC(model, .kind = KK_TRAFFIC_REPLAYED, .operation = page, .arrivals = arrivals,
            .arrival_count = COUNT_OF(arrivals));
    CHANGE(model, .kind = KK_SERVICE_CRASH, .target = 1, .time = 100);
    kk_service_sim *sim = run_for(model, SECOND);
    assert_int_equal(summary_of(sim, KK_PART_SERVICE, 0).failed, 4);
    assert_int_equal(summary_of(sim, KK_PART_POOL, 1).rejected, 3);
    assert_int_equal(summary_of(sim, KK_PART_OPERATION, query).succeeded, 1);
    double turns = 0;
    kk_time_part part;
    for (uint64_t i = 0; kk_service_sim_time_part(sim, page, i, &part, sizeof part) == 0; i++) {
        turns += part.queued + part.served;
    }
    assert_near(4 * turns, 100 + 100 + 60 + 0, 1e-9);
    kk_service_sim_destroy(sim);
}

static void a_share_is_the_fullest_zone_and_is_still_paid_for(void **state) {
    (void)state;
    const uint64_t cases[][2] = {{3, 2}, {6, 4}, {9, 6}, {10, 6}, {100, 67}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        kk_service *model = new_timed_model();
        PACED(model, waiting(model, POOL(model, .replicas = cases[i][0], .cost = 35), fixed(1)), 1);
        POOL(model, .cost = 5);
        CHANGE(model, .kind = KK_SERVICE_CRASH, .target = 1, .replicas.share = 0.33);
        kk_service_sim *sim = run_for(model, SECOND);
        assert_near(of_pool(sim, KK_FIGURE_REPLICAS_PEAK), cases[i][1], 0);
        assert_near(figure_of(sim, KK_PART_SERVICE, 0, KK_FIGURE_COST_PER_MONTH),
                    35 * cases[i][0] + 5, 1e-9);
        kk_service_sim_destroy(sim);
    }
}

static void a_slow_spell_may_strike_some_replicas(void **state) {
    (void)state;
    kk_service *model = new_timed_model();
    PACED(model, waiting(model, POOL(model, .replicas = 4), fixed(10)), 4);
    CHANGE(model, .kind = KK_SERVICE_SLOW, .target = 1, .until = 5 * SECOND, .value = 9,
           .replicas.count = 1);
    kk_service_sim *sim = run_for(model, 10 * SECOND);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_mean, (7 * 10 + 90) / 8.0, 1e-9);
    kk_service_sim_destroy(sim);
}

static kk_service *rolled_out(uint64_t replicas, kk_portion surge, kk_portion unavailable) {
    kk_service *model = new_timed_model();
    const uint32_t pool = POOL(model, .replicas = replicas, .startup = 30 * SECOND, .cost = 1);
    PACED(model, waiting(model, pool, fixed(700)), 60);
    CHANGE(model, .kind = KK_SERVICE_ROLLOUT, .target = pool, .time = 30 * SECOND, .surge = surge,
           .unavailable = unavailable);
    return model;
}

/* Each row is 30 s. Nothing may fail, since replicas finish their requests. */
static void assert_rollout(kk_service *model, const double *ready, const double *paid_for) {
    kk_service_sim *sim = start(model, CONFIG(.turns = 5 * (30 * SECOND)));
    for (size_t row = 0; row < 5; row++) {
        double cost = 0;
        assert_near(of_next_row(sim, 30 * SECOND, KK_FIGURE_REPLICAS_MEAN), ready[row], 0);
        assert_ok(kk_service_sim_figure(sim, KK_PERIOD_ROW, KK_PART_POOL, 1,
                                        KK_FIGURE_COST_PER_MONTH, &cost));
        assert_near(cost, paid_for[row], 0);
    }
    assert_int_equal(summary_of(sim, KK_PART_SERVICE, 0).failed, 0);
    kk_service_sim_destroy(sim);
}

/* The first is what Kubernetes 1.34's own Deployment controller did. */
static void a_rollout_keeps_to_its_surge_and_its_unavailable(void **state) {
    (void)state;
    const kk_portion none = {0}, one = {.count = 1}, all = {.share = 1};
    assert_rollout(rolled_out(10, none, none), (double[]){10, 8, 8, 10, 10},
                   (double[]){10, 13, 13, 10, 10});
    assert_rollout(rolled_out(3, one, none), (double[]){3, 3, 3, 3, 3}, (double[]){3, 4, 4, 4, 3});
    assert_rollout(rolled_out(3, none, one), (double[]){3, 2, 2, 2, 3}, (double[]){3, 3, 3, 3, 3});
    assert_rollout(rolled_out(3, all, none), (double[]){3, 3, 3, 3, 3}, (double[]){3, 6, 3, 3, 3});
}

/* Each replica's store has the one key, so each replica that starts misses once. */
static void only_a_new_replica_has_cold_caches(void **state) {
    (void)state;
    const kk_service_change changes[] = {
        {.kind = KK_SERVICE_CRASH, .until = 2 * SECOND, .replicas.count = 1},
        {.kind = KK_SERVICE_SET_REPLICAS, .value = 6},
        {.kind = KK_SERVICE_ROLLOUT}};
    const double misses[] = {1, 2, 4};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        kk_service *model = new_timed_model();
        const uint32_t page = operation_in(model, POOL(model, .replicas = 4, .startup = SECOND));
        STEP(model, page, .kind = KK_STEP_CACHE, .cache = CACHE(model, .keys = 1, .per = 1));
        PACED(model, page, 100);
        kk_service_change change = changes[i];
        change.struct_size = sizeof change;
        change.target = 1;
        change.time = SECOND;
        kk_service_add_change(model, &change);
        kk_service_sim *sim = run_for(model, 10 * SECOND);
        assert_near(figure_of(sim, KK_PART_CACHE, 1, KK_FIGURE_MISS_RATE) * 10 * SECOND, misses[i],
                    1e-9);
        kk_service_sim_destroy(sim);
    }
}

/* 900 jobs over 160 - 30 a second. Real consumers of a Redis list took 7.2 s. */
static void a_shared_queue_drains_through_new_consumers(void **state) {
    (void)state;
    const uint32_t kinds[] = {KK_SERVICE_OUTAGE, KK_SERVICE_CRASH, KK_SERVICE_HANG};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        kk_service *model = new_timed_model();
        POOL(model, .workers = 1, .replicas = 4, .flags = KK_SERVICE_POOL_SHARED_QUEUE);
        PACED(model, waiting(model, 1, fixed(100)), 30);
        CHANGE(model, .kind = kinds[i], .target = 1, .until = 30 * SECOND);
        CHANGE(model, .kind = KK_SERVICE_SET_REPLICAS, .target = 1, .time = 30 * SECOND,
               .value = 16);
        kk_service_sim *sim = start(model, CONFIG(.turns = 60 * SECOND));
        kk_pool_summary row = {0};
        while (kk_service_sim_next_row(sim, 10) == KAPASITE_OK &&
               (row.turn < SECOND || row.queued != 0)) {
            row = summary_over(sim, KK_PERIOD_ROW, KK_PART_POOL, 1);
        }
        assert_near(row.turn, 36.9 * SECOND, 0.1 * SECOND);
        assert_int_equal(summary_of(sim, KK_PART_SERVICE, 0).failed, 0);
        kk_service_sim_destroy(sim);
    }
}

static void assert_mean_wait(const kk_service_pool *pool, double expected) {
    kk_service *model = new_timed_model();
    const uint32_t job = waiting(model, kk_service_add_pool(model, pool), exponential(1000));
    TRAFFIC(model, .operation = job, .rate = 0.009);
    kk_service_sim *sim = run_for(model, 40000000);
    assert_near(summary_of(sim, KK_PART_POOL, 1).wait_mean, expected, 0.06 * expected);
    kk_service_sim_destroy(sim);
}

static void replicas_follow_erlang_c_each_or_together(void **state) {
    (void)state;
    assert_mean_wait(
        SIZED(kk_service_pool, .workers = 3, .replicas = 4, .balance = KK_BALANCE_RANDOM),
        erlang_wait(0.009 / 4, 1000, 3));
    assert_mean_wait(
        SIZED(kk_service_pool, .workers = 3, .replicas = 4, .flags = KK_SERVICE_POOL_SHARED_QUEUE),
        erlang_wait(0.009, 1000, 12));
}

/* Each job comes alone, at another point of the period. */
static kk_service_sim *jobs_under_half_a_core(double work, uint32_t together) {
    kk_service *model = new_timed_model();
    const uint32_t job = working(model, POOL(model, .cpu_limit = 0.5), fixed(work));
    for (uint32_t i = 0; i < together; i++) {
        PACED(model, job, SECOND / 1001.0);
    }
    return run_for(model, 100 * UINT64_C(1001));
}

static void a_quota_is_full_speed_and_then_a_stop(void **state) {
    (void)state;
    for (uint32_t work = 40; work <= 50; work += 10) {
        kk_service_sim *sim = jobs_under_half_a_core(work, 1);
        assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_max, work, 0);
        assert_near(of_pool(sim, KK_FIGURE_THROTTLED_SHARE), 0, 0);
        kk_service_sim_destroy(sim);
    }
    /* With r left of the period, from 1 to 100, 80 ms of work is stopped in it if r is over 50, for
     * r - 50; and is stopped in the next if r is under 30, for 50. */
    kk_service_sim *sim = jobs_under_half_a_core(80, 1);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_mean, 80 + (1275 + 29 * 50) / 100.0,
                1e-9);
    assert_near(of_pool(sim, KK_FIGURE_THROTTLED_SHARE), (50 + 29) / (200.0 + 29), 1e-9);
    kk_service_sim_destroy(sim);
    /* Five threads spend it in 10 ms, and then wait for up to 90. */
    sim = jobs_under_half_a_core(20, 5);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_max, 20 + 90, 0);
    kk_service_sim_destroy(sim);
}

static void a_quota_limits_throughput(void **state) {
    (void)state;
    for (uint64_t workers = 1; workers <= 1000; workers *= 10) {
        kk_service *model = new_timed_model();
        const uint32_t job =
            working(model, POOL(model, .workers = workers, .cpu_limit = 0.25), exponential(5));
        TRAFFIC(model, .kind = KK_TRAFFIC_CLOSED, .clients = 1000, .operation = job);
        kk_service_sim *sim = run_for(model, 1000 * SECOND);
        assert_near(summary_of(sim, KK_PART_SERVICE, 0).goodput, 0.25 / 5, 0.002);
        assert_near(of_pool(sim, KK_FIGURE_THROTTLED_SHARE), 1, 0.001);
        kk_service_sim_destroy(sim);
    }
}

/* 100 requests a second, each of 30 ms of work and 70 of waiting: 10 workers and 3 cores. */
static kk_service *autoscaled(const kk_service_pool *pool) {
    kk_service *model = new_timed_model();
    const uint32_t page = working(model, kk_service_add_pool(model, pool), fixed(30));
    STEP(model, page, .kind = KK_STEP_WAIT, .duration = fixed(70));
    PACED(model, page, 100);
    return model;
}

static void assert_comes_to(const kk_service_pool *pool, double replicas) {
    kk_service_sim *sim = run_for(autoscaled(pool), 1200 * SECOND);
    assert_near(of_pool(sim, KK_FIGURE_REPLICAS), replicas, 0);
    if ((pool->flags & KK_SERVICE_POOL_SETTLED) != 0) {
        assert_near(of_pool(sim, KK_FIGURE_REPLICAS_MEAN), replicas, 0);
    }
    kk_service_sim_destroy(sim);
}

#define SCALED(...) SIZED(kk_service_pool, .workers = 4, .startup = 20 * SECOND, __VA_ARGS__)

static void an_autoscaler_brings_its_metric_to_the_target(void **state) {
    (void)state;
    for (uint32_t flags = 0; flags <= KK_SERVICE_POOL_SETTLED; flags += KK_SERVICE_POOL_SETTLED) {
        assert_comes_to(
            SCALED(.flags = flags, .replicas = 30, .autoscale_max = 30, .autoscale_target = 0.55),
            5);
        assert_comes_to(
            SCALED(.flags = flags, .replicas = 30, .autoscale_max = 30, .autoscale_min = 7), 7);
        assert_comes_to(SCALED(.flags = flags, .autoscale_max = 4, .autoscale_target = 0.2), 4);
        assert_comes_to(SCALED(.flags = flags, .replicas = 30, .autoscale_max = 30,
                               .autoscale_metric = KK_METRIC_CPU, .cpu_request = 0.25,
                               .cpu_limit = 2, .autoscale_target = 1.4),
                        9);
    }
}

/* After 60 s of outage 6,000 are queued, which asks for 6,000 / 500 replicas. */
static void an_autoscaler_may_follow_a_queue(void **state) {
    (void)state;
    kk_service *model =
        autoscaled(SCALED(.flags = KK_SERVICE_POOL_SHARED_QUEUE, .autoscale_max = 50,
                          .autoscale_metric = KK_METRIC_QUEUE, .autoscale_target = 500));
    CHANGE(model, .kind = KK_SERVICE_OUTAGE, .target = 1);
    CHANGE(model, .kind = KK_SERVICE_SET_RATE, .target = 1, .time = 60 * SECOND);
    kk_service_sim *sim = run_for(model, 300 * SECOND);
    assert_near(of_pool(sim, KK_FIGURE_REPLICAS), 12, 1);
    kk_service_sim_destroy(sim);
}

/* Use is 100% of a quota of 0.1, however long the queue, and that is 50% of what it is to be. */
static void throttled_work_is_not_use(void **state) {
    (void)state;
    assert_comes_to(SCALED(.replicas = 8, .autoscale_max = 30, .autoscale_metric = KK_METRIC_CPU,
                           .cpu_limit = 0.1, .autoscale_target = 2),
                    1);
}

static void a_raised_minimum_takes_a_decision_and_a_start_up(void **state) {
    (void)state;
    kk_service *model = autoscaled(SCALED(.replicas = 4, .autoscale_max = 30));
    CHANGE(model, .kind = KK_SERVICE_SET_AUTOSCALE_MIN, .target = 1, .time = 100 * SECOND,
           .value = 14);
    const spread turns = over_seeds(model, 200, &(uint32_t){KK_FIGURE_REPLICA_TURNS});
    assert_fills(turns, (4 * 200 + 10 * 65) * SECOND, (4 * 200 + 10 * 80) * SECOND, 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_fails_its_share_for_two_or_three_periods),
        cmocka_unit_test(a_hang_fails_its_share_until_three_checks_time_out),
        cmocka_unit_test(without_checks_a_crash_is_seen_at_once_and_a_hang_never),
        cmocka_unit_test(a_crashed_replica_starts_up_and_passes_its_checks),
        cmocka_unit_test(a_short_hang_only_delays),
        cmocka_unit_test(a_crash_fails_all_that_the_replica_holds),
        cmocka_unit_test(a_share_is_the_fullest_zone_and_is_still_paid_for),
        cmocka_unit_test(a_slow_spell_may_strike_some_replicas),
        cmocka_unit_test(a_rollout_keeps_to_its_surge_and_its_unavailable),
        cmocka_unit_test(only_a_new_replica_has_cold_caches),
        cmocka_unit_test(a_shared_queue_drains_through_new_consumers),
        cmocka_unit_test(replicas_follow_erlang_c_each_or_together),
        cmocka_unit_test(a_quota_is_full_speed_and_then_a_stop),
        cmocka_unit_test(a_quota_limits_throughput),
        cmocka_unit_test(an_autoscaler_brings_its_metric_to_the_target),
        cmocka_unit_test(an_autoscaler_may_follow_a_queue),
        cmocka_unit_test(throttled_work_is_not_use),
        cmocka_unit_test(a_raised_minimum_takes_a_decision_and_a_start_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
