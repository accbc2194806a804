#include "core/os/lock.h"

#include "core/os/system.h"

enum {
    SPINS = 128,
    NAP_MS = 1,
};

static bool spin(kapasite_lock *lock, uint32_t holder, bool has_slept) {
    for (int left = SPINS; left > 0; left--) {
        const uint32_t seen = kapasite_lock_holder(lock);
        const bool is_open =
            seen == KAPASITE_UNLOCKED || (has_slept && seen == KAPASITE_KEPT_FOR_SLEEPERS);
        if (is_open && kapasite_lock_take_from(lock, seen, holder)) {
            return true;
        }
        KAPASITE_RELAX();
    }
    return false;
}

bool kapasite_lock_spin(kapasite_lock *lock, uint32_t holder) {
    return spin(lock, holder, false);
}

KAPASITE_COLD bool kapasite_lock_wait(kapasite_lock *lock, uint32_t holder, uint32_t naps) {
    if (spin(lock, holder, false)) {
        return true;
    }
    const int64_t began = kapasite_os_uptime_ms();
    uint32_t request = KAPASITE_LOCK_HAS_SLEEPER;
    for (; naps > 0; naps--) {
        atomic_fetch_or(&lock->waiters, request);
        const uint32_t seen = atomic_load(&lock->holder);
        if (seen != KAPASITE_UNLOCKED) {
            kapasite_futex_wait(&lock->holder, seen, NAP_MS);
        }
        if (spin(lock, holder, true)) {
            /* The release that woke this thread took the request of every other sleeper too. */
            atomic_fetch_or(&lock->waiters, KAPASITE_LOCK_HAS_SLEEPER);
            return true;
        }
        if (kapasite_os_uptime_ms() > began + NAP_MS) {
            request |= KAPASITE_LOCK_HAS_STARVED;
        }
    }
    return false;
}

KAPASITE_COLD void kapasite_lock_pass_on(kapasite_lock *lock) {
    const bool has_starved = atomic_exchange(&lock->waiters, 0) & KAPASITE_LOCK_HAS_STARVED;
    atomic_store(&lock->holder, has_starved ? KAPASITE_KEPT_FOR_SLEEPERS : KAPASITE_UNLOCKED);
    kapasite_futex_wake_one(&lock->holder);
}
