/* Everything that the library asks of the operating system. */
#ifndef KAPASITE_CORE_OS_H
#define KAPASITE_CORE_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int64_t kapasite_os_monotonic_ms(void);

/* Fills up to 256 bytes, a multiple of 4, with unpredictable ones. */
bool kapasite_os_entropy(void *bytes, size_t size);

#endif
