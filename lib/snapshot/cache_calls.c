/* Snapshots of a cache, which is locked only a shard and a moment at a time. */
#include "cache/storing.h"
#include "cache/walk.h"
#include "cache/warming.h"
#include "snapshot/restore.h"
#include "snapshot/save.h"
#include "ttl/removal.h"

static int64_t cache_time(void *handle) {
    return kb_cache_time(handle);
}

static void write_slice(kb_slice *slice, int64_t start, kb_snapshot_writer *writer) {
    for (const kb_sighting *seen = kb_slice_next(slice); seen != NULL;
         seen = kb_slice_next(slice)) {
        const kb_entry *entry = &seen->entry;
        kb_writer_add(writer, (kb_saved){
                                  .key = {entry->key, entry->key_size},
                                  .value = {entry->value, entry->value_size},
                                  .time_left = kb_time_left(entry->deadline, start),
                                  .charge = entry->charge,
                                  .has_charge = seen->has_charge,
                              });
    }
}

static kapasite_status write_cache_entries(void *handle, int64_t start,
                                           kb_snapshot_writer *writer) {
    kb_slice slice = {.cache = handle};
    uint64_t cursor = 0, budget = UINT64_MAX;
    kapasite_status status = KAPASITE_OK;
    do {
        status = kb_slice_take(&slice, &cursor, &budget);
        write_slice(&slice, start, writer);
    } while (cursor != 0 && status == KAPASITE_OK && writer->status == KAPASITE_OK);
    kb_slice_free(&slice);
    return status;
}

static KAPASITE_INLINE_CALLEES kb_key expect_in_cache(void *handle, kb_bytes bytes) {
    const kb_key key = kb_cache_key(handle, bytes.data, bytes.size);
    kb_warm(handle, key);
    return key;
}

static kapasite_status put_in_cache(void *handle, kb_key key, kb_bytes value,
                                    const kb_put_options *options) {
    kb_shard *shard = kb_shard_of(handle, key);
    kb_storing storing = {.key = key, .value = value, .options = *options};
    kb_shard_enter(shard);
    const kapasite_status status = kb_store_value(shard, &storing);
    if (status == KAPASITE_OK) {
        kb_loads_note_write(&shard->loads, key);
    }
    return kb_leave_after_put(shard, status);
}

static kb_holder cache_as_holder(kb_cache *cache) {
    return (kb_holder){
        .handle = cache,
        .allocator = cache->allocator,
        .has_default_clock = cache->clock == KB_DEFAULT_CLOCK,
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
    const kb_holder holder = cache_as_holder(cache);
    return kb_save(&holder, sink);
}

static kapasite_status restore_cache(kb_cache *cache, kb_snapshot_source source,
                                     const kb_restore_options *options) {
    if (cache == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    const kb_holder holder = cache_as_holder(cache);
    return kb_restore(&holder, source, options);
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
