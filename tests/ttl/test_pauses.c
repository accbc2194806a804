/* No call does work out of proportion to what it was asked. Work is counted, and never timed. */
#include "ttl/either.h"

static uint64_t work_of(kb_ttl_stats stats) {
    return stats.evicted + stats.sweep_examined + stats.compaction_work;
}

static void a_sweep_frees_memory_in_step_with_its_budget(void **state) {
    (void)state;
    FOR_EACH_HANDLE(kind) {
        const either handle = open_either(kind, (kb_ttl_config){.flags = KB_TTL_MANUAL_CLOCK});
        for (uint64_t key = 0; key < 300000; key++) {
            either_put(handle, key, 24, 1 + (int64_t)(key * 7919 % 1000));
        }
        assert_ok(EITHER(handle, set_time, 1000));
        for (kapasite_status status = KAPASITE_AGAIN; status == KAPASITE_AGAIN;) {
            const kb_ttl_stats before = either_stats(handle);
            status = EITHER(handle, sweep, 100);
            const kb_ttl_stats after = either_stats(handle);
            assert_true(work_of(after) - work_of(before) <= 100);
            assert_true(before.allocated_bytes <= after.allocated_bytes + KIB * 16 * 100);
        }
        assert_true(either_stats(handle).allocated_bytes < 2 * MIB);
        close_either(handle);
    }
}

/* Half the entries are read, so that no slab empties by itself. */
static either full_handle(handle_kind kind, uint64_t cap) {
    const either handle =
        open_either(kind, (kb_ttl_config){.flags = KB_TTL_MANUAL_CLOCK, .max_bytes = cap});
    for (uint64_t key = 0; key < cap / 100; key++) {
        either_put(handle, key, 104, 1000);
    }
    for (uint64_t key = 0; key < cap / 100; key += 2) {
        either_get(handle, key);
    }
    return handle;
}

static uint64_t work_of_put(either handle, uint64_t key, size_t size) {
    const uint64_t before = work_of(either_stats(handle));
    either_put(handle, key, size, 1000);
    return work_of(either_stats(handle)) - before;
}

static void a_put_at_the_cap_works_in_proportion_to_its_size(void **state) {
    (void)state;
    enum {
        RECORD = 128,
        SLAB_RECORDS = 16384 / RECORD
    };
    FOR_EACH_HANDLE(kind) {
        const either handle = full_handle(kind, 32 * MIB);
        uint64_t key = UINT32_MAX;
        for (size_t size = 8; size <= 8 * MIB; size *= 4) {
            const uint64_t displaced = size / RECORD + UINT64_C(16) * SLAB_RECORDS;
            assert_in_range(work_of_put(handle, key++, size), 0, 3 * displaced);
        }
        close_either(handle);
    }
}

static void a_lowered_limit_is_reached_a_step_at_a_time(void **state) {
    (void)state;
    static const kb_ttl_limits lowered[] = {{sizeof *lowered, .max_entries = 1000},
                                            {sizeof *lowered, .max_bytes = 256 * KIB},
                                            {sizeof *lowered, .max_charged_bytes = 100 * KIB}};
    for (size_t i = 0; i < COUNT_OF(lowered); i++) {
        const either handle = full_handle(A_STORE, 4 * MIB);
        const kb_ttl_stats full = either_stats(handle);
        assert_ok(kb_ttl_store_set_limits(handle.store, &lowered[i]));
        assert_int_equal(work_of(either_stats(handle)), work_of(full));
        assert_int_equal(next_sweep_of(handle.store), 0);
        for (uint64_t key = UINT32_MAX; key < UINT32_MAX + UINT64_C(8000); key++) {
            assert_in_range(work_of_put(handle, key, 104), 0, 1000);
            assert_true(either_stats(handle).held_entries <= full.held_entries);
        }
        const kb_ttl_stats end = either_stats(handle);
        assert_in_range(end.held_entries, 900, 2000);
        assert_true(i == 0   ? end.held_entries == 1000
                    : i == 1 ? end.allocated_bytes <= 256 * KIB
                             : end.held_bytes <= 100 * KIB);
        close_either(handle);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sweep_frees_memory_in_step_with_its_budget),
        cmocka_unit_test(a_put_at_the_cap_works_in_proportion_to_its_size),
        cmocka_unit_test(a_lowered_limit_is_reached_a_step_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
