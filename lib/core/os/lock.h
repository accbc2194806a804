/* A lock for short holds, in eight bytes that may be shared between processes.
 *
 * It names its holder by a number of the caller's choosing, so that a lock whose holder has died
 * can be taken over. A waiter spins briefly and then sleeps. A release wakes one sleeper, and lets
 * newcomers overtake it until some waiter has slept for a millisecond in vain. From then on the
 * lock passes only to those that have slept.
 *
 * Releasing is a plain store, which halves the cost of a hold. Without a fence it can miss a thread
 * that is just falling asleep, so a sleeper also wakes by itself after a millisecond. That also
 * makes it harmless for a waiter to die at any point. */
#ifndef KAPASITE_CORE_OS_LOCK_H
#define KAPASITE_CORE_OS_LOCK_H

#include "core/compiler.h"
#include "core/os/threads.h"

enum {
    KAPASITE_UNLOCKED = 0,
    KAPASITE_KEPT_FOR_SLEEPERS = 1,
    KAPASITE_FIRST_HOLDER = 2, /* the least number that a holder may have */
};

enum {
    KAPASITE_LOCK_HAS_SLEEPER = 1,
    KAPASITE_LOCK_HAS_STARVED = 2
};

/* All zeros is an open lock. */
typedef struct kapasite_lock {
    _Atomic uint32_t holder;
    _Atomic uint32_t waiters; /* the two bits above */
} kapasite_lock;

static inline uint32_t kapasite_lock_holder(const kapasite_lock *lock) {
    return atomic_load_explicit(&lock->holder, memory_order_relaxed);
}

/* False if `from` no longer has it. */
static inline bool kapasite_lock_take_from(kapasite_lock *lock, uint32_t from, uint32_t holder) {
    return atomic_compare_exchange_strong_explicit(&lock->holder, &from, holder,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline bool kapasite_lock_try(kapasite_lock *lock, uint32_t holder) {
    return kapasite_lock_take_from(lock, KAPASITE_UNLOCKED, holder);
}

/* Tries for a few microseconds. */
bool kapasite_lock_spin(kapasite_lock *lock, uint32_t holder);

/* Sleeps for it up to `naps` times, each of at most a millisecond. */
bool kapasite_lock_wait(kapasite_lock *lock, uint32_t holder, uint32_t naps);

/* For a lock whose holders do not die. */
static inline void kapasite_lock_take(kapasite_lock *lock) {
    if (KAPASITE_UNLIKELY(!kapasite_lock_try(lock, KAPASITE_FIRST_HOLDER))) {
        while (!kapasite_lock_wait(lock, KAPASITE_FIRST_HOLDER, UINT32_MAX)) {
        }
    }
}

void kapasite_lock_pass_on(kapasite_lock *lock);

static inline void kapasite_lock_release(kapasite_lock *lock) {
    if (KAPASITE_UNLIKELY(atomic_load_explicit(&lock->waiters, memory_order_relaxed) != 0)) {
        kapasite_lock_pass_on(lock);
    } else {
        atomic_store_explicit(&lock->holder, KAPASITE_UNLOCKED, memory_order_release);
    }
}

/* In a child after a fork, where no one else holds it or waits. */
static inline void kapasite_lock_reset(kapasite_lock *lock) {
    atomic_store(&lock->waiters, 0);
    atomic_store(&lock->holder, KAPASITE_UNLOCKED);
}

#endif
