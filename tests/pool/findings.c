/* What a C caller gets by leaving the length to a study: findings, capacity, and their doubts. */
#include "pool/pools.h"

typedef struct measurement {
    kk_pool_estimates estimates;
    kk_findings findings;
} measurement;

static kk_study_options choosing(uint32_t flags) {
    return (kk_study_options){
        .struct_size = sizeof(kk_study_options), .flags = flags, .effort = 0.01};
}

static const uint32_t automatic = KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP;

static measurement measure(kk_pool_config config, kk_study_options options) {
    measurement got;
    assert_ok(kk_pool_measure(&config, &options, &got.estimates, sizeof got.estimates,
                              &got.findings, sizeof got.findings));
    return got;
}

static void what_the_caller_gives_is_obeyed(void **state) {
    (void)state;
    const kk_pool_config config = poisson_pool(10, 8, 392, exponential(20 * MS));
    kk_findings found = measure(config, choosing(0)).findings;
    assert_true(found.turns == config.turns && found.warmup_turns == config.warmup_turns);
    assert_true((found.doubts & KK_DOUBT_SHORT_RUN) != 0 &&
                found.turns_needed > 100 * (double)config.turns);
    assert_int_equal(measure(config, choosing(KK_STUDY_AUTO_WARMUP)).findings.turns, config.turns);
    kk_study_options options = choosing(KK_STUDY_AUTO_LENGTH);
    options.runs = 2;
    found = measure(config, options).findings;
    assert_true(found.turns > config.turns && found.warmup_turns == config.warmup_turns);
    assert_int_equal(found.runs, 2);
}

static void a_chosen_length_follows_the_load_and_the_tail(void **state) {
    (void)state;
    kk_study_options options = choosing(automatic);
    options.effort = 0.1;
    const measurement light = measure(poisson_pool(0, 1, 25, exponential(20 * MS)), options);
    const measurement heavy = measure(poisson_pool(0, 1, 45, exponential(20 * MS)), options);
    assert_int_equal(light.findings.doubts, 0);
    assert_near(light.estimates.latency_mean.mean, 40 * MS, 0.03 * 40 * MS);
    assert_near(heavy.estimates.latency_mean.mean, 200 * MS, 0.05 * 200 * MS);
    assert_true(heavy.estimates.requests > light.estimates.requests);
    const kk_duration wild = {.shape = KK_DURATION_LOGNORMAL, .mean = 20 * MS, .sigma = 3};
    const kk_findings found = measure(poisson_pool(0, 1, 10, wild), choosing(automatic)).findings;
    assert_true((found.doubts & KK_DOUBT_HEAVY_TAIL) != 0);
}

static void staggered_clients_send_at_their_usual_rate_from_the_start(void **state) {
    (void)state;
    const kk_duration wide = {.shape = KK_DURATION_UNIFORM, .high = 2000 * MS};
    const kk_duration thinks[] = {{.mean = 1000 * MS}, exponential(1000 * MS), wide};
    kk_pool_config config = {.struct_size = sizeof config,
                             .flags = KK_POOL_STAGGERED,
                             .turns = (uint64_t)(100 * MS),
                             .arrivals = KK_ARRIVALS_CLOSED,
                             .clients = 10000,
                             .workers = 10000,
                             .call = {.mean = MS}};
    assert_non_null(kk_pool_config_check(&config));
    for (size_t i = 0; i < sizeof thinks / sizeof *thinks; i++) {
        config.think = thinks[i];
        assert_near((double)replicate(config, 10).requests, 10000, 500);
    }
}

static void the_load_vetoes_steady_at_any_length(void **state) {
    (void)state;
    const kk_pool_config config = poisson_pool(10, 10, 100.5, exponential(100 * MS));
    const measurement got = measure(config, choosing(0));
    assert_int_equal(got.findings.flags, KK_FOUND_OVER_CAPACITY);
    assert_near(got.findings.load, 1.005, 1e-9);
    assert_int_equal(replicate(config, 10).flags, 0);
}

static void an_examination_is_a_diagnosis_and_a_measurement(void **state) {
    (void)state;
    const kk_pool_config config = poisson_pool(0, 8, 500, exponential(20 * MS));
    const kk_study_options options = choosing(automatic);
    kk_pool_diagnosis alone, together;
    measurement got;
    assert_ok(kk_pool_diagnose(&config, &options, &alone, sizeof alone));
    assert_ok(kk_pool_examine(&config, &options, &together, sizeof together, &got.estimates,
                              sizeof got.estimates, &got.findings, sizeof got.findings));
    const measurement measured = measure(config, options);
    assert_int_equal(alone.verdict, KK_VERDICT_WORKERS_BLOCKED);
    assert_memory_equal(&alone, &together, sizeof alone);
    assert_memory_equal(&got, &measured, sizeof got);
}

/* M/D/1 waits load / (2 (1 - load)) services on average, so two at a load of 0.8. */
static void capacity_follows_pollaczek_khinchine(void **state) {
    (void)state;
    const kk_pool_config config = poisson_pool(0, 1, 10, fixed(10 * MS));
    const kk_pool_target target = {
        .struct_size = sizeof target, .flags = KK_TARGET_MEAN, .limit = 30 * MS};
    kk_study_options options = choosing(automatic);
    options.effort = 0.1;
    kk_pool_headroom room;
    assert_ok(kk_pool_capacity(&config, &target, &options, &room, sizeof room));
    assert_near(room.arrival_rate * SECOND, 80, 1.6);
    assert_near(room.factor, room.arrival_rate / config.arrival_rate, 1e-9);
    assert_true(room.obstacle == KK_OBSTACLE_WORKERS && room.beyond_misses == KK_MISS_TIME);
}

/* The mean of n samples is open to 1.96 of their deviations over the root of n. */
static void resampling_finds_what_few_samples_leave_open(void **state) {
    (void)state;
    double samples[100];
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        samples[i] = i % 2 == 0 ? 10 * MS : 30 * MS;
    }
    const kk_duration call = {
        .shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = 100};
    const measurement got = measure(poisson_pool(200, 99, 100, call), choosing(KK_STUDY_RESAMPLE));
    const kk_interval open = got.findings.resampled_latency_mean;
    assert_near(open.high - open.low, 2 * 1.96 * MS, 1.5 * MS);
    assert_true(got.estimates.latency_mean.high - got.estimates.latency_mean.low < 0.3 * MS);
}

static void a_study_refuses_more_requests_than_allowed(void **state) {
    (void)state;
    const kk_pool_config config = poisson_pool(100, 8, 300, exponential(20 * MS));
    kk_study_options options = choosing(0);
    options.max_requests = 299000;
    kk_pool_estimates estimates;
    assert_int_equal(kk_pool_replicate(&config, &options, &estimates, sizeof estimates),
                     KAPASITE_ERR_LIMIT);
}

/* The normal's 0.99 quantile is 2.326348. */
static void a_lognormal_is_fitted_to_any_two_facts(void **state) {
    (void)state;
    const double sigma = log(10) / 2.326348, mean = 20 * exp(sigma * sigma / 2);
    const kk_lognormal_fact facts[] = {{.quantile = 0.5, .value = 20},
                                       {.quantile = 0.99, .value = 200},
                                       {.kind = KK_FACT_MEAN, .value = mean},
                                       {.kind = KK_FACT_SIGMA, .value = sigma}};
    for (size_t i = 0; i < COUNT_OF(facts) * COUNT_OF(facts); i++) {
        const kk_lognormal_fact *first = &facts[i / 4], *second = &facts[i % 4];
        kk_duration fitted = {0};
        const kapasite_status status = kk_duration_fit_lognormal(first, second, &fitted);
        assert_int_equal(status, first != second ? KAPASITE_OK : KAPASITE_ERR_INVALID);
        assert_near(fitted.mean, first != second ? mean : 0, 1e-4);
        assert_near(fitted.sigma, first != second ? sigma : 0, 1e-5);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_caller_gives_is_obeyed),
        cmocka_unit_test(a_chosen_length_follows_the_load_and_the_tail),
        cmocka_unit_test(staggered_clients_send_at_their_usual_rate_from_the_start),
        cmocka_unit_test(the_load_vetoes_steady_at_any_length),
        cmocka_unit_test(an_examination_is_a_diagnosis_and_a_measurement),
        cmocka_unit_test(capacity_follows_pollaczek_khinchine),
        cmocka_unit_test(resampling_finds_what_few_samples_leave_open),
        cmocka_unit_test(a_lognormal_is_fitted_to_any_two_facts),
        cmocka_unit_test(a_study_refuses_more_requests_than_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
