/* The operating system's clocks, random bytes and pages.  */
#ifndef KAPASITE_CORE_OS_SYSTEM_H
#define KAPASITE_CORE_OS_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Never goes back, and goes on while the machine is suspended. */
int64_t kapasite_os_uptime_ms(void);

/* Since 1970 UTC. It jumps when the date is set. */
int64_t kapasite_os_wall_ms(void);

/* How far this process's uptime is ahead of the machine's, as it can be in a container. */
int64_t kapasite_os_uptime_shift_ms(void);

/* Far cheaper than the uptime. While two readings are equal, less than this has passed between
 * them, suspended time included. */
int64_t kapasite_os_coarse_mark(void);
enum {
    KAPASITE_MARK_SPAN_MS = 1000
};

/* Fills up to 256 bytes, a multiple of 4, with unpredictable ones. */
bool kapasite_os_entropy(void *bytes, size_t size);

uint32_t kapasite_os_processors(void);

size_t kapasite_os_page_size(void);

/* Whole pages, which take no real memory until they are written; or NULL. */
void *kapasite_os_map(size_t size);
void kapasite_os_unmap(void *pages, size_t size);

/* Gives the pages' real memory back. They stay readable and writable, with any content. */
void kapasite_os_purge(void *pages, size_t size);

/* Says that these bytes are about to be written. Faulting their pages in at once is faster than
 * one at a time. */
void kapasite_os_prefault(void *bytes, size_t size);

#endif
