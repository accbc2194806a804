/* Faults that other stores have shipped, each as a whole kind, under every policy it applies to. */
#include "support/counting_allocator.h"
#include "ttl/fixture.h"

/* "k" was put at 0 with TTL 10; it is now 10, and nothing has swept. */
static kb_ttl_store *store_with_dead_key(uint32_t policy) {
    kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy});
    put_text(store, "k", 10);
    assert_ok(kb_ttl_store_set_time(store, 10));
    return store;
}

static kapasite_status try_to_revive(kb_ttl_store *store, int way) {
    void *value = NULL;
    switch (way) {
    case 0:
        return kb_ttl_store_set_ttl(store, TEXT("k"), 100, 0);
    case 1:
        return kb_ttl_store_set_ttl(store, TEXT("k"), KB_TTL_FOREVER, KB_IF_HAS_TTL);
    case 2:
        return kb_ttl_store_get_extend(store, TEXT("k"), 100, NULL, NULL);
    case 3:
        return put_with(store, "k", (kb_put_options){.flags = KB_PUT_IF_PRESENT, .ttl = 100});
    case 4:
        return kb_ttl_store_update(store, TEXT("k"), &value, NULL);
    case 5:
        return kb_ttl_store_get_copy(store, TEXT("k"), &value, sizeof value, NULL);
    default:
        return kb_ttl_store_remove(store, TEXT("k"));
    }
}

static void a_dead_entry_cannot_be_revived(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        for (int way = 0; way <= 6; way++) {
            kb_ttl_store *store = store_with_dead_key(policy);
            assert_int_equal(try_to_revive(store, way), KAPASITE_NOT_FOUND);
            assert_false(has(store, "k"));
            assert_int_equal(stats_of(store).expired_on_access, 1);
            kb_ttl_store_destroy(store);
        }
    }
}

static void a_new_entry_inherits_nothing_from_a_dead_one(void **state) {
    (void)state;
    const struct {
        kb_put_options options;
        int64_t time_left;
    } cases[] = {
        {{.flags = KB_PUT_IF_ABSENT, .ttl = 7}, 7},
        {{.flags = KB_PUT_KEEP_TTL, .ttl = 7}, 7},
        {{.flags = KB_PUT_KEEP_TTL}, KB_TTL_FOREVER},
    };
    FOR_EACH_POLICY(policy) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            kb_ttl_store *store = store_with_dead_key(policy);
            assert_ok(put_with(store, "k", cases[i].options));
            assert_int_equal(time_left_of(store, "k"), cases[i].time_left);
            kb_ttl_store_destroy(store);
        }
    }
}

static void a_huge_ttl_never_wraps_into_the_past(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy});
        assert_ok(kb_ttl_store_set_time(store, 1000));
        put_text(store, "put", INT64_MAX - 1);
        put_text(store, "set", 5);
        put_text(store, "extended", 5);
        assert_ok(kb_ttl_store_set_ttl(store, TEXT("set"), INT64_MAX - 1, 0));
        assert_ok(kb_ttl_store_get_extend(store, TEXT("extended"), INT64_MAX - 1, NULL, NULL));
        assert_int_equal(census_of(store, INT64_MAX).live_entries, 3);
        assert_ok(kb_ttl_store_set_time(store, INT64_MAX));
        assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
        assert_true(has(store, "put") && has(store, "set") && has(store, "extended"));
        kb_ttl_store_destroy(store);
    }
}

static void dead_entries_are_held_but_not_shown(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy, .entry_overhead = 64});
        put_text(store, "a", 5);
        put_text(store, "bb", 50);
        assert_ok(kb_ttl_store_set_time(store, 10));
        const kb_ttl_census census = census_of(store, 0);
        assert_true(census.live_entries == 1 && census.live_bytes == 2 + 2 + 64);
        assert_true(census.dead_entries == 1 && census.dead_bytes == 1 + 1 + 64);

        kb_entry_iter *iter = NULL;
        kb_entry entry;
        assert_ok(kb_entry_iter_create(store, &iter));
        assert_ok(kb_entry_iter_next(iter, &entry, sizeof entry));
        assert_int_equal(entry.key_size, 2);
        assert_int_equal(kb_entry_iter_next(iter, &entry, sizeof entry), KAPASITE_DONE);
        assert_int_equal(stats_of(store).held_entries, 2);
        kb_entry_iter_destroy(iter);
        kb_ttl_store_destroy(store);
    }
}

static void a_dead_entry_goes_before_a_live_one(void **state) {
    (void)state;
    const kb_ttl_config limits[] = {
        {.max_entries = 2},
        {.max_charged_bytes = 4},
        {.max_entries = 2, .flags = KB_TTL_REFUSE_WHEN_FULL},
    };
    FOR_EACH_POLICY(policy) {
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            events heard = {0};
            kb_ttl_config config = limits[i];
            config.expiry = policy;
            config.on_removal = count_event;
            config.removal_context = &heard;
            kb_ttl_store *store = open_store(config);
            put_text(store, "a", 400);
            put_text(store, "b", 100);
            assert_ok(kb_ttl_store_set_time(store, 200));
            put_text(store, "c", 400);
            assert_true(has(store, "a") && has(store, "c"));
            assert_true(heard.total == 1 && heard.by_cause[KB_CAUSE_EXPIRED] == 1);
            assert_int_equal(heard.last_key, 'b');
            kb_ttl_store_destroy(store);
        }
    }
}

static void one_dead_entry_is_found_among_1024(void **state) {
    (void)state;
    for (int64_t ttl = 100; ttl < INT64_MAX / 64; ttl *= 61) {
        kb_ttl_store *store = open_store((kb_ttl_config){.max_entries = 1024});
        put_range(store, 0, 1, 8, ttl);
        put_range(store, 1, 1023, 8, ttl + 1);
        assert_ok(kb_ttl_store_set_time(store, ttl));
        put_range(store, 1024, 1, 8, 5);
        assert_int_equal(stats_of(store).evicted, 0);
        kb_ttl_store_destroy(store);
    }
}

static void a_shared_deadline_does_not_break_the_budget(void **state) {
    (void)state;
    for (uint32_t policy = KB_EXPIRY_ORDERED; policy <= KB_EXPIRY_SAMPLED; policy++) {
        kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy});
        put_range(store, 0, 100000, 8, 100000);
        assert_ok(kb_ttl_store_set_time(store, 99999));
        assert_true(kb_ttl_store_sweep(store, 100) >= KAPASITE_OK);
        const uint64_t refiled = stats_of(store).sweep_examined;
        assert_true(refiled <= 100);
        assert_ok(kb_ttl_store_set_time(store, 100000));
        assert_int_equal(kb_ttl_store_sweep(store, 100), KAPASITE_AGAIN);
        assert_int_equal(stats_of(store).sweep_examined - refiled, 100);
        assert_int_equal(stats_of(store).held_entries, 100000 - 100);
        kb_ttl_store_destroy(store);
    }
}

/* Values shrink, so that more entries fit and the index must grow at the cap. */
static void the_index_grows_within_max_bytes(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        counting_allocator memory;
        counting_allocator_start(&memory);
        kb_ttl_store *store = open_store(
            (kb_ttl_config){.expiry = policy, .max_bytes = 2 * MIB, .allocator = &memory.hooks});
        put_range(store, 0, 20000, 200, KB_TTL_FOREVER);
        const uint64_t held_at_first = stats_of(store).held_entries;
        for (uint64_t number = 20000; number < 80000; number++) {
            const kb_ttl_stats before = stats_of(store);
            assert_ok(put_number(store, number, 8, KB_TTL_FOREVER));
            assert_true(stats_of(store).evicted - before.evicted < before.held_entries / 25);
        }
        assert_true(stats_of(store).held_entries > 3 * held_at_first);
        assert_true(memory.peak_bytes <= 2 * MIB);
        kb_ttl_store_destroy(store);
    }
}

static void a_walk_survives_reads_and_removals(void **state) {
    (void)state;
    enum {
        KEYS = 20000
    };
    FOR_EACH_POLICY(policy) {
        kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy});
        for (uint64_t number = 0; number < KEYS; number++) {
            assert_ok(put_number(store, number, number % 50, number % 4 == 0 ? 50 : 5));
        }
        assert_ok(kb_ttl_store_set_time(store, 10));
        uint8_t seen[KEYS] = {0};
        kb_entry_iter *iter = NULL;
        assert_ok(kb_entry_iter_create(store, &iter));
        for (kb_entry entry; kb_entry_iter_next(iter, &entry, sizeof entry) == KAPASITE_OK;) {
            const uint64_t number = ((const numbered_key *)entry.key)->number;
            seen[number]++;
            assert_false(get_number(store, number + 1));
            assert_true(remove_number(store, number));
            assert_true(kb_ttl_store_sweep(store, 1000) >= KAPASITE_OK);
        }
        for (size_t number = 0; number < KEYS; number++) {
            assert_int_equal(seen[number], number % 4 == 0);
        }
        kb_entry_iter_destroy(iter);
        kb_ttl_store_destroy(store);
    }
}

static void an_old_deadline_does_not_haunt_a_new_value(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        for (size_t new_size = 8; new_size <= 8000; new_size *= 10) {
            events heard = {0};
            kb_ttl_store *store = open_store((kb_ttl_config){
                .expiry = policy, .on_removal = count_event, .removal_context = &heard});
            assert_ok(put_number(store, 1, 8, 5));
            assert_ok(kb_ttl_store_set_time(store, 6));
            assert_ok(put_number(store, 1, new_size, KB_TTL_FOREVER));
            assert_true(policy == KB_EXPIRY_SAMPLED || policy == KB_EXPIRY_REDIS ||
                        next_sweep_of(store) == KB_TTL_FOREVER);
            assert_ok(kb_ttl_store_set_time(store, 1000000000));
            assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
            assert_true(get_number(store, 1));
            assert_true(heard.total == 1 && heard.by_cause[KB_CAUSE_EXPIRED] == 1);
            kb_ttl_store_destroy(store);
        }
    }
}

static void a_few_due_keys_among_a_million_cost_only_themselves(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    put_range(store, 0, 1000000, 0, 3600000);
    put_range(store, 1000000, 1000, 0, 60000);
    assert_ok(kb_ttl_store_set_time(store, 60000));
    assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
    assert_int_equal(stats_of(store).expired_by_sweep, 1000);
    assert_int_equal(stats_of(store).sweep_examined, 1000);
    kb_ttl_store_destroy(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dead_entry_cannot_be_revived),
        cmocka_unit_test(a_new_entry_inherits_nothing_from_a_dead_one),
        cmocka_unit_test(a_huge_ttl_never_wraps_into_the_past),
        cmocka_unit_test(dead_entries_are_held_but_not_shown),
        cmocka_unit_test(a_dead_entry_goes_before_a_live_one),
        cmocka_unit_test(one_dead_entry_is_found_among_1024),
        cmocka_unit_test(a_shared_deadline_does_not_break_the_budget),
        cmocka_unit_test(the_index_grows_within_max_bytes),
        cmocka_unit_test(a_walk_survives_reads_and_removals),
        cmocka_unit_test(an_old_deadline_does_not_haunt_a_new_value),
        cmocka_unit_test(a_few_due_keys_among_a_million_cost_only_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
