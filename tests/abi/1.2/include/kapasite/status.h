/** @file
 * What a call reports.
 */
#ifndef KAPASITE_STATUS_H
#define KAPASITE_STATUS_H

#include <kapasite/export.h>

/** A call's outcome. Failures are negative. The numbers are pinned; later releases may add more. */
typedef enum kapasite_status {
    KAPASITE_OK = 0,             /**< The call did what was asked. */
    KAPASITE_DONE = 1,           /**< An iterator has no more rows. */
    KAPASITE_AGAIN = 2,          /**< A budget or a wait ran out first. */
    KAPASITE_NOT_FOUND = 3,      /**< No live entry has the key. */
    KAPASITE_NOT_APPLIED = 4,    /**< A condition did not hold. */
    KAPASITE_ERR_INVALID = -1,   /**< A bad argument; for a struct, its check function says why. */
    KAPASITE_ERR_NO_MEMORY = -2, /**< The allocator returned NULL. */
    KAPASITE_ERR_UNSUPPORTED = -3, /**< A flag, constant or field needs a newer library. */
    KAPASITE_ERR_LIMIT = -4,       /**< Past a documented or configured limit. */
    KAPASITE_ERR_REENTRY = -5,     /**< Inside a callback, or waiting for itself. */
    KAPASITE_ERR_IO = -6,          /**< Reading or writing failed; `errno` says why. */
    KAPASITE_ERR_CORRUPT = -7,     /**< Not the kind of file wanted, or a damaged one. */
    KAPASITE_ERR_CLOCK = -8,       /**< The wall clock is behind a snapshot's time. */
    KAPASITE_STATUS_FORCE_32_BITS = 0x7fffffff /**< Never returned; fixes the type's width. */
} kapasite_status;

/** A short English phrase for any status, known or not. The text is static. Cannot fail; O(1). */
KAPASITE_API const char *kapasite_status_text(kapasite_status status);

#endif
