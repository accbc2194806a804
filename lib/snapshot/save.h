/* Saving either handle. */
#ifndef KAPASITE_SNAPSHOT_SAVE_H
#define KAPASITE_SNAPSHOT_SAVE_H

#include "snapshot/holder.h"

/* A file, or else a callback. */
typedef struct kb_snapshot_sink {
    const char *path;
    kb_snapshot_write_fn write;
    void *context;
} kb_snapshot_sink;

kapasite_status kb_save(const kb_holder *holder, kb_snapshot_sink sink);

#endif
