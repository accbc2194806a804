/* What saving and restoring ask of a store or a cache. */
#ifndef KAPASITE_SNAPSHOT_HOLDER_H
#define KAPASITE_SNAPSHOT_HOLDER_H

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

#endif
