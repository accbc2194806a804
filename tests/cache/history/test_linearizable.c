/* One key's calls are linearizable: test_cache_linearizable [ROUNDS] */
#include "recorder.h"
#include "support/test.h"

static uint64_t rounds = 160;

static void check_histories(actor_kind kind, uint64_t count) {
    uint64_t overlapped = 0;
    for (uint64_t seed = 0; seed < count; seed++) {
        const history *wrong = first_wrong_history(seed, kind, NO_RACE);
        if (wrong) {
            explain_history(wrong);
            fail_msg("seed %lu", (unsigned long)seed);
        }
        overlapped += overlapped_calls();
    }
    print_message("%lu histories, with %lu calls that overlapped others\n",
                  (unsigned long)count * KEYS, (unsigned long)overlapped);
    require(overlapped > count);
}

static void the_cache_is_linearizable_across_threads(void **state) {
    (void)state;
    check_histories(THREADS, rounds);
}

#ifdef HAS_SHARED_CACHES
static void the_cache_is_linearizable_across_processes(void **state) {
    (void)state;
    check_histories(PROCESSES, rounds / 4 + 1);
}
#endif

static void every_planted_race_is_caught(void **state) {
    (void)state;
    for (planted_race race = NO_RACE + 1; race < RACE_COUNT; race++) {
        uint64_t seed = 0;
        while (!first_wrong_history(seed, THREADS, race)) {
            require(++seed < 2000);
        }
        print_message("race %d was caught in round %lu\n", race, (unsigned long)seed + 1);
    }
}

/* A put of 7 that lasts 2 ticks, over stamps 10 to 20, and two gets by other threads. */
static bool allows_gets(call first, call second) {
    static history calls[1];
    memset(calls->counts, 0, sizeof calls->counts);
    calls->counts[0] = calls->counts[1] = calls->counts[2] = 1;
    calls->calls[0][0] =
        (call){.kind = CALL_PUT, .started = 10, .ended = 20, .given = {7, 8}, .ticks = 2};
    calls->calls[1][0] = first;
    calls->calls[2][0] = second;
    return is_linearizable(calls);
}

static call get_of(int64_t number, uint64_t started, int64_t earliest, int64_t latest) {
    return (call){.kind = CALL_GET,
                  .status = number ? KAPASITE_OK : KAPASITE_NOT_FOUND,
                  .started = started,
                  .ended = started + 1,
                  .earliest = earliest,
                  .latest = latest,
                  .seen = {number, number ? 8 : 0}};
}

static void the_checker_knows_order_and_time(void **state) {
    (void)state;
    assert_true(allows_gets(get_of(0, 11, 0, 0), get_of(7, 15, 0, 0)));
    assert_false(allows_gets(get_of(7, 11, 0, 0), get_of(0, 15, 0, 0)));
    assert_false(allows_gets(get_of(7, 5, 0, 0), get_of(7, 25, 0, 0)));
    assert_false(allows_gets(get_of(0, 5, 0, 0), get_of(8, 25, 0, 0)));
    assert_false(allows_gets(get_of(7, 21, 1, 1), get_of(7, 25, 2, 2)));
    assert_true(allows_gets(get_of(7, 21, 1, 2), get_of(0, 25, 1, 2)));
    assert_false(allows_gets(get_of(0, 21, 1, 2), get_of(7, 25, 1, 2)));
}

int main(int argc, char **argv) {
    rounds = argc > 1 ? strtoull(argv[1], NULL, 10) : rounds;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checker_knows_order_and_time),
        cmocka_unit_test(the_cache_is_linearizable_across_threads),
#ifdef HAS_SHARED_CACHES
        cmocka_unit_test(the_cache_is_linearizable_across_processes),
#endif
        cmocka_unit_test(every_planted_race_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
