/* A cache goes on working while it is saved or restored. */
#include "snapshot/fixture.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    STEADY_KEYS = 5000,
    CHANGING_KEYS = 20000,
    MOST_WORDS = 600
};

typedef struct churn {
    kb_cache *cache;
    atomic_bool stop;
    atomic_uint_fast32_t calls;
} churn;

/* A value is one word, repeated as often as the word says; the word names its key too. */
static size_t words_in(uint64_t word) {
    return word >> 32 & 31 ? 3 : (size_t)(1 + (word >> 37) % MOST_WORDS);
}

static void put_version(kb_cache *cache, uint32_t key, uint64_t version) {
    uint64_t value[MOST_WORDS];
    const uint64_t word = version << 32 | key;
    for (size_t i = 0; i < words_in(word); i++) {
        value[i] = word;
    }
    assert_ok(kb_cache_put(cache, &key, sizeof key, value, words_in(word) * sizeof word, 1000));
}

/* Fills and empties the changing keys in turn, so that the index splits and merges. */
static void *keep_changing(void *context) {
    churn *shared = context;
    while (!atomic_load(&shared->stop)) {
        const uint32_t call = (uint32_t)atomic_fetch_add(&shared->calls, 1);
        const uint32_t key = STEADY_KEYS + call % CHANGING_KEYS;
        if (call / CHANGING_KEYS % 3 < 2) {
            put_version(shared->cache, key, call);
        } else {
            kb_cache_remove(shared->cache, &key, sizeof key);
            kb_cache_sweep(shared->cache, 4);
        }
    }
    return NULL;
}

/* Were a lock held during I/O, this would wait for ever. */
static void await_other_threads(void *context) {
    churn *shared = context;
    for (const uint_fast32_t from = atomic_load(&shared->calls);
         atomic_load(&shared->calls) - from < 500;) {
        sched_yield();
    }
}

static uint32_t key_of_whole_entry(const kb_snapshot_entry *entry) {
    uint32_t key = 0;
    uint64_t word = 0;
    require(entry->key_size == sizeof key && entry->value_size >= sizeof word);
    memcpy(&key, entry->key, sizeof key);
    memcpy(&word, entry->value, sizeof word);
    require((uint32_t)word == key && entry->value_size == words_in(word) * sizeof word);
    require(memcmp(entry->value, (const char *)entry->value + sizeof word,
                   entry->value_size - sizeof word) == 0);
    return key;
}

static void require_sound(tape reel) {
    bool seen[STEADY_KEYS + CHANGING_KEYS] = {false};
    kb_snapshot_reader *reader = NULL;
    reel.on_call = NULL;
    assert_ok(kb_snapshot_reader_create(tape_read, &reel, NULL, &reader));
    kb_snapshot_entry entry;
    kapasite_status status = KAPASITE_OK;
    while ((status = kb_snapshot_reader_next(reader, &entry, sizeof entry)) == KAPASITE_OK) {
        const uint32_t key = key_of_whole_entry(&entry);
        require(key < COUNT_OF(seen) && !seen[key]);
        seen[key] = true;
    }
    assert_int_equal(status, KAPASITE_DONE);
    assert_null(memchr(seen, false, STEADY_KEYS));
    kb_snapshot_reader_destroy(reader);
}

static void steady_entries_are_saved_once_and_none_is_torn(void **state) {
    (void)state;
    for (uint64_t shards = 1; shards <= 64; shards *= 8) {
        const kb_ttl_config store = {.struct_size = sizeof store, .flags = KB_TTL_MANUAL_CLOCK};
        const kb_cache_config config = {
            .struct_size = sizeof config, .store = &store, .shards = shards};
        churn shared = {0};
        assert_ok(kb_cache_create(&config, &shared.cache));
        for (uint32_t key = 0; key < STEADY_KEYS; key++) {
            put_version(shared.cache, key, key);
        }
        pthread_t threads[2];
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            require(pthread_create(&threads[i], NULL, keep_changing, &shared) == 0);
        }
        for (int round = 0; round < 3; round++) {
            tape reel = {.on_call = await_other_threads, .context = &shared};
            assert_ok(kb_cache_save_to(shared.cache, tape_write, &reel));
            require_sound(reel);
            assert_ok(kb_cache_restore_from(shared.cache, tape_read, &reel, NULL));
            free(reel.bytes);
        }
        atomic_store(&shared.stop, true);
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            require(pthread_join(threads[i], NULL) == 0);
        }
        kb_cache_destroy(shared.cache);
    }
}

static void a_load_beats_a_restored_entry(void **state) {
    (void)state;
    const subject saved = make(STORE, MANUAL), it = make(CACHE, MANUAL);
    put_text(saved, "k", "saved", 100);
    const tape reel = record(saved);
    kb_pin *pin = NULL;
    kb_load *load = NULL;
    assert_int_equal(kb_cache_fetch(it.cache, "k", 1, NULL, &pin, &load), KAPASITE_NOT_FOUND);
    assert_ok(play(it, reel, NULL));
    assert_int_equal(time_left_of(it, "k"), 0);
    assert_ok(kb_load_finish(load, "loaded", 6, 100));
    put_text(saved, "k", "loaded", 100);
    require_same(it, saved);
    free(reel.bytes);
    end(saved);
    end(it);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_entries_are_saved_once_and_none_is_torn),
        cmocka_unit_test(a_load_beats_a_restored_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
