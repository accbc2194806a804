/* The caller's allocator, or malloc. */
#ifndef KAPASITE_CORE_ALLOCATOR_H
#define KAPASITE_CORE_ALLOCATOR_H

#include "core/structs.h"

#include <kapasite/hooks.h>

/* Checks a config's `allocator` field, which may be NULL. */
kapasite_fault kapasite_allocator_check(const kapasite_allocator *given);

kapasite_allocator kapasite_allocator_or_default(const kapasite_allocator *given);

/* `size` is not 0. */
static inline void *kapasite_allocate(const kapasite_allocator *allocator, size_t size) {
    return allocator->allocate(allocator->context, size);
}

/* `block` may be NULL, and may be the block that holds `allocator`. */
static inline void kapasite_release(const kapasite_allocator *allocator, void *block, size_t size) {
    if (block != NULL) {
        allocator->release(allocator->context, block, size);
    }
}

#endif
