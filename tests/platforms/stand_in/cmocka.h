/* The part of cmocka that the suites use, for targets that have no cmocka to link. The first
 * failure ends the program. */
#ifndef KAPASITE_TESTS_STAND_IN_CMOCKA_H
#define KAPASITE_TESTS_STAND_IN_CMOCKA_H

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define print_message(...) printf(__VA_ARGS__)
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define fail_msg(...)                                                                              \
    (print_error("%s:%d: ", __FILE__, __LINE__), print_error(__VA_ARGS__), print_error("\n"),      \
     exit(EXIT_FAILURE))
#define fail() fail_msg("failed")
#define skip() return /* so only a test itself may call it */

static inline int stand_in_within(uintmax_t value, uintmax_t least, uintmax_t most) {
    return least <= value && value <= most;
}

#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_ptr_not_equal(a, b) assert_true((const void *)(a) != (const void *)(b))
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, least, most) assert_true(stand_in_within(value, least, most))
#define assert_float_equal(a, b, margin) assert_true(fabsf((float)(a) - (float)(b)) <= (margin))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define assert_memory_not_equal(a, b, size) assert_true(memcmp(a, b, size) != 0)

typedef int (*CMFixtureFunction)(void **state);

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    CMFixtureFunction setup_func, teardown_func;
    void *initial_state;
};

#define cmocka_unit_test_prestate_setup_teardown(test, setup, teardown, state)                     \
    { #test, test, setup, teardown, state }
#define cmocka_unit_test_setup_teardown(test, setup, teardown)                                     \
    cmocka_unit_test_prestate_setup_teardown(test, setup, teardown, NULL)
#define cmocka_unit_test_prestate(test, state)                                                     \
    cmocka_unit_test_prestate_setup_teardown(test, NULL, NULL, state)
#define cmocka_unit_test(test) cmocka_unit_test_prestate(test, NULL)

static inline void stand_in_run_fixture(CMFixtureFunction fixture, void **state) {
    assert_true(fixture == NULL || fixture(state) == 0);
}

static inline int stand_in_run_group(const char *name, const struct CMUnitTest *tests, size_t count,
                                     CMFixtureFunction setup, CMFixtureFunction teardown) {
    void *group_state = NULL;
    stand_in_run_fixture(setup, &group_state);
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        void *state = group_state != NULL ? group_state : test->initial_state;
        print_error("%s: %s\n", name, test->name);
        stand_in_run_fixture(test->setup_func, &state);
        test->test_func(&state);
        stand_in_run_fixture(test->teardown_func, &state);
    }
    stand_in_run_fixture(teardown, &group_state);
    return 0;
}

#define cmocka_run_group_tests_name(name, tests, setup, teardown)                                  \
    stand_in_run_group(name, tests, sizeof(tests) / sizeof((tests)[0]), setup, teardown)
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    cmocka_run_group_tests_name(#tests, tests, setup, teardown)

#endif
