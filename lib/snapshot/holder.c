#include "snapshot/holder.h"

#include "core/os/file.h"
#include "core/os/system.h"

#include <errno.h>

enum {
    RESTORE_BATCH = 32, /* entries whose waits for memory overlap */
    MOST_CLOCK_SKEW_MS = 60000,
};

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

/* Every deadline counts from the moment that the restore began, so a slow one lengthens no life. */
typedef struct restoration {
    const kb_holder *holder;
    int64_t start;   /* on the holder's clock */
    int64_t elapsed; /* from the start of the save until then */
    kb_restore_counts counts;
} restoration;

static kapasite_fault check_restore_options(const kb_restore_options *options) {
    if (options->elapsed != 0 && !(options->flags & KB_RESTORE_ELAPSED)) {
        return kapasite_invalid("elapsed: needs the flag KB_RESTORE_ELAPSED");
    }
    if (options->elapsed < 0) {
        return kapasite_invalid("elapsed: must not be negative");
    }
    if (options->counts != NULL ? !kapasite_output_ok(options->counts, options->counts_size)
                                : options->counts_size != 0) {
        return kapasite_invalid("counts_size: must be the size of counts, or 0 without them");
    }
    return KAPASITE_NO_FAULT;
}

static kapasite_fault read_restore_options(kb_restore_options *options,
                                           const kb_restore_options *given) {
    *options = (kb_restore_options){0};
    if (given == NULL) {
        return KAPASITE_NO_FAULT;
    }
    const kapasite_fault fault = kapasite_struct_in(
        options, sizeof *options, given, KAPASITE_SIZE_THROUGH(kb_restore_options, counts_size),
        KB_RESTORE_ELAPSED);
    return fault.text != NULL ? fault : check_restore_options(options);
}

const char *kb_restore_options_check(const kb_restore_options *options) {
    kb_restore_options copy;
    return read_restore_options(&copy, options).text;
}

/* Both clocks drop the fraction of a millisecond, at different moments; one more covers that. */
static int64_t wall_time_between(int64_t saved_at_ms, int64_t now_ms) {
    if (saved_at_ms > now_ms) {
        return 0;
    }
    return (int64_t)kapasite_min((uint64_t)now_ms - (uint64_t)saved_at_ms, KB_LAST_TICK) + 1;
}

/* No later than the start for an entry whose time had run out by then. */
static int64_t restored_deadline(const restoration *run, int64_t time_left) {
    if (time_left == KB_TTL_FOREVER) {
        return KB_TTL_FOREVER;
    }
    if (time_left <= run->elapsed) {
        return run->start;
    }
    const int64_t deadline = kb_time_after(run->start, time_left - run->elapsed);
    return deadline < KB_LAST_TICK ? deadline : KB_LAST_TICK;
}

static kapasite_status restore_entry(restoration *run, const kb_saved *entry, kb_key key,
                                     int64_t now) {
    const kb_put_options options = {
        .struct_size = sizeof options,
        .flags = KB_PUT_IF_ABSENT | KB_PUT_DEADLINE | (entry->has_charge ? KB_PUT_CHARGE : 0),
        .deadline = restored_deadline(run, entry->time_left),
        .charge = entry->charge,
    };
    if (options.deadline <= now) {
        run->counts.expired++;
        return KAPASITE_OK;
    }
    const kb_holder *holder = run->holder;
    const kapasite_status status = holder->put(holder->handle, key, entry->value, &options);
    if (status == KAPASITE_OK) {
        run->counts.restored++;
        return KAPASITE_OK;
    }
    run->counts.left_out++;
    return status == KAPASITE_NOT_APPLIED || status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}

static kapasite_status restore_batch(restoration *run, const kb_saved *entries, size_t count) {
    const kb_holder *holder = run->holder;
    kb_key keys[RESTORE_BATCH];
    for (size_t i = 0; i < count; i++) {
        keys[i] = holder->expect(holder->handle, entries[i].key);
    }
    const int64_t now = holder->now(holder->handle);
    kapasite_status status = KAPASITE_OK;
    for (size_t i = 0; i < count && status == KAPASITE_OK; i++) {
        status = restore_entry(run, &entries[i], keys[i], now);
    }
    return status;
}

/* The wall clock is read last, so that a pause between the two can only shorten lives. */
static kapasite_status restore_entries(restoration *run, kb_snapshot_reader *reader,
                                       bool goes_by_wall) {
    const int64_t wall_ms = kapasite_os_wall_ms();
    kb_saved entries[RESTORE_BATCH];
    size_t count = kb_reader_take(reader, entries, RESTORE_BATCH);
    if (goes_by_wall && reader->info.saved_at_ms > wall_ms + MOST_CLOCK_SKEW_MS) {
        return KAPASITE_ERR_CLOCK;
    }
    if (goes_by_wall) {
        run->elapsed = wall_time_between(reader->info.saved_at_ms, wall_ms);
    }
    for (; count > 0; count = kb_reader_take(reader, entries, RESTORE_BATCH)) {
        const kapasite_status status = restore_batch(run, entries, count);
        if (status != KAPASITE_OK) {
            return status;
        }
    }
    return reader->status == KAPASITE_DONE ? KAPASITE_OK : reader->status;
}

kapasite_status kb_restore(const kb_holder *holder, kb_snapshot_source source,
                           const kb_restore_options *given) {
    kb_restore_options options;
    kapasite_status status = read_restore_options(&options, given).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    restoration run = {
        .holder = holder,
        .start = holder->now(holder->handle),
        .elapsed = options.elapsed,
    };
    kb_snapshot_reader reader;
    status = kb_reader_open(&reader, source, holder->allocator);
    if (status == KAPASITE_OK) {
        const bool goes_by_wall =
            holder->has_default_clock && !(options.flags & KB_RESTORE_ELAPSED);
        status = restore_entries(&run, &reader, goes_by_wall);
        kb_reader_close(&reader);
    }
    if (options.counts != NULL) {
        kapasite_struct_out(options.counts, options.counts_size, &run.counts, sizeof run.counts);
    }
    return status;
}
