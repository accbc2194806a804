/* The judgement and the search, on an engine whose answers are known. */
#include "study/fake_engine.h"
#include "support/test.h"

static const uint64_t second = 1000;

typedef struct answer {
    kk_service_findings found;
    kk_service_target_findings target;
    kk_service_pool_findings pools[MOST_POOLS];
} answer;

static answer ask(fake *model, uint32_t question) {
    kk_service_report *report = NULL;
    answer given = {0};
    assert_ok(ask_fake(model, question, &report));
    assert_ok(kk_service_report_findings(report, &given.found, sizeof given.found));
    assert_ok(kk_service_report_target(report, 0, &given.target, sizeof given.target));
    for (uint32_t i = 0; i < model->pools; i++) {
        assert_ok(kk_service_report_pool(report, i + 1, &given.pools[i], sizeof *given.pools));
    }
    kk_service_report_destroy(report);
    return given;
}

static bool meets(const answer *given) {
    return (given->found.flags & KK_REPORT_MEETS_GOAL) != 0;
}

static uint64_t size_of(fake model) {
    const answer given = ask(&model, KK_QUESTION_SIZE);
    assert_true(meets(&given) == (given.pools->size != 0));
    return (uint64_t)given.pools->size;
}

static fate slow_below_need(const fake *model, moment now) {
    fate odds = {0};
    for (size_t i = 0; i < model->pools; i++) {
        odds.slow_share = now.workers[i] < model->need * now.traffic ? 0.1 : odds.slow_share;
    }
    return odds;
}

static void the_search_finds_a_step_however_far_from_its_guess(void **state) {
    (void)state;
    static const double needs[] = {1, 2, 7, 100, 5000, 1000000};
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        fake model = {slow_below_need, needs[i], .load = 0.01};
        const answer given = ask(&model, KK_QUESTION_SIZE);
        assert_true(given.pools->size == needs[i] && given.pools->leanest_possible == needs[i]);
        assert_true(given.target.achieved.mean == QUICK);
        assert_true((double)given.found.candidates <= 8 + 2 * log2((double)KK_MAX_COUNT));
        assert_false(given.found.doubts & KK_DOUBT_CLOSE_CALL);
    }
}

static void what_arithmetic_finds_overloaded_is_never_run(void **state) {
    (void)state;
    fake model = {slow_below_need, 0, .load = 40.5};
    assert_true(ask(&model, KK_QUESTION_SIZE).pools->size == 41);
    assert_true(model.fewest_workers_run == 41);
}

/* The share falls through the 1% that is allowed at `need`, by 0.1% of itself with each worker. */
static fate slowly_better(const fake *model, moment now) {
    return (fate){.slow_share = 0.01 * pow(0.999, now.workers[0] - model->need)};
}

static void a_close_call_gets_the_safe_side_and_a_range(void **state) {
    (void)state;
    fake model = {slowly_better, 300, .load = 1};
    const answer given = ask(&model, KK_QUESTION_SIZE);
    assert_true(meets(&given) && (given.found.doubts & KK_DOUBT_CLOSE_CALL));
    assert_true(given.pools->leanest_possible <= 300 && given.pools->size >= 300);

    model.options.effort = 16;
    const answer closer = ask(&model, KK_QUESTION_SIZE);
    assert_true(closer.pools->leanest_possible <= 300 && closer.pools->size >= 300);
    assert_true(closer.pools->size - closer.pools->leanest_possible <
                (given.pools->size - given.pools->leanest_possible) / 2);
}

static void a_judgement_works_only_as_long_as_it_is_unsure(void **state) {
    (void)state;
    fake clear = {slowly_better, 300, .workers = 3000, .load = 1};
    fake close = {slowly_better, 300, .workers = 300, .load = 1};
    const answer sure = ask(&clear, KK_QUESTION_MEASURE), unsure = ask(&close, KK_QUESTION_MEASURE);
    assert_true(meets(&sure));
    assert_true(!meets(&unsure) && (unsure.found.flags & KK_REPORT_UNSURE));
    assert_true(close.requests > 4 * clear.requests);
}

/* Each worker halves the failures, which are 0.64% with `need` of them. */
static fate fails_less(const fake *model, moment now) {
    return (fate){.failed_share = fmin(0.0064 * pow(0.5, now.workers[0] - model->need), 1)};
}

static void a_failure_is_slow_unless_it_is_set_apart(void **state) {
    (void)state;
    fake model = {fails_less, 10, .load = 1};
    assert_int_equal(size_of(model), 10);
    model.target.quantile = 0.997;
    assert_int_equal(size_of(model), 12);
    model.target.flags = KK_TARGET_FAILED_SHARE;
    model.target.max_failed_share = 0.04;
    assert_int_equal(size_of(model), 8);
}

static fate slow_in_incident(const fake *model, moment now) {
    return (fate){.slow_share = now.is_in_incident && now.workers[0] < model->need ? 0.5 : 0};
}

/* Half of 12 s is 2% of a window of 5 minutes, and half of 3 s is 0.5%. */
static void an_incident_counts_the_same_whenever_it_comes(void **state) {
    (void)state;
    static const uint64_t starts[] = {10, 294, 3600, 86400};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        fake model = {slow_in_incident, 20, .workers = 5, .load = 0.01,
                      .incident_at = starts[i] * second};
        model.incident_until = model.incident_at + 3 * second;
        assert_int_equal(size_of(model), 1);
        model.incident_until = model.incident_at + 12 * second;
        assert_int_equal(size_of(model), 20);

        const answer given = ask(&model, KK_QUESTION_MEASURE);
        assert_false(meets(&given));
        assert_true(given.target.window_from <= model.incident_at &&
                    given.target.window_to >= model.incident_until);
        assert_true(given.target.window_to - given.target.window_from < 330 * second);
    }
}

static void quiet_hours_are_sampled(void **state) {
    (void)state;
    const uint64_t week = second * 7 * 86400;
    fake model = {slow_in_incident,    20,
                  .workers = 5,        .load = 0.01,
                  .incident_at = week, .incident_until = week + 60 * second};
    ask(&model, KK_QUESTION_MEASURE);
    assert_true(model.requests < week / GAP / 10);
}

static fate always_slow(const fake *model, moment now) {
    (void)now;
    return (fate){.slow_share = model->need};
}

static fate always_failing(const fake *model, moment now) {
    (void)now;
    return (fate){.failed_share = model->need};
}

static void assert_obstacle(fake model, uint32_t cause) {
    const answer given = ask(&model, KK_QUESTION_SIZE);
    assert_false(meets(&given));
    assert_int_equal(given.found.cause, cause);
}

static void a_target_out_of_reach_names_what_is_in_the_way(void **state) {
    (void)state;
    assert_obstacle((fake){always_slow, 0.1, .load = 1}, KK_CAUSE_SERVICE_TIME);
    assert_obstacle((fake){always_failing, 0.1, .load = 1}, KK_CAUSE_TIMEOUT);
    assert_obstacle((fake){slow_below_need, 50, .load = 1, .most_workers = 49},
                    KK_CAUSE_MAX_WORKERS);
}

static fate deadlocks_below_need(const fake *model, moment now) {
    return (fate){.is_deadlocked = now.workers[0] < model->need};
}

static void a_deadlock_is_a_miss_however_good_its_times(void **state) {
    (void)state;
    assert_int_equal(size_of((fake){deadlocks_below_need, 33, .load = 1}), 33);
}

static void capacity_stops_just_short_of_a_step(void **state) {
    (void)state;
    static const double factors[] = {0.2, 1, 2.5, 40};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        fake model = {slow_below_need, 100 / factors[i], .workers = 100, .load = 10 / factors[i]};
        const answer given = ask(&model, KK_QUESTION_CAPACITY);
        assert_true(given.found.factor <= factors[i] && given.found.factor > 0.99 * factors[i]);
        assert_int_equal(given.found.cause, KK_CAUSE_WORKERS);
    }
}

static void ten_times_the_pools_take_no_more_runs(void **state) {
    (void)state;
    fake few = {slow_below_need, 12, .pools = 10, .load = 4}, many = few;
    many.pools = 100;
    ask(&few, KK_QUESTION_SIZE);
    const answer given = ask(&many, KK_QUESTION_SIZE);
    for (size_t i = 0; i < many.pools; i++) {
        assert_in_range((uint64_t)given.pools[i].size, 12, 13);
    }
    assert_true(many.runs <= 2 * few.runs);
}

static void backwards(void *context, kk_task_fn task, void *batch, uint64_t count) {
    (void)context;
    while (count-- > 0) {
        task(batch, count);
    }
}

static void the_order_of_the_runs_changes_nothing(void **state) {
    (void)state;
    fake model = {slowly_better, 300, .load = 1}, reversed = model;
    reversed.options.spread = backwards;
    assert_int_equal(size_of(model), size_of(reversed));
}

static fate no_memory_below_need(const fake *model, moment now) {
    return (fate){.is_out_of_memory = now.workers[0] < model->need};
}

static void a_run_that_fails_ends_the_study(void **state) {
    (void)state;
    fake model = {no_memory_below_need, 50, .workers = 10, .load = 1};
    static const uint32_t questions[] = {KK_QUESTION_MEASURE, KK_QUESTION_SIZE,
                                         KK_QUESTION_CAPACITY};
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        kk_service_report *report = NULL;
        assert_int_equal(ask_fake(&model, questions[i], &report), KAPASITE_ERR_NO_MEMORY);
        assert_null(report);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_search_finds_a_step_however_far_from_its_guess),
        cmocka_unit_test(what_arithmetic_finds_overloaded_is_never_run),
        cmocka_unit_test(a_close_call_gets_the_safe_side_and_a_range),
        cmocka_unit_test(a_judgement_works_only_as_long_as_it_is_unsure),
        cmocka_unit_test(a_failure_is_slow_unless_it_is_set_apart),
        cmocka_unit_test(an_incident_counts_the_same_whenever_it_comes),
        cmocka_unit_test(quiet_hours_are_sampled),
        cmocka_unit_test(a_target_out_of_reach_names_what_is_in_the_way),
        cmocka_unit_test(a_deadlock_is_a_miss_however_good_its_times),
        cmocka_unit_test(capacity_stops_just_short_of_a_step),
        cmocka_unit_test(ten_times_the_pools_take_no_more_runs),
        cmocka_unit_test(the_order_of_the_runs_changes_nothing),
        cmocka_unit_test(a_run_that_fails_ends_the_study),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
