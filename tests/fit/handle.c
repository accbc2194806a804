/* A fit through its handle: worked examples, bad calls, and memory. */
#include "support/counting_allocator.h"

#include <math.h>

#define assert_near(value, expected) assert_true(fabs((value) - (expected)) < 1e-9)

static kk_text text_of(const char *string) {
    return (kk_text){string, strlen(string)};
}

static kapasite_status add_request(kk_fit *fit, double start, double duration, const char *route) {
    const kk_fit_request request = {.struct_size = sizeof request,
                                    .start = start,
                                    .duration = duration,
                                    .route = text_of(route)};
    return kk_fit_add_request(fit, &request);
}

/* A request of 1 s, which makes a call, and every other time two more in parallel. */
static kapasite_status add_trace(kk_fit *fit, uint64_t trace) {
    static const double starts[] = {0, 0.2, 0.5, 0.5};
    kapasite_status status = KAPASITE_OK;
    for (uint64_t at = trace % 2 == 0 ? 4 : 2; status == KAPASITE_OK && at-- > 0;) {
        const kk_fit_span span = {.struct_size = sizeof span,
                                  .kind = at > 0 ? KK_SPAN_CLIENT : KK_SPAN_SERVER,
                                  .trace = trace,
                                  .id = at + 1,
                                  .parent = at > 0,
                                  .start = 2 * (double)trace + starts[at],
                                  .duration = at > 0 ? 0.1 : 1,
                                  .service = text_of("web"),
                                  .name = text_of(at > 1   ? "get"
                                                  : at > 0 ? "select"
                                                           : "GET /a/1"),
                                  .peer = text_of(at > 1   ? "cache"
                                                  : at > 0 ? "db"
                                                           : "")};
        status = kk_fit_add_span(fit, &span);
    }
    return status;
}

static kk_fit *new_fit(const kapasite_allocator *allocator) {
    const kk_fit_config config = {.struct_size = sizeof config, .allocator = allocator};
    kk_fit *fit = NULL;
    kk_fit_create(&config, &fit);
    return fit;
}

/* Two workers start these at 0, 1, 3 and 4, so they take 4, 2, 3 and 1. */
static void the_wait_for_a_worker_is_taken_out(void **state) {
    static const double arrival_and_end[][2] = {{1, 3}, {0, 4}, {2.5, 5}, {2, 6}};
    (void)state;
    kk_fit *fit = new_fit(NULL);
    assert_ok(kk_fit_set_workers(fit, NULL, 2));
    for (size_t i = 0; i < COUNT_OF(arrival_and_end); i++) {
        const double *times = arrival_and_end[i];
        assert_ok(add_request(fit, times[0], times[1] - times[0], "GET /a"));
    }
    kk_fit_summary summary;
    kk_fit_pool pool;
    kk_fit_step step;
    assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
    assert_ok(kk_fit_get_pool(fit, 1, &pool, sizeof pool));
    assert_ok(kk_fit_get_step(fit, 1, 1, &step, sizeof step));
    assert_near(summary.rate, 3 / 2.5);
    assert_near(pool.mean_wait, (1 + 1.5) / 4);
    assert_near(pool.busy_workers, summary.rate * 2.5);
    require(step.time.sample_count == 4);
    for (size_t i = 0; i < 4; i++) {
        assert_near(step.time.samples[i], (double)i + 1);
    }
    kk_fit_destroy(fit);
}

static void spans_give_steps_and_roots(void **state) {
    (void)state;
    kk_fit *fit = new_fit(NULL);
    for (uint64_t trace = 0; trace < 20; trace++) {
        assert_ok(add_trace(fit, trace));
    }
    uint64_t cursor = 0;
    size_t roots = 0;
    for (kk_fit_request root; kk_fit_next_root(fit, &cursor, &root, sizeof root) == KAPASITE_OK;) {
        assert_near(root.start, 2 * (double)roots++);
        assert_string_equal(root.route.data, "GET /a/{id}");
    }
    assert_int_equal(roots, 20);

    kk_fit_summary summary;
    kk_fit_step steps[4];
    assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
    assert_int_equal(summary.pools, 3);
    const uint32_t kinds[] = {KK_FIT_STEP_OWN_TIME, KK_FIT_STEP_CALL, KK_FIT_STEP_CALL,
                              KK_FIT_STEP_PARALLEL};
    for (uint32_t i = 0; i < COUNT_OF(steps); i++) {
        assert_ok(kk_fit_get_step(fit, 1, i + 1, &steps[i], sizeof steps[i]));
        assert_int_equal(steps[i].kind, kinds[i]);
    }
    assert_near(steps[0].mean, (0.8 + 0.9) / 2);
    assert_near(steps[1].chance, 1);
    assert_near(steps[2].chance, 0.5);
    assert_near(steps[3].chance, 0.5);
    kk_fit_destroy(fit);
}

static void a_log_beside_the_spans_gives_the_overhead(void **state) {
    (void)state;
    for (int is_same_run = 0; is_same_run < 2; is_same_run++) {
        kk_fit *fit = new_fit(NULL);
        for (uint64_t trace = 0; trace < 20; trace++) {
            assert_ok(add_trace(fit, trace));
            assert_ok(add_request(fit, 2 * (double)trace, is_same_run ? 1.003 : 1.9, "/a/5"));
        }
        kk_fit_summary summary;
        assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
        assert_near(summary.overhead, is_same_run ? 0.003 : 0);
        assert_int_equal(summary.flags & KK_FIT_SUMMARY_LOG_DIFFERS,
                         is_same_run ? 0 : KK_FIT_SUMMARY_LOG_DIFFERS);
        kk_fit_destroy(fit);
    }
}

/* Every request takes 1 s, so with one worker the second of a pair, 0.5 s later, takes 1.5 s. */
static void a_fitted_model_is_checked_against_requests(void **state) {
    (void)state;
    kk_fit *fit = new_fit(NULL);
    for (uint64_t trace = 0; trace < 200; trace++) {
        assert_ok(add_trace(fit, trace));
    }
    kk_fit_summary summary;
    kk_service *model = NULL;
    kk_comparison found;
    assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
    assert_int_equal(summary.flags, KK_FIT_SUMMARY_RECORDED | KK_FIT_SUMMARY_REPRODUCED);
    assert_ok(kk_fit_get_self_check(fit, 1, &found, sizeof found));
    assert_true(fabs(found.predicted[KK_STATISTIC_P99].mean - 1) < 0.001);
    assert_ok(kk_fit_make_service(fit, &model));
    kk_fit_destroy(fit);

    const uint32_t web = kk_service_find(model, KK_PART_POOL, "web", 3);
    for (int workers = 1; workers <= 2; workers++) {
        kk_check *check = NULL;
        assert_ok(kk_service_set(model, KK_PART_POOL, web, "workers", workers));
        assert_ok(kk_check_create(model, &check));
        kk_fit_request request = {.struct_size = sizeof request, .route = text_of("/a/7")};
        for (int at = 0; at < 200; at++) {
            request.start = 5 * (at - at % 2) + 0.5 * (at % 2);
            request.duration = 1;
            assert_ok(kk_check_add(check, &request));
        }
        request.route = text_of("/other");
        assert_int_equal(kk_check_add(check, &request), KAPASITE_NOT_FOUND);
        kk_check_summary checked;
        assert_int_equal(kk_check_get(check, 0, &found, sizeof found), KAPASITE_ERR_INVALID);
        assert_ok(kk_check_run(check, NULL, NULL, &checked, sizeof checked));
        assert_int_equal(checked.unmatched, 1);
        assert_int_equal(checked.cause, workers == 1 ? KK_CHECK_MODEL_WAITS : KK_CHECK_CHANCE);
        assert_true(fabs(checked.error - (workers == 1 ? 0.5 : 0)) < 0.01);
        assert_ok(kk_check_get(check, 1, &found, sizeof found));
        assert_true(fabs(found.error[KK_STATISTIC_MEAN] - (workers == 1 ? 0.25 : 0)) < 0.001);
        assert_int_equal(kk_check_add(check, &request), KAPASITE_ERR_INVALID);
        kk_check_destroy(check);
    }
    kk_service_destroy(model);
}

static void one_request_leaves_two_doubts(void **state) {
    (void)state;
    kk_fit *fit = new_fit(NULL);
    kk_fit_summary summary;
    kk_fit_doubt doubt;
    assert_ok(add_request(fit, 0, 1, ""));
    assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
    assert_ok(kk_fit_get_doubt(fit, 0, &doubt, sizeof doubt));
    assert_int_equal(doubt.kind, KK_FIT_DOUBT_FEW_REQUESTS);
    assert_near(doubt.value, 1);
    assert_ok(kk_fit_get_doubt(fit, 1, &doubt, sizeof doubt));
    assert_int_equal(doubt.kind, KK_FIT_DOUBT_NO_RATE);
    assert_int_equal(kk_fit_get_doubt(fit, 2, &doubt, sizeof doubt), KAPASITE_DONE);
    kk_fit_destroy(fit);
}

static void bad_calls_are_refused(void **state) {
    (void)state;
    kk_fit *fit = NULL;
    const kk_fit_config backwards = {.struct_size = sizeof backwards, .from = 2, .until = 1};
    assert_int_equal(kk_fit_create(&backwards, &fit), KAPASITE_ERR_INVALID);
    assert_memory_equal(kk_fit_config_check(&backwards), "until:", 6);
    assert_null(kk_fit_config_check(NULL));
    assert_ok(kk_fit_create(NULL, &fit));
    kk_fit_summary summary;
    kk_fit_pool pool;
    const kk_fit_request from_the_future = {.struct_size = sizeof from_the_future, .flags = 1024};
    assert_int_equal(kk_fit_add_request(fit, &from_the_future), KAPASITE_ERR_UNSUPPORTED);
    assert_int_equal(kk_fit_add_request(fit, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(kk_fit_add_span(NULL, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(add_request(fit, (double)NAN, 1, ""), KAPASITE_ERR_INVALID);
    assert_int_equal(add_request(fit, 0, -1, ""), KAPASITE_ERR_INVALID);
    assert_int_equal(kk_fit_set_workers(fit, NULL, 0), KAPASITE_ERR_INVALID);
    assert_ok(add_request(fit, 0, 1, ""));
    assert_int_equal(kk_fit_set_workers(fit, NULL, 1), KAPASITE_ERR_INVALID);
    assert_int_equal(kk_fit_get_pool(fit, 1, &pool, sizeof pool), KAPASITE_ERR_INVALID);
    assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
    assert_int_equal(summary.requests, 1);
    assert_int_equal(add_request(fit, 0, 1, ""), KAPASITE_ERR_INVALID);
    assert_int_equal(kk_fit_get_pool(fit, 0, &pool, sizeof pool), KAPASITE_ERR_INVALID);
    assert_int_equal(kk_fit_get_pool(fit, 2, &pool, sizeof pool), KAPASITE_ERR_INVALID);
    kk_fit_destroy(fit);
    kk_fit_destroy(NULL);
}

static kapasite_status fit_something(const kapasite_allocator *allocator, bool has_spans) {
    kk_fit *fit = new_fit(allocator);
    if (fit == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    kk_fit_set_workers(fit, NULL, 2);
    kk_fit_set_workers(fit, "db", 1);
    for (uint64_t at = 0; at < 30; at++) {
        const char route[] = {'/', (char)('a' + at / 2), '/', '1', 0};
        add_request(fit, 2 * (double)at, 1 + (double)(at % 3) / 10, has_spans ? "/a/1" : route);
        if (has_spans) {
            add_trace(fit, at);
        }
    }
    kk_fit_summary summary;
    kk_service *model = NULL;
    kapasite_status status = kk_fit_finish(fit, &summary, sizeof summary);
    if (status == KAPASITE_OK) {
        status = kk_fit_make_service(fit, &model);
    }
    kk_fit_destroy(fit);
    kk_service_destroy(model);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (int has_spans = 0; has_spans < 2; has_spans++) {
        counting_allocator counter;
        counting_allocator_start(&counter);
        assert_ok(fit_something(&counter.hooks, has_spans));
        for (uint64_t call = counter.calls; call > 0; call--) {
            counting_allocator_start(&counter);
            counter.fail_call = call;
            assert_int_equal(fit_something(&counter.hooks, has_spans), KAPASITE_ERR_NO_MEMORY);
            assert_int_equal(counter.bytes, 0);
        }
    }
}

static kapasite_status check_something(const kk_service *model) {
    kk_check *check = NULL;
    const kk_fit_request request = {
        .struct_size = sizeof request, .duration = 9, .route = text_of("/a/1")};
    const kk_study_options options = {.struct_size = sizeof options, .runs = 2};
    kk_check_summary summary;
    kapasite_status status = kk_check_create(model, &check);
    if (status == KAPASITE_OK) {
        kk_check_add(check, &request);
        status = kk_check_run(check, NULL, &options, &summary, sizeof summary);
    }
    kk_check_destroy(check);
    return status;
}

/* Its router can do without memory for the routes that it has seen. */
static void any_allocation_of_a_check_may_fail(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    kk_fit *fit = new_fit(&counter.hooks);
    kk_fit_summary summary;
    kk_service *model = NULL;
    assert_ok(add_trace(fit, 0));
    assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
    assert_ok(kk_fit_make_service(fit, &model));
    kk_fit_destroy(fit);
    const uint64_t bytes = counter.bytes;
    for (uint64_t call = 1; counter.calls >= counter.fail_call; call++) {
        counter.fail_call = counter.calls + call;
        const kapasite_status status = check_something(model);
        assert_true(status == KAPASITE_OK || status == KAPASITE_ERR_NO_MEMORY);
        assert_int_equal(counter.bytes, bytes);
    }
    kk_service_destroy(model);
}

static void memory_does_not_grow_with_a_log(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    kk_fit *fit = new_fit(&counter.hooks);
    uint64_t seed = 1;
    uint64_t first_peak = 0;
    for (size_t line = 1; line <= (size_t)4 * KK_FIT_REORDER_DEPTH; line++) {
        char route[] = "/user/........";
        for (size_t at = 6; at < sizeof route - 1; at++) {
            route[at] = (char)('g' + test_below(&seed, 20));
        }
        assert_ok(add_request(fit, (double)line / 100, 0.05, route));
        first_peak = line == (size_t)2 * KK_FIT_REORDER_DEPTH ? counter.peak_bytes : first_peak;
    }
    kk_fit_summary summary;
    assert_ok(kk_fit_finish(fit, &summary, sizeof summary));
    assert_int_equal(summary.operations, 1);
    assert_in_range(counter.peak_bytes, 1, first_peak + first_peak / 10);
    kk_fit_destroy(fit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wait_for_a_worker_is_taken_out),
        cmocka_unit_test(spans_give_steps_and_roots),
        cmocka_unit_test(a_log_beside_the_spans_gives_the_overhead),
        cmocka_unit_test(a_fitted_model_is_checked_against_requests),
        cmocka_unit_test(one_request_leaves_two_doubts),
        cmocka_unit_test(bad_calls_are_refused),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(any_allocation_of_a_check_may_fail),
        cmocka_unit_test(memory_does_not_grow_with_a_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
