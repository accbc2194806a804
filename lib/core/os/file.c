#ifndef _WIN32
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64
#endif

#include "core/os/file.h"

#include "core/arithmetic.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static kapasite_status io_error(int cause) {
    errno = cause;
    return KAPASITE_ERR_IO;
}

static kapasite_status set_target(kapasite_draft *draft, const char *target) {
    const size_t length = strlen(target);
    if (length == 0 || length >= sizeof draft->target) {
        return io_error(length == 0 ? ENOENT : ENAMETOOLONG);
    }
    memcpy(draft->target, target, length + 1);
    return KAPASITE_OK;
}

/* A precision of 0 prints nothing for the number 0. */
static kapasite_status name_draft(kapasite_draft *draft, unsigned number) {
    const int length = snprintf(draft->path, sizeof draft->path, "%s" KAPASITE_DRAFT_SUFFIX "%.0u",
                                draft->target, number);
    return length < (int)sizeof draft->path ? KAPASITE_OK : io_error(ENAMETOOLONG);
}

#ifdef _WIN32

#include <windows.h>

enum {
    RETRY_MS = 10,
    RENAME_TRIES = 100
};

typedef struct wide_path {
    wchar_t text[KAPASITE_PATH_CAPACITY];
} wide_path;

static kapasite_status last_windows_error(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        return io_error(ENOENT);
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
        return io_error(EACCES);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return io_error(ENOSPC);
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
        return io_error(ENAMETOOLONG);
    case ERROR_INVALID_NAME:
    case ERROR_NO_UNICODE_TRANSLATION:
        return io_error(EINVAL);
    default:
        return io_error(EIO);
    }
}

static HANDLE handle_of(kapasite_file file) {
    return (HANDLE)file.handle;
}

static bool widen(const char *path, wide_path *wide) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide->text,
                               KAPASITE_PATH_CAPACITY) != 0;
}

/* Others may read or rename the file meanwhile; `sharing` can allow more. */
static bool open_shared(kapasite_file *file, const char *path, DWORD access, DWORD sharing,
                        DWORD creation) {
    wide_path wide;
    if (!widen(path, &wide)) {
        return false;
    }
    file->handle =
        (intptr_t)CreateFileW(wide.text, access, FILE_SHARE_READ | FILE_SHARE_DELETE | sharing,
                              NULL, creation, FILE_ATTRIBUTE_NORMAL, NULL);
    return handle_of(*file) != INVALID_HANDLE_VALUE;
}

kapasite_status kapasite_file_open(kapasite_file *file, const char *path) {
    if (open_shared(file, path, GENERIC_READ, FILE_SHARE_WRITE, OPEN_EXISTING)) {
        return KAPASITE_OK;
    }
    const kapasite_status status = last_windows_error();
    return errno == ENOENT ? KAPASITE_NOT_FOUND : status;
}

kapasite_status kapasite_file_read(kapasite_file file, void *buffer, size_t capacity,
                                   size_t *size) {
    DWORD got = 0;
    const DWORD wanted = (DWORD)kapasite_min(capacity, KAPASITE_MAX_TRANSFER);
    const bool done = ReadFile(handle_of(file), buffer, wanted, &got, NULL);
    *size = got;
    return done || GetLastError() == ERROR_BROKEN_PIPE ? KAPASITE_OK : last_windows_error();
}

void kapasite_file_close(kapasite_file file) {
    CloseHandle(handle_of(file));
}

/* An open draft shuts other writers out. */
kapasite_status kapasite_draft_begin(kapasite_draft *draft, const char *target) {
    kapasite_status status = set_target(draft, target);
    if (status == KAPASITE_OK) {
        status = name_draft(draft, 0);
    }
    while (status == KAPASITE_OK &&
           !open_shared(&draft->file, draft->path, GENERIC_WRITE, 0, CREATE_ALWAYS)) {
        if (GetLastError() != ERROR_SHARING_VIOLATION) {
            return last_windows_error();
        }
        Sleep(RETRY_MS);
    }
    return status;
}

kapasite_status kapasite_draft_write(kapasite_draft *draft, const void *bytes, size_t size) {
    DWORD written = 0;
    for (size_t done = 0; done < size; done += written) {
        const DWORD part = (DWORD)kapasite_min(size - done, KAPASITE_MAX_TRANSFER);
        if (!WriteFile(handle_of(draft->file), (const char *)bytes + done, part, &written, NULL)) {
            return last_windows_error();
        }
    }
    return KAPASITE_OK;
}

/* Windows will not replace an open file, and virus scanners open every new one for a moment. */
static bool rename_patiently(const kapasite_draft *draft) {
    wide_path from, to;
    if (!widen(draft->path, &from) || !widen(draft->target, &to)) {
        return false;
    }
    const DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
    for (int tries = 1; !MoveFileExW(from.text, to.text, flags); tries++) {
        if (tries == RENAME_TRIES) {
            return false;
        }
        Sleep(RETRY_MS);
    }
    return true;
}

kapasite_status kapasite_draft_publish(kapasite_draft *draft) {
    if (FlushFileBuffers(handle_of(draft->file)) && rename_patiently(draft)) {
        kapasite_file_close(draft->file);
        return KAPASITE_OK;
    }
    const kapasite_status status = last_windows_error();
    kapasite_draft_discard(draft);
    return status;
}

void kapasite_draft_discard(kapasite_draft *draft) {
    wide_path wide;
    if (widen(draft->path, &wide)) {
        DeleteFileW(wide.text);
    }
    kapasite_file_close(draft->file);
}

#else

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OWNER_ONLY = 0600,
    MOST_LINKS = 40,
    MOST_DRAFT_NAMES = 1000,
};

static int descriptor_of(kapasite_file file) {
    return (int)file.handle;
}

static bool was_interrupted(long result) {
    return result < 0 && errno == EINTR;
}

static bool open_file(kapasite_file *file, const char *path, int flags) {
    do {
        file->handle = open(path, flags | O_CLOEXEC | O_NOCTTY, OWNER_ONLY);
    } while (was_interrupted(file->handle));
    return file->handle >= 0;
}

kapasite_status kapasite_file_open(kapasite_file *file, const char *path) {
    if (open_file(file, path, O_RDONLY)) {
        return KAPASITE_OK;
    }
    return errno == ENOENT ? KAPASITE_NOT_FOUND : KAPASITE_ERR_IO;
}

kapasite_status kapasite_file_read(kapasite_file file, void *buffer, size_t capacity,
                                   size_t *size) {
    const size_t wanted = (size_t)kapasite_min(capacity, KAPASITE_MAX_TRANSFER);
    ssize_t got = 0;
    do {
        got = read(descriptor_of(file), buffer, wanted);
    } while (was_interrupted(got));
    *size = got < 0 ? 0 : (size_t)got;
    return got < 0 ? KAPASITE_ERR_IO : KAPASITE_OK;
}

void kapasite_file_close(kapasite_file file) {
    const int cause = errno;
    close(descriptor_of(file));
    errno = cause;
}

/* A child that kept the descriptor would keep the lock, even after its parent had been killed. */
static void close_draft_in_child(void *context, kapasite_fork_step step) {
    kapasite_draft *draft = context;
    if (step == KAPASITE_IN_CHILD) {
        kapasite_file_close(draft->file);
        kapasite_forks_unwatch(&draft->watcher);
    }
}

static bool open_draft(kapasite_draft *draft, int flags) {
    kapasite_forks_pause();
    const bool is_open = open_file(&draft->file, draft->path, O_WRONLY | flags);
    if (is_open) {
        draft->watcher = (kapasite_fork_watcher){.notify = close_draft_in_child, .context = draft};
        kapasite_forks_watch(&draft->watcher);
    }
    kapasite_forks_resume();
    return is_open;
}

static void end_turn(kapasite_draft *draft) {
    kapasite_forks_pause();
    kapasite_forks_unwatch(&draft->watcher);
    kapasite_file_close(draft->file);
    kapasite_forks_resume();
}

/* Whoever holds the lock of the file that has the draft's name may rename or remove it.
 * KAPASITE_AGAIN if this file has lost that name by the time that its lock is free. */
static kapasite_status await_turn(const kapasite_draft *draft) {
    const int descriptor = descriptor_of(draft->file);
    int result = 0;
    do {
        result = flock(descriptor, LOCK_EX);
    } while (was_interrupted(result));
    struct stat held, named;
    if (result != 0 || fstat(descriptor, &held) != 0) {
        return KAPASITE_ERR_IO;
    }
    if (lstat(draft->path, &named) != 0) {
        return errno == ENOENT ? KAPASITE_AGAIN : KAPASITE_ERR_IO;
    }
    return held.st_dev == named.st_dev && held.st_ino == named.st_ino ? KAPASITE_OK
                                                                      : KAPASITE_AGAIN;
}

/* Waits for another's draft to end, or removes it if its writer has died. It is never reused,
 * since someone else may have it open. KAPASITE_AGAIN once it is out of the way;
 * KAPASITE_NOT_APPLIED if what has the name is no draft of this user's. */
static kapasite_status outlast_other_draft(kapasite_draft *draft) {
    if (!open_draft(draft, O_NOFOLLOW | O_NONBLOCK)) {
        return errno == ENOENT ? KAPASITE_AGAIN : KAPASITE_NOT_APPLIED;
    }
    struct stat other;
    const bool is_ours = fstat(descriptor_of(draft->file), &other) == 0 && S_ISREG(other.st_mode) &&
                         other.st_uid == geteuid();
    kapasite_status status = is_ours ? await_turn(draft) : KAPASITE_NOT_APPLIED;
    if (status == KAPASITE_OK) {
        status = unlink(draft->path) == 0 ? KAPASITE_AGAIN : KAPASITE_ERR_IO;
    }
    end_turn(draft);
    return status;
}

static kapasite_status try_to_begin(kapasite_draft *draft) {
    if (!open_draft(draft, O_CREAT | O_EXCL)) {
        return errno == EEXIST ? outlast_other_draft(draft) : KAPASITE_ERR_IO;
    }
    const kapasite_status status = await_turn(draft);
    if (status != KAPASITE_OK) {
        end_turn(draft);
    }
    return status;
}

/* The last link need not lead to anything yet. */
static kapasite_status follow_links(kapasite_draft *draft) {
    for (int followed = 0; followed < MOST_LINKS; followed++) {
        const ssize_t length = readlink(draft->target, draft->path, sizeof draft->path);
        if (length <= 0) {
            return KAPASITE_OK;
        }
        const char *slash = strrchr(draft->target, '/');
        const size_t kept =
            slash != NULL && draft->path[0] != '/' ? (size_t)(slash + 1 - draft->target) : 0;
        if (kept + (size_t)length >= sizeof draft->target) {
            return io_error(ENAMETOOLONG);
        }
        memcpy(draft->target + kept, draft->path, (size_t)length);
        draft->target[kept + (size_t)length] = '\0';
    }
    return io_error(ELOOP);
}

kapasite_status kapasite_draft_begin(kapasite_draft *draft, const char *target) {
    /* A rename would do away with a pipe, or with /dev/null. And the system may refuse to follow a
     * link that another user has left in a shared folder. */
    struct stat present;
    if (stat(target, &present) != 0) {
        if (errno != ENOENT) {
            return KAPASITE_ERR_IO;
        }
    } else if (!S_ISREG(present.st_mode)) {
        return io_error(S_ISDIR(present.st_mode) ? EISDIR : EINVAL);
    }
    if (set_target(draft, target) != KAPASITE_OK || follow_links(draft) != KAPASITE_OK) {
        return KAPASITE_ERR_IO;
    }
    for (unsigned number = 0; number < MOST_DRAFT_NAMES;) {
        kapasite_status status = name_draft(draft, number);
        if (status == KAPASITE_OK) {
            status = try_to_begin(draft);
        }
        if (status != KAPASITE_AGAIN && status != KAPASITE_NOT_APPLIED) {
            return status;
        }
        number += status == KAPASITE_NOT_APPLIED;
    }
    return io_error(EEXIST);
}

kapasite_status kapasite_draft_write(kapasite_draft *draft, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const size_t part = (size_t)kapasite_min(size - done, KAPASITE_MAX_TRANSFER);
        const ssize_t written = write(descriptor_of(draft->file), (const char *)bytes + done, part);
        if (written > 0) {
            done += (size_t)written;
        } else if (!was_interrupted(written)) {
            return io_error(written == 0 ? ENOSPC : errno);
        }
    }
    return KAPASITE_OK;
}

/* On macOS, fsync leaves the data in the drive's own cache. Not every file system can do more. */
static bool sync_file(kapasite_file file) {
#ifdef F_FULLFSYNC
    if (fcntl(descriptor_of(file), F_FULLFSYNC) == 0) {
        return true;
    }
#endif
    int result = 0;
    do {
        result = fsync(descriptor_of(file));
    } while (was_interrupted(result));
    return result == 0;
}

/* Spoils the path. */
static const char *folder_of(char *path) {
    char *slash = strrchr(path, '/');
    if (slash == NULL) {
        return ".";
    }
    slash[1] = '\0';
    return path;
}

/* Makes the rename last, where a folder can be opened and synced at all. Spoils the path. */
static kapasite_status sync_folder_of(char *path) {
    kapasite_file folder;
    if (!open_file(&folder, folder_of(path), O_RDONLY | O_DIRECTORY)) {
        return errno == EACCES ? KAPASITE_OK : KAPASITE_ERR_IO;
    }
    const bool synced = sync_file(folder) || errno == EINVAL;
    kapasite_file_close(folder);
    return synced ? KAPASITE_OK : KAPASITE_ERR_IO;
}

/* A mode means something only with its owner and group. Where those cannot be kept, the file stays
 * its writer's alone. So it does in a folder where anyone could have left the old one. */
static void inherit_permissions(kapasite_draft *draft) {
    const int descriptor = descriptor_of(draft->file);
    char folder_path[KAPASITE_PATH_CAPACITY];
    struct stat old, folder;
    if (stat(draft->target, &old) != 0 ||
        stat(folder_of(memcpy(folder_path, draft->target, sizeof folder_path)), &folder) != 0 ||
        (old.st_uid != geteuid() && (folder.st_mode & S_IWOTH))) {
        return;
    }
    if (fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
        fchown(descriptor, (uid_t)-1, old.st_gid) == 0) {
        fchmod(descriptor, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    }
}

kapasite_status kapasite_draft_publish(kapasite_draft *draft) {
    inherit_permissions(draft);
    if (!sync_file(draft->file) || rename(draft->path, draft->target) != 0) {
        kapasite_draft_discard(draft);
        return KAPASITE_ERR_IO;
    }
    end_turn(draft);
    return sync_folder_of(draft->path);
}

void kapasite_draft_discard(kapasite_draft *draft) {
    const int cause = errno;
    unlink(draft->path);
    errno = cause;
    end_turn(draft);
}

#endif
