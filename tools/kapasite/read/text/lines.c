#include "read/text/lines.h"

#include "base/memory.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 128 << 10,
    LOOKAHEAD_BYTES = 4 << 20
};

static void prepare(line_reader *reader, const char *name) {
    *reader = (line_reader){.name = name, .descriptor = -1, .looking_ahead = true};
    reader->buffer = reserve(NULL, &reader->capacity, BLOCK_BYTES, 1);
    reader->archive = or_exit(archive_read_new());
    archive_read_support_filter_gzip(reader->archive);
    archive_read_support_filter_zstd(reader->archive);
    archive_read_support_filter_xz(reader->archive);
    archive_read_support_filter_bzip2(reader->archive);
    archive_read_support_filter_lz4(reader->archive);
    archive_read_support_format_raw(reader->archive);
    archive_read_support_format_empty(reader->archive);
}

static bool cannot_read(const line_reader *reader, problem *why) {
    const char *cause = archive_error_string(reader->archive);
    return FAIL(why, "%s: cannot be read: %s", reader->name,
                cause ? cause : "the compressed data is damaged or cut short");
}

static void drop_read_bytes(line_reader *reader) {
    reader->filled -= reader->position.offset;
    memmove(reader->buffer, reader->buffer + reader->position.offset, reader->filled);
    reader->position.offset = 0;
}

static bool read_block(line_reader *reader, problem *why) {
    if (!reader->looking_ahead) {
        drop_read_bytes(reader);
    }
    reader->buffer = reserve(reader->buffer, &reader->capacity, reader->filled + BLOCK_BYTES, 1);
    la_ssize_t size =
        archive_read_data(reader->archive, reader->buffer + reader->filled, BLOCK_BYTES);
    if (size < 0) {
        return cannot_read(reader, why);
    }
    reader->filled += (size_t)size;
    /* libarchive passes over a last member that is cut inside its header. */
    if (size == 0 && archive_filter_count(reader->archive) > 1 && lines_share_read(reader) < 1) {
        return FAIL(why, "%s: cannot be read: its end is damaged or cut short", reader->name);
    }
    reader->exhausted = size == 0;
    return true;
}

static bool check_start(line_reader *reader, problem *why) {
    span start = {reader->buffer, reader->filled};
    if (span_skip(&start, "\xff\xfe") || span_skip(&start, "\xfe\xff")) {
        return FAIL(why, "%s: is UTF-16; save it as UTF-8", reader->name);
    }
    if (span_skip(&start, "PK\x03\x04")) {
        return FAIL(why, "%s: is a workbook or a zip file; save or unpack it as CSV", reader->name);
    }
    bool only_returns =
        !memchr(start.data, '\n', start.size) && memchr(start.data, '\r', start.size);
    reader->terminator = only_returns ? '\r' : '\n';
    return true;
}

static bool begin(line_reader *reader, int opened, problem *why) {
    struct archive_entry *entry = NULL;
    int status = opened == ARCHIVE_OK ? archive_read_next_header(reader->archive, &entry) : opened;
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
        return cannot_read(reader, why);
    }
    reader->exhausted = status == ARCHIVE_EOF;
    return (reader->exhausted || read_block(reader, why)) && check_start(reader, why);
}

/* Given a name, libarchive would drain a pipe on closing, and an endless one for ever. */
bool lines_open(line_reader *reader, const char *path, problem *why) {
    bool is_stdin = strcmp(path, "-") == 0;
    prepare(reader, is_stdin ? "standard input" : path);
    reader->descriptor = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    struct stat file = {0};
    if (reader->descriptor < 0 || fstat(reader->descriptor, &file) != 0 || S_ISDIR(file.st_mode)) {
        return FAIL(why, "%s: %s", reader->name, strerror(S_ISDIR(file.st_mode) ? EISDIR : errno));
    }
    reader->file_size = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
    return begin(reader, archive_read_open_fd(reader->archive, reader->descriptor, BLOCK_BYTES),
                 why);
}

bool lines_open_memory(line_reader *reader, const void *bytes, size_t size, problem *why) {
    prepare(reader, "memory");
    return begin(reader, archive_read_open_memory(reader->archive, bytes, size), why);
}

void lines_close(line_reader *reader) {
    archive_read_free(reader->archive);
    if (reader->descriptor >= 0) {
        close(reader->descriptor);
    }
    free(reader->buffer);
}

/* Reads on until the buffer holds a whole line at the reader's position. */
static bool buffer_line(line_reader *reader, span *line, problem *why) {
    for (size_t searched = 0;;) {
        const char *start = reader->buffer + reader->position.offset;
        size_t held = reader->filled - reader->position.offset;
        const char *end = memchr(start + searched, reader->terminator, held - searched);
        *line = (span){start, end ? (size_t)(end - start) : held};
        if (line->size > MOST_LINE_BYTES) {
            reader->position.number++;
            problem_set(why, STATUS_FAILED, "the line is longer than the limit of %d MiB",
                        MOST_LINE_BYTES >> 20);
            return lines_blame(reader, why);
        }
        if (end || reader->exhausted) {
            reader->unterminated = !end;
            return true;
        }
        searched = held;
        if (!read_block(reader, why)) {
            return false;
        }
    }
}

static bool lookahead_is_spent(const line_reader *reader) {
    return reader->looking_ahead &&
           (reader->position.number >= reader->lines_passed + LOOKAHEAD_LINES ||
            reader->position.offset > LOOKAHEAD_BYTES);
}

read_result lines_next(line_reader *reader, span *line, problem *why) {
    while (!lookahead_is_spent(reader)) {
        if (!buffer_line(reader, line, why)) {
            return READ_FAILED;
        }
        if (reader->unterminated && line->size == 0) {
            break;
        }
        reader->position.offset += line->size + !reader->unterminated;
        reader->position.number++;
        while (line->size && line->data[line->size - 1] == '\r') {
            line->size--;
        }
        /* On any line, since files get joined. */
        span_skip(line, "\xef\xbb\xbf");
        if (span_trimmed(*line).size) {
            return READ_OK;
        }
    }
    return READ_END;
}

span lines_peek(const line_reader *reader) {
    return span_after((span){reader->buffer, reader->filled}, reader->position.offset);
}

read_result lines_next_block(line_reader *reader, span *block, problem *why) {
    lines_stream(reader);
    if (lines_peek(reader).size == 0 && !reader->exhausted && !read_block(reader, why)) {
        return READ_FAILED;
    }
    *block = lines_peek(reader);
    reader->position.offset = reader->filled;
    return block->size ? READ_OK : READ_END;
}

void lines_seek(line_reader *reader, line_position position) {
    reader->position = position;
}

bool lines_look_further(line_reader *reader, uint64_t *passed) {
    span line;
    problem met_again_later;
    read_result result = READ_OK;
    while ((result = lines_next(reader, &line, &met_again_later)) == READ_OK) {
        ++*passed;
    }
    bool has_more = result == READ_END && lookahead_is_spent(reader);
    drop_read_bytes(reader);
    reader->lines_passed = reader->position.number;
    return has_more;
}

void lines_stream(line_reader *reader) {
    reader->looking_ahead = false;
}

double lines_share_read(const line_reader *reader) {
    double consumed = (double)archive_filter_bytes(reader->archive, -1);
    return reader->file_size ? consumed / (double)reader->file_size : (double)NAN;
}

bool lines_blame(const line_reader *reader, problem *why) {
    why->status = STATUS_FAILED;
    return FAIL_AT(why, "%s:%llu", reader->name, (unsigned long long)reader->position.number);
}
