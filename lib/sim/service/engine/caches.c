/* A large warm cache is not filled. Whether a key was there at the start, and for how much longer,
 * is drawn from a hash of the key whenever a get fails to find it in the store. For as long as they
 * last, such **warm entries** take their share of `max_entries` from the store. */
#include "sim/service/engine/caches.h"

#include "sim/figures.h"
#include "sim/service/engine/workers.h"

#include <kapasite/ttl_stats.h>

#include <math.h>

enum {
    MOST_WARMING_READS = 3,
    FEW_KEYS = 8192, /* in all its stores; so few are put in at once */
    REVIEWS_IN_FILLING = 64,
    FEWEST_GETS_FOR_RATE = 1000,
    KEY_BYTES = 8
};

/* In one byte order, so that it hashes alike everywhere. The store's number follows the key's. */
typedef struct cache_key {
    unsigned char bytes[2 * KEY_BYTES];
} cache_key;

static cache_key key_of(uint64_t key, uint64_t store) {
    cache_key written;
    for (size_t i = 0; i < KEY_BYTES; i++) {
        written.bytes[i] = (unsigned char)(key >> 8 * i);
        written.bytes[KEY_BYTES + i] = (unsigned char)(store >> 8 * i);
    }
    return written;
}

static int64_t turn_of_world(void *world) {
    return (int64_t)((const kk_world *)world)->now;
}

/* Then each put is counted as an eviction, since the store knows of only a part of them. */
static bool is_full_of_warm(const kk_live_cache *cache) {
    return cache->warm.stores != 0 && cache->warm.occupancy.idle_time != 0;
}

static void hear_of_removal(void *context, const kb_entry *entry) {
    kk_live_cache *cache = context;
    cache->world->cache_entries--;
    cache->total.evictions += entry->cause == KB_CAUSE_EVICTED && !is_full_of_warm(cache);
}

/* For the loads, `cache` is NULL. */
static kb_ttl_store *store_in(kk_world *world, kb_ttl_store **place, kk_live_cache *cache) {
    if (KAPASITE_UNLIKELY(*place == NULL)) {
        const kb_ttl_config config = {.struct_size = sizeof config,
                                      .flags = KB_TTL_FIXED_HASH,
                                      .max_entries =
                                          cache != NULL ? cache->settings.max_entries : 0,
                                      .clock = turn_of_world,
                                      .clock_context = world,
                                      .on_removal = cache != NULL ? hear_of_removal : NULL,
                                      .removal_context = cache,
                                      .allocator = &world->arena.allocator};
        kk_world_fail(world, kb_ttl_store_create(&config, place));
    }
    return *place;
}

static kb_ttl_store *store_of(kk_live_cache *cache, uint32_t index) {
    return store_in(cache->world, &cache->stores[index], cache);
}

static void put_key(kk_live_cache *cache, uint32_t index, uint64_t key, int64_t ttl) {
    kk_world *world = cache->world;
    const kapasite_status status =
        kb_ttl_store_put(store_of(cache, index), key_of(key, 0).bytes, KEY_BYTES, NULL, 0, ttl);
    kk_world_fail(world, status);
    world->cache_entries += status == KAPASITE_OK;
    if (world->cache_entries > world->config.max_cache_entries) {
        kk_world_fail(world, KAPASITE_ERR_LIMIT);
    }
}

static bool get_key(kk_live_cache *cache, uint32_t index, uint64_t key) {
    return kb_ttl_store_get(store_of(cache, index), key_of(key, 0).bytes, KEY_BYTES, NULL, NULL) ==
           KAPASITE_OK;
}

static int64_t draw_ttl(kk_live_cache *cache) {
    const kk_service_cache *settings = &cache->settings;
    if (settings->ttl == 0 || settings->ttl_jitter == 0) {
        return settings->ttl != 0 ? (int64_t)settings->ttl : KB_TTL_FOREVER;
    }
    const double kept = 1 - settings->ttl_jitter * kapasite_random_unit(&cache->random);
    return (int64_t)kapasite_max(kk_round_at_random((double)settings->ttl * kept, &cache->random),
                                 1);
}

/* Turns from the start of the steady state. A longer TTL is the likelier to be caught under way,
 * and at any point of its length. */
static uint64_t draw_time_left(const kk_service_cache *settings, kapasite_random *random) {
    const double shortest = 1 - settings->ttl_jitter;
    const double squared = 1 - (1 - shortest * shortest) * kapasite_random_unit(random);
    return 1 + kk_whole_turns((double)settings->ttl * sqrt(squared) * kapasite_random_unit(random));
}

static bool has_warm_entries(const kk_live_cache *cache, uint32_t index) {
    return cache->warm.stores != 0 && cache->warm.is_in[index];
}

/* The time that a warm entry has left until it expires; 0 if the key is none, or is no longer. */
static int64_t time_left_of_warm(const kk_live_cache *cache, uint32_t index, uint64_t key) {
    const kk_warm_entries *warm = &cache->warm;
    const uint64_t age = cache->world->now - warm->since, ttl = warm->settings.ttl;
    if (!has_warm_entries(cache, index) || key > warm->settings.keys) {
        return 0;
    }
    kapasite_random random = kapasite_random_start(
        kapasite_derive_seed(kapasite_derive_seed(warm->seed, index), key), NULL, NULL);
    const double rate = kk_rate_of_key(&warm->occupancy, (double)key);
    if (kapasite_random_unit(&random) >= kk_presence_after(&warm->occupancy, rate, (double)age)) {
        return 0;
    }
    if (ttl == 0) {
        return KB_TTL_FOREVER;
    }
    const uint64_t left = draw_time_left(&warm->settings, &random);
    return left > age ? (int64_t)(left - age) : 0;
}

/* Reads tell the policy of eviction which keys are popular. */
static void store_warm_entries(kk_live_cache *cache, uint32_t index) {
    const kk_occupancy *occupancy = &cache->warm.occupancy;
    for (uint64_t key = 1; key <= cache->settings.keys; key++) {
        const int64_t left = time_left_of_warm(cache, index, key);
        if (left == 0) {
            continue;
        }
        put_key(cache, index, key, left);
        const double reads = kk_rate_of_key(occupancy, (double)key) * occupancy->idle_time;
        for (uint64_t i = 0; i < kapasite_min(kk_whole_turns(reads), MOST_WARMING_READS); i++) {
            get_key(cache, index, key);
        }
    }
}

/* In each store, on average. */
static double warm_entries_left(const kk_live_cache *cache) {
    const kk_warm_entries *warm = &cache->warm;
    const double age = (double)(cache->world->now - warm->since);
    if (warm->stores == 0 || (warm->settings.ttl != 0 && age >= (double)warm->settings.ttl)) {
        return 0;
    }
    return kk_entries_after(&warm->occupancy, age) *
           fmax(1 - kk_ratio(age, warm->occupancy.ttl), 0);
}

/* Gives the stores the room that the warm entries have left, with enough to last until the next
 * review. Under a limit that has shrunk, a shorter idle time leaves a subset of them. */
static void review_room(kk_live_cache *cache) {
    kk_warm_entries *warm = &cache->warm;
    const double limit = (double)cache->settings.max_entries, stride = limit / REVIEWS_IN_FILLING;
    double left = warm_entries_left(cache);
    while (limit != 0 && left > limit + stride) {
        const double idle_time = warm->occupancy.idle_time;
        warm->occupancy.idle_time =
            (idle_time != 0 ? idle_time : cache->mark.memory) * limit / left;
        left = warm_entries_left(cache);
    }
    warm->stores = left > 0 ? warm->stores : 0;
    warm->puts_to_review =
        (limit != 0 ? 1 : FEW_KEYS) + kk_whole_turns(stride * cache->pool->count);
    for (uint32_t index = 0; index < cache->pool->places; index++) {
        kb_ttl_limits limits = {.struct_size = sizeof limits,
                                .max_entries = cache->settings.max_entries};
        if (has_warm_entries(cache, index) && limit != 0) {
            limits.max_entries =
                kk_whole_turns(fmin(fmax(limit - left, 0) + stride / 2 + 1, limit));
        }
        if (cache->stores[index] != NULL || has_warm_entries(cache, index)) {
            kb_ttl_store_set_limits(store_of(cache, index), &limits);
        }
    }
}

static void mark_cache(kk_live_cache *cache, double get_rate, bool is_disturbed) {
    const kk_world *world = cache->world;
    cache->mark = (kk_cache_mark){.turn = world->now,
                                  .time = kk_time_now(world),
                                  .counts = cache->total,
                                  .get_rate = get_rate,
                                  .memory = cache->mark.memory,
                                  .is_disturbed = is_disturbed};
}

static void warm_cache(kk_live_cache *cache, double get_rate) {
    kk_warm_entries *warm = &cache->warm;
    const uint32_t stores = cache->pool->count;
    const uint64_t evictions = cache->total.evictions;
    kk_cache_empty(cache);
    for (uint32_t index = 0; index < cache->pool->places; index++) {
        warm->is_in[index] = cache->pool->replicas[index].is_ready;
    }
    *warm = (kk_warm_entries){.is_in = warm->is_in,
                              .stores = stores,
                              .settings = cache->settings,
                              .seed = kapasite_random_bits(&cache->random),
                              .since = cache->world->now};
    warm->occupancy = kk_occupancy_of(&warm->settings, get_rate);
    cache->mark.memory = kk_time_to_fill(&warm->occupancy);
    mark_cache(cache, get_rate, false);
    if (kk_expected_entries(&warm->occupancy) * stores >
        (double)cache->world->config.max_cache_entries) {
        kk_world_fail(cache->world, KAPASITE_ERR_LIMIT);
    } else if (cache->settings.keys <= FEW_KEYS / kapasite_max(stores, 1)) {
        for (uint32_t place = 0; place < stores; place++) {
            store_warm_entries(cache, cache->pool->ready[place]);
        }
        warm->stores = 0;
    }
    cache->total.evictions = evictions;
    review_room(cache);
}

static bool starts_warm(const kk_live_cache *cache) {
    return (cache->settings.flags & KK_SERVICE_CACHE_COLD) == 0;
}

void kk_caches_start(kk_world *world, const kk_flows *flows) {
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        kk_live_cache *cache = &world->caches[id];
        const double get_rate = kk_gets_at_store(flows, id);
        if (starts_warm(cache)) {
            warm_cache(cache, get_rate);
        } else {
            const kk_occupancy occupancy = kk_occupancy_of(&cache->settings, get_rate);
            cache->mark.memory = kk_time_to_fill(&occupancy);
            mark_cache(cache, get_rate, true);
        }
    }
}

void kk_caches_warm_again(kk_world *world) {
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        if (starts_warm(&world->caches[id])) {
            warm_cache(&world->caches[id], world->caches[id].mark.get_rate);
        }
    }
}

/* A cache whose loads are failing is not on its way to a steady state. */
static void catch_up_cache(kk_live_cache *cache) {
    const kk_cache_mark *mark = &cache->mark;
    const kk_cache_counts *now = &cache->total;
    const double turns = (double)(cache->world->now - mark->turn);
    const double time = (double)kk_time_now(cache->world) - (double)mark->time;
    const double gets = (double)(now->gets - mark->counts.gets);
    if (time < mark->memory || gets < FEWEST_GETS_FOR_RATE || cache->pool->count == 0) {
        return;
    }
    const double rate = gets / turns / cache->pool->count;
    const bool has_moved = mark->is_disturbed || fabs(rate - mark->get_rate) > rate / 10;
    const bool loads_succeed =
        10 * (now->puts - mark->counts.puts) >= 9 * (now->loads - mark->counts.loads);
    if (turns >= mark->memory) {
        mark_cache(cache, rate, false);
    } else if (has_moved && loads_succeed) {
        warm_cache(cache, rate);
    } else {
        mark_cache(cache, mark->get_rate, mark->is_disturbed);
    }
}

void kk_caches_catch_up(kk_world *world) {
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        catch_up_cache(&world->caches[id]);
    }
}

void kk_caches_release(kk_world *world) {
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        const kk_live_cache *cache = &world->caches[id];
        for (uint32_t index = 0; cache->stores != NULL && index < cache->pool->places; index++) {
            kb_ttl_store_destroy(cache->stores[index]);
        }
    }
    kb_ttl_store_destroy(world->loads);
}

static cache_key key_of_load(const kk_world *world, const kk_task *task) {
    return key_of(task->key, (uint64_t)(task->step->cache - world->caches) << 32 | task->store);
}

void kk_follow_leader(kk_task *task, kk_task *leader) {
    kk_task *last = leader->followers;
    task->next = last != NULL ? last->next : task;
    if (last != NULL) {
        last->next = task;
    }
    leader->followers = task;
    task->leader = leader;
}

/* A task joins only a load by an operation lower than its own, or it might wait for itself. */
static bool join_or_lead(kk_world *world, kk_task *task) {
    kb_ttl_store *loads = store_in(world, &world->loads, NULL);
    const cache_key key = key_of_load(world, task);
    const void *found = NULL;
    if (kb_ttl_store_get(loads, key.bytes, sizeof key.bytes, &found, NULL) != KAPASITE_OK) {
        const kapasite_status status = kb_ttl_store_put(
            loads, key.bytes, sizeof key.bytes, &task->index, sizeof task->index, KB_TTL_FOREVER);
        kk_world_fail(world, status);
        task->leads_load = status == KAPASITE_OK;
        task->followers = NULL;
        return false;
    }
    kk_task *leader = kk_task_at(world, *(const uint32_t *)found);
    const bool joins = leader->step->callee->height < task->call.operation->height;
    if (joins) {
        kk_follow_leader(task, leader);
        task->state = KK_TASK_JOINED;
        task->since = world->now;
    }
    return joins;
}

kk_cache_answer kk_cache_read(kk_world *world, kk_task *task) {
    kk_live_step *step = task->step;
    kk_live_cache *cache = step->cache;
    task->key = kk_draw_key(&cache->popularity, &step->random);
    task->store = 0;
    if (cache->pool->places > 1 && !kk_find_home(task, cache->pool, &task->store) &&
        cache->pool->count != 0) {
        task->store = cache->pool->ready[kapasite_random_below(&step->random, cache->pool->count)];
    }
    cache->total.gets++;
    if (get_key(cache, task->store, task->key) ||
        time_left_of_warm(cache, task->store, task->key) != 0) {
        return KK_CACHE_HIT;
    }
    cache->total.misses++;
    if ((cache->settings.flags & KK_SERVICE_CACHE_SINGLE_FLIGHT) != 0 && step->callee != NULL &&
        join_or_lead(world, task)) {
        return KK_CACHE_JOINED;
    }
    cache->total.loads++;
    return KK_CACHE_MISS;
}

kk_task *kk_cache_end_load(kk_world *world, kk_task *task, bool is_loaded) {
    if (is_loaded) {
        kk_live_cache *cache = task->step->cache;
        put_key(cache, task->store, task->key, draw_ttl(cache));
        cache->total.puts++;
        cache->total.evictions += is_full_of_warm(cache);
        if (cache->warm.stores != 0 && --cache->warm.puts_to_review == 0) {
            review_room(cache);
        }
    }
    if (!task->leads_load) {
        return NULL;
    }
    task->leads_load = false;
    const cache_key key = key_of_load(world, task);
    kb_ttl_store_remove(world->loads, key.bytes, sizeof key.bytes);
    kk_task *last = task->followers, *first = last != NULL ? last->next : NULL;
    if (last != NULL) {
        last->next = NULL;
    }
    return first;
}

void kk_cache_empty(kk_live_cache *cache) {
    cache->warm.stores = 0;
    for (uint32_t index = 0; index < cache->pool->places; index++) {
        kk_cache_empty_store(cache, index);
    }
}

void kk_cache_empty_store(kk_live_cache *cache, uint32_t index) {
    const kb_ttl_limits limits = {.struct_size = sizeof limits,
                                  .max_entries = cache->settings.max_entries};
    cache->warm.stores -= has_warm_entries(cache, index);
    cache->warm.is_in[index] = false;
    if (cache->stores[index] != NULL) {
        kb_ttl_store_clear(cache->stores[index]);
        kb_ttl_store_set_limits(cache->stores[index], &limits);
    }
    mark_cache(cache, cache->mark.get_rate, true);
}

void kk_cache_refit(kk_live_cache *cache) {
    kk_popularity_fit(&cache->popularity, &cache->settings, &cache->world->arena);
    review_room(cache);
    for (uint32_t index = 0; index < cache->pool->places; index++) {
        if (cache->stores[index] != NULL) {
            kb_ttl_store_sweep(cache->stores[index], KB_TTL_NO_BUDGET);
        }
    }
    const kk_occupancy occupancy = kk_occupancy_of(&cache->settings, cache->mark.get_rate);
    cache->mark.memory = fmax(cache->mark.memory, kk_time_to_fill(&occupancy));
    mark_cache(cache, cache->mark.get_rate, true);
}

uint64_t kk_cache_live_entries(const kk_live_cache *cache) {
    const kk_service_cache *settings = &cache->settings;
    uint64_t stored = 0;
    for (uint32_t place = 0; place < cache->pool->count; place++) {
        kb_ttl_census census;
        if (kb_ttl_store_census(cache->stores[cache->pool->ready[place]], 0, &census,
                                sizeof census) == KAPASITE_OK) {
            stored += census.live_entries;
        }
    }
    if (cache->warm.stores == 0) {
        return stored;
    }
    const double stores = fmin(cache->warm.stores, cache->pool->count);
    const double warm = stores * warm_entries_left(cache);
    const uint64_t most =
        settings->max_entries != 0 ? settings->max_entries : cache->warm.settings.keys;
    return (uint64_t)fmax(fmin((double)stored + warm, (double)most * cache->pool->count),
                          (double)stored);
}
