#include "read/text/lines.h"

#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 128 << 10,
    LOOKAHEAD_BYTES = 4 << 20
};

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
    size_t size = 0;
    const char *damage =
        unpack(reader->source, reader->buffer + reader->filled, BLOCK_BYTES, &size);
    if (damage) {
        return FAIL(why, "%s: cannot be read: %s", reader->name, damage);
    }
    reader->filled += size;
    reader->exhausted = size < BLOCK_BYTES;
    return true;
}

static bool check_start(line_reader *reader, problem *why) {
    slice start = {reader->buffer, reader->filled};
    if (slice_skip(&start, "\xff\xfe") || slice_skip(&start, "\xfe\xff")) {
        return FAIL(why, "%s: is UTF-16; save it as UTF-8", reader->name);
    }
    if (start.size > 512 && memcmp(start.data + 257, "ustar", 5) == 0) {
        return FAIL(why, "%s: is a tar archive; unpack it, and give the file inside", reader->name);
    }
    if (slice_skip(&start, "PK\x03\x04")) {
        return FAIL(why, "%s: is a workbook or a zip file; save or unpack it as CSV", reader->name);
    }
    for (slice rest = start; slice_split(rest, "\r", &start, &rest) && rest.size;) {
        reader->has_lone_returns |= rest.data[0] != '\n' && rest.data[0] != '\r';
    }
    return true;
}

static bool begin(line_reader *reader, const char *name, FILE *file, problem *why) {
    *reader = (line_reader){.name = name, .file = file, .looking_ahead = true};
    if (!file) {
        return FAIL(why, "%s: %s", name, strerror(errno));
    }
    reader->source = unpacker_new(file);
    reader->buffer = reserve(NULL, &reader->capacity, BLOCK_BYTES, 1);
    return read_block(reader, why) && check_start(reader, why);
}

bool lines_open(line_reader *reader, const char *path, problem *why) {
    return strcmp(path, "-") == 0 ? begin(reader, "standard input", stdin, why)
                                  : begin(reader, path, fopen(path, "rb"), why);
}

bool lines_open_memory(line_reader *reader, const void *bytes, size_t size, problem *why) {
    FILE *copy = or_exit(fmemopen(NULL, size + 1, "w+"));
    fwrite(bytes, 1, size, copy);
    return begin(reader, "memory", fseek(copy, 0, SEEK_SET) == 0 ? copy : NULL, why);
}

void lines_close(line_reader *reader) {
    unpacker_free(reader->source);
    if (reader->file && reader->file != stdin) {
        fclose(reader->file);
    }
    free(reader->buffer);
}

bool check_input(const char *path, problem *why) {
    return strcmp(path, "-") == 0 || access(path, R_OK) == 0 ||
           FAIL(why, "%s: %s", path, strerror(errno));
}

/* Of a "\r\n", it is the second that ends the line. */
static const char *end_of_line(const line_reader *reader, const char *start, size_t size) {
    for (size_t i = 0; reader->has_lone_returns && i < size; i++) {
        if (start[i] == '\n' || (start[i] == '\r' && (i + 1 == size || start[i + 1] != '\n'))) {
            return start + i;
        }
    }
    return memchr(start, '\n', size);
}

/* Reads on until the buffer holds a whole line at the reader's position. */
static bool buffer_line(line_reader *reader, slice *line, problem *why) {
    for (size_t searched = 0;;) {
        const char *start = reader->buffer + reader->position.offset;
        size_t held = reader->filled - reader->position.offset;
        const char *end = end_of_line(reader, start + searched, held - searched);
        *line = (slice){start, end ? (size_t)(end - start) : held};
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

read_result lines_next(line_reader *reader, slice *line, problem *why) {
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
        slice_skip(line, "\xef\xbb\xbf");
        if (slice_trimmed(*line).size) {
            return READ_OK;
        }
    }
    return READ_END;
}

slice lines_peek(const line_reader *reader) {
    return slice_after((slice){reader->buffer, reader->filled}, reader->position.offset);
}

read_result lines_next_block(line_reader *reader, slice *block, problem *why) {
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
    slice line;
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

bool lines_verify(line_reader *reader, uint64_t most_bytes, problem *why) {
    lines_stream(reader);
    for (uint64_t read = 0;
         reader->source && is_packed(reader->source) && !reader->exhausted && read < most_bytes;
         read += BLOCK_BYTES) {
        reader->position.offset = reader->filled;
        if (!read_block(reader, why)) {
            return false;
        }
    }
    return true;
}

double lines_share_read(const line_reader *reader) {
    return share_unpacked(reader->source);
}

bool lines_blame(const line_reader *reader, problem *why) {
    why->status = STATUS_FAILED;
    return FAIL_AT(why, "%s:%llu", reader->name, (unsigned long long)reader->position.number);
}
