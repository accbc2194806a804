/* The bytes of a file that may be compressed: with gzip, through zlib, or with zstd, xz, bzip2 or
 * lz4, through libarchive. Checksums are checked, and so is that nothing follows the last one. */
#ifndef COMMAND_READ_TEXT_UNPACK_H
#define COMMAND_READ_TEXT_UNPACK_H

#include <stdbool.h>
#include <stdio.h>

typedef struct unpacker unpacker;

unpacker *unpacker_new(FILE *file);
void unpacker_free(unpacker *source);

/* Fills the buffer, unless the file ends first. Returns NULL, or why the file cannot be read. */
const char *unpack(unpacker *source, char *buffer, size_t capacity, size_t *size);

bool is_packed(const unpacker *source);

/* From 0 to 1, or NAN for a pipe. */
double share_unpacked(const unpacker *source);

#endif
