/* The calls on a cache as a whole: its life, its time and its limits. */
#include "cache/balance.h"
#include "cache/handle.h"
#include "cache/loads.h"
#include "cache/recovery.h"
#include "cache/shard.h"
#include "ttl/config.h"
#include "ttl/removal.h"

enum {
    FIRST_READERS = 12,
    LEAST_BYTES_FOR_ENTRIES = 64 << 10,
};

const char *kb_cache_config_check(const kb_cache_config *config) {
    kb_cache_settings settings;
    return kb_cache_settings_read(&settings, config).text;
}

/* One block has the handle, the state, the first shard, the large heap and the deliveries. */
static kb_cache *make_private_cache(const kb_cache_settings *settings, const kb_secret *secret) {
    const bool has_heaps = settings->store.allocator == NULL;
    const bool has_listener = settings->store.on_removal != NULL;
    const kb_layout layout = kb_layout_for(settings->homes, FIRST_READERS);
    const size_t large_heap = layout.first_shard + kb_shard_size(false, has_heaps);
    const size_t deliveries = large_heap + (has_heaps ? kb_whole_lines(sizeof(kb_heap)) : 0);
    kb_cache *cache =
        kb_make_handle(settings, deliveries + (has_listener ? kb_delivery_lists_size() : 0));
    if (cache == NULL) {
        return NULL;
    }
    cache->member = KB_PRIVATE_MEMBER;
    cache->epoch = kb_default_epoch();
    cache->secret = *secret;
    kb_attach_state(cache, kb_follow(cache, sizeof *cache), &layout);
    if (has_heaps) {
        cache->large_heap = kb_follow(cache->state, large_heap);
        cache->large_heap->is_for_threads = true;
    }
    if (has_listener) {
        cache->deliveries = kb_follow(cache->state, deliveries);
    }
    kb_start_state(cache, &layout, 1, cache->size);
    return cache;
}

kapasite_status kb_cache_create(const kb_cache_config *config, kb_cache **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_cache_settings settings;
    const kapasite_status status = kb_cache_settings_read(&settings, config).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_secret secret;
    if (!kb_choose_secret(&settings.store, &secret)) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    kb_cache *cache = make_private_cache(&settings, &secret);
    if (cache == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    kb_review_shards(cache);
    cache->fork_watcher.notify = kb_fork_private_cache;
    kapasite_forks_pause();
    kapasite_forks_watch(&cache->fork_watcher);
    kapasite_forks_resume();
    *out = cache;
    return KAPASITE_OK;
}

/* The loads go first, so that none survives a process that is killed in between. */
static void empty_shard(kb_cache *cache, kb_shard *shard, const void *unused) {
    (void)unused;
    kb_overtake_prefix(cache, shard, kb_bytes_from(NULL, 0));
    kb_remove_all(&shard->store);
    kb_compact_ledger(cache, shard);
    kb_refund_spare(cache, shard);
}

kapasite_status kb_cache_clear(kb_cache *cache) {
    if (cache == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    atomic_fetch_add(&cache->state->purges, 1);
    kb_visit_shards(cache, empty_shard, NULL);
    kb_trim_heaps(cache, true);
    return KAPASITE_OK;
}

/* Every shard is emptied, and has no room for an entry, before the listener hears of anything. */
static void empty_for_good(kb_cache *cache) {
    kb_departures departed = {0};
    kb_reap(cache, true);
    cache->is_closing = true;
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        kb_shard *shard = kb_enter_shard(cache, number);
        empty_shard(cache, shard, NULL);
        shard->store.table.entries.cap = 0;
        kb_add_departures(&departed, kb_unlock_quietly(cache, shard));
    }
    if (departed.first != NULL) {
        kb_deliver(cache, departed, kb_cache_time(cache), NULL);
    }
}

static void free_shards(kb_cache *cache) {
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        kb_shard *shard = kb_shard_at(cache, number);
        kb_lock(cache, shard);
        kb_drop_ledger(cache, shard);
        if (cache->has_own_memory) {
            kb_heap_drop_regions(kb_heap_of(shard));
        }
        if (number != 0) {
            kb_free_added_shard(cache, shard);
        }
    }
    if (cache->has_own_memory) {
        kb_heap_drop_regions(cache->large_heap);
    }
}

void kb_cache_destroy(kb_cache *cache) {
    if (cache == NULL) {
        return;
    }
    if (!kb_is_shared(cache)) {
        empty_for_good(cache);
    }
    kapasite_forks_pause();
    kapasite_forks_unwatch(&cache->fork_watcher);
    if (kb_is_shared(cache)) {
        kb_leave_readers(cache);
        kapasite_shared_file_close(&cache->file);
    }
    kapasite_forks_resume();
    if (!kb_is_shared(cache)) {
        free_shards(cache);
        kb_drop_reader_groups(cache);
    }
    kb_free_handle(cache);
}

/* Letting go of a shard makes it lease what it holds of each resource that is metered. */
static void settle_shards(kb_cache *cache, bool plans_anew) {
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        kb_shard *shard = kb_shard_at(cache, number);
        kb_lock(cache, shard);
        if (plans_anew) {
            kb_begin_write(shard);
            kb_plan_shard(cache, shard);
        }
        kb_unlock_quietly(cache, shard);
    }
}

/* A limit comes into force only once every shard has leased what it holds. */
static void apply_limits(kb_cache *cache, kb_amounts limits) {
    kb_cache_state *state = cache->state;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        if (limits.of[resource] != KB_NO_LIMIT) {
            atomic_fetch_or(&state->metered, UINT32_C(1) << resource);
        }
    }
    settle_shards(cache, false);
    atomic_store(&state->is_over_limit, kb_cache_evicts(cache)); /* in case its process dies */
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        atomic_store(&state->limits[resource], limits.of[resource]);
    }
    atomic_store(&state->has_evicted, 0);
    kb_choose_shard_count(cache);
    settle_shards(cache, true);
    atomic_store(&state->is_over_limit, kb_cache_evicts(cache) && !kb_is_nothing(kb_excess(cache)));
}

kapasite_status kb_cache_set_limits(kb_cache *cache, const kb_ttl_limits *limits) {
    kb_amounts checked = {0};
    const kapasite_status status = kb_limits_read(&checked, limits).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    if (cache == NULL || (kb_is_shared(cache) && checked.of[KB_BYTES] > cache->config.max_bytes)) {
        return KAPASITE_ERR_INVALID;
    }
    kb_lock_control(cache, true);
    const bool leaves_room =
        checked.of[KB_BYTES] >= atomic_load(&cache->state->fixed_bytes) + LEAST_BYTES_FOR_ENTRIES;
    if (leaves_room && !cache->is_closing) {
        apply_limits(cache, checked);
    }
    kb_unlock_control(cache);
    return leaves_room ? KAPASITE_OK : KAPASITE_ERR_INVALID;
}

static uint64_t public_limit_on(const kb_cache *cache, kb_resource resource) {
    const uint64_t limit = kb_limit_on(cache, resource);
    return limit != KB_NO_LIMIT ? limit : 0;
}

kapasite_status kb_cache_describe(const kb_cache *cache, kb_ttl_config *out, size_t out_size) {
    if (cache == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    const kb_ttl_config *own = &cache->config;
    const kb_ttl_config config = {
        .flags = own->flags,
        .expiry = own->expiry,
        .sample_size = own->sample_size,
        .sample_rounds = own->sample_rounds,
        .sample_repeat_share = own->sample_repeat_share,
        .sample_period = own->sample_period,
        .entry_overhead = own->entry_overhead,
        .max_entries = public_limit_on(cache, KB_ENTRIES),
        .max_bytes = public_limit_on(cache, KB_BYTES),
        .max_charged_bytes = public_limit_on(cache, KB_CHARGED),
        .hash_seed = own->hash_seed,
        .seed = own->seed,
    };
    kapasite_struct_out(out, out_size, &config, sizeof config);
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
