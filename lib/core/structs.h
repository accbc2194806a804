/* Carries growable structs across the ABI, between callers and libraries of different ages. */
#ifndef KAPASITE_CORE_STRUCTS_H
#define KAPASITE_CORE_STRUCTS_H

#include <kapasite/status.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Far above any real struct, so that an uninitialised size is refused and not followed. */
enum {
    KAPASITE_MAX_STRUCT_SIZE = 65536
};

/* The verdict on an input: `create` returns its status, and the check function its text. */
typedef struct kapasite_fault {
    kapasite_status status;
    const char *text; /* "field: why", or NULL */
} kapasite_fault;

#define KAPASITE_NO_FAULT ((kapasite_fault){KAPASITE_OK, NULL})

static inline kapasite_fault kapasite_invalid(const char *text) {
    return (kapasite_fault){KAPASITE_ERR_INVALID, text};
}

static inline kapasite_fault kapasite_unsupported(const char *text) {
    return (kapasite_fault){KAPASITE_ERR_UNSUPPORTED, text};
}

static inline kapasite_fault kapasite_past_limit(const char *text) {
    return (kapasite_fault){KAPASITE_ERR_LIMIT, text};
}

/* A struct's size in the release where `last_field` ended it. */
#define KAPASITE_SIZE_THROUGH(type, last_field)                                                    \
    (offsetof(type, last_field) + sizeof(__typeof__(((type *)0)->last_field)))

static inline bool kapasite_is_zero(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (((const unsigned char *)bytes)[i] != 0) {
            return false;
        }
    }
    return true;
}

/* Copies `given_size` bytes into a zeroed local. False if they go on past it and are not zero. */
bool kapasite_copy_known(void *local, size_t local_size, const void *given, size_t given_size);

/* Copies a caller's struct, which starts with `struct_size` and `flags`, into a zeroed local.
 * `first_size` is the struct's size in the release that introduced it. */
kapasite_fault kapasite_struct_in(void *local, size_t local_size, const void *given,
                                  size_t first_size, uint32_t known_flags);

/* A caller's array, whose elements may be larger than ours. */
typedef struct kapasite_array {
    unsigned char *first;
    size_t count, stride;
} kapasite_array;

static inline bool kapasite_array_ok(kapasite_array array, size_t least_size, size_t alignment) {
    return (array.first != NULL || array.count == 0) && array.stride >= least_size &&
           array.stride <= KAPASITE_MAX_STRUCT_SIZE && array.stride % alignment == 0;
}

static inline void *kapasite_array_at(kapasite_array array, size_t i) {
    return array.first + i * array.stride;
}

/* Whether an output has room for its 8-byte header. Ask before changing anything. */
static inline bool kapasite_output_ok(const void *out, size_t out_size) {
    return out != NULL && out_size >= 8 && out_size <= KAPASITE_MAX_STRUCT_SIZE;
}

/* Writes exactly `out_size` bytes: what fits of `local`, then zeros, with `filled_size` first. */
void kapasite_struct_out(void *out, size_t out_size, const void *local, size_t local_size);

#endif
