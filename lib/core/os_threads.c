#ifndef _WIN32
#define _DEFAULT_SOURCE
#endif

#include "core/os_threads.h"

static int32_t within_an_hour(int64_t ms) {
    const int32_t hour = 3600000;
    return ms < hour ? (int32_t)ms : hour;
}

#ifdef _WIN32

#include <windows.h>

static SRWLOCK *mutex_of(kapasite_monitor *monitor) {
    return (void *)&monitor->mutex;
}

static CONDITION_VARIABLE *condition_of(kapasite_monitor *monitor) {
    return (void *)&monitor->condition;
}

bool kapasite_monitor_start(kapasite_monitor *monitor) {
    InitializeSRWLock(mutex_of(monitor));
    InitializeConditionVariable(condition_of(monitor));
    return true;
}

void kapasite_monitor_end(kapasite_monitor *monitor) {
    (void)monitor;
}

void kapasite_monitor_enter(kapasite_monitor *monitor) {
    AcquireSRWLockExclusive(mutex_of(monitor));
}

void kapasite_monitor_leave(kapasite_monitor *monitor) {
    ReleaseSRWLockExclusive(mutex_of(monitor));
}

void kapasite_monitor_wake_all(kapasite_monitor *monitor) {
    WakeAllConditionVariable(condition_of(monitor));
}

void kapasite_monitor_wait(kapasite_monitor *monitor, int64_t most_ms) {
    SleepConditionVariableSRW(condition_of(monitor), mutex_of(monitor),
                              (DWORD)within_an_hour(most_ms), 0);
}

uint64_t kapasite_thread_id(void) {
    /* Windows soon reuses a number, so it is paired with the time of the thread's birth. */
    FILETIME born = {0}, unused;
    GetThreadTimes(GetCurrentThread(), &born, &unused, &unused, &unused);
    return (uint64_t)born.dwLowDateTime << 32 | GetCurrentThreadId();
}

void kapasite_thread_yield(void) {
    SwitchToThread();
}

void kapasite_thread_nap(void) {
    Sleep(1);
}

#else

#include <sched.h>
#include <time.h>

enum {
    NS_IN_MS = 1000000,
    NS_IN_SECOND = 1000000000
};

static struct timespec plus_ms(struct timespec time, int32_t ms) {
    const long ns = time.tv_nsec + (long)(ms % 1000) * NS_IN_MS;
    return (struct timespec){.tv_sec = time.tv_sec + ms / 1000 + ns / NS_IN_SECOND,
                             .tv_nsec = ns % NS_IN_SECOND};
}

#ifdef __APPLE__

static bool start_condition(pthread_cond_t *condition) {
    return pthread_cond_init(condition, NULL) == 0;
}

static void wait_on(kapasite_monitor *monitor, int32_t ms) {
    const struct timespec span = plus_ms((struct timespec){0}, ms);
    pthread_cond_timedwait_relative_np(&monitor->condition, &monitor->mutex, &span);
}

uint64_t kapasite_thread_id(void) {
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return id;
}

#else

static bool start_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    if (pthread_condattr_init(&attributes) != 0) {
        return false;
    }
    const bool started = pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC) == 0 &&
                         pthread_cond_init(condition, &attributes) == 0;
    pthread_condattr_destroy(&attributes);
    return started;
}

static void wait_on(kapasite_monitor *monitor, int32_t ms) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const struct timespec end = plus_ms(now, ms);
    pthread_cond_timedwait(&monitor->condition, &monitor->mutex, &end);
}

/* A thread's processor clock is named after the kernel's number for it, and takes no system call.
 */
uint64_t kapasite_thread_id(void) {
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return (uint32_t)clock;
}

#endif

bool kapasite_monitor_start(kapasite_monitor *monitor) {
    if (!start_condition(&monitor->condition)) {
        return false;
    }
    if (pthread_mutex_init(&monitor->mutex, NULL) != 0) {
        pthread_cond_destroy(&monitor->condition);
        return false;
    }
    return true;
}

void kapasite_monitor_end(kapasite_monitor *monitor) {
    pthread_cond_destroy(&monitor->condition);
    pthread_mutex_destroy(&monitor->mutex);
}

void kapasite_monitor_enter(kapasite_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}

void kapasite_monitor_leave(kapasite_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void kapasite_monitor_wake_all(kapasite_monitor *monitor) {
    pthread_cond_broadcast(&monitor->condition);
}

void kapasite_monitor_wait(kapasite_monitor *monitor, int64_t most_ms) {
    wait_on(monitor, within_an_hour(most_ms));
}

void kapasite_thread_yield(void) {
    sched_yield();
}

void kapasite_thread_nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NS_IN_MS}, NULL);
}

#endif
