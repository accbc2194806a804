/* Hints to gcc and clang. None changes what the code means. */
#ifndef KAPASITE_CORE_COMPILER_H
#define KAPASITE_CORE_COMPILER_H

#define KAPASITE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define KAPASITE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define KAPASITE_ALWAYS_INLINE inline __attribute__((always_inline))
#ifndef KAPASITE_INLINE_CALLEES
#define KAPASITE_INLINE_CALLEES __attribute__((flatten))
#endif
#define KAPASITE_NOINLINE __attribute__((noinline))
#define KAPASITE_COLD __attribute__((cold, noinline))
/* gcc drops a call to a function that does nothing else, so such a one must be always inline. */
#define KAPASITE_PREFETCH(address) __builtin_prefetch(address)
#ifdef __x86_64__ /* where the builtin would need a flag, though every processor takes this */
#define KAPASITE_PREFETCH_TO_WRITE(address) __asm__ volatile("prefetchw (%0)" : : "r"(address))
#else
#define KAPASITE_PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#endif

/* Makes the compiler read memory again, where it would hold earlier readings in registers. */
#define KAPASITE_READ_AGAIN() __asm__ volatile("" ::: "memory")

/* In a loop that waits for another processor. */
#if defined(__x86_64__) || defined(__i386__)
#define KAPASITE_RELAX() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define KAPASITE_RELAX() __asm__ volatile("isb")
#else
#define KAPASITE_RELAX() ((void)0)
#endif

/* For memory that is known to be writable, or is never written. It says so without a warning. */
static inline void *kapasite_without_const(const void *pointer) {
    const union {
        const void *read_only;
        void *writable;
    } both = {pointer};
    return both.writable;
}

#endif
