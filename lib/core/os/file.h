/* The operating system's files: one to read, and one that takes another's place all at once.
 *
 * Paths are UTF-8 on Windows. KAPASITE_ERR_IO comes with errno set, and nothing that ends a file
 * disturbs errno unless it fails itself. */
#ifndef KAPASITE_CORE_OS_FILE_H
#define KAPASITE_CORE_OS_FILE_H

#include "core/os/threads.h"

#include <kapasite/status.h>

#include <stddef.h>
#include <stdint.h>

#define KAPASITE_DRAFT_SUFFIX ".saving"

enum {
    KAPASITE_PATH_CAPACITY = 4096,
    KAPASITE_MAX_TRANSFER = 1 << 30, /* the most bytes that one system call is asked to move */
};

typedef struct kapasite_file {
    intptr_t handle;
} kapasite_file;

/* For reading. KAPASITE_NOT_FOUND if there is no such file. */
kapasite_status kapasite_file_open(kapasite_file *file, const char *path);

/* Sets `size` to 0 at the file's end. */
kapasite_status kapasite_file_read(kapasite_file file, void *buffer, size_t capacity, size_t *size);

void kapasite_file_close(kapasite_file file);

/* A file's next contents, written beside it under a fixed name. So a killed writer leaves at most
 * one draft, which the next clears away; and writers of one path take turns. If that name is taken
 * by a link or by another user's file, a number is added to it. */
typedef struct kapasite_draft {
    kapasite_file file;
    kapasite_fork_watcher watcher;
    char target[KAPASITE_PATH_CAPACITY]; /* with any symbolic links at its end followed */
    char path[KAPASITE_PATH_CAPACITY];
} kapasite_draft;

/* Waits for its turn. If it succeeds, the draft must be published or discarded. */
kapasite_status kapasite_draft_begin(kapasite_draft *draft, const char *target);

kapasite_status kapasite_draft_write(kapasite_draft *draft, const void *bytes, size_t size);

/* Syncs the draft and renames it to its target, whose mode and owner it takes, or else discards it.
 */
kapasite_status kapasite_draft_publish(kapasite_draft *draft);

void kapasite_draft_discard(kapasite_draft *draft);

#endif
