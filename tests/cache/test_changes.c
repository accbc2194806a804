/* Counters, and the general read-modify-write. */
#include "cache/rig.h"

static void a_counter_keeps_its_first_deadline_and_never_wraps(void **state) {
    (void)state;
    kb_cache *cache = manual_cache((kb_ttl_config){0}, 0);
    int64_t sum = 0, left = 0;
    assert_ok(kb_cache_add(cache, TEXT("n"), -3, 10, &sum));
    assert_ok(kb_cache_set_time(cache, 4));
    assert_ok(kb_cache_add(cache, TEXT("n"), INT64_MAX, 99, &sum));
    assert_int_equal(sum, INT64_MAX - 3);
    assert_int_equal(kb_cache_add(cache, TEXT("n"), 4, 99, &sum), KAPASITE_ERR_LIMIT);
    assert_ok(kb_cache_get(cache, TEXT("n"), &sum, sizeof sum, NULL));
    assert_int_equal(sum, INT64_MAX - 3);
    assert_ok(kb_cache_time_left(cache, TEXT("n"), &left));
    assert_int_equal(left, 6);
    assert_ok(kb_cache_set_time(cache, 10));
    assert_ok(kb_cache_add(cache, TEXT("n"), 1, 99, &sum));
    assert_int_equal(sum, 1);
    assert_ok(kb_cache_put(cache, TEXT("text"), TEXT("7"), 9));
    assert_int_equal(kb_cache_add(cache, TEXT("text"), 1, 9, &sum), KAPASITE_ERR_INVALID);
    assert_true(cache_reads(cache, "text", "7"));
    kb_cache_destroy(cache);
}

enum {
    THREADS = 4,
    ROUNDS = 3000,
    LONG_COUNTER = 400 /* words, and so spilled */
};

typedef struct race {
    kb_cache *cache;
    atomic_uint taken;
} race;

typedef struct next_count {
    size_t words;
    int64_t value[LONG_COUNTER];
} next_count;

static uint32_t count_up(void *context, const kb_entry *current, kb_replacement *replacement) {
    next_count *next = context;
    next->value[0] = 1 + (current != NULL ? *(const int64_t *)current->value : 0);
    *replacement = (kb_replacement){next->value, next->words * 8, .ttl = current != NULL ? 0 : 9};
    return KB_REPLACE;
}

static uint32_t take(void *context, const kb_entry *current, kb_replacement *replacement) {
    (void)context;
    (void)current;
    (void)replacement;
    return KB_REMOVE;
}

static void *count_and_take(void *context) {
    race *all = context;
    next_count small = {.words = 1}, large = {.words = LONG_COUNTER};
    for (uint64_t round = 0; round < ROUNDS; round++) {
        kb_cache_add(all->cache, TEXT("small"), 1, 9, NULL);
        kb_cache_modify(all->cache, TEXT("small"), count_up, &small);
        kb_cache_modify(all->cache, TEXT("large"), count_up, &large);
        all->taken += kb_cache_modify(all->cache, &round, 8, take, NULL) == KAPASITE_OK;
    }
    return NULL;
}

static void no_update_is_lost_and_no_token_is_taken_twice(void **state) {
    (void)state;
    race all = {.cache = manual_cache((kb_ttl_config){0}, 0)};
    for (uint64_t token = 0; token < ROUNDS; token++) {
        assert_ok(put_filled(all.cache, token, 4, 9));
    }
    run_together(THREADS, count_and_take, &all);
    int64_t value[LONG_COUNTER];
    assert_ok(kb_cache_get(all.cache, TEXT("small"), value, sizeof value, NULL));
    assert_int_equal(value[0], 2 * THREADS * ROUNDS);
    assert_ok(kb_cache_get(all.cache, TEXT("large"), value, sizeof value, NULL));
    assert_int_equal(value[0], THREADS * ROUNDS);
    assert_int_equal(all.taken, ROUNDS);
    kb_cache_destroy(all.cache);
}

typedef struct meddler {
    kb_cache *cache;
    int asked;
    uint32_t answer;
    kb_replacement replacement;
} meddler;

/* The first time, it changes the entry under itself. */
static uint32_t meddle(void *context, const kb_entry *current, kb_replacement *replacement) {
    (void)current;
    meddler *self = context;
    if (self->asked++ == 0) {
        assert_ok(kb_cache_put(self->cache, TEXT("k"), TEXT("meddled"), 50));
    }
    *replacement = self->replacement;
    return self->answer;
}

static void a_callback_is_asked_again_after_a_change(void **state) {
    (void)state;
    meddler self = {
        manual_cache((kb_ttl_config){0}, 0), 0, KB_REPLACE, {TEXT("new"), .charge = 77}};
    assert_ok(kb_cache_put(self.cache, TEXT("k"), TEXT("old"), 9));
    assert_ok(kb_cache_modify(self.cache, TEXT("k"), meddle, &self));
    assert_int_equal(self.asked, 2);
    char value[3];
    kb_entry entry;
    assert_ok(kb_cache_peek(self.cache, TEXT("k"), value, sizeof value, &entry, sizeof entry));
    assert_memory_equal(value, "new", 3);
    assert_int_equal(entry.deadline, 50);
    assert_int_equal(entry.charge, 77);

    assert_int_equal(kb_cache_modify(self.cache, TEXT("no"), meddle, &self), KAPASITE_ERR_INVALID);
    self.answer = KB_KEEP;
    assert_int_equal(kb_cache_modify(self.cache, TEXT("k"), meddle, &self), KAPASITE_NOT_APPLIED);
    self.answer = 9;
    assert_int_equal(kb_cache_modify(self.cache, TEXT("k"), meddle, &self), KAPASITE_ERR_INVALID);
    assert_true(cache_reads(self.cache, "k", "new"));
    kb_cache_destroy(self.cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_keeps_its_first_deadline_and_never_wraps),
        cmocka_unit_test(no_update_is_lost_and_no_token_is_taken_twice),
        cmocka_unit_test(a_callback_is_asked_again_after_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
