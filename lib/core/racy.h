/* Memory that one thread writes under a lock while others read it with none, as in a seqlock. A
 * reader may see any mixture of old and new bytes, and checks a version before it trusts them.
 *
 * Every such access, on both sides, is an atomic one from this file. C has no atomic memcpy, so
 * runs of bytes are copied by memcpy between the fences, which gives the machine code that one
 * would. ThreadSanitizer knows neither that nor fences. For it, the bytes are copied one atomic at
 * a time, and each access carries the order that the fences give, so it still reports any access
 * that bypasses this file. */
#ifndef KAPASITE_CORE_RACY_H
#define KAPASITE_CORE_RACY_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__SANITIZE_THREAD__)
#define KAPASITE_CHECKS_RACES 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define KAPASITE_CHECKS_RACES 1
#endif
#endif
#ifndef KAPASITE_CHECKS_RACES
#define KAPASITE_CHECKS_RACES 0
#endif

#if KAPASITE_CHECKS_RACES
#define KAPASITE_RACY_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define KAPASITE_RACY_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define KAPASITE_FENCE(order) atomic_signal_fence(order)
#else
#define KAPASITE_RACY_LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define KAPASITE_RACY_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define KAPASITE_FENCE(order) atomic_thread_fence(order)
#endif

/* 32-bit x86 would align these to 4, where they could be torn. */
typedef int64_t kapasite_whole_int64 __attribute__((aligned(8)));

/* The stores before this are made before the stores after it, as a process that takes over from a
 * killed one sees them. The processor completes every store that it has begun, so only the compiler
 * needs telling. */
#define KAPASITE_IN_ORDER() atomic_signal_fence(memory_order_seq_cst)

typedef uintptr_t kapasite_racy_word __attribute__((may_alias));

/* The bytes at the start of a run that can be copied as words, which the sanitizer does faster. */
static inline size_t kapasite_whole_words(const void *shared, size_t size) {
    return (uintptr_t)shared % sizeof(uintptr_t) == 0 ? size - size % sizeof(uintptr_t) : 0;
}

static inline void kapasite_load_atomically(void *to, const void *from, size_t size) {
    size_t i = 0;
    for (; i < kapasite_whole_words(from, size); i += sizeof(uintptr_t)) {
        const uintptr_t word =
            KAPASITE_RACY_LOAD(((const kapasite_racy_word *)from)[i / sizeof word]);
        memcpy((unsigned char *)to + i, &word, sizeof word);
    }
    for (; i < size; i++) {
        ((unsigned char *)to)[i] = KAPASITE_RACY_LOAD(((const unsigned char *)from)[i]);
    }
}

/* The two may overlap if `to` is not the later. */
static inline void kapasite_store_atomically(void *to, const void *from, size_t size) {
    size_t i = 0;
    for (uintptr_t word = 0; i < kapasite_whole_words(to, size); i += sizeof word) {
        memcpy(&word, (const unsigned char *)from + i, sizeof word);
        KAPASITE_RACY_STORE(((kapasite_racy_word *)to)[i / sizeof word], word);
    }
    for (; i < size; i++) {
        KAPASITE_RACY_STORE(((unsigned char *)to)[i], ((const unsigned char *)from)[i]);
    }
}

#endif
