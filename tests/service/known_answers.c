/* Models that queueing theory solves. Each figure must lie within two 95% margins of its answer, or
 * about 4.5 standard errors, and that margin must be narrow. */
#include "builders.h"

static const double mean_step = 1000;

static kk_service_report *replicate(kk_service *model, double turns) {
    kk_service_report *report = NULL;
    const kk_service_config *config =
        CONFIG(.turns = (uint64_t)turns, .warmup_turns = (uint64_t)(turns / 10), .seed = 7);
    assert_ok(kk_service_replicate(model, config, NULL, &report));
    kk_service_destroy(model);
    return report;
}

static void assert_estimates(kk_interval figure, double answer) {
    const double margin = figure.high - figure.mean;
    assert_near(figure.mean, answer, 2 * margin);
    assert_near(margin, 0, 0.03 * answer);
}

static void assert_mean_latency(kk_service *model, double turns, double answer) {
    kk_service_report *report = replicate(model, turns);
    assert_estimates(estimates_of(report, KK_PART_SERVICE, 0).latency_mean, answer);
    kk_service_report_destroy(report);
}

static void assert_agree(kk_interval ours, kk_interval theirs) {
    assert_near(ours.mean, theirs.mean,
                2 * hypot(ours.high - ours.mean, theirs.high - theirs.mean));
    assert_near(ours.high, ours.mean, 0.06 * ours.mean);
}

static void one_pool_agrees_with_the_pool_simulator(void **state) {
    (void)state;
    const kk_duration call = {.shape = KK_DURATION_LOGNORMAL, .mean = mean_step, .sigma = 0.7};
    kk_service *model = new_model();
    const uint32_t pool =
        POOL(model, .workers = 4, .flags = KK_SERVICE_POOL_QUEUE_LIMIT, .queue_limit = 6);
    const uint32_t operation = working(model, pool, fixed(200));
    STEP(model, operation, .kind = KK_STEP_WAIT, .duration = call);
    TRAFFIC(model, .operation = operation, .rate = 0.003,
            .options = OPTIONS(.timeout = fixed(3000), .retries = 1, .backoff = fixed(500)));
    kk_service_report *report = replicate(model, 1e7);
    const kk_pool_config *config =
        SIZED(kk_pool_config, .flags = KK_POOL_QUEUE_LIMIT, .queue_limit = 6, .workers = 4,
              .arrivals = KK_ARRIVALS_POISSON, .arrival_rate = 0.003, .work = fixed(200),
              .call = call, .timeout = fixed(3000), .retries = 1, .backoff = fixed(500),
              .turns = 10000000, .warmup_turns = 1000000);
    kk_pool_estimates theirs;
    assert_ok(kk_pool_replicate(config, NULL, &theirs, sizeof theirs));
    const kk_pool_estimates ours = estimates_of(report, KK_PART_SERVICE, 0);
    assert_agree(ours.latency_mean, theirs.latency_mean);
    assert_agree(ours.latency_p99, theirs.latency_p99);
    assert_agree(ours.wait_mean, theirs.wait_mean);
    assert_agree(ours.failed_share, theirs.failed_share);
    assert_agree(ours.rejected_share, theirs.rejected_share);
    assert_agree(ours.timed_out_share, theirs.timed_out_share);
    assert_agree(estimates_of(report, KK_PART_POOL, pool).worker_utilization,
                 theirs.worker_utilization);
    kk_service_report_destroy(report);
}

static void pools_in_a_row_add_their_erlang_times(void **state) {
    (void)state;
    const double rate = 0.002, services[] = {300, 1000, 2500};
    const uint64_t workers[] = {1, 3, 7};
    kk_service *model = new_model();
    const uint32_t request = operation_in(model, 0);
    double answer = 0;
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        const uint32_t pool = POOL(model, .workers = workers[i]);
        CALL(model, request, waiting(model, pool, exponential(services[i])));
        answer += services[i] + erlang_wait(rate, services[i], workers[i]);
    }
    TRAFFIC(model, .operation = request, .rate = rate);
    assert_mean_latency(model, 1.5e7, answer);
}

static void a_shared_core_heeds_only_the_mean_work(void **state) {
    (void)state;
    const kk_duration shapes[] = {fixed(mean_step),
                                  exponential(mean_step),
                                  {.shape = KK_DURATION_LOGNORMAL, .mean = mean_step, .sigma = 1}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        kk_service *model = new_model();
        const uint32_t pool = POOL(model, .workers = 1000, .cores = 1);
        TRAFFIC(model, .operation = working(model, pool, shapes[i]), .rate = 0.6 / mean_step);
        kk_service_report *report = replicate(model, 8e7);
        const kk_pool_estimates found = estimates_of(report, KK_PART_POOL, pool);
        assert_estimates(found.latency_mean, mean_step / (1 - 0.6));
        assert_estimates(found.core_utilization, 0.6);
        kk_service_report_destroy(report);
    }
}

static void a_mix_on_one_worker_follows_pollaczek_khinchine(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t pool = POOL(model, .workers = 1);
    const kk_mix_entry mix[] = {{working(model, pool, fixed(500)), 0, 9},
                                {waiting(model, pool, exponential(3000)), 0, 1}};
    const double rate = 0.0008, mean = 0.9 * 500 + 0.1 * 3000;
    const double square = 0.9 * 500 * 500 + 0.1 * 2 * 3000 * 3000;
    TRAFFIC(model, .mix = mix, .mix_count = 2, .rate = rate);
    assert_mean_latency(model, 1.5e8, mean + rate * square / (2 * (1 - rate * mean)));
}

static void clients_follow_mean_value_analysis(void **state) {
    (void)state;
    const double services[] = {400, 700, 1000}, think = 5000;
    kk_service *model = new_model();
    const uint32_t request = operation_in(model, 0);
    for (size_t i = 0; i < 3; i++) {
        CALL(model, request, waiting(model, POOL(model, .workers = 1), exponential(services[i])));
    }
    TRAFFIC(model, .kind = KK_TRAFFIC_CLOSED, .operation = request, .clients = 8,
            .think = exponential(think));
    double times[3], lengths[3] = {0}, latency = 0;
    for (uint32_t clients = 1; clients <= 8; clients++) {
        latency = 0;
        for (size_t i = 0; i < 3; i++) {
            latency += times[i] = services[i] * (1 + lengths[i]);
        }
        for (size_t i = 0; i < 3; i++) {
            lengths[i] = clients / (think + latency) * times[i];
        }
    }
    assert_mean_latency(model, 2e7, latency);
}

/* Its answer holds for any think time, so long as the clients do not come in waves. */
static void many_clients_with_a_fixed_think_time_follow_it_too(void **state) {
    (void)state;
    const double think = 1e6;
    const uint32_t clients = 500;
    kk_service *model = new_model();
    TRAFFIC(model, .kind = KK_TRAFFIC_CLOSED, .clients = clients, .think = fixed(think),
            .operation = waiting(model, POOL(model, .workers = 1), exponential(mean_step)));
    double latency = 0;
    for (uint32_t others = 0; others < clients; others++) {
        latency = mean_step * (1 + others / (think + latency) * latency);
    }
    assert_mean_latency(model, 4e7, latency);
}

static void a_fork_and_join_follows_nelson_and_tantawi(void **state) {
    (void)state;
    const double load = 0.5;
    kk_service *model = new_model();
    const uint32_t request = operation_in(model, 0);
    CALL(model, request, waiting(model, POOL(model, .workers = 1), exponential(mean_step)));
    CALL(model, request, waiting(model, POOL(model, .workers = 1), exponential(mean_step)),
         .flags = KK_STEP_PARALLEL);
    TRAFFIC(model, .operation = request, .rate = load / mean_step);
    assert_mean_latency(model, 8e7, (12 - load) / 8 * mean_step / (1 - load));
}

static double latency_when_balanced(uint32_t balance, kk_interval *interval) {
    kk_service *model = new_model();
    const uint32_t pool = POOL(model, .workers = 2, .replicas = 5, .balance = balance);
    TRAFFIC(model, .operation = waiting(model, pool, exponential(mean_step)), .rate = 0.007);
    kk_service_report *report = replicate(model, 6e6);
    *interval = estimates_of(report, KK_PART_SERVICE, 0).latency_mean;
    kk_service_report_destroy(report);
    return interval->mean;
}

static void random_replicas_are_each_an_erlang_queue(void **state) {
    (void)state;
    kk_interval random, other;
    latency_when_balanced(KK_BALANCE_RANDOM, &random);
    assert_estimates(random, mean_step + erlang_wait(0.007 / 5, mean_step, 2));
    const double two_choices = latency_when_balanced(KK_BALANCE_TWO_CHOICES, &other);
    const double least_busy = latency_when_balanced(KK_BALANCE_LEAST_BUSY, &other);
    assert_true(random.low > two_choices && two_choices > other.high);
    assert_true(least_busy > mean_step + erlang_wait(0.007, mean_step, 10));
}

/* A run is a fifth of the TTL, so only a cache that starts in its steady state passes. */
static void assert_hit_share(uint64_t keys, double zipf, double turns) {
    const double rate = 0.01, ttl = 1e6;
    kk_service *model = new_model();
    const uint32_t cache = CACHE(model, .keys = keys, .zipf = zipf, .ttl = (uint64_t)ttl);
    const uint32_t request = operation_in(model, 0);
    STEP(model, request, .kind = KK_STEP_CACHE, .cache = cache);
    TRAFFIC(model, .operation = request, .rate = rate);
    double weights = 0, answer = 0;
    for (uint64_t key = 1; key <= keys; key++) {
        weights += pow((double)key, -zipf);
    }
    for (uint64_t key = 1; key <= keys; key++) {
        const double share = pow((double)key, -zipf) / weights, reads = share * rate * ttl;
        answer += share * reads / (1 + reads);
    }
    kk_service_report *report = replicate(model, turns);
    kk_interval hits;
    assert_ok(kk_service_report_figure(report, KK_PART_CACHE, cache, KK_FIGURE_HIT_SHARE, &hits));
    assert_estimates(hits, answer);
    kk_service_report_destroy(report);
}

static void an_unlimited_cache_hits_as_renewal_theory_says(void **state) {
    (void)state;
    const double exponents[] = {0, 0.7, 1, 1.3};
    for (size_t i = 0; i < COUNT_OF(exponents); i++) {
        assert_hit_share(10000, exponents[i], 3e6);
        assert_hit_share(10000, exponents[i], 2e5);
    }
}

static void workers_that_only_call_a_small_pool_are_that_pool(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t request = operation_in(model, POOL(model, .workers = 40));
    CALL(model, request, waiting(model, POOL(model, .workers = 4), exponential(mean_step)));
    TRAFFIC(model, .operation = request, .rate = 0.003);
    assert_mean_latency(model, 2e7, mean_step + erlang_wait(0.003, mean_step, 4));
}

static void nested_connections_need_one_more_than_there_are_workers(void **state) {
    (void)state;
    for (uint64_t workers = 1; workers <= 5; workers++) {
        for (uint64_t spare = 0; spare <= 1; spare++) {
            kk_service *model = new_model();
            const uint32_t request = nest_connections(
                model, workers, SIZED(kk_service_pool, .workers = workers + spare));
            TRAFFIC(model, .operation = request, .rate = 0.003 * (double)workers);
            kk_service_sim *sim = run_for(model, 1000000);
            assert_int_equal(is_deadlocked(sim), spare == 0);
            assert_near(figure_of(sim, KK_PART_POOL, 1, KK_FIGURE_DEADLOCKED), 0, 0);
            assert_near(figure_of(sim, KK_PART_POOL, 2, KK_FIGURE_DEADLOCKED), spare == 0, 0);
            assert_int_equal(summary_of(sim, KK_PART_SERVICE, 0).turn < 200000, spare == 0);
            kk_service_sim_destroy(sim);
        }
    }
}

static void busy_clients_follow_the_universal_scalability_law(void **state) {
    (void)state;
    kk_service *model = new_model();
    const uint32_t pool = POOL(model, .contention = 0.05, .coherency = 0.01);
    TRAFFIC(model, .kind = KK_TRAFFIC_CLOSED, .clients = 20,
            .operation = waiting(model, pool, exponential(mean_step)));
    assert_mean_latency(model, 5e6, mean_step * (1 + 0.05 * 19 + 0.01 * 20 * 19));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_pool_agrees_with_the_pool_simulator),
        cmocka_unit_test(pools_in_a_row_add_their_erlang_times),
        cmocka_unit_test(a_shared_core_heeds_only_the_mean_work),
        cmocka_unit_test(a_mix_on_one_worker_follows_pollaczek_khinchine),
        cmocka_unit_test(clients_follow_mean_value_analysis),
        cmocka_unit_test(many_clients_with_a_fixed_think_time_follow_it_too),
        cmocka_unit_test(a_fork_and_join_follows_nelson_and_tantawi),
        cmocka_unit_test(random_replicas_are_each_an_erlang_queue),
        cmocka_unit_test(an_unlimited_cache_hits_as_renewal_theory_says),
        cmocka_unit_test(workers_that_only_call_a_small_pool_are_that_pool),
        cmocka_unit_test(nested_connections_need_one_more_than_there_are_workers),
        cmocka_unit_test(busy_clients_follow_the_universal_scalability_law),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
