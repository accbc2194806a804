/* Pins, and the listener, which hears of a value only when nothing holds it. */
#include "cache/rig.h"

typedef struct hearing {
    kb_cache *cache;
    uint64_t count, strays, depth, deepest;
    kb_entry last;
    kapasite_status get, put, fetch;
} hearing;

static void note(void *context, const kb_entry *entry) {
    hearing *heard = context;
    heard->count++;
    heard->last = *entry;
}

static void leave_by(kb_cache *cache, uint32_t cause) {
    const uint64_t key = 1;
    if (cause == KB_CAUSE_EXPIRED) {
        assert_ok(kb_cache_set_time(cache, 10));
        assert_ok(kb_cache_sweep(cache, KB_TTL_NO_BUDGET));
    } else if (cause == KB_CAUSE_REPLACED) {
        assert_ok(
            kb_cache_put(cache, &key, 8, "other bytes, as many as the small value has", 40, 99));
    } else if (cause == KB_CAUSE_REMOVED) {
        assert_ok(kb_cache_remove(cache, &key, 8));
    } else if (cause == KB_CAUSE_EVICTED) {
        assert_ok(put_filled(cache, 2, 40, 99));
    } else {
        assert_ok(kb_cache_clear(cache));
    }
}

static void outlast(uint32_t cause, size_t size, bool listens) {
    hearing heard = {0};
    kb_cache *cache = manual_cache((kb_ttl_config){.max_entries = 1,
                                                   .on_removal = listens ? note : NULL,
                                                   .removal_context = &heard},
                                   4);
    const uint64_t key = 1;
    kb_pin *first = NULL, *second = NULL;
    assert_ok(put_filled(cache, key, size, 10));
    assert_ok(kb_cache_pin(cache, &key, 8, &first));
    assert_ok(kb_cache_pin(cache, &key, 8, &second));
    const void *place = kb_pin_value(second, NULL);
    assert_true((uintptr_t)place % 8 == 0);
    assert_true(size <= 2048 || place == kb_pin_value(first, NULL));

    leave_by(cache, cause);
    kb_pin_release(first);
    assert_int_equal(heard.count, 0);
    assert_ptr_equal(kb_pin_value(second, NULL), place);
    assert_true(is_filled(second, key, size));
    kb_pin_release(second);
    assert_int_equal(heard.count, listens);
    if (listens) {
        assert_int_equal(heard.last.cause, cause);
        assert_int_equal(heard.last.deadline, 10);
        assert_int_equal(heard.last.charge, 8 + size);
    }
    assert_int_equal(fetch_stats_of(cache).pinned_bytes, 0);
    kb_cache_destroy(cache);
}

static void a_pin_outlasts_its_entry_and_the_listener_waits_for_it(void **state) {
    (void)state;
    for (uint32_t cause = KB_CAUSE_EXPIRED; cause <= KB_CAUSE_CLEARED; cause++) {
        for (int listens = 0; listens < 2; listens++) {
            outlast(cause, 0, listens);
            outlast(cause, 40, listens);
            outlast(cause, 100000, listens);
        }
    }
}

static void a_value_of_the_same_size_does_not_overwrite_a_pinned_one(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 8 * MIB}, 0);
    const uint64_t key = 1;
    kb_pin *pin = NULL;
    assert_ok(put_filled(cache, key, 3 * MIB, 10));
    assert_ok(kb_cache_pin(cache, &key, 8, &pin));
    void *zeros = calloc(3, MIB);
    assert_ok(kb_cache_put(cache, &key, 8, zeros, 3 * MIB, 10));
    assert_true(is_filled(pin, key, 3 * MIB));
    free(zeros);
    kb_pin_release(pin);
    kb_cache_destroy(cache);
}

static void large_pinned_values_count_until_their_release(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = 8 * MIB}, 8);
    kb_pin *pins[3];
    for (uint64_t key = 0; key < COUNT_OF(pins); key++) {
        assert_ok(put_filled(cache, key, 2 * MIB, 10));
        assert_ok(kb_cache_pin(cache, &key, 8, &pins[key]));
    }
    assert_ok(kb_cache_clear(cache));
    assert_true(stats_of(cache).allocated_bytes > 6 * MIB);
    assert_in_range(fetch_stats_of(cache).pinned_bytes, 6 * MIB, 6 * MIB + 1000);
    assert_ok(put_filled(cache, 8, 100, 10));
    assert_int_equal(put_filled(cache, 9, 2 * MIB, 10), KAPASITE_ERR_LIMIT);
    assert_true(has_key(cache, 8));
    kb_pin_release(pins[0]);
    assert_ok(put_filled(cache, 9, 2 * MIB, 10));
    kb_pin_release(pins[1]);
    kb_pin_release(pins[2]);
    assert_true(stats_of(cache).allocated_bytes < 3 * MIB);
    kb_cache_destroy(cache);
}

static void small_pinned_values_leave_the_room_to_others(void **state) {
    (void)state;
    static kb_pin *pins[2000];
    for (int listens = 0; listens < 2; listens++) {
        hearing heard = {0};
        kb_cache *cache = manual_cache((kb_ttl_config){.max_bytes = KB_MIN_MAX_BYTES,
                                                       .on_removal = listens ? note : NULL,
                                                       .removal_context = &heard},
                                       0);
        for (uint64_t key = 0; key < COUNT_OF(pins); key++) {
            assert_ok(put_filled(cache, key, 1000, 10));
            assert_ok(kb_cache_pin(cache, &key, 8, &pins[key]));
        }
        for (uint64_t key = 0; key < COUNT_OF(pins); key++) {
            assert_true(is_filled(pins[key], key, 1000));
            kb_pin_release(pins[key]);
        }
        assert_true(stats_of(cache).peak_allocated_bytes <= KB_MIN_MAX_BYTES);
        kb_cache_destroy(cache);
        assert_int_equal(heard.count, listens ? COUNT_OF(pins) : 0);
    }
}

static void call_back_in(void *context, const kb_entry *entry) {
    (void)entry;
    hearing *heard = context;
    heard->count++;
    for (uint64_t key = 0; key < 100; key++) {
        heard->strays += has_key(heard->cache, key);
    }
    kb_pin *pin = NULL;
    kb_load *load = NULL;
    heard->put = put_filled(heard->cache, 5, 8, 10);
    heard->fetch = kb_cache_fetch(heard->cache, TEXT("k"), NULL, &pin, &load);
    assert_ok(kb_cache_sweep(heard->cache, 10));
    assert_ok(kb_cache_clear(heard->cache));
}

static void during_destroy_the_listener_finds_an_empty_cache_that_refuses(void **state) {
    (void)state;
    hearing heard = {0};
    heard.cache =
        manual_cache((kb_ttl_config){.on_removal = call_back_in, .removal_context = &heard}, 16);
    for (uint64_t key = 0; key < 100; key++) {
        assert_ok(put_filled(heard.cache, key, key % 2 ? 8 : 300000, 10));
    }
    kb_cache_destroy(heard.cache);
    assert_int_equal(heard.count, 100);
    assert_int_equal(heard.strays, 0);
    assert_int_equal(heard.put, KAPASITE_ERR_LIMIT);
    assert_int_equal(heard.fetch, KAPASITE_ERR_LIMIT);
}

static void renew(void *context, const kb_entry *entry) {
    hearing *heard = context;
    if (entry->cause == KB_CAUSE_EXPIRED) {
        heard->count++;
        heard->deepest += ++heard->depth > heard->deepest;
        heard->strays += entry->time_left != 0 ||
                         kb_cache_put(heard->cache, entry->key, entry->key_size, entry->value,
                                      entry->value_size, KB_TTL_FOREVER) != KAPASITE_OK;
        heard->depth--;
    }
}

/* Each put reclaims more dead entries, so that unbounded nesting would in the end overflow the
 * stack. */
static void a_listener_may_put_back_a_whole_cache_of_expired_values(void **state) {
    (void)state;
    const uint64_t count = 20000;
    hearing heard = {0};
    heard.cache = manual_cache((kb_ttl_config){.on_removal = renew, .removal_context = &heard}, 1);
    for (uint64_t key = 0; key < count; key++) {
        assert_ok(kb_cache_put(heard.cache, &key, 8, &key, 8, 10));
    }
    assert_ok(kb_cache_set_time(heard.cache, 10));
    assert_ok(kb_cache_sweep(heard.cache, KB_TTL_NO_BUDGET));
    assert_int_equal(heard.count, count);
    assert_in_range(heard.deepest, 2, 16);
    assert_int_equal(heard.strays, 0);
    assert_int_equal(stats_of(heard.cache).held_entries, count);
    kb_cache_destroy(heard.cache);
}

typedef struct objects {
    kb_cache *cache;
    atomic_uint made, freed, spoilt, seeds;
} objects;

static void free_object(void *context, const kb_entry *entry) {
    objects *all = context;
    uint64_t *object = *(uint64_t *const *)entry->value;
    *object = UINT64_MAX;
    free(object);
    all->freed++;
}

static void *use_objects(void *context) {
    objects *all = context;
    uint64_t random = all->seeds++;
    for (int step = 0; step < 20000; step++) {
        const uint64_t key = test_below(&random, 12);
        kb_pin *pin = NULL;
        if (step % 3 != 0 && kb_cache_pin(all->cache, &key, 8, &pin) == KAPASITE_OK) {
            all->spoilt += **(uint64_t *const *)kb_pin_value(pin, NULL) != key;
            kb_pin_release(pin);
            continue;
        }
        uint64_t *object = malloc(sizeof *object);
        require(object != NULL);
        *object = key;
        all->spoilt += kb_cache_put(all->cache, &key, 8, &object, sizeof object, 9) != KAPASITE_OK;
        all->made++;
    }
    return NULL;
}

static void a_value_can_point_to_an_object_that_the_listener_frees(void **state) {
    (void)state;
    objects all = {0};
    all.cache = manual_cache(
        (kb_ttl_config){.max_entries = 8, .on_removal = free_object, .removal_context = &all}, 4);
    run_together(4, use_objects, &all);
    kb_cache_destroy(all.cache);
    assert_int_equal(all.spoilt, 0);
    assert_int_equal(all.freed, all.made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pin_outlasts_its_entry_and_the_listener_waits_for_it),
        cmocka_unit_test(a_value_of_the_same_size_does_not_overwrite_a_pinned_one),
        cmocka_unit_test(large_pinned_values_count_until_their_release),
        cmocka_unit_test(small_pinned_values_leave_the_room_to_others),
        cmocka_unit_test(during_destroy_the_listener_finds_an_empty_cache_that_refuses),
        cmocka_unit_test(a_listener_may_put_back_a_whole_cache_of_expired_values),
        cmocka_unit_test(a_value_can_point_to_an_object_that_the_listener_frees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
