/* The per-turn iterator and its generated traffic. */
#include "support/counting_allocator.h"
#include "ttl/fixture.h"

#include <math.h>

static const kb_key_class classes[] = {{.prefix = "a:", .ttl = 5, .share = 0.25},
                                       {.prefix = "bb:", .ttl = 90, .share = 0.75}};

static kb_workload_config traffic(void) {
    return (kb_workload_config){.struct_size = sizeof(kb_workload_config),
                                .flags = KB_WORKLOAD_CENSUS,
                                .turns = 1001,
                                .puts_per_turn = 7.5,
                                .gets_per_turn = 20,
                                .key_digits = 3,
                                .value_size = 10,
                                .hot_window = 50,
                                .hot_share = 0.5,
                                .classes = classes,
                                .class_count = COUNT_OF(classes),
                                .class_size = sizeof *classes};
}

static kb_ttl_stats run_and_add_rows(uint32_t policy, kb_workload_config workload,
                                     uint64_t turns_per_row) {
    kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy, .max_entries = 500});
    kb_turn_iter *iter = NULL;
    assert_ok(kb_turn_iter_create(store, &workload, turns_per_row, &iter));
    kb_turn_stats row, sum = {0};
    while (kb_turn_iter_next(iter, &row, sizeof row) == KAPASITE_OK) {
        assert_int_equal(row.turn, sum.turns += row.turns);
        assert_int_equal(row.dead_bytes, census_of(store, 0).dead_bytes);
        sum.puts += row.puts;
        sum.hits += row.hits;
        sum.misses += row.misses;
        sum.lag_sum += row.lag_sum;
        sum.evicted +=
            row.evicted + row.expired_on_access + row.expired_by_sweep + row.expired_at_limit;
        assert_int_equal(row.held_entries, sum.puts - sum.evicted);
    }
    const kb_ttl_stats stats = stats_of(store);
    assert_true(sum.turns == 1001 && sum.puts == 7507 && sum.hits + sum.misses == 20020);
    assert_int_equal(sum.hits, stats.hits);
    assert_int_equal(sum.lag_sum, stats.access_lag_sum + stats.sweep_lag_sum + stats.limit_lag_sum);
    kb_ttl_store_destroy(store);
    assert_int_equal(kb_turn_iter_next(iter, &row, sizeof row), KAPASITE_ERR_INVALID);
    kb_turn_iter_destroy(iter);
    return stats;
}

static void rows_add_up_for_any_length(void **state) {
    (void)state;
    static const uint64_t lengths[] = {7, 1000, UINT64_MAX};
    FOR_EACH_POLICY(policy) {
        const kb_ttl_stats by_turn = run_and_add_rows(policy, traffic(), 1);
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            const kb_ttl_stats by_row = run_and_add_rows(policy, traffic(), lengths[i]);
            assert_memory_equal(&by_row, &by_turn, sizeof by_turn);
        }
    }
}

static uint64_t constant(void *context) {
    return *(uint64_t *)context;
}

static void a_constant_generator_picks_the_first_or_the_last(void **state) {
    (void)state;
    for (int last = 0; last < 2; last++) {
        uint64_t bits = last ? UINT64_MAX : 0;
        kb_ttl_store *store = open_store(
            (kb_ttl_config){.expiry = KB_EXPIRY_SAMPLED, .rng = constant, .rng_context = &bits});
        kb_workload_config workload = traffic();
        workload.flags = KB_WORKLOAD_CHARGE_ONLY;
        workload.rng = constant;
        workload.rng_context = &bits;
        kb_turn_iter *iter = NULL;
        kb_turn_stats row;
        kb_entry newest;
        assert_ok(kb_turn_iter_create(store, &workload, UINT64_MAX, &iter));
        assert_ok(kb_turn_iter_next(iter, &row, sizeof row));
        assert_ok(
            kb_ttl_store_peek(store, TEXT(last ? "bb:7506" : "a:7506"), &newest, sizeof newest));
        assert_true(newest.value_size == 0 && newest.charge == newest.key_size + 10);
        kb_turn_iter_destroy(iter);
        kb_ttl_store_destroy(store);
    }
}

#define REQUIRE_REFUSED(field, value)                                                              \
    do {                                                                                           \
        kb_workload_config bad = traffic();                                                        \
        bad.field = (value);                                                                       \
        require_refused(&bad, #field);                                                             \
    } while (0)

static void require_refused(const kb_workload_config *workload, const char *field) {
    kb_ttl_store *store = open_store((kb_ttl_config){0});
    kb_turn_iter *iter = NULL;
    assert_int_equal(kb_turn_iter_create(store, workload, 1, &iter), KAPASITE_ERR_INVALID);
    const char *text = kb_workload_config_check(workload);
    require(text != NULL && strncmp(text, field, strlen(field)) == 0);
    kb_ttl_store_destroy(store);
}

static void a_bad_workload_names_its_field(void **state) {
    (void)state;
    const kb_key_class no_ttl[] = {{.share = 1}, {.ttl = 1}};
    const kb_key_class short_shares[] = {{.ttl = 1, .share = 0.5}, {.ttl = 1, .share = 0.4}};
    REQUIRE_REFUSED(struct_size, 8);
    REQUIRE_REFUSED(turns, 0);
    REQUIRE_REFUSED(puts_per_turn, -1);
    REQUIRE_REFUSED(puts_per_turn, 1e9);
    REQUIRE_REFUSED(gets_per_turn, NAN);
    REQUIRE_REFUSED(key_digits, 21);
    REQUIRE_REFUSED(value_size, UINT64_MAX);
    REQUIRE_REFUSED(hot_share, 1.5);
    REQUIRE_REFUSED(hot_window, 0);
    REQUIRE_REFUSED(classes, NULL);
    REQUIRE_REFUSED(classes, no_ttl);
    REQUIRE_REFUSED(classes, short_shares);
    REQUIRE_REFUSED(class_count, 0);
    REQUIRE_REFUSED(class_size, 0);
}

static void a_workload_needs_the_manual_clock(void **state) {
    (void)state;
    const kb_workload_config workload = traffic();
    kb_ttl_store *store = NULL;
    kb_turn_iter *iter = NULL;
    assert_ok(kb_ttl_store_create(NULL, &store));
    assert_int_equal(kb_turn_iter_create(store, &workload, 1, &iter), KAPASITE_ERR_INVALID);
    kb_ttl_store_destroy(store);
}

static void running_out_of_memory_ends_the_run_and_leaks_nothing(void **state) {
    (void)state;
    const kb_workload_config workload = traffic();
    kapasite_status status = KAPASITE_ERR_NO_MEMORY;
    for (uint64_t failing = 2; status != KAPASITE_OK; failing++) {
        counting_allocator memory;
        counting_allocator_start(&memory);
        memory.fail_call = failing;
        kb_ttl_store *store = open_store((kb_ttl_config){.allocator = &memory.hooks});
        kb_turn_iter *iter = NULL;
        kb_turn_stats row;
        status = kb_turn_iter_create(store, &workload, UINT64_MAX, &iter);
        if (status == KAPASITE_OK) {
            status = kb_turn_iter_next(iter, &row, sizeof row);
            assert_int_equal(kb_turn_iter_next(iter, &row, sizeof row),
                             status == KAPASITE_OK ? KAPASITE_DONE : status);
        }
        assert_int_equal(status, memory.calls >= failing ? KAPASITE_ERR_NO_MEMORY : KAPASITE_OK);
        kb_turn_iter_destroy(iter);
        kb_ttl_store_destroy(store);
        assert_int_equal(memory.bytes, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_add_up_for_any_length),
        cmocka_unit_test(a_constant_generator_picks_the_first_or_the_last),
        cmocka_unit_test(a_bad_workload_names_its_field),
        cmocka_unit_test(a_workload_needs_the_manual_clock),
        cmocka_unit_test(running_out_of_memory_ends_the_run_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
