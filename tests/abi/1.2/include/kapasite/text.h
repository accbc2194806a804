/** @file
 * Text that is passed by its size.
 */
#ifndef KAPASITE_TEXT_H
#define KAPASITE_TEXT_H

#include <stddef.h>

/** Any bytes, with no terminator. This layout is frozen. */
typedef struct kk_text {
    const char *data; /**< May be NULL if there are none. */
    size_t size;      /**< How many. */
} kk_text;

#endif
