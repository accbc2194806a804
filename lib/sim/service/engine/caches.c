#include "sim/service/engine/caches.h"

#include "core/elementary.h"
#include "sim/service/engine/workers.h"

#include <kapasite/ttl_stats.h>

#include <math.h>

enum {
    MOST_WARMING_READS = 3,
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

static void hear_of_removal(void *context, const kb_entry *entry) {
    kk_live_cache *cache = context;
    cache->world->cache_entries--;
    cache->total.evictions += entry->cause == KB_CAUSE_EVICTED;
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

/* A longer TTL is the likelier to be caught under way, and at any point of its length. */
static int64_t draw_time_left(kk_live_cache *cache) {
    if (cache->settings.ttl == 0) {
        return KB_TTL_FOREVER;
    }
    const double shortest = 1 - cache->settings.ttl_jitter;
    const double squared = 1 - (1 - shortest * shortest) * kapasite_random_unit(&cache->random);
    const double ttl = (double)cache->settings.ttl * sqrt(squared);
    return 1 + (int64_t)kk_whole_turns(ttl * kapasite_random_unit(&cache->random));
}

/* How many keys are absent before the next that is there. */
static double draw_absent_run(double presence, kapasite_random *random) {
    if (presence >= 1 || presence <= 0) {
        return presence >= 1 ? 0 : HUGE_VAL;
    }
    const double log_absence = presence < 1e-8 ? -presence : kapasite_log(1 - presence);
    return floor(kapasite_log(1 - kapasite_random_unit(random)) / log_absence);
}

/* Reads tell the policy of eviction which keys are popular. */
static void warm_band(kk_live_cache *cache, uint32_t index, const kk_key_band *band,
                      uint64_t reads) {
    for (uint64_t passed = 0; cache->world->backlog.status == KAPASITE_OK; passed++) {
        passed += kk_whole_turns(draw_absent_run(band->presence, &cache->random));
        if (passed >= band->count) {
            return;
        }
        put_key(cache, index, band->first + passed, draw_time_left(cache));
        for (uint64_t i = 0; i < reads; i++) {
            get_key(cache, index, band->first + passed);
        }
    }
}

static void warm_cache(kk_live_cache *cache, double get_rate) {
    const kk_occupancy occupancy = kk_occupancy_of(&cache->settings, get_rate);
    if (kk_expected_entries(&occupancy) * cache->pool->count >
        (double)cache->world->config.max_cache_entries) {
        kk_world_fail(cache->world, KAPASITE_ERR_LIMIT);
    }
    for (kk_key_band band = {0}; kk_next_band(&occupancy, &band);) {
        const uint64_t reads =
            kapasite_min(kk_whole_turns(band.rate * occupancy.idle_time), MOST_WARMING_READS);
        for (uint32_t index = 0; index < cache->pool->count; index++) {
            warm_band(cache, index, &band, reads);
        }
    }
    cache->total.evictions = 0;
}

void kk_caches_warm(kk_world *world, const kk_flows *flows) {
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        if ((world->caches[id].settings.flags & KK_SERVICE_CACHE_COLD) == 0) {
            warm_cache(&world->caches[id], kk_gets_at_store(flows, id));
        }
    }
}

void kk_caches_release(kk_world *world) {
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        const kk_live_cache *cache = &world->caches[id];
        for (uint32_t index = 0; cache->stores != NULL && index < cache->pool->room; index++) {
            kb_ttl_store_destroy(cache->stores[index]);
        }
    }
    kb_ttl_store_destroy(world->loads);
}

static cache_key key_of_load(const kk_world *world, const kk_task *task) {
    return key_of(task->key, (uint64_t)(task->step->cache - world->caches) << 32 | task->store);
}

static void follow_leader(kk_world *world, kk_task *task, kk_task *leader) {
    kk_task *last = leader->followers;
    task->next = last != NULL ? last->next : task;
    if (last != NULL) {
        last->next = task;
    }
    leader->followers = task;
    task->leader = leader;
    task->state = KK_TASK_JOINED;
    task->since = world->now;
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
        follow_leader(world, task, leader);
    }
    return joins;
}

kk_cache_answer kk_cache_read(kk_world *world, kk_task *task) {
    kk_live_step *step = task->step;
    kk_live_cache *cache = step->cache;
    task->key = kk_draw_key(&cache->popularity, &step->random);
    task->store = 0;
    if (cache->pool->room > 1 && !kk_find_home(task, cache->pool, &task->store)) {
        task->store = (uint32_t)kapasite_random_below(&step->random, cache->pool->count);
    }
    cache->total.gets++;
    if (get_key(cache, task->store, task->key)) {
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
        put_key(task->step->cache, task->store, task->key, draw_ttl(task->step->cache));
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

void kk_cache_empty(kk_live_cache *cache, uint32_t first, uint32_t end) {
    for (uint32_t index = first; index < end; index++) {
        if (cache->stores[index] != NULL) {
            kb_ttl_store_clear(cache->stores[index]);
        }
    }
}

void kk_cache_refit(kk_live_cache *cache) {
    const kb_ttl_limits limits = {.struct_size = sizeof limits,
                                  .max_entries = cache->settings.max_entries};
    kk_popularity_fit(&cache->popularity, &cache->settings, &cache->world->arena);
    for (uint32_t index = 0; index < cache->pool->room; index++) {
        if (cache->stores[index] != NULL) {
            kb_ttl_store_set_limits(cache->stores[index], &limits);
            kb_ttl_store_sweep(cache->stores[index], KB_TTL_NO_BUDGET);
        }
    }
}

uint64_t kk_cache_live_entries(const kk_live_cache *cache) {
    uint64_t entries = 0;
    for (uint32_t index = 0; index < cache->pool->count; index++) {
        kb_ttl_census census;
        if (kb_ttl_store_census(cache->stores[index], 0, &census, sizeof census) == KAPASITE_OK) {
            entries += census.live_entries;
        }
    }
    return entries;
}
