/* Each call's own contract, and what it does with bad input. */
#include "ttl/fixture.h"

#include <math.h>

static void require_refused(kb_ttl_config config, kapasite_status status, const char *field) {
    config.struct_size = config.struct_size != 0 ? config.struct_size : sizeof config;
    kb_ttl_store *store = (kb_ttl_store *)&config;
    assert_int_equal(kb_ttl_store_create(&config, &store), status);
    assert_null(store);
    const char *text = kb_ttl_config_check(&config);
    require(text != NULL);
    assert_memory_equal(text, field, strlen(field));
}

static int64_t read_variable(void *context) {
    return *(int64_t *)context;
}

static void a_bad_config_names_its_field(void **state) {
    (void)state;
    const kapasite_allocator half_an_allocator = {0};
    const kapasite_status invalid = KAPASITE_ERR_INVALID, unsupported = KAPASITE_ERR_UNSUPPORTED;
    require_refused((kb_ttl_config){.struct_size = 16}, invalid, "struct_size");
    require_refused((kb_ttl_config){.flags = 1u << 31}, unsupported, "flags");
    require_refused((kb_ttl_config){.expiry = 4}, unsupported, "expiry");
    require_refused((kb_ttl_config){.reserved = 1}, unsupported, "reserved");
    require_refused((kb_ttl_config){.sample_size = UINT64_MAX}, invalid, "sample_size");
    require_refused((kb_ttl_config){.sample_rounds = UINT64_MAX}, invalid, "sample_rounds");
    require_refused((kb_ttl_config){.sample_repeat_share = NAN}, invalid, "sample_repeat_share");
    require_refused((kb_ttl_config){.sample_period = -1}, invalid, "sample_period");
    require_refused((kb_ttl_config){.entry_overhead = UINT64_MAX}, invalid, "entry_overhead");
    require_refused((kb_ttl_config){.max_bytes = KB_MIN_MAX_BYTES - 1}, invalid, "max_bytes");
    require_refused((kb_ttl_config){.hash_seed = 1}, invalid, "hash_seed");
    require_refused((kb_ttl_config){.allocator = &half_an_allocator}, invalid, "allocator");
    require_refused((kb_ttl_config){.flags = KB_TTL_MANUAL_CLOCK, .clock = read_variable}, invalid,
                    "clock");
    assert_null(kb_ttl_config_check(NULL));
}

static void null_pointers_get_a_status(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    put_text(store, "k", 5);
    kb_entry_iter *iter = NULL;
    kb_ttl_stats stats;
    kb_ttl_census census;
    kb_entry entry;
    int64_t time = 0;
    const kapasite_status statuses[] = {
        kb_ttl_store_create(NULL, NULL),
        kb_ttl_store_put(NULL, TEXT("k"), TEXT("v"), 1),
        kb_ttl_store_put(store, NULL, 1, TEXT("v"), 1),
        kb_ttl_store_put(store, TEXT("k"), NULL, 1, 1),
        kb_ttl_store_put_with(store, TEXT("k"), TEXT("v"), NULL),
        kb_ttl_store_get(NULL, TEXT("sixteen byte key"), NULL, NULL),
        kb_ttl_store_get(store, NULL, 16, NULL, NULL),
        kb_ttl_store_update(store, TEXT("k"), NULL, NULL),
        kb_ttl_store_get_extend(NULL, TEXT("k"), 1, NULL, NULL),
        kb_ttl_store_get_copy(store, TEXT("k"), NULL, 1, NULL),
        kb_ttl_store_get_entry(store, TEXT("k"), NULL, sizeof entry),
        kb_ttl_store_get_many(store, NULL, 1, sizeof(kb_lookup)),
        kb_ttl_store_peek(NULL, TEXT("k"), NULL, 0),
        kb_ttl_store_remove(store, NULL, 1),
        kb_ttl_store_clear(NULL),
        kb_ttl_store_set_ttl(NULL, TEXT("k"), 1, 0),
        kb_ttl_store_time_left(store, TEXT("k"), NULL),
        kb_ttl_store_now(store, NULL),
        kb_ttl_store_set_time(NULL, 1),
        kb_ttl_store_sweep(NULL, 1),
        kb_ttl_store_next_sweep(NULL, &time),
        kb_ttl_store_stats(NULL, &stats, sizeof stats),
        kb_ttl_store_census(store, 0, NULL, sizeof census),
        kb_entry_iter_create(NULL, &iter),
        kb_entry_iter_next(NULL, &entry, sizeof entry),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        assert_int_equal(statuses[i], KAPASITE_ERR_INVALID);
    }
    assert_int_equal(time_left_of(store, "k"), 5);
    kb_entry_iter_destroy(NULL);
    kb_ttl_store_destroy(NULL);
    kb_ttl_store_destroy(store);
}

static void bad_arguments_change_nothing(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    assert_ok(kb_ttl_store_set_time(store, 10));
    put_text(store, "k", 5);
    const kb_ttl_stats before = stats_of(store);
    kb_ttl_census census;
    kb_lookup lookups[] = {{TEXT("k"), NULL, 0}, {NULL, 1, NULL, 0}};
    const kapasite_status statuses[] = {
        kb_ttl_store_put(store, TEXT("k"), TEXT("v"), 0),
        kb_ttl_store_put(store, TEXT("k"), TEXT("v"), -1),
        put_with(store, "k", (kb_put_options){0}),
        put_with(store, "k", (kb_put_options){.flags = KB_PUT_KEEP_TTL, .ttl = -1}),
        put_with(store, "k",
                 (kb_put_options){.flags = KB_PUT_IF_ABSENT | KB_PUT_IF_PRESENT, .ttl = 1}),
        put_with(store, "k", (kb_put_options){.flags = KB_PUT_DEADLINE, .ttl = 1, .deadline = 99}),
        put_with(store, "k", (kb_put_options){.ttl = 1, .deadline = 99}),
        put_with(store, "k", (kb_put_options){.ttl = 1, .charge = 99}),
        kb_ttl_store_set_ttl(store, TEXT("k"), 0, KB_IF_LATER | KB_IF_EARLIER),
        kb_ttl_store_set_ttl(store, TEXT("k"), 0, KB_IF_NO_TTL | KB_IF_EARLIER),
        kb_ttl_store_get_extend(store, TEXT("k"), 0, NULL, NULL),
        kb_ttl_store_get_many(store, lookups, 2, sizeof *lookups),
        kb_ttl_store_get_many(store, lookups, 1, sizeof *lookups - 8),
        kb_ttl_store_set_time(store, 9),
        kb_ttl_store_sweep(store, 0),
        kb_ttl_store_census(store, -1, &census, sizeof census),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        assert_int_equal(statuses[i], KAPASITE_ERR_INVALID);
    }
    assert_int_equal(kb_ttl_store_set_ttl(store, TEXT("k"), 0, 16), KAPASITE_ERR_UNSUPPORTED);
    assert_int_equal(put_with(store, "k", (kb_put_options){.flags = 32, .ttl = 1}),
                     KAPASITE_ERR_UNSUPPORTED);
    assert_int_equal(kb_ttl_store_put(store, "k", KB_MAX_KEY_SIZE + 1, TEXT("v"), 1),
                     KAPASITE_ERR_LIMIT);
    assert_int_equal(kb_ttl_store_put(store, TEXT("k"), "v", (size_t)KB_MAX_VALUE_SIZE + 1, 1),
                     KAPASITE_ERR_LIMIT);
    const kb_ttl_stats after = stats_of(store);
    assert_memory_equal(&before, &after, sizeof before);
    assert_int_equal(time_left_of(store, "k"), 5);
    kb_ttl_store_destroy(store);
}

static void empty_keys_and_values_need_no_pointer(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    const void *value = NULL;
    size_t size = 1;
    assert_ok(kb_ttl_store_put(store, NULL, 0, NULL, 0, 5));
    assert_ok(kb_ttl_store_get(store, "", 0, &value, &size));
    assert_true(value != NULL && size == 0);
    assert_ok(kb_ttl_store_get_copy(store, NULL, 0, NULL, 0, NULL));
    assert_ok(kb_ttl_store_remove(store, NULL, 0));
    kb_ttl_store_destroy(store);
}

static void keys_that_differ_in_any_one_byte_are_distinct(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    for (int pass = 0; pass < 2; pass++) {
        for (size_t at = 0, size = 1; size <= 300; at = (at + 1) % size, size += at == 0) {
            unsigned char key[300] = {0};
            key[at] = 1;
            size_t stored = at;
            assert_ok(pass == 0
                          ? kb_ttl_store_put(store, key, size, &at, sizeof at, 5)
                          : kb_ttl_store_get_copy(store, key, size, &stored, sizeof at, NULL));
            assert_int_equal(stored, at);
        }
    }
    assert_int_equal(stats_of(store).held_entries, 300 * 301 / 2);
    kb_ttl_store_destroy(store);
}

static void a_short_buffer_is_told_the_size(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    put_text(store, "seven!!", 5);
    char buffer[8] = "";
    size_t size = 0;
    assert_int_equal(kb_ttl_store_get_copy(store, TEXT("seven!!"), buffer, 6, &size),
                     KAPASITE_ERR_LIMIT);
    assert_true(size == 7 && buffer[0] == 0);
    assert_ok(kb_ttl_store_get_copy(store, TEXT("seven!!"), buffer, 7, &size));
    assert_string_equal(buffer, "seven!!");
    kb_ttl_store_destroy(store);
}

static void a_batch_may_borrow_its_keys_from_entries_that_it_reclaims(void **state) {
    (void)state;
    kb_ttl_config config = {.clock = read_variable, .clock_context = &(int64_t){0}};
    kb_ttl_store *store = open_store(config);
    assert_ok(kb_ttl_store_put(store, TEXT("short-lived"), TEXT("lasting"), 5));
    assert_ok(kb_ttl_store_put(store, TEXT("lasting"), TEXT("a value of another size class"), 50));
    kb_lookup lookups[40];
    for (size_t i = 0; i < COUNT_OF(lookups); i++) {
        lookups[i] = (kb_lookup){TEXT("short-lived"), NULL, 0};
    }
    assert_ok(
        kb_ttl_store_get(store, TEXT("short-lived"), &lookups[39].key, &lookups[39].key_size));
    *(int64_t *)config.clock_context = 10;
    assert_ok(kb_ttl_store_get_many(store, lookups, COUNT_OF(lookups), sizeof *lookups));
    assert_int_equal(lookups[39].value_size, strlen("a value of another size class"));
    assert_true(stats_of(store).misses == 39 && stats_of(store).expired_on_access == 1);
    kb_ttl_store_destroy(store);
}

static void a_put_or_a_clear_ends_a_walk(void **state) {
    (void)state;
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    for (int ending = 0; ending < 3; ending++) {
        kb_entry_iter *iter = NULL;
        kb_entry entry;
        put_text(store, "k", 5);
        assert_ok(kb_entry_iter_create(store, &iter));
        assert_int_equal(
            put_with(store, "k", (kb_put_options){.flags = KB_PUT_IF_ABSENT, .ttl = 1}),
            KAPASITE_NOT_APPLIED);
        assert_ok(kb_entry_iter_next(iter, &entry, sizeof entry));
        if (ending == 0) {
            put_text(store, "k", 5);
        } else if (ending == 1) {
            assert_ok(kb_ttl_store_clear(store));
        } else {
            kb_ttl_store_destroy(store);
        }
        assert_int_equal(kb_entry_iter_next(iter, &entry, sizeof entry), KAPASITE_ERR_INVALID);
        kb_entry_iter_destroy(iter);
    }
}

static void the_default_clock_runs_by_itself(void **state) {
    (void)state;
    kb_ttl_store *store = NULL;
    assert_ok(kb_ttl_store_create(NULL, &store));
    assert_int_equal(kb_ttl_store_set_time(store, INT64_MAX), KAPASITE_ERR_INVALID);
    put_text(store, "a brief one", 2);
    put_text(store, "an hour long", 3600000);
    int64_t start = 0, now = 0;
    assert_ok(kb_ttl_store_now(store, &start));
    while (now < start + 2) {
        assert_ok(kb_ttl_store_now(store, &now));
    }
    assert_int_equal(kb_ttl_store_get(store, TEXT("a brief one"), NULL, NULL), KAPASITE_NOT_FOUND);
    assert_ok(kb_ttl_store_get(store, TEXT("an hour long"), NULL, NULL));
    kb_ttl_store_destroy(store);
}

static void a_clock_that_steps_back_revives_nothing(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        int64_t time = -100;
        kb_ttl_store *store = open_store(
            (kb_ttl_config){.expiry = policy, .clock = read_variable, .clock_context = &time});
        put_text(store, "twelve bytes", 10);
        time = -90;
        assert_false(has(store, "twelve bytes"));
        time = -95;
        assert_int_equal(kb_ttl_store_get(store, TEXT("twelve bytes"), NULL, NULL),
                         KAPASITE_NOT_FOUND);
        kb_ttl_store_destroy(store);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_config_names_its_field),
        cmocka_unit_test(null_pointers_get_a_status),
        cmocka_unit_test(bad_arguments_change_nothing),
        cmocka_unit_test(empty_keys_and_values_need_no_pointer),
        cmocka_unit_test(keys_that_differ_in_any_one_byte_are_distinct),
        cmocka_unit_test(a_short_buffer_is_told_the_size),
        cmocka_unit_test(a_batch_may_borrow_its_keys_from_entries_that_it_reclaims),
        cmocka_unit_test(a_put_or_a_clear_ends_a_walk),
        cmocka_unit_test(the_default_clock_runs_by_itself),
        cmocka_unit_test(a_clock_that_steps_back_revives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
