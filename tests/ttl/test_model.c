/* Seeded random calls against the plain model. */
#include "ttl/fixture.h"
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
        }
        /* The runs must reach the paths that they are for. */
        assert_true(total.evicted > 1000 && total.refused > 100);
        assert_true(total.compaction_work > 1000 && total.expired_on_access > 1000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_calls_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
