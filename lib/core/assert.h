/* Invariants, checked in builds with KAPASITE_ASSERTIONS and absent from all others. A caller's
 * mistake is never asserted: it gets a status. */
#ifndef KAPASITE_CORE_ASSERT_H
#define KAPASITE_CORE_ASSERT_H

#ifdef KAPASITE_ASSERTIONS

#include <stdio.h>
#include <stdlib.h>

__attribute__((cold, noreturn)) static inline void
kapasite_assertion_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

#define KAPASITE_ASSERT(condition)                                                                 \
    ((condition) ? (void)0 : kapasite_assertion_failed(__FILE__, __LINE__, #condition))

#else

/* The condition is still compiled, so that it cannot rot, but never run. */
#define KAPASITE_ASSERT(condition) ((void)(0 && (condition)))

#endif

#endif
