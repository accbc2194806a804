/* Rates that follow a curve, against the area under it. */
#include "builders.h"

#define ROW UINT64_C(100000)

/* Nothing, a ramp, a jump, a fall to nothing, and another jump to a level. */
static const kk_rate_point hills[] = {{1 * ROW, 0}, {3 * ROW, 0.2}, {3 * ROW, 0.4},
                                      {5 * ROW, 0}, {6 * ROW, 0},   {6 * ROW, 0.1}};
static const double in_each_row[] = {0, 5000, 15000, 30000, 10000, 0, 10000, 10000};
static const double mean_of_hills = 0.1;

static kk_service *following(uint32_t kind, const kk_rate_point *curve, size_t count) {
    kk_service *model = new_model();
    TRAFFIC(model, .kind = kind, .operation = waiting(model, 0, fixed(1)), .curve = curve,
            .curve_count = count);
    return model;
}

static double requests_in_next_row(kk_service_sim *sim, uint64_t turns) {
    assert_ok(kk_service_sim_next_row(sim, turns));
    return (double)summary_over(sim, KK_PERIOD_ROW, KK_PART_SERVICE, 0).requests;
}

/* Paced rows are right to a request, and random ones to four standard deviations. */
static void assert_rows(kk_service *model, const double *factors) {
    double is_paced = 0;
    assert_ok(kk_service_get(model, KK_PART_TRAFFIC, 1, "paced", &is_paced));
    kk_service_sim *sim = start(model, CONFIG(.turns = ROW * COUNT_OF(in_each_row)));
    for (size_t row = 0; row < COUNT_OF(in_each_row); row++) {
        const double expected = factors[row] * in_each_row[row];
        assert_near(requests_in_next_row(sim, ROW), expected,
                    is_paced != 0 ? fmin(expected, 1) : 4 * sqrt(expected));
    }
    kk_service_sim_destroy(sim);
}

static void each_stretch_gets_the_area_under_the_curve(void **state) {
    (void)state;
    for (uint32_t kind = KK_TRAFFIC_POISSON; kind <= KK_TRAFFIC_PACED; kind++) {
        assert_rows(following(kind, hills, COUNT_OF(hills)), (double[]){1, 1, 1, 1, 1, 1, 1, 1});
    }
}

static void a_rate_is_the_mean_that_the_curve_is_scaled_to(void **state) {
    (void)state;
    for (uint32_t kind = KK_TRAFFIC_POISSON; kind <= KK_TRAFFIC_PACED; kind++) {
        kk_service *model = following(kind, hills, COUNT_OF(hills));
        double rate = 0;
        assert_ok(kk_service_get(model, KK_PART_TRAFFIC, 1, "rate", &rate));
        assert_near(rate, mean_of_hills, 1e-12);
        assert_ok(kk_service_set(model, KK_PART_TRAFFIC, 1, "rate", 4 * mean_of_hills));
        CHANGE(model, .kind = KK_SERVICE_SET_RATE, .target = 1, .time = 2 * ROW, .until = 4 * ROW,
               .value = 6 * mean_of_hills);
        CHANGE(model, .kind = KK_SERVICE_SET_RATE, .target = 1, .time = 6 * ROW, .until = 7 * ROW);
        assert_ok(kk_service_scale_traffic(model, 0, 0.5));
        assert_rows(model, (double[]){2, 2, 3, 3, 2, 2, 0, 2});
    }
}

static void a_curve_that_ends_at_nothing_stops(void **state) {
    (void)state;
    const kk_rate_point fall[] = {{0, 0.5}, {1000, 0}};
    kk_service_sim *sim = run_for(following(KK_TRAFFIC_PACED, fall, 2), UINT64_C(1) << 40);
    assert_near(summary_of(sim, KK_PART_SERVICE, 0).requests, 250, 1);
    kk_service_sim_destroy(sim);
}

/* Counts of Poisson arrivals vary as much as their mean, however many points lie between them. */
static void arrivals_stay_poisson_over_many_points(void **state) {
    (void)state;
    enum {
        POINTS = 100001,
        ROWS = 2000,
        GAP = 100
    };
    kk_rate_point *saw = calloc(POINTS, sizeof *saw);
    require(saw != NULL);
    for (uint64_t i = 0; i < POINTS; i++) {
        saw[i] = (kk_rate_point){i * GAP, i % 2 != 0 ? 0.004 : 0};
    }
    kk_service *model = following(KK_TRAFFIC_POISSON, NULL, 0);
    assert_ok(kk_service_set_curve(model, 1, saw, POINTS));
    const uint64_t turns = saw[POINTS - 1].time;
    free(saw);
    kk_service_sim *sim = start(model, CONFIG(.turns = turns));
    double sum = 0, squares = 0;
    for (size_t row = 0; row < ROWS; row++) {
        const double count = requests_in_next_row(sim, turns / ROWS);
        sum += count;
        squares += (count - 10) * (count - 10);
    }
    assert_near(sum / ROWS, 10, 0.3);
    assert_near(squares / ROWS, 10, 1.3);
    kk_service_sim_destroy(sim);
}

static void a_wrong_point_is_named(void **state) {
    (void)state;
    const kk_rate_point wrong[][2] = {{{5, 1}, {4, 1}}, {{5, 1}, {6, -1}}, {{5, 1}, {6, NAN}}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        kk_service *model = following(KK_TRAFFIC_POISSON, hills, 2);
        assert_int_equal(kk_service_set_curve(model, 1, wrong[i], 2), KAPASITE_ERR_INVALID);
        assert_null(kk_service_check(model, NULL, 0));
        TRAFFIC(model, .operation = 1, .curve = wrong[i], .curve_count = 2);
        kk_service_fault fault;
        assert_memory_equal(kk_service_check(model, &fault, sizeof fault), "curve:", 6);
        assert_int_equal(fault.item, 2);
        kk_service_destroy(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stretch_gets_the_area_under_the_curve),
        cmocka_unit_test(a_rate_is_the_mean_that_the_curve_is_scaled_to),
        cmocka_unit_test(a_curve_that_ends_at_nothing_stops),
        cmocka_unit_test(arrivals_stay_poisson_over_many_points),
        cmocka_unit_test(a_wrong_point_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
