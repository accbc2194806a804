/* A sizer against formulas, and against a real store under its real cap. */
#include "support/test.h"

#include <math.h>

#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        if (fabs((double)(value) - (double)(expected)) > (tolerance)) {                            \
            fail_msg("%s is %g, not %g", #value, (double)(value), (double)(expected));             \
        }                                                                                          \
    } while (0)

static kb_sizer *sizer_of(kb_sizer_config config) {
    kb_sizer *sizer = NULL;
    config.struct_size = sizeof config;
    assert_ok(kb_sizer_create(&config, &sizer));
    return sizer;
}

static void feed(kb_sizer *sizer, int64_t time, uint64_t key, kb_operation made) {
    made.key = &key;
    made.key_size = sizeof key;
    assert_ok(kb_sizer_step(sizer, time, &made, 1, sizeof made));
}

static kb_sizer_summary summary_of(kb_sizer *sizer) {
    kb_sizer_summary summary;
    assert_ok(kb_sizer_summarize(sizer, &summary, sizeof summary));
    return summary;
}

static kb_size_point solved(kb_sizer *sizer, double hit_share) {
    kb_size_point point;
    assert_ok(kb_sizer_solve(sizer, hit_share, &point, sizeof point));
    assert_true(point.hit_share >= hit_share);
    return point;
}

static void lru_needs_a_whole_loop(void **state) {
    (void)state;
    kb_sizer *sizer = sizer_of((kb_sizer_config){.eviction = KB_EVICTION_LRU});
    kb_size_point point;
    assert_int_equal(kb_sizer_solve(sizer, 0.5, &point, sizeof point), KAPASITE_NOT_FOUND);
    for (int64_t read = 0; read < 5000; read++) {
        feed(sizer, read, (uint64_t)read % 500, (kb_operation){.value_bytes = 92});
    }
    point = solved(sizer, 0.1);
    assert_int_equal(point.memory_bytes, 500 * 100);
    assert_int_equal(point.entries, 500);
    assert_ok(kb_sizer_measure(sizer, 500 * 100 - 1, &point, sizeof point));
    assert_true(point.hit_share == 0 && point.filled_at == 499);
    assert_int_equal(kb_sizer_solve(sizer, 0.91, &point, sizeof point), KAPASITE_NOT_APPLIED);
    assert_near(point.hit_share, 0.9, 1e-12);
    assert_int_equal(kb_sizer_solve(sizer, NAN, &point, sizeof point), KAPASITE_ERR_INVALID);
    kb_sizer_destroy(sizer);
}

/* Under even reads, a warm cache hits as often as the share of the keys that it holds. */
static void a_sample_finds_the_same_line(void **state) {
    (void)state;
    kb_sizer *sizer = sizer_of((kb_sizer_config){.warmup = 100000, .sample_after = 40000});
    uint64_t random = 1;
    for (int64_t read = 0; read < 300000; read++) {
        feed(sizer, read, test_below(&random, 20000), (kb_operation){.value_bytes = 92});
    }
    assert_true(summary_of(sizer).sampled_share < 0.2);
    assert_near(solved(sizer, 0.7).entries, 14000, 900);
    kb_size_point points[13];
    size_t count = 0;
    assert_int_equal(kb_sizer_curve(sizer, points, 0, sizeof points[0], &count),
                     KAPASITE_ERR_INVALID);
    assert_ok(kb_sizer_curve(sizer, points, 2, sizeof points[0], &count));
    assert_int_equal(count, 2);
    assert_int_equal(points[1].memory_bytes, summary_of(sizer).peak_bytes);
    assert_ok(kb_sizer_curve(sizer, points, COUNT_OF(points), sizeof points[0], &count));
    assert_true(count > 8);
    for (size_t i = 0; i < count; i++) {
        assert_near(points[i].hit_share, (double)points[i].memory_bytes / 2e6, 0.05);
        assert_true(i == 0 || points[i].memory_bytes > points[i - 1].memory_bytes);
    }
    kb_sizer_destroy(sizer);
}

/* Each millisecond has a read of one hot key, and one of a key that is never read again. The hot
 * one misses once in 4 ms, by each cause in turn. Some seeds sample it, and some do not. */
static void a_hot_keys_misses_do_not_hang_on_the_sample(void **state) {
    (void)state;
    enum {
        DELETED,
        EXPIRING,
        CAPPED,
        CAUSES,
        LENGTH = 40000
    };
    for (uint64_t seed = 0; seed < UINT64_C(4) * CAUSES; seed++) {
        const uint64_t cause = seed % CAUSES;
        const kb_operation fill = {.kind = KB_OP_WRITE, .ttl = cause == EXPIRING ? 4 : LENGTH};
        kb_sizer *sizer = sizer_of((kb_sizer_config){
            .max_ttl = cause == CAPPED ? 4 : 0, .sample_after = 25000, .seed = seed});
        for (int64_t now = 0; now < LENGTH; now++) {
            if (cause == DELETED && now % 4 == 0) {
                feed(sizer, now, 0, (kb_operation){.kind = KB_OP_DELETE});
            }
            feed(sizer, now, 0, (kb_operation){.kind = KB_OP_READ});
            if (now % (cause == CAPPED ? LENGTH : 4) == 0) {
                feed(sizer, now, 0, fill);
            }
            feed(sizer, now, (uint64_t)now + 1, (kb_operation){.kind = KB_OP_READ});
        }
        const kb_sizer_summary summary = summary_of(sizer);
        assert_true(summary.sampled_share < 0.6);
        assert_near(summary.removed_misses, cause == DELETED ? LENGTH / 4.0 : 0, 100);
        assert_near(summary.expired_misses, cause == DELETED ? 0 : LENGTH / 4.0, 100);
        assert_near(summary.best_hit_share, 3.0 / 8, 0.015);
        kb_sizer_destroy(sizer);
    }
}

/* Each key is read once a second for 100 s, and is written at its first miss to last 10. */
static void the_ceiling_has_its_causes(void **state) {
    (void)state;
    kb_sizer *sizer = sizer_of((kb_sizer_config){0});
    for (int64_t now = 0; now < 100000; now += 1000) {
        for (uint64_t key = 0; key < 10; key++) {
            if (now == 90000) {
                feed(sizer, now, key, (kb_operation){.kind = KB_OP_DELETE});
            }
            feed(sizer, now, key, (kb_operation){.kind = KB_OP_READ});
            if (now == 0) {
                feed(sizer, now, key,
                     (kb_operation){.kind = KB_OP_WRITE, .value_bytes = 42, .ttl = 10000});
            }
        }
    }
    const kb_sizer_summary summary = summary_of(sizer);
    assert_true(summary.first_misses == 10 && summary.removed_misses == 10);
    assert_true(summary.expired_misses == 80 && summary.peak_bytes == 500);
    kb_sizer_destroy(sizer);
}

/* 1,000 keys are each read ten times, and only the first `filled` are ever stored. */
static void the_flags_say_what_unstored_keys_are(void **state) {
    (void)state;
    const struct {
        uint32_t flags, filled, trait;
        double best;
    } cases[] = {{0, 950, 0, 0.9},
                 {KB_SIZER_INFER, 950, KB_TRACE_ABSENT_KEYS, 0.9 * 0.95},
                 {KB_SIZER_INFER, 700, KB_TRACE_WARM, 0.93},
                 {KB_SIZER_INFER, 0, 0, 0.9},
                 {KB_SIZER_EMPTY, 700, KB_TRACE_ABSENT_KEYS, 0.9 * 0.7},
                 {KB_SIZER_WARM, 950, KB_TRACE_WARM, 0.905}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        kb_sizer *sizer = sizer_of((kb_sizer_config){.flags = cases[i].flags});
        for (int64_t now = 0; now < 10000; now++) {
            feed(sizer, now, (uint64_t)now % 1000, (kb_operation){.kind = KB_OP_READ});
            if (now < cases[i].filled) {
                feed(sizer, now, (uint64_t)now,
                     (kb_operation){.kind = KB_OP_WRITE, .ttl = KB_TTL_FOREVER});
            }
        }
        const kb_sizer_summary summary = summary_of(sizer);
        assert_int_equal(summary.traits & (KB_TRACE_WARM | KB_TRACE_ABSENT_KEYS), cases[i].trait);
        assert_near(summary.best_hit_share, cases[i].best, 1e-9);
        assert_near(summary.first_misses + summary.absent_misses, (1 - cases[i].best) * 10000,
                    1e-6);
        kb_sizer_destroy(sizer);
    }
    const kb_sizer_config both = {.struct_size = sizeof both,
                                  .flags = KB_SIZER_EMPTY | KB_SIZER_WARM};
    assert_non_null(kb_sizer_config_check(&both));
    const kb_sizer_config opposed = {.struct_size = sizeof opposed,
                                     .flags = KB_SIZER_WARM | KB_SIZER_HAD_ABSENT_KEYS};
    assert_non_null(kb_sizer_config_check(&opposed));
}

static void untold_sizes_are_the_mean_or_the_callers(void **state) {
    (void)state;
    for (uint64_t given = 0; given <= 7; given += 7) {
        kb_sizer *sizer = sizer_of((kb_sizer_config){.value_bytes = given});
        for (uint64_t key = 0; key < 10; key++) {
            feed(sizer, 0, key, (kb_operation){.kind = KB_OP_READ});
        }
        assert_int_equal(summary_of(sizer).peak_bytes, 10 * (8 + given));
        feed(sizer, 1, 0, (kb_operation){.kind = KB_OP_WRITE, .value_bytes = 100, .ttl = 9});
        feed(sizer, 1, 1, (kb_operation){.kind = KB_OP_WRITE, .value_bytes = 300, .ttl = 9});
        assert_int_equal(summary_of(sizer).peak_bytes, 80 + 400 + 8 * (given != 0 ? given : 200));
        assert_int_equal(summary_of(sizer).unsized_keys, 8);
        kb_sizer_destroy(sizer);
    }
}

static void the_stores_footprint_is_what_a_real_cap_holds(void **state) {
    (void)state;
    static const unsigned char value[5000];
    static const size_t sizes[] = {8, 100, 700, sizeof value};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const kb_ttl_config config = {.struct_size = sizeof config, .max_bytes = 2 << 20};
        kb_ttl_store *store = NULL;
        assert_ok(kb_ttl_store_create(&config, &store));
        kb_sizer *sizer = sizer_of((kb_sizer_config){.footprint = KB_FOOTPRINT_STORE});
        for (uint64_t key = 0; key < 2 * config.max_bytes / (sizes[i] + 40); key++) {
            assert_ok(kb_ttl_store_put(store, &key, sizeof key, value, sizes[i], 3600000));
            feed(sizer, 0, key, (kb_operation){.value_bytes = sizes[i], .ttl = 3600000});
        }
        kb_ttl_stats real;
        kb_size_point point;
        assert_ok(kb_ttl_store_stats(store, &real, sizeof real));
        assert_ok(kb_sizer_measure(sizer, config.max_bytes, &point, sizeof point));
        assert_near(point.entries, real.held_entries, 0.1 * (double)real.held_entries);
        kb_sizer_destroy(sizer);
        kb_ttl_store_destroy(store);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lru_needs_a_whole_loop),
        cmocka_unit_test(a_sample_finds_the_same_line),
        cmocka_unit_test(a_hot_keys_misses_do_not_hang_on_the_sample),
        cmocka_unit_test(the_ceiling_has_its_causes),
        cmocka_unit_test(the_flags_say_what_unstored_keys_are),
        cmocka_unit_test(untold_sizes_are_the_mean_or_the_callers),
        cmocka_unit_test(the_stores_footprint_is_what_a_real_cap_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
