/* Mixed operations on a store with no limits, whose memory must stay flat. Usage: soak [operations]
 */
#include "support/counting_allocator.h"
#include "ttl/fixture.h"

#include <inttypes.h>

enum {
    OPERATIONS_PER_TICK = 50,
    KEY_WINDOW = 100000,
    PHASES = 4,
    PERIODS = 10
};

static uint64_t operations = 100000000;

/* Keys drift, so that old ones are never asked for again; sizes shift from phase to phase. */
static void operate(kb_ttl_store *store, uint64_t *random, uint64_t done, uint64_t phase) {
    static const uint64_t largest_value[PHASES] = {16, 400, 64, 3000};
    const numbered_key key = {done / 20 + test_below(random, KEY_WINDOW), 0};
    const int64_t ttl = 1 + (int64_t)test_below(random, 2000);
    const uint64_t kind = test_below(random, 20);
    kapasite_status status = KAPASITE_OK;
    if (kind < 7) {
        status = put_number(store, key.number, test_below(random, largest_value[phase]), ttl);
    } else if (kind < 15) {
        status = kb_ttl_store_get(store, &key, sizeof key, NULL, NULL);
    } else if (kind < 17) {
        status = kb_ttl_store_get_extend(store, &key, sizeof key, ttl, NULL, NULL);
    } else if (kind < 19) {
        status = kb_ttl_store_set_ttl(store, &key, sizeof key, ttl, 0);
    } else {
        status = kb_ttl_store_remove(store, &key, sizeof key);
    }
    require(status == KAPASITE_OK || status == KAPASITE_NOT_FOUND);
}

static void memory_stays_flat(void **state) {
    (void)state;
    counting_allocator memory;
    counting_allocator_start(&memory);
    kb_ttl_store *store = open_store((kb_ttl_config){.allocator = &memory.hooks});
    const uint64_t period = operations / PERIODS;
    uint64_t random = 1, done = 0, first_peak = 0;
    for (int number = 1; number <= PERIODS; number++) {
        memory.peak_bytes = 0;
        for (uint64_t i = 0; i < period; i++, done++) {
            operate(store, &random, done, i * PHASES / period);
            if (done % OPERATIONS_PER_TICK == 0) {
                assert_ok(kb_ttl_store_set_time(store, (int64_t)(done / OPERATIONS_PER_TICK)));
                require(kb_ttl_store_sweep(store, 200) >= KAPASITE_OK);
            }
        }
        first_peak = number == 1 ? memory.peak_bytes : first_peak;
        printf("%11" PRIu64 " operations: peak %" PRIu64 " bytes\n", done, memory.peak_bytes);
        assert_true(memory.peak_bytes < first_peak + first_peak / 20);
    }
    kb_ttl_store_destroy(store);
    assert_int_equal(memory.bytes, 0);
}

int main(int argc, char **argv) {
    operations = argc > 1 ? strtoull(argv[1], NULL, 10) : operations;
    const struct CMUnitTest tests[] = {cmocka_unit_test(memory_stays_flat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
