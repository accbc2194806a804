/* What a store or a cache keeps where values are large, or differ in size. */
#include "bench/eviction/sized.h"
#include "ttl/either.h"

#include <time.h>

#define MB ((size_t)1000000)

static either open_manual(handle_kind kind, kb_ttl_config config) {
    config.flags |= KB_TTL_MANUAL_CLOCK;
    return open_either(kind, config);
}

/* A get, and a put if it misses. Returns whether it did. */
static bool request(either handle, uint64_t key, size_t size) {
    const bool misses = !either_get(handle, key);
    if (misses) {
        either_put(handle, key, size, 1000);
    }
    return misses;
}

static void a_hot_large_key_outlasts_unread_ones(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either handle = open_manual(kind, (kb_ttl_config){.max_bytes = 32 * MB});
        uint64_t misses = 0;
        for (uint64_t key = 1; key <= 200; key++) {
            misses += request(handle, 0, 5 * MB);
            either_put(handle, key, 4 * MB, 1000);
        }
        assert_int_equal(misses, 1);
        close_either(handle);
    }
}

static void what_is_pinned_stays(void **state) {
    (void)state;
    const either handle = open_manual(A_CACHE, (kb_ttl_config){.max_bytes = 32 * MB});
    kb_pin *pins[5];
    for (uint64_t key = 0; key < 15; key++) {
        either_put(handle, key, key < 5 ? 5 * MB : 4 * MB, 1000);
        if (key < 5) {
            assert_ok(kb_cache_pin(handle.cache, &key, sizeof key, &pins[key]));
        }
    }
    for (uint64_t key = 0; key < 5; key++) {
        assert_true(either_get(handle, key));
        kb_pin_release(pins[key]);
    }
    close_either(handle);
}

static void put_once(either *handle) {
    if (either_stats(*handle).evicted == 0) {
        either_put(*handle, 1000, MIB, 1000);
    }
}

static kapasite_status put_during_save(void *handle, const void *bytes, size_t size) {
    (void)bytes;
    if (size >= MIB) {
        put_once(handle);
    }
    return KAPASITE_OK;
}

static uint32_t put_during_scan(void *handle, const kb_entry *entry) {
    (void)entry;
    put_once(handle);
    return KB_KEEP;
}

static void one_put_during_a_save_or_a_scan_evicts_one_entry(void **state) {
    (void)state;
    for (int scans = 0; scans < 2; scans++) {
        either handle =
            open_manual(A_CACHE, (kb_ttl_config){.max_bytes = 64 * MIB, .max_entries = 1000});
        for (uint64_t key = 0; key < 63; key++) {
            either_put(handle, key, MIB, 1000);
        }
        uint64_t cursor = 0;
        assert_ok(
            scans ? kb_cache_scan(handle.cache, &cursor, KB_TTL_NO_BUDGET, put_during_scan, &handle)
                  : kb_cache_save_to(handle.cache, put_during_save, &handle));
        assert_true(either_stats(handle).evicted == 1 && either_stats(handle).held_entries == 63);
        close_either(handle);
    }
}

/* With `is_charged`, the values are empty. */
static uint64_t misses_on(sized_trace sized, either handle, bool is_charged) {
    for (uint32_t i = 0; i < sized.requests.length; i++) {
        const uint64_t key = sized.requests.keys[i];
        const kb_put_options options = {sizeof options, KB_PUT_CHARGE, .ttl = 1000,
                                        .charge = sized.sizes[key]};
        if (!is_charged) {
            request(handle, key, sized.sizes[key]);
        } else if (!either_get(handle, key)) {
            assert_ok(EITHER(handle, put_with, &key, sizeof key, NULL, 0, &options));
        }
    }
    const uint64_t misses = either_stats(handle).misses;
    close_either(handle);
    return misses;
}

static uint32_t megabytes(traffic *t) {
    return (uint32_t)(MB + draw_unit(t) * 7 * MB);
}

static uint32_t few_keys(traffic *t) {
    return draw_rank(t, 500, 0.9);
}

static void a_cache_of_a_few_large_values_does_as_well_as_a_store(void **state) {
    (void)state;
    const sized_trace sized =
        with_sizes(generate_trace(&(struct traffic_kind){"", few_keys}, 20000),
                   &(struct size_kind){"", megabytes});
    const kb_ttl_config config = {.max_charged_bytes = 64 * MB};
    const uint64_t store_hits = 20000 - misses_on(sized, open_manual(A_STORE, config), true);
    const uint64_t cache_hits = 20000 - misses_on(sized, open_manual(A_CACHE, config), true);
    assert_true(store_hits > 20000 / 4 && cache_hits >= store_hits - store_hits / 50);
    free(sized.sizes);
    free(sized.requests.keys);
}

static uint32_t some_keys(traffic *t) {
    return draw_rank(t, 20000, 0.9);
}

static void mixed_sizes_miss_about_as_seldom_as_under_gdsf(void **state) {
    (void)state;
    const trace requests = generate_trace(&(struct traffic_kind){"", some_keys}, 100000);
    for (size_t i = 1; i < COUNT_OF(size_kinds); i += 2) {
        const sized_trace sized = with_sizes(requests, &size_kinds[i]);
        const uint64_t room = distinct_bytes(sized) / 10, best = gdsf_losses(sized, room).misses;
        FOR_EACH_HANDLE(kind) {
            const kb_ttl_config charged = {.max_charged_bytes = room};
            const kb_ttl_config blind = {.flags = KB_TTL_IGNORE_SIZE, .max_charged_bytes = room};
            /* What the entries take besides their values comes on top. */
            const kb_ttl_config real = {.max_bytes = room + room / 8};
            assert_in_range(misses_on(sized, open_manual(kind, charged), true), 0,
                            best + best / 20);
            assert_in_range(misses_on(sized, open_manual(kind, real), false), 0, best + best / 20);
            assert_true(misses_on(sized, open_manual(kind, blind), true) > best + best / 20);
        }
        free(sized.sizes);
    }
    free(requests.keys);
}

static uint64_t hits_beside_flood(handle_kind kind, uint64_t first_word) {
    const either handle = open_manual(kind, (kb_ttl_config){.max_entries = 1000});
    for (uint64_t i = 0; i < 50000; i++) {
        const uint64_t key[2] = {first_word, i};
        request(handle, i % 500, 8);
        for (uint64_t more = 0; more < 3; more++) {
            assert_ok(EITHER(handle, put, ((uint64_t[]){key[0], key[1] * 3 + more}), sizeof key,
                             NULL, 0, 1000));
        }
    }
    const uint64_t hits = either_stats(handle).hits;
    close_either(handle);
    return hits;
}

static void no_chosen_key_does_more_harm_than_any_other(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        assert_true(hits_beside_flood(kind, 1) > 48000);
        assert_true(hits_beside_flood(kind, UINT64_C(0x243f6a8885a308d3)) > 48000);
    }
}

static void hear(void *context, const kb_entry *entry) {
    (void)context, (void)entry;
}

static void values_that_grow_fill_the_cap_with_a_listener_too(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either handle =
            open_manual(kind, (kb_ttl_config){.max_bytes = 16 * MIB, .on_removal = hear});
        uint64_t random = 1;
        for (uint64_t step = 0; step < 400000; step++) { /* the survivors are scattered */
            either_put(handle, test_below(&random, 200000), step < 200000 ? 24 : 500, 1000);
            either_get(handle, test_below(&random, 200000));
        }
        assert_true(either_stats(handle).held_bytes > 16 * MIB / 10 * 7);
        close_either(handle);
    }
}

static uint64_t held_after_filling(either handle, uint64_t first, uint64_t cap) {
    for (uint64_t key = first; key < first + cap / 100; key++) {
        either_put(handle, key, 100, 1000);
    }
    return either_stats(handle).held_entries;
}

static void a_lowered_limit_holds_what_a_new_one_would(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either lowered = open_manual(kind, (kb_ttl_config){.max_bytes = 96 * MIB});
        held_after_filling(lowered, 0, 96 * MIB);
        for (uint64_t cap = 12 * MIB; cap > MIB; cap /= 6) {
            const either fresh = open_manual(kind, (kb_ttl_config){.max_bytes = cap});
            assert_ok(EITHER(lowered, set_limits,
                             &(kb_ttl_limits){sizeof(kb_ttl_limits), .max_bytes = cap}));
            assert_ok(EITHER(lowered, sweep, KB_TTL_NO_BUDGET));
            assert_true(held_after_filling(lowered, cap << 8, 2 * cap) >=
                        held_after_filling(fresh, 0, 2 * cap) / 10 * 9);
            close_either(fresh);
        }
        close_either(lowered);
    }
}

static void an_empty_handle_is_small(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either handle =
            open_manual(kind, (kb_ttl_config){.max_bytes = 1024 * MIB, .on_removal = hear});
        assert_true(either_stats(handle).allocated_bytes < 16 * KIB);
        close_either(handle);
    }
}

/* The dead entries share a slot of the wheel with many more that are live. */
static void dead_entries_go_before_a_put_is_refused_however_many_are_held(void **state) {
    (void)state;
    enum {
        ROOM = 500000,
        FAR = 1 << 20
    };
    FOR_EACH_HANDLE(kind) {
        const either handle = open_manual(
            kind, (kb_ttl_config){.flags = KB_TTL_REFUSE_WHEN_FULL, .max_entries = ROOM});
        for (uint64_t key = 0; key < ROOM; key++) {
            either_put(handle, key, 0, key < ROOM / 25 ? FAR : FAR + 30000);
        }
        assert_ok(EITHER(handle, set_time, FAR));
        for (uint64_t key = ROOM; key < ROOM + ROOM / 25; key++) {
            either_put(handle, key, 0, 1000);
        }
        assert_int_equal(EITHER(handle, put, "one more", 8, NULL, 0, 1000), KAPASITE_ERR_LIMIT);
        close_either(handle);
    }
}

/* So that a time inside a value, such as a session's latest end, outlasts a restart of the machine.
 */
static void the_default_clock_starts_from_the_date(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either handle = open_either(kind, (kb_ttl_config){0});
        int64_t now = 0;
        assert_ok(EITHER(handle, now, &now));
        assert_in_range(now / 1000, time(NULL) - 60, time(NULL) + 2);
        close_either(handle);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hot_large_key_outlasts_unread_ones),
        cmocka_unit_test(what_is_pinned_stays),
        cmocka_unit_test(one_put_during_a_save_or_a_scan_evicts_one_entry),
        cmocka_unit_test(a_cache_of_a_few_large_values_does_as_well_as_a_store),
        cmocka_unit_test(mixed_sizes_miss_about_as_seldom_as_under_gdsf),
        cmocka_unit_test(no_chosen_key_does_more_harm_than_any_other),
        cmocka_unit_test(values_that_grow_fill_the_cap_with_a_listener_too),
        cmocka_unit_test(a_lowered_limit_holds_what_a_new_one_would),
        cmocka_unit_test(an_empty_handle_is_small),
        cmocka_unit_test(dead_entries_go_before_a_put_is_refused_however_many_are_held),
        cmocka_unit_test(the_default_clock_starts_from_the_date),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
