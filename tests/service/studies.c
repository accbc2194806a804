/* The studies, on services whose answers are known. */
#include "builders.h"

enum {
    WEB = 1,
    DB = 2
};

static const kk_service_config no_length = {.struct_size = sizeof no_length};
static const kk_study_options brief = {.struct_size = sizeof brief,
                                       .flags = KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP,
                                       .effort = 0.03};

/* A request works for `work`, and then makes a query of 1,000 turns. */
static kk_service *two_tiers(uint64_t web, uint64_t db, double work, const kk_call_options *call) {
    kk_service *model = new_model();
    const uint32_t request = working(model, POOL(model, .workers = web), fixed(work));
    CALL(model, request, waiting(model, POOL(model, .workers = db), exponential(1000)),
         .options = call);
    return model;
}

static kk_service *at_rate(kk_service *model, double rate) {
    TRAFFIC(model, .operation = 1, .rate = rate);
    return model;
}

/* Destroys the model. `out` may be NULL. */
static kk_service_findings conclude(kk_service *model, kk_service_report *report,
                                    kk_service_report **out) {
    kk_service_findings found;
    kk_service_destroy(model);
    assert_ok(kk_service_report_findings(report, &found, sizeof found));
    if (out != NULL) {
        *out = report;
    } else {
        kk_service_report_destroy(report);
    }
    return found;
}

static kk_service_findings replicate(kk_service *model, kk_service_report **out) {
    kk_service_report *report = NULL;
    assert_ok(kk_service_replicate(model, &no_length, &brief, &report));
    return conclude(model, report, out);
}

static kk_service_findings diagnose(kk_service *model, kk_service_report **out) {
    kk_service_report *report = NULL;
    assert_ok(kk_service_diagnose(model, &no_length, &brief, &report));
    return conclude(model, report, out);
}

/* For a mean latency. With no pools, it asks for the capacity. */
static kk_service_findings search(kk_service *model, double limit, size_t pools,
                                  kk_service_report **out) {
    const kk_service_goal *goal =
        SIZED(kk_service_goal, .target_count = 1, .target_size = sizeof(kk_service_target),
              .targets = SIZED(kk_service_target, .flags = KK_TARGET_MEAN, .limit = limit),
              .pools = (const uint32_t[]){WEB, DB}, .pool_count = pools);
    kk_service_report *report = NULL;
    assert_ok((pools != 0 ? kk_service_size : kk_service_capacity)(model, &no_length, goal, &brief,
                                                                   &report));
    return conclude(model, report, out);
}

static kk_service_pool_findings pool_in(const kk_service_report *report, uint32_t id) {
    kk_service_pool_findings pool;
    assert_ok(kk_service_report_pool(report, id, &pool, sizeof pool));
    return pool;
}

static kk_service_what_if what_if_in(const kk_service_report *report, uint32_t fix, uint32_t id) {
    kk_service_what_if what_if = {.fix = UINT32_MAX};
    for (uint64_t i = 0; what_if.fix != fix || what_if.id != id; i++) {
        require(kk_service_report_what_if(report, i, &what_if, sizeof what_if) == KAPASITE_OK);
    }
    return what_if;
}

static void assert_blames(kk_service_findings found, uint32_t cause, uint32_t pool) {
    assert_string_equal(kk_service_cause_name(found.cause), kk_service_cause_name(cause));
    assert_int_equal(found.bottleneck, pool);
}

static void arithmetic_sees_an_overload_too_slight_for_the_runs(void **state) {
    (void)state;
    const kk_service_findings found = replicate(at_rate(two_tiers(0, 4, 0, NULL), 0.004004), NULL);
    assert_int_equal(found.flags & KK_REPORT_STEADY, 0);
    assert_blames(found, KK_CAUSE_WORKERS, DB);
}

static void a_nearly_full_pool_is_steady_but_in_doubt(void **state) {
    (void)state;
    const kk_service_findings found = replicate(at_rate(two_tiers(0, 4, 0, NULL), 0.00398), NULL);
    assert_int_equal(found.flags, KK_REPORT_STEADY);
    assert_int_not_equal(found.doubts & KK_DOUBT_SHORT_RUN, 0);
}

static void loads_follow_from_calls_and_misses(void **state) {
    (void)state;
    kk_service *model = two_tiers(40, 8, 500, OPTIONS(.times = 3));
    STEP(model, 1, .kind = KK_STEP_CACHE, .operation = 2,
         .cache = CACHE(model, .keys = 100, .max_entries = 75));
    kk_service_report *report = NULL;
    assert_blames(replicate(at_rate(model, 0.001), &report), KK_CAUSE_NONE, 0);
    assert_near(pool_in(report, DB).load, 3.25 / 8, 0.003);
    assert_near(pool_in(report, WEB).offered_load, 3.75, 0.03);
    kk_service_report_destroy(report);
}

static void full_workers_that_wait_on_a_pool_are_not_the_cause(void **state) {
    (void)state;
    kk_service_report *report = NULL;
    assert_blames(diagnose(at_rate(two_tiers(20, 4, 100, NULL), 0.005), &report), KK_CAUSE_WORKERS,
                  DB);
    assert_true(estimates_of(report, KK_PART_POOL, WEB).worker_utilization.mean > 0.99);
    assert_int_equal(pool_in(report, WEB).blocked_on, DB);
    assert_near(pool_in(report, WEB).blocked_share, (20 - 4 - 0.4) / 20, 0.02);
    assert_near(what_if_in(report, KK_FIX_WORKERS, DB).gain, 0.25, 0.03);
    assert_near(what_if_in(report, KK_FIX_NO_LIMITS, WEB).gain, 0, 0.02);
    kk_service_report_destroy(report);
}

static void each_kind_of_limit_is_named(void **state) {
    (void)state;
    const kk_service_pool pools[] = {
        {.workers = 2}, {.cores = 2}, {.rate = 0.002}, {.contention = 0.5}};
    for (uint32_t i = 0; i < COUNT_OF(pools); i++) {
        kk_service *model = new_model();
        kk_service_pool pool = pools[i];
        pool.struct_size = sizeof pool;
        working(model, kk_service_add_pool(model, &pool), exponential(1000));
        const kk_service_findings found = diagnose(at_rate(model, 0.0025), NULL);
        assert_blames(found, KK_CAUSE_WORKERS + i, 1);
        assert_int_equal(found.flags & KK_REPORT_STEADY, 0);
    }
    assert_blames(diagnose(at_rate(two_tiers(20, 10, 100, NULL), 0.002), NULL), KK_CAUSE_NONE, 0);
    assert_blames(
        diagnose(at_rate(two_tiers(20, 10, 0, OPTIONS(.timeout = fixed(1000))), 0.002), NULL),
        KK_CAUSE_TIMEOUT, 0);
}

static kk_service *with_outage(const kk_call_options *call) {
    kk_service *model = at_rate(two_tiers(0, 10, 0, call), 0.006);
    CHANGE(model, .kind = KK_SERVICE_OUTAGE, .target = DB, .time = 200000, .until = 240000);
    return model;
}

static void retries_keep_a_service_down_and_a_budget_saves_it(void **state) {
    (void)state;
    kk_service_report *report = NULL;
    const kk_call_options *retrying = OPTIONS(.timeout = fixed(8000), .retries = 2);
    assert_blames(diagnose(with_outage(retrying), &report), KK_CAUSE_RETRIES, DB);
    assert_int_equal(what_if_in(report, KK_FIX_NONE, 0).flags & KK_REPORT_STEADY, 0);
    assert_int_equal(what_if_in(report, KK_FIX_RETRY_BUDGET, 0).flags,
                     KK_REPORT_STEADY | KK_REPORT_RECOMMENDED);
    kk_service_report_destroy(report);
}

static void a_study_needs_no_config(void **state) {
    (void)state;
    kk_service *model = with_outage(NULL);
    kk_service_report *report = NULL;
    assert_ok(kk_service_replicate(model, NULL, NULL, &report));
    kk_findings found;
    assert_ok(kk_service_report_measurement(report, &found, sizeof found));
    assert_int_equal(found.recovery, KK_RECOVERY_COMPLETE);
    kk_service_report_destroy(report);
    kk_service_destroy(model);
}

/* 240 requests pile up, and drain at 0.01 - 0.006 a turn. */
static void recovery_takes_as_long_as_the_backlog_drains(void **state) {
    (void)state;
    kk_service_report *report = NULL;
    assert_blames(replicate(with_outage(NULL), &report), KK_CAUSE_OUTAGE, DB);
    kk_findings found;
    assert_ok(kk_service_report_measurement(report, &found, sizeof found));
    assert_int_equal(found.recovery, KK_RECOVERY_COMPLETE);
    assert_near(found.recovery_turns.mean, 60000, 15000);
    kk_service_report_destroy(report);
}

/* The web's workers only pass requests on, so the lesser of the two pools is the M/M/c queue. */
static void sizing_leaves_no_pool_a_worker_to_spare(void **state) {
    (void)state;
    const double limit = 1000 + sqrt(erlang_wait(0.005, 1000, 6) * erlang_wait(0.005, 1000, 7));
    kk_service_report *report = NULL;
    const kk_service_findings found =
        search(at_rate(two_tiers(1, 1, 0, NULL), 0.005), limit, 2, &report);
    assert_int_equal(found.flags, KK_REPORT_STEADY | KK_REPORT_MEETS_GOAL);
    for (uint32_t id = WEB; id <= DB; id++) {
        assert_int_equal(pool_in(report, id).workers, 7);
        assert_int_equal(what_if_in(report, KK_FIX_WORKERS, id).misses, KK_MISS_TIME);
    }
    kk_service_target_findings target;
    assert_ok(kk_service_report_target(report, 0, &target, sizeof target));
    assert_near(target.achieved.mean, 1000 + erlang_wait(0.005, 1000, 7), 30);
    assert_near(target.without_limits.mean, 1000, 30);
    kk_service_report_destroy(report);
}

static void sizing_names_its_obstacle(void **state) {
    (void)state;
    assert_blames(search(at_rate(two_tiers(1, 4, 0, NULL), 0.005), 2000, 1, NULL), KK_CAUSE_WORKERS,
                  DB);
    assert_blames(search(at_rate(two_tiers(1, 1, 0, NULL), 0.005), 900, 2, NULL),
                  KK_CAUSE_SERVICE_TIME, 0);
}

static void capacity_is_where_erlang_crosses_the_target(void **state) {
    (void)state;
    const double limit = 1000 + erlang_wait(0.003, 1000, 4);
    const kk_service_findings found =
        search(at_rate(two_tiers(40, 4, 0, NULL), 0.001), limit, 0, NULL);
    assert_near(found.factor, 3, 0.09);
    assert_near(found.rate, 0.001 * found.factor, 1e-12);
    assert_blames(found, KK_CAUSE_WORKERS, DB);
}

static void a_deadlock_is_an_answer(void **state) {
    (void)state;
    kk_service *model = new_model();
    TRAFFIC(model, .operation = nest_connections(model, 3, SIZED(kk_service_pool, .workers = 3)),
            .rate = 0.005);
    const kk_service_findings found = diagnose(model, NULL);
    assert_blames(found, KK_CAUSE_DEADLOCK, 2);
    assert_int_equal(found.flags, KK_REPORT_DEADLOCK | KK_REPORT_CIRCULAR_WAIT);
    assert_int_equal(found.deadlocked_runs, 10);
}

/* The query calls a third pool, which calls back through an operation that has none. */
static bool waits_in_circle(uint32_t called_back, const kk_call_options *call, uint64_t max_wait) {
    kk_service *model = two_tiers(3, 3, 10, NULL);
    const uint32_t third =
        waiting(model, POOL(model, .workers = 3, .max_wait = max_wait), fixed(1));
    const uint32_t outside = operation_in(model, 0);
    CALL(model, 2, third);
    CALL(model, third, outside, .options = call);
    CALL(model, outside, waiting(model, called_back, fixed(1)));
    const kk_service_findings found = replicate(at_rate(model, 1e-8), NULL);
    assert_int_equal(found.deadlocked_runs, 0);
    return (found.flags & KK_REPORT_CIRCULAR_WAIT) != 0;
}

static void a_deadlock_too_rare_for_the_runs_is_still_noted(void **state) {
    (void)state;
    assert_true(waits_in_circle(WEB, NULL, 0));
    assert_true(waits_in_circle(3, NULL, 0));
    assert_true(waits_in_circle(DB, NULL, 50));
    assert_false(waits_in_circle(0, NULL, 0));
    assert_false(waits_in_circle(3, NULL, 50));
    assert_false(waits_in_circle(WEB, OPTIONS(.timeout = fixed(50)), 0));
}

/* With these terms 10 workers do the work of 4.26, and 100 that of 0.95. */
static kk_service *crowded_pool(void) {
    kk_service *model = new_model();
    working(model, POOL(model, .workers = 100, .contention = 0.05, .coherency = 0.01),
            exponential(1000));
    return at_rate(model, 0.0038);
}

static void a_pool_that_slows_in_a_crowd_needs_fewer_workers(void **state) {
    (void)state;
    kk_service_report *report = NULL;
    assert_blames(diagnose(crowded_pool(), &report), KK_CAUSE_SLOWDOWN, 1);
    const kk_service_what_if fewer = what_if_in(report, KK_FIX_WORKERS, 1);
    assert_near(fewer.value, 10, 0);
    assert_true(fewer.flags & KK_REPORT_STEADY);
    kk_service_report_destroy(report);

    /* Five do the work of 3.57, and six that of 3.87. */
    assert_true(search(crowded_pool(), 7000, 1, &report).flags & KK_REPORT_MEETS_GOAL);
    assert_in_range(pool_in(report, 1).workers, 7, 8);
    kk_service_report_destroy(report);
}

static void a_study_of_a_replay_lasts_as_long(void **state) {
    (void)state;
    kk_arrival arrivals[500] = {{0}};
    for (size_t i = 0; i < COUNT_OF(arrivals); i++) {
        arrivals[i].time = 100 * i;
    }
    kk_service *model = new_model();
    TRAFFIC(model, .kind = KK_TRAFFIC_REPLAYED, .arrivals = arrivals,
            .arrival_count = COUNT_OF(arrivals),
            .operation = waiting(model, POOL(model, .workers = 2), fixed(50)));
    assert_near(search(model, 51, 0, NULL).factor, 4, 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_sees_an_overload_too_slight_for_the_runs),
        cmocka_unit_test(a_nearly_full_pool_is_steady_but_in_doubt),
        cmocka_unit_test(loads_follow_from_calls_and_misses),
        cmocka_unit_test(full_workers_that_wait_on_a_pool_are_not_the_cause),
        cmocka_unit_test(each_kind_of_limit_is_named),
        cmocka_unit_test(retries_keep_a_service_down_and_a_budget_saves_it),
        cmocka_unit_test(a_study_needs_no_config),
        cmocka_unit_test(recovery_takes_as_long_as_the_backlog_drains),
        cmocka_unit_test(sizing_leaves_no_pool_a_worker_to_spare),
        cmocka_unit_test(sizing_names_its_obstacle),
        cmocka_unit_test(capacity_is_where_erlang_crosses_the_target),
        cmocka_unit_test(a_deadlock_is_an_answer),
        cmocka_unit_test(a_deadlock_too_rare_for_the_runs_is_still_noted),
        cmocka_unit_test(a_pool_that_slows_in_a_crowd_needs_fewer_workers),
        cmocka_unit_test(a_study_of_a_replay_lasts_as_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
