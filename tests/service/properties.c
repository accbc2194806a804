/* What must hold of any service, over random ones that use every feature. */
#include "sketch.h"

enum {
    SKETCHES = 600,
    TURNS = 2 * BUSY_TURNS
};

static const uint32_t counts[] = {[KK_PART_TRAFFIC] = TRAFFICS,
                                  [KK_PART_OPERATION] = OPERATIONS,
                                  [KK_PART_POOL] = POOLS,
                                  [KK_PART_CACHE] = CACHES};

static void for_each_sketch(void (*check)(sketch *s, kk_service *model)) {
    for (uint64_t seed = 0; seed < SKETCHES; seed++) {
        sketch s;
        draw_sketch(&s, seed, false);
        kk_service *model = model_of(&s);
        if (model != NULL) {
            check(&s, model);
        }
    }
}

static bool is_changed(const sketch *s, uint32_t kind, uint32_t target) {
    for (size_t i = 0; i < CHANGES; i++) {
        if (s->changes[i].kind == kind && s->changes[i].target == target) {
            return true;
        }
    }
    return false;
}

static void assert_conserved(const kk_service_sim *sim, uint32_t part, uint32_t id) {
    const kk_pool_summary row = summary_over(sim, KK_PERIOD_ROW, part, id);
    assert_int_equal(row.total_attempts, row.total_completed + row.total_rejected +
                                             row.total_dropped + row.queued + row.in_flight);
    assert_true(row.succeeded <= row.completed && row.in_flight <= row.peak_in_flight);
    assert_true(row.mean_queued <= (double)row.peak_queued);
}

static double figure_of_row(const kk_service_sim *sim, uint32_t pool, uint32_t figure) {
    double value = 0;
    assert_ok(kk_service_sim_figure(sim, KK_PERIOD_ROW, KK_PART_POOL, pool, figure, &value));
    return value;
}

/* Each replica costs 1. In a rollout there may be twice as many. */
static void assert_replicas_within_limits(const sketch *s, const kk_service_sim *sim, uint32_t id) {
    const kk_service_pool *pool = &s->pools[id];
    const double mean = figure_of_row(sim, id, KK_FIGURE_REPLICAS_MEAN);
    const double paid_for = figure_of_row(sim, id, KK_FIGURE_COST_PER_MONTH);
    const bool is_rolled_out = is_changed(s, KK_SERVICE_ROLLOUT, id);
    assert_true(mean <= figure_of_row(sim, id, KK_FIGURE_REPLICAS_PEAK));
    if (pool->per != 0) {
        assert_near(mean, figure_of_row(sim, pool->per, KK_FIGURE_REPLICAS_MEAN), 0);
        return;
    }
    assert_true(mean <= paid_for && paid_for <= (is_rolled_out ? 2 : 1) * REPLICAS);
    assert_true(paid_for >= 1);
    if (!is_rolled_out && pool->autoscale_max == 0 && !is_changed(s, KK_SERVICE_SET_REPLICAS, id)) {
        assert_near(paid_for, pool->replicas, 0);
    }
}

/* One that is taken away may still be finishing, beside the one that replaces it. */
static void assert_within_limits(const sketch *s, const kk_service_sim *sim, uint32_t id) {
    const kk_service_pool *pool = &s->pools[id];
    const uint32_t host = pool->per != 0 ? pool->per : id;
    const kk_pool_summary row = summary_over(sim, KK_PERIOD_ROW, KK_PART_POOL, id);
    const bool is_fixed = !is_changed(s, KK_SERVICE_SET_REPLICAS, host) &&
                          !is_changed(s, KK_SERVICE_ROLLOUT, host) &&
                          s->pools[host].autoscale_max == 0;
    const uint64_t replicas = is_fixed ? s->pools[host].replicas : 2 * (uint64_t)REPLICAS;
    const uint64_t queues = (pool->flags & KK_SERVICE_POOL_SHARED_QUEUE) != 0 ? 1 : replicas;
    /* Checks may keep a replica out while it works off what a hang left it. */
    const bool is_all_ready = is_fixed && s->pools[host].health_every == 0;
    /* A deadlock may end the run before all that is due on that boundary. */
    const bool stops_midway = (row.flags & KK_STATS_CUT_SHORT) != 0;
    if (pool->workers != 0 && !is_changed(s, KK_SERVICE_SET_WORKERS, id)) {
        assert_true(row.worker_utilization <= 1 || !is_all_ready);
        assert_true((pool->flags & KK_SERVICE_POOL_NONBLOCKING) != 0 ||
                    row.peak_in_flight <= pool->workers * replicas);
    }
    assert_true(row.core_utilization <= 1 || !is_all_ready ||
                is_changed(s, KK_SERVICE_SET_CORES, id));
    assert_true((pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) == 0 ||
                is_changed(s, KK_SERVICE_SET_QUEUE_LIMIT, id) ||
                row.peak_queued <= pool->queue_limit * queues);
    assert_true(
        pool->max_wait == 0 || is_changed(s, KK_SERVICE_SET_MAX_WAIT, id) ||
        (row.wait_max <= (double)pool->max_wait && row.oldest_age < pool->max_wait + stops_midway));
    assert_true(pool->rate == 0 || is_changed(s, KK_SERVICE_SET_POOL_RATE, id) ||
                (double)row.calls_started <=
                    (double)replicas * (4 + pool->rate * (double)(row.turns + 1)));
}

static void assert_caches_within_limits(const sketch *s, const kk_service_sim *sim) {
    for (uint32_t id = 1; id <= CACHES; id++) {
        const kk_service_cache *cache = &s->caches[id];
        const bool is_limited =
            cache->max_entries != 0 && !is_changed(s, KK_SERVICE_SET_MAX_ENTRIES, id);
        const double stores =
            cache->per != 0 ? figure_of(sim, KK_PART_POOL, cache->per, KK_FIGURE_REPLICAS) : 1;
        assert_true(figure_of(sim, KK_PART_CACHE, id, KK_FIGURE_ENTRIES) <=
                    stores * (double)(is_limited ? cache->max_entries : cache->keys));
    }
}

static void check_every_row(sketch *s, kk_service *model) {
    kk_service_sim *sim = start(model, CONFIG(.turns = TURNS, .seed = s->random));
    while (kk_service_sim_next_row(sim, 1 + below(s, 80)) == KAPASITE_OK) {
        assert_conserved(sim, KK_PART_SERVICE, 0);
        for (uint32_t part = KK_PART_TRAFFIC; part <= KK_PART_POOL; part++) {
            for (uint32_t id = 1; id <= counts[part]; id++) {
                assert_conserved(sim, part, id);
            }
        }
        for (uint32_t id = 1; id <= POOLS; id++) {
            assert_within_limits(s, sim, id);
            assert_replicas_within_limits(s, sim, id);
        }
        assert_caches_within_limits(s, sim);
    }
    kk_service_sim_destroy(sim);
}

static void attempts_are_conserved_and_limits_hold(void **state) {
    (void)state;
    for_each_sketch(check_every_row);
}

/* From empty to empty it holds exactly. Attempts that fail have no latency, and only add time. */
static void check_littles_law(sketch *s, kk_service *model) {
    kk_service_sim *sim = start(model, CONFIG(.turns = 100000, .seed = s->random));
    assert_ok(kk_service_sim_run(sim));
    for (uint32_t id = 1; id <= POOLS && !is_deadlocked(sim); id++) {
        const kk_pool_summary pool = summary_of(sim, KK_PART_POOL, id);
        const double present = (pool.mean_queued + pool.mean_in_flight) * (double)pool.turns;
        const double stayed = pool.latency_mean * (double)pool.succeeded;
        assert_int_equal(pool.queued + pool.in_flight + pool.awaiting_retry, 0);
        assert_true(present >= stayed - 1e-3);
        if (pool.failed == 0) {
            assert_near(present, stayed, 1e-3);
        }
        if (pool.rejected + pool.dropped == 0) {
            assert_near(pool.mean_queued * (double)pool.turns,
                        pool.wait_mean * (double)pool.calls_started, 1e-3);
        }
    }
    const kk_pool_summary all = summary_of(sim, KK_PART_SERVICE, 0);
    assert_true(is_deadlocked(sim) || all.requests == all.succeeded + all.failed);
    kk_service_sim_destroy(sim);
}

static void littles_law_holds_for_each_pool(void **state) {
    (void)state;
    for_each_sketch(check_littles_law);
}

static void assert_same_figures(const kk_service_sim *a, const kk_service_sim *b, uint32_t part,
                                uint32_t id) {
    for (uint32_t figure = 0; figure <= KK_FIGURE_COST_PER_MONTH; figure++) {
        assert_near(figure_of(a, part, id, figure), figure_of(b, part, id, figure), 0);
    }
    if (part != KK_PART_CACHE) {
        const kk_pool_summary first = summary_of(a, part, id), second = summary_of(b, part, id);
        assert_memory_equal(&first, &second, sizeof first);
    }
}

static void check_rows_against_one_go(sketch *s, kk_service *model) {
    const kk_service_config *config =
        CONFIG(.turns = TURNS, .warmup_turns = below(s, 200), .seed = s->random);
    kk_service_sim *at_once = NULL;
    assert_ok(kk_service_sim_create(model, config, &at_once));
    assert_ok(kk_service_sim_run(at_once));
    kk_service_sim *in_rows = start(model, config);
    uint64_t attempts = 0;
    while (kk_service_sim_next_row(in_rows, 1 + below(s, 100)) == KAPASITE_OK) {
        const kk_pool_summary row = summary_over(in_rows, KK_PERIOD_ROW, KK_PART_SERVICE, 0);
        attempts += (row.flags & KK_STATS_WARMUP) == 0 ? row.attempts : 0;
    }
    assert_int_equal(attempts, summary_of(at_once, KK_PART_SERVICE, 0).attempts);
    assert_same_figures(at_once, in_rows, KK_PART_SERVICE, 0);
    for (uint32_t part = KK_PART_TRAFFIC; part <= KK_PART_CACHE; part++) {
        for (uint32_t id = 1; id <= counts[part]; id++) {
            assert_same_figures(at_once, in_rows, part, id);
        }
    }
    kk_service_sim_destroy(at_once);
    kk_service_sim_destroy(in_rows);
}

static void rows_change_no_result(void **state) {
    (void)state;
    for_each_sketch(check_rows_against_one_go);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attempts_are_conserved_and_limits_hold),
        cmocka_unit_test(littles_law_holds_for_each_pool),
        cmocka_unit_test(rows_change_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
