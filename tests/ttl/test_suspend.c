/* The default clock on a machine that sleeps. This program stands in for Linux's clocks. */
#define _GNU_SOURCE

#include "ttl/either.h"

#include <time.h>

static int64_t awake_ms = 5000, asleep_ms;

/* As clock_gettime(2) describes them: the monotonic clocks stop, and the others go on. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int clock_gettime(clockid_t clock, struct timespec *now) {
    const bool is_coarse = clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE;
    const bool goes_on =
        clock == CLOCK_BOOTTIME || clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    const int64_t ms = awake_ms - (is_coarse ? awake_ms % 10 : 0) + (goes_on ? asleep_ms : 0);
    *now = (struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
    return 0;
}

static void a_token_dies_while_the_machine_sleeps(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either handle = open_either(kind, (kb_ttl_config){0});
        either_put(handle, 1, 0, 60000);
        asleep_ms += 30000;
        assert_true(either_get(handle, 1) && either_get(handle, 1));
        asleep_ms += 30000;
        assert_false(either_get(handle, 1));
        close_either(handle);
    }
}

static void a_deadline_is_exact_between_the_coarse_clocks_ticks(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either handle = open_either(kind, (kb_ttl_config){0});
        either_put(handle, 1, 0, 2503);
        for (int passed = 0; passed <= 2503; passed++, awake_ms++) {
            assert_int_equal(either_get(handle, 1), passed < 2503);
        }
        close_either(handle);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_dies_while_the_machine_sleeps),
        cmocka_unit_test(a_deadline_is_exact_between_the_coarse_clocks_ticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
