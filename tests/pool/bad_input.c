/* Wrong arguments, failing allocators, hostile generators and awkward lifetimes. */
#include "pool/pools.h"
#include "support/counting_allocator.h"

static void assert_refused(kk_pool_config config, kapasite_status status, const char *field) {
    kk_pool_sim *sim = NULL;
    const char *text = kk_pool_config_check(&config);
    require(text != NULL);
    assert_int_equal(strncmp(text, field, strlen(field)), 0);
    assert_int_equal(kk_pool_sim_create(&config, &sim), status);
    assert_null(sim);
}

#define REFUSE(base, field, value, status)                                                         \
    do {                                                                                           \
        kk_pool_config config = (base);                                                            \
        config.field = (value);                                                                    \
        assert_refused(config, KAPASITE_ERR_##status, #field);                                     \
    } while (0)

static void a_wrong_field_is_named(void **state) {
    (void)state;
    const kk_pool_config good = paced_pool(100, 1, 1);
    REFUSE(good, struct_size, sizeof good - 8, INVALID);
    REFUSE(good, flags, 1 << 20, UNSUPPORTED);
    REFUSE(good, arrivals, 3, UNSUPPORTED);
    REFUSE(good, workers, 0, INVALID);
    REFUSE(good, turns, KK_MAX_TURNS + 1, LIMIT);
    REFUSE(good, warmup_turns, 100, INVALID);
    REFUSE(good, arrival_rate, NAN, INVALID);
    REFUSE(good, arrival_rate, 1e300, LIMIT);
    REFUSE(good, dependency_rate, -1, INVALID);
    REFUSE(good, clients, 1, INVALID);
    REFUSE(good, queue_limit, 1, INVALID);
    REFUSE(good, work.mean, INFINITY, INVALID);
    REFUSE(good, backoff, fixed(1), INVALID);
    REFUSE(good, call, ((kk_duration){.mean = 1, .sigma = 1}), INVALID);
    REFUSE(good, call,
           ((kk_duration){
               .shape = KK_DURATION_SAMPLES, .samples = (double[]){1, -1}, .sample_count = 2}),
           INVALID);
    REFUSE(published_pool(), arrivals, KK_ARRIVALS_POISSON, INVALID);
    REFUSE(published_pool(), work, fixed(1.5), INVALID);
    REFUSE(published_pool(), cores, 1, INVALID);
    const kk_change no_workers = change_at(1, KK_CHANGE_WORKERS, 0);
    assert_refused(with_changes(good, &no_workers, 1), KAPASITE_ERR_INVALID, "value");
    assert_refused(with_changes(good, NULL, 1), KAPASITE_ERR_INVALID, "changes");
    const kk_pool_config unsized = paced_pool(100, 0, 1);
    REFUSE(unsized, warmup_turns, 100, INVALID);
    assert_refused(with_changes(unsized, &no_workers, 1), KAPASITE_ERR_INVALID, "value");
    assert_non_null(kk_pool_config_check(NULL));
    assert_non_null(kk_change_check(&no_workers));
    assert_non_null(kk_pool_target_check(&(kk_pool_target){.struct_size = sizeof(kk_pool_target)}));
    assert_int_equal(kk_pool_sim_run(NULL), KAPASITE_ERR_INVALID);
}

/* A pool that uses every container. */
static kk_pool_config busy_pool(void) {
    static const double samples[] = {3, 9, 40};
    static const kk_change slower = {
        .struct_size = sizeof slower,
        .kind = KK_CHANGE_CALL,
        .time = 50,
        .duration = {.shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = 3}};
    kk_pool_config config = with_changes(with_clients(paced_pool(300, 20, 0), 40), &slower, 1);
    config.cores = 2;
    config.work = config.think = config.backoff = exponential(2);
    config.call = slower.duration;
    config.dependency_slots = 10;
    config.timeout = fixed(30);
    config.retries = 2;
    return config;
}

static kapasite_status use_everything(const kk_pool_config *config) {
    kk_pool_sim *sim = NULL;
    kk_turn_iter *iter = NULL;
    kapasite_status status = kk_pool_sim_create(config, &sim);
    status = status == KAPASITE_OK ? kk_pool_sim_schedule(sim, config->changes) : status;
    status = status == KAPASITE_OK ? kk_turn_iter_create(sim, 70, &iter) : status;
    for (kk_turn_stats row; status == KAPASITE_OK;) {
        status = kk_turn_iter_next(iter, &row, sizeof row);
        assert_conserved(&row);
    }
    kk_pool_sim_destroy(sim);
    kk_turn_iter_destroy(iter);
    const kk_study_options options = {.struct_size = sizeof options, .runs = 1};
    const kk_pool_target target = {.struct_size = sizeof target, .limit = 500};
    kk_pool_diagnosis diagnosis;
    kk_pool_sizing sizing;
    status = status == KAPASITE_DONE ? kk_pool_diagnose(config, NULL, &diagnosis, sizeof diagnosis)
                                     : status;
    return status == KAPASITE_OK ? kk_pool_size(config, &target, &options, &sizing, sizeof sizing)
                                 : status;
}

static kapasite_status study_a_single_queue(const kk_pool_config *config) {
    const kk_study_options options = {.struct_size = sizeof options, .runs = 1};
    const kk_pool_target target = {.struct_size = sizeof target, .limit = 1e9};
    kk_pool_sim *sim = NULL;
    kapasite_status status = kk_pool_sim_create(config, &sim);
    if (status == KAPASITE_OK) {
        status = kk_pool_sim_run(sim);
        const kk_pool_summary summary = summary_of(sim);
        assert_conserved(&summary);
        kk_pool_sim_destroy(sim);
    }
    kk_pool_headroom room;
    return status == KAPASITE_OK ? kk_pool_capacity(config, &target, &options, &room, sizeof room)
                                 : status;
}

static void fail_each_allocation(kk_pool_config config,
                                 kapasite_status (*use)(const kk_pool_config *config)) {
    counting_allocator counter;
    counting_allocator_start(&counter);
    config.allocator = &counter.hooks;
    assert_ok(use(&config));
    for (uint64_t call = counter.calls; call > 0; call--) {
        counter.calls = 0;
        counter.fail_call = call;
        assert_int_equal(use(&config), KAPASITE_ERR_NO_MEMORY);
        assert_int_equal(counter.bytes, 0);
    }
}

static void every_allocation_can_fail(void **state) {
    (void)state;
    fail_each_allocation(busy_pool(), use_everything);
    kk_pool_config single = paced_pool(200, 20, 1);
    single.work = exponential(30);
    fail_each_allocation(single, study_a_single_queue);
}

static void the_backlog_cap_ends_the_run_and_keeps_the_figures(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    kk_pool_config config = published_pool();
    config.allocator = &counter.hooks;
    config.max_backlog_bytes = 65536;
    kk_pool_sim *sim = create(config);
    const uint64_t fixed_bytes = counter.bytes;
    assert_int_equal(kk_pool_sim_run(sim), KAPASITE_ERR_LIMIT);
    assert_int_equal(kk_pool_sim_run(sim), KAPASITE_ERR_LIMIT);
    const kk_pool_summary s = summary_of(sim);
    assert_true(s.flags == KK_STATS_CUT_SHORT && counter.peak_bytes <= fixed_bytes + 65536);
    assert_near(s.throughput, 8.0 / 22, 0.01);
    assert_conserved(&s);
    kk_pool_sim_destroy(sim);
}

static uint64_t peak_bytes_over(uint64_t turns) {
    counting_allocator counter;
    counting_allocator_start(&counter);
    kk_pool_config config = paced_pool(turns, 8, 0.25);
    config.call = fixed(20);
    config.timeout = fixed(1e9);
    config.allocator = &counter.hooks;
    assert_int_equal(simulate(config).failed, 0);
    return counter.peak_bytes;
}

static void ten_times_the_turns_takes_no_more_memory(void **state) {
    (void)state;
    assert_int_equal(peak_bytes_over(1000000), peak_bytes_over(100000));
}

static uint64_t constant(void *context) {
    return *(const uint64_t *)context;
}

static void a_constant_generator_cannot_stop_the_clock(void **state) {
    (void)state;
    /* The third is the word that mixing turns into 0, and so into gaps of 0. */
    uint64_t words[] = {0, UINT64_MAX, UINT64_C(0x61c8864680b583eb)};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        kk_pool_config config = poisson_pool(5, 8, 300, exponential(20 * MS));
        config.work = (kk_duration){.shape = KK_DURATION_LOGNORMAL, .mean = MS, .sigma = 2};
        config.rng = constant;
        config.rng_context = &words[i];
        assert_int_equal(simulate(config).turn, config.turns);
    }
}

typedef struct handles {
    kk_pool_sim *sim;
    kk_turn_iter *iter;
} handles;

static uint64_t destroy_both(void *context) {
    handles *both = context;
    if (both->sim != NULL) {
        assert_int_equal(kk_pool_sim_run(both->sim), KAPASITE_ERR_REENTRY);
        kk_turn_iter_destroy(both->iter);
        kk_pool_sim_destroy(both->sim);
        both->sim = NULL;
    }
    return 1;
}

static void handles_go_in_any_order_even_from_a_callback(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    handles both;
    kk_turn_stats row;
    kk_pool_config config = busy_pool();
    config.allocator = &counter.hooks;
    config.rng = destroy_both;
    config.rng_context = &both;
    both.sim = create(config);
    assert_ok(kk_turn_iter_create(both.sim, 10, &both.iter));
    assert_ok(kk_turn_iter_next(both.iter, &row, sizeof row));
    assert_true(row.turn == 10 && counter.bytes == 0);

    both.sim = create(config);
    assert_ok(kk_turn_iter_create(both.sim, 10, &both.iter));
    kk_pool_sim_destroy(both.sim);
    assert_int_equal(kk_turn_iter_next(both.iter, &row, sizeof row), KAPASITE_ERR_INVALID);
    kk_turn_iter_destroy(both.iter);
    assert_int_equal(counter.bytes, 0);
}

/* Nine attempts at most are alive, which the least cap has room for. Stale timers are held up
 * behind a live one: by chance with random timeouts, and with fixed ones by the client that LIFO
 * starves. */
static void stale_deadlines_take_no_memory(void **state) {
    (void)state;
    const kk_duration timeouts[] = {{.shape = KK_DURATION_UNIFORM, .low = 3e8, .high = 9e8},
                                    fixed(6e8)};
    kk_pool_config config = with_clients(paced_pool(1000000, 8, 0), 9);
    config.queue_order = KK_QUEUE_LIFO;
    config.call = fixed(20);
    config.max_backlog_bytes = 4096;
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        config.timeout = timeouts[i];
        assert_int_equal(simulate(config).succeeded, 8 * 1000000 / 20);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_field_is_named),
        cmocka_unit_test(every_allocation_can_fail),
        cmocka_unit_test(the_backlog_cap_ends_the_run_and_keeps_the_figures),
        cmocka_unit_test(ten_times_the_turns_takes_no_more_memory),
        cmocka_unit_test(a_constant_generator_cannot_stop_the_clock),
        cmocka_unit_test(handles_go_in_any_order_even_from_a_callback),
        cmocka_unit_test(stale_deadlines_take_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
