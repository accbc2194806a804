/* Fails allocation N, for every N. A run gives the right answer or says so, and leaks nothing. */
#include "replay/traffic.h"
#include "support/counting_allocator.h"

enum {
    STEPS = 400
};

typedef kapasite_status (*scenario)(const kapasite_allocator *allocator, uint32_t eviction,
                                    uint64_t *answer);

static kapasite_status replay_traffic(const kapasite_allocator *allocator, uint32_t eviction,
                                      uint64_t *answer) {
    kb_replay_config config = every_policy(KB_REPLAY_REFILL | KB_REPLAY_INFER);
    config.policies += 2;
    config.policy_count = 2;
    config.allocator = allocator;
    config.eviction = eviction;
    config.max_entries = 70;
    config.max_ttl = eviction == KB_EVICTION_LRU ? 100000 : 0;
    kb_replay *replay = NULL;
    kapasite_status status = kb_replay_create(&config, &replay);
    traffic flow = {0};
    for (int step = 0; step < STEPS && status == KAPASITE_OK; step++) {
        const kb_operation made = next_operation(&flow);
        status = kb_replay_step(replay, flow.now, &made, 1, sizeof made);
    }
    if (replay != NULL) {
        kb_replay_stats stats = {0};
        status = kb_replay_read(replay, 0, &stats, sizeof stats);
        *answer = stats.inferred_hits + 1000 * stats.held_bytes;
    }
    kb_replay_destroy(replay);
    return status;
}

static kapasite_status size_traffic(const kapasite_allocator *allocator, uint32_t eviction,
                                    uint64_t *answer) {
    const kb_sizer_config config = {.struct_size = sizeof config,
                                    .flags = eviction == KB_EVICTION_LRU ? KB_SIZER_INFER : 0,
                                    .eviction = eviction,
                                    .sample_after = eviction == KB_EVICTION_LRU ? 40 : 0,
                                    .allocator = allocator};
    kb_sizer *sizer = NULL;
    kapasite_status status = kb_sizer_create(&config, &sizer);
    traffic flow = {0};
    for (int step = 0; step < STEPS && status == KAPASITE_OK; step++) {
        const kb_operation made = next_operation(&flow);
        status = kb_sizer_step(sizer, flow.now, &made, 1, sizeof made);
    }
    if (sizer != NULL) {
        kb_size_point point = {0};
        status = kb_sizer_solve(sizer, 0.05, &point, sizeof point);
        *answer = point.memory_bytes;
    }
    kb_sizer_destroy(sizer);
    return status;
}

static void fail_each_allocation(scenario run, uint32_t eviction) {
    counting_allocator counter;
    counting_allocator_start(&counter);
    uint64_t expected = 0;
    assert_ok(run(&counter.hooks, eviction, &expected));
    const uint64_t calls = counter.calls;
    uint64_t failures = 0;
    for (uint64_t call = 1; call <= calls; call++) {
        counting_allocator_start(&counter);
        counter.fail_call = call;
        uint64_t answer = 0;
        const kapasite_status status = run(&counter.hooks, eviction, &answer);
        assert_true(status == KAPASITE_OK ? answer == expected : status == KAPASITE_ERR_NO_MEMORY);
        assert_int_equal(counter.bytes, 0);
        failures += status != KAPASITE_OK;
    }
    assert_true(failures > calls / 2);
}

static void a_replay_survives(void **state) {
    (void)state;
    fail_each_allocation(replay_traffic, KB_EVICTION_STORE);
    fail_each_allocation(replay_traffic, KB_EVICTION_LRU);
}

static void a_sizer_survives(void **state) {
    (void)state;
    fail_each_allocation(size_traffic, KB_EVICTION_STORE);
    fail_each_allocation(size_traffic, KB_EVICTION_LRU);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_survives),
        cmocka_unit_test(a_sizer_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
