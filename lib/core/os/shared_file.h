/* A file that processes map together, and in which each can tell whether another is still alive.
 *
 * A process that uses the file is a **member**, and has a number. It holds a read lock on byte 0 of
 * the file, and a write lock on the byte with its number. The kernel drops both when the process
 * dies, and anyone can ask about them. No process id is involved, so it works across PID
 * namespaces, where a robust mutex does not: two processes there can have the same id.
 *
 * The locks belong to a description of the file that is kept open only by a mapping of one page,
 * the **anchor**. A fork does not copy that mapping, and closing descriptors does not end it, so
 * the locks last exactly as long as the process can run.
 *
 * It needs Linux. KAPASITE_ERR_IO comes with errno set. Forks must be paused from opening the file
 * until it is joined or closed. */
#ifndef KAPASITE_CORE_OS_SHARED_FILE_H
#define KAPASITE_CORE_OS_SHARED_FILE_H

#include <kapasite/status.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    KAPASITE_BOOT_ID_SIZE = 40,
    KAPASITE_NO_ONE = 2, /* a number that no member ever has, below all that they do */
};

typedef struct kapasite_shared_file {
    int descriptor;
    int locker; /* holds the locks until there is an anchor */
    uint64_t device, inode, size;
    unsigned char *mapping;
    void *anchor;
    bool is_new;     /* this process has just created it */
    bool is_alone;   /* no one else has it open, or can until this process has joined */
    bool is_private; /* no other user may read or write it */
} kapasite_shared_file;

/* Opens the file at `path`, or one with no name if that is NULL. It waits while another process is
 * alone with it. KAPASITE_NOT_FOUND if there is none and `may_create` is false;
 * KAPASITE_ERR_CORRUPT for anything but a plain file; EACCES for another user's. If it succeeds,
 * the file must be closed. */
kapasite_status kapasite_shared_file_open(kapasite_shared_file *file, const char *path,
                                          bool may_create);

/* The start of the file, with zeros for what lies past its end. */
kapasite_status kapasite_shared_file_read_head(const kapasite_shared_file *file, void *head,
                                               size_t size);

/* Makes it `head` followed by zeros, with all its memory or disk space set aside. Whenever this is
 * stopped, the file is as it was or starts with `head`. */
kapasite_status kapasite_shared_file_reset(kapasite_shared_file *file, const void *head,
                                           size_t head_size, uint64_t size);

kapasite_status kapasite_shared_file_map(kapasite_shared_file *file);

/* Makes this process a member of a mapped file, with a number that `last_number` in it hands out.
 */
kapasite_status kapasite_shared_file_join(kapasite_shared_file *file, _Atomic uint32_t *last_number,
                                          uint32_t *number);

/* The same for the child of a member, just after the fork. */
kapasite_status kapasite_shared_file_rejoin(kapasite_shared_file *file,
                                            _Atomic uint32_t *last_number, uint32_t *number);

/* Of a member other than the caller. In doubt it says yes. */
bool kapasite_shared_file_has_member(const kapasite_shared_file *file, uint32_t number);

/* Neither disturbs errno. */
void kapasite_shared_file_close(kapasite_shared_file *file);
void kapasite_shared_file_remove(const char *path);

/* Differs after each restart of the machine. All zeros if it is not known. */
void kapasite_boot_id(char id[KAPASITE_BOOT_ID_SIZE]);

#endif
