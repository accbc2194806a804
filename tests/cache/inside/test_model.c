/* Random calls beside a plain model, with values from a byte to a quarter of the cap:
 * test_cache_model [ROUNDS]
 *
 * The model cannot say which entries an eviction takes. It checks that they are counted, that none
 * was pinned, and that no more went than the room called for. */
#include "cache/inside/invariants.h"
#include "cache/processes.h"

enum {
    KEYS = 256,
    PINS = 12,
    STEPS = 1500,
    LARGEST_CAP = 8 * MIB,
    IN_PLACE = 2100, /* a value of this size is pinned where it lies */
};

typedef struct version {
    uint64_t number; /* 0 for none */
    size_t size;
    int64_t deadline;
} version;

typedef struct model {
    kb_cache *cache;
    uint64_t random, cap, versions, heard, replaced;
    int64_t now;
    bool is_shared, listens, finds_all_dead;
    int depth; /* of callbacks */
    version held[KEYS];
    struct {
        kb_pin *pin;
        uint8_t key;
        version pinned;
    } pins[PINS];
} model;

static unsigned char noise[LARGEST_CAP / 4 + 4096], buffer[LARGEST_CAP / 4];

static const unsigned char *bytes_of(version it) {
    return noise + it.number * 61 % 4096;
}

static bool is_version(version it, const void *bytes, size_t size) {
    return it.number != 0 && size == it.size && memcmp(bytes, bytes_of(it), size) == 0;
}

static uint64_t draw(model *m, uint64_t bound) {
    return test_below(&m->random, bound);
}

static version next_version(model *m) {
    const uint64_t most = m->cap / 4 >> (draw(m, 4) == 0 ? draw(m, 6) : draw(m, 20));
    return (version){++m->versions, (size_t)(1 + draw(m, most + 1) % (m->cap / 4)),
                     m->now + 1 + (int64_t)draw(m, 200)};
}

static bool is_pinned_in_place(const model *m, version it) {
    bool is_so = false;
    for (size_t i = 0; i < PINS; i++) {
        is_so |= m->pins[i].pin != NULL && m->pins[i].pinned.number == it.number;
    }
    return is_so && it.size >= IN_PLACE;
}

static uint64_t pinned_bytes(const model *m) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < PINS; i++) {
        bytes += m->pins[i].pin != NULL ? m->pins[i].pinned.size : 0;
    }
    return bytes;
}

/* Finds what a call has evicted. `passing` is what it held for a while, and has since let go. */
static void follow_evictions(model *m, uint64_t evicted_before, uint64_t passing) {
    const kb_ttl_stats stats = stats_of(m->cache);
    uint64_t gone = 0, largest = 0;
    for (size_t key = 0; key < KEYS && stats.evicted != evicted_before; key++) {
        int64_t left = 0;
        if (m->held[key].number != 0 &&
            kb_cache_time_left(m->cache, &(uint8_t){(uint8_t)key}, 1, &left) != KAPASITE_OK) {
            require(!is_pinned_in_place(m, m->held[key]));
            largest = m->held[key].size > largest ? m->held[key].size : largest;
            m->held[key] = (version){0};
            gone++;
        }
    }
    require(gone == stats.evicted - evicted_before && stats.allocated_bytes <= m->cap);
    /* A shared cache must also find the room in one piece, and cannot move what is pinned. */
    const uint64_t slack =
        m->cap / 16 + (48 << 10) + (m->is_shared ? m->cap / 4 + 3 * pinned_bytes(m) : 0);
    if (gone != 0 && m->depth == 0 && m->finds_all_dead) {
        assert_in_range(stats.allocated_bytes + largest + passing + slack, m->cap, UINT64_MAX);
    }
}

static void note_write(model *m, uint8_t key, version it, kapasite_status status,
                       uint64_t evicted_before, uint64_t passing, bool is_load) {
    const version old = m->held[key];
    const uint64_t replaced = stats_of(m->cache).replaced - m->replaced;
    m->replaced += replaced;
    if (status == KAPASITE_OK) {
        /* An old value that was in the way has been evicted, and not replaced. */
        evicted_before += old.number != 0 && replaced == 0;
        m->held[key] = it;
    } else {
        /* Only what cannot be evicted may be in the way: pins, the old value and a walk's. */
        const uint64_t fixed =
            pinned_bytes(m) + old.size + passing + (m->depth > 0 ? m->cap / 4 : 0);
        require(status == KAPASITE_ERR_LIMIT);
        require(fixed + it.size + (64 << 10) > m->cap ||
                (m->is_shared && pinned_bytes(m) + passing + (uint64_t)m->depth != 0));
    }
    if (status != KAPASITE_OK && is_load) {
        require(kb_cache_time_left(m->cache, &key, 1, &(int64_t){0}) == KAPASITE_NOT_FOUND);
        m->held[key] = (version){0};
    }
    follow_evictions(m, evicted_before, old.size + passing + (status == KAPASITE_OK ? 0 : m->cap));
}

static void put(model *m, uint8_t key) {
    const version it = next_version(m);
    const uint64_t evicted = stats_of(m->cache).evicted;
    note_write(m, key, it,
               kb_cache_put(m->cache, &key, 1, bytes_of(it), it.size, it.deadline - m->now),
               evicted, 0, false);
}

static void get(model *m, uint8_t key) {
    size_t size = 0;
    const kapasite_status status = kb_cache_get(m->cache, &key, 1, buffer, sizeof buffer, &size);
    require(status == KAPASITE_OK ? is_version(m->held[key], buffer, size)
                                  : status == KAPASITE_NOT_FOUND && m->held[key].number == 0);
}

static void hold(model *m, size_t place, kb_pin *pin, uint8_t key, version it) {
    size_t size = 0;
    const void *bytes = kb_pin_value(m->pins[place].pin, &size);
    require(bytes == NULL || is_version(m->pins[place].pinned, bytes, size));
    kb_pin_release(m->pins[place].pin);
    m->pins[place].pin = pin;
    m->pins[place].key = key;
    m->pins[place].pinned = it;
}

static void load_in_place(model *m, uint8_t key, kb_load *load) {
    const version it = next_version(m);
    const kb_put_options options = {sizeof options, .ttl = it.deadline - m->now};
    const size_t room = it.size + (size_t)draw(m, it.size / 4 + 1);
    const uint64_t evicted = stats_of(m->cache).evicted;
    void *bytes = NULL;
    kb_pin *pin = NULL;
    assert_ok(kb_load_reserve(load, room, &bytes));
    memcpy(bytes, bytes_of(it), it.size);
    const kapasite_status status = kb_load_commit(load, it.size, &options, &pin);
    note_write(m, key, it, status, evicted, room, true);
    hold(m, (size_t)draw(m, PINS), pin, key, it);
}

static void fetch(model *m, uint8_t key) {
    const kb_fetch_options options = {sizeof options, .refresh_window = 30};
    const uint64_t evicted = stats_of(m->cache).evicted;
    version it = m->held[key];
    answer got = {0};
    got.status = kb_cache_fetch(m->cache, &key, 1, &options, &got.value, &got.load);
    require(got.status == (it.number != 0 ? KAPASITE_OK : KAPASITE_NOT_FOUND));
    require((got.load != NULL) == (it.deadline - m->now <= 30));
    follow_evictions(m, evicted, m->cap);
    hold(m, (size_t)draw(m, PINS), got.value, key, it);
    if (got.load != NULL && got.value != NULL && draw(m, 2) == 0) {
        const kb_put_options again = {sizeof again, .ttl = 100};
        const uint64_t before = stats_of(m->cache).evicted;
        it.deadline = m->now + 100;
        note_write(m, key, it, kb_load_renew(got.load, got.value, &again), before, 0, false);
    } else if (got.load != NULL) {
        load_in_place(m, key, got.load);
    }
}

static void take_step(model *m);

static void step_from_callback(model *m) {
    if (draw(m, 16) == 0) {
        m->depth++;
        take_step(m);
        m->depth--;
    }
}

/* Each entry that a walk meets was held when it began, or has been put since. */
typedef struct walk {
    model *m;
    version at_start[KEYS];
    bool seen[KEYS];
    unsigned char *saved;
    size_t size, read;
} walk;

static void note_seen(walk *w, uint8_t key, const void *bytes, size_t size) {
    require(!w->seen[key]);
    w->seen[key] = true;
    require(w->m->held[key].number != w->at_start[key].number || w->at_start[key].number == 0 ||
            is_version(w->at_start[key], bytes, size));
}

static uint32_t visit(void *context, const kb_entry *entry) {
    walk *w = context;
    step_from_callback(w->m);
    note_seen(w, *(const uint8_t *)entry->key, entry->value, entry->value_size);
    return KB_KEEP;
}

static kapasite_status write_saved(void *context, const void *bytes, size_t size) {
    walk *w = context;
    step_from_callback(w->m);
    require((w->saved = realloc(w->saved, w->size + size)) != NULL);
    memcpy(w->saved + w->size, bytes, size);
    w->size += size;
    return KAPASITE_OK;
}

static kapasite_status read_saved(void *context, void *to, size_t capacity, size_t *size) {
    walk *w = context;
    *size = capacity < w->size - w->read ? capacity : w->size - w->read;
    memcpy(to, w->saved + w->read, *size);
    w->read += *size;
    return KAPASITE_OK;
}

static void save(walk *w) {
    assert_ok(kb_cache_save_to(w->m->cache, write_saved, w));
    kb_snapshot_reader *reader = NULL;
    assert_ok(kb_snapshot_reader_create(read_saved, w, NULL, &reader));
    for (kb_snapshot_entry entry;
         kb_snapshot_reader_next(reader, &entry, sizeof entry) == KAPASITE_OK;) {
        note_seen(w, *(const uint8_t *)entry.key, entry.value, entry.value_size);
    }
    kb_snapshot_reader_destroy(reader);
    free(w->saved);
}

static void walk_over(model *m, bool saves) {
    walk w = {.m = m};
    memcpy(w.at_start, m->held, sizeof w.at_start);
    uint64_t cursor = 0;
    if (saves) {
        save(&w);
    }
    while (!saves && kb_cache_scan(m->cache, &cursor, 1 + draw(m, 50), visit, &w) != KAPASITE_OK) {
        require(cursor != 0);
    }
    for (size_t key = 0; key < KEYS; key++) {
        require(w.seen[key] || w.at_start[key].number == 0 ||
                w.at_start[key].number != m->held[key].number ||
                w.at_start[key].deadline != m->held[key].deadline);
    }
}

/* A child of a private cache goes on by itself for a while. */
static void fork_and_compare(model *m) {
    const pid_t child = fork_child();
    if (child == 0) {
        for (size_t key = 0; key < KEYS; key++) {
            get(m, (uint8_t)key);
        }
        for (int step = 0; step < 30 && !m->is_shared; step++) {
            step_from_callback(m);
            put(m, (uint8_t)draw(m, KEYS));
        }
        for (size_t i = 0; i < PINS; i++) {
            kb_pin_release(m->pins[i].pin);
        }
        _exit(0);
    }
    await_children(&child, 1);
}

static void pass_time(model *m) {
    assert_ok(kb_cache_set_time(m->cache, m->now += 1 + (int64_t)draw(m, 8)));
    for (size_t key = 0; key < KEYS; key++) {
        m->held[key] = m->held[key].deadline > m->now ? m->held[key] : (version){0};
    }
}

static void take_step(model *m) {
    const uint8_t key = (uint8_t)draw(m, KEYS >> draw(m, 4));
    const uint64_t choice = draw(m, m->depth == 0 ? 1000 : 960);
    if (choice < 400) {
        put(m, key);
    } else if (choice < 700) {
        get(m, key);
    } else if (choice < 820) {
        fetch(m, key);
    } else if (choice < 900) {
        hold(m, (size_t)draw(m, PINS), NULL, 0, (version){0});
    } else if (choice < 930) {
        uint64_t removed = 0;
        assert_ok(kb_cache_remove_prefix(m->cache, &key, 1, &removed));
        require(removed == (m->held[key].number != 0));
        m->held[key] = (version){0};
    } else if (choice < 960) {
        pass_time(m);
    } else if (choice < 980) {
        const uint64_t evicted = stats_of(m->cache).evicted;
        require(kb_cache_sweep(m->cache, 1 + draw(m, 100)) >= KAPASITE_OK);
        follow_evictions(m, evicted, m->cap);
    } else if (choice < 990) {
        check_cache(m->cache, true);
    } else if (choice < 998) {
        walk_over(m, choice % 2);
    } else {
        fork_and_compare(m);
    }
}

static void hear(void *context, const kb_entry *entry) {
    model *m = context;
    require(entry->key_size == 1 && entry->value_size != 0);
    m->heard++;
}

static void run_round(uint64_t seed) {
    static model m;
    counting_allocator memory;
    counting_allocator_start(&memory);
    m = (model){.random = seed,
                .cap = LARGEST_CAP >> seed / 5 % 6,
                .is_shared = seed % 5 == 4,
                .listens = seed % 5 % 2};
    const kb_ttl_config store = {.struct_size = sizeof store,
                                 .flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH,
                                 .hash_seed = seed,
                                 .expiry = (uint32_t)(seed % 7 < 4 ? 0 : seed % 7 - 3),
                                 .max_bytes = m.cap,
                                 .on_removal = m.listens ? hear : NULL,
                                 .removal_context = &m,
                                 .allocator = seed % 5 / 2 == 1 ? &memory.hooks : NULL};
    m.finds_all_dead = store.expiry == KB_EXPIRY_ORDERED;
    const kb_cache_config config = {
        .struct_size = sizeof config, .store = &store, .shards = seed % 3 * 4};
    assert_ok(m.is_shared ? kb_cache_open(NULL, &config, &m.cache)
                          : kb_cache_create(&config, &m.cache));
    for (int step = 0; step < STEPS; step++) {
        take_step(&m);
    }
    for (size_t i = 0; i < PINS; i++) {
        hold(&m, i, NULL, 0, (version){0});
    }
    check_cache(m.cache, false);
    const kb_ttl_stats stats = stats_of(m.cache);
    require(stats.evicted > 0 && stats.peak_allocated_bytes <= m.cap);
    kb_cache_destroy(m.cache);
    require(memory.bytes == 0 && m.heard <= stats.puts);
}

static uint64_t rounds = 30, first_seed = 0;

static void the_cache_keeps_and_gives_what_the_model_does(void **state) {
    (void)state;
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (unsigned char)test_below(&random, 256);
    }
    for (uint64_t seed = first_seed; seed < first_seed + rounds; seed++) {
        run_round(seed);
    }
}

int main(int argc, char **argv) {
    rounds = argc > 1 ? strtoull(argv[1], NULL, 10) : rounds;
    first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : first_seed;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_keeps_and_gives_what_the_model_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
