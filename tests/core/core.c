/* The shared pieces, against libm, published sequences and closed forms. */
#include "support/test.h"

#include "core/elementary.h"
#include "core/histogram.h"
#include "core/structs.h"
#include "core/variates.h"

#include <math.h>

static void log_and_exp_agree_with_libm(void **state) {
    (void)state;
    for (int step = -50000; step <= 50000; step++) {
        const double x = step * 0.0139, y = exp(x / 7);
        assert_true(fabs(kapasite_exp(x) / exp(x) - 1) < 1e-15);
        assert_true(fabs(kapasite_log(y) - log(y)) <= 1e-15 * fabs(log(y)));
    }
}

static void generators_give_their_published_sequences(void **state) {
    (void)state;
    assert_true(kapasite_derive_seed(0, 0) == UINT64_C(0xe220a8397b1dcdaf));
    kapasite_random random = {.state = {1, 2, 3, 4}};
    assert_true(kapasite_random_bits(&random) == 41943041);
    assert_true(kapasite_random_bits(&random) == 58720359);
}

static void assert_tail_shares(kapasite_density density) {
    enum {
        DRAWS = 2000000,
        MARKS = 40
    };
    static kapasite_ziggurat ziggurat;
    kapasite_ziggurat_build(&ziggurat, density);
    kapasite_random random = kapasite_random_start(1, NULL, NULL);
    const double step = density == KAPASITE_EXPONENTIAL ? 0.25 : 0.11;
    double counts[MARKS + 1] = {0}, beyond = 0;
    for (int i = 0; i < DRAWS; i++) {
        const double x = kapasite_variate(&ziggurat, kapasite_variate_word(&random), &random);
        counts[kapasite_min((uint64_t)(x / step), MARKS)]++;
    }
    for (int mark = MARKS; mark > 0; mark--) {
        const double x = mark * step;
        const double share = density == KAPASITE_EXPONENTIAL ? exp(-x) : erfc(x / sqrt(2));
        beyond += counts[mark];
        assert_true(fabs(beyond - DRAWS * share) < 4 * sqrt(DRAWS * share * (1 - share)));
    }
}

static void variates_follow_their_distributions(void **state) {
    (void)state;
    assert_tail_shares(KAPASITE_EXPONENTIAL);
    assert_tail_shares(KAPASITE_HALF_NORMAL);
}

static void quantiles_are_within_a_256th(void **state) {
    (void)state;
    static uint64_t buckets[64 * KAPASITE_OCTAVE_BUCKETS];
    kapasite_histogram histogram = kapasite_histogram_over(buckets);
    for (uint64_t rank = 1; rank <= 1000; rank++) {
        kapasite_histogram_add(&histogram, rank * rank * rank * rank);
    }
    for (int rank = 1; rank <= 1000; rank++) {
        double quantile = 0;
        kapasite_histogram_quantiles(&histogram, &(double){rank / 1000.0}, 1, &quantile);
        assert_true(fabs(quantile / pow(rank, 4) - 1) <= 1.0 / 256);
    }
}

static void wide_numbers_carry_and_borrow(void **state) {
    (void)state;
    const kapasite_wide most = {0, UINT64_MAX}, square = kapasite_wide_times(most, UINT64_MAX);
    assert_true(square.high == UINT64_MAX - 1 && square.low == 1);
    assert_true(kapasite_wide_add(square, most).high == UINT64_MAX);
    assert_true(kapasite_wide_subtract(square, most).high == UINT64_MAX - 2);
    assert_true(kapasite_add_saturating(UINT64_MAX, 2) == UINT64_MAX);
}

static void structs_cross_between_versions(void **state) {
    (void)state;
    uint32_t local[4] = {9, 9, 9, 9}, newer[6] = {sizeof newer, 0, 7}, older[2] = {sizeof older};
    assert_ok(kapasite_struct_in(local, sizeof local, older, 8, 0).status);
    assert_int_equal(local[2], 0);
    assert_ok(kapasite_struct_in(local, sizeof local, newer, 8, 0).status);
    newer[5] = 1;
    assert_int_equal(kapasite_struct_in(local, sizeof local, newer, 8, 0).status,
                     KAPASITE_ERR_UNSUPPORTED);
    kapasite_struct_out(newer, sizeof newer, local, sizeof local);
    assert_true(newer[0] == sizeof local && newer[2] == 7 && newer[5] == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(log_and_exp_agree_with_libm),
        cmocka_unit_test(generators_give_their_published_sequences),
        cmocka_unit_test(variates_follow_their_distributions),
        cmocka_unit_test(quantiles_are_within_a_256th),
        cmocka_unit_test(wide_numbers_carry_and_borrow),
        cmocka_unit_test(structs_cross_between_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
