/* Recorded runs and shares of work, against times worked out by hand. */
#include "builders.h"
#include "support/counting_allocator.h"

enum {
    FIRST = KK_RECORDED_FIRST,
    AFTER = KK_RECORDED_AFTER,
    BRANCH = KK_RECORDED_BRANCH,
    NEXT = KK_RECORDED_NEXT,
    PAGE = 1,
    PRICE = 2
};

/* Run 1 works for 10, and then makes calls of 100 and 20 beside one of 30: 130 in all. Run 2 works
 * for 30 and makes one call of 50: 80 in all. */
static const kk_recorded_step page_runs[] = {{1, FIRST, 10}, {2, AFTER, 1},  {2, NEXT, 2},
                                             {2, BRANCH, 3}, {1, FIRST, 30}, {2, AFTER, 4}};
static const kk_recorded_step price_runs[] = {
    {1, FIRST, 100}, {1, FIRST, 20}, {1, FIRST, 30}, {1, FIRST, 50}};

static void record_page(kk_service *model, const kk_service_pool *web, uint64_t price_workers) {
    working(model, kk_service_add_pool(model, web), fixed(20));
    waiting(model, POOL(model, .workers = price_workers), fixed(50));
    CALL(model, PAGE, PRICE, .options = OPTIONS(.times = 2));
    kk_service_set_recording(model, PAGE, page_runs, COUNT_OF(page_runs));
    kk_service_set_recording(model, PRICE, price_runs, COUNT_OF(price_runs));
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .rate = 1e-3, .operation = PAGE);
}

static kk_service *recorded_page(uint64_t price_workers) {
    kk_service *model = new_model();
    record_page(model, SIZED(kk_service_pool, .workers = 0), price_workers);
    return model;
}

static void assert_latencies(kk_service *model, double least, double most) {
    kk_service_sim *sim = run_for(model, 200000);
    double quantile = 0;
    for (int is_most = 0; is_most < 2; is_most++) {
        assert_ok(kk_service_sim_quantile(sim, KK_PERIOD_RUN, KK_PART_SERVICE, 0,
                                          KK_MEASURE_LATENCY, is_most, &quantile));
        assert_near(quantile, is_most ? most : least, 0);
    }
    double in_parts = 0;
    kk_time_part part;
    for (uint64_t i = 0; kk_service_sim_time_part(sim, PAGE, i, &part, sizeof part) == KAPASITE_OK;
         i++) {
        in_parts += part.queued + part.served;
    }
    assert_near(in_parts, summary_of(sim, KK_PART_SERVICE, 0).latency_mean, 1e-6);
    kk_service_sim_destroy(sim);
}

static void a_run_keeps_its_own_calls_and_times(void **state) {
    (void)state;
    kk_service *model = recorded_page(0);
    kk_service *copy = NULL;
    assert_ok(kk_service_copy(model, &copy));
    kk_service_destroy(model);
    assert_latencies(copy, 80, 130);
}

/* With one worker, the three calls of run 1 follow one another. */
static void pools_act_on_recorded_calls(void **state) {
    (void)state;
    assert_latencies(recorded_page(1), 80, 160);
}

/* A page works for 10 or 30, and its lookup, which always misses, for 1 or 3 and then 100 or 300.
 * The second page looks up twice, in one branch. */
static void a_miss_follows_the_run_of_its_lookup(void **state) {
    (void)state;
    static const kk_recorded_step pages[] = {
        {1, FIRST, 10}, {2, AFTER, 1}, {1, FIRST, 30}, {2, AFTER, 2}, {2, NEXT, 2}};
    static const kk_recorded_step lookups[] = {{1, FIRST, 1}, {1, FIRST, 3}};
    static const kk_recorded_step misses[] = {{1, FIRST, 100}, {1, FIRST, 300}};
    kk_service *model = new_model();
    const uint32_t page = waiting(model, 0, fixed(20));
    const uint32_t lookup = waiting(model, 0, fixed(2));
    const uint32_t miss = waiting(model, 0, fixed(200));
    const uint32_t cache =
        kk_service_add_cache(model, SIZED(kk_service_cache, .keys = 1000000, .ttl = 1));
    CALL(model, page, lookup, .options = OPTIONS(.times = 1.5));
    kk_service_add_step(
        model, lookup,
        SIZED(kk_service_step, .kind = KK_STEP_CACHE, .cache = cache, .operation = miss));
    assert_ok(kk_service_set_recording(model, page, pages, COUNT_OF(pages)));
    assert_ok(kk_service_set_recording(model, lookup, lookups, COUNT_OF(lookups)));
    assert_ok(kk_service_set_recording(model, miss, misses, COUNT_OF(misses)));
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .rate = 1e-3, .operation = page);
    kk_service_sim *sim = run_for(model, 200000);
    for (int is_slow = 0; is_slow < 2; is_slow++) {
        double quantile = 0;
        assert_ok(kk_service_sim_quantile(sim, KK_PERIOD_RUN, KK_PART_SERVICE, 0,
                                          KK_MEASURE_LATENCY, is_slow ? 0.65 : 0.35, &quantile));
        assert_near(quantile, is_slow ? 636 : 111, 5);
    }
    kk_service_sim_destroy(sim);
}

static void the_steps_decide_the_averages(void **state) {
    (void)state;
    kk_service *model = recorded_page(0);
    assert_ok(kk_service_set(model, KK_PART_STEP, 2, "wait", 25));
    assert_latencies(model, 30 + 25, 10 + 60);

    model = recorded_page(0);
    assert_ok(kk_service_set(model, KK_PART_STEP, 3, "times", 4));
    assert_latencies(model, 30 + 100, 10 + 240);

    model = recorded_page(0);
    assert_ok(kk_service_set(model, KK_PART_STEP, 3, "chance", 0));
    STEP(model, PAGE, .kind = KK_STEP_WAIT, .duration = fixed(5));
    assert_latencies(model, 15, 35);

    model = recorded_page(0);
    const kk_duration only_seven = {.shape = KK_DURATION_UNIFORM, .low = 7, .high = 7};
    assert_ok(kk_service_set_duration(model, KK_PART_STEP, 2, "wait", &only_seven));
    assert_latencies(model, 10 + 14, 30 + 7);

    model = recorded_page(0);
    assert_ok(kk_service_set_recording(model, PAGE, NULL, 0));
    assert_ok(kk_service_set_recording(model, PRICE, NULL, 0));
    assert_null(kk_service_recording(model, PAGE, NULL));
    assert_latencies(model, 120, 120);
}

/* The call of 100 times out at 60, and the rest of its branch is not made. */
static void a_timeout_ends_a_recorded_run(void **state) {
    (void)state;
    kk_service *model = recorded_page(0);
    assert_ok(kk_service_set(model, KK_PART_STEP, 3, "timeout", 60));
    kk_service_sim *sim = run_for(model, 2900);
    const kk_pool_summary all = summary_of(sim, KK_PART_SERVICE, 0);
    assert_true(all.succeeded >= 1 && all.failed >= 1);
    assert_near(all.latency_mean, 80, 0);
    assert_int_equal(summary_of(sim, KK_PART_OPERATION, PRICE).requests,
                     all.succeeded + 2 * all.failed);
    kk_service_sim_destroy(sim);
}

static void every_run_is_drawn_before_any_is_repeated(void **state) {
    (void)state;
    kk_recorded_step runs[100];
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        runs[i] = (kk_recorded_step){1, FIRST, 2 * (double)i};
    }
    kk_service *model = new_model();
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .rate = 1e-3,
            .operation = waiting(model, 0, fixed(99)));
    assert_ok(kk_service_set_recording(model, 1, runs, COUNT_OF(runs)));
    kk_service_sim *sim = start(model, CONFIG(.turns = 200000));
    double sum = 0;
    for (uint64_t done = 0; done < COUNT_OF(runs);) {
        assert_ok(kk_service_sim_next_row(sim, 100));
        const kk_pool_summary row = summary_over(sim, KK_PERIOD_ROW, KK_PART_SERVICE, 0);
        done += row.succeeded;
        sum += row.latency_mean;
    }
    assert_near(sum, 9900, 0);
    kk_service_sim_destroy(sim);
}

static void bad_recordings_change_nothing(void **state) {
    (void)state;
    static const kk_recorded_step bad[][2] = {
        {{1, AFTER, 1}, {1, FIRST, 1}},  {{1, FIRST, 1}, {3, AFTER, 1}},
        {{1, FIRST, 1}, {0, AFTER, 1}},  {{1, FIRST, 1}, {2, BRANCH, 1}},
        {{2, FIRST, 1}, {1, NEXT, 1}},   {{1, FIRST, -1}, {2, AFTER, 1}},
        {{1, FIRST, 1}, {2, AFTER, .5}}, {{1, FIRST, 1}, {2, NEXT + 1, 1}}};
    kk_service *model = recorded_page(0);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(kk_service_set_recording(model, PAGE, bad[i], 2), KAPASITE_ERR_INVALID);
    }
    assert_int_equal(kk_service_set_recording(model, 3, page_runs, 1), KAPASITE_ERR_INVALID);
    assert_latencies(model, 80, 130);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    counting_allocator counter;
    kapasite_status status = KAPASITE_ERR_NO_MEMORY;
    for (uint64_t call = 1; status != KAPASITE_OK; call++) {
        counting_allocator_start(&counter);
        counter.fail_call = call;
        kk_service *model = NULL;
        kk_service_sim *sim = NULL;
        kk_service_create(&counter.hooks, &model);
        record_page(model, SIZED(kk_service_pool, .workers = 0), 1);
        status = kk_service_sim_create(model, CONFIG(.turns = 5000), &sim);
        status = status == KAPASITE_OK ? kk_service_sim_run(sim) : status;
        assert_true((status == KAPASITE_OK) == (counter.calls < call));
        kk_service_sim_destroy(sim);
        kk_service_destroy(model);
        assert_int_equal(counter.bytes, 0);
    }
}

/* Eight steps of 100 start together on one core. A quarter of each is work, so the work ends at
 * 200, and the rest 75 later. */
static void only_the_work_share_needs_a_core(void **state) {
    (void)state;
    static const kk_arrival together[8];
    for (uint32_t variant = 0; variant < 4; variant++) {
        kk_service *model = new_model();
        const uint32_t pool =
            POOL(model, .flags = KK_SERVICE_POOL_WORK_SHARE, .work_share = 0.25, .cores = 1);
        const uint32_t id = (variant % 2 == 0 ? working : waiting)(model, pool, fixed(100));
        assert_ok(
            kk_service_set_recording(model, id, &(kk_recorded_step){1, FIRST, 7}, variant / 2));
        TRAFFIC(model, .kind = KK_TRAFFIC_REPLAYED, .operation = id, .arrivals = together,
                .arrival_count = COUNT_OF(together));
        assert_latencies(model, 275, 275);
    }
}

static void an_event_loop_is_held_for_recorded_work_alone(void **state) {
    (void)state;
    kk_service *model = new_model();
    record_page(model,
                SIZED(kk_service_pool, .workers = 1, .work_share = 0.5,
                      .flags = KK_SERVICE_POOL_NONBLOCKING | KK_SERVICE_POOL_WORK_SHARE),
                0);
    kk_service_sim *sim = run_for(model, 4000000);
    assert_near(figure_of(sim, KK_PART_POOL, 1, KK_FIGURE_BUSY_WORKERS), 0.01, 0.0005);
    kk_service_sim_destroy(sim);
}

static void cores_need_a_known_share_of_work(void **state) {
    (void)state;
    kk_service *model = recorded_page(0);
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "work-share", 0));
    assert_null(kk_service_check(model, NULL, 0));
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "cores", 1));
    assert_memory_equal(kk_service_check(model, NULL, 0), "work_share:", 11);
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "work-share", 0.3));
    assert_latencies(model, 80, 130);
}

/* Two replicas can take a request every 60 turns, if they get them strictly in turn. */
static void probes_neither_grow_nor_take_a_turn(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t pool = POOL(model, .workers = 1, .replicas = 2);
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .rate = 1.0 / 120,
            .operation = waiting(model, pool, fixed(100)));
    TRAFFIC(model, .flags = KK_SERVICE_TRAFFIC_PROBE, .rate = 0.01,
            .operation = waiting(model, pool, fixed(0)));
    assert_ok(kk_service_scale_traffic(model, 0, 2));
    kk_service_sim *sim = run_for(model, 600000);
    assert_near(summary_of(sim, KK_PART_TRAFFIC, 1).requests, 10000, 1);
    assert_near(summary_of(sim, KK_PART_TRAFFIC, 1).latency_max, 100, 0);
    assert_near(summary_of(sim, KK_PART_TRAFFIC, 2).requests, 6000, 300);
    kk_service_sim_destroy(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_keeps_its_own_calls_and_times),
        cmocka_unit_test(pools_act_on_recorded_calls),
        cmocka_unit_test(a_miss_follows_the_run_of_its_lookup),
        cmocka_unit_test(the_steps_decide_the_averages),
        cmocka_unit_test(a_timeout_ends_a_recorded_run),
        cmocka_unit_test(every_run_is_drawn_before_any_is_repeated),
        cmocka_unit_test(bad_recordings_change_nothing),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(only_the_work_share_needs_a_core),
        cmocka_unit_test(an_event_loop_is_held_for_recorded_work_alone),
        cmocka_unit_test(cores_need_a_known_share_of_work),
        cmocka_unit_test(probes_neither_grow_nor_take_a_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
