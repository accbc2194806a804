#include "core/structs.h"

#include <string.h>

/* Copies what both sides have room for, zeroes the rest of `to`, and returns the bytes copied. */
static size_t copy_padded(void *to, size_t to_size, const void *from, size_t from_size) {
    const size_t shared = to_size < from_size ? to_size : from_size;
    memcpy(to, from, shared);
    memset((unsigned char *)to + shared, 0, to_size - shared);
    return shared;
}

bool kapasite_copy_known(void *local, size_t local_size, const void *given, size_t given_size) {
    const size_t known = copy_padded(local, local_size, given, given_size);
    return kapasite_is_zero((const unsigned char *)given + known, given_size - known);
}

kapasite_fault kapasite_struct_in(void *local, size_t local_size, const void *given,
                                  size_t first_size, uint32_t known_flags) {
    if (given == NULL) {
        return kapasite_invalid("struct: the pointer is NULL");
    }
    uint32_t size = 0;
    memcpy(&size, given, sizeof size);
    if (size < first_size || size > KAPASITE_MAX_STRUCT_SIZE) {
        return kapasite_invalid("struct_size: must be set to the sizeof of the struct");
    }
    if (!kapasite_copy_known(local, local_size, given, size)) {
        return kapasite_unsupported("struct_size: a field is set that needs a newer library");
    }
    uint32_t flags = 0;
    memcpy(&flags, (const unsigned char *)given + sizeof size, sizeof flags);
    if ((flags & ~known_flags) != 0) {
        return kapasite_unsupported("flags: a flag is unknown, or needs a newer library");
    }
    return KAPASITE_NO_FAULT;
}

void kapasite_struct_out(void *out, size_t out_size, const void *local, size_t local_size) {
    const uint32_t filled_size = (uint32_t)copy_padded(out, out_size, local, local_size);
    memcpy(out, &filled_size, sizeof filled_size);
}
