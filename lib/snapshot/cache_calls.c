/* Snapshots of a cache. A save takes no lock, and a restore takes one for each entry. */
#include "cache/loads.h"
#include "cache/shard.h"
#include "cache/storing.h"
#include "cache/walk.h"
#include "snapshot/holder.h"

#include <errno.h>

typedef struct cache_in_use {
    kb_cache *cache;
    uint32_t purges; /* the cache's count when a restore began */
} cache_in_use;

static int64_t cache_time(void *handle) {
    return kb_cache_time(((cache_in_use *)handle)->cache);
}

static kapasite_status write_slice(kb_walk *walk, int64_t start, kb_snapshot_writer *writer) {
    kapasite_status status = KAPASITE_OK;
    for (const kb_seen *seen; (status = kb_walk_next(walk, &seen)) == KAPASITE_OK;) {
        kb_save_record(writer, seen->record, kb_seen_pair(seen), start);
    }
    return status == KAPASITE_DONE ? KAPASITE_OK : status;
}

static kapasite_status write_cache_entries(void *handle, int64_t start,
                                           kb_snapshot_writer *writer) {
    kb_walk walk;
    kb_walk_start(&walk, ((cache_in_use *)handle)->cache);
    uint64_t cursor = 0, budget = UINT64_MAX;
    kapasite_status status = KAPASITE_OK;
    do {
        status = kb_walk_take_slice(&walk, &cursor, &budget);
        if (status == KAPASITE_OK) {
            status = write_slice(&walk, start, writer);
        }
    } while (cursor != 0 && status == KAPASITE_OK && writer->status == KAPASITE_OK);
    kb_walk_end(&walk);
    return status;
}

static KAPASITE_INLINE_CALLEES kb_key expect_in_cache(void *handle, kb_bytes bytes) {
    const kb_cache *cache = ((cache_in_use *)handle)->cache;
    const kb_key key = kb_cache_key(cache, bytes.data, bytes.size);
    kb_prefetch_group(cache, key.hash);
    return key;
}

static kapasite_status prepare_restored(kb_storing *storing, kb_shard *shard) {
    const cache_in_use *use = storing->context;
    const bool is_outdated = atomic_load(&use->cache->state->purges) != use->purges ||
                             kb_is_newer_than_restore(use->cache, shard, storing->key);
    return is_outdated ? KAPASITE_NOT_APPLIED : KAPASITE_OK;
}

static kapasite_status put_in_cache(void *handle, kb_key key, kb_bytes value,
                                    const kb_put_options *options) {
    kb_cache *cache = ((cache_in_use *)handle)->cache;
    kb_storing storing = {.key = key,
                          .value = value,
                          .options = *options,
                          .prepare = prepare_restored,
                          .context = handle,
                          .is_old_news = true};
    kb_shard *shard = kb_enter_home(cache, key.hash);
    const kapasite_status status = kb_store_value(cache, &shard, &storing);
    kb_leave_after_put(cache, shard, value.size);
    return status;
}

static kb_holder cache_as_holder(cache_in_use *use) {
    return (kb_holder){
        .handle = use,
        .allocator = use->cache->allocator,
        .has_default_clock = use->cache->clock == KB_DEFAULT_CLOCK,
        .now = cache_time,
        .write_entries = write_cache_entries,
        .expect = expect_in_cache,
        .put = put_in_cache,
    };
}

static kapasite_status save_cache(kb_cache *cache, kb_snapshot_sink sink) {
    if (cache == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    cache_in_use use = {.cache = cache};
    const kb_holder holder = cache_as_holder(&use);
    return kb_save(&holder, sink);
}

static bool count_restore(kb_cache *cache, int change) {
    kb_shard *shard = kb_shard_at(cache, 0);
    kb_lock(cache, shard);
    const bool is_counted = kb_count_restore(cache, shard, change);
    kb_leave_shard(cache, shard);
    return is_counted;
}

static void forget_writes(kb_cache *cache, kb_shard *shard, const void *unused) {
    (void)unused;
    kb_forget_writes(cache, shard);
    kb_compact_ledger(cache, shard);
}

static kapasite_status restore_cache(kb_cache *cache, kb_snapshot_source source,
                                     const kb_restore_options *options) {
    if (cache == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    cache_in_use use = {cache, atomic_load(&cache->state->purges)};
    const kb_holder holder = cache_as_holder(&use);
    kb_reap(cache, true);
    if (!count_restore(cache, 1)) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    const kapasite_status status = kb_restore(&holder, source, options);
    const int cause = errno;
    count_restore(cache, -1);
    kb_visit_shards(cache, forget_writes, NULL);
    errno = cause;
    return status;
}

kapasite_status kb_cache_save(kb_cache *cache, const char *path) {
    return save_cache(cache, (kb_snapshot_sink){.path = path});
}

kapasite_status kb_cache_save_to(kb_cache *cache, kb_snapshot_write_fn write, void *context) {
    return save_cache(cache, (kb_snapshot_sink){.write = write, .context = context});
}

kapasite_status kb_cache_restore(kb_cache *cache, const char *path,
                                 const kb_restore_options *options) {
    return restore_cache(cache, (kb_snapshot_source){.path = path}, options);
}

kapasite_status kb_cache_restore_from(kb_cache *cache, kb_snapshot_read_fn read, void *context,
                                      const kb_restore_options *options) {
    return restore_cache(cache, (kb_snapshot_source){.read = read, .context = context}, options);
}
