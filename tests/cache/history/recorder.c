#include "recorder.h"

#include "cache/rig.h"
#include "pattern.h"

#include <sched.h>

#ifdef __linux__
#include "cache/processes.h"
#endif

enum {
    STEPS = 120, /* of each actor; each adds at most two calls to a key's history */
    LARGEST = 6000,
    FILLERS = 80,
};

typedef struct stage {
    kb_cache *cache;
    planted_race race;
    bool has_manual_clock;
    /* The index grows and shrinks, and keys change shards. A call that covers all keys may then
     * pass a key twice, and so there are none. */
    bool churns;
    atomic_int absent_threads;
    atomic_int stamps;
    atomic_int time_asked, time_set; /* the cache's time is between these */
    history histories[KEYS];
} stage;

static stage *the_stage;

typedef struct actor {
    stage *shared;
    size_t index;
    uint64_t random;
    call now; /* the call being made */
    kb_fetch_queue *queue;
    kb_pin *pin;
    value pinned;
    kb_load *load;
    int64_t load_number;
    uint8_t key, load_key;
    uint64_t in[LARGEST / 8], out[LARGEST / 8];
} actor;

/* With few processors, calls overlap only if threads give way in the middle of them. */
void stumble(void) {
    static atomic_uint stumbles;
    const unsigned count = atomic_fetch_add_explicit(&stumbles, 1, memory_order_relaxed);
    if ((count * 2654435761U) >> 29 == 0) {
        sched_yield();
    }
}

static void *allocate_slowly(void *context, size_t size) {
    (void)context;
    stumble();
    return malloc(size);
}

static void release_slowly(void *context, void *block, size_t size) {
    (void)context, (void)size;
    free(block);
    stumble();
}

static int64_t read_clock_slowly(void *context) {
    stage *shared = context;
    const int64_t now = shared->time_asked;
    stumble();
    return now;
}

static value value_in(const void *bytes, size_t size) {
    if (size == 0) {
        return (value){0};
    }
    return (value){*(const int64_t *)bytes, is_pattern(bytes, size) ? (int64_t)size : -1};
}

static void hear_slowly(void *context, const kb_entry *entry) {
    (void)context;
    require(is_pattern(entry->value, entry->value_size));
    stumble();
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
    stumble();
    me->now.seen = current ? value_in(current->value, current->value_size) : (value){0};
    if (me->now.kind == CALL_TAKE) {
        return current ? KB_REMOVE : KB_KEEP;
    }
    replacement->value = me->in;
    replacement->value_size = (size_t)me->now.given.size;
    replacement->ttl = me->now.ticks;
    return KB_REPLACE;
}

static uint32_t choose_own_key(void *context, const kb_entry *entry) {
    actor *me = context;
    stumble();
    const bool is_own = *(const uint8_t *)entry->key == me->key;
    me->now.seen.number |= is_own;
    return is_own ? KB_REMOVE : KB_KEEP;
}

static kapasite_status purge(actor *me) {
    kb_cache *cache = me->shared->cache;
    uint64_t removed = 0;
    const kapasite_status status = me->now.kind == CALL_REMOVE_IF
                                       ? kb_cache_remove_if(cache, choose_own_key, me, &removed)
                                       : kb_cache_remove_prefix(cache, &me->key, 1, &removed);
    me->now.seen.number = (int64_t)removed;
    return status;
}

static kapasite_status finish(actor *me) {
    const size_t size = (size_t)me->now.given.size;
    const kb_put_options options = {sizeof options, .ttl = me->now.ticks};
    if (test_below(&me->random, 2) == 0) {
        return kb_load_finish(me->load, me->in, size, options.ttl);
    }
    void *room = NULL;
    assert_ok(kb_load_reserve(me->load, size, &room));
    memcpy(room, me->in, size);
    return kb_load_commit(me->load, size, &options, NULL);
}

static answer fetch_by_queue(actor *me, const kb_fetch_options *options) {
    answer got = {0};
    kb_waiter *waiter = NULL;
    got.status = kb_cache_fetch_async(me->queue, &me->key, 1, options, take_answer, &got,
                                      &got.value, &got.load, &waiter);
    while (waiter != NULL && !got.has_come) {
        run_when_readable(me->queue);
    }
    return got;
}

static kapasite_status fetch(actor *me) {
    const kb_fetch_options options = {
        .struct_size = sizeof options,
        .wait_ms = test_below(&me->random, 2) ? KB_TTL_FOREVER : 0,
        .refresh_window = me->now.ticks = (int64_t)test_below(&me->random, 3),
        .load_timeout = me->now.load_timeout = (int64_t)test_below(&me->random, 3),
    };
    answer got = {0};
    if (test_below(&me->random, 2) == 0) {
        got = fetch_by_queue(me, &options);
    } else {
        got.status =
            kb_cache_fetch(me->shared->cache, &me->key, 1, &options, &got.value, &got.load);
    }
    hold(me, got.value);
    me->load = got.load;
    me->load_key = me->key;
    me->now.load = me->load_number = me->load ? me->now.given.number : 0;
    return got.status;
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
    case CALL_REMOVE_PREFIX:
    case CALL_REMOVE_IF:
        return purge(me);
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
        return finish(me);
    default:
        kb_load_fail(me->load, --now->ticks);
        return KAPASITE_OK;
    }
}

static kapasite_status make_call_with_race(actor *me, planted_race race) {
    static const call_kind victims[RACE_COUNT] = {CALL_KINDS, CALL_PUT,     CALL_ADD,
                                                  CALL_TAKE,  CALL_GET,     CALL_FINISH,
                                                  CALL_FETCH, CALL_SET_TTL, CALL_REMOVE_PREFIX};
    kb_cache *cache = me->shared->cache;
    call *now = &me->now;
    if (now->kind != victims[race]) {
        return make_call(me);
    }
    if (race == PURGE_SPARES_A_LOAD) {
        uint64_t cursor = 0;
        return kb_cache_scan(cache, &cursor, KB_TTL_NO_BUDGET, choose_own_key, me);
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
        if (kind == CALL_REMOVE_IF || (kind == CALL_REMOVE_PREFIX && key == me->key)) {
            call *first_half = &of_key->calls[me->index][of_key->counts[me->index]++];
            *first_half = me->now;
            first_half->kind = CALL_OVERTAKE;
        }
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
    static const call_kind purges[] = {CALL_CLEAR, CALL_REMOVE_PREFIX, CALL_REMOVE_PREFIX,
                                       CALL_REMOVE_IF};
    const uint64_t choice = test_below(&me->random, 80);
    return choice < COUNT_OF(purges) && !me->shared->churns ? purges[choice] : kind;
}

static void move_clock(stage *shared) {
    const int next = ++shared->time_asked;
    if (shared->has_manual_clock) {
        assert_ok(kb_cache_set_time(shared->cache, next));
    }
    shared->time_set = next;
}

static void put_fillers(stage *shared, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint16_t key = (uint16_t)(i % FILLERS * 257);
        assert_ok(kb_cache_put(shared->cache, &key, sizeof key, &(uint64_t){i}, 8, 1));
    }
}

/* The fillers die at the next tick, and a low limit on entries leaves one shard. */
static void churn(actor *me) {
    kb_ttl_config settings;
    assert_ok(kb_cache_describe(me->shared->cache, &settings, sizeof settings));
    const kb_ttl_limits limits = {sizeof limits, .max_bytes = settings.max_bytes,
                                  .max_entries = test_below(&me->random, 2) * (FILLERS + 20)};
    assert_ok(kb_cache_set_limits(me->shared->cache, &limits));
    assert_ok(kb_cache_sweep(me->shared->cache, KB_TTL_NO_BUDGET));
    put_fillers(me->shared, (uint32_t)test_below(&me->random, FILLERS));
}

static void *act(void *context) {
    actor *me = context;
    assert_ok(kb_fetch_queue_create(me->shared->cache, &me->queue));
    for (me->shared->absent_threads--; me->shared->absent_threads > 0;) {
        sched_yield();
    }
    for (int step = 0; step < STEPS; step++) {
        record(me, pick_call(me));
        if (step % 8 == 0 && me->index == 0) {
            move_clock(me->shared);
        } else if (step % 8 == 0 && me->index == 1 && me->shared->churns) {
            churn(me);
        } else if (step % 16 == 0) {
            require(kb_cache_sweep(me->shared->cache, 4) >= KAPASITE_OK);
        }
    }
    if (me->load) {
        record(me, CALL_FINISH);
    }
    hold(me, NULL);
    kb_fetch_queue_destroy(me->queue);
    return NULL;
}

static void create_cache(stage *shared, uint64_t seed, actor_kind kind) {
    const kapasite_allocator allocator = {allocate_slowly, release_slowly, NULL};
    const bool is_private = kind == THREADS;
    shared->has_manual_clock = seed % 2 == 0 || !is_private;
    const kb_ttl_config store = {
        .struct_size = sizeof store,
        .flags = shared->has_manual_clock ? KB_TTL_MANUAL_CLOCK : 0,
        .expiry = (uint32_t)(seed % 3),
        .max_bytes = is_private ? 0 : 4 * MIB,
        .clock = shared->has_manual_clock ? NULL : read_clock_slowly,
        .clock_context = shared->has_manual_clock ? NULL : shared,
        .on_removal = is_private && seed / 2 % 2 ? hear_slowly : NULL,
        .allocator = is_private && seed / 4 % 2 ? &allocator : NULL,
    };
    const kb_cache_config config = {
        .struct_size = sizeof config, .store = &store, .shards = seed % 5};
    assert_ok(is_private ? kb_cache_create(&config, &shared->cache)
                         : kb_cache_open(NULL, &config, &shared->cache));
    if (shared->churns) {
        put_fillers(shared, 1100); /* after which a private cache uses its shards */
    }
}

static void run_actors(actor *actors, size_t count, actor_kind kind) {
#ifdef __linux__
    if (kind == PROCESSES) {
        pid_t children[MOST_THREADS];
        for (size_t i = 0; i < count; i++) {
            if ((children[i] = fork_child()) == 0) {
                act(&actors[i]);
                _exit(0);
            }
        }
        await_children(children, count);
        return;
    }
#endif
    require(kind == THREADS);
    crew all = {0};
    for (size_t i = 0; i < count; i++) {
        crew_add(&all, act, &actors[i]);
    }
    crew_join(&all);
}

static stage *clear_stage(void) {
    if (the_stage == NULL) {
#ifdef __linux__
        the_stage = shared_memory(sizeof *the_stage);
#else
        require((the_stage = malloc(sizeof *the_stage)) != NULL);
#endif
    }
    memset(the_stage, 0, offsetof(stage, histories));
    for (size_t key = 0; key < KEYS; key++) {
        memset(the_stage->histories[key].counts, 0, sizeof the_stage->histories[key].counts);
    }
    return the_stage;
}

const history *first_wrong_history(uint64_t seed, actor_kind kind, planted_race race) {
    const size_t count = 2 + seed % (MOST_THREADS - 1);
    stage *shared = clear_stage();
    shared->race = race;
    shared->churns = seed & CHURN;
    shared->absent_threads = (int)count;
    create_cache(shared, seed, kind);
    static actor actors[MOST_THREADS];
    for (size_t i = 0; i < count; i++) {
        actors[i] = (actor){.shared = shared, .index = i, .random = seed * MOST_THREADS + i};
    }
    run_actors(actors, count, kind);
    require(stats_of(shared->cache).evicted == 0);
    kb_cache_destroy(shared->cache);
    for (size_t key = 0; key < KEYS; key++) {
        if (!is_linearizable(&shared->histories[key])) {
            return &shared->histories[key];
        }
    }
    return NULL;
}

uint64_t overlapped_calls(void) {
    uint64_t count = 0;
    for (const history *calls = the_stage->histories; calls < the_stage->histories + KEYS;
         calls++) {
        for (size_t thread = 0; thread < MOST_THREADS; thread++) {
            for (size_t i = 0; i < calls->counts[thread]; i++) {
                count += calls->calls[thread][i].ended > calls->calls[thread][i].started + 1;
            }
        }
    }
    return count;
}
