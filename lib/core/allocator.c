#include "core/allocator.h"

#include <stdlib.h>

static void *allocate_with_malloc(void *context, size_t size) {
    (void)context;
    return malloc(size);
}

static void release_with_free(void *context, void *block, size_t size) {
    (void)context;
    (void)size;
    free(block);
}

kapasite_fault kapasite_allocator_check(const kapasite_allocator *given) {
    if (given != NULL && (given->allocate == NULL || given->release == NULL)) {
        return kapasite_invalid("allocator: needs both allocate and release");
    }
    return KAPASITE_NO_FAULT;
}

kapasite_allocator kapasite_allocator_or_default(const kapasite_allocator *given) {
    return given != NULL ? *given
                         : (kapasite_allocator){allocate_with_malloc, release_with_free, NULL};
}
