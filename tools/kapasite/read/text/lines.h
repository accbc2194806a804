/* The lines of a file or of standard input, plain or compressed, as a stream.
 *
 * A reader starts by looking ahead: it yields only the file's first lines, and can go back to any
 * of them, so that formats and headers can be recognised even in a pipe. lines_stream() ends that.
 */
#ifndef COMMAND_READ_TEXT_LINES_H
#define COMMAND_READ_TEXT_LINES_H

#include "base/problem.h"
#include "read/text/unpack.h"

enum {
    MOST_LINE_BYTES = 64 << 20,
    LOOKAHEAD_LINES = 1000
};

typedef enum read_result {
    READ_OK,
    READ_END,
    READ_FAILED
} read_result;

typedef struct line_position {
    size_t offset;
    uint64_t number; /* of the line before it */
} line_position;

typedef struct line_reader {
    const char *name; /* as messages call the file */
    FILE *file;
    unpacker *source;
    char *buffer;
    size_t capacity, filled;
    line_position position;
    uint64_t lines_passed; /* before those that it looks ahead at */
    bool has_lone_returns; /* which then end lines too, as on old Macs */
    bool looking_ahead, exhausted;
    bool unterminated; /* the latest line ended with the file */
} line_reader;

/* A path of "-" is standard input. The reader must be closed whether or not these succeed. */
bool lines_open(line_reader *reader, const char *path, problem *why);
bool lines_open_memory(line_reader *reader, const void *bytes, size_t size, problem *why);
void lines_close(line_reader *reader);

/* Whether the file is there to be read. A command with several inputs asks this of each, before it
 * spends time on the first. */
bool check_input(const char *path, problem *why);

/* The next line that is not blank, without its ending. It lasts until the next call. */
read_result lines_next(line_reader *reader, slice *line, problem *why);

/* For a format that is not made of lines: the bytes that are buffered and not yet read, which at
 * first are up to 128 KiB; and the same with the reader moving past them, until the file ends. */
slice lines_peek(const line_reader *reader);
read_result lines_next_block(line_reader *reader, slice *block, problem *why);

/* Goes back to an earlier `reader->position`; only while looking ahead. */
void lines_seek(line_reader *reader, line_position position);
void lines_stream(line_reader *reader);

/* Gives up the lines that it looks ahead at, adding their number to `passed`, to look at the next.
 * False at the file's end. */
bool lines_look_further(line_reader *reader, uint64_t *passed);

/* A compressed file's checksum is at its end, so a reader that stops early calls this before it
 * trusts what it has read. It passes over up to `most_bytes`, and is false if it meets damage. */
bool lines_verify(line_reader *reader, uint64_t most_bytes, problem *why);

/* From 0 to 1, or NAN for a pipe. */
double lines_share_read(const line_reader *reader);

/* Puts the file and its latest line before the message, and returns false. */
bool lines_blame(const line_reader *reader, problem *why);

#endif
