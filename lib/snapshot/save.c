#include "snapshot/save.h"

#include "core/file.h"
#include "core/os.h"

#include <errno.h>

/* The wall clock is read first, so that a pause between the two can only shorten lives. */
static kapasite_status write_snapshot(const kb_holder *holder, kb_snapshot_writer *writer) {
    const int64_t saved_at_ms = kapasite_os_wall_ms();
    const int64_t start = holder->now(holder->handle);
    kb_writer_begin(writer, holder->has_default_clock ? KB_SNAPSHOT_DEFAULT_CLOCK : 0, saved_at_ms);
    const kapasite_status status = holder->write_entries(holder->handle, start, writer);
    return status == KAPASITE_OK ? kb_writer_end(writer) : status;
}

static kapasite_status save_to_callback(const kb_holder *holder, kb_snapshot_write_fn write,
                                        void *context) {
    kb_snapshot_writer writer = {
        .write = write,
        .context = context,
        .buffer = kapasite_allocate(&holder->allocator, KB_SNAPSHOT_BUFFER_SIZE),
    };
    if (writer.buffer == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    const kapasite_status status = write_snapshot(holder, &writer);
    kapasite_release(&holder->allocator, writer.buffer, KB_SNAPSHOT_BUFFER_SIZE);
    if (status != KAPASITE_OK && status == writer.status) {
        errno = writer.cause;
    }
    return status;
}

static kapasite_status write_to_draft(void *draft, const void *bytes, size_t size) {
    return kapasite_draft_write(draft, bytes, size);
}

static kapasite_status save_to_file(const kb_holder *holder, const char *path) {
    kapasite_draft draft;
    kapasite_status status = kapasite_draft_begin(&draft, path);
    if (status != KAPASITE_OK) {
        return status;
    }
    status = save_to_callback(holder, write_to_draft, &draft);
    if (status != KAPASITE_OK) {
        kapasite_draft_discard(&draft);
        return status;
    }
    return kapasite_draft_publish(&draft);
}

kapasite_status kb_save(const kb_holder *holder, kb_snapshot_sink sink) {
    if (sink.write != NULL) {
        return save_to_callback(holder, sink.write, sink.context);
    }
    return sink.path != NULL ? save_to_file(holder, sink.path) : KAPASITE_ERR_INVALID;
}
