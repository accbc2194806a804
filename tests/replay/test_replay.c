/* A replay against a plain model of a lazy cache, and cases worked by hand. */
#include "replay/traffic.h"
#include "support/counting_allocator.h"

typedef struct plain_entry {
    bool is_held;
    int64_t deadline;
    uint64_t charge, used_at;
} plain_entry;

typedef struct plain_cache {
    plain_entry entries[TRAFFIC_DATABASES * TRAFFIC_KEYS];
    uint64_t max_entries, uses, hits, misses;
} plain_cache;

static void plain_evict(plain_cache *cache) {
    plain_entry *oldest = NULL;
    uint64_t held = 0;
    for (plain_entry *each = cache->entries; each < cache->entries + COUNT_OF(cache->entries);
         each++) {
        held += each->is_held;
        oldest = each->is_held && (!oldest || each->used_at < oldest->used_at) ? each : oldest;
    }
    if (oldest != NULL && cache->max_entries != 0 && held > cache->max_entries) {
        oldest->is_held = false;
    }
}

static void plain_write(plain_cache *cache, plain_entry *entry, const kb_operation *write,
                        int64_t deadline) {
    if (write->conditions & (entry->is_held ? KB_PUT_IF_ABSENT : KB_PUT_IF_PRESENT)) {
        return;
    }
    entry->used_at = ++cache->uses;
    if (!entry->is_held || (write->kind == KB_OP_WRITE && write->conditions != KB_PUT_KEEP_TTL)) {
        entry->deadline = deadline;
    }
    if (!entry->is_held || write->kind == KB_OP_WRITE) {
        entry->charge = write->key_size + write->value_bytes;
    } else if (write->kind == KB_OP_APPEND) {
        entry->charge += write->value_bytes;
    }
    entry->is_held = true;
}

static void plain_apply(plain_cache *cache, const traffic *flow, const kb_operation *made) {
    plain_entry *database = &cache->entries[(size_t)made->database * TRAFFIC_KEYS];
    plain_entry *entry = &database[flow->key];
    const int64_t deadline = made->ttl == KB_TTL_FOREVER ? KB_TTL_FOREVER : flow->now + made->ttl;
    entry->is_held &= entry->deadline > flow->now || made->kind >= KB_OP_FLUSH_DATABASE;
    if (made->kind == KB_OP_FLUSH_ALL) {
        memset(cache->entries, 0, sizeof cache->entries);
    } else if (made->kind == KB_OP_FLUSH_DATABASE) {
        memset(database, 0, TRAFFIC_KEYS * sizeof *database);
    } else if (made->kind == KB_OP_READ) {
        ++*(entry->is_held ? &cache->hits : &cache->misses);
        entry->used_at = ++cache->uses;
    } else if (made->kind == KB_OP_SET_TTL || made->kind == KB_OP_DELETE) {
        entry->deadline = made->kind == KB_OP_DELETE ? 0 : deadline;
        entry->used_at = ++cache->uses;
    } else {
        plain_write(cache, entry, made, deadline);
    }
    entry->is_held &= entry->deadline > flow->now || made->kind >= KB_OP_FLUSH_DATABASE;
    plain_evict(cache);
}

static kb_replay_stats plain_stats(const plain_cache *cache, int64_t now) {
    kb_replay_stats stats = {.hits = cache->hits, .misses = cache->misses};
    for (size_t i = 0; i < COUNT_OF(cache->entries); i++) {
        const plain_entry *entry = &cache->entries[i];
        const bool is_dead = entry->is_held && entry->deadline <= now;
        stats.held_entries += entry->is_held;
        stats.held_bytes += entry->is_held ? entry->charge : 0;
        stats.dead_entries += is_dead;
        stats.dead_bytes += is_dead ? entry->charge : 0;
    }
    return stats;
}

static kb_replay_stats stats_of(kb_replay *replay, size_t policy) {
    kb_replay_stats stats;
    assert_ok(kb_replay_read(replay, policy, &stats, sizeof stats));
    return stats;
}

/* Without a limit, the policies differ only in how many of the dead they hold. */
static void compare(kb_replay *replay, const plain_cache *cache, int64_t now) {
    const kb_replay_stats expected = plain_stats(cache, now);
    for (size_t policy = 0; policy < (cache->max_entries != 0 ? 1 : 4); policy++) {
        kb_replay_stats got;
        assert_ok(kb_replay_read(replay, policy, &got, offsetof(kb_replay_stats, inferred_hits)));
        if (policy == 0) {
            assert_int_equal(got.dead_entries, expected.dead_entries);
            assert_int_equal(got.dead_bytes, expected.dead_bytes);
        }
        assert_int_equal(got.hits, expected.hits);
        assert_int_equal(got.misses, expected.misses);
        assert_int_equal(got.held_entries - got.dead_entries,
                         expected.held_entries - expected.dead_entries);
        assert_int_equal(got.held_bytes - got.dead_bytes,
                         expected.held_bytes - expected.dead_bytes);
    }
}

static void agrees_with_a_plain_cache(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        plain_cache cache = {.max_entries = seed % 3 == 0 ? 10 + 5 * seed : 0};
        /* With no what-if and no limit, refills change nothing, but most reads take a short cut. */
        const uint32_t inferring =
            KB_REPLAY_INFER_IF_SHOWN | (cache.max_entries ? 0U : KB_REPLAY_REFILL);
        kb_replay_config config = every_policy(seed < 6 ? 0 : inferring);
        config.eviction = KB_EVICTION_LRU;
        config.max_entries = cache.max_entries;
        kb_replay *replay = NULL;
        assert_ok(kb_replay_create(&config, &replay));
        traffic flow = {.random = seed};
        for (int step = 0; step < 5000; step++) {
            const kb_operation made = next_operation(&flow);
            assert_ok(kb_replay_step(replay, flow.now, &made, 1, sizeof made));
            plain_apply(&cache, &flow, &made);
            if (test_below(&flow.random, seed % 2 != 0 ? 3 : 200) == 0) {
                compare(replay, &cache, flow.now);
            }
        }
        kb_replay_destroy(replay);
    }
}

static kapasite_status step(kb_replay *replay, int64_t time, uint32_t kind, int key, int64_t ttl) {
    const kb_operation made = {.kind = kind, .key = &key, .key_size = sizeof key, .ttl = ttl};
    return kb_replay_step(replay, time, &made, 1, sizeof made);
}

static void a_read_that_no_write_follows_was_a_hit(void **state) {
    (void)state;
    const kb_replay_config config = {.struct_size = sizeof config, .flags = KB_REPLAY_INFER};
    kb_replay *replay = NULL;
    assert_ok(kb_replay_create(&config, &replay));
    for (int read = 0; read < 200; read++) {
        assert_ok(step(replay, read, KB_OP_READ, read % 100, 0));
        if (read < 10) {
            assert_ok(step(replay, read, KB_OP_WRITE, read, KB_TTL_FOREVER));
        }
    }
    kb_replay_stats stats = stats_of(replay, 0);
    assert_int_equal(stats.hits, 10);
    assert_int_equal(stats.inferred_hits, 190);
    assert_int_equal(stats.inferred_keys, 90);

    /* Sure misses that no write follows belie the rule. */
    for (int key = 0; key < 20; key++) {
        assert_ok(step(replay, 200, KB_OP_DELETE, key, 0));
        assert_ok(step(replay, 200, KB_OP_READ, key, 0));
    }
    stats = stats_of(replay, 0);
    assert_int_equal(stats.known_misses, 20);
    assert_int_equal(stats.inferred_hits, 10);
    kb_replay_destroy(replay);
}

/* Each key lasts 100 ms. One with no TTL is read now and then, and must not be forgotten. */
static void a_long_trace_forgets_its_dead_keys(void **state) {
    (void)state;
    enum {
        KEYS = 2200000
    };
    counting_allocator counter;
    counting_allocator_start(&counter);
    const kb_replay_config config = {.struct_size = sizeof config,
                                     .flags = KB_REPLAY_REFILL_IF_SHOWN | KB_REPLAY_INFER_IF_SHOWN,
                                     .allocator = &counter.hooks};
    kb_replay *replay = NULL;
    assert_ok(kb_replay_create(&config, &replay));
    assert_ok(step(replay, 0, KB_OP_WRITE, -1, KB_TTL_FOREVER));
    for (int key = 0; key < KEYS; key++) {
        assert_ok(step(replay, key / 100, KB_OP_WRITE, key, 100));
        if (key % 100 == 99) {
            assert_ok(step(replay, key / 100, KB_OP_READ, key % 100000 == 99 ? -1 : key - 50, 0));
        }
    }
    assert_int_equal(stats_of(replay, 0).hits, KEYS / 100);
    assert_true(counter.bytes < (uint64_t)KEYS * 60);
    kb_replay_destroy(replay);
}

/* One dead entry among many live ones is seldom drawn, so every sweep of the gap must be run. */
static void a_gap_of_too_many_sweeps_is_refused_at_its_step(void **state) {
    (void)state;
    const kb_replay_policy one_draw = {.expiry = KB_EXPIRY_SAMPLED, .sample_size = 1};
    const kb_replay_config config = {.struct_size = sizeof config,
                                     .sweep_period = 1,
                                     .policies = &one_draw,
                                     .policy_count = 1,
                                     .policy_size = sizeof one_draw};
    kb_replay *replay = NULL;
    assert_ok(kb_replay_create(&config, &replay));
    for (int key = 0; key < 5000; key++) {
        assert_ok(step(replay, 0, KB_OP_WRITE, key, 1 + 1000 * (int64_t)key));
    }
    assert_int_equal(step(replay, 5000000, KB_OP_READ, 0, 0), KAPASITE_ERR_LIMIT);
    assert_int_equal(kb_replay_sweep(replay), KAPASITE_ERR_LIMIT);
    kb_replay_destroy(replay);
}

static void bad_input_is_refused_by_name(void **state) {
    (void)state;
    const struct {
        kb_replay_config config;
        const char *field;
    } configs[] = {{{.eviction = 2}, "eviction"},
                   {{.footprint = 9}, "footprint"},
                   {{.footprint = KB_FOOTPRINT_REDIS, .max_bytes = 1000}, "max_bytes"},
                   {{.max_ttl = -1}, "max_ttl"},
                   {{.policy_count = 1}, "policy_count"},
                   {{.flags = 1U << 31}, "flags"}};
    kb_replay *replay = NULL;
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        kb_replay_config config = configs[i].config;
        config.struct_size = sizeof config;
        assert_true(kb_replay_create(&config, &replay) < 0 && replay == NULL);
        assert_memory_equal(kb_replay_config_check(&config), configs[i].field,
                            strlen(configs[i].field));
    }
    const struct {
        kb_operation operation;
        kapasite_status status;
    } steps[] = {{{.kind = 8}, KAPASITE_ERR_UNSUPPORTED},
                 {{.value_type = 8}, KAPASITE_ERR_UNSUPPORTED},
                 {{.kind = KB_OP_FLUSH_DATABASE}, KAPASITE_ERR_INVALID},
                 {{.key_size = 1}, KAPASITE_ERR_INVALID},
                 {{.flags = KB_OPERATION_HIT | KB_OPERATION_MISSED}, KAPASITE_ERR_INVALID},
                 {{.conditions = KB_PUT_IF_ABSENT | KB_PUT_IF_PRESENT}, KAPASITE_ERR_INVALID},
                 {{.database = KB_MAX_DATABASES}, KAPASITE_ERR_LIMIT},
                 {{.value_bytes = KB_MAX_ITEM_BYTES + 1}, KAPASITE_ERR_LIMIT}};
    assert_ok(kb_replay_create(NULL, &replay));
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_int_equal(kb_replay_step(replay, 0, &steps[i].operation, 1, sizeof(kb_operation)),
                         steps[i].status);
    }
    assert_int_equal(step(replay, INT64_MAX, KB_OP_READ, 0, 0), KAPASITE_ERR_INVALID);
    assert_int_equal(stats_of(replay, 0).misses, 0);
    kb_replay_destroy(replay);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_plain_cache),
        cmocka_unit_test(a_read_that_no_write_follows_was_a_hit),
        cmocka_unit_test(a_long_trace_forgets_its_dead_keys),
        cmocka_unit_test(a_gap_of_too_many_sweeps_is_refused_at_its_step),
        cmocka_unit_test(bad_input_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
