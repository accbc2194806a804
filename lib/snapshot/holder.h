/* Saving and restoring, for any **holder** of entries: a store or a cache. */
#ifndef KAPASITE_SNAPSHOT_HOLDER_H
#define KAPASITE_SNAPSHOT_HOLDER_H

#include "snapshot/reader.h"
#include "snapshot/writer.h"
#include "ttl/store.h"

typedef struct kb_holder {
    void *handle;
    kapasite_allocator allocator;
    bool has_default_clock;

    /* Reads the clock. */
    int64_t (*now)(void *handle);
    /* Adds the live entries, with their time left at `start`. It may stop once the writer fails. */
    kapasite_status (*write_entries)(void *handle, int64_t start, kb_snapshot_writer *writer);
    /* Starts fetching the memory that a put of this key will need. */
    kb_key (*expect)(void *handle, kb_bytes key);
    /* Takes a key from `expect`, and options that are valid. */
    kapasite_status (*put)(void *handle, kb_key key, kb_bytes value, const kb_put_options *options);
} kb_holder;

/* A file, or else a callback. */
typedef struct kb_snapshot_sink {
    const char *path;
    kb_snapshot_write_fn write;
    void *context;
} kb_snapshot_sink;

kapasite_status kb_save(const kb_holder *holder, kb_snapshot_sink sink);

/* `given` is the caller's, and may be NULL. */
kapasite_status kb_restore(const kb_holder *holder, kb_snapshot_source source,
                           const kb_restore_options *given);

/* The format has no place for a stale time, so an entry is saved for as long as it is fresh. */
static KAPASITE_ALWAYS_INLINE void
kb_save_record(kb_snapshot_writer *writer, const kb_record *record, kb_pair pair, int64_t start) {
    const int64_t fresh_until = kb_record_fresh_until(record);
    const bool has_charge = record->header.has_charge;
    if (fresh_until > start) {
        kb_writer_add(
            writer,
            (kb_saved){
                .key = {pair.key, pair.key_size},
                .value = {pair.value, pair.value_size},
                .time_left = kb_time_left(fresh_until, start),
                .charge =
                    has_charge ? kb_load_word(record->body + kb_charge_offset(record->header)) : 0,
                .has_charge = has_charge,
            });
    }
}

#endif
