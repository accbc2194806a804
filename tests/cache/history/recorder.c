#include "recorder.h"

#include "pattern.h"
#include "support/test.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    STEPS = 120, /* of each thread; each adds at most two calls to a key's history */
    LARGEST = 6000
};

typedef struct stage {
    kb_cache *cache;
    planted_race race;
    history *histories;
    bool has_manual_clock;
    atomic_int absent_threads;
    atomic_int stamps;
    atomic_int time_asked, time_set; /* the cache's time is between these */
    atomic_uint stumbles;
} stage;

typedef struct actor {
    stage *shared;
    size_t index;
    uint64_t random;
    call now; /* the call being made */
    kb_pin *pin;
    value pinned;
    kb_load *load;
    int64_t load_number;
    uint8_t key, load_key;
    uint64_t in[LARGEST / 8], out[LARGEST / 8];
} actor;

/* With few processors, calls overlap only if threads give way in the middle of them. */
static void stumble(stage *shared) {
    const unsigned count = atomic_fetch_add_explicit(&shared->stumbles, 1, memory_order_relaxed);
    if ((count * 2654435761U) >> 29 == 0) {
        sched_yield();
    }
}

static void *allocate_slowly(void *shared, size_t size) {
    stumble(shared);
    return malloc(size);
}

static void release_slowly(void *shared, void *block, size_t size) {
    (void)size;
    free(block);
    stumble(shared);
}

static int64_t read_clock_slowly(void *context) {
    stage *shared = context;
    const int64_t now = shared->time_asked;
    stumble(shared);
    return now;
}

static value value_in(const void *bytes, size_t size) {
    if (size == 0) {
        return (value){0};
    }
    return (value){*(const int64_t *)bytes, is_pattern(bytes, size) ? (int64_t)size : -1};
}

static void hear_slowly(void *shared, const kb_entry *entry) {
    require(is_pattern(entry->value, entry->value_size));
    stumble(shared);
}

static value value_of_pin(const kb_pin *pin) {
    size_t size = 0;
    const void *bytes = kb_pin_value(pin, &size);
    return value_in(bytes, size);
}

/* A thread holds each pin until its next, through whatever happens to the key. */
static void hold(actor *me, kb_pin *pin) {
    const value still = value_of_pin(me->pin);
    require(still.number == me->pinned.number && still.size == me->pinned.size);
    kb_pin_release(me->pin);
    me->pin = pin;
    me->pinned = me->now.seen = value_of_pin(pin);
}

static kapasite_status get(actor *me) {
    size_t size = 0;
    const kapasite_status status =
        kb_cache_get(me->shared->cache, &me->key, 1, me->out, sizeof me->out, &size);
    me->now.seen = value_in(me->out, status == KAPASITE_OK ? size : 0);
    return status;
}

static kapasite_status put(actor *me, value stored, uint32_t flags, int64_t ttl) {
    const kb_put_options options = {.struct_size = sizeof options, .flags = flags, .ttl = ttl};
    const size_t size = (size_t)stored.size;
    fill_pattern(me->in, size, (uint64_t)stored.number);
    return flags ? kb_cache_put_with(me->shared->cache, &me->key, 1, me->in, size, &options)
                 : kb_cache_put(me->shared->cache, &me->key, 1, me->in, size, ttl);
}

static uint32_t decide(void *context, const kb_entry *current, kb_replacement *replacement) {
    actor *me = context;
    stumble(me->shared);
    me->now.seen = current ? value_in(current->value, current->value_size) : (value){0};
    if (me->now.kind == CALL_TAKE) {
        return current ? KB_REMOVE : KB_KEEP;
    }
    replacement->value = me->in;
    replacement->value_size = (size_t)me->now.given.size;
    replacement->ttl = me->now.ticks;
    return KB_REPLACE;
}

static kapasite_status fetch(actor *me) {
    const kb_fetch_options options = {
        .struct_size = sizeof options,
        .wait_ms = test_below(&me->random, 2) ? KB_TTL_FOREVER : 0,
        .refresh_window = me->now.ticks = (int64_t)test_below(&me->random, 3),
        .load_timeout = me->now.load_timeout = (int64_t)test_below(&me->random, 3),
    };
    kb_pin *pin = NULL;
    const kapasite_status status =
        kb_cache_fetch(me->shared->cache, &me->key, 1, &options, &pin, &me->load);
    hold(me, pin);
    me->load_key = me->key;
    me->now.load = me->load_number = me->load ? me->now.given.number : 0;
    return status;
}

static kapasite_status make_call(actor *me) {
    kb_cache *cache = me->shared->cache;
    call *now = &me->now;
    kb_pin *pin = NULL;
    kapasite_status status = KAPASITE_OK;
    switch (now->kind) {
    case CALL_GET:
        return get(me);
    case CALL_PIN:
        status = kb_cache_pin(cache, &me->key, 1, &pin);
        hold(me, pin);
        return status;
    case CALL_PUT:
    case CALL_PUT_IF_ABSENT:
        return put(me, now->given, now->kind == CALL_PUT ? 0 : KB_PUT_IF_ABSENT, now->ticks);
    case CALL_REMOVE:
        return kb_cache_remove(cache, &me->key, 1);
    case CALL_CLEAR:
        return kb_cache_clear(cache);
    case CALL_SET_TTL:
        return kb_cache_set_ttl(cache, &me->key, 1, now->ticks, 0);
    case CALL_TIME_LEFT:
        return kb_cache_time_left(cache, &me->key, 1, &now->seen.number);
    case CALL_ADD:
        now->seen.size = 8;
        return kb_cache_add(cache, &me->key, 1, now->given.number, now->ticks, &now->seen.number);
    case CALL_SWAP:
    case CALL_TAKE:
        return kb_cache_modify(cache, &me->key, 1, decide, me);
    case CALL_FETCH:
        return fetch(me);
    case CALL_FINISH:
        return kb_load_finish(me->load, me->in, (size_t)now->given.size, now->ticks);
    default:
        kb_load_fail(me->load, --now->ticks);
        return KAPASITE_OK;
    }
}

static kapasite_status make_call_with_race(actor *me, planted_race race) {
    static const call_kind victims[RACE_COUNT] = {
        CALL_KINDS, CALL_PUT, CALL_ADD, CALL_TAKE, CALL_GET, CALL_FINISH, CALL_FETCH, CALL_SET_TTL};
    kb_cache *cache = me->shared->cache;
    call *now = &me->now;
    if (now->kind != victims[race]) {
        return make_call(me);
    }
    const kapasite_status found = get(me);
    const value first = now->seen;
    if (race == PUT_LEAVES_A_GAP) {
        kb_cache_remove(cache, &me->key, 1);
    }
    if (race == LOAD_BEATS_A_WRITE || race == LOAD_IS_GIVEN_TWICE) {
        const kapasite_status status = make_call(me);
        if (race == LOAD_IS_GIVEN_TWICE && status == KAPASITE_AGAIN) {
            now->load = now->given.number;
            return KAPASITE_NOT_FOUND;
        }
        return status == KAPASITE_NOT_APPLIED && race == LOAD_BEATS_A_WRITE
                   ? put(me, now->given, 0, now->ticks)
                   : status;
    }
    sched_yield();
    if (race == ADD_LOSES_UPDATES && first.size == 8) {
        now->seen.number += now->given.number;
        return put(me, now->seen, KB_PUT_KEEP_TTL, now->ticks);
    }
    if (race == TOKEN_IS_TAKEN_TWICE && found == KAPASITE_OK) {
        kb_cache_remove(cache, &me->key, 1);
        return found;
    }
    if (race == GET_MIXES_TWO_VALUES && found == KAPASITE_OK && get(me) == KAPASITE_OK) {
        now->seen.size = first.size;
        return found;
    }
    if (race == TTL_REVIVES_AN_ENTRY && found == KAPASITE_OK) {
        return put(me, first, 0, now->ticks);
    }
    return make_call(me);
}

static void record(actor *me, call_kind kind) {
    static const int64_t sizes[] = {8, 8, 8, 8, 40, 48, 1000, 2400, LARGEST};
    stage *shared = me->shared;
    const bool ends_load = kind == CALL_FINISH || kind == CALL_FAIL;
    me->key = ends_load ? me->load_key : (uint8_t)test_below(&me->random, KEYS);
    me->now = (call){
        .kind = kind,
        .given = {1 + (int64_t)test_below(&me->random, UINT64_C(1) << 40),
                  sizes[test_below(&me->random, COUNT_OF(sizes))]},
        .ticks = 1 + (int64_t)test_below(&me->random, 3),
        .load = ends_load ? me->load_number : 0,
    };
    fill_pattern(me->in, (size_t)me->now.given.size, (uint64_t)me->now.given.number);

    me->now.earliest = shared->time_set;
    me->now.started = (uint64_t)++shared->stamps;
    me->now.status = make_call_with_race(me, shared->race);
    me->now.ended = (uint64_t)++shared->stamps;
    me->now.latest = shared->time_asked;

    me->load = ends_load ? NULL : me->load;
    for (size_t key = 0; key < KEYS; key++) {
        history *of_key = &shared->histories[key];
        if (key == me->key || kind == CALL_CLEAR) {
            of_key->calls[me->index][of_key->counts[me->index]++] = me->now;
        }
    }
}

/* A thread that owes a load makes no fetch, since two such threads might wait for each other. */
static call_kind pick_call(actor *me) {
    static const call_kind kinds[] = {
        CALL_GET,   CALL_GET,   CALL_GET,   CALL_PIN,   CALL_PUT,     CALL_PUT,
        CALL_ADD,   CALL_ADD,   CALL_SWAP,  CALL_TAKE,  CALL_REMOVE,  CALL_PUT_IF_ABSENT,
        CALL_FETCH, CALL_FETCH, CALL_FETCH, CALL_FETCH, CALL_SET_TTL, CALL_TIME_LEFT};
    const call_kind kind = kinds[test_below(&me->random, COUNT_OF(kinds))];
    if (me->load && (kind == CALL_FETCH || kind == CALL_GET)) {
        sched_yield();
        return test_below(&me->random, 4) ? CALL_FINISH : CALL_FAIL;
    }
    return test_below(&me->random, 100) ? kind : CALL_CLEAR;
}

static void move_clock(stage *shared) {
    const int next = ++shared->time_asked;
    if (shared->has_manual_clock) {
        assert_ok(kb_cache_set_time(shared->cache, next));
    }
    shared->time_set = next;
}

static void *act(void *context) {
    actor *me = context;
    for (me->shared->absent_threads--; me->shared->absent_threads > 0;) {
        sched_yield();
    }
    for (int step = 0; step < STEPS; step++) {
        record(me, pick_call(me));
        if (step % 8 == 0 && me->index == 0) {
            move_clock(me->shared);
        } else if (step % 16 == 0) {
            require(kb_cache_sweep(me->shared->cache, 4) >= KAPASITE_OK);
        }
    }
    if (me->load) {
        record(me, CALL_FINISH);
    }
    hold(me, NULL);
    return NULL;
}

static void create_cache(stage *shared, uint64_t seed) {
    const kapasite_allocator allocator = {allocate_slowly, release_slowly, shared};
    shared->has_manual_clock = seed % 2 == 0;
    const kb_ttl_config store = {
        .struct_size = sizeof store,
        .flags = shared->has_manual_clock ? KB_TTL_MANUAL_CLOCK : 0,
        .expiry = (uint32_t)(seed % 3),
        .clock = shared->has_manual_clock ? NULL : read_clock_slowly,
        .clock_context = shared->has_manual_clock ? NULL : shared,
        .on_removal = seed / 2 % 2 ? hear_slowly : NULL,
        .removal_context = shared,
        .allocator = &allocator,
    };
    const kb_cache_config config = {
        .struct_size = sizeof config, .store = &store, .shards = seed % 5};
    assert_ok(kb_cache_create(&config, &shared->cache));
}

void record_histories(uint64_t seed, planted_race race, history histories[KEYS]) {
    const size_t count = 2 + seed % (MOST_THREADS - 1);
    stage shared = {.race = race, .histories = histories, .absent_threads = (int)count};
    create_cache(&shared, seed);
    for (size_t key = 0; key < KEYS; key++) {
        memset(histories[key].counts, 0, sizeof histories[key].counts);
    }
    actor actors[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    for (size_t i = 0; i < count; i++) {
        actors[i] = (actor){.shared = &shared, .index = i, .random = seed * MOST_THREADS + i};
        require(pthread_create(&threads[i], NULL, act, &actors[i]) == 0);
    }
    for (size_t i = 0; i < count; i++) {
        require(pthread_join(threads[i], NULL) == 0);
    }
    kb_cache_destroy(shared.cache);
}
