/* Opening a shared cache, and what its members see of each other. */
#include "cache/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static void unrelated_processes_share_entries_and_counters(void **state) {
    (void)state;
    pid_t children[8];
    for (uint64_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = fork_child()) == 0) { /* they all create it at once */
            kb_cache *cache = open_shared(cache_path(), 64 * MIB);
            for (uint64_t key = i * 1000; key < (i + 1) * 1000; key++) {
                assert_ok(put_filled(cache, key, key % 100 == 0 ? 100000 : key % 300, 600000));
                assert_ok(kb_cache_add(cache, TEXT("count"), 1, 600000, NULL));
            }
            kb_cache_destroy(cache);
            _exit(0);
        }
    }
    await_children(children, COUNT_OF(children));
    kb_cache *cache = NULL;
    assert_ok(kb_cache_open(cache_path(), NULL, &cache));
    for (uint64_t key = 0; key < 8000; key++) {
        kb_pin *pin = NULL;
        assert_ok(kb_cache_pin(cache, &key, sizeof key, &pin));
        assert_true(is_filled(pin, key, key % 100 == 0 ? 100000 : key % 300));
        kb_pin_release(pin);
    }
    int64_t count = 0;
    assert_ok(kb_cache_get(cache, TEXT("count"), &count, sizeof count, NULL));
    assert_int_equal(count, 8000);
    assert_int_equal(stats_of(cache).puts, 16000);
    assert_int_equal(stats_of(cache).hits, 8001);
    close_shared(cache);
}

static void a_cache_with_no_path_is_shared_with_children(void **state) {
    (void)state;
    kb_cache *cache = open_shared(NULL, 8 * MIB);
    assert_ok(put_filled(cache, 1, 100000, 600000));
    kb_pin *pin = NULL;
    assert_ok(kb_cache_pin(cache, &(uint64_t){1}, 8, &pin));
    kb_load *load = begin_load(cache, "key");
    pid_t child = fork_child();
    if (child == 0) {
        kb_pin_release(pin);
        assert_int_equal(kb_load_finish(load, TEXT("child"), 600000), KAPASITE_NOT_APPLIED);
        assert_ok(kb_cache_remove(cache, &(uint64_t){1}, 8));
        for (uint64_t key = 2; key < 300; key++) {
            assert_ok(put_filled(cache, key, 100000, 600000));
        }
        _exit(0);
    }
    await_children(&child, 1);
    assert_true(has_key(cache, 299) && !has_key(cache, 1) && is_filled(pin, 1, 100000));
    assert_ok(kb_load_finish(load, TEXT("parent"), 600000));
    assert_true(cache_reads(cache, "key", "parent"));
    kb_pin_release(pin);
    assert_int_equal(fetch_stats_of(cache).pinned_bytes, 0);
    kb_cache_destroy(cache);
}

static void nothing(void *context, const kb_entry *entry) {
    (void)context, (void)entry;
}

static int64_t no_time(void *context) {
    (void)context;
    return 0;
}

static void require_refused(kb_ttl_config store, const char *field) {
    store.struct_size = sizeof store;
    const kb_cache_config config = {.struct_size = sizeof config, .store = &store};
    kb_cache *cache = NULL;
    assert_int_equal(kb_cache_open(cache_path(), &config, &cache), KAPASITE_ERR_INVALID);
    assert_true(cache == NULL && access(cache_path(), F_OK) != 0);
    assert_true(strncmp(kb_cache_open_check(&config), field, strlen(field)) == 0);
}

static void a_config_that_cannot_be_shared_is_refused(void **state) {
    (void)state;
    counting_allocator memory;
    counting_allocator_start(&memory);
    require_refused((kb_ttl_config){0}, "max_bytes");
    require_refused((kb_ttl_config){.max_bytes = MIB, .on_removal = nothing}, "on_removal");
    require_refused((kb_ttl_config){.max_bytes = MIB, .allocator = &memory.hooks}, "allocator");
    require_refused((kb_ttl_config){.max_bytes = MIB, .clock = no_time}, "clock");
    kb_cache *cache = NULL;
    assert_int_equal(kb_cache_open(cache_path(), NULL, &cache), KAPASITE_NOT_FOUND);
    assert_int_equal(kb_cache_open(NULL, NULL, &cache), KAPASITE_ERR_INVALID);
    assert_true(access(cache_path(), F_OK) != 0);
}

typedef struct contents {
    unsigned char *bytes;
    size_t size;
} contents;

static contents read_cache_file(void) {
    struct stat facts;
    const int file = open(cache_path(), O_RDONLY);
    require(file >= 0 && fstat(file, &facts) == 0);
    const contents all = {malloc((size_t)facts.st_size + 1), (size_t)facts.st_size};
    require(read(file, all.bytes, all.size) == (ssize_t)all.size && close(file) == 0);
    return all;
}

static void write_cache_file(contents all) {
    const int file = open(cache_path(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(write(file, all.bytes, all.size) == (ssize_t)all.size && close(file) == 0);
}

static void require_unchanged(contents before) {
    const contents after = read_cache_file();
    require(after.size == before.size && memcmp(after.bytes, before.bytes, after.size) == 0);
    free(after.bytes);
}

static void require_refusal(uint64_t max_bytes, kapasite_status status) {
    const contents before = read_cache_file();
    kb_cache *cache = NULL;
    assert_int_equal(try_shared(cache_path(), max_bytes, &cache), status);
    const int cause = errno;
    assert_null(cache);
    require_unchanged(before);
    free(before.bytes);
    errno = cause;
}

static contents sample_file(void) {
    kb_cache *cache = open_shared(cache_path(), 256 << 10);
    for (uint64_t key = 0; key < 1500; key++) {
        assert_ok(put_filled(cache, key, key % 100 == 0 ? 5000 : key % 90, 600000));
    }
    kb_cache_destroy(cache);
    return read_cache_file();
}

static void a_file_that_is_refused_is_left_as_it_was(void **state) {
    (void)state;
    const contents sample = sample_file();
    struct stat facts;
    assert_true(stat(cache_path(), &facts) == 0 && (facts.st_mode & 07777) == 0600);
    require_refusal(512 << 10, KAPASITE_ERR_INVALID);
    require(chmod(cache_path(), 0660) == 0);
    require_refusal(256 << 10, KAPASITE_ERR_IO);
    assert_int_equal(errno, EACCES);
    require(chmod(cache_path(), 0600) == 0);
    if (geteuid() == 0 && chown(cache_path(), 12345, 12345) == 0) {
        require_refusal(256 << 10, KAPASITE_ERR_IO);
        assert_int_equal(errno, EACCES);
        require(chown(cache_path(), 0, 0) == 0);
    }
    const size_t sizes[] = {1, 8, 100, 4096, sample.size - 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        write_cache_file((contents){sample.bytes, sizes[i]});
        require_refusal(256 << 10, KAPASITE_ERR_CORRUPT);
    }
    sample.bytes[8] ^= 1; /* the layout, and then its inverse */
    sample.bytes[16] ^= 1;
    write_cache_file(sample);
    require_refusal(256 << 10, KAPASITE_ERR_UNSUPPORTED);
    memset(sample.bytes, 0, sample.size);
    write_cache_file(sample);
    require_refusal(256 << 10, KAPASITE_ERR_CORRUPT);
    free(sample.bytes);
    unlink(cache_path());
}

static void use_thoroughly(kb_cache *cache) {
    static unsigned char value[256 << 10];
    for (uint64_t key = 0; key < 1500; key++) {
        kb_cache_get(cache, &key, sizeof key, value, sizeof value, NULL);
        require(put_filled(cache, key + 700, key % 200 == 0 ? 9000 : 50, 600000) !=
                KAPASITE_ERR_INVALID);
    }
    require(kb_cache_sweep(cache, 10000) >= KAPASITE_OK);
    assert_ok(kb_cache_remove_prefix(cache, NULL, 0, NULL));
    assert_ok(kb_cache_clear(cache));
    assert_int_equal(stats_of(cache).held_entries, 0);
}

/* Values have no checksum, so damage to one goes unseen. Any other is refused, or put right. */
static void a_damaged_file_is_refused_or_harmless(void **state) {
    (void)state;
    const contents sample = sample_file(), damaged = read_cache_file();
    const char *asked = getenv("KAPASITE_DAMAGE_ROUNDS");
    const uint64_t rounds = asked != NULL ? strtoull(asked, NULL, 10) : 600;
    uint64_t random = 1, refusals = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        memcpy(damaged.bytes, sample.bytes, sample.size);
        const size_t span =
            round % 2 == 0 ? 12 << 10 : sample.size - 64; /* the tables come first */
        for (uint64_t spots = 1 + test_below(&random, round % 3 == 0 ? 20 : 2); spots > 0;
             spots--) {
            unsigned char *at = damaged.bytes + test_below(&random, span);
            for (uint64_t size = UINT64_C(1) << test_below(&random, 6); size > 0; size--) {
                *at++ = (unsigned char)(round % 5 == 0 ? 0 : test_below(&random, 256));
            }
        }
        write_cache_file(damaged);
        kb_cache *cache = NULL;
        const kapasite_status status = kb_cache_open(cache_path(), NULL, &cache);
        if (status == KAPASITE_OK) {
            use_thoroughly(cache);
            kb_cache_destroy(cache);
        } else {
            assert_int_equal(status, KAPASITE_ERR_CORRUPT);
            require_unchanged(damaged);
            refusals++;
        }
    }
    assert_in_range(refusals, rounds / 20, rounds - rounds / 20);
    free(sample.bytes);
    free(damaged.bytes);
    unlink(cache_path());
}

static void too_little_space_is_an_error_when_opening(void **state) {
    (void)state;
    kb_cache *cache = NULL;
    const uint64_t too_much = sizeof(void *) == 8 ? UINT64_C(1) << 45 : 0;
    if (too_much != 0) {
        assert_true(try_shared(cache_path(), too_much, &cache) == KAPASITE_ERR_IO &&
                    errno == ENOSPC);
        assert_true(access(cache_path(), F_OK) != 0);
        assert_true(try_shared(NULL, too_much, &cache) == KAPASITE_ERR_IO && errno == ENOSPC);
    }
    pid_t child = fork_child();
    if (child == 0) { /* here the space runs out part of the way */
        signal(SIGXFSZ, SIG_IGN);
        require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20 * MIB, 20 * MIB}) == 0);
        assert_int_equal(try_shared(cache_path(), 40 * MIB, &cache), KAPASITE_ERR_IO);
        assert_true(access(cache_path(), F_OK) != 0);
        _exit(0);
    }
    await_children(&child, 1);
}

static void limits_can_change_within_the_size_that_was_set_aside(void **state) {
    (void)state;
    kb_cache *cache = open_shared(cache_path(), 32 * MIB),
             *other = open_shared(cache_path(), 32 * MIB);
    for (uint64_t key = 0; key < 40000; key++) {
        assert_ok(put_filled(cache, key, 1000, 600000));
    }
    kb_ttl_limits limits = {sizeof limits, .max_bytes = 33 * MIB};
    assert_int_equal(kb_cache_set_limits(cache, &limits), KAPASITE_ERR_INVALID);
    limits.max_bytes = 2 * MIB;
    assert_ok(kb_cache_set_limits(cache, &limits));
    assert_ok(kb_cache_sweep(other, KB_TTL_NO_BUDGET));
    kb_ttl_config settings;
    assert_ok(kb_cache_describe(other, &settings, sizeof settings));
    assert_true(settings.max_bytes == 2 * MIB && settings.max_entries == 0);
    assert_true(settings.struct_size == sizeof settings && settings.flags == 0 &&
                settings.sample_size == 20);
    assert_in_range(stats_of(other).allocated_bytes, MIB, 2 * MIB);
    kb_cache_destroy(other);
    close_shared(cache);
}

/* Returns the bytes that are held just after a large put, on average. */
static uint64_t put_large_among_small(uint64_t seed) {
    const kb_ttl_config store = {sizeof store, KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH,
                                 .max_bytes = 16 * MIB, .hash_seed = seed};
    kb_cache *cache = NULL;
    assert_ok(
        kb_cache_open(NULL, &(kb_cache_config){sizeof(kb_cache_config), .store = &store}, &cache));
    uint64_t random = 1, held = 0;
    for (uint64_t step = 0; step < 60000; step++) {
        const uint64_t key = test_below(&random, 30000);
        const size_t size = step % 3000 == 2999 ? (1 + test_below(&random, 6)) * MIB
                                                : 1 + test_below(&random, 1 << key % 14);
        assert_ok(put_filled(cache, key, size, 600000));
        if (size >= MIB) {
            assert_true(has_key(cache, key));
            held += step > 30000 ? stats_of(cache).held_bytes : 0;
        }
    }
    assert_true(stats_of(cache).peak_allocated_bytes <= 16 * MIB);
    kb_cache_destroy(cache);
    return held / 10;
}

/* The arena cannot grow, so blocks have to move aside. One eviction may free 6 MiB. */
static void a_large_value_finds_room_among_scattered_small_ones(void **state) {
    (void)state;
    const uint64_t held =
        put_large_among_small(1) + put_large_among_small(2) + put_large_among_small(3);
    assert_in_range(held / 3, 11 * MIB, 16 * MIB);
}

static void values_of_mixed_sizes_keep_it_full(void **state) {
    (void)state;
    kb_cache *cache = open_shared(NULL, 16 * MIB);
    uint64_t random = 1, held = 0;
    for (uint64_t key = 0; key < 4000; key++) {
        const uint64_t least = UINT64_C(1) << test_below(&random, 19);
        assert_ok(put_filled(cache, key, least + test_below(&random, least), 600000));
        held += key >= 2000 ? stats_of(cache).held_bytes : 0;
    }
    assert_in_range(held / 2000, 16 * MIB / 10 * 9, 16 * MIB);
    kb_cache_destroy(cache);
}

static void a_value_of_over_half_the_cap_can_be_replaced(void **state) {
    (void)state;
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        kb_cache *cache = is_shared ? open_shared(NULL, 8 * MIB)
                                    : cache_with((kb_ttl_config){.max_bytes = 8 * MIB}, 0);
        for (size_t size = 5 * MIB; size < 7 * MIB; size += MIB / 2) {
            kb_pin *pin = NULL;
            assert_ok(put_filled(cache, size, 1000, 600000));
            assert_ok(put_filled(cache, 1, size, 600000));
            assert_ok(kb_cache_pin(cache, &(uint64_t){1}, 8, &pin));
            assert_true(is_filled(pin, 1, size));
            kb_pin_release(pin);
        }
        assert_int_equal(put_filled(cache, 1, 9 * MIB, 600000), KAPASITE_ERR_LIMIT);
        assert_true(has_key(cache, 1) && has_key(cache, 5 * MIB));
        kb_cache_destroy(cache);
    }
}

static void a_snapshot_carries_the_entries_to_another_cache(void **state) {
    (void)state;
    kb_cache *cache = open_shared(NULL, 16 * MIB), *larger = open_shared(NULL, 32 * MIB);
    for (uint64_t key = 0; key < 5000; key++) {
        assert_ok(put_filled(cache, key, key % 500 == 0 ? 200000 : 100, 600000));
    }
    assert_ok(kb_cache_save(cache, cache_path()));
    assert_ok(kb_cache_restore(larger, cache_path(), NULL));
    assert_int_equal(stats_of(larger).held_bytes, stats_of(cache).held_bytes);
    assert_int_equal(stats_of(larger).held_entries, 5000);
    kb_cache_destroy(larger);
    close_shared(cache);
}

enum {
    STAMPEDE = 64
};

typedef struct stampede {
    atomic_int loads, loader;
    size_t size;
} stampede;

/* The first to load never finishes. */
static void join_stampede(stampede *all, bool is_async) {
    kb_cache *cache = open_shared(cache_path(), 32 * MIB);
    kb_fetch_queue *queue = NULL;
    answer got = {0};
    if (is_async) {
        assert_ok(kb_fetch_queue_create(cache, &queue));
        got.status = kb_cache_fetch_async(queue, TEXT("key"), NULL, take_answer, &got, &got.value,
                                          &got.load, NULL);
        while (got.status == KAPASITE_AGAIN) {
            run_when_readable(queue);
        }
    } else {
        got.status = kb_cache_fetch(cache, TEXT("key"), NULL, &got.value, &got.load);
    }
    if (got.load != NULL && all->loads++ == 0) {
        all->loader = getpid();
        pause();
    }
    if (got.load != NULL) {
        void *room = NULL;
        const kb_put_options options = {sizeof options, KB_PUT_CHARGE, .ttl = 600000,
                                        .charge = all->size < 1000 ? 1001 : 1};
        require(all->loads == 2);
        WAIT_UNTIL(fetch_stats_of(cache).waiting >= STAMPEDE - 2);
        assert_ok(kb_load_reserve(got.load, all->size, &room));
        memset(room, 7, all->size);
        assert_int_equal(kb_load_commit(got.load, all->size, &options, &got.value),
                         all->size < 1000 ? KAPASITE_ERR_LIMIT : KAPASITE_OK);
    }
    require(is_filled(got.value, 7, all->size));
    _exit(0);
}

/* The smaller value is given a charge that cannot be kept. */
static void many_processes_make_one_load_even_if_the_loader_is_killed(void **state) {
    (void)state;
    for (size_t size = 500; size <= 500000; size *= 1000) {
        kb_cache *cache = open_shared(cache_path(), 32 * MIB);
        stampede *all = shared_memory(sizeof *all);
        all->size = size;
        const kb_ttl_limits limits = {sizeof limits, .max_bytes = 32 * MIB,
                                      .max_charged_bytes = 1000};
        assert_ok(kb_cache_set_limits(cache, &limits));
        pid_t children[STAMPEDE];
        for (size_t i = 0; i < STAMPEDE; i++) {
            if ((children[i] = fork_child()) == 0) {
                kb_cache_destroy(cache);
                join_stampede(all, i % 2 == 1);
            }
        }
        WAIT_UNTIL(all->loader != 0 && fetch_stats_of(cache).waiting == STAMPEDE - 1);
        assert_int_equal(all->loads, 1);
        for (size_t i = 0; i < STAMPEDE; i++) {
            if (children[i] == all->loader) {
                kill_child(children[i]);
                children[i] = children[0];
            }
        }
        await_children(children + 1, STAMPEDE - 1);
        const kb_fetch_stats loads = fetch_stats_of(cache);
        assert_true(all->loads == 2 && loads.loads == 2 && loads.failed == 1 &&
                    loads.finished == 1);
        assert_true(loads.shared == STAMPEDE - 2 && loads.waiting == 0 && loads.pinned_bytes == 0);
        assert_int_equal(stats_of(cache).misses, STAMPEDE);
        munmap(all, sizeof *all);
        close_shared(cache);
    }
}

/* It is stopped while one load fails and the next finishes, with a value that cannot be kept or
 * that dies at once. */
static void a_waiter_that_is_slow_to_wake_still_gets_the_value(void **state) {
    (void)state;
    for (int is_kept = 0; is_kept < 2; is_kept++) {
        const kb_ttl_config store = {sizeof store, KB_TTL_MANUAL_CLOCK, .max_bytes = 16 * MIB,
                                     .max_charged_bytes = is_kept ? 0 : 2};
        kb_cache *cache = NULL;
        assert_ok(kb_cache_open(NULL, &(kb_cache_config){sizeof(kb_cache_config), .store = &store},
                                &cache));
        kb_load *load = begin_load(cache, "key");
        pid_t child = fork_child();
        if (child == 0) {
            answer got = {0};
            kb_fetch_queue *queue = NULL;
            assert_ok(kb_fetch_queue_create(cache, &queue));
            got.status = kb_cache_fetch_async(queue, TEXT("key"), NULL, take_answer, &got,
                                              &got.value, &got.load, NULL);
            require(got.status == KAPASITE_AGAIN && raise(SIGSTOP) == 0);
            while (!got.has_come) {
                run_when_readable(queue);
            }
            _exit(pin_reads(got.value, "loaded") && got.load == NULL ? 0 : 1);
        }
        require(waitpid(child, NULL, WUNTRACED) == child);
        kb_load_fail(load, 0);
        assert_int_equal(kb_load_finish(begin_load(cache, "key"), TEXT("loaded"), 1),
                         is_kept ? KAPASITE_OK : KAPASITE_ERR_LIMIT);
        assert_ok(kb_cache_set_time(cache, 10));
        require(kill(child, SIGCONT) == 0);
        await_children(&child, 1);
        kb_cache_destroy(cache);
    }
}

static void the_pins_of_a_killed_process_come_back(void **state) {
    (void)state;
    kb_cache *cache = open_shared(NULL, 16 * MIB);
    atomic_int *is_ready = shared_memory(sizeof *is_ready);
    const pid_t child = fork_child();
    if (child == 0) {
        for (uint64_t key = 0; key < 28; key++) { /* more than a thread has cells for */
            kb_pin *pin = NULL;
            assert_ok(put_filled(cache, key, MIB / 2, 600000));
            assert_ok(kb_cache_pin(cache, &key, sizeof key, &pin));
        }
        assert_ok(kb_cache_clear(cache));
        *is_ready = true;
        pause();
    }
    WAIT_UNTIL(*is_ready);
    assert_int_equal(put_filled(cache, 100, 8 * MIB, 600000), KAPASITE_ERR_LIMIT);
    kill_child(child);
    assert_ok(put_filled(cache, 100, 14 * MIB, 600000));
    assert_int_equal(fetch_stats_of(cache).pinned_bytes, 0);
    munmap(is_ready, sizeof *is_ready);
    kb_cache_destroy(cache);
}

static void loaders_in_two_processes_that_fetch_each_others_key_do_not_hang(void **state) {
    (void)state;
    kb_cache *cache = open_shared(NULL, 16 * MIB);
    atomic_int *refusals = shared_memory(sizeof *refusals);
    pid_t children[2];
    for (int i = 0; i < 2; i++) {
        if ((children[i] = fork_child()) == 0) {
            kb_load *own = begin_load(cache, i == 0 ? "a" : "b"), *other = NULL;
            kb_pin *pin = NULL;
            WAIT_UNTIL(fetch_stats_of(cache).loads >= 2);
            const kapasite_status status =
                kb_cache_fetch(cache, i == 0 ? "b" : "a", 1, NULL, &pin, &other);
            *refusals += status == KAPASITE_ERR_REENTRY;
            require(status == KAPASITE_ERR_REENTRY || pin_reads(pin, "done"));
            assert_ok(kb_load_finish(own, TEXT("done"), 600000));
            _exit(0);
        }
    }
    await_children(children, 2);
    assert_int_equal(*refusals, 1);
    munmap(refusals, sizeof *refusals);
    kb_cache_destroy(cache);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unrelated_processes_share_entries_and_counters),
        cmocka_unit_test(a_cache_with_no_path_is_shared_with_children),
        cmocka_unit_test(a_config_that_cannot_be_shared_is_refused),
        cmocka_unit_test(a_file_that_is_refused_is_left_as_it_was),
        cmocka_unit_test(too_little_space_is_an_error_when_opening),
        cmocka_unit_test(limits_can_change_within_the_size_that_was_set_aside),
        cmocka_unit_test(a_large_value_finds_room_among_scattered_small_ones),
        cmocka_unit_test(values_of_mixed_sizes_keep_it_full),
        cmocka_unit_test(a_value_of_over_half_the_cap_can_be_replaced),
        cmocka_unit_test(a_snapshot_carries_the_entries_to_another_cache),
        cmocka_unit_test(many_processes_make_one_load_even_if_the_loader_is_killed),
        cmocka_unit_test(a_waiter_that_is_slow_to_wake_still_gets_the_value),
        cmocka_unit_test(the_pins_of_a_killed_process_come_back),
        cmocka_unit_test(loaders_in_two_processes_that_fetch_each_others_key_do_not_hang),
        cmocka_unit_test(a_damaged_file_is_refused_or_harmless),
    };
    cache_path();
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
