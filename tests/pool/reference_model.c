/* The reference model against counters that the published program gave. */
#include "pool/pools.h"

static const struct published_run {
    uint64_t turns, workers;
    double work, call, dependency_rate, arrival_rate;
    bool blocks;
    uint64_t counters[6]; /* completed, working, blocked, calls, peak in flight, queued */
} runs[] = {
    {40, 1, 1, 1, 5.22, 0.22, true, {8, 8, 8, 8, 1, 0}},
    {20000, 1, 16, 31, 3, 1, false, {1174, 18824, 0, 1176, 3, 18823}},
    {30, 1, 1, 42, 1.38628, 9, false, {0, 15, 0, 15, 15, 255}},
    {2603, 1, 3, 1, 2.18438, 4, true, {520, 1563, 520, 520, 1, 9891}},
    {1057, 4, 9, 1, 1.87755, 4.24, true, {382, 3457, 388, 383, 4, 4096}},
    {20000, 1, 1, 1, 0.3198, 0.9, false, {6395, 6396, 0, 6396, 1, 11603}},
    {2, 15, 1, 1, 6, 0.52715, true, {0, 1, 0, 0, 1, 0}},
    {31, 1, 1, 33, 8, 1.24073, true, {0, 1, 29, 1, 1, 37}},
    {18, 1, 1, 5, 7, 0.79793, true, {2, 3, 11, 3, 1, 11}},
    {4527, 26, 22, 1, 4.37, 0.67773, true, {3052, 67330, 3052, 3053, 16, 0}},
    {2546, 47, 11, 1, 5.21, 1.35817, false, {3441, 37957, 0, 3442, 17, 0}},
    {2551, 11, 2, 1, 2, 0.11, false, {280, 560, 0, 280, 1, 0}},
    {37, 10, 1, 15, 0.04443, 2.93941, false, {0, 11, 0, 1, 11, 97}},
    {24, 10, 13, 57, 2.31, 0.41, true, {0, 89, 18, 4, 9, 0}},
    {20000, 91, 1, 51, 6, 2.95739, false, {58994, 59147, 0, 59144, 154, 0}},
    {20000, 115, 1, 24, 4.4, 9, true, {87890, 88001, 2123325, 87996, 115, 91999}},
    {433, 9, 19, 25, 0.16, 1.16483, true, {62, 1315, 2482, 66, 9, 433}},
    {26, 66, 18, 1, 8, 1.43, true, {10, 442, 10, 11, 28, 0}},
    {20000, 120, 24, 49, 0.49, 0.2, true, {3985, 95935, 197692, 3994, 15, 0}},
    {20000, 1, 1, 57, 1.25, 7, false, {9971, 10000, 0, 10000, 29, 130000}},
    {4873, 18, 16, 3, 1.73966, 6, true, {4370, 70075, 13248, 4373, 18, 24851}},
    {9, 1, 17, 21, 0.1, 2.43307, true, {0, 9, 0, 0, 1, 20}},
    {5382, 1, 1, 60, 1.61, 7, true, {86, 87, 5208, 87, 1, 37587}},
    {37, 1, 1, 1, 0.68, 0.32, false, {11, 11, 0, 11, 1, 0}},
    {6, 12, 18, 1, 9, 4, false, {0, 60, 0, 0, 12, 12}},
    {20000, 24, 1, 1, 0.62, 4.38, true, {12399, 12422, 455119, 12400, 24, 75177}},
    {4412, 15, 12, 27, 5.32, 1.63921, false, {5048, 61035, 0, 5079, 45, 2139}},
    {31, 4, 1, 30, 0.27, 0.81, false, {0, 12, 0, 8, 12, 13}},
    {2943, 64, 3, 26, 0.31, 2.2448, true, {904, 2901, 183643, 912, 64, 5639}},
    {20000, 102, 22, 3, 3, 0.52, false, {10387, 228669, 0, 10388, 13, 0}},
    {20000, 1, 17, 10, 2.06309, 3, false, {1110, 18889, 0, 1111, 2, 58888}},
    {19, 12, 1, 1, 5, 0.64837, false, {11, 12, 0, 11, 2, 0}},
    {4131, 1, 4, 38, 0.39, 0.96, true, {94, 380, 3655, 95, 1, 3870}},
    {4668, 83, 6, 34, 1.39627, 0.10624, true, {491, 2970, 16759, 495, 5, 0}},
    {20000, 1, 1, 13, 5.7, 9, false, {9993, 10000, 0, 10000, 7, 170000}},
    {20000, 1, 1, 53, 1.67946, 6, false, {9973, 10000, 0, 10000, 27, 110000}},
    {36, 1, 1, 1, 7, 0.20015, false, {6, 7, 0, 7, 1, 0}},
    {2549, 1, 1, 1, 9, 1, false, {1274, 1275, 0, 1274, 1, 1274}},
    {20000, 11, 11, 60, 1.58, 6, true, {3047, 33638, 183299, 3058, 11, 116942}},
    {18, 7, 10, 7, 1.54442, 7, false, {1, 106, 0, 7, 14, 112}},
    {4936, 32, 1, 26, 2.38886, 1.97, true, {5617, 5647, 146404, 5645, 32, 4076}},
    {39, 1, 1, 1, 6, 1, false, {19, 20, 0, 19, 1, 19}},
    {20000, 8, 5, 47, 1.20253, 7, true, {3016, 15120, 141855, 3024, 8, 136976}},
    {29, 1, 1, 27, 4.33, 0.41, false, {0, 11, 0, 11, 11, 0}},
    {6, 5, 1, 33, 7, 0.17, true, {0, 1, 0, 0, 1, 0}},
    {2090, 9, 1, 19, 0.99361, 4.07, false, {2057, 2084, 0, 2076, 27, 6422}},
    {5930, 1, 1, 7, 1.13717, 0.84, false, {2961, 2965, 0, 2964, 4, 2016}},
    {20000, 1, 7, 55, 0.23, 0.2, false, {2293, 16097, 0, 2299, 8, 1700}},
    {4900, 9, 1, 4, 2.03971, 5.57, true, {7344, 7352, 29394, 7350, 9, 19941}},
    {20000, 1, 1, 14, 7, 0.86, false, {9992, 10000, 0, 9999, 8, 7199}},
    {1650, 2, 24, 53, 1, 0.17, false, {126, 3154, 0, 130, 7, 148}},
    {960, 1, 25, 1, 3, 0.65, true, {35, 889, 35, 35, 1, 588}},
    {310, 6, 8, 1, 7, 2.14, true, {182, 1488, 182, 184, 6, 477}},
    {4401, 5, 1, 51, 2.6917, 5, false, {10365, 10490, 0, 10487, 125, 11515}},
    {4531, 1, 1, 1, 2.94, 5, true, {1510, 1511, 1510, 1510, 1, 21144}},
    {23, 1, 4, 48, 5.26, 0.25643, true, {0, 4, 15, 1, 1, 4}},
    {5993, 11, 1, 43, 3, 0.93, false, {5532, 5573, 0, 5572, 41, 0}},
    {2662, 1, 2, 21, 0.79965, 3.84, false, {793, 1600, 0, 799, 8, 9422}},
    {3124, 72, 1, 42, 2.86429, 0.95, true, {2926, 2967, 123727, 2966, 41, 0}},
    {19, 27, 17, 23, 5, 7, true, {0, 453, 11, 10, 27, 106}},
    {3293, 10, 1, 56, 2.61, 0.56, true, {560, 570, 31697, 570, 10, 1274}},
    {5777, 60, 1, 1, 3, 0.76254, false, {4403, 4405, 0, 4404, 2, 0}},
};

static void counters_equal_the_published_programs(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        kk_pool_config config = paced_pool(runs[i].turns, runs[i].workers, runs[i].arrival_rate);
        config.flags = KK_POOL_REFERENCE_MODEL | (runs[i].blocks ? 0 : KK_POOL_NONBLOCKING);
        config.work = fixed(runs[i].work);
        config.call = fixed(runs[i].call);
        config.dependency_rate = runs[i].dependency_rate;
        const kk_pool_summary s = simulate(config);
        const uint64_t counters[] = {s.completed,     s.working_turns,  s.blocked_turns,
                                     s.calls_started, s.peak_in_flight, s.queued};
        assert_memory_equal(counters, runs[i].counters, sizeof counters);
        assert_conserved(&s);
    }
}

static void only_the_flag_charges_a_turn_for_a_token(void **state) {
    (void)state;
    kk_pool_config config = published_pool();
    assert_int_equal(simulate(config).queued, 52724);
    assert_near(simulate(config).throughput, 8.0 / 22, 8.0 / 20000);
    config.flags = 0;
    assert_near(simulate(config).throughput, 8.0 / 21, 8.0 / 20000);
    assert_near(simulate(config).worker_utilization, 1, 1e-4);
}

static void only_the_flag_loses_tokens(void **state) {
    (void)state;
    kk_pool_config config = published_pool();
    config.dependency_rate = 0.35;
    assert_int_equal(simulate(config).calls_started, 6999);
    config.dependency_rate = 0.37;
    assert_true(simulate(config).calls_started < 6999);
    config.flags = 0;
    assert_int_equal(simulate(config).calls_started, 7400);
    config.dependency_rate = 0.35;
    assert_int_equal(simulate(config).calls_started, 7000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_equal_the_published_programs),
        cmocka_unit_test(only_the_flag_charges_a_turn_for_a_token),
        cmocka_unit_test(only_the_flag_loses_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
