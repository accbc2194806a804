/* Hints to gcc and clang. None changes what the code means. */
#ifndef KAPASITE_CORE_COMPILER_H
#define KAPASITE_CORE_COMPILER_H

#define KAPASITE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define KAPASITE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define KAPASITE_ALWAYS_INLINE inline __attribute__((always_inline))
#define KAPASITE_INLINE_CALLEES __attribute__((flatten))
#define KAPASITE_NOINLINE __attribute__((noinline))
#define KAPASITE_COLD __attribute__((cold, noinline))
#define KAPASITE_PREFETCH(address) __builtin_prefetch(address)

/* For memory that is known to be writable, or is never written. It says so without a warning. */
static inline void *kapasite_without_const(const void *pointer) {
    const union {
        const void *read_only;
        void *writable;
    } both = {pointer};
    return both.writable;
}

#endif
