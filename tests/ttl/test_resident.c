/* The memory that Linux says the process holds, with the default allocator. */
#include "ttl/either.h"

#define CAP (32 * MIB)

/* A sanitizer's own memory would be counted too. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) ||                         \
    __has_feature(memory_sanitizer)
#define IS_SANITIZED
#endif
#endif

static bool can_measure(void) {
#ifdef IS_SANITIZED
    return false;
#else
    return true;
#endif
}

static uint64_t resident_bytes(void) {
    static const char label[] = "RssAnon:";
    FILE *status = fopen("/proc/self/status", "r");
    require(status != NULL);
    char line[256];
    while (fgets(line, sizeof line, status) != NULL && strncmp(line, TEXT(label)) != 0) {
    }
    require(fclose(status) == 0 && strncmp(line, TEXT(label)) == 0);
    return strtoull(line + strlen(label), NULL, 10) * KIB;
}

static uint64_t resident_since(uint64_t start) {
    const uint64_t now = resident_bytes();
    return now > start ? now - start : 0;
}

/* The size of the next value, from the run's progress and a random draw, each from 0 to 1. */
typedef size_t (*size_plan)(double progress, double draw);

static size_t growing(double progress, double draw) {
    return (size_t)((UINT64_C(100) << (int)(progress * 11)) + (uint64_t)(draw * 100));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a size_plan */
static size_t shifting(double progress, double draw) {
    static const size_t sizes[] = {3000, 200, 70000, 2100, 5000, 900};
    (void)draw;
    return sizes[(size_t)(progress * 6)];
}

static size_t heavy_tailed(double progress, double draw) {
    (void)progress;
    return (size_t)(1500000 / (1 + draw * 10000));
}

static size_t large(double progress, double draw) {
    (void)progress;
    return (size_t)(draw * CAP / 20);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a size_plan */
static size_t small_and_large_by_turns(double progress, double draw) {
    (void)draw;
    return (int)(progress * 8) % 2 == 0 ? 2500 : CAP / 32;
}

/* A fifth of the keys stay in use for a while, and so hold on to pages all over the heap. */
static uint64_t peak_resident(handle_kind kind, size_plan next_size) {
    const uint64_t start = resident_bytes(), total = 6 * CAP;
    const either handle = open_either(kind, (kb_ttl_config){.max_bytes = CAP});
    uint64_t random = 1, peak = 0;
    for (uint64_t key = 0, written = 0, next_look = 0; written < total; key++) {
        const size_t size =
            next_size((double)written / (double)total, (double)test_below(&random, MIB) / MIB);
        either_put(handle, key, size, KB_TTL_FOREVER);
        either_get(handle, (key - test_below(&random, key / 2 + 1)) / 5 * 5);
        if ((written += size) >= next_look) {
            const uint64_t resident = resident_since(start);
            peak = resident > peak ? resident : peak;
            next_look = written + MIB;
        }
    }
    assert_true(either_stats(handle).held_bytes > CAP / 3 * 2);
    close_either(handle);
    assert_true(resident_since(start) < CAP / 8);
    return peak;
}

static void resident_memory_stays_within_a_fifth_over_the_cap(void **state) {
    (void)state;
    static const size_plan plans[] = {growing, shifting, heavy_tailed, large,
                                      small_and_large_by_turns};
    if (!can_measure()) {
        skip();
    }
    FOR_EACH_HANDLE(kind) {
        for (size_t i = 0; i < COUNT_OF(plans); i++) {
            const uint64_t peak = peak_resident(kind, plans[i]);
            printf("Handle %d, plan %d: %.2f of the cap\n", kind, (int)i, (double)peak / CAP);
            assert_in_range(peak, CAP / 4 * 3, CAP / 5 * 6);
        }
    }
}

static void sweep_at(either handle, int64_t time) {
    assert_ok(EITHER(handle, set_time, time));
    while (EITHER(handle, sweep, 1000) == KAPASITE_AGAIN) {
    }
}

static void expired_memory_goes_back_to_the_system(void **state) {
    (void)state;
    if (!can_measure()) {
        skip();
    }
    FOR_EACH_HANDLE(kind) {
        const uint64_t start = resident_bytes();
        const either handle = open_either(kind, (kb_ttl_config){.flags = KB_TTL_MANUAL_CLOCK});
        for (uint64_t key = 0; key < 300000; key++) {
            either_put(handle, key, key % 101 == 0 ? 10000 : 200, key % 10 == 0 ? 200 : 100);
        }
        const uint64_t full = resident_since(start);
        assert_true(full > 80 * MIB);
        sweep_at(handle, 100);
        assert_in_range(resident_since(start), full / 20, full / 3);
        sweep_at(handle, 200);
        assert_in_range(resident_since(start), 0, full / 12);
        close_either(handle);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expired_memory_goes_back_to_the_system),
        cmocka_unit_test(resident_memory_stays_within_a_fifth_over_the_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
