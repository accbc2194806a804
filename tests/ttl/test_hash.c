/* The hash spreads keys as chance would, in each group of bits that the index uses. */
#include "ttl/fixture.h"
#include "ttl/index/index.h"

#include <math.h>
#include <stdio.h>

enum {
    KEYS = 8192,
    BUCKETS = 256,
    SECRETS = 12
};

typedef void spelling(unsigned char *key, size_t size, uint32_t number);

static void counter_first(unsigned char *key, size_t size, uint32_t number) {
    (void)size;
    memcpy(key, &number, sizeof number);
}

static void counter_last(unsigned char *key, size_t size, uint32_t number) {
    key[size - 2] = (unsigned char)(number >> 8);
    key[size - 1] = (unsigned char)number;
}

static void counter_at_both_ends(unsigned char *key, size_t size, uint32_t number) {
    key[0] = (unsigned char)(number >> 8);
    key[size - 1] = (unsigned char)number;
}

static void decimal_text(unsigned char *key, size_t size, uint32_t number) {
    snprintf((char *)key, size + 1, "%0*u", (int)size, (unsigned)number);
}

/* Pearson's statistic, in standard deviations above its mean. */
static double unevenness(const uint32_t *counts) {
    const double expected = (double)KEYS / BUCKETS;
    double sum = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        sum += (counts[i] - expected) * (counts[i] - expected) / expected;
    }
    return (sum - (BUCKETS - 1)) / sqrt(2.0 * (BUCKETS - 1));
}

static void require_even(const kb_secret *secret, spelling *spell, size_t size) {
    uint32_t tags[BUCKETS] = {0}, groups[BUCKETS] = {0}, segments[BUCKETS] = {0};
    unsigned char key[32] = {0};
    for (uint32_t number = 0; number < KEYS; number++) {
        spell(key, size, number);
        const uint64_t hash = kb_hash(secret, kb_bytes_from(key, size));
        tags[hash % BUCKETS]++;
        groups[(hash >> 12) % BUCKETS]++;
        segments[kb_directory_bits(hash) % BUCKETS]++;
    }
    assert_true(unevenness(tags) < 6 && unevenness(groups) < 6 && unevenness(segments) < 6);
}

static void orderly_keys_are_spread_evenly(void **state) {
    (void)state;
    spelling *const spellings[] = {counter_first, counter_last, counter_at_both_ends, decimal_text};
    for (uint64_t seed = 0; seed < SECRETS; seed++) {
        const kb_secret secret = kb_secret_from_seed(seed);
        for (size_t size = 7; size <= 17; size++) {
            for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
                require_even(&secret, spellings[i], size);
            }
        }
    }
}

static void every_bit_and_the_size_and_the_secret_count(void **state) {
    (void)state;
    const kb_secret secret = kb_secret_from_seed(1), other = kb_secret_from_seed(2);
    unsigned char key[32] = {0};
    for (size_t size = 1; size < sizeof key; size++) {
        const uint64_t hash = kb_hash(&secret, kb_bytes_from(key, size));
        assert_int_not_equal(hash, kb_hash(&secret, kb_bytes_from(key, size + 1)));
        assert_int_not_equal(hash, kb_hash(&other, kb_bytes_from(key, size)));
        for (size_t bit = 0; bit < size * 8; bit++) {
            key[bit / 8] = (unsigned char)(1U << bit % 8);
            assert_int_not_equal(hash, kb_hash(&secret, kb_bytes_from(key, size)));
            key[bit / 8] = 0;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orderly_keys_are_spread_evenly),
        cmocka_unit_test(every_bit_and_the_size_and_the_secret_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
