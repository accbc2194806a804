/* The calls on a cache as a whole: its life, its time and its limits. */
#include "cache/departures.h"
#include "cache/settings.h"
#include "ttl/life.h"
#include "ttl/limits.h"
#include "ttl/removal.h"

enum {
    MOST_FAILURE_BYTES = 4 << 20
};

static size_t whole_lines(size_t size) {
    return (size + KB_CACHE_LINE - 1) / KB_CACHE_LINE * KB_CACHE_LINE;
}

/* Places the shards so that a cache line starts at each lock's own bytes. A get then writes to no
 * other line. */
static kb_cache *allocate_cache(const kb_cache_settings *settings) {
    const kapasite_allocator allocator = kapasite_allocator_or_default(settings->store.allocator);
    const size_t stride = whole_lines(offsetof(kb_shard, store) + kb_store_size(&settings->store));
    const size_t head = sizeof(kb_cache) + settings->shards * sizeof(kb_notice);
    const size_t size = head + KB_CACHE_LINE + settings->shards * stride;
    kb_cache *cache = kapasite_allocate(&allocator, size);
    if (cache == NULL) {
        return NULL;
    }
    unsigned char *after_head = (unsigned char *)memset(cache, 0, head) + head;
    const uintptr_t hot = (uintptr_t)after_head + offsetof(kb_shard, lock.is_held);
    cache->shards = after_head + -hot % KB_CACHE_LINE / KB_WORD * KB_WORD;
    cache->stride = stride;
    cache->shard_mask = settings->shards - 1;
    cache->config = settings->store;
    cache->allocator = allocator;
    cache->size = size;
    return cache;
}

static void free_cache(kb_cache *cache, uint32_t started_locks) {
    for (uint32_t i = 0; i < started_locks; i++) {
        kapasite_lock_end(&kb_shard_at(cache, i)->lock);
    }
    kapasite_release(&cache->allocator, cache, cache->size);
}

static bool start_shard(kb_cache *cache, uint32_t number) {
    const kb_amounts share = kb_share_of(kb_limits_of(&cache->config), kb_shard_count(cache));
    kb_ttl_config config = cache->config;
    config.max_entries = share.of[KB_ENTRIES];
    config.max_bytes = share.of[KB_BYTES];
    config.max_charged_bytes = share.of[KB_CHARGED];
    config.seed += number;
    config.on_removal = NULL; /* the cache tells the listener, once it has let go of the lock */

    kb_shard *shard = memset(kb_shard_at(cache, number), 0, offsetof(kb_shard, store));
    shard->cache = cache;
    shard->notice = &cache->notices[number];
    kb_loads_start(&shard->loads, &cache->allocator, MOST_FAILURE_BYTES / kb_shard_count(cache));
    kb_ttl_store *store = &shard->store;
    kb_store_start(store, &config, &cache->secret);
    store->landlord = (kb_landlord){kb_block_adopt, shard};
    store->spills.prefix = KB_PIN_SIZE;
    store->entries.cap = store->charged.cap = KB_NO_LIMIT;
    if (cache->config.on_removal != NULL) {
        store->spills.least_body = 0;
    }
    return kapasite_lock_start(&shard->lock);
}

/* A limit comes into force only once every shard has leased what it holds. */
static void apply_limits(kb_cache *cache, kb_amounts limits) {
    const kb_amounts share = kb_share_of(limits, kb_shard_count(cache));
    kapasite_lock_take(&cache->limits_lock);
    for (uint32_t i = 0; i < kb_shard_count(cache); i++) {
        kb_shard *shard = kb_shard_at(cache, i);
        kapasite_lock_take(&shard->lock);
        kb_set_limits(&shard->store, share);
        for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
            if (resource == KB_BYTES || limits.of[resource] != KB_NO_LIMIT) {
                kb_start_metering(shard, resource);
            }
        }
        kb_shard_unlock(shard);
    }
    bool is_over = false;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        atomic_store(&cache->limits[resource], limits.of[resource]);
        is_over |= kb_excess_of(cache, resource) != 0;
    }
    atomic_store(&cache->is_over_limit, is_over && kb_cache_evicts(cache));
    kapasite_lock_release(&cache->limits_lock);
}

static kapasite_status start_cache(kb_cache *cache) {
    if (!kb_choose_secret(&cache->config, &cache->secret)) {
        free_cache(cache, 0);
        return KAPASITE_ERR_UNSUPPORTED;
    }
    uint32_t started = 0;
    while (started < kb_shard_count(cache) && start_shard(cache, started)) {
        started++;
    }
    if (started < kb_shard_count(cache) || !kapasite_lock_start(&cache->limits_lock)) {
        free_cache(cache, started);
        return KAPASITE_ERR_NO_MEMORY;
    }
    const kb_ttl_store *first = &kb_shard_at(cache, 0)->store;
    cache->clock = first->clock;
    cache->config.allocator = NULL; /* the caller's need not last */
    atomic_store(&cache->now, first->now);
    atomic_store(&cache->leased[KB_BYTES], kb_bytes_beside_stores(cache));
    apply_limits(cache, kb_limits_of(&cache->config));
    kb_note_peak(cache, 0);
    return KAPASITE_OK;
}

kapasite_status kb_cache_create(const kb_cache_config *config, kb_cache **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_cache_settings settings;
    kapasite_status status = kb_cache_settings_read(&settings, config).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_cache *cache = allocate_cache(&settings);
    status = cache != NULL ? start_cache(cache) : KAPASITE_ERR_NO_MEMORY;
    *out = status == KAPASITE_OK ? cache : NULL;
    return status;
}

static void empty_shard(kb_shard *shard) {
    kb_remove_all(kb_shard_enter(shard));
    kb_loads_drop_all(&shard->loads);
}

kapasite_status kb_cache_clear(kb_cache *cache) {
    if (cache == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    for (uint32_t i = 0; i < kb_shard_count(cache); i++) {
        empty_shard(kb_shard_at(cache, i));
        kb_shard_leave_with(kb_shard_at(cache, i), NULL);
    }
    return KAPASITE_OK;
}

/* Every shard is emptied before the listener hears of anything. An empty shard has no room, and a
 * closing cache leases none, so no put can succeed. */
void kb_cache_destroy(kb_cache *cache) {
    if (cache == NULL) {
        return;
    }
    cache->is_closing = true;
    kb_pin_queue departed[KB_MAX_SHARDS];
    const uint32_t count = kb_shard_count(cache);
    for (uint32_t i = 0; i < count; i++) {
        empty_shard(kb_shard_at(cache, i));
        departed[i] = kb_shard_unlock(kb_shard_at(cache, i));
    }
    for (uint32_t i = 0; i < count; i++) {
        kb_ttl_store *store = &kb_shard_at(cache, i)->store;
        kb_dispose(departed[i], store->now, NULL);
        kb_heap_drop_regions(&store->memory.heap);
    }
    kapasite_lock_end(&cache->limits_lock);
    free_cache(cache, count);
}

kapasite_status kb_cache_set_limits(kb_cache *cache, const kb_ttl_limits *limits) {
    kb_amounts checked = {0};
    const kapasite_status status = kb_limits_read(&checked, limits).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    if (cache == NULL || checked.of[KB_BYTES] / kb_shard_count(cache) < KB_LEAST_SHARD_BYTES) {
        return KAPASITE_ERR_INVALID;
    }
    apply_limits(cache, checked);
    return KAPASITE_OK;
}

kapasite_status kb_cache_now(const kb_cache *cache, int64_t *now) {
    if (cache == NULL || now == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *now = kb_cache_time(cache);
    return KAPASITE_OK;
}

kapasite_status kb_cache_set_time(kb_cache *cache, int64_t now) {
    const bool has_moved =
        cache != NULL && cache->clock == KB_MANUAL_CLOCK && kb_raise_time(cache, now) <= now;
    return has_moved ? KAPASITE_OK : KAPASITE_ERR_INVALID;
}
