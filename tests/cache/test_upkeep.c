/* Scans and sweeps, which go from shard to shard. */
#include "cache/rig.h"
#include "support/counting_allocator.h"

enum {
    LASTING = 5000
};

typedef struct survey {
    kb_cache *cache;
    uint8_t seen[LASTING];
    uint64_t calls;
    bool removes_odd, rewrites;
} survey;

static uint32_t tick_off(void *context, const kb_entry *entry) {
    survey *so_far = context;
    const uint64_t key = *(const uint64_t *)entry->key;
    require(((const unsigned char *)entry->value)[entry->value_size - 1] == (unsigned char)key);
    so_far->calls++;
    if (key < LASTING) {
        so_far->seen[key]++;
    }
    /* Some keys change once, and some every time. Of the first, some then stop matching. */
    if (so_far->rewrites && key % 3 == 0 && (so_far->seen[key] == 1 || key % 5 == 0)) {
        assert_ok(put_filled(so_far->cache, key, entry->value_size + 1, 99));
    } else if (so_far->rewrites && key % 21 == 0) {
        return KB_KEEP;
    }
    return so_far->removes_odd && key % 2 == 1 ? KB_REMOVE : KB_KEEP;
}

static kb_cache *filled_cache(const kapasite_allocator *allocator) {
    kb_cache *cache = manual_cache((kb_ttl_config){.allocator = allocator}, 4);
    for (uint64_t key = 0; key < LASTING; key++) {
        assert_ok(put_filled(cache, key, key % 50 < 2 ? 3000 : 1 + key % 900, 99));
    }
    return cache;
}

static void assert_each_seen_once(const survey *done) {
    for (size_t key = 0; key < LASTING; key++) {
        assert_int_equal(done->seen[key], 1);
    }
}

static void a_scan_sees_each_lasting_entry_once_while_the_cache_grows_and_shrinks(void **state) {
    (void)state;
    survey so_far = {.cache = filled_cache(NULL)};
    uint64_t cursor = 0, next = LASTING;
    int64_t now = 0;
    for (int step = 1; kb_cache_scan(so_far.cache, &cursor, 40, tick_off, &so_far) != KAPASITE_OK;
         step++) {
        assert_true(so_far.calls < 120);
        so_far.calls = 0;
        for (int i = 0; i < 400 && now < 90; i++) {
            assert_ok(put_filled(so_far.cache, next++, 4, 1));
        }
        if (step % 60 == 0 && now < 90) {
            assert_ok(kb_cache_set_time(so_far.cache, ++now));
            assert_ok(kb_cache_sweep(so_far.cache, KB_TTL_NO_BUDGET));
        }
    }
    assert_int_equal(cursor, 0);
    assert_each_seen_once(&so_far);
    kb_cache_destroy(so_far.cache);
}

static void a_scan_asks_again_before_it_removes_a_value_that_has_changed(void **state) {
    (void)state;
    survey so_far = {.cache = filled_cache(NULL), .removes_odd = true, .rewrites = true};
    uint64_t cursor = 0;
    assert_ok(kb_cache_scan(so_far.cache, &cursor, KB_TTL_NO_BUDGET, tick_off, &so_far));
    for (uint64_t key = 0; key < LASTING; key++) {
        assert_int_equal(has_key(so_far.cache, key),
                         key % 2 == 0 || (key % 21 == 0 && key % 5 != 0));
        const int asks = key % 5 == 0 ? 8 : 2;
        assert_int_equal(so_far.seen[key], key % 6 == 3 ? asks : 1);
    }
    cursor = UINT64_C(1) << 60;
    assert_int_equal(kb_cache_scan(so_far.cache, &cursor, 1, tick_off, &so_far),
                     KAPASITE_ERR_INVALID);
    kb_cache_destroy(so_far.cache);
}

static void a_scan_goes_on_after_a_failed_allocation(void **state) {
    (void)state;
    counting_allocator counter;
    counting_allocator_start(&counter);
    survey so_far = {.cache = filled_cache(&counter.hooks)};
    uint64_t cursor = 0, failures = 0;
    for (kapasite_status status = KAPASITE_AGAIN; status != KAPASITE_OK;) {
        counter.fail_call = counter.calls + 1 + failures % 5;
        status = kb_cache_scan(so_far.cache, &cursor, 1000, tick_off, &so_far);
        failures += status == KAPASITE_ERR_NO_MEMORY;
    }
    assert_true(failures > 5);
    assert_each_seen_once(&so_far);
    kb_cache_destroy(so_far.cache);
    assert_int_equal(counter.bytes, 0);
}

static void one_budget_covers_every_shard_under_every_policy(void **state) {
    (void)state;
    const uint32_t policies[] = {KB_EXPIRY_ORDERED, KB_EXPIRY_SAMPLED, KB_EXPIRY_REDIS};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        kb_cache *cache = manual_cache((kb_ttl_config){.expiry = policies[i]}, 16);
        const uint64_t empty = stats_of(cache).allocated_bytes;
        for (uint64_t key = 0; key < 20000; key++) {
            assert_ok(put_filled(cache, key, 300, 100));
        }
        int64_t now = 0, when = 0;
        for (int round = 0; round < 100 && stats_of(cache).held_entries != 0; round++) {
            assert_ok(kb_cache_next_sweep(cache, &when));
            assert_in_range(when, now + 1, now + 100);
            assert_ok(kb_cache_set_time(cache, now = when));
            for (kapasite_status status = KAPASITE_AGAIN; status != KAPASITE_OK;) {
                const uint64_t held = stats_of(cache).held_entries;
                status = kb_cache_sweep(cache, 30);
                assert_true(held - stats_of(cache).held_entries <= 30);
            }
        }
        assert_int_equal(stats_of(cache).expired_by_sweep, 20000);
        assert_true(stats_of(cache).allocated_bytes < empty + MIB);
        kb_cache_destroy(cache);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scan_sees_each_lasting_entry_once_while_the_cache_grows_and_shrinks),
        cmocka_unit_test(a_scan_asks_again_before_it_removes_a_value_that_has_changed),
        cmocka_unit_test(a_scan_goes_on_after_a_failed_allocation),
        cmocka_unit_test(one_budget_covers_every_shard_under_every_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
