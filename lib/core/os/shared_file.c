#ifdef __linux__
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#endif

#include "core/os/shared_file.h"

#include <string.h>

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux has had these since 3.15, but older C libraries do not name them. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#define F_OFD_SETLKW 38
#endif
#ifndef MFD_CLOEXEC
#define MFD_CLOEXEC 1u
#endif

enum {
    IN_USE_BYTE = 0,
    OPEN_FLAGS = O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
    MOST_OPEN_TRIES = 100,
};

static kapasite_status failure_of(int cause) {
    errno = cause;
    return KAPASITE_ERR_IO;
}

static bool lock_byte(int descriptor, int command, short type, uint32_t byte) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    int result = 0;
    do {
        result = fcntl(descriptor, command, &range);
    } while (result != 0 && errno == EINTR);
    return result == 0;
}

static bool is_this_file(const kapasite_shared_file *file, const struct stat *facts) {
    return facts->st_dev == file->device && facts->st_ino == file->inode;
}

static bool leads_to_file(const kapasite_shared_file *file, int descriptor) {
    struct stat facts;
    return fstat(descriptor, &facts) == 0 && is_this_file(file, &facts);
}

/* Another description of the same file, or -1. */
static int reopen(const kapasite_shared_file *file, const char *path) {
    char own_path[40];
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", file->descriptor);
    const int descriptor = open(path != NULL ? path : own_path, OPEN_FLAGS);
    if (descriptor >= 0 && !leads_to_file(file, descriptor)) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

/* Where the file cannot be opened again, for want of /proc or of the right to, a classic lock
 * stands in. It too ends with the process and is not inherited, but closing any descriptor of the
 * file would end it early. */
static bool lock_as_member(const kapasite_shared_file *file, bool waits, short type,
                           uint32_t byte) {
    if (file->locker < 0) {
        return lock_byte(file->descriptor, waits ? F_SETLKW : F_SETLK, type, byte);
    }
    return lock_byte(file->locker, waits ? F_OFD_SETLKW : F_OFD_SETLK, type, byte);
}

static int open_or_create(const char *path, bool may_create, bool *is_new) {
    if (path == NULL) {
        return (int)syscall(SYS_memfd_create, "kapasite", MFD_CLOEXEC);
    }
    const int descriptor = open(path, OPEN_FLAGS);
    if (descriptor >= 0 || errno != ENOENT || !may_create) {
        return descriptor;
    }
    const int created = open(path, OPEN_FLAGS | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (created >= 0) {
        *is_new = true;
        fchmod(created, S_IRUSR | S_IWUSR); /* whatever the umask */
    }
    return created;
}

/* KAPASITE_AGAIN if another process created or removed the file meanwhile. */
static kapasite_status try_to_open(kapasite_shared_file *file, const char *path, bool may_create) {
    file->descriptor = open_or_create(path, may_create, &file->is_new);
    if (file->descriptor < 0) {
        if (errno == ENOENT && !may_create) {
            return KAPASITE_NOT_FOUND;
        }
        return errno == EEXIST ? KAPASITE_AGAIN : KAPASITE_ERR_IO;
    }
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0) {
        return KAPASITE_ERR_IO;
    }
    if (!S_ISREG(facts.st_mode)) {
        return KAPASITE_ERR_CORRUPT;
    }
    if (path != NULL && facts.st_uid != geteuid()) {
        return failure_of(EACCES);
    }
    file->device = facts.st_dev;
    file->inode = facts.st_ino;
    file->is_private = path == NULL || (facts.st_mode & (S_IRWXG | S_IRWXO)) == 0;
    file->locker = reopen(file, path);
    if (file->locker < 0 && path != NULL) {
        return KAPASITE_AGAIN;
    }
    file->is_alone = lock_as_member(file, false, F_WRLCK, IN_USE_BYTE);
    if ((!file->is_alone && !lock_as_member(file, true, F_RDLCK, IN_USE_BYTE)) ||
        fstat(file->descriptor, &facts) != 0) {
        return KAPASITE_ERR_IO;
    }
    file->size = (uint64_t)facts.st_size;
    return path != NULL && facts.st_nlink == 0 ? KAPASITE_AGAIN : KAPASITE_OK;
}

kapasite_status kapasite_shared_file_open(kapasite_shared_file *file, const char *path,
                                          bool may_create) {
    kapasite_status status = KAPASITE_AGAIN;
    for (int tries = 0; tries < MOST_OPEN_TRIES && status == KAPASITE_AGAIN; tries++) {
        *file = (kapasite_shared_file){.descriptor = -1, .locker = -1};
        status = try_to_open(file, path, may_create);
        if (status != KAPASITE_OK) {
            kapasite_shared_file_close(file);
        }
    }
    return status == KAPASITE_AGAIN ? KAPASITE_ERR_IO : status;
}

kapasite_status kapasite_shared_file_read_head(const kapasite_shared_file *file, void *head,
                                               size_t size) {
    memset(head, 0, size);
    return pread(file->descriptor, head, size, 0) >= 0 ? KAPASITE_OK : KAPASITE_ERR_IO;
}

/* So that a size which cannot fit does not first use up what there is. A file with no name, or on a
 * tmpfs with no limit, has the machine's memory. */
static bool could_hold(const kapasite_shared_file *file, uint64_t size) {
    struct statvfs space;
    if (fstatvfs(file->descriptor, &space) == 0 && space.f_blocks != 0) {
        return size <= (uint64_t)space.f_bfree * space.f_frsize;
    }
    return size / (uint64_t)sysconf(_SC_PAGESIZE) <= (uint64_t)sysconf(_SC_PHYS_PAGES);
}

kapasite_status kapasite_shared_file_reset(kapasite_shared_file *file, const void *head,
                                           size_t head_size, uint64_t size) {
    const ssize_t written = pwrite(file->descriptor, head, head_size, 0);
    if (written != (ssize_t)head_size) {
        return failure_of(written < 0 ? errno : ENOSPC);
    }
    if (ftruncate(file->descriptor, (off_t)head_size) != 0) {
        return KAPASITE_ERR_IO;
    }
    if (!could_hold(file, size)) {
        return failure_of(ENOSPC);
    }
    /* In steps, since a signal undoes the whole of one. */
    const uint64_t step = 16 << 20;
    for (uint64_t done = 0; done < size;) {
        const uint64_t part = size - done < step ? size - done : step;
        const int cause = posix_fallocate(file->descriptor, (off_t)done, (off_t)part);
        if (cause != 0 && cause != EINTR) {
            return failure_of(cause);
        }
        done += cause == 0 ? part : 0;
    }
    file->size = size;
    return KAPASITE_OK;
}

kapasite_status kapasite_shared_file_map(kapasite_shared_file *file) {
    if (file->size > PTRDIFF_MAX) {
        return failure_of(ENOMEM);
    }
    void *mapping =
        mmap(NULL, (size_t)file->size, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor, 0);
    if (mapping == MAP_FAILED) {
        return KAPASITE_ERR_IO;
    }
    file->mapping = mapping;
    return KAPASITE_OK;
}

static kapasite_status drop_anchor(kapasite_shared_file *file) {
    if (file->locker < 0) {
        return KAPASITE_OK;
    }
    void *anchor = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file->locker, 0);
    if (anchor == MAP_FAILED) {
        return KAPASITE_ERR_IO;
    }
    file->anchor = anchor;
    if (madvise(anchor, 1, MADV_DONTFORK) != 0) {
        return KAPASITE_ERR_IO;
    }
    close(file->locker);
    file->locker = -1;
    return KAPASITE_OK;
}

kapasite_status kapasite_shared_file_join(kapasite_shared_file *file, _Atomic uint32_t *last_number,
                                          uint32_t *number) {
    for (;;) {
        *number = atomic_fetch_add(last_number, 1) + 1;
        if (*number <= KAPASITE_NO_ONE) {
            continue;
        }
        if (lock_as_member(file, false, F_WRLCK, *number)) {
            break;
        }
        if (errno != EAGAIN && errno != EACCES) { /* else the numbers have come round to its own */
            return KAPASITE_ERR_IO;
        }
    }
    file->is_alone = false;
    return lock_as_member(file, true, F_RDLCK, IN_USE_BYTE) ? drop_anchor(file) : KAPASITE_ERR_IO;
}

kapasite_status kapasite_shared_file_rejoin(kapasite_shared_file *file,
                                            _Atomic uint32_t *last_number, uint32_t *number) {
    file->anchor = NULL;
    if (!leads_to_file(file, file->descriptor)) {
        return failure_of(EBADF);
    }
    file->locker = reopen(file, NULL);
    return lock_as_member(file, true, F_RDLCK, IN_USE_BYTE)
               ? kapasite_shared_file_join(file, last_number, number)
               : KAPASITE_ERR_IO;
}

/* The program may have closed the descriptor, and its number may now be another file's. */
bool kapasite_shared_file_has_member(const kapasite_shared_file *file, uint32_t number) {
    const int cause = errno;
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    const bool is_gone = fcntl(file->descriptor, F_OFD_GETLK, &range) == 0 &&
                         range.l_type == F_UNLCK && leads_to_file(file, file->descriptor);
    errno = cause;
    return !is_gone;
}

void kapasite_shared_file_close(kapasite_shared_file *file) {
    const int cause = errno;
    if (file->mapping != NULL) {
        munmap(file->mapping, (size_t)file->size);
    }
    if (file->descriptor >= 0 && (file->mapping == NULL || leads_to_file(file, file->descriptor))) {
        close(file->descriptor);
    }
    if (file->locker >= 0) {
        close(file->locker);
    }
    if (file->anchor != NULL) {
        munmap(file->anchor, 1);
    }
    errno = cause;
}

void kapasite_shared_file_remove(const char *path) {
    const int cause = errno;
    unlink(path);
    errno = cause;
}

void kapasite_boot_id(char id[KAPASITE_BOOT_ID_SIZE]) {
    const int descriptor = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    memset(id, 0, KAPASITE_BOOT_ID_SIZE);
    if (descriptor >= 0) {
        const ssize_t ignored = read(descriptor, id, KAPASITE_BOOT_ID_SIZE);
        (void)ignored;
        close(descriptor);
    }
}

#else

/* No file opens, so nothing else here is ever called. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

kapasite_status kapasite_shared_file_open(kapasite_shared_file *file, const char *path,
                                          bool may_create) {
    return KAPASITE_ERR_UNSUPPORTED;
}

kapasite_status kapasite_shared_file_read_head(const kapasite_shared_file *file, void *head,
                                               size_t size) {
    return KAPASITE_ERR_UNSUPPORTED;
}

kapasite_status kapasite_shared_file_reset(kapasite_shared_file *file, const void *head,
                                           size_t head_size, uint64_t size) {
    return KAPASITE_ERR_UNSUPPORTED;
}

kapasite_status kapasite_shared_file_map(kapasite_shared_file *file) {
    return KAPASITE_ERR_UNSUPPORTED;
}

kapasite_status kapasite_shared_file_join(kapasite_shared_file *file, _Atomic uint32_t *last_number,
                                          uint32_t *number) {
    return KAPASITE_ERR_UNSUPPORTED;
}

kapasite_status kapasite_shared_file_rejoin(kapasite_shared_file *file,
                                            _Atomic uint32_t *last_number, uint32_t *number) {
    return KAPASITE_ERR_UNSUPPORTED;
}

bool kapasite_shared_file_has_member(const kapasite_shared_file *file, uint32_t number) {
    return true;
}

void kapasite_shared_file_close(kapasite_shared_file *file) {
}

void kapasite_shared_file_remove(const char *path) {
}

void kapasite_boot_id(char id[KAPASITE_BOOT_ID_SIZE]) {
    memset(id, 0, KAPASITE_BOOT_ID_SIZE);
}

#pragma GCC diagnostic pop

#endif
