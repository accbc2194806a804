/* Reads a snapshot a block at a time, and gives out only what a checksum has vouched for. */
#ifndef KAPASITE_SNAPSHOT_READER_H
#define KAPASITE_SNAPSHOT_READER_H

#include "core/os/file.h"
#include "snapshot/format.h"

/* A file, or else a callback. */
typedef struct kb_snapshot_source {
    const char *path;
    kb_snapshot_read_fn read;
    void *context;
} kb_snapshot_source;

struct kb_snapshot_reader {
    kb_snapshot_read_fn read; /* NULL for a file */
    void *context;
    kapasite_file file;
    kapasite_allocator allocator;
    unsigned char *buffer;
    size_t capacity;
    kb_bytes rest; /* the entries of the present block that are still to come */
    uint64_t checksum;
    uint64_t block_offset; /* of the header, block or end mark being read */
    kapasite_status status;
    bool is_in_call;
    kb_snapshot_info info;
};

/* Reads nothing yet. If it succeeds, the reader must be closed, which leaves errno alone. */
kapasite_status kb_reader_open(kb_snapshot_reader *reader, kb_snapshot_source source,
                               kapasite_allocator allocator);
void kb_reader_close(kb_snapshot_reader *reader);

/* Borrows up to `most` entries, until the next call, and returns how many. The header has been
 * read by then. 0 means that `status` is KAPASITE_DONE or a failure. */
size_t kb_reader_take(kb_snapshot_reader *reader, kb_saved *entries, size_t most);

#endif
