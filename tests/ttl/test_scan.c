/* The scan by cursor. */
#include "ttl/fixture.h"

enum {
    LASTING = 3000,
    PASSING = 60000
};

typedef struct sightings {
    uint8_t times[LASTING + PASSING];
    uint64_t total;
} sightings;

static uint32_t note_entry(void *context, const kb_entry *entry) {
    sightings *seen = context;
    require(++seen->times[((const numbered_key *)entry->key)->number] == 1);
    seen->total++;
    return KB_KEEP;
}

static void lasting_entries_are_seen_once_while_the_index_splits_and_merges(void **state) {
    (void)state;
    static sightings seen;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    put_range(store, 0, LASTING, 8, KB_TTL_FOREVER);
    uint64_t cursor = 0;
    int64_t step = 0;
    for (kapasite_status status = KAPASITE_AGAIN; status == KAPASITE_AGAIN; step++) {
        const uint64_t before = seen.total;
        status = kb_ttl_store_scan(store, &cursor, 50, note_entry, &seen);
        assert_in_range(seen.total - before, 0, 100);
        assert_ok(kb_ttl_store_set_time(store, step));
        assert_ok(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
        if (step % 30 == 5) {
            put_range(store, LASTING, PASSING >> (step / 30 % 4), 8, 10);
            put_range(store, 0, LASTING, (size_t)step, KB_TTL_FOREVER); /* they move */
        }
    }
    assert_true(cursor == 0 && step > 50 && stats_of(store).compaction_work > 0);
    assert_null(memchr(seen.times, 0, LASTING));
    kb_ttl_store_destroy(store);
}

static uint32_t remove_if_odd(void *context, const kb_entry *entry) {
    kb_ttl_store *store = context;
    assert_ok(kb_ttl_store_peek(store, entry->key, entry->key_size, NULL, 0));
    assert_int_equal(put_number(store, 0, 0, 5), KAPASITE_ERR_REENTRY);
    return ((const numbered_key *)entry->key)->number % 2 != 0 ? KB_REMOVE : KB_KEEP;
}

static void a_visitor_removes_by_its_answer_and_sees_no_dead_entry(void **state) {
    (void)state;
    events heard = {0};
    kb_ttl_store *store =
        open_store((kb_ttl_config){.on_removal = count_event, .removal_context = &heard});
    put_range(store, 0, 1000, 8, 20);
    put_range(store, 1000, 1000, 8, 10);
    assert_ok(kb_ttl_store_set_time(store, 10));
    uint64_t cursor = 0;
    assert_ok(kb_ttl_store_scan(store, &cursor, KB_TTL_NO_BUDGET, remove_if_odd, store));
    assert_true(heard.by_cause[KB_CAUSE_REMOVED] == 500 && count_present(store, 0, 2000) == 500);
    assert_true(get_number(store, 998) && stats_of(store).hits == 1);
    kb_ttl_store_destroy(store);
}

static void a_scan_outlasts_a_clear_and_refuses_bad_arguments(void **state) {
    (void)state;
    static sightings seen;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    put_range(store, 0, PASSING, 8, 10);
    uint64_t cursor = 0;
    assert_int_equal(kb_ttl_store_scan(store, &cursor, 0, note_entry, &seen), KAPASITE_ERR_INVALID);
    assert_int_equal(kb_ttl_store_scan(store, NULL, 1, note_entry, &seen), KAPASITE_ERR_INVALID);
    assert_int_equal(kb_ttl_store_scan(store, &cursor, 1, NULL, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(kb_ttl_store_scan(store, &cursor, 100, note_entry, &seen), KAPASITE_AGAIN);
    assert_ok(kb_ttl_store_clear(store));
    assert_ok(kb_ttl_store_scan(store, &cursor, 100, note_entry, &seen));
    assert_int_equal(cursor, 0);
    kb_ttl_store_destroy(store);
}

static uint32_t choose_odd_sizes(void *context, const kb_entry *entry) {
    (void)context;
    return entry->value_size % 2 == 1 ? KB_REMOVE : KB_KEEP;
}

static void entries_are_removed_by_prefix_and_by_predicate(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    for (int number = 0; number < 3000; number++) {
        char key[16];
        const int size = snprintf(key, sizeof key, "%d", number);
        assert_ok(kb_ttl_store_put(store, key, (size_t)size, "ab", (size_t)(number % 2),
                                   number == 123 ? 1 : 9));
    }
    assert_ok(kb_ttl_store_set_time(store, 1));
    uint64_t removed = 0;
    assert_ok(kb_ttl_store_remove_prefix(store, "12", 2, &removed));
    assert_int_equal(removed, 1 + 9 + 100); /* 123 was dead */
    assert_ok(kb_ttl_store_remove_if(store, choose_odd_sizes, NULL, &removed));
    assert_int_equal(removed, 1500 - 55);
    assert_int_equal(kb_ttl_store_remove_prefix(store, NULL, 1, &removed), KAPASITE_ERR_INVALID);
    assert_int_equal(kb_ttl_store_remove_if(store, NULL, NULL, NULL), KAPASITE_ERR_INVALID);

    const kb_ttl_stats before = stats_of(store);
    kb_lookup lookups[] = {{"10", 2, NULL, 9}, {"11", 2, "", 9}};
    assert_ok(kb_ttl_store_peek_many(store, lookups, COUNT_OF(lookups), sizeof *lookups));
    assert_true(lookups[0].value != NULL && lookups[1].value == NULL && lookups[1].value_size == 0);
    assert_true(stats_of(store).hits == before.hits && stats_of(store).misses == before.misses);
    assert_int_equal(before.removed, 110 + 1445);
    kb_ttl_store_destroy(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lasting_entries_are_seen_once_while_the_index_splits_and_merges),
        cmocka_unit_test(a_visitor_removes_by_its_answer_and_sees_no_dead_entry),
        cmocka_unit_test(a_scan_outlasts_a_clear_and_refuses_bad_arguments),
        cmocka_unit_test(entries_are_removed_by_prefix_and_by_predicate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
