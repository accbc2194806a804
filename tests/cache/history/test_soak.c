/* Mixed calls from many threads on full caches whose allocations fail: test_cache_soak [CALLS]
 *
 * Any thread reads any key, but only its owner writes it, with ever later versions. So a reader
 * knows the oldest and the newest version that it may see. */
#include "cache/many_shards.h"
#include "pattern.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    MOST_THREADS = 8,
    KEYS = 20000,
    LARGEST = 100000,
    LEAST_EPOCHS = 14,
    LONGEST_EPOCH = 5000000,
    /* What lies outside the cap: remembered failures, and each thread's pins, loads and scans. */
    OUTSIDE_THE_CAP = (4 << 20) + MOST_THREADS * 4 * LARGEST
};

typedef _Atomic uint64_t counter;

/* One cache, from its making to its end. */
typedef struct epoch {
    kb_cache *cache;
    uint64_t threads, calls_each, cap;
    bool lends; /* whether anything outside the cap is used: pins, loads, a listener */
    atomic_bool failing;
    counter bytes, allocations, failures, heard, time;
    atomic_uint oldest[KEYS], newest[KEYS];
} epoch;

typedef struct worker {
    epoch *shared;
    uint64_t index, random, hits;
    int64_t count;
    kb_pin *pin;
    uint64_t pinned_label, scan_cursor;
    uint64_t words[LARGEST / 8];
} worker;

/* Relaxed, so that the test's own counters hide no race from ThreadSanitizer. */
static uint64_t count_up(counter *count, uint64_t step) {
    return atomic_fetch_add_explicit(count, step, memory_order_relaxed) + step;
}

/* Single allocations fail, and now and then a few hundred in a row. */
static void *allocate_or_fail(void *context, size_t size) {
    epoch *shared = context;
    const uint64_t number = count_up(&shared->allocations, 1);
    if (shared->failing && (number * 2654435761U % 23 == 0 || number % 8192 >= 7900)) {
        count_up(&shared->failures, 1);
        return NULL;
    }
    require(count_up(&shared->bytes, size) <= shared->cap + (shared->lends ? OUTSIDE_THE_CAP : 0));
    return malloc(size);
}

static void release(void *context, void *block, size_t size) {
    count_up(&((epoch *)context)->bytes, -(uint64_t)size);
    free(block);
}

/* A value's first word: its key, its version, and a time by which it is dead. */
static uint64_t label_of(uint32_t key, uint64_t version, uint64_t deadline) {
    return deadline << 44 | version << 16 | key;
}

/* What was known of a key before a read began. */
typedef struct expectation {
    uint32_t key;
    uint64_t oldest, time;
} expectation;

static expectation expect(const epoch *shared, uint32_t key) {
    return (expectation){key, shared->oldest[key], shared->time};
}

static void check_value(worker *me, expectation expected, const void *bytes, size_t size) {
    require(is_pattern(bytes, size));
    const uint64_t label = *(const uint64_t *)bytes, version = (label >> 16) % (1 << 28);
    require(label % (1 << 16) == expected.key && label >> 44 > expected.time);
    require(version >= expected.oldest && version <= me->shared->newest[expected.key]);
    me->hits++;
}

static void hear(void *context, const kb_entry *entry) {
    require(entry->key_size != sizeof(uint32_t) || is_pattern(entry->value, entry->value_size));
    count_up(&((epoch *)context)->heard, 1);
}

static bool had_no_room(kapasite_status status) {
    return status == KAPASITE_ERR_NO_MEMORY || status == KAPASITE_ERR_LIMIT;
}

/* Low keys are popular. */
static uint32_t any_key(worker *me) {
    return (uint32_t)test_below(&me->random, 1 + ((KEYS - 16) >> test_below(&me->random, 10)));
}

static uint32_t own_key(worker *me) {
    const uint32_t key = any_key(me);
    return (uint32_t)(key - key % me->shared->threads + me->index);
}

typedef struct draft {
    size_t size;
    unsigned version;
    kb_put_options options;
} draft;

/* Writes the key's next version into `me->words`. */
static draft draft_value(worker *me, uint32_t key) {
    const uint64_t rarity = test_below(&me->random, 1000);
    const uint64_t most = rarity == 0 ? LARGEST : rarity < 50 ? 5000 : 200;
    const uint64_t deadline = me->shared->time + 2 + test_below(&me->random, 60);
    const draft next = {
        8 + 8 * (size_t)test_below(&me->random, most / 8),
        ++me->shared->newest[key],
        {.struct_size = sizeof next.options,
         .flags = KB_PUT_DEADLINE,
         .deadline = (int64_t)deadline},
    };
    fill_pattern(me->words, next.size, label_of(key, next.version, deadline));
    return next;
}

static kapasite_status put(worker *me, uint32_t key) {
    const draft next = draft_value(me, key);
    const kapasite_status status =
        kb_cache_put_with(me->shared->cache, &key, sizeof key, me->words, next.size, &next.options);
    if (!had_no_room(status)) {
        require(status == KAPASITE_OK || status == KAPASITE_NOT_APPLIED);
        me->shared->oldest[key] = next.version;
    }
    return status;
}

static void get(worker *me) {
    const expectation expected = expect(me->shared, any_key(me));
    size_t size = 0;
    const kapasite_status status = kb_cache_get(me->shared->cache, &expected.key,
                                                sizeof expected.key, me->words, LARGEST, &size);
    if (status != KAPASITE_NOT_FOUND) {
        assert_ok(status);
        check_value(me, expected, me->words, size);
    }
}

static uint32_t take(void *context, const kb_entry *current, kb_replacement *replacement) {
    (void)context, (void)replacement;
    require(!current || is_pattern(current->value, current->value_size));
    return KB_REMOVE;
}

static void remove_own(worker *me, bool by_modify) {
    kb_cache *cache = me->shared->cache;
    const uint32_t key = own_key(me);
    const kapasite_status status = by_modify ? kb_cache_modify(cache, &key, sizeof key, take, NULL)
                                             : kb_cache_remove(cache, &key, sizeof key);
    if (!by_modify || status != KAPASITE_ERR_NO_MEMORY) {
        require(status == KAPASITE_OK || status == KAPASITE_NOT_FOUND);
        me->shared->oldest[key] = me->shared->newest[key] + 1;
    }
}

/* A counter goes up by one, unless it was lost and starts again. */
static void add(worker *me) {
    int64_t sum = 0;
    const kapasite_status status =
        kb_cache_add(me->shared->cache, &me->index, sizeof me->index, 1, 50, &sum);
    require(had_no_room(status) || (status == KAPASITE_OK && (sum == 1 || sum == me->count + 1)));
    me->count = status == KAPASITE_OK ? sum : me->count;
}

/* Checks a new pin, and that the one held until now has not changed. */
static void hold(worker *me, kb_pin *pin, expectation expected) {
    size_t size = 0;
    const uint64_t *words = kb_pin_value(me->pin, &size);
    require(!words || (words[0] == me->pinned_label && is_pattern(words, size)));
    kb_pin_release(me->pin);
    me->pin = pin;
    words = kb_pin_value(pin, &size);
    if (words) {
        check_value(me, expected, words, size);
        me->pinned_label = words[0];
    }
}

static void pin(worker *me) {
    const expectation expected = expect(me->shared, any_key(me));
    kb_pin *found = NULL;
    const kapasite_status status =
        kb_cache_pin(me->shared->cache, &expected.key, sizeof expected.key, &found);
    require(found ? status == KAPASITE_OK
                  : status == KAPASITE_NOT_FOUND || status == KAPASITE_ERR_NO_MEMORY);
    hold(me, found, expected);
}

static void finish(worker *me, kb_load *load, uint32_t key) {
    const bool overtaken = test_below(&me->random, 8) == 0 && put(me, key) == KAPASITE_OK;
    const draft next = draft_value(me, key);
    const kapasite_status status = kb_load_finish_with(load, me->words, next.size, &next.options);
    require(status == KAPASITE_NOT_APPLIED ||
            (!overtaken && (status == KAPASITE_OK || had_no_room(status))));
}

/* An endless wait, so that a waiter left asleep or a load left stuck hangs the test. */
static void fetch(worker *me) {
    const uint32_t key = test_below(&me->random, 2) ? own_key(me) : any_key(me);
    const expectation expected = expect(me->shared, key);
    const kb_fetch_options options = {
        .struct_size = sizeof options, .wait_ms = KB_TTL_FOREVER, .refresh_window = 3};
    kb_pin *found = NULL;
    kb_load *load = NULL;
    const kapasite_status status =
        kb_cache_fetch(me->shared->cache, &key, sizeof key, &options, &found, &load);
    require(found  ? status == KAPASITE_OK
            : load ? status == KAPASITE_NOT_FOUND
                   : status == KAPASITE_NOT_APPLIED || status == KAPASITE_ERR_NO_MEMORY);
    hold(me, found, expected);
    if (load && key % me->shared->threads == me->index) {
        finish(me, load, key);
    } else {
        kb_load_fail(load, (int64_t)test_below(&me->random, 2));
    }
}

static uint32_t visit(void *context, const kb_entry *entry) {
    uint32_t key = 0;
    if (entry->key_size == sizeof key) {
        memcpy(&key, entry->key, sizeof key);
        check_value(context, (expectation){.key = key}, entry->value, entry->value_size);
    }
    return key % 64 == 63 ? KB_REMOVE : KB_KEEP;
}

static void keep_house(worker *me) {
    epoch *shared = me->shared;
    if (me->index == 0) {
        assert_ok(kb_cache_set_time(shared->cache, (int64_t)shared->time + 1));
        shared->time++;
    }
    require(kb_cache_sweep(shared->cache, 100) >= KAPASITE_OK);
    if (test_below(&me->random, 2000) == 0) {
        assert_ok(kb_cache_clear(shared->cache));
    }
    if (shared->lends) {
        const kapasite_status status = kb_cache_scan(shared->cache, &me->scan_cursor, 8, visit, me);
        require(status >= KAPASITE_OK || status == KAPASITE_ERR_NO_MEMORY);
    }
}

static void *work(void *context) {
    worker *me = context;
    for (uint64_t i = 0; i < me->shared->calls_each; i++) {
        const uint64_t choice = test_below(&me->random, me->shared->lends ? 1000 : 750);
        if (choice < 1) {
            keep_house(me);
        } else if (choice < 350) {
            get(me);
        } else if (choice < 680) {
            put(me, own_key(me));
        } else if (choice < 720) {
            add(me);
        } else if (choice < 780) {
            remove_own(me, choice >= 750);
        } else if (choice < 880) {
            pin(me);
        } else {
            fetch(me);
        }
    }
    hold(me, NULL, (expectation){0});
    return NULL;
}

static void create_cache(epoch *shared, uint64_t seed) {
    const kapasite_allocator allocator = {allocate_or_fail, release, shared};
    const kb_ttl_config store = {
        .struct_size = sizeof store,
        .flags = KB_TTL_MANUAL_CLOCK | (seed % 11 == 10 ? KB_TTL_REFUSE_WHEN_FULL : 0),
        .expiry = (uint32_t)(seed % 3),
        .max_bytes = shared->cap,
        .max_entries = seed % 13 == 5 ? 500 : 0,
        .on_removal = seed % 4 == 3 ? hear : NULL,
        .removal_context = shared,
        .allocator = &allocator,
    };
    shared->cache = cache_with(store, seed / 2 % 3 * 8);
    shared->failing = true;
}

typedef struct totals {
    uint64_t calls, hits, evicted, failures;
} totals;

static void end_cache(epoch *shared, totals *all) {
    kb_ttl_stats stats;
    kb_fetch_stats loads;
    assert_ok(kb_cache_stats(shared->cache, &stats, sizeof stats));
    assert_ok(kb_cache_fetch_stats(shared->cache, &loads, sizeof loads));
    require(stats.peak_allocated_bytes <= shared->cap && stats.allocated_bytes <= shared->bytes);
    require(stats.puts == stats.held_entries + stats.replaced + stats.removed + stats.evicted +
                              stats.cleared + stats.expired_on_access + stats.expired_by_sweep +
                              stats.expired_at_limit);
    require(loads.running == 0 && loads.waiting == 0 && loads.pinned_bytes == 0);
    require(loads.loads == loads.finished + loads.failed + loads.overtaken);
    kb_cache_destroy(shared->cache);
    require(shared->bytes == 0);
    all->evicted += stats.evicted;
    all->failures += shared->failures;
    require(shared->heard == 0 || shared->heard == stats.puts);
}

static void run_epoch(uint64_t seed, uint64_t calls, totals *all) {
    static epoch shared;
    static worker workers[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    memset(&shared, 0, sizeof shared);
    const size_t count = shared.threads = 2 + seed % (MOST_THREADS - 1);
    shared.calls_each = (calls + count - 1) / count;
    shared.cap = KB_MIN_MAX_BYTES << seed % 5;
    shared.lends = seed % 2;
    create_cache(&shared, seed);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){.shared = &shared, .index = i, .random = seed * MOST_THREADS + i};
        require(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    }
    for (size_t i = 0; i < count; i++) {
        require(pthread_join(threads[i], NULL) == 0);
        all->calls += shared.calls_each;
        all->hits += workers[i].hits;
    }
    end_cache(&shared, all);
}

static uint64_t wanted_calls = 700000;

static void no_value_is_wrong_nothing_leaks_and_the_cap_holds(void **state) {
    (void)state;
    const uint64_t share = wanted_calls / LEAST_EPOCHS + 1;
    totals all = {0};
    uint64_t seed = 0;
    while (all.calls < wanted_calls) {
        run_epoch(seed++, share < LONGEST_EPOCH ? share : LONGEST_EPOCH, &all);
    }
    print_message("%" PRIu64 " calls on %" PRIu64 " caches: %" PRIu64 " values checked, %" PRIu64
                  " evictions, %" PRIu64 " failed allocations\n",
                  all.calls, seed, all.hits, all.evicted, all.failures);
    require(all.hits > 0 && all.evicted > 0 && all.failures > 0);
}

int main(int argc, char **argv) {
    wanted_calls = argc > 1 ? (uint64_t)strtod(argv[1], NULL) : wanted_calls;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_value_is_wrong_nothing_leaks_and_the_cap_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
