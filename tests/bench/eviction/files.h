/* Traces in files. A file is 4-byte keys or, if its name ends in .txt, a key on each line, which a
 * space and a size may follow. Its first million keys are used. */
#ifndef KAPASITE_TESTS_BENCH_EVICTION_FILES_H
#define KAPASITE_TESTS_BENCH_EVICTION_FILES_H

#include "traces.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_KEYS = 1000000
};

/* Each key is its line's FNV-1a hash. */
static inline size_t read_lines(FILE *file, uint32_t *keys, uint32_t *sizes) {
    size_t length = 0;
    for (char line[4096]; length < MOST_KEYS && fgets(line, sizeof line, file) != NULL;) {
        uint32_t hash = 2166136261U;
        for (const char *at = line; *at != '\n' && *at != '\0'; at++) {
            hash = (hash ^ (unsigned char)*at) * 16777619U;
        }
        const char *space = strrchr(line, ' ');
        sizes[length] = space != NULL ? (uint32_t)strtoul(space, NULL, 10) : 0;
        keys[length] = hash;
        length += line[0] != '\n';
    }
    return length;
}

/* `sizes` receives those of the keys, or NULL if the file has none. */
static inline bool read_trace(const char *path, trace *requests, uint32_t **sizes) {
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        perror(path);
        return false;
    }
    uint32_t *keys = zeroed(MOST_KEYS, sizeof *keys), *of_request = zeroed(MOST_KEYS, sizeof *keys);
    const char *ending = strrchr(path, '.');
    const size_t length = ending != NULL && strcmp(ending, ".txt") == 0
                              ? read_lines(file, keys, of_request)
                              : fread(keys, sizeof *keys, MOST_KEYS, file);
    const bool is_read = fclose(file) == 0 && length != 0;
    if (is_read) {
        *requests = trace_from(keys, (uint32_t)length);
        *sizes = of_request[0] != 0 ? zeroed(requests->distinct, sizeof **sizes) : NULL;
        for (size_t i = 0; *sizes != NULL && i < length; i++) {
            (*sizes)[keys[i]] = of_request[i] != 0 ? of_request[i] : 1;
        }
    } else {
        (void)fprintf(stderr, "%s: holds no keys\n", path);
        free(keys);
    }
    free(of_request);
    return is_read;
}

static inline const char *name_of_file(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

#endif
