/* Names, fields by name, copies and routes. */
#include "service/builders.h"
#include "support/counting_allocator.h"

#define NO_LIMIT ((double)INFINITY)

static double get(const kk_service *model, uint32_t part, uint32_t id, const char *field) {
    double value = -1;
    assert_ok(kk_service_get(model, part, id, field, &value));
    return value;
}

/* Step 1 works, step 2 waits and step 3 calls; every other kind of part has one with id 1. */
static kk_service *one_of_each(kk_service *model) {
    const uint32_t pool = POOL(model, .workers = 2);
    const uint32_t page =
        kk_service_add_operation(model, SIZED(kk_service_operation, .pool = pool));
    const uint32_t inner = kk_service_add_operation(model, SIZED(kk_service_operation, .pool = 0));
    CACHE(model, .keys = 10);
    STEP(model, page, .kind = KK_STEP_WORK, .duration = fixed(30));
    STEP(model, inner, .kind = KK_STEP_WAIT, .duration = fixed(20));
    CALL(model, page, inner);
    TRAFFIC(model, .kind = KK_TRAFFIC_PACED, .rate = 0.01, .operation = page);
    return model;
}

static uint32_t id_that_has(uint32_t part, const char *field) {
    if (part != KK_PART_STEP || strcmp(field, "work") == 0) {
        return 1;
    }
    return strcmp(field, "wait") == 0 ? 2 : 3;
}

static void check_field(uint32_t part, const kk_field_info *field) {
    kk_service *model = one_of_each(new_model());
    const uint32_t id = id_that_has(part, field->name);
    const bool is_limit = (field->flags & KK_FIELD_LIMIT) != 0;
    const double values[] = {field->least, field->most, is_limit ? NO_LIMIT : field->least};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        assert_ok(kk_service_set(model, part, id, field->name, values[i]));
        assert_true(get(model, part, id, field->name) == values[i]);
    }
    const double wrong[] = {-1, (double)NAN, 2 * field->most, is_limit ? -NO_LIMIT : NO_LIMIT};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_true(kk_service_set(model, part, id, field->name, wrong[i]) < 0);
    }
    assert_true(get(model, part, id, field->name) == values[2]);
    kk_service_destroy(model);
}

static void each_field_keeps_its_range_and_refuses_the_rest(void **state) {
    (void)state;
    kk_service *model = new_model();
    size_t checked = 0;
    for (uint32_t part = KK_PART_TRAFFIC; part <= KK_PART_STEP; part++) {
        kk_field_info field;
        for (uint64_t i = 0; kk_service_field(model, part, i, &field, sizeof field) == KAPASITE_OK;
             i++) {
            check_field(part, &field);
            checked++;
        }
    }
    assert_true(checked > 40);
    kk_service_destroy(model);
}

static void fields_are_the_members_of_the_structs(void **state) {
    (void)state;
    kk_service *model = one_of_each(new_model());
    assert_true(get(model, KK_PART_POOL, 1, "workers") == 2);
    assert_true(get(model, KK_PART_POOL, 1, "queue") == NO_LIMIT);
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "queue", 0));
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "workers", NO_LIMIT));
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "max-wait", 70));
    kk_service_pool pool;
    assert_ok(kk_service_get_part(model, KK_PART_POOL, 1, &pool, sizeof pool));
    assert_int_equal(pool.flags, KK_SERVICE_POOL_QUEUE_LIMIT);
    assert_int_equal(pool.workers, 0);
    assert_int_equal(pool.max_wait, 70);

    assert_int_equal(kk_service_set(model, KK_PART_POOL, 1, "ttl", 1), KAPASITE_NOT_FOUND);
    assert_int_equal(kk_service_set(model, KK_PART_STEP, 1, "retries", 1), KAPASITE_NOT_FOUND);
    assert_int_equal(kk_service_set(model, KK_PART_POOL, 2, "workers", 1), KAPASITE_ERR_INVALID);
    assert_int_equal(kk_service_set(model, KK_PART_POOL, 1, "workers", 1.5), KAPASITE_ERR_INVALID);
    assert_null(kk_service_check(model, NULL, 0));
    kk_service_destroy(model);
}

static void a_copy_is_set_apart_from_its_original(void **state) {
    (void)state;
    kk_service *model = one_of_each(new_model());
    kk_service *copy = NULL;
    double samples[] = {5, 5};
    const kk_duration sampled = {
        .shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = 2};
    assert_ok(kk_service_set_name(model, KK_PART_POOL, 1, "web"));
    assert_ok(kk_service_set_name(model, KK_PART_OPERATION, 2, "web"));
    assert_int_equal(kk_service_set_name(model, KK_PART_OPERATION, 1, "web"), KAPASITE_ERR_INVALID);
    assert_ok(kk_service_set_duration(model, KK_PART_STEP, 2, "wait", &sampled));
    samples[0] = 1000;
    assert_ok(kk_service_copy(model, &copy));
    assert_ok(kk_service_set(copy, KK_PART_STEP, 3, "times", 4));
    assert_ok(kk_service_scale_traffic(copy, 0, 2));

    kk_service_sim *sim = run_for(model, 10000);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_mean, 30 + 5, 0);
    kk_service_sim_destroy(sim);
    assert_int_equal(kk_service_find(copy, KK_PART_OPERATION, "web", 3), 2);
    assert_int_equal(kk_service_find(copy, KK_PART_CACHE, "web", 3), 0);
    assert_string_equal(kk_service_name(copy, KK_PART_POOL, 1), "web");
    assert_null(kk_service_name(copy, KK_PART_OPERATION, 1));
    sim = run_for(copy, 10000);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).latency_mean, 30 + 4 * 5, 0);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).requests, 200, 1);
    kk_service_sim_destroy(sim);
}

static void a_setting_ends_in_the_latest_one_still_in_force(void **state) {
    (void)state;
    kk_service *model = one_of_each(new_model());
    assert_ok(kk_service_set(model, KK_PART_POOL, 1, "workers", NO_LIMIT));
    CHANGE(model, .kind = KK_SERVICE_SET_RATE, .target = 1, .time = 1000, .until = 4000,
           .value = 0.1);
    CHANGE(model, .kind = KK_SERVICE_SET_RATE, .target = 1, .time = 2000, .until = 3000,
           .value = 1);
    assert_ok(kk_service_set(model, KK_PART_TRAFFIC, 1, "rate", 0.02));
    kk_service_sim *sim = start(model, CONFIG(.turns = 5000));
    const double expected[] = {20, 100, 1000, 100, 20};
    for (size_t row = 0; row < COUNT_OF(expected); row++) {
        assert_ok(kk_service_sim_next_row(sim, 1000));
        assert_near(summary_over(sim, KK_PERIOD_ROW, KK_PART_SERVICE, 0).requests, expected[row],
                    1);
    }
    kk_service_sim_destroy(sim);
}

static void clients_that_would_spin_are_refused_where_turns_are_real_time(void **state) {
    (void)state;
    for (int says_second = 0; says_second <= 1; says_second++) {
        kk_service *model = new_model();
        if (says_second) {
            assert_ok(kk_service_set(model, KK_PART_SERVICE, 0, "second", 1000));
        }
        one_of_each(model);
        assert_true(get(model, KK_PART_TRAFFIC, 1, "breaker.pause") == (says_second ? 5e3 : 5e6));
        assert_ok(kk_service_set(model, KK_PART_POOL, 1, "queue", 1));
        assert_ok(kk_service_set(model, KK_PART_TRAFFIC, 1, "clients", 4));
        assert_int_equal(kk_service_check(model, NULL, 0) != NULL, says_second);
        assert_ok(kk_service_set(model, KK_PART_TRAFFIC, 1, "think", 1));
        assert_null(kk_service_check(model, NULL, 0));
        kk_service_destroy(model);
    }
}

static kapasite_status label_and_route(const kapasite_allocator *allocator) {
    static const char *const requests[] = {"GET /item/7?x=1", "/item/7/reviews", "/cart/3",
                                           "/else"};
    static const uint32_t operations[] = {1, 2, 3, 0};
    kk_service *model = NULL;
    kk_service *copy = NULL;
    kk_router *router = NULL;
    kk_service_create(allocator, &model);
    for (int i = 0; i < 3; i++) {
        kk_service_add_operation(model, SIZED(kk_service_operation, .pool = 0));
    }
    kk_service_add_route(model, 2, "/item/**");
    kk_service_add_route(model, 1, "GET /item/{id}");
    kk_service_set_name(model, KK_PART_OPERATION, 3, "cart");
    kk_service_copy(model, &copy);
    kk_service_destroy(model);
    const kapasite_status status = kk_router_create(copy, KK_ROUTER_BY_NAME, &router);
    kk_service_destroy(copy);
    for (size_t i = 0; status == KAPASITE_OK && i < 2 * COUNT_OF(requests); i++) {
        const char *request = requests[i % COUNT_OF(requests)];
        assert_int_equal(kk_router_find(router, request, strlen(request)),
                         operations[i % COUNT_OF(requests)]);
    }
    kk_router_destroy(router);
    return status;
}

static void requests_find_their_operations_whichever_allocation_fails(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    assert_ok(label_and_route(&counter.hooks));
    for (uint64_t call = counter.calls; call > 0; call--) {
        counting_allocator_start(&counter);
        counter.fail_call = call;
        label_and_route(&counter.hooks);
        assert_int_equal(counter.bytes, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_field_keeps_its_range_and_refuses_the_rest),
        cmocka_unit_test(fields_are_the_members_of_the_structs),
        cmocka_unit_test(a_copy_is_set_apart_from_its_original),
        cmocka_unit_test(a_setting_ends_in_the_latest_one_still_in_force),
        cmocka_unit_test(clients_that_would_spin_are_refused_where_turns_are_real_time),
        cmocka_unit_test(requests_find_their_operations_whichever_allocation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
