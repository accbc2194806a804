/* Each step returns whether it went well, and otherwise leaves the reason in the reader. */
#include "snapshot/reader.h"

#include "core/allocator.h"

#include <errno.h>

kapasite_status kb_reader_open(kb_snapshot_reader *reader, kb_snapshot_source source,
                               kapasite_allocator allocator) {
    *reader = (kb_snapshot_reader){
        .read = source.read,
        .context = source.context,
        .allocator = allocator,
    };
    if (source.read != NULL) {
        return KAPASITE_OK;
    }
    return source.path != NULL ? kapasite_file_open(&reader->file, source.path)
                               : KAPASITE_ERR_INVALID;
}

void kb_reader_close(kb_snapshot_reader *reader) {
    const int cause = errno;
    if (reader->read == NULL) {
        kapasite_file_close(reader->file);
    }
    kapasite_release(&reader->allocator, reader->buffer, reader->capacity);
    errno = cause;
}

static bool reject_as(kb_snapshot_reader *reader, kapasite_status status, const char *problem) {
    reader->status = status;
    reader->info.problem = problem;
    reader->info.problem_offset = reader->block_offset;
    return false;
}

static bool reject(kb_snapshot_reader *reader, const char *problem) {
    return reject_as(reader, KAPASITE_ERR_CORRUPT, problem);
}

/* Returns how many bytes came: fewer than `size` at the end of the input, or on a failure. */
static size_t pull(kb_snapshot_reader *reader, unsigned char *to, size_t size) {
    size_t done = 0;
    for (size_t got = 1; done < size && got > 0; done += got) {
        got = 0;
        const kapasite_status status =
            reader->read != NULL ? reader->read(reader->context, to + done, size - done, &got)
                                 : kapasite_file_read(reader->file, to + done, size - done, &got);
        /* A callback's KAPASITE_DONE must not pass for the reader's own. */
        if (status != KAPASITE_OK || got > size - done) {
            reader->status = status < 0 ? status : KAPASITE_ERR_INVALID;
            break;
        }
    }
    reader->info.bytes_read += done;
    return done;
}

static bool pull_all(kb_snapshot_reader *reader, unsigned char *to, size_t size) {
    return pull(reader, to, size) == size ||
           (reader->status == KAPASITE_OK && reject(reader, "the snapshot is cut short"));
}

/* Whether a part is followed by its checksum. */
static bool is_sealed(kb_snapshot_reader *reader, const unsigned char *part, size_t size,
                      const char *problem) {
    reader->checksum = kb_checksum(part, size, reader->checksum);
    return kb_load_little_endian(part + size) == reader->checksum || reject(reader, problem);
}

static bool read_magic(kb_snapshot_reader *reader, unsigned char *magic) {
    const size_t size = pull(reader, magic, KB_MAGIC_SIZE);
    if (reader->status != KAPASITE_OK) {
        return false;
    }
    if (memcmp(magic, KB_SNAPSHOT_MAGIC, size) != 0) {
        return reject(reader, "this is not a snapshot");
    }
    return size == KB_MAGIC_SIZE ||
           reject(reader, size == 0 ? "the snapshot is empty" : "the snapshot is cut short");
}

static bool read_header(kb_snapshot_reader *reader) {
    unsigned char header[KB_HEADER_SIZE + KB_NUMBER_SIZE];
    if (!read_magic(reader, header) ||
        !pull_all(reader, header + KB_MAGIC_SIZE, sizeof header - KB_MAGIC_SIZE) ||
        !is_sealed(reader, header, KB_HEADER_SIZE, "the header is damaged")) {
        return false;
    }
    const uint64_t version_and_flags = kb_load_little_endian(header + KB_MAGIC_SIZE);
    reader->info.version = (uint32_t)version_and_flags;
    if (reader->info.version == 0) {
        return reject(reader, "the header names version 0, which never existed");
    }
    if (reader->info.version > KB_SNAPSHOT_VERSION) {
        return reject_as(reader, KAPASITE_ERR_UNSUPPORTED,
                         "the snapshot's version needs a newer library");
    }
    reader->info.flags = (uint32_t)(version_and_flags >> 32) & KB_SNAPSHOT_DEFAULT_CLOCK;
    reader->info.saved_at_ms =
        (int64_t)kb_load_little_endian(header + KB_HEADER_SIZE - KB_NUMBER_SIZE);
    return true;
}

static bool read_sealed_number(kb_snapshot_reader *reader, uint64_t *number, const char *problem) {
    unsigned char part[2 * KB_NUMBER_SIZE];
    if (!pull_all(reader, part, sizeof part) || !is_sealed(reader, part, KB_NUMBER_SIZE, problem)) {
        return false;
    }
    *number = kb_load_little_endian(part);
    return true;
}

/* For a buffer that is full. It no more than doubles, so it follows what has really been read. */
static bool enlarge_buffer(kb_snapshot_reader *reader, size_t wanted) {
    const size_t capacity = (size_t)kapasite_max(
        KB_SNAPSHOT_BUFFER_SIZE, kapasite_min(wanted, 2 * (uint64_t)reader->capacity));
    unsigned char *buffer = kapasite_allocate(&reader->allocator, capacity);
    if (buffer == NULL) {
        reader->status = KAPASITE_ERR_NO_MEMORY;
        return false;
    }
    if (reader->buffer != NULL) {
        memcpy(buffer, reader->buffer, reader->capacity);
        kapasite_release(&reader->allocator, reader->buffer, reader->capacity);
    }
    reader->buffer = buffer;
    reader->capacity = capacity;
    return true;
}

static bool fill_buffer(kb_snapshot_reader *reader, size_t size) {
    for (size_t done = 0, part = 0; done < size; done += part) {
        if (done == reader->capacity && !enlarge_buffer(reader, size)) {
            return false;
        }
        part = (size_t)kapasite_min(size, reader->capacity) - done;
        if (!pull_all(reader, reader->buffer + done, part)) {
            return false;
        }
    }
    return true;
}

static bool read_entries(kb_snapshot_reader *reader, size_t size) {
    if (!fill_buffer(reader, size + KB_NUMBER_SIZE) ||
        !is_sealed(reader, reader->buffer, size, "a block of entries is damaged")) {
        return false;
    }
    reader->rest = (kb_bytes){reader->buffer, size};
    return true;
}

static bool has_no_tail(kb_snapshot_reader *reader) {
    unsigned char extra = 0;
    reader->block_offset = reader->info.bytes_read;
    return pull(reader, &extra, 1) == 0 ? reader->status == KAPASITE_OK
                                        : reject(reader, "the file goes on after the end mark");
}

static bool read_end_mark(kb_snapshot_reader *reader) {
    uint64_t count = 0;
    if (!read_sealed_number(reader, &count, "the end mark is damaged")) {
        return false;
    }
    if (count != reader->info.entries) {
        return reject(reader, "the end mark counts other entries than the snapshot holds");
    }
    /* What follows in a caller's stream is the caller's. */
    return reader->read != NULL || has_no_tail(reader);
}

static void read_block(kb_snapshot_reader *reader) {
    uint64_t size = 0;
    reader->block_offset = reader->info.bytes_read;
    if (!read_sealed_number(reader, &size, "a block's size is damaged")) {
        return;
    }
    if (size > KB_MAX_BLOCK_SIZE) {
        reject(reader, "a block is larger than the format allows");
    } else if (size > 0) {
        read_entries(reader, (size_t)size);
    } else if (read_end_mark(reader)) {
        reader->status = KAPASITE_DONE;
    }
}

size_t kb_reader_take(kb_snapshot_reader *reader, kb_saved *entries, size_t most) {
    if (reader->status == KAPASITE_OK && reader->rest.size == 0 &&
        (reader->info.version != 0 || read_header(reader))) {
        read_block(reader);
    }
    if (reader->status != KAPASITE_OK) {
        return 0;
    }
    kb_bytes rest = reader->rest;
    size_t count = 0;
    for (; count < most && rest.size > 0; count++) {
        if (!kb_take_entry(&rest, &entries[count])) {
            reject(reader, "a block holds an entry that the format does not allow");
            break;
        }
    }
    reader->rest = rest;
    reader->info.entries += count;
    return count;
}

static kapasite_status create_reader(kb_snapshot_source source, const kapasite_allocator *given,
                                     kb_snapshot_reader **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_snapshot_reader opened;
    kapasite_status status = kapasite_allocator_check(given).status;
    if (status == KAPASITE_OK) {
        status = kb_reader_open(&opened, source, kapasite_allocator_or_default(given));
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    *out = kapasite_allocate(&opened.allocator, sizeof opened);
    if (*out == NULL) {
        kb_reader_close(&opened);
        return KAPASITE_ERR_NO_MEMORY;
    }
    **out = opened;
    return KAPASITE_OK;
}

kapasite_status kb_snapshot_reader_open(const char *path, const kapasite_allocator *allocator,
                                        kb_snapshot_reader **out) {
    return create_reader((kb_snapshot_source){.path = path}, allocator, out);
}

kapasite_status kb_snapshot_reader_create(kb_snapshot_read_fn read, void *context,
                                          const kapasite_allocator *allocator,
                                          kb_snapshot_reader **out) {
    return create_reader((kb_snapshot_source){.read = read, .context = context}, allocator, out);
}

void kb_snapshot_reader_destroy(kb_snapshot_reader *reader) {
    if (reader != NULL) {
        kb_snapshot_reader closing = *reader;
        kapasite_release(&closing.allocator, reader, sizeof closing);
        kb_reader_close(&closing);
    }
}

kapasite_status kb_snapshot_reader_next(kb_snapshot_reader *reader, kb_snapshot_entry *out,
                                        size_t out_size) {
    if (reader == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    if (reader->is_in_call) {
        return KAPASITE_ERR_REENTRY;
    }
    kb_saved saved;
    reader->is_in_call = true;
    const size_t count = kb_reader_take(reader, &saved, 1);
    reader->is_in_call = false;
    if (count == 0) {
        return reader->status;
    }
    const kb_snapshot_entry entry = {
        .flags = saved.has_charge ? KB_SNAPSHOT_OWN_CHARGE : 0,
        .key = saved.key.data,
        .key_size = saved.key.size,
        .value = saved.value.data,
        .value_size = saved.value.size,
        .time_left = saved.time_left,
        .charge = saved.has_charge ? saved.charge : saved.key.size + saved.value.size,
    };
    kapasite_struct_out(out, out_size, &entry, sizeof entry);
    return KAPASITE_OK;
}

kapasite_status kb_snapshot_reader_info(const kb_snapshot_reader *reader, kb_snapshot_info *out,
                                        size_t out_size) {
    if (reader == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, &reader->info, sizeof reader->info);
    return KAPASITE_OK;
}
