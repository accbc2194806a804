/* The engine against the plain model, where nothing is left to chance. */
#include "plain_model.h"

enum {
    SKETCHES = 600,
    DRAINED_TURNS = 20000
};

static void assert_same(const kk_pool_summary *ours, const plain_tally *plain) {
    const double turns = (double)ours->turns;
    assert_int_equal(ours->attempts, plain->attempts);
    assert_int_equal(ours->succeeded, plain->succeeded);
    assert_int_equal(ours->completed, plain->completed);
    assert_int_equal(ours->timed_out, plain->timed_out);
    assert_int_equal(ours->rejected, plain->rejected);
    assert_int_equal(ours->dropped, plain->dropped);
    assert_int_equal(ours->queued, plain->queued);
    assert_int_equal(ours->in_flight, plain->running);
    assert_near(ours->latency_mean * (double)plain->succeeded, plain->latency_sum, 1e-3);
    assert_near(ours->wait_mean * (double)plain->started, plain->wait_sum, 1e-3);
    assert_near(ours->mean_queued * turns, plain->queued_turns, 1e-3);
    assert_near(ours->mean_in_flight * turns, plain->running_turns, 1e-3);
}

static void assert_all_same(const kk_service_sim *sim, const plain_result *plain) {
    for (uint32_t id = 1; id <= OPERATIONS; id++) {
        const kk_pool_summary ours = summary_of(sim, KK_PART_OPERATION, id);
        assert_same(&ours, &plain->operations[id]);
    }
    for (uint32_t id = 1; id <= TRAFFICS; id++) {
        const kk_pool_summary ours = summary_of(sim, KK_PART_TRAFFIC, id);
        assert_same(&ours, &plain->traffics[id]);
        assert_int_equal(ours.failed, plain->traffics[id].failed);
    }
    for (uint32_t id = 1; id <= CACHES; id++) {
        const double hit_share = figure_of(sim, KK_PART_CACHE, id, KK_FIGURE_HIT_SHARE);
        assert_near(hit_share * (double)plain->gets[id], plain->hits[id], 1e-6);
    }
}

static void every_count_and_time_agrees(void **state) {
    (void)state;
    uint32_t compared = 0;
    for (uint64_t seed = 0; seed < SKETCHES; seed++) {
        sketch s;
        draw_sketch(&s, seed, true);
        const uint64_t turns = 1 + below(&s, 2 * BUSY_TURNS);
        kk_service *model = model_of(&s);
        kk_service_sim *sim = model != NULL ? run_for(model, turns) : NULL;
        if (sim != NULL && !is_deadlocked(sim)) {
            const plain_result plain = run_plain_model(&s, turns);
            assert_all_same(sim, &plain);
            compared++;
        }
        kk_service_sim_destroy(sim);
    }
    assert_true(compared > SKETCHES * 3 / 4);
}

static void assert_parts_add_up(const kk_service_sim *sim, const plain_result *plain) {
    for (uint32_t id = 1; id <= OPERATIONS; id++) {
        double sum = 0;
        kk_time_part part;
        for (uint64_t i = 0; kk_service_sim_time_part(sim, id, i, &part, sizeof part) == 0; i++) {
            sum += part.queued + part.served + part.backoff + part.joined;
        }
        assert_near(sum * (double)plain->requests[id], plain->request_turns[id], 1e-3);
    }
}

/* Once requests stop, everything ends unless it is deadlocked. */
static void a_service_drains_or_is_found_deadlocked(void **state) {
    (void)state;
    uint32_t deadlocks = 0;
    for (uint64_t seed = SKETCHES; seed < 2 * (uint64_t)SKETCHES; seed++) {
        sketch s;
        draw_sketch(&s, seed, true);
        kk_service *model = model_of(&s);
        if (model == NULL) {
            continue;
        }
        kk_service_sim *sim = run_for(model, 1000000);
        const bool is_stuck = is_deadlocked(sim);
        const plain_result plain = run_plain_model(&s, is_stuck ? 2 * BUSY_TURNS : DRAINED_TURNS);
        for (uint32_t id = 1; id <= POOLS; id++) {
            const bool is_named = figure_of(sim, KK_PART_POOL, id, KK_FIGURE_DEADLOCKED) != 0;
            assert_true(is_named ? plain.running_in[id] != 0
                                 : is_stuck || plain.running_in[id] == 0);
        }
        if (!is_stuck) {
            assert_parts_add_up(sim, &plain);
        }
        deadlocks += is_stuck;
        kk_service_sim_destroy(sim);
    }
    assert_true(deadlocks > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_count_and_time_agrees),
        cmocka_unit_test(a_service_drains_or_is_found_deadlocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
