/* What the operating system offers threads: sleeping on a word, names, and a say in forks. The
 * library starts no thread. */
#ifndef KAPASITE_CORE_OS_THREADS_H
#define KAPASITE_CORE_OS_THREADS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Sleeps while the word holds `seen`, for up to `most_ms`. It may return early, with no cause. On
 * Linux the word may be shared with other processes. */
void kapasite_futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t most_ms);
void kapasite_futex_wake_one(_Atomic uint32_t *word);
void kapasite_futex_wake_all(_Atomic uint32_t *word);

/* The calling thread's. Unlike a pthread_t, it does not pass straight to the next thread made. */
uint64_t kapasite_thread_id(void);

uintptr_t kapasite_thread_handle(void);

/* Tells running threads apart in one instruction, and is never 0. A later thread may get the same.
 */
static inline uintptr_t kapasite_thread_pointer(void) {
    uintptr_t pointer = 0;
#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__)
    __asm__("movq %%fs:0, %0" : "=r"(pointer));
#elif defined(__linux__) && defined(__aarch64__)
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#else
    pointer = kapasite_thread_handle();
#endif
    return pointer;
}

void kapasite_thread_yield(void);
void kapasite_thread_nap(void); /* for about a millisecond */

typedef enum kapasite_fork_step {
    KAPASITE_BEFORE_FORK,
    KAPASITE_IN_PARENT,
    KAPASITE_IN_CHILD,
} kapasite_fork_step;

/* Hears of each step of every fork, on the thread that forks. */
typedef struct kapasite_fork_watcher {
    void (*notify)(void *context, kapasite_fork_step step);
    void *context;
    struct kapasite_fork_watcher *previous, *next;
} kapasite_fork_watcher;

/* No fork happens between these two, which do not nest. */
void kapasite_forks_pause(void);
void kapasite_forks_resume(void);

/* Forks are paused. The watcher stays where it is until it is removed. */
void kapasite_forks_watch(kapasite_fork_watcher *watcher);
void kapasite_forks_unwatch(kapasite_fork_watcher *watcher);

#endif
