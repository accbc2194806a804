/* What every suite includes: cmocka, the headers that it needs first, and the library. */
#ifndef KAPASITE_TESTS_TEST_H
#define KAPASITE_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <kapasite/kapasite.h>

/* Unlike cmocka's own assertions, this tells the static analyser that a failure ends the test. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_ok(call) assert_int_equal((call), KAPASITE_OK)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The tests' own generator (a 64-bit LCG's high half), independent of the library's. */
static inline uint64_t test_below(uint64_t *state, uint64_t bound) {
    uint64_t bits = 0;
    for (int half = 0; half < 2; half++) {
        *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        bits = (bits << 32) | (*state >> 32);
    }
    return bits % bound;
}

#endif
