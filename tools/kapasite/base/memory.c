#include "base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

_Noreturn void out_of_memory(void) {
    fputs("kapasite: out of memory\n", stderr);
    _Exit(EXIT_FAILURE);
}

void *or_exit(void *block) {
    if (!block) {
        out_of_memory();
    }
    return block;
}

void *allocate(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size));
}

void *reserve(void *array, size_t *capacity, size_t needed, size_t size) {
    if (array && needed <= *capacity) {
        return array;
    }
    if (needed > SIZE_MAX / 2 / size) {
        out_of_memory();
    }
    *capacity = needed + needed / 2 + 1;
    return or_exit(realloc(array, *capacity * size));
}
