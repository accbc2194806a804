/* Wrong models, limits, misuse, and failing allocations. */
#include "sketch.h"
#include "support/counting_allocator.h"

/* Operation 1 runs in pool 1, and traffic 1 calls it. */
static kk_service *good_model(void) {
    kk_service *model = new_model();
    TRAFFIC(model, .operation = waiting(model, POOL(model, .workers = 2), fixed(10)), .rate = 0.1);
    return model;
}

/* Destroys the model. */
static void assert_refused(kk_service *model, kapasite_status status, const char *field,
                           uint32_t part, uint32_t id) {
    kk_service_fault fault;
    const char *text = kk_service_check(model, &fault, sizeof fault);
    require(text != NULL);
    assert_memory_equal(text, field, strlen(field));
    assert_int_equal(fault.status, status);
    assert_int_equal(fault.part, part);
    assert_int_equal(fault.id, id);
    kk_service_sim *sim = NULL;
    kk_service_report *report = NULL;
    assert_int_equal(kk_service_sim_create(model, CONFIG(.turns = 10), &sim), status);
    assert_int_equal(kk_service_replicate(model, CONFIG(.turns = 10), NULL, &report), status);
    assert_true(sim == NULL && report == NULL);
    kk_service_destroy(model);
}

#define assert_invalid(addition, field, part, id)                                                  \
    do {                                                                                           \
        kk_service *m = good_model();                                                              \
        addition;                                                                                  \
        assert_refused(m, KAPASITE_ERR_INVALID, field, part, id);                                  \
    } while (0)

static void a_wrong_part_is_named_with_its_field(void **state) {
    (void)state;
    assert_invalid(POOL(m, .contention = (double)NAN), "contention:", KK_PART_POOL, 2);
    assert_invalid(POOL(m, .queue_limit = 1), "queue_limit:", KK_PART_POOL, 2);
    assert_invalid(CACHE(m, .keys = 0), "keys:", KK_PART_CACHE, 1);
    assert_invalid(waiting(m, 0, fixed(-1)), "duration.mean:", KK_PART_OPERATION, 2);
    assert_invalid(TRAFFIC(m, .rate = 1), "operation:", KK_PART_TRAFFIC, 2);
    assert_invalid(CHANGE(m, .kind = KK_SERVICE_OUTAGE, .target = 1, .time = 5, .until = 5),
                   "until:", KK_PART_CHANGE, 1);
}

static void wrong_links_are_found_in_the_whole(void **state) {
    (void)state;
    assert_invalid(POOL(m, .per = 2), "per:", KK_PART_POOL, 2);
    assert_invalid(operation_in(m, 9), "pool:", KK_PART_OPERATION, 2);
    assert_invalid(CALL(m, 1, 9), "operation:", KK_PART_OPERATION, 1);
    assert_invalid(CALL(m, 1, 1), "operation: operations call each other", KK_PART_OPERATION, 1);
    assert_invalid(CALL(m, 1, 1, .flags = KK_STEP_PARALLEL), "flags:", KK_PART_OPERATION, 1);
    assert_invalid(CHANGE(m, .kind = KK_SERVICE_FLUSH, .target = 1), "target:", KK_PART_CHANGE, 1);
    assert_refused(new_model(), KAPASITE_ERR_INVALID, "traffic:", KK_PART_SERVICE, 0);
}

static kk_service *chain_of(uint32_t calls, const kk_call_options *options) {
    kk_service *model = good_model();
    for (uint32_t id = 1; id <= calls; id++) {
        CALL(model, id, waiting(model, POOL(model, .workers = 500), fixed(1)), .options = options);
    }
    return model;
}

static void calls_nest_up_to_their_limit(void **state) {
    (void)state;
    kk_service_sim *sim = run_for(chain_of(KK_MAX_CALL_DEPTH, NULL), 10000);
    assert_near(summary_of(sim, KK_PART_OPERATION, 2).latency_max, KK_MAX_CALL_DEPTH, 0);
    kk_service_sim_destroy(sim);
    assert_refused(chain_of(KK_MAX_CALL_DEPTH + 1, NULL), KAPASITE_ERR_LIMIT,
                   "operation: calls may nest", KK_PART_OPERATION, KK_MAX_CALL_DEPTH + 1);
}

/* 2^25 - 1 attempts pass the limit 24 calls above the last. */
static void calls_and_retries_that_multiply_are_refused(void **state) {
    (void)state;
    assert_refused(chain_of(64, OPTIONS(.times = 2)), KAPASITE_ERR_LIMIT,
                   "times:", KK_PART_OPERATION, 65 - 24);
    assert_refused(chain_of(64, OPTIONS(.retries = 1)), KAPASITE_ERR_LIMIT,
                   "times:", KK_PART_OPERATION, 65 - 24);
}

static void the_largest_model_runs(void **state) {
    (void)state;
    kk_service *model = good_model();
    for (uint32_t id = 2; id <= KK_MAX_PARTS; id++) {
        CALL(model, 1, waiting(model, POOL(model, .workers = 2), fixed(1)));
    }
    kk_service_sim *sim = NULL;
    assert_ok(kk_service_sim_create(model, CONFIG(.turns = 10000), &sim));
    assert_ok(kk_service_sim_run(sim));
    assert_int_equal(summary_of(sim, KK_PART_POOL, KK_MAX_PARTS).succeeded, 4);
    kk_service_sim_destroy(sim);
    assert_int_equal(POOL(model, .workers = 1), 0);
    assert_refused(model, KAPASITE_ERR_LIMIT, "pool:", KK_PART_POOL, KK_MAX_PARTS + 1);
}

static void assert_cut_short(kk_service *model, const kk_service_config *config) {
    kk_service_sim *sim = start(model, config);
    assert_int_equal(kk_service_sim_run(sim), KAPASITE_ERR_LIMIT);
    assert_int_equal(kk_service_sim_next_row(sim, 1), KAPASITE_ERR_LIMIT);
    assert_int_equal(summary_of(sim, KK_PART_SERVICE, 0).flags, KK_STATS_CUT_SHORT);
    kk_service_sim_destroy(sim);
}

static void each_cap_ends_a_run(void **state) {
    (void)state;
    assert_cut_short(good_model(), CONFIG(.turns = KK_MAX_TURNS, .max_attempts = 1000));
    kk_service *model = good_model();
    CHANGE(model, .kind = KK_SERVICE_OUTAGE, .target = 1);
    assert_cut_short(model, CONFIG(.turns = KK_MAX_TURNS, .max_backlog_bytes = 65536));
    for (uint32_t flags = 0; flags <= KK_SERVICE_CACHE_COLD; flags += KK_SERVICE_CACHE_COLD) {
        model = good_model();
        STEP(model, 1, .kind = KK_STEP_CACHE,
             .cache = CACHE(model, .flags = flags, .keys = KK_MAX_CACHE_KEYS));
        assert_cut_short(model, CONFIG(.turns = KK_MAX_TURNS, .max_cache_entries = 100));
    }
}

static void wrong_questions_get_their_status(void **state) {
    (void)state;
    kk_service *model = good_model();
    const kk_service_goal *goal =
        SIZED(kk_service_goal, .target_count = 1, .target_size = sizeof(kk_service_target),
              .targets = SIZED(kk_service_target, .part = KK_PART_POOL, .id = 2, .limit = 1));
    assert_memory_equal(kk_service_goal_check(model, goal), "part, id:", 9);
    assert_memory_equal(kk_service_config_check(CONFIG(.turns = 0)), "turns:", 6);
    kk_service_sim *sim = run_for(model, 100);
    const struct {
        uint32_t period, part, id;
        kapasite_status status;
    } readings[] = {{KK_PERIOD_ROW, KK_PART_POOL, 1, KAPASITE_NOT_FOUND},
                    {KK_PERIOD_RUN, KK_PART_POOL, 2, KAPASITE_ERR_INVALID},
                    {KK_PERIOD_RUN, KK_PART_SERVICE, 1, KAPASITE_ERR_INVALID},
                    {KK_PERIOD_RUN, 9, 1, KAPASITE_ERR_UNSUPPORTED},
                    {9, KK_PART_POOL, 1, KAPASITE_ERR_UNSUPPORTED}};
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        kk_pool_summary out;
        assert_int_equal(kk_service_sim_summary(sim, readings[i].period, readings[i].part,
                                                readings[i].id, &out, sizeof out),
                         readings[i].status);
    }
    kk_service_change change =
        *SIZED(kk_service_change, .kind = KK_SERVICE_SET_REPLICAS, .target = 1, .value = 2);
    assert_memory_equal(kk_service_sim_schedule_check(sim, &change), "time:", 5);
    change.time = 100;
    assert_int_equal(kk_service_sim_schedule(sim, &change), KAPASITE_ERR_LIMIT);
    kk_service_sim_destroy(sim);
}

static uint64_t meddle(void *context) {
    kk_service_sim **sim = context;
    assert_int_equal(kk_service_sim_run(*sim), KAPASITE_ERR_REENTRY);
    kk_service_sim_destroy(*sim);
    return 0;
}

/* Its generator gives only zeros, too. */
static void a_callback_is_kept_out_but_may_destroy(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    kk_service *model = NULL;
    assert_ok(kk_service_create(&counter.hooks, &model));
    sketch s;
    draw_sketch(&s, 1, false);
    add_sketch(model, &s);
    kk_service_sim *sim = start(model, CONFIG(.turns = 1000, .rng = meddle, .rng_context = &sim));
    assert_ok(kk_service_sim_run(sim));
    assert_int_equal(counter.bytes, 0);
}

typedef kapasite_status (*model_use)(const kk_service *model);

static kapasite_status simulate(const kk_service *model) {
    kk_service_sim *sim = NULL;
    kapasite_status status =
        kk_service_sim_create(model, CONFIG(.turns = BUSY_TURNS, .warmup_turns = 50), &sim);
    if (status == KAPASITE_OK) {
        status = kk_service_sim_run(sim);
        summary_of(sim, KK_PART_SERVICE, 0);
    }
    kk_service_sim_destroy(sim);
    return status;
}

static kapasite_status study(const kk_service *model) {
    const kk_service_config *config = CONFIG(.turns = 50);
    const kk_study_options *options = SIZED(kk_study_options, .runs = 1);
    const kk_service_goal *goal =
        SIZED(kk_service_goal, .target_count = 1, .target_size = sizeof(kk_service_target),
              .targets = SIZED(kk_service_target, .limit = 12), .pools = (const uint32_t[]){1},
              .pool_count = 1);
    kk_service_report *reports[3] = {NULL};
    kapasite_status status = kk_service_diagnose(model, config, options, &reports[0]);
    status = status != 0 ? status : kk_service_size(model, config, goal, options, &reports[1]);
    status = status != 0 ? status : kk_service_capacity(model, config, goal, options, &reports[2]);
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        kk_service_report_destroy(reports[i]);
    }
    return status;
}

/* `s` is NULL for one small pool. */
static void fail_each_allocation(const sketch *s, model_use use) {
    counting_allocator counter = {.calls = 1};
    for (uint64_t failing = 1; counter.calls >= counter.fail_call; failing++) {
        counting_allocator_start(&counter);
        counter.fail_call = failing;
        kk_service *model = NULL;
        kapasite_status status = kk_service_create(&counter.hooks, &model);
        if (s != NULL) {
            add_sketch(model, s);
        } else {
            TRAFFIC(model, .operation = waiting(model, POOL(model, .workers = 2), fixed(10)),
                    .rate = 0.1);
        }
        status = status != KAPASITE_OK ? status : use(model);
        kk_service_destroy(model);
        assert_int_equal(counter.bytes, 0);
        assert_int_equal(status, counter.calls < failing ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY);
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 8; seed++) {
        sketch s;
        draw_sketch(&s, seed, false);
        fail_each_allocation(&s, simulate);
    }
    fail_each_allocation(NULL, study);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_part_is_named_with_its_field),
        cmocka_unit_test(wrong_links_are_found_in_the_whole),
        cmocka_unit_test(calls_nest_up_to_their_limit),
        cmocka_unit_test(calls_and_retries_that_multiply_are_refused),
        cmocka_unit_test(the_largest_model_runs),
        cmocka_unit_test(each_cap_ends_a_run),
        cmocka_unit_test(wrong_questions_get_their_status),
        cmocka_unit_test(a_callback_is_kept_out_but_may_destroy),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
