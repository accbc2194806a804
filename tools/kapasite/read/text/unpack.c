#include "read/text/unpack.h"

#include "base/memory.h"

#include <archive.h>
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    GZIP_WINDOW = 16 + MAX_WBITS, /* asks zlib for a gzip header and its CRC */
    LENGTH_BYTES = 4
};

#define DAMAGED "its compressed data is damaged or cut short"

struct unpacker {
    FILE *file;
    unsigned char block[128 << 10];
    size_t held; /* bytes of the block that have not been passed on */
    uint64_t passed_on;
    const char *failure;

    struct archive *archive; /* or NULL, for gzip */
    bool has_ended;
    z_stream gzip;
    bool is_in_member;

    /* OpenTelemetry's collector puts its length before each zstd frame. */
    bool has_lengths;
    size_t frame_left;
};

static size_t length_in(const unsigned char *bytes) {
    return (size_t)bytes[0] << 24 | (size_t)bytes[1] << 16 | (size_t)bytes[2] << 8 | bytes[3];
}

static size_t next_frame_part(unpacker *source) {
    unsigned char length[LENGTH_BYTES] = {0};
    size_t length_size = source->frame_left ? 0 : fread(length, 1, LENGTH_BYTES, source->file);
    source->frame_left += length_in(length);
    size_t size =
        source->frame_left < sizeof source->block ? source->frame_left : sizeof source->block;
    size = fread(source->block, 1, size, source->file);
    source->frame_left -= size;
    source->failure = length_size && !size ? DAMAGED : source->failure;
    return size;
}

static size_t next_block(unpacker *source) {
    size_t size = source->held;
    if (!size) {
        size = source->has_lengths ? next_frame_part(source)
                                   : fread(source->block, 1, sizeof source->block, source->file);
    }
    source->failure = ferror(source->file) ? strerror(errno) : source->failure;
    source->held = 0;
    source->passed_on += size;
    return size;
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **block) {
    unpacker *source = context;
    (void)archive;
    *block = source->block;
    return (la_ssize_t)next_block(source);
}

static void open_archive(unpacker *source) {
    struct archive *archive = source->archive = or_exit(archive_read_new());
    struct archive_entry *entry = NULL;
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    int status = archive_read_open(archive, source, NULL, feed_archive, NULL);
    status = status == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : status;
    source->has_ended = status != ARCHIVE_OK;
    if (source->has_ended && status != ARCHIVE_EOF && !source->failure) {
        source->failure = DAMAGED;
    }
}

unpacker *unpacker_new(FILE *file) {
    unpacker *source = allocate(1, sizeof *source);
    unsigned char *start = source->block;
    source->file = file;
    source->held = fread(start, 1, (size_t)2 * LENGTH_BYTES, file);
    if (start[0] == 0x1f && start[1] == 0x8b) {
        if (inflateInit2(&source->gzip, GZIP_WINDOW) != Z_OK) {
            out_of_memory();
        }
        return source;
    }
    source->has_lengths = memcmp(start + LENGTH_BYTES, "\x28\xb5\x2f\xfd", 4) == 0;
    if (source->has_lengths) {
        source->held = LENGTH_BYTES;
        source->frame_left = length_in(start) - source->held;
        memcpy(start, start + LENGTH_BYTES, source->held);
    }
    open_archive(source);
    return source;
}

void unpacker_free(unpacker *source) {
    if (source) {
        archive_read_free(source->archive);
        inflateEnd(&source->gzip);
        free(source);
    }
}

/* A gzip file may be several, one after another. */
static size_t unpack_gzip(unpacker *source, char *buffer, size_t capacity) {
    z_stream *gzip = &source->gzip;
    if (!gzip->avail_in) {
        gzip->next_in = source->block;
        gzip->avail_in = (uInt)next_block(source);
    }
    source->has_ended = !gzip->avail_in && !source->is_in_member;
    gzip->next_out = (Bytef *)buffer;
    gzip->avail_out = (uInt)capacity;
    int status = source->has_ended ? Z_STREAM_END : inflate(gzip, Z_NO_FLUSH);
    source->is_in_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END) {
        inflateReset(gzip);
    } else if (status != Z_OK) {
        source->failure = DAMAGED;
    }
    return capacity - gzip->avail_out;
}

static size_t unpack_archive(unpacker *source, char *buffer, size_t capacity) {
    la_ssize_t size = archive_read_data(source->archive, buffer, capacity);
    source->has_ended = size <= 0;
    /* libarchive stops in silence at a later frame whose start it does not know. */
    if (size < 0 ||
        (size == 0 && ((uint64_t)archive_filter_bytes(source->archive, -1) < source->passed_on ||
                       fgetc(source->file) != EOF))) {
        source->failure = DAMAGED;
    }
    return size > 0 ? (size_t)size : 0;
}

const char *unpack(unpacker *source, char *buffer, size_t capacity, size_t *size) {
    for (*size = 0; *size < capacity && !source->has_ended && !source->failure;) {
        *size += source->archive ? unpack_archive(source, buffer + *size, capacity - *size)
                                 : unpack_gzip(source, buffer + *size, capacity - *size);
    }
    return source->failure;
}

bool is_packed(const unpacker *source) {
    return !source->archive || archive_filter_count(source->archive) > 1;
}

double share_unpacked(const unpacker *source) {
    struct stat file;
    bool has_size = fstat(fileno(source->file), &file) == 0 && S_ISREG(file.st_mode);
    return has_size ? (double)source->passed_on / (double)file.st_size : (double)NAN;
}
