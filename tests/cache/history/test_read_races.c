/* The reads that take no lock, compiled so that a reader may pause after each check of its shard's
 * version: test_cache_read_races [ROUNDS] */
#include "cache/processes.h"
#include "cache/read.h"
#include "recorder.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    NO_CHECK = -1,
    CAUGHT = 42,
};

static uint64_t rounds = 64;
static int ignored_check = NO_CHECK;

bool pause_reader(kb_check check, bool holds) {
    stumble();
    return holds || (int)check == ignored_check;
}

static void readers_that_pause_are_linearizable(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < rounds; seed++) {
        const history *wrong =
            first_wrong_history(seed, seed % 3 == 0 ? PROCESSES : THREADS, NO_RACE);
        if (wrong) {
            explain_history(wrong);
            fail_msg("seed %lu", (unsigned long)seed);
        }
    }
}

/* In a child, since the race may also end in a crash, which does not count. */
static bool is_caught(kb_check check, uint64_t seed) {
    const pid_t child = fork_child();
    if (child == 0) {
        ignored_check = (int)check;
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        require(open("/dev/null", O_WRONLY) >= 0 && dup(STDOUT_FILENO) >= 0);
        require(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
        alarm(5);
        _exit(first_wrong_history(seed | CHURN, THREADS, NO_RACE) != NULL ? CAUGHT : 0);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) && WEXITSTATUS(status) == CAUGHT;
}

/* These are the last checks of a hit, a pin and a miss. The others keep a reader from following a
 * bad link, and one of these would still discard what it found. */
static void a_reader_that_ignores_its_last_check_is_caught(void **state) {
    (void)state;
    static const kb_check checks[] = {KB_CHECK_COPY, KB_CHECK_HOLD, KB_CHECK_MISS};
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        uint64_t seed = 0;
        while (!is_caught(checks[i], seed)) {
            require(++seed < 5000);
        }
        print_message("check %d was missed in round %lu\n", checks[i], (unsigned long)seed + 1);
    }
}

int main(int argc, char **argv) {
    rounds = argc > 1 ? strtoull(argv[1], NULL, 10) : rounds;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_that_pause_are_linearizable),
        cmocka_unit_test(a_reader_that_ignores_its_last_check_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
