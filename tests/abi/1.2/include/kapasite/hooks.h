/** @file
 * The hooks that both handles take: random numbers and memory.
 */
#ifndef KAPASITE_HOOKS_H
#define KAPASITE_HOOKS_H

#include <stddef.h>
#include <stdint.h>

/** Returns 64 uniform bits.
 *
 * An index below n is `floor(x * n / 2^64)` from one draw x, so the high bits matter most: shift a
 * 32-bit generator left by 32. A poor generator gives poor samples, never a hang or a bad access.
 */
typedef uint64_t (*kapasite_rng_fn)(void *context);

/** Where a handle takes its memory from. This layout is frozen. */
typedef struct kapasite_allocator {
    /** Returns `size` bytes, aligned as malloc's result is, or NULL. `size` is never 0. */
    void *(*allocate)(void *context, size_t size);
    /** Takes back a block, never NULL, with the size that it was allocated with. */
    void (*release)(void *context, void *block, size_t size);
    /** Passed to both functions. */
    void *context;
} kapasite_allocator;

#endif
