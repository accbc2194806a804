/* Small models whose every figure can be worked out by hand. */
#include "builders.h"

#define REPLAY(model, endpoint, ...)                                                               \
    replay(model, endpoint, NULL, (const uint64_t[]){__VA_ARGS__},                                 \
           COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static void replay(kk_service *model, uint32_t endpoint, const kk_call_options *options,
                   const uint64_t *times, size_t count) {
    kk_arrival arrivals[16] = {{0}};
    for (size_t i = 0; i < count; i++) {
        arrivals[i].time = times[i];
    }
    TRAFFIC(model, .kind = KK_TRAFFIC_REPLAYED, .operation = endpoint, .arrivals = arrivals,
            .arrival_count = count, .options = options);
}

static void assert_latencies(kk_service *model, double mean, double greatest) {
    kk_service_sim *sim = run_for(model, 10000);
    const kk_pool_summary all = summary_of(sim, KK_PART_SERVICE, 0);
    assert_int_equal(all.succeeded, all.requests);
    assert_near(all.latency_mean, mean, 1e-9);
    assert_near(all.latency_max, greatest, 0);
    kk_service_sim_destroy(sim);
}

static kk_time_part time_in(const kk_service_sim *sim, uint32_t endpoint, uint32_t operation) {
    kk_time_part part = {0};
    for (uint64_t i = 0; part.operation != operation; i++) {
        require(kk_service_sim_time_part(sim, endpoint, i, &part, sizeof part) == KAPASITE_OK);
    }
    return part;
}

/* The first has 60 left when the second comes, and they then run at half speed. */
static void work_shares_a_core_equally(void **state) {
    (void)state;
    kk_service *model = new_model();
    REPLAY(model, working(model, POOL(model, .cores = 1), fixed(100)), 0, 40);
    assert_latencies(model, 160, 160);
}

/* Both waits end on turn 20. The engine keeps a crowd's timers apart from a few, and the earlier
 * wait begins in a crowd. */
static void steps_that_end_together_keep_their_order_through_a_crowd(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t query = waiting(model, POOL(model, .workers = 1), fixed(100));
    const uint32_t early = waiting(model, 0, fixed(20)), late = waiting(model, 0, fixed(10));
    CALL(model, early, query);
    CALL(model, late, query);
    const kk_arrival crowd[200] = {{0}};
    TRAFFIC(model, .kind = KK_TRAFFIC_REPLAYED, .operation = waiting(model, 0, fixed(5)),
            .arrivals = crowd, .arrival_count = COUNT_OF(crowd));
    REPLAY(model, early, 0);
    REPLAY(model, late, 10);
    kk_service_sim *sim = run_for(model, 1000);
    assert_near(summary_of(sim, KK_PART_OPERATION, early).latency_max, 120, 0);
    assert_near(summary_of(sim, KK_PART_OPERATION, late).latency_max, 210, 0);
    kk_service_sim_destroy(sim);
}

static void a_second_core_speeds_up_work_under_way(void **state) {
    (void)state;
    kk_service *model = new_model();
    REPLAY(model, working(model, POOL(model, .cores = 1), fixed(100)), 0, 0);
    CHANGE(model, .kind = KK_SERVICE_SET_CORES, .target = 1, .time = 100, .value = 2);
    assert_latencies(model, 150, 150);
}

static void a_rate_spaces_starts_after_its_burst(void **state) {
    (void)state;
    kk_service *model = new_model();
    REPLAY(model, waiting(model, POOL(model, .rate = 0.1, .burst = 2), fixed(1)), 100, 100, 100,
           100);
    assert_latencies(model, (1 + 1 + 11 + 21) / 4.0, 21);
}

static void overlapping_slow_spells_multiply(void **state) {
    (void)state;
    kk_service *model = new_model();
    REPLAY(model, waiting(model, POOL(model, .workers = 9), fixed(10)), 0, 100, 200, 300);
    CHANGE(model, .kind = KK_SERVICE_SLOW, .target = 1, .time = 50, .until = 150, .value = 3);
    CHANGE(model, .kind = KK_SERVICE_SLOW, .target = 1, .time = 100, .until = 250, .value = 0.5);
    assert_latencies(model, (10 + 15 + 5 + 10) / 4.0, 15);
}

static void added_replicas_take_their_turn_with_empty_caches(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t web = POOL(model, .workers = 1), request = operation_in(model, web);
    STEP(model, request, .kind = KK_STEP_CACHE, .cache = CACHE(model, .keys = 1, .per = web),
         .operation = waiting(model, 0, fixed(30)));
    REPLAY(model, request, 0, 200, 200, 200, 300, 300, 300);
    CHANGE(model, .kind = KK_SERVICE_SET_REPLICAS, .target = web, .time = 100, .value = 3);
    assert_latencies(model, 2 * 30 / 7.0, 30);
}

static void alternatives_pick_one_call_by_their_chances(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t request = operation_in(model, 0);
    const double chances[] = {0.5, 0.3, 0.2};
    for (uint32_t i = 0; i < 3; i++) {
        CALL(model, request, waiting(model, 0, fixed(1)), .flags = i != 0 ? KK_STEP_ALTERNATIVE : 0,
             .options = OPTIONS(.flags = KK_CALL_CHANCE, .chance = chances[i], .times = 2.5));
    }
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .operation = request, .rate = 1);
    kk_service_sim *sim = run_for(model, 40000);
    for (uint32_t i = 0; i < 3; i++) {
        assert_near(summary_of(sim, KK_PART_OPERATION, 2 + i).throughput, 2.5 * chances[i], 0.03);
    }
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_max, 3, 0);
    kk_service_sim_destroy(sim);
}

static void time_goes_to_the_call_that_ends_a_group(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t request = working(model, 0, fixed(5));
    const uint32_t quick = waiting(model, 0, fixed(20));
    const uint32_t slow = waiting(model, POOL(model, .workers = 1), fixed(30));
    CALL(model, request, quick);
    CALL(model, request, slow, .flags = KK_STEP_PARALLEL);
    REPLAY(model, request, 0, 0);
    kk_service_sim *sim = run_for(model, 1000);
    assert_near(time_in(sim, request, request).served, 5, 0);
    assert_near(time_in(sim, request, quick).served, 0, 0);
    assert_near(time_in(sim, request, slow).served, 30, 0);
    assert_near(time_in(sim, request, slow).queued, 15, 0);
    assert_int_equal(time_in(sim, request, slow).pool, 1);
    kk_service_sim_destroy(sim);
}

/* The retry at turn 14 queues behind the attempt that was given up, and is given up at 24. */
static void an_abandoned_attempt_keeps_its_worker(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t request = waiting(model, POOL(model, .workers = 1), fixed(20));
    replay(model, request, OPTIONS(.timeout = fixed(10), .retries = 1, .backoff = fixed(4)),
           (const uint64_t[]){0}, 1);
    kk_service_sim *sim = run_for(model, 100);
    const kk_time_part part = time_in(sim, request, request);
    assert_near(part.served, 10 + 4, 0);
    assert_near(part.backoff, 4, 0);
    assert_near(part.queued, 6, 0);
    assert_near(summary_of(sim, KK_PART_POOL, 1).worker_utilization, 0.4, 1e-12);
    assert_int_equal(summary_of(sim, KK_PART_SERVICE, 0).failed, 1);
    kk_service_sim_destroy(sim);
}

static double loads_after_flush(uint32_t flags) {
    kk_service *model = new_model();
    const uint32_t request = operation_in(model, 0);
    STEP(model, request, .kind = KK_STEP_CACHE, .cache = CACHE(model, .flags = flags, .keys = 1),
         .operation = waiting(model, 0, fixed(50)));
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .operation = request, .rate = 1);
    CHANGE(model, .kind = KK_SERVICE_FLUSH, .target = 1, .time = 500);
    kk_service_sim *sim = run_for(model, 1000);
    assert_near(figure_of(sim, KK_PART_CACHE, 1, KK_FIGURE_MISS_RATE), 0.05, 1e-12);
    const double loads = 1000 * figure_of(sim, KK_PART_CACHE, 1, KK_FIGURE_LOAD_RATE);
    assert_near(summary_of(sim, KK_PART_OPERATION, 2).attempts, loads, 1e-9);
    kk_service_sim_destroy(sim);
    return loads;
}

static void single_flight_ends_a_stampede(void **state) {
    (void)state;
    assert_near(loads_after_flush(0), 50, 1e-9);
    assert_near(loads_after_flush(KK_SERVICE_CACHE_SINGLE_FLIGHT), 1, 1e-9);
}

/* Under uniform reads, any policy hits as often as the share of keys that fit. */
static void a_limit_on_entries_sets_the_hit_share(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t request = operation_in(model, 0);
    STEP(model, request, .kind = KK_STEP_CACHE,
         .cache = CACHE(model, .keys = 1000, .max_entries = 600));
    TRAFFIC(model, .operation = request, .rate = 1);
    kk_service_sim *sim = start(model, CONFIG(.turns = 100000));
    for (int32_t entries = 600; entries > 0; entries -= 400) {
        double figure = 0;
        assert_ok(kk_service_sim_next_row(sim, 30000));
        assert_ok(kk_service_sim_figure(sim, KK_PERIOD_ROW, KK_PART_CACHE, 1, KK_FIGURE_HIT_SHARE,
                                        &figure));
        assert_near(figure, entries / 1000.0, 0.015);
        assert_near(figure_of(sim, KK_PART_CACHE, 1, KK_FIGURE_ENTRIES), entries, 0);
        assert_ok(kk_service_sim_schedule(
            sim, SIZED(kk_service_change, .kind = KK_SERVICE_SET_MAX_ENTRIES, .target = 1,
                       .time = summary_of(sim, KK_PART_SERVICE, 0).turn, .value = 200)));
    }
    kk_service_sim_destroy(sim);
}

static bool deadlocks_with(const kk_service_pool *connections, const kk_service_change *change) {
    kk_service *model = new_model();
    TRAFFIC(model, .kind = KK_TRAFFIC_CLOSED, .clients = 4,
            .operation = nest_connections(model, 4, connections));
    if (change != NULL) {
        kk_service_add_change(model, change);
    }
    kk_service_sim *sim = run_for(model, 100000);
    const bool found = is_deadlocked(sim);
    assert_int_equal((summary_of(sim, KK_PART_SERVICE, 0).flags & KK_STATS_CUT_SHORT) != 0, found);
    kk_service_sim_destroy(sim);
    return found;
}

static void a_wait_that_will_end_is_no_deadlock(void **state) {
    (void)state;
    const kk_service_pool *four = SIZED(kk_service_pool, .workers = 4);
    assert_true(deadlocks_with(four, NULL));
    assert_false(deadlocks_with(SIZED(kk_service_pool, .workers = 4, .max_wait = 1000000), NULL));
    assert_false(deadlocks_with(four, SIZED(kk_service_change, .kind = KK_SERVICE_SET_WORKERS,
                                            .target = 2, .time = 90000, .value = 5)));
}

static void two_pools_that_call_each_other_deadlock(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t a = POOL(model, .workers = 1), b = POOL(model, .workers = 1);
    const uint32_t in_a = waiting(model, a, fixed(10)), in_b = waiting(model, b, fixed(25));
    CALL(model, in_a, waiting(model, b, fixed(1)));
    CALL(model, in_b, waiting(model, a, fixed(1)));
    REPLAY(model, in_a, 0);
    REPLAY(model, in_b, 0);
    kk_service_sim *sim = run_for(model, 1000);
    assert_near(figure_of(sim, KK_PART_POOL, a, KK_FIGURE_DEADLOCKED), 1, 0);
    assert_near(figure_of(sim, KK_PART_POOL, b, KK_FIGURE_DEADLOCKED), 1, 0);
    assert_near(figure_of(sim, KK_PART_SERVICE, 0, KK_FIGURE_DEADLOCK_TURN), 25, 0);
    kk_service_sim_destroy(sim);
}

/* One traffic to one endpoint is measured by a short cut, which a second, idle traffic turns off.
 */
static void a_lone_traffic_is_measured_like_any_other(void **state) {
    (void)state;
    kk_pool_summary found[2];
    for (size_t idle = 0; idle < 2; idle++) {
        kk_service *model = new_model();
        const uint32_t request =
            waiting(model, POOL(model, .workers = 2, .max_wait = 30), exponential(20));
        TRAFFIC(model, .operation = request, .rate = 0.08,
                .options = OPTIONS(.timeout = fixed(50), .retries = 1));
        if (idle != 0) {
            TRAFFIC(model, .operation = request);
        }
        kk_service_sim *sim = start(model, CONFIG(.turns = 20000, .warmup_turns = 1500));
        while (kk_service_sim_next_row(sim, 999) == KAPASITE_OK) {
        }
        found[idle] = summary_of(sim, KK_PART_SERVICE, 0);
        kk_service_sim_destroy(sim);
    }
    assert_true(found[0].rejected != 0 && found[0].timed_out != 0);
    assert_memory_equal(&found[0], &found[1], sizeof found[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_shares_a_core_equally),
        cmocka_unit_test(steps_that_end_together_keep_their_order_through_a_crowd),
        cmocka_unit_test(a_second_core_speeds_up_work_under_way),
        cmocka_unit_test(a_rate_spaces_starts_after_its_burst),
        cmocka_unit_test(overlapping_slow_spells_multiply),
        cmocka_unit_test(added_replicas_take_their_turn_with_empty_caches),
        cmocka_unit_test(alternatives_pick_one_call_by_their_chances),
        cmocka_unit_test(time_goes_to_the_call_that_ends_a_group),
        cmocka_unit_test(an_abandoned_attempt_keeps_its_worker),
        cmocka_unit_test(single_flight_ends_a_stampede),
        cmocka_unit_test(a_limit_on_entries_sets_the_hit_share),
        cmocka_unit_test(a_wait_that_will_end_is_no_deadlock),
        cmocka_unit_test(two_pools_that_call_each_other_deadlock),
        cmocka_unit_test(a_lone_traffic_is_measured_like_any_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
