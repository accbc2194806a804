#ifndef _WIN32
#define _DEFAULT_SOURCE
#endif

#include "core/os/threads.h"

#include <stddef.h>

static int32_t within_an_hour(int64_t ms) {
    const int32_t hour = 3600000;
    return ms < hour ? (int32_t)ms : hour;
}

#ifndef __linux__

/* Where there are no futexes, threads sleep in a room that the word's address picks. */
enum {
    WAITING_ROOMS = 64
};

static size_t waiting_room_of(const _Atomic uint32_t *word) {
    return (uint32_t)((uintptr_t)word / 4 * UINT32_C(0x9e3779b9)) /
           (UINT32_MAX / WAITING_ROOMS + 1);
}

void kapasite_futex_wake_one(_Atomic uint32_t *word) {
    kapasite_futex_wake_all(word);
}

#endif

#ifdef _WIN32

#include <windows.h>

static struct {
    SRWLOCK mutex;
    CONDITION_VARIABLE condition;
} waiting_rooms[WAITING_ROOMS];

void kapasite_futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t most_ms) {
    const size_t room = waiting_room_of(word);
    AcquireSRWLockExclusive(&waiting_rooms[room].mutex);
    if (atomic_load(word) == seen) {
        SleepConditionVariableSRW(&waiting_rooms[room].condition, &waiting_rooms[room].mutex,
                                  (DWORD)within_an_hour(most_ms), 0);
    }
    ReleaseSRWLockExclusive(&waiting_rooms[room].mutex);
}

void kapasite_futex_wake_all(_Atomic uint32_t *word) {
    const size_t room = waiting_room_of(word);
    AcquireSRWLockExclusive(&waiting_rooms[room].mutex);
    ReleaseSRWLockExclusive(&waiting_rooms[room].mutex);
    WakeAllConditionVariable(&waiting_rooms[room].condition);
}

uint64_t kapasite_thread_id(void) {
    /* Windows soon reuses a number, so it is paired with the time of the thread's birth. */
    FILETIME born = {0}, unused;
    GetThreadTimes(GetCurrentThread(), &born, &unused, &unused, &unused);
    return (uint64_t)born.dwLowDateTime << 32 | GetCurrentThreadId();
}

uintptr_t kapasite_thread_handle(void) {
    return GetCurrentThreadId();
}

void kapasite_thread_yield(void) {
    SwitchToThread();
}

void kapasite_thread_nap(void) {
    Sleep(1);
}

void kapasite_forks_pause(void) {
}

void kapasite_forks_resume(void) {
}

void kapasite_forks_watch(kapasite_fork_watcher *watcher) {
    (void)watcher;
}

void kapasite_forks_unwatch(kapasite_fork_watcher *watcher) {
    (void)watcher;
}

#else

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

enum {
    NS_IN_MS = 1000000
};

#ifdef __linux__

#include <sys/syscall.h>
#include <unistd.h>

/* From linux/futex.h, which musl's headers lack. */
enum {
    FUTEX_OP_WAIT = 0,
    FUTEX_OP_WAKE = 1
};

static void call_futex(_Atomic uint32_t *word, int operation, uint32_t number, const long *span) {
    const int cause = errno;
    syscall(SYS_futex, word, operation, number, span, NULL, 0);
    errno = cause;
}

void kapasite_futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t most_ms) {
    const int32_t ms = within_an_hour(most_ms);
    const long span[2] = {ms / 1000, (long)(ms % 1000) * NS_IN_MS}; /* whatever time_t is */
    call_futex(word, FUTEX_OP_WAIT, seen, span);
}

void kapasite_futex_wake_one(_Atomic uint32_t *word) {
    call_futex(word, FUTEX_OP_WAKE, 1, NULL);
}

void kapasite_futex_wake_all(_Atomic uint32_t *word) {
    call_futex(word, FUTEX_OP_WAKE, INT_MAX, NULL);
}

static void open_waiting_rooms(void) {
}

#else

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
} waiting_rooms[WAITING_ROOMS];
static pthread_once_t are_rooms_open = PTHREAD_ONCE_INIT;

static void open_waiting_rooms(void) {
    for (size_t room = 0; room < WAITING_ROOMS; room++) {
        waiting_rooms[room].mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        waiting_rooms[room].condition = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    }
}

/* The wait is by the wall clock, which is all that macOS offers here. If that is set back, a wait
 * that no one wakes runs longer. */
void kapasite_futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t most_ms) {
    const size_t room = waiting_room_of(word);
    const int32_t ms = within_an_hour(most_ms);
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    const long ns = end.tv_nsec + (long)(ms % 1000) * NS_IN_MS;
    end.tv_sec += ms / 1000 + ns / (1000 * NS_IN_MS);
    end.tv_nsec = ns % (1000 * NS_IN_MS);
    pthread_once(&are_rooms_open, open_waiting_rooms);
    pthread_mutex_lock(&waiting_rooms[room].mutex);
    if (atomic_load(word) == seen) {
        pthread_cond_timedwait(&waiting_rooms[room].condition, &waiting_rooms[room].mutex, &end);
    }
    pthread_mutex_unlock(&waiting_rooms[room].mutex);
}

void kapasite_futex_wake_all(_Atomic uint32_t *word) {
    const size_t room = waiting_room_of(word);
    pthread_once(&are_rooms_open, open_waiting_rooms);
    pthread_mutex_lock(&waiting_rooms[room].mutex);
    pthread_mutex_unlock(&waiting_rooms[room].mutex);
    pthread_cond_broadcast(&waiting_rooms[room].condition);
}

#endif

uint64_t kapasite_thread_id(void) {
#ifdef __APPLE__
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return id;
#else
    /* A thread's processor clock is named after the kernel's number for it, and takes no system
     * call. */
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return (uint32_t)clock;
#endif
}

uintptr_t kapasite_thread_handle(void) {
    return (uintptr_t)pthread_self();
}

void kapasite_thread_yield(void) {
    sched_yield();
}

void kapasite_thread_nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NS_IN_MS}, NULL);
}

static pthread_mutex_t fork_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t are_forks_hooked = PTHREAD_ONCE_INIT;
static kapasite_fork_watcher *first_watcher;
static bool has_fork_hooks;

static void notify_watchers(kapasite_fork_step step) {
    const int cause = errno;
    for (kapasite_fork_watcher *watcher = first_watcher; watcher != NULL; watcher = watcher->next) {
        watcher->notify(watcher->context, step);
    }
    errno = cause;
}

static void before_fork(void) {
    pthread_mutex_lock(&fork_mutex);
    has_fork_hooks = true;
    notify_watchers(KAPASITE_BEFORE_FORK);
}

static void after_fork_in_parent(void) {
    notify_watchers(KAPASITE_IN_PARENT);
    pthread_mutex_unlock(&fork_mutex);
}

static void after_fork_in_child(void) {
    open_waiting_rooms();
    notify_watchers(KAPASITE_IN_CHILD);
    pthread_mutex_unlock(&fork_mutex);
}

/* A child that is forked in the middle of this runs it again. */
static void hook_forks(void) {
    if (!has_fork_hooks) {
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    }
}

void kapasite_forks_pause(void) {
    pthread_once(&are_forks_hooked, hook_forks);
    pthread_mutex_lock(&fork_mutex);
}

void kapasite_forks_resume(void) {
    pthread_mutex_unlock(&fork_mutex);
}

void kapasite_forks_watch(kapasite_fork_watcher *watcher) {
    watcher->previous = NULL;
    watcher->next = first_watcher;
    if (first_watcher != NULL) {
        first_watcher->previous = watcher;
    }
    first_watcher = watcher;
}

void kapasite_forks_unwatch(kapasite_fork_watcher *watcher) {
    *(watcher->previous != NULL ? &watcher->previous->next : &first_watcher) = watcher->next;
    if (watcher->next != NULL) {
        watcher->next->previous = watcher->previous;
    }
}

#endif
