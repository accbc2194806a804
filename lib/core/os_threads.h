/* What the operating system offers threads. The library starts none. */
#ifndef KAPASITE_CORE_OS_THREADS_H
#define KAPASITE_CORE_OS_THREADS_H

#include <stdbool.h>
#include <stdint.h>

#ifndef _WIN32
#include <pthread.h>
#endif

/* A mutex with a condition variable. */
typedef struct kapasite_monitor {
#ifdef _WIN32
    void *mutex, *condition; /* SRWLOCK and CONDITION_VARIABLE, without all of windows.h */
#else
    pthread_mutex_t mutex;
    pthread_cond_t condition;
#endif
} kapasite_monitor;

/* False if the system has no resources for it. */
bool kapasite_monitor_start(kapasite_monitor *monitor);
void kapasite_monitor_end(kapasite_monitor *monitor);

void kapasite_monitor_enter(kapasite_monitor *monitor);
void kapasite_monitor_leave(kapasite_monitor *monitor);
void kapasite_monitor_wake_all(kapasite_monitor *monitor);

/* Leaves, sleeps and enters again. It may return early, and does after an hour. */
void kapasite_monitor_wait(kapasite_monitor *monitor, int64_t most_ms);

/* The calling thread's. Unlike a pthread_t, it does not pass straight to the next thread made. */
uint64_t kapasite_thread_id(void);

void kapasite_thread_yield(void);
void kapasite_thread_nap(void); /* for about a millisecond */

#endif
