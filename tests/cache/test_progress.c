/* Calls that could wait for ever, or for long, and do not. */
#include "cache/rig.h"

#ifdef __linux__
#include "cache/processes.h"
#endif

typedef struct ring_of_loaders {
    kb_cache *cache;
    int size;
    atomic_int joined, refusals;
} ring_of_loaders;

static void *load_and_fetch_the_next(void *context) {
    ring_of_loaders *ring = context;
    const int place = ring->joined++;
    const char own[] = {(char)('a' + place), 0}, next = (char)('a' + (place + 1) % ring->size);
    kb_load *load = begin_load(ring->cache, own);
    WAIT_UNTIL(fetch_stats_of(ring->cache).loads >= (uint64_t)ring->size);
    answer got = {0};
    got.status = kb_cache_fetch(ring->cache, &next, 1, NULL, &got.value, &got.load);
    ring->refusals += got.status == KAPASITE_ERR_REENTRY;
    require(got.status == KAPASITE_ERR_REENTRY || pin_reads(got.value, "done"));
    kb_pin_release(got.value);
    assert_ok(kb_load_finish(load, TEXT("done"), 100));
    return NULL;
}

static void one_of_the_loaders_that_wait_for_each_other_is_refused(void **state) {
    (void)state;
    for (int size = 2; size <= 5; size += 3) {
        ring_of_loaders ring = {.cache = manual_cache((kb_ttl_config){0}, 4), .size = size};
        run_together((size_t)size, load_and_fetch_the_next, &ring);
        assert_int_equal(ring.refusals, 1);
        kb_cache_destroy(ring.cache);
    }
}

/* Each load takes 300 ticks, and is taken over after 200. */
static void a_load_that_outlasts_its_timeout_still_finishes(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    const kb_fetch_options options = {sizeof options, .load_timeout = 200};
    kb_load *first = begin_load(cache, "key");
    answer second = {0};
    assert_ok(kb_cache_set_time(cache, 200));
    assert_int_equal(kb_cache_fetch(cache, TEXT("key"), &options, &second.value, &second.load),
                     KAPASITE_NOT_FOUND);
    assert_ok(kb_cache_set_time(cache, 300));
    assert_ok(kb_load_finish(first, TEXT("first"), 1000));
    assert_int_equal(kb_load_finish(second.load, TEXT("second"), 1000), KAPASITE_NOT_APPLIED);
    assert_true(cache_reads(cache, "key", "first"));
    kb_cache_destroy(cache);
}

typedef struct slider {
    kb_cache *cache;
    int64_t asks;
} slider;

static uint32_t decide_beside_a_slide(void *context, const kb_entry *current,
                                      kb_replacement *replacement) {
    slider *it = context;
    char value[8];
    require(current != NULL && ++it->asks < 10);
    assert_ok(
        kb_cache_get_extend(it->cache, TEXT("key"), 100 + it->asks, value, sizeof value, NULL));
    *replacement = (kb_replacement){.value = "new", .value_size = 3};
    return KB_REPLACE;
}

static void a_modify_ends_beside_a_reader_that_slides_the_deadline(void **state) {
    (void)state;
    slider it = {manual_cache((kb_ttl_config){0}, 0), 0};
    int64_t left = 0;
    assert_ok(kb_cache_put(it.cache, TEXT("key"), TEXT("old"), 100));
    assert_ok(kb_cache_modify(it.cache, TEXT("key"), decide_beside_a_slide, &it));
    assert_ok(kb_cache_time_left(it.cache, TEXT("key"), &left));
    assert_true(cache_reads(it.cache, "key", "new") && it.asks == 3 && left == 103);
    kb_cache_destroy(it.cache);
}

#ifdef __linux__

typedef struct busy_cache {
    kb_cache *cache;
    atomic_bool stops;
    atomic_uint threads;
} busy_cache;

static void hear(void *context, const kb_entry *entry) {
    (void)context, (void)entry;
    sched_yield();
}

static size_t size_for(uint64_t key) {
    return key % 64 == 0 ? 200000 : key % 3000;
}

/* Giving way leaves loads running at the fork. On a busy machine it is too slow for a child. */
static void use_key(kb_cache *cache, uint64_t key, bool gives_way) {
    static const unsigned char small[8];
    answer got = {0};
    got.status = kb_cache_fetch(cache, &key, sizeof key, NULL, &got.value, &got.load);
    require(got.status == KAPASITE_OK || got.status == KAPASITE_NOT_FOUND);
    kb_pin_release(got.value);
    if (got.load != NULL) {
        if (gives_way) {
            sched_yield();
        }
        require(kb_load_finish(got.load, small, sizeof small, 100) >= KAPASITE_OK);
    }
    assert_ok(put_filled(cache, key * 7 % 4096, size_for(key), 100));
}

static void *keep_busy(void *context) {
    busy_cache *busy = context;
    for (uint64_t random = ++busy->threads; !busy->stops;) {
        use_key(busy->cache, test_below(&random, 4096), true);
    }
    return NULL;
}

static void *begin_other_load(void *cache) {
    return begin_load(cache, "other's");
}

static void *take_block(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void free_block(void *context, void *block, size_t size) {
    (void)context, (void)size;
    free(block);
}

static void use_as_child(kb_cache *cache, kb_load *own) {
    alarm(60);
    assert_ok(kb_load_finish(begin_load(cache, "other's"), TEXT("child"), 100));
    assert_ok(kb_load_finish(own, TEXT("child"), 100));
    for (uint64_t key = 0; key < 4096; key += 16) {
        use_key(cache, key, false);
    }
    assert_ok(put_filled(cache, 1, 2 * MIB, 100));
    assert_true(fetch_stats_of(cache).running == 0 && fetch_stats_of(cache).waiting == 0);
    kb_cache_destroy(cache);
    _exit(0);
}

static void a_child_can_use_the_cache_whatever_other_threads_were_doing(void **state) {
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* it checks nothing in the child of a program with threads, and sleeps as that ends */
#endif
    const kapasite_allocator allocator = {take_block, free_block, NULL}; /* which brings guards */
    for (int kind = 0; kind < 4; kind++) {
        const kb_ttl_config store = {.max_bytes = 4 * MIB,
                                     .on_removal = kind % 2 ? hear : NULL,
                                     .allocator = kind / 2 ? &allocator : NULL};
        busy_cache busy = {.cache = manual_cache(store, 4)};
        pthread_t loader;
        void *others = NULL;
        require(pthread_create(&loader, NULL, begin_other_load, busy.cache) == 0 &&
                pthread_join(loader, &others) == 0);
        kb_load *own = begin_load(busy.cache, "own");
        crew all = {0};
        while (all.count < 3) {
            crew_add(&all, keep_busy, &busy);
        }
        for (int round = 0; round < 8; round++) {
            nap();
            const pid_t child = fork_child();
            if (child == 0) {
                use_as_child(busy.cache, own);
            }
            await_children(&child, 1);
        }
        busy.stops = true;
        crew_join(&all);
        assert_ok(kb_load_finish(others, TEXT("parent"), 100));
        assert_ok(kb_load_finish(own, TEXT("parent"), 100));
        kb_cache_destroy(busy.cache);
    }
}

static atomic_int saver_is_frozen;

static void freeze(int signal_number) {
    (void)signal_number;
    for (saver_is_frozen = 1; saver_is_frozen == 1;) {
        nap();
    }
    saver_is_frozen = 0;
}

static kapasite_status discard_bytes(void *context, const void *bytes, size_t size) {
    (void)context, (void)bytes, (void)size;
    return KAPASITE_OK;
}

static void *keep_saving(void *context) {
    busy_cache *busy = context;
    while (!busy->stops) {
        assert_ok(kb_cache_save_to(busy->cache, discard_bytes, NULL));
    }
    return NULL;
}

/* As when the saver has a low priority, and loses its processor. */
static void a_get_does_not_wait_for_a_save_that_has_stopped(void **state) {
    (void)state;
    busy_cache busy = {.cache = manual_cache((kb_ttl_config){0}, 1)};
    for (uint64_t key = 0; key < 20000; key++) {
        assert_ok(put_filled(busy.cache, key, key % 100 == 0 ? 5000 : 8, 100));
    }
    require(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = freeze}, NULL) == 0);
    crew saver = {0};
    crew_add(&saver, keep_saving, &busy);
    for (uint64_t key = 1; key < 50; key++) {
        uint64_t value = 0;
        nap();
        require(pthread_kill(saver.threads[0], SIGUSR1) == 0);
        while (saver_is_frozen != 1) {
            sched_yield();
        }
        assert_ok(kb_cache_get(busy.cache, &key, sizeof key, &value, sizeof value, NULL));
        assert_ok(kb_cache_put(busy.cache, &key, sizeof key, &value, sizeof value, 100));
        for (saver_is_frozen = 2; saver_is_frozen != 0;) {
            sched_yield();
        }
    }
    busy.stops = true;
    crew_join(&saver);
    kb_cache_destroy(busy.cache);
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_of_the_loaders_that_wait_for_each_other_is_refused),
        cmocka_unit_test(a_load_that_outlasts_its_timeout_still_finishes),
        cmocka_unit_test(a_modify_ends_beside_a_reader_that_slides_the_deadline),
#ifdef __linux__
        cmocka_unit_test(a_child_can_use_the_cache_whatever_other_threads_were_doing),
        cmocka_unit_test(a_get_does_not_wait_for_a_save_that_has_stopped),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
