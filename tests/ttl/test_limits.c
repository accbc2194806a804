/* What a store does at max_bytes, and when it is set to refuse. */
#include "support/counting_allocator.h"
#include "ttl/fixture.h"

static void shift_sizes(uint32_t policy, uint64_t cap) {
    static const size_t sizes[] = {64, 200, 1500, 9000, 40000, 900, 64};
    counting_allocator memory;
    counting_allocator_start(&memory);
    kb_ttl_store *store =
        open_store((kb_ttl_config){.expiry = policy, .max_bytes = cap, .allocator = &memory.hooks});
    uint64_t first = cap / 16;
    put_range(store, 0, first, 0, 1000);
    for (size_t phase = 0; phase < COUNT_OF(sizes); phase++) {
        const uint64_t count = 2 * cap / sizes[phase];
        for (uint64_t number = first; number < first + count; number++) {
            assert_ok(put_number(store, number, sizes[phase], 1000));
            get_number(store, number % 64 * 50); /* these would pin their slabs */
        }
        const uint64_t entry_size = 16 + sizes[phase] + 8; /* with what eviction may keep for it */
        assert_true(count_present(store, first, count) * entry_size > cap / 2);
        first += count;
    }
    assert_true(memory.peak_bytes <= cap);
    assert_int_equal(memory.peak_bytes, stats_of(store).peak_allocated_bytes);
    kb_ttl_store_destroy(store);
}

static void memory_follows_the_sizes_in_use_and_stays_under_the_cap(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        shift_sizes(policy, 256 * KIB);
        shift_sizes(policy, 3 * MIB);
    }
}

static void a_large_value_evicts_about_what_it_needs(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy, .max_bytes = 4 * MIB});
        put_range(store, 0, 100000, 24, 1000);
        for (uint64_t number = 0; number < 100000; number += 2) {
            get_number(store, number); /* so that no slab empties by itself */
        }
        const uint64_t evicted = stats_of(store).evicted;
        assert_ok(put_number(store, 100000, MIB / 2, 1000));
        assert_true((stats_of(store).evicted - evicted) * 56 < MIB * 3 / 4);
        assert_ok(put_number(store, 100001, 4 * MIB - 100 * KIB, 1000));
        kb_ttl_store_destroy(store);
    }
}

static void what_cannot_fit_evicts_nothing(void **state) {
    (void)state;
    kb_ttl_store *store =
        open_store((kb_ttl_config){.max_bytes = MIB, .max_charged_bytes = 100 * MIB});
    put_range(store, 0, 1000, 24, 1000);
    assert_ok(put_number(store, 1000, 600 * KIB, 1000));
    const void *borrowed = NULL;
    const kb_put_options costly = {.flags = KB_PUT_CHARGE, .ttl = 5, .charge = 100 * MIB + 1};
    assert_int_equal(put_number(store, 2000, MIB, 1000), KAPASITE_ERR_LIMIT);
    assert_int_equal(put_number(store, 1000, 500 * KIB, 1000), KAPASITE_ERR_LIMIT);
    assert_int_equal(put_with(store, "k", costly), KAPASITE_ERR_LIMIT);
    assert_ok(kb_ttl_store_get(store, &(numbered_key){1000, 0}, 16, &borrowed, NULL));
    assert_int_equal(kb_ttl_store_put(store, TEXT("k"), borrowed, 500 * KIB, 5),
                     KAPASITE_ERR_LIMIT);
    assert_true(count_present(store, 0, 1001) == 1001 && stats_of(store).refused == 4);
    assert_ok(put_number(store, 1000, 600 * KIB, 5)); /* the same size needs no second copy */
    kb_ttl_store_destroy(store);
}

static void charges_never_wrap(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    const kb_put_options huge = {.flags = KB_PUT_CHARGE, .ttl = 5, .charge = UINT64_MAX - 1};
    assert_ok(put_with(store, "a", huge));
    assert_int_equal(put_with(store, "b", huge), KAPASITE_ERR_LIMIT);
    assert_true(has(store, "a") && stats_of(store).held_bytes == UINT64_MAX - 1);
    kb_ttl_store_destroy(store);
}

static void a_full_store_refuses_puts_but_still_takes_new_deadlines(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        kb_ttl_store *store = open_store((kb_ttl_config){
            .flags = KB_TTL_REFUSE_WHEN_FULL, .expiry = policy, .max_bytes = 256 * KIB});
        uint64_t count = 0;
        while (put_number(store, count, 24, KB_TTL_FOREVER) == KAPASITE_OK) {
            count++;
        }
        assert_true(count > 2000 && count_present(store, 0, count) == count);
        for (uint64_t number = 0; number < count; number++) {
            const int64_t ttl = (int64_t)(1 + number / 55) << number % 55;
            assert_ok(kb_ttl_store_set_ttl(store, &(numbered_key){number, 0}, 16, ttl, 0));
        }
        assert_ok(kb_ttl_store_set_time(store, INT64_MAX / 2));
        put_range(store, count, 100, 500, 5);
        assert_int_equal(stats_of(store).evicted, 0);
        kb_ttl_store_destroy(store);
    }
}

static void entries_in_use_do_not_make_a_put_evict_more(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){.max_bytes = 8 * MIB});
    put_range(store, 0, 200000, 24, 1000);
    for (uint64_t number = 0; number < 200000; number += 50) {
        get_number(store, number);
    }
    for (uint64_t number = 200000; number < 200500; number++) {
        const uint64_t evicted = stats_of(store).evicted;
        assert_ok(put_number(store, number, 4 * KIB, 1000));
        assert_true((stats_of(store).evicted - evicted) * 56 < KIB * 16 * 3); /* three slabs */
    }
    kb_ttl_store_destroy(store);
}

static void a_put_under_a_lowered_limit_keeps_its_own_entry(void **state) {
    (void)state;
    for (uint64_t held = 2; held < 40; held++) {
        kb_ttl_store *store = open_store((kb_ttl_config){0});
        put_range(store, 0, held, 8, 1000);
        const kb_ttl_limits one = {sizeof one, .max_entries = 1};
        assert_ok(kb_ttl_store_set_limits(store, &one));
        assert_ok(put_number(store, held % 2 * held, 8, 1000));
        assert_true(get_number(store, held % 2 * held));
        kb_ttl_store_destroy(store);
    }
}

static void a_store_that_has_emptied_is_held_to_its_lowered_limit(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    put_range(store, 0, 4, MIB, 1000);
    assert_ok(
        kb_ttl_store_set_limits(store, &(kb_ttl_limits){sizeof(kb_ttl_limits), .max_bytes = MIB}));
    assert_ok(kb_ttl_store_clear(store));
    assert_int_equal(put_number(store, 0, 2 * MIB, 1000), KAPASITE_ERR_LIMIT);
    kb_ttl_store_destroy(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_follows_the_sizes_in_use_and_stays_under_the_cap),
        cmocka_unit_test(a_large_value_evicts_about_what_it_needs),
        cmocka_unit_test(what_cannot_fit_evicts_nothing),
        cmocka_unit_test(charges_never_wrap),
        cmocka_unit_test(a_full_store_refuses_puts_but_still_takes_new_deadlines),
        cmocka_unit_test(entries_in_use_do_not_make_a_put_evict_more),
        cmocka_unit_test(a_put_under_a_lowered_limit_keeps_its_own_entry),
        cmocka_unit_test(a_store_that_has_emptied_is_held_to_its_lowered_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
