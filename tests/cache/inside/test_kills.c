/* Processes that are killed or stopped at random moments: test_cache_kills [KILLS]
 *
 * Each key has one writer, who says beforehand which version is coming and afterwards that it has
 * come. So the parent knows what a kill may have cost, and every reader what it may see. */
#define _GNU_SOURCE
#include "cache/history/pattern.h"
#include "cache/inside/invariants.h"
#include "cache/processes.h"
#include "cache/shard.h"

#include <sched.h>

enum {
    WORKERS = 3,
    KEYS = 1500,
    LARGEST = 150000,
    KILLS_IN_EPOCH = 100,
    NO_KEY = KEYS,
};

typedef struct board {
    atomic_uint coming[KEYS], come[KEYS]; /* versions; an odd one is a removal */
    atomic_uint changing[WORKERS], calls[WORKERS];
} board;

typedef struct worker {
    kb_cache *cache;
    board *all;
    unsigned index;
    uint64_t random;
    kb_pin *pins[12];
    uint64_t words[LARGEST / 8];
} worker;

static size_t size_of_version(uint64_t label) {
    const uint64_t mixed = label * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    const uint64_t most = mixed % 256 == 0 ? LARGEST : mixed % 16 == 0 ? 6000 : 32 << mixed % 4;
    return 8 + (size_t)((mixed >> 8) % (most / 8)) * 8;
}

static void check_value(board *all, uint32_t key, unsigned oldest, const uint64_t *words,
                        size_t size) {
    require(is_pattern(words, size) && size == size_of_version(words[0]) &&
            (uint32_t)words[0] == key);
    require(words[0] >> 32 >= oldest && words[0] >> 32 <= all->coming[key]);
}

static bool read_key(worker *me, uint32_t key) {
    const unsigned oldest = me->all->come[key];
    size_t size = 0;
    const kapasite_status status =
        kb_cache_get(me->cache, &key, sizeof key, me->words, LARGEST, &size);
    if (status != KAPASITE_NOT_FOUND) {
        assert_ok(status);
        check_value(me->all, key, oldest, me->words, size);
    }
    return status == KAPASITE_OK;
}

static void keep_pin(worker *me, kb_pin *pin) {
    kb_pin **place = &me->pins[test_below(&me->random, COUNT_OF(me->pins))];
    size_t size = 0;
    const uint64_t *words = kb_pin_value(*place, &size);
    require(words == NULL || is_pattern(words, size));
    kb_pin_release(*place);
    *place = pin;
}

static void write_key(worker *me, uint32_t key, kb_load *load, bool removes) {
    const unsigned version = (me->all->coming[key] | 1) + 1 + removes;
    const uint64_t label = (uint64_t)version << 32 | key;
    const size_t size = size_of_version(label);
    const kb_put_options options = {sizeof options,
                                    .ttl = 1000000 + (int64_t)test_below(&me->random, 1000000)};
    me->all->changing[me->index] = key;
    me->all->coming[key] = version;
    void *room = me->words;
    if (load != NULL) {
        assert_ok(kb_load_reserve(load, size, &room));
    }
    fill_pattern(room, size, label);
    kapasite_status status = KAPASITE_OK;
    if (removes) {
        require(kb_cache_remove(me->cache, &key, sizeof key) >= KAPASITE_OK);
    } else {
        status = load != NULL
                     ? kb_load_commit(load, size, &options, NULL)
                     : kb_cache_put_with(me->cache, &key, sizeof key, room, size, &options);
    }
    require(status == KAPASITE_OK || status == KAPASITE_ERR_LIMIT);
    if (status == KAPASITE_OK) {
        me->all->come[key] = version;
    }
    me->all->changing[me->index] = NO_KEY;
}

/* The wait is endless, so a load that a dead process kept would hang the test. */
static void fetch_key(worker *me, uint32_t key) {
    const unsigned oldest = me->all->come[key];
    answer got = {0};
    got.status = kb_cache_fetch(me->cache, &key, sizeof key, NULL, &got.value, &got.load);
    require(got.status >= KAPASITE_OK);
    size_t size = 0;
    const uint64_t *words = kb_pin_value(got.value, &size);
    if (words != NULL) {
        check_value(me->all, key, oldest, words, size);
    }
    keep_pin(me, got.value);
    if (got.load != NULL && key % WORKERS == me->index) {
        write_key(me, key, got.load, false);
    } else {
        kb_load_fail(got.load, 0);
    }
}

static void work(worker *me, uint64_t cap) {
    for (;; me->all->calls[me->index]++) {
        const uint32_t key =
            (uint32_t)test_below(&me->random, KEYS >> test_below(&me->random, 2) * 6);
        const uint64_t choice = test_below(&me->random, 1000);
        if (choice < 250) {
            read_key(me, key);
        } else if (choice < 850) {
            write_key(me, key - key % WORKERS + me->index, NULL, choice >= 750);
        } else if (choice < 990) {
            fetch_key(me, key);
        } else if (choice < 998) {
            require(kb_cache_sweep(me->cache, 100) >= KAPASITE_OK);
        } else { /* which changes the number of shards */
            const kb_ttl_limits limits = {sizeof limits, .max_bytes = cap,
                                          .max_entries = choice == 998 ? 0 : 2000};
            assert_ok(kb_cache_set_limits(me->cache, &limits));
        }
    }
}

static pid_t start_worker(worker *me, unsigned index, uint64_t cap) {
    me->random = test_below(&me->random, UINT64_MAX);
    const pid_t child = fork_child();
    if (child == 0) {
        me->index = index;
        work(me, cap);
    }
    return child;
}

/* In a cache that never evicts, all but one of the dead worker's keys must be as it left them. */
static void check_keys_of(worker *me, unsigned index, bool is_roomy) {
    board *all = me->all;
    for (uint32_t key = index; key < KEYS; key += WORKERS) {
        const bool is_there = read_key(me, key);
        if (key == all->changing[index]) {
            all->come[key] = is_there ? (unsigned)(me->words[0] >> 32) : all->coming[key] | 1;
            all->coming[key] |= !is_there;
        } else if (is_roomy && is_there != (all->come[key] != 0 && all->come[key] % 2 == 0)) {
            fail_msg("key %u is lost, after %lu evictions", key,
                     (unsigned long)stats_of(me->cache).evicted);
        }
    }
    all->changing[index] = NO_KEY;
}

static void run_epoch(uint64_t seed) {
    static worker me;
    const bool is_roomy = seed % 2 == 0;
    const uint64_t cap = is_roomy ? 32 * MIB : MIB / 4 << seed / 2 % 4;
    const kb_ttl_config store = {sizeof store, .max_bytes = cap, .expiry = (uint32_t)(seed % 3)};
    me = (worker){.all = shared_memory(sizeof(board)), .random = seed};
    assert_ok(kb_cache_open(
        NULL,
        &(kb_cache_config){sizeof(kb_cache_config), .store = &store, .shards = is_roomy ? 0 : 2},
        &me.cache));
    pid_t workers[WORKERS];
    for (unsigned i = 0; i < WORKERS; i++) {
        me.all->changing[i] = NO_KEY;
        workers[i] = start_worker(&me, i, cap);
    }
    for (int kills = 0; kills < KILLS_IN_EPOCH; kills++) {
        const unsigned victim = (unsigned)test_below(&me.random, WORKERS),
                       calls = me.all->calls[victim];
        do {
            nanosleep(&(struct timespec){.tv_nsec = (long)test_below(&me.random, 200000)}, NULL);
            require(waitpid(-1, NULL, WNOHANG) == 0);
        } while (me.all->calls[victim] == calls && kills % 8 != 0); /* or else while it recovers */
        kill_child(workers[victim]);
        const bool is_last = kills >= KILLS_IN_EPOCH - 1;
        for (unsigned i = 0; i < WORKERS && is_last; i++) {
            if (i != victim) {
                kill_child(workers[i]);
                check_keys_of(&me, i, is_roomy);
            }
        }
        check_keys_of(&me, victim, is_roomy);
        workers[victim] = is_last ? 0 : start_worker(&me, victim, cap);
    }
    check_cache(me.cache, false);
    kb_cache_destroy(me.cache);
    munmap(me.all, sizeof *me.all);
}

static uint64_t wanted_kills = 400;

static void a_kill_costs_no_more_than_the_entry_that_was_changing(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed * KILLS_IN_EPOCH < wanted_kills; seed++) {
        run_epoch(seed);
        if ((seed + 1) * KILLS_IN_EPOCH % 10000 == 0) {
            print_message("%lu kills\n", (unsigned long)(seed + 1) * KILLS_IN_EPOCH);
        }
    }
}

static void stop_in_a_write(kb_cache *cache, atomic_int *is_ready) {
    kb_enter_shard(cache, 0);
    *is_ready = true;
    for (;;) {
        pause();
    }
}

static void a_stopped_process_delays_only_its_shard(void **state) {
    (void)state;
    kb_cache *cache = open_shared(NULL, 16 * MIB);
    atomic_int *is_ready = shared_memory(sizeof *is_ready);
    const pid_t child = fork_child();
    if (child == 0) {
        stop_in_a_write(cache, is_ready);
    }
    WAIT_UNTIL(*is_ready);
    for (uint64_t key = 0; key < 60000; key++) {
        if (kb_shard_of(cache, kb_cache_key(cache, &key, sizeof key).hash)->number != 0) {
            assert_ok(put_filled(cache, key, key % 1000 == 0 ? MIB : 500, 600000));
            assert_true(has_key(cache, key));
        }
    }
    kill_child(child);
    assert_true(stats_of(cache).evicted > 0);
    check_cache(cache, false);
    munmap(is_ready, sizeof *is_ready);
    kb_cache_destroy(cache);
}

/* Runs `body` as process 1 of a new PID namespace, and returns its parent. */
static pid_t start_in_namespace(void (*body)(atomic_int *), atomic_int *stage) {
    const pid_t outer = fork_child();
    if (outer == 0) {
        if (unshare(CLONE_NEWPID) != 0) {
            *stage = -1;
            _exit(0);
        }
        const pid_t inner = fork_child();
        if (inner == 0) {
            body(stage);
            _exit(0);
        }
        await_children(&inner, 1);
        _exit(0);
    }
    return outer;
}

static void load_and_stop(atomic_int *stage) {
    kb_cache *cache = open_shared(cache_path(), MIB);
    begin_load(cache, "key");
    stop_in_a_write(cache, stage);
}

static void take_the_load_over(atomic_int *stage) {
    kb_cache *cache = open_shared(cache_path(), MIB);
    *stage = 2;
    kb_load *load = begin_load(cache, "key");
    require(*stage == 3); /* and not while the other lived */
    assert_ok(kb_load_finish(load, TEXT("value"), 600000));
    check_cache(cache, false);
    close_shared(cache);
}

static void processes_with_the_same_id_are_told_apart(void **state) {
    (void)state;
    atomic_int *stage = shared_memory(sizeof *stage);
    cache_path();
    const pid_t first = start_in_namespace(load_and_stop, stage);
    WAIT_UNTIL(*stage != 0);
    if (*stage < 0) {
        await_children(&first, 1);
        skip();
    }
    const pid_t second = start_in_namespace(take_the_load_over, stage);
    for (int naps = 0; *stage != 2 || naps < 50; naps += *stage == 2) {
        nap();
    }
    *stage = 3;
    kill_child(first);
    await_children(&second, 1);
    munmap(stage, sizeof *stage);
}

int main(int argc, char **argv) {
    wanted_kills = argc > 1 ? strtoull(argv[1], NULL, 10) : wanted_kills;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_costs_no_more_than_the_entry_that_was_changing),
        cmocka_unit_test(a_stopped_process_delays_only_its_shard),
        cmocka_unit_test(processes_with_the_same_id_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
