/* A lock and an event, over the operating system's mutex and condition variable. */
#ifndef KAPASITE_CORE_LOCK_H
#define KAPASITE_CORE_LOCK_H

#include "core/compiler.h"
#include "core/os_threads.h"

#include <stdatomic.h>

/* For short holds: a waiter spins briefly, then sleeps.
 *
 * Releasing is a plain store, which halves the cost of a hold. Without a fence it can miss a thread
 * that is just falling asleep, so a sleeper also wakes by itself after a millisecond. */
typedef struct kapasite_lock {
    kapasite_monitor monitor;
    /* Last, so that they can share a cache line with what the lock guards. */
    atomic_bool is_held, must_wake;
    _Atomic uint32_t sleepers;
} kapasite_lock;

/* False if the system has no resources for it. */
bool kapasite_lock_start(kapasite_lock *lock);
void kapasite_lock_end(kapasite_lock *lock);

void kapasite_lock_wait(kapasite_lock *lock);
void kapasite_lock_wake(kapasite_lock *lock);

static inline bool kapasite_lock_try(kapasite_lock *lock) {
    return !atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire);
}

static inline void kapasite_lock_take(kapasite_lock *lock) {
    if (KAPASITE_UNLIKELY(!kapasite_lock_try(lock))) {
        kapasite_lock_wait(lock);
    }
}

static inline void kapasite_lock_release(kapasite_lock *lock) {
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
    if (KAPASITE_UNLIKELY(atomic_load_explicit(&lock->must_wake, memory_order_relaxed))) {
        kapasite_lock_wake(lock);
    }
}

/* Between two holds of a long job, which would otherwise be back before a sleeper was awake. */
void kapasite_lock_give_way(kapasite_lock *lock);

/* Happens once. */
typedef struct kapasite_event {
    kapasite_monitor monitor;
    bool has_happened;
} kapasite_event;

bool kapasite_event_start(kapasite_event *event);
void kapasite_event_end(kapasite_event *event);
void kapasite_event_announce(kapasite_event *event);

/* May return early, with no cause. */
void kapasite_event_await(kapasite_event *event, int64_t most_ms);

#endif
