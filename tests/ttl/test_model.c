/* Seeded random calls against the plain model. */
#include "ttl/fixture.h"
#include "ttl/invariants.h"
#include "ttl/model.h"

typedef struct seeded {
    uint64_t state, steps_left;
} seeded;

static uint64_t seeded_below(void *context, uint64_t bound) {
    return test_below(&((seeded *)context)->state, bound);
}

static bool seeded_more(void *context) {
    return ((seeded *)context)->steps_left-- > 0;
}

static void random_calls_agree_with_the_model(void **state) {
    (void)state;
    FOR_EACH_POLICY(policy) {
        kb_ttl_stats total = {0};
        for (uint64_t seed = 1; seed <= 40; seed++) {
            seeded source = {seed * 3 + policy, 800};
            const kb_ttl_stats stats =
                run_against_model((choices){seeded_below, seeded_more, &source}, policy);
            total.evicted += stats.evicted;
            total.refused += stats.refused;
            total.compaction_work += stats.compaction_work;
            total.expired_on_access += stats.expired_on_access;
            total.avoidable_misses += stats.avoidable_misses;
        }
        /* The runs must reach the paths that they are for. */
        assert_true(total.evicted > 1000 && total.refused > 100 && total.avoidable_misses > 100);
        assert_true(total.compaction_work > 1000 && total.expired_on_access > 1000);
    }
}

/* The model above needs a listener, which keeps a put off its shortest ways. With none, a key that
 * is missing while it should be live must be paid for by an eviction. */
static void serve_with_no_listener(uint32_t policy, uint64_t room, size_t key_size) {
    enum {
        KEYS = 3000
    };
    struct {
        uint64_t value;
        int64_t deadline;
    } rows[KEYS] = {{0}};
    kb_ttl_store *store = open_store((kb_ttl_config){.expiry = policy, .max_entries = room});
    uint64_t random = key_size, lost = 0;
    for (int64_t now = 0; now < 40000; now++) {
        const uint64_t id = test_below(&random, 1 + test_below(&random, KEYS));
        const unsigned char key[40] = {(unsigned char)id, (unsigned char)(id >> 8)};
        const void *value = NULL;
        assert_ok(kb_ttl_store_set_time(store, now));
        if (test_below(&random, 3) == 0) {
            const int64_t ttl = 1 + (int64_t)test_below(&random, 20000);
            rows[id].value = random;
            rows[id].deadline = now + ttl;
            assert_ok(kb_ttl_store_put(store, key, key_size, &random, sizeof random, ttl));
        } else if (kb_ttl_store_get(store, key, key_size, &value, NULL) == KAPASITE_OK) {
            require(rows[id].deadline > now && *(const uint64_t *)value == rows[id].value);
        } else {
            lost += rows[id].deadline > now;
            rows[id].deadline = 0;
        }
    }
    check_invariants(store);
    assert_true(lost <= stats_of(store).evicted && (lost != 0) == (room != 0));
    kb_ttl_store_destroy(store);
}

static void the_short_ways_agree_with_an_array(void **state) {
    (void)state;
    static const size_t key_sizes[] = {3, 8, 16, 23, 40};
    FOR_EACH_POLICY(policy) {
        for (size_t i = 0; i < COUNT_OF(key_sizes); i++) {
            serve_with_no_listener(policy, 0, key_sizes[i]);
            serve_with_no_listener(policy, 500, key_sizes[i]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_calls_agree_with_the_model),
        cmocka_unit_test(the_short_ways_agree_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
