/* Snapshots of a store, which stays entered throughout. */
#include "snapshot/holder.h"
#include "ttl/calls/guard.h"
#include "ttl/put.h"

static int64_t store_time(void *handle) {
    kb_ttl_store *store = handle;
    kb_read_clock(store);
    return store->now;
}

/* Slab by slab: that is the order of memory, and has nothing to do with any hash. */
static kapasite_status write_store_entries(void *handle, int64_t start,
                                           kb_snapshot_writer *writer) {
    const kb_ttl_store *store = handle;
    kb_slab_cursor cursor = {0};
    kb_record *record = NULL;
    while (writer->status == KAPASITE_OK &&
           (record = kb_slabs_walk(&store->table.slabs, &cursor).record) != NULL) {
        kb_save_record(writer, record, kb_pair_of(store, record), start);
    }
    return KAPASITE_OK;
}

static KAPASITE_INLINE_CALLEES kb_key expect_in_store(void *handle, kb_bytes bytes) {
    const kb_ttl_store *store = handle;
    const kb_key key = kb_key_in(store, bytes.data, bytes.size);
    kb_index_prefetch(&store->table.index, key.hash);
    return key;
}

static kapasite_status put_in_store(void *handle, kb_key key, kb_bytes value,
                                    const kb_put_options *options) {
    return kb_put(handle, key, value, options, NULL);
}

static kb_holder store_as_holder(kb_ttl_store *store) {
    return (kb_holder){
        .handle = store,
        .allocator = store->table.memory.allocator,
        .has_default_clock = store->clock == KB_DEFAULT_CLOCK,
        .now = store_time,
        .write_entries = write_store_entries,
        .expect = expect_in_store,
        .put = put_in_store,
    };
}

static kapasite_status save_store(kb_ttl_store *store, kb_snapshot_sink sink) {
    const kapasite_status status = kb_enter(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_holder holder = store_as_holder(store);
    return kb_leave(store, kb_save(&holder, sink));
}

static kapasite_status restore_store(kb_ttl_store *store, kb_snapshot_source source,
                                     const kb_restore_options *options) {
    const kapasite_status status = kb_enter(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_holder holder = store_as_holder(store);
    return kb_leave(store, kb_restore(&holder, source, options));
}

kapasite_status kb_ttl_store_save(kb_ttl_store *store, const char *path) {
    return save_store(store, (kb_snapshot_sink){.path = path});
}

kapasite_status kb_ttl_store_save_to(kb_ttl_store *store, kb_snapshot_write_fn write,
                                     void *context) {
    return save_store(store, (kb_snapshot_sink){.write = write, .context = context});
}

kapasite_status kb_ttl_store_restore(kb_ttl_store *store, const char *path,
                                     const kb_restore_options *options) {
    return restore_store(store, (kb_snapshot_source){.path = path}, options);
}

kapasite_status kb_ttl_store_restore_from(kb_ttl_store *store, kb_snapshot_read_fn read,
                                          void *context, const kb_restore_options *options) {
    return restore_store(store, (kb_snapshot_source){.read = read, .context = context}, options);
}
