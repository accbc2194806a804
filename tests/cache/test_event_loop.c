/* Fetching from an event loop, stale values, loading in place, and failures with a reason. */
#include "cache/rig.h"
#include "support/counting_allocator.h"

enum {
    PARKED = 20
};

typedef struct loop {
    kb_cache *cache;
    kb_fetch_queue *queue;
    answer answers[PARKED];
    kb_waiter *waiters[PARKED];
} loop;

static void start_loop(loop *it, kb_cache *cache) {
    *it = (loop){.cache = cache};
    assert_ok(kb_fetch_queue_create(cache, &it->queue));
}

static void end_loop(loop *it) {
    for (size_t i = 0; i < PARKED; i++) {
        kb_pin_release(it->answers[i].value);
    }
    kb_fetch_queue_destroy(it->queue);
    const kb_fetch_stats loads = fetch_stats_of(it->cache);
    assert_true(loads.waiting == 0 && loads.running == 0 && loads.pinned_bytes == 0);
    assert_int_equal(loads.loads, loads.finished + loads.failed + loads.overtaken);
    kb_cache_destroy(it->cache);
}

static kapasite_status try_parking(loop *it, size_t i, const kb_fetch_options *options) {
    kb_pin *value = NULL;
    kb_load *load = NULL;
    const kapasite_status status =
        kb_cache_fetch_async(it->queue, TEXT("key"), options, take_answer, &it->answers[i], &value,
                             &load, &it->waiters[i]);
    assert_true(value == NULL && load == NULL &&
                (it->waiters[i] != NULL) == (status == KAPASITE_AGAIN));
    return status;
}

static void park_all(loop *it, const kb_fetch_options *options) {
    for (size_t i = 0; i < PARKED; i++) {
        assert_int_equal(try_parking(it, i, options), KAPASITE_AGAIN);
    }
}

static size_t count_answers(const loop *it) {
    size_t count = 0;
    for (size_t i = 0; i < PARKED; i++) {
        count += it->answers[i].has_come;
    }
    return count;
}

static void parked_requests_share_one_load_and_count_once(void **state) {
    (void)state;
    static unsigned char value[2 * MIB];
    memset(value, 7, sizeof value);
    for (size_t size = 2; size <= sizeof value; size *= 1024) { /* the last cannot be kept */
        loop it;
        start_loop(&it, manual_cache((kb_ttl_config){.max_bytes = MIB}, 0));
        kb_load *load = begin_load(it.cache, "key");
        park_all(&it, NULL);
        assert_false(is_readable(it.queue, 0));
        assert_int_equal(kb_load_finish(load, value, size, 10),
                         size < MIB ? KAPASITE_OK : KAPASITE_ERR_LIMIT);
        assert_int_equal(count_answers(&it), 0);
        run_when_readable(it.queue);
        assert_false(is_readable(it.queue, 0));
        for (size_t i = 0; i < PARKED; i++) {
            assert_ok(it.answers[i].status);
            assert_true(is_filled(it.answers[i].value, 7, size) && it.answers[i].load == NULL);
        }
        assert_true(fetch_stats_of(it.cache).loads == 1 &&
                    fetch_stats_of(it.cache).shared == PARKED);
        assert_true(stats_of(it.cache).misses == PARKED + 1 && stats_of(it.cache).hits == 0);
        end_loop(&it);
    }
}

static void count_evicted(void *count, const kb_entry *entry) {
    *(int *)count += entry->cause == KB_CAUSE_EVICTED;
}

static void a_value_whose_deadline_is_past_reaches_the_waiters_alone(void **state) {
    (void)state;
    for (int listens = 0; listens < 2; listens++) {
        int heard = 0;
        loop it;
        start_loop(&it, manual_cache((kb_ttl_config){.on_removal = listens ? count_evicted : NULL,
                                                     .removal_context = &heard},
                                     0));
        kb_load *load = begin_load(it.cache, "key");
        park_all(&it, NULL);
        const kb_put_options unkept = {sizeof unkept, KB_PUT_DEADLINE, .deadline = -1};
        assert_int_equal(kb_load_finish_with(load, TEXT("once"), &unkept),
                         listens ? KAPASITE_OK : KAPASITE_NOT_APPLIED);
        run_when_readable(it.queue);
        for (size_t i = 0; i < PARKED; i++) {
            assert_true(pin_reads(it.answers[i].value, "once") && it.answers[i].load == NULL);
        }
        assert_true(heard == 0 && stats_of(it.cache).held_entries == 0);
        end_loop(&it);
        assert_int_equal(heard, listens);
    }
}

static kb_pin_info describe_key(kb_cache *cache) {
    kb_pin *pin = NULL;
    kb_pin_info info;
    assert_ok(kb_cache_pin(cache, TEXT("key"), &pin));
    assert_ok(kb_pin_describe(pin, &info, sizeof info));
    kb_pin_release(pin);
    return info;
}

static void a_write_that_keeps_the_deadline_keeps_both_times(void **state) {
    (void)state;
    for (int64_t ttl = 0; ttl <= 80; ttl += 40) {
        kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
        const kb_put_options options = {sizeof options, .ttl = ttl, .stale_ttl = 1000};
        assert_ok(kb_cache_put_with(cache, TEXT("key"), &(int64_t){1}, 8, &options));
        assert_int_equal(describe_key(cache).fresh_left, ttl);
        assert_ok(kb_cache_set_time(cache, 50));
        assert_ok(kb_cache_add(cache, TEXT("key"), 1, 5, NULL));
        assert_ok(kb_cache_put_with(cache, TEXT("key"), TEXT("longer than it was"),
                                    &(kb_put_options){sizeof options, .flags = KB_PUT_KEEP_TTL}));
        const kb_pin_info info = describe_key(cache);
        assert_true(info.time_left == ttl + 950 && info.fresh_left == (ttl > 50 ? ttl - 50 : 0));
        kb_cache_destroy(cache);
    }
}

/* The pin on the old value leaves no room for the new one, which the next fetch loads again. */
static void a_refresh_that_cannot_be_kept_ends_the_old_value(void **state) {
    (void)state;
    static unsigned char value[5 * MIB];
    kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 8 * MIB}, 0);
    const kb_put_options stale = {sizeof stale, .stale_ttl = KB_TTL_FOREVER};
    answer got = {0};
    assert_ok(kb_cache_put_with(cache, TEXT("key"), value, sizeof value, &stale));
    assert_ok(kb_cache_fetch(cache, TEXT("key"), NULL, &got.value, &got.load));
    assert_int_equal(kb_load_finish(got.load, value, sizeof value, 10), KAPASITE_ERR_LIMIT);
    kb_pin_release(got.value);
    assert_ok(kb_load_finish(begin_load(cache, "key"), value, sizeof value, 10));
    kb_cache_destroy(cache);
}

static void room_that_grows_without_end_leaves_most_entries(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 8 * MIB}, 0);
    for (uint64_t key = 0; key < 1000; key++) {
        assert_ok(put_filled(cache, key, 10000, 10));
    }
    kb_load *load = begin_load(cache, "key");
    for (size_t size = 4096; size <= 16 * MIB; size *= 2) {
        void *room = NULL;
        assert_ok(kb_load_reserve(load, size, &room));
    }
    kb_load_fail(load, 0);
    assert_true(stats_of(cache).held_bytes > 6 * MIB);
    kb_cache_destroy(cache);
}

static void the_duty_passes_to_the_first_waiter_that_is_left(void **state) {
    (void)state;
    for (int is_purged = 0; is_purged < 2; is_purged++) {
        loop it;
        start_loop(&it, manual_cache((kb_ttl_config){0}, 0));
        kb_load *load = begin_load(it.cache, "key");
        park_all(&it, NULL);
        kb_waiter_cancel(it.waiters[0]);
        if (is_purged) {
            assert_ok(kb_cache_remove_prefix(it.cache, TEXT("ke"), NULL));
            assert_int_equal(kb_load_finish(load, TEXT("old"), 10), KAPASITE_NOT_APPLIED);
        } else {
            kb_load_fail(load, 0);
        }
        kb_waiter_cancel(it.waiters[1]);
        run_when_readable(it.queue);
        assert_true(count_answers(&it) == 1 && it.answers[2].status == KAPASITE_NOT_FOUND);
        assert_ok(kb_load_finish(it.answers[2].load, TEXT("new"), 10));
        kb_waiter_cancel(it.waiters[3]); /* which has its value already */
        run_when_readable(it.queue);
        assert_true(count_answers(&it) == PARKED - 3 && pin_reads(it.answers[4].value, "new"));
        end_loop(&it);
    }
}

static void a_waiter_times_out_or_takes_over_by_its_descriptor(void **state) {
    (void)state;
    loop it;
    start_loop(&it, cache_with((kb_ttl_config){0}, 0));
    kb_load *slow = begin_load(it.cache, "key");
    const kb_fetch_options brief = {sizeof brief, .wait_ms = 10};
    const kb_fetch_options impatient = {sizeof impatient, .wait_ms = KB_TTL_FOREVER,
                                        .load_timeout = 200};
    assert_int_equal(try_parking(&it, 0, NULL), KAPASITE_AGAIN);
    assert_int_equal(try_parking(&it, 1, &impatient), KAPASITE_AGAIN);
    assert_int_equal(try_parking(&it, 2, &brief), KAPASITE_AGAIN);
    while (count_answers(&it) < 2) {
        run_when_readable(it.queue);
    }
    assert_true(it.answers[2].status == KAPASITE_AGAIN &&
                it.answers[1].status == KAPASITE_NOT_FOUND);
    assert_ok(kb_load_finish(slow, TEXT("slow"), 100000));
    assert_int_equal(kb_load_finish(it.answers[1].load, TEXT("slower"), 100000),
                     KAPASITE_NOT_APPLIED);
    run_when_readable(it.queue);
    assert_true(pin_reads(it.answers[0].value, "slow"));
    end_loop(&it);
}

static void a_failure_tells_its_reason_to_every_waiter(void **state) {
    (void)state;
    loop it;
    start_loop(&it, manual_cache((kb_ttl_config){0}, 0));
    kb_load *load = begin_load(it.cache, "key");
    const kb_fetch_options curious = {sizeof curious, KB_FETCH_REASON, .wait_ms = KB_TTL_FOREVER};
    assert_int_equal(try_parking(&it, 0, &curious), KAPASITE_AGAIN);
    assert_int_equal(try_parking(&it, 1, NULL), KAPASITE_AGAIN);
    kb_load_fail_with(load, 5, TEXT("503"));
    run_when_readable(it.queue);
    assert_true(it.answers[0].status == KAPASITE_NOT_APPLIED &&
                pin_reads(it.answers[0].value, "503"));
    assert_true(it.answers[1].status == KAPASITE_NOT_APPLIED && it.answers[1].value == NULL);
    assert_int_equal(kb_cache_fetch(it.cache, TEXT("key"), &curious, &it.answers[2].value, &load),
                     KAPASITE_NOT_APPLIED);
    assert_true(pin_reads(it.answers[2].value, "503"));
    assert_ok(kb_cache_set_time(it.cache, 5));
    kb_load_fail(begin_load(it.cache, "key"), 0);
    end_loop(&it);
}

static void require_times(const kb_pin *pin, int64_t age, int64_t fresh_left, int64_t time_left) {
    kb_pin_info info;
    assert_ok(kb_pin_describe(pin, &info, sizeof info));
    assert_true(info.age == age && info.fresh_left == fresh_left && info.time_left == time_left);
    assert_int_equal(info.flags, fresh_left == 0 ? KB_PIN_STALE : 0);
}

static answer fetch_at(kb_cache *cache, int64_t now) {
    answer got = {0};
    assert_ok(kb_cache_set_time(cache, now));
    got.status = kb_cache_fetch(cache, TEXT("key"), NULL, &got.value, &got.load);
    return got;
}

static void require_served(kb_cache *cache, int64_t now, int64_t age, int64_t fresh_left,
                           int64_t time_left) {
    const answer got = fetch_at(cache, now);
    assert_true(got.status == KAPASITE_OK && got.load == NULL);
    require_times(got.value, age, fresh_left, time_left);
    kb_pin_release(got.value);
}

static void count_heard(void *context, const kb_entry *entry) {
    (void)entry;
    ++*(int *)context;
}

static void a_stale_value_is_served_while_it_reloads_and_can_be_renewed(void **state) {
    (void)state;
    const kb_put_options options = {sizeof options, .ttl = 10, .stale_ttl = 100};
    for (int round = 0; round < 4; round++) {
        const size_t size = round % 2 == 0 ? 100 : 5 * MIB;
        int heard = 0;
        kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 8 * MIB,
                                                       .on_removal = round < 2 ? NULL : count_heard,
                                                       .removal_context = &heard},
                                       0);
        kb_load *load = begin_load(cache, "key");
        void *room = NULL;
        assert_ok(kb_load_reserve(load, size, &room));
        memset(room, 7, size);
        assert_ok(kb_load_commit(load, size, &options, NULL));
        require_served(cache, 9, 9, 1, 101);

        answer got = fetch_at(cache, 10);
        assert_true(got.status == KAPASITE_OK && got.load != NULL);
        require_served(cache, 11, 11, 0, 99);
        kb_load_fail(got.load, 5);
        kb_pin_release(got.value);
        require_served(cache, 15, 15, 0, 95);

        for (int64_t now = 16; now < 300; now += 140) { /* the second time it dies meanwhile */
            got = fetch_at(cache, now == 16 ? now : 30);
            assert_ok(kb_cache_set_time(cache, now));
            assert_ok(kb_cache_sweep(cache, KB_TTL_NO_BUDGET));
            assert_ok(kb_load_renew(got.load, got.value, &options));
            const void *bytes = kb_pin_value(got.value, NULL);
            kb_pin_release(got.value);
            require_served(cache, now + 1, 1, 9, 109);
            got = fetch_at(cache, now + 1);
            assert_true(is_filled(got.value, 7, size) &&
                        (size < MIB || kb_pin_value(got.value, NULL) == bytes));
            kb_pin_release(got.value);
            now += now == 16 ? 0 : 300;
        }
        assert_int_equal(heard, 0);
        kb_cache_destroy(cache);
        assert_int_equal(heard, round >= 2);
    }
}

static void a_loader_writes_where_the_value_stays(void **state) {
    (void)state;
    const kb_put_options options = {sizeof options, .ttl = 10};
    kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 24 * MIB}, 0);
    static const size_t used[] = {0, 100, MIB, 2 * MIB - 100, 2 * MIB, 30 * MIB};
    for (size_t i = 0; i < COUNT_OF(used); i++) {
        kb_load *load = begin_load(cache, "key");
        unsigned char *room = NULL;
        size_t filled = 0;
        for (size_t size = 32; size <= 2 * MIB || filled < used[i]; size *= 4) {
            assert_ok(kb_load_reserve(load, size, (void **)&room));
            memset(room + filled, 7, size - filled);
            filled = size;
        }
        kb_pin *pin = NULL;
        assert_int_equal(kb_load_commit(load, used[i], &options, &pin),
                         used[i] < 8 * MIB ? KAPASITE_OK : KAPASITE_ERR_LIMIT);
        assert_true(is_filled(pin, 7, used[i]));
        assert_int_equal(kb_pin_value(pin, NULL) == room, used[i] > MIB);
        require_times(pin, 0, 10, 10);
        kb_pin_release(pin);
        assert_true(stats_of(cache).allocated_bytes < used[i] + MIB / 4);
        kb_cache_remove(cache, TEXT("key"));
    }
    kb_load *load = begin_load(cache, "key");
    assert_int_equal(kb_load_commit(load, 1, &options, NULL), KAPASITE_ERR_INVALID);
    assert_true(fetch_stats_of(cache).running == 0 && fetch_stats_of(cache).pinned_bytes == 0);
    kb_cache_destroy(cache);
}

/* Each allocation fails in turn, and all those after it. */
static void a_failed_allocation_leaves_no_waiter_unanswered(void **state) {
    (void)state;
    static unsigned char value[100000];
    bool has_failed = true;
    for (uint64_t allowed = 0; has_failed; allowed++) {
        counting_allocator memory;
        counting_allocator_start(&memory);
        loop it;
        start_loop(&it, manual_cache((kb_ttl_config){.allocator = &memory.hooks}, 0));
        kb_load *load = begin_load(it.cache, "key");
        size_t parked = 0;
        memory.fail_from = memory.calls + 1 + allowed;
        while (parked < 3 && try_parking(&it, parked, NULL) == KAPASITE_AGAIN) {
            parked++;
        }
        has_failed = kb_load_finish(load, value, sizeof value, 10) != KAPASITE_OK;
        while (count_answers(&it) < parked) {
            run_when_readable(it.queue);
            for (size_t i = 0; i < parked; i++) {
                has_failed |= it.answers[i].status != KAPASITE_OK;
                kb_load_fail(it.answers[i].load, 0);
                it.answers[i].load = NULL;
            }
        }
        end_loop(&it);
        assert_int_equal(memory.bytes, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parked_requests_share_one_load_and_count_once),
        cmocka_unit_test(a_value_whose_deadline_is_past_reaches_the_waiters_alone),
        cmocka_unit_test(a_write_that_keeps_the_deadline_keeps_both_times),
        cmocka_unit_test(a_refresh_that_cannot_be_kept_ends_the_old_value),
        cmocka_unit_test(room_that_grows_without_end_leaves_most_entries),
        cmocka_unit_test(the_duty_passes_to_the_first_waiter_that_is_left),
        cmocka_unit_test(a_waiter_times_out_or_takes_over_by_its_descriptor),
        cmocka_unit_test(a_failure_tells_its_reason_to_every_waiter),
        cmocka_unit_test(a_stale_value_is_served_while_it_reloads_and_can_be_renewed),
        cmocka_unit_test(a_loader_writes_where_the_value_stays),
        cmocka_unit_test(a_failed_allocation_leaves_no_waiter_unanswered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
