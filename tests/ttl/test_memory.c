/* Memory: how much a store takes, that it comes back, and running out of it. */
#include "support/counting_allocator.h"
#include "ttl/fixture.h"
#include "ttl/invariants.h"
#include "ttl/store.h"

/* Lazy and sampled expiry do not find every dead entry, so reads do that for them. */
static void reclaim_all(kb_ttl_store *store, uint64_t count, int64_t time) {
    assert_ok(kb_ttl_store_set_time(store, time));
    for (uint64_t number = 0; store->config.expiry != KB_EXPIRY_ORDERED && number < count;
         number++) {
        get_number(store, number);
    }
    while (kb_ttl_store_sweep(store, 7) == KAPASITE_AGAIN) {
    }
    check_invariants(store);
}

static void memory_comes_back_within_small_budgets(void **state) {
    (void)state;
    enum {
        ENTRIES = 200000
    };
    FOR_EACH_POLICY(policy) {
        kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy});
        assert_true(stats_of(store).allocated_bytes < 16 * KIB);
        uint64_t random = 1;
        for (uint64_t number = 0; number < ENTRIES; number++) {
            assert_ok(put_number(store, number, 24, test_below(&random, 10) == 0 ? 9000 : 100));
        }
        assert_true(stats_of(store).allocated_bytes <= UINT64_C(75) * ENTRIES);
        reclaim_all(store, ENTRIES, 100);
        assert_true(stats_of(store).allocated_bytes <= 120 * stats_of(store).held_entries);
        reclaim_all(store, ENTRIES, 9000);
        assert_true(stats_of(store).allocated_bytes < 128 * KIB);
        kb_ttl_store_destroy(store);
    }
}

static void a_small_store_of_many_sizes_stays_small(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    for (uint64_t number = 0; number < 100; number++) {
        assert_ok(put_number(store, number, number * 10, 5));
    }
    assert_true(stats_of(store).allocated_bytes < 2 * stats_of(store).held_bytes);
    kb_ttl_store_destroy(store);
}

enum {
    SCRIPT_KEYS = 1500
};

/* Grows every structure, meets the cap, and shrinks. Every value that was stored is either still
 * there or was reported. */
static void run_script(kb_ttl_store *store, const events *heard) {
    uint64_t stored = 0;
    for (uint64_t i = 0; i < UINT64_C(2) * SCRIPT_KEYS; i++) {
        const size_t size = i % 200 == 0 ? 9000 : i / 700 * 16;
        const kapasite_status status = put_number(store, i % SCRIPT_KEYS, size, 1 + (int64_t)i);
        if (status != KAPASITE_OK) {
            assert_int_equal(status, KAPASITE_ERR_NO_MEMORY);
            check_invariants(store);
        }
        stored += status == KAPASITE_OK;
        assert_true(status != KAPASITE_OK || get_number(store, i % SCRIPT_KEYS));
    }
    kb_entry_iter *iter = NULL;
    const kapasite_status status = kb_entry_iter_create(store, &iter);
    assert_int_equal(status, iter != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY);
    kb_entry_iter_destroy(iter);
    reclaim_all(store, SCRIPT_KEYS, 2 * SCRIPT_KEYS - 5);
    assert_int_equal(stats_of(store).held_entries + heard->total, stored);
}

static void any_one_allocation_may_fail(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        counting_allocator memory = {0};
        for (uint64_t failing = 1; failing == 1 || memory.calls >= failing - 1; failing++) {
            events heard = {0};
            counting_allocator_start(&memory);
            memory.fail_call = failing;
            const kb_ttl_config config = {sizeof config,
                                          KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH,
                                          policy,
                                          .max_bytes = 160 * KIB,
                                          .on_removal = count_event,
                                          .removal_context = &heard,
                                          .allocator = &memory.hooks};
            kb_ttl_store *store = NULL;
            assert_int_equal(kb_ttl_store_create(&config, &store),
                             failing == 1 ? KAPASITE_ERR_NO_MEMORY : KAPASITE_OK);
            if (store != NULL) {
                run_script(store, &heard);
            }
            kb_ttl_store_destroy(store);
            assert_int_equal(memory.bytes, 0);
        }
        assert_true(memory.calls > 100);
    }
}

static void sweeps_need_no_memory(void **state) {
    (void)state;
    counting_allocator memory;
    counting_allocator_start(&memory);
    kb_ttl_store *store = open_store((kb_ttl_config){.allocator = &memory.hooks});
    for (uint64_t number = 0; number < 30000; number++) {
        assert_ok(put_number(store, number, 24, (INT64_C(1) << 30) + (int64_t)(number * number)));
    }
    memory.fail_all = true;
    for (int64_t step = 0; step <= 30000; step += 500) {
        assert_ok(kb_ttl_store_set_time(store, (INT64_C(1) << 30) + step * step - 1));
        assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
        assert_int_equal(stats_of(store).held_entries, 30000 - step);
    }
    check_invariants(store);
    kb_ttl_store_destroy(store);
}

/* Whoever knows the secret can pick keys that agree in their directory bits. */
static void colliding_keys_cannot_blow_up_the_directory(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.max_bytes = 256 * KIB});
    uint64_t stored = 0, last_stored = 0;
    kapasite_status status = KAPASITE_OK;
    for (numbered_key key = {0}; status == KAPASITE_OK; key.number++) {
        const uint64_t hash = kb_hash(&store->table.index.secret, kb_bytes_from(&key, sizeof key));
        if (kb_directory_bits(hash) % 2048 == 0 &&
            (status = put_number(store, key.number, 0, 5)) == KAPASITE_OK) {
            stored++;
            last_stored = key.number;
        }
    }
    assert_int_equal(status, KAPASITE_ERR_LIMIT);
    assert_true(store->table.index.shape.directory_mask < 1024 && get_number(store, last_stored));
    assert_int_equal(stats_of(store).held_entries, stored);
    check_invariants(store);
    kb_ttl_store_destroy(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_comes_back_within_small_budgets),
        cmocka_unit_test(a_small_store_of_many_sizes_stays_small),
        cmocka_unit_test(any_one_allocation_may_fail),
        cmocka_unit_test(sweeps_need_no_memory),
        cmocka_unit_test(colliding_keys_cannot_blow_up_the_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
