/* Timers and stamps, where no simulation of a sensible length would take them. */
#include "sim/timers.h"

#include "sim/slab.h"
#include "support/test.h"

enum {
    TIMERS = 200
};

static void ties_keep_their_order_as_the_serial_wraps(void **state) {
    (void)state;
    for (uint32_t bits = 33; bits <= 35; bits++) {
        kapasite_arena memory = kapasite_arena_start(NULL);
        kk_slab slab = {.serial = (UINT64_C(1) << bits) - TIMERS / 2};
        kk_timers timers = KK_NO_TIMERS;
        for (uint64_t index = 0; index < TIMERS; index++) {
            const kk_timer timer = {index % 2 == 0 ? 9 : 5, kk_slab_stamp(&slab, index)};
            assert_true(kk_timers_push(&timers, timer, &memory));
        }
        assert_true(timers.is_heap);
        for (uint64_t place = 0; place < TIMERS; place++) {
            const uint64_t expected = place < TIMERS / 2 ? 2 * place + 1 : 2 * place - TIMERS;
            assert_int_equal(kk_index_of(kk_timers_pop(&timers)), expected);
        }
        kapasite_arena_release(&memory);
    }
}

/* The engine marks a record that has no deadline with 0. */
static void no_stamp_is_zero(void **state) {
    (void)state;
    kk_slab slab = {.serial = (UINT64_C(1) << 35) - TIMERS / 2};
    for (int i = 0; i < TIMERS; i++) {
        assert_int_not_equal(kk_slab_stamp(&slab, 0), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ties_keep_their_order_as_the_serial_wraps),
        cmocka_unit_test(no_stamp_is_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
