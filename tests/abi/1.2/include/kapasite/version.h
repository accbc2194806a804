/** @file
 * The version that a program was compiled against, and the one that it runs with.
 */
#ifndef KAPASITE_VERSION_H
#define KAPASITE_VERSION_H

#include <kapasite/export.h>

#define KAPASITE_VERSION_MAJOR 1 /**< The SONAME's number. */
#define KAPASITE_VERSION_MINOR 2 /**< Grows when the interface does. */
#define KAPASITE_VERSION_PATCH 0 /**< Grows with fixes. */

/** The running library's version, such as "1.2.0". The text is static. Cannot fail; O(1). */
KAPASITE_API const char *kapasite_version(void);

#endif
