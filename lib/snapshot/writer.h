/* Writes a snapshot to a callback. Small entries gather in one buffer; a large one is a block of
 * its own, and goes out from where it lies. After a failure it writes nothing more. */
#ifndef KAPASITE_SNAPSHOT_WRITER_H
#define KAPASITE_SNAPSHOT_WRITER_H

#include "snapshot/format.h"

enum {
    KB_BLOCK_START = 2 * KB_NUMBER_SIZE, /* after its size, and the checksum of that */
    KB_BLOCK_CAPACITY = KB_SNAPSHOT_BUFFER_SIZE - KB_BLOCK_START - KB_NUMBER_SIZE,
};

/* Starts with its first three fields set, and the rest zero. */
typedef struct kb_snapshot_writer {
    kb_snapshot_write_fn write;
    void *context;
    unsigned char *buffer; /* of KB_SNAPSHOT_BUFFER_SIZE */
    kapasite_status status;
    int cause;       /* errno, as a failed write left it */
    size_t gathered; /* bytes of entries in the buffer */
    uint64_t checksum, entries;
} kb_snapshot_writer;

void kb_writer_begin(kb_snapshot_writer *writer, uint32_t flags, int64_t saved_at_ms);

/* For an entry that the buffer may have no room for. */
void kb_writer_add_to_new_block(kb_snapshot_writer *writer, const kb_saved *entry);

static inline bool kb_writer_has_room(const kb_snapshot_writer *writer, const kb_saved *entry) {
    return writer->gathered + KB_MAX_LEAD_SIZE + entry->key.size + entry->value.size <=
           KB_BLOCK_CAPACITY;
}

static KAPASITE_ALWAYS_INLINE void kb_writer_gather(kb_snapshot_writer *writer,
                                                    const kb_saved *entry) {
    unsigned char *entries = writer->buffer + KB_BLOCK_START;
    unsigned char *key = kb_put_lead(entries + writer->gathered, entry);
    kb_bytes_copy(key, entry->key);
    kb_bytes_copy(key + entry->key.size, entry->value);
    writer->gathered = (size_t)(key - entries) + entry->key.size + entry->value.size;
}

static KAPASITE_ALWAYS_INLINE void kb_writer_add(kb_snapshot_writer *writer, kb_saved entry) {
    writer->entries++;
    if (KAPASITE_LIKELY(kb_writer_has_room(writer, &entry))) {
        kb_writer_gather(writer, &entry);
    } else {
        const kb_saved copy = entry; /* or the usual way would keep `entry` in memory too */
        kb_writer_add_to_new_block(writer, &copy);
    }
}

/* Writes the end mark. Returns the first failure, if there was one. */
kapasite_status kb_writer_end(kb_snapshot_writer *writer);

#endif
