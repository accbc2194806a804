/* One load for each key: its waiters, its failures, and what overtakes it. */
#include "cache/rig.h"
#include "support/counting_allocator.h"

typedef struct fetched {
    kb_cache *cache;
    kb_fetch_options options;
    kapasite_status status;
    kb_pin *value;
    kb_load *load;
} fetched;

static void *fetch_key(void *context) {
    fetched *one = context;
    one->options.struct_size = sizeof one->options;
    one->status = kb_cache_fetch(one->cache, TEXT("key"), &one->options, &one->value, &one->load);
    return NULL;
}

static fetched fetch_with(kb_cache *cache, kb_fetch_options options) {
    fetched one = {.cache = cache, .options = options};
    fetch_key(&one);
    return one;
}

static kapasite_status status_of_fetch(kb_cache *cache) {
    const fetched one = fetch_with(cache, (kb_fetch_options){0});
    assert_null(one.value);
    assert_null(one.load);
    return one.status;
}

static kb_load *begin(kb_cache *cache) {
    const fetched one = fetch_with(cache, (kb_fetch_options){0});
    require(one.status == KAPASITE_NOT_FOUND && one.value == NULL && one.load != NULL);
    return one.load;
}

/* Returns once they are all asleep. */
static void add_waiters(crew *all, fetched *waiters, size_t count, kb_cache *cache,
                        int64_t load_timeout) {
    for (size_t i = 0; i < count; i++) {
        waiters[i] = (fetched){
            .cache = cache, .options = {.wait_ms = KB_TTL_FOREVER, .load_timeout = load_timeout}};
        crew_add(all, fetch_key, &waiters[i]);
    }
    WAIT_UNTIL(fetch_stats_of(cache).waiting >= count);
}

static void end_cache(kb_cache *cache) {
    const kb_fetch_stats stats = fetch_stats_of(cache);
    assert_int_equal(stats.running + stats.waiting, 0);
    assert_int_equal(stats.loads, stats.finished + stats.failed + stats.overtaken);
    kb_cache_destroy(cache);
}

static void sixty_four_threads_that_miss_one_key_make_one_load(void **state) {
    (void)state;
    kb_cache *cache = cache_with((kb_ttl_config){0}, 1);
    kb_load *load = begin(cache);
    crew all = {0};
    fetched waiters[64];
    add_waiters(&all, waiters, 64, cache, 0);
    assert_ok(kb_cache_put(cache, TEXT("other"), TEXT("key"), KB_TTL_FOREVER));
    assert_ok(kb_load_finish(load, TEXT("loaded"), KB_TTL_FOREVER));
    crew_join(&all);
    for (size_t i = 0; i < 64; i++) {
        assert_ok(waiters[i].status);
        assert_null(waiters[i].load);
        assert_true(pin_reads(waiters[i].value, "loaded"));
        kb_pin_release(waiters[i].value);
    }
    assert_int_equal(fetch_stats_of(cache).loads, 1);
    assert_int_equal(fetch_stats_of(cache).shared, 64);
    assert_int_equal(stats_of(cache).misses, 65);
    end_cache(cache);
}

static void a_wait_ends_when_it_says_and_never_on_ones_own_load(void **state) {
    (void)state;
    kb_cache *cache = cache_with((kb_ttl_config){0}, 0);
    kb_load *load = begin(cache);
    assert_int_equal(status_of_fetch(cache), KAPASITE_AGAIN);
    int64_t before = 0, after = 0;
    assert_ok(kb_cache_now(cache, &before));
    assert_int_equal(fetch_with(cache, (kb_fetch_options){.wait_ms = 30}).status, KAPASITE_AGAIN);
    assert_ok(kb_cache_now(cache, &after));
    assert_true(after - before >= 30);
    fetched own = {.value = (void *)cache, .load = load};
    assert_int_equal(kb_cache_fetch(cache, TEXT("key"), NULL, &own.value, &own.load),
                     KAPASITE_ERR_REENTRY);
    assert_true(own.value == NULL && own.load == NULL);
    assert_int_equal(fetch_with(cache, (kb_fetch_options){.wait_ms = -1}).status,
                     KAPASITE_ERR_INVALID);
    kb_load_fail(load, 0);
    end_cache(cache);
}

/* The C library gives the next thread the pthread_t of the one that has just ended. */
static void a_new_thread_may_wait_for_the_load_of_one_that_has_ended(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    fetched loader = {.cache = cache}, waiter;
    run_together(1, fetch_key, &loader);
    crew all = {0};
    add_waiters(&all, &waiter, 1, cache, 0);
    assert_ok(kb_load_finish(loader.load, TEXT("loaded"), 9));
    crew_join(&all);
    assert_true(pin_reads(waiter.value, "loaded"));
    kb_pin_release(waiter.value);
    end_cache(cache);
}

static void a_failure_turns_fetches_away_until_it_runs_out(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    kb_load *load = begin(cache);
    crew all = {0};
    fetched waiter;
    add_waiters(&all, &waiter, 1, cache, 0);
    kb_load_fail(load, 10);
    crew_join(&all);
    assert_int_equal(waiter.status, KAPASITE_NOT_APPLIED);
    assert_ok(kb_cache_set_time(cache, 9));
    assert_int_equal(status_of_fetch(cache), KAPASITE_NOT_APPLIED);
    assert_ok(kb_cache_set_time(cache, 10));
    kb_load_fail(begin(cache), KB_TTL_FOREVER);
    assert_int_equal(kb_cache_remove(cache, TEXT("key")), KAPASITE_NOT_FOUND);
    kb_load_fail(begin(cache), 5);
    assert_ok(kb_cache_set_time(cache, 15));
    assert_ok(kb_cache_sweep(cache, 100));
    assert_int_equal(fetch_stats_of(cache).remembered, 0);
    end_cache(cache);
}

static void remembered_failures_are_bounded(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    kb_cache *cache = manual_cache((kb_ttl_config){.allocator = &counter.hooks}, 4);
    for (uint64_t key = 0; key < 100000; key++) {
        fetched one;
        assert_int_equal(kb_cache_fetch(cache, &key, 8, NULL, &one.value, &one.load),
                         KAPASITE_NOT_FOUND);
        kb_load_fail(one.load, KB_TTL_FOREVER);
    }
    assert_true(counter.peak_bytes < 5 * MIB);
    assert_true(fetch_stats_of(cache).remembered > 15000);
    end_cache(cache);
    assert_int_equal(counter.bytes, 0);
}

static void *load_if_asked(void *context) {
    fetched *one = context;
    fetch_key(one);
    if (one->load != NULL) {
        kb_load_finish(one->load, TEXT("second"), 9);
    }
    return NULL;
}

static void after_a_failure_or_a_bad_finish_one_waiter_takes_over(void **state) {
    (void)state;
    for (int is_bad_finish = 0; is_bad_finish < 2; is_bad_finish++) {
        kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
        kb_load *load = begin(cache);
        crew all = {0};
        fetched waiters[8];
        for (size_t i = 0; i < 8; i++) {
            waiters[i] = (fetched){.cache = cache, .options.wait_ms = KB_TTL_FOREVER};
            crew_add(&all, load_if_asked, &waiters[i]);
        }
        WAIT_UNTIL(fetch_stats_of(cache).waiting >= 8);
        if (is_bad_finish) {
            assert_int_equal(kb_load_finish(load, TEXT("first"), 0), KAPASITE_ERR_INVALID);
        } else {
            kb_load_fail(load, 0);
        }
        crew_join(&all);
        for (size_t i = 0; i < 8; i++) {
            assert_true((waiters[i].load != NULL) != pin_reads(waiters[i].value, "second"));
            kb_pin_release(waiters[i].value);
        }
        assert_int_equal(fetch_stats_of(cache).loads, 2);
        end_cache(cache);
    }
}

static void any_write_beats_a_load_and_its_waiters_start_again(void **state) {
    (void)state;
    for (int kind = 0; kind < 5; kind++) {
        kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
        kb_load *load = begin(cache);
        crew all = {0};
        fetched waiter;
        add_waiters(&all, &waiter, 1, cache, 0);
        const kb_put_options if_present = {sizeof if_present, KB_PUT_IF_PRESENT, .ttl = 9};
        const kapasite_status status =
            kind == 0   ? kb_cache_put(cache, TEXT("key"), TEXT("written"), 9)
            : kind == 1 ? kb_cache_add(cache, TEXT("key"), 1, 9, NULL)
            : kind == 2 ? kb_cache_remove(cache, TEXT("key"))
            : kind == 3 ? kb_cache_put_with(cache, TEXT("key"), TEXT("x"), &if_present)
                        : kb_cache_clear(cache);
        assert_true(status >= 0);
        crew_join(&all);
        assert_int_equal(kb_load_finish(load, TEXT("stale"), 9), KAPASITE_NOT_APPLIED);
        assert_false(cache_reads(cache, "key", "stale"));
        assert_int_equal(waiter.status, kind < 2 ? KAPASITE_OK : KAPASITE_NOT_FOUND);
        assert_true(kind != 0 || pin_reads(waiter.value, "written"));
        kb_pin_release(waiter.value);
        kb_load_fail(waiter.load, 0);
        end_cache(cache);
    }
}

static void one_caller_refreshes_while_the_others_get_hits(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    const kb_fetch_options ahead = {.refresh_window = 10};
    assert_ok(kb_load_finish(begin(cache), TEXT("old"), 100));
    const int64_t times[] = {89, 90, 91, 94, 95, 99};
    kb_load *load = NULL;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_ok(kb_cache_set_time(cache, times[i]));
        const fetched one = fetch_with(cache, ahead);
        assert_ok(one.status);
        assert_true(pin_reads(one.value, "old"));
        assert_int_equal(one.load != NULL, times[i] == 90 || times[i] == 95);
        kb_pin_release(one.value);
        load = one.load != NULL ? one.load : load;
        if (times[i] == 91) {
            kb_load_fail(load, 4);
        }
    }
    assert_ok(kb_cache_set_time(cache, 100));
    assert_int_equal(status_of_fetch(cache), KAPASITE_AGAIN);
    assert_ok(kb_load_finish(load, TEXT("new"), 100));
    assert_true(cache_reads(cache, "key", "new"));
    assert_int_equal(fetch_stats_of(cache).refreshes, 2);
    end_cache(cache);
}

static void a_waiter_takes_over_a_load_that_has_grown_old(void **state) {
    (void)state;
    for (int is_manual = 0; is_manual < 2; is_manual++) {
        kb_cache *cache =
            cache_with((kb_ttl_config){.flags = is_manual ? KB_TTL_MANUAL_CLOCK : 0}, 0);
        kb_load *stuck = begin(cache);
        fetched waiter = {.cache = cache,
                          .options = {.wait_ms = KB_TTL_FOREVER, .load_timeout = 20}};
        crew all = {0};
        if (is_manual) {
            assert_ok(kb_cache_set_time(cache, 19));
            add_waiters(&all, &waiter, 1, cache, 20);
            assert_ok(kb_cache_set_time(cache, 20));
        } else {
            crew_add(&all, fetch_key, &waiter);
        }
        crew_join(&all);
        assert_int_equal(waiter.status, KAPASITE_NOT_FOUND);
        assert_ok(kb_load_finish(is_manual ? stuck : waiter.load, TEXT("first"), KB_TTL_FOREVER));
        assert_int_equal(kb_load_finish(is_manual ? waiter.load : stuck, TEXT("second"), 9999),
                         KAPASITE_NOT_APPLIED);
        assert_true(cache_reads(cache, "key", "first"));
        assert_int_equal(fetch_stats_of(cache).takeovers, 1);
        end_cache(cache);
    }
}

static void count_evictions(void *context, const kb_entry *entry) {
    *(int *)context += entry->cause == KB_CAUSE_EVICTED && entry->value_size == MIB;
}

static void waiters_get_a_value_that_is_too_large_to_keep(void **state) {
    (void)state;
    void *zeros = calloc(1, MIB);
    for (int listens = 0; listens < 2; listens++) {
        int heard = 0;
        kb_cache *cache =
            manual_cache((kb_ttl_config){.max_bytes = MIB,
                                         .on_removal = listens ? count_evictions : NULL,
                                         .removal_context = &heard},
                         0);
        kb_load *load = begin(cache);
        crew all = {0};
        fetched waiters[3];
        add_waiters(&all, waiters, 3, cache, 0);
        assert_int_equal(kb_load_finish(load, zeros, MIB, 9),
                         listens ? KAPASITE_OK : KAPASITE_ERR_LIMIT);
        crew_join(&all);
        for (size_t i = 0; i < 3; i++) {
            assert_int_equal(heard, 0);
            assert_true(is_filled(waiters[i].value, 0, MIB));
            kb_pin_release(waiters[i].value);
        }
        assert_int_equal(heard, listens);
        assert_int_equal(kb_load_finish(begin(cache), zeros, MIB, 9), KAPASITE_ERR_LIMIT);
        end_cache(cache);
    }
    free(zeros);
}

static pthread_mutex_t counter_mutex = PTHREAD_MUTEX_INITIALIZER;

static void *allocate_in_turn(void *counter, size_t size) {
    pthread_mutex_lock(&counter_mutex);
    void *block = counted_allocate(counter, size);
    pthread_mutex_unlock(&counter_mutex);
    return block;
}

static void release_in_turn(void *counter, void *block, size_t size) {
    pthread_mutex_lock(&counter_mutex);
    counted_release(counter, block, size);
    pthread_mutex_unlock(&counter_mutex);
}

static bool fail_one_allocation(uint64_t number, size_t size) {
    static const unsigned char zeros[5000];
    counting_allocator counter = {{allocate_in_turn, release_in_turn, &counter},
                                  .fail_call = number};
    const kb_ttl_config store = {.struct_size = sizeof store, .allocator = &counter.hooks};
    kb_cache *cache = NULL;
    if (kb_cache_create(&(kb_cache_config){sizeof(kb_cache_config), .store = &store}, &cache) ==
        KAPASITE_OK) {
        const fetched loader = fetch_with(cache, (kb_fetch_options){0});
        assert_int_equal(loader.status, loader.load ? KAPASITE_NOT_FOUND : KAPASITE_ERR_NO_MEMORY);
        if (loader.load != NULL) {
            crew all = {0};
            fetched waiter;
            add_waiters(&all, &waiter, 1, cache, 0);
            const kapasite_status status = kb_load_finish(loader.load, zeros, size, KB_TTL_FOREVER);
            assert_true(status == KAPASITE_OK || status == KAPASITE_ERR_NO_MEMORY);
            crew_join(&all);
            assert_true(is_filled(waiter.value, 0, size));
            kb_pin_release(waiter.value);
        }
        end_cache(cache);
    }
    assert_int_equal(counter.bytes, 0);
    return counter.calls >= number;
}

static void a_failed_allocation_leaves_no_waiter_asleep(void **state) {
    (void)state;
    for (uint64_t number = 1; fail_one_allocation(number, 10); number++) {
    }
    for (uint64_t number = 1; fail_one_allocation(number, 5000); number++) {
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixty_four_threads_that_miss_one_key_make_one_load),
        cmocka_unit_test(a_wait_ends_when_it_says_and_never_on_ones_own_load),
        cmocka_unit_test(a_new_thread_may_wait_for_the_load_of_one_that_has_ended),
        cmocka_unit_test(a_failure_turns_fetches_away_until_it_runs_out),
        cmocka_unit_test(remembered_failures_are_bounded),
        cmocka_unit_test(after_a_failure_or_a_bad_finish_one_waiter_takes_over),
        cmocka_unit_test(any_write_beats_a_load_and_its_waiters_start_again),
        cmocka_unit_test(one_caller_refreshes_while_the_others_get_hits),
        cmocka_unit_test(a_waiter_takes_over_a_load_that_has_grown_old),
        cmocka_unit_test(waiters_get_a_value_that_is_too_large_to_keep),
        cmocka_unit_test(a_failed_allocation_leaves_no_waiter_asleep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
