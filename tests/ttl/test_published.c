/* The store against the program behind the published measurements, counter for counter. */
#include "ttl/fixture.h"

enum {
    COUNTERS = 11
};

typedef struct recorded_run {
    uint32_t samples, seed, turns; /* 0 samples is lazy expiry */
    uint64_t counters[COUNTERS];   /* in the order of run()'s */
} recorded_run;

/* That program's results. The first four rows are the published ones. */
static const recorded_run recorded[] = {
    {0, 20260731, 3600, {39714, 4027669, 29205, 2963642, 2963642, 32286, 13604752, 3500, 0, 0, 0}},
    {5,
     20260731,
     3600,
     {20891, 2117291, 10382, 1053264, 1112990, 23572, 4866979, 3009, 27537, 62375, 12475}},
    {20,
     20260731,
     3600,
     {14460, 1464802, 3951, 400775, 414019, 16649, 1134562, 1563, 40891, 167200, 8360}},
    {100,
     20260731,
     3600,
     {12539, 1269858, 2030, 205831, 212789, 12772, 391582, 781, 46689, 362500, 3625}},
    {8, 3415330359, 8, {160, 16177, 0, 0, 0, 0, 0, 0, 0, 64, 8}},
    {2, 486215926, 96, {1829, 185171, 128, 12800, 0, 90, 839, 33, 1, 194, 97}},
    {1, 2465058629, 64, {1279, 129433, 21, 2100, 0, 1, 2, 2, 0, 64, 64}},
    {2, 3935673377, 100, {1894, 191852, 130, 13000, 0, 104, 930, 33, 2, 204, 102}},
    {317, 544169062, 34, {680, 68817, 0, 0, 0, 0, 0, 0, 0, 10778, 34}},
    {3, 4123714495, 230, {3916, 397119, 337, 33700, 25600, 649, 12661, 155, 35, 795, 265}},
    {3, 780260973, 51, {1020, 103220, 0, 0, 0, 0, 0, 0, 0, 153, 51}},
    {2, 4019198867, 330, {5437, 551599, 761, 76692, 41300, 1110, 28927, 234, 53, 758, 379}},
    {0, 2559710102, 127, {2312, 234148, 195, 19500, 17400, 228, 3047, 49, 0, 0, 0}},
    {157, 2991100305, 249, {3919, 397863, 91, 9100, 9100, 342, 2967, 46, 719, 39093, 249}},
    {0, 1100292606, 827, {11494, 1166080, 4791, 486420, 454776, 5046, 375265, 699, 0, 0, 0}},
    {2, 1572750345, 97, {1827, 185021, 118, 11800, 0, 110, 916, 32, 3, 200, 100}},
    {2, 2678827047, 51, {1020, 103272, 0, 0, 0, 0, 0, 0, 0, 102, 51}},
    {8, 2201153626, 597, {7971, 808760, 2206, 223846, 201110, 2628, 105552, 428, 1341, 7936, 992}},
    {8, 3692358999, 76, {1495, 151333, 63, 6300, 0, 23, 64, 7, 2, 608, 76}},
    {8,
     3943154445,
     864,
     {9411, 954561, 2549, 258806, 262258, 4236, 238135, 655, 3633, 15944, 1993}},
    {4, 2946200824, 82, {1592, 161200, 97, 9700, 0, 48, 321, 20, 0, 328, 82}},
    {4, 4280909070, 124, {2258, 228743, 183, 18300, 18000, 211, 2675, 61, 11, 540, 135}},
    {6, 136693708, 818, {9993, 1013743, 3407, 345958, 333636, 4443, 275347, 705, 1924, 8412, 1402}},
    {129, 2795879577, 414, {5526, 561030, 490, 49682, 40456, 859, 11815, 160, 1895, 53406, 414}},
    {8,
     3601026366,
     1798,
     {15097, 1530013, 4435, 450460, 433478, 9554, 828278, 1286, 11309, 42536, 5317}},
    {9, 457974978, 44, {880, 89064, 0, 0, 0, 0, 0, 0, 0, 396, 44}},
    {4, 606459738, 117, {2144, 217198, 156, 15600, 0, 182, 2429, 39, 14, 512, 128}},
    {233, 2958541154, 550, {5913, 599935, 344, 34860, 35436, 953, 10909, 114, 4134, 128150, 550}},
};

static uint64_t mulberry32(void *context) {
    uint32_t bits = *(uint32_t *)context += 0x6d2b79f5;
    bits = (bits ^ bits >> 15) * (bits | 1);
    bits ^= bits + (bits ^ bits >> 7) * (bits | 61);
    return (uint64_t)(bits ^ bits >> 14) << 32;
}

static kb_ttl_stats run(uint32_t policy, const recorded_run *given, uint64_t *counters) {
    static const kb_key_class classes[] = {{.prefix = "lock_:", .ttl = 60, .share = 0.3},
                                           {.prefix = "catalog:", .ttl = 300, .share = 0.5},
                                           {.prefix = "logins:", .ttl = 1800, .share = 0.2}};
    uint32_t traffic_state = given->seed, store_state = given->seed + 7;
    const kb_workload_config workload = {sizeof workload,
                                         KB_WORKLOAD_CENSUS,
                                         .turns = given->turns,
                                         .puts_per_turn = 20,
                                         .gets_per_turn = 60,
                                         .key_digits = 6,
                                         .value_size = 24,
                                         .hot_window = 2000,
                                         .hot_share = 0.7,
                                         .rng = mulberry32,
                                         .rng_context = &traffic_state,
                                         .classes = classes,
                                         .class_count = COUNT_OF(classes),
                                         .class_size = sizeof *classes};
    kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy,
                                                     .sample_size = given->samples,
                                                     .entry_overhead = 64,
                                                     .rng = mulberry32,
                                                     .rng_context = &store_state});
    kb_turn_iter *iter = NULL;
    assert_ok(kb_turn_iter_create(store, &workload, 60, &iter));
    uint64_t peak = 0;
    for (kb_turn_stats row; kb_turn_iter_next(iter, &row, sizeof row) == KAPASITE_OK;) {
        peak = row.turns == 60 && row.dead_bytes > peak ? row.dead_bytes : peak;
    }
    const kb_ttl_stats s = stats_of(store);
    const kb_ttl_census census = census_of(store, 0);
    const uint64_t found[COUNTERS] = {s.held_entries,
                                      s.held_bytes,
                                      census.dead_entries,
                                      census.dead_bytes,
                                      peak,
                                      s.expired_on_access,
                                      s.access_lag_sum,
                                      s.access_lag_max,
                                      s.expired_by_sweep,
                                      s.sweep_examined,
                                      s.sweep_rounds};
    memcpy(counters, found, sizeof found);
    kb_turn_iter_destroy(iter);
    kb_ttl_store_destroy(store);
    return s;
}

static uint32_t policy_of(const recorded_run *given) {
    return given->samples == 0 ? KB_EXPIRY_LAZY : KB_EXPIRY_SAMPLED;
}

static void every_counter_matches(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(recorded); i++) {
        uint64_t counters[COUNTERS];
        run(policy_of(&recorded[i]), &recorded[i], counters);
        for (size_t counter = 0; counter < COUNTERS; counter++) {
            assert_int_equal(counters[counter], recorded[i].counters[counter]);
        }
    }
}

static void lag_counts_every_path_and_hits_ignore_the_policy(void **state) {
    (void)state;
    static const uint64_t mean_lag_in_tenths[] = {4214, 3538, 1622, 810};
    for (size_t i = 0; i < COUNT_OF(mean_lag_in_tenths); i++) {
        uint64_t counters[COUNTERS];
        const kb_ttl_stats s = run(policy_of(&recorded[i]), &recorded[i], counters);
        const uint64_t reclaimed = s.expired_on_access + s.expired_by_sweep;
        assert_int_equal((10 * (s.access_lag_sum + s.sweep_lag_sum) + reclaimed / 2) / reclaimed,
                         mean_lag_in_tenths[i]);
        assert_int_equal(s.hits, 155461);
    }
}

static void ordered_expiry_holds_only_the_live_entries(void **state) {
    (void)state;
    const uint64_t *lazy = recorded[0].counters;
    uint64_t counters[COUNTERS];
    const kb_ttl_stats stats = run(KB_EXPIRY_ORDERED, &recorded[0], counters);
    assert_int_equal(stats.held_entries, lazy[0] - lazy[2]);
    assert_int_equal(stats.held_bytes, lazy[1] - lazy[3]);
    assert_true(stats.hits == 155461 && stats.sweep_lag_max == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_counter_matches),
        cmocka_unit_test(lag_counts_every_path_and_hits_ignore_the_policy),
        cmocka_unit_test(ordered_expiry_holds_only_the_live_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
