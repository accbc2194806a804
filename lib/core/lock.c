#include "core/lock.h"

enum {
    SPINS = 128,
    NAP_MS = 1,
    MOST_YIELDS = 256,
};

bool kapasite_lock_start(kapasite_lock *lock) {
    atomic_init(&lock->is_held, false);
    atomic_init(&lock->must_wake, false);
    atomic_init(&lock->sleepers, 0);
    return kapasite_monitor_start(&lock->monitor);
}

void kapasite_lock_end(kapasite_lock *lock) {
    kapasite_monitor_end(&lock->monitor);
}

static bool spin_for(kapasite_lock *lock) {
    for (int spin = 0; spin < SPINS; spin++) {
        KAPASITE_RELAX();
        if (!atomic_load_explicit(&lock->is_held, memory_order_relaxed) &&
            kapasite_lock_try(lock)) {
            return true;
        }
    }
    return false;
}

static void sleep_while_held(kapasite_lock *lock) {
    kapasite_monitor_enter(&lock->monitor);
    atomic_store(&lock->must_wake, true);
    if (atomic_load(&lock->is_held)) {
        kapasite_monitor_wait(&lock->monitor, NAP_MS);
    }
    kapasite_monitor_leave(&lock->monitor);
}

KAPASITE_COLD void kapasite_lock_wait(kapasite_lock *lock) {
    if (spin_for(lock)) {
        return;
    }
    atomic_fetch_add(&lock->sleepers, 1);
    do {
        sleep_while_held(lock);
    } while (!spin_for(lock));
    atomic_fetch_sub(&lock->sleepers, 1);
}

KAPASITE_COLD void kapasite_lock_wake(kapasite_lock *lock) {
    kapasite_monitor_enter(&lock->monitor);
    atomic_store(&lock->must_wake, false);
    kapasite_monitor_leave(&lock->monitor);
    kapasite_monitor_wake_all(&lock->monitor);
}

void kapasite_lock_give_way(kapasite_lock *lock) {
    for (int yields = 0; yields < MOST_YIELDS && atomic_load(&lock->sleepers) != 0; yields++) {
        kapasite_thread_yield();
    }
}

bool kapasite_event_start(kapasite_event *event) {
    event->has_happened = false;
    return kapasite_monitor_start(&event->monitor);
}

void kapasite_event_end(kapasite_event *event) {
    kapasite_monitor_end(&event->monitor);
}

void kapasite_event_announce(kapasite_event *event) {
    kapasite_monitor_enter(&event->monitor);
    event->has_happened = true;
    kapasite_monitor_leave(&event->monitor);
    kapasite_monitor_wake_all(&event->monitor);
}

void kapasite_event_await(kapasite_event *event, int64_t most_ms) {
    kapasite_monitor_enter(&event->monitor);
    if (!event->has_happened) {
        kapasite_monitor_wait(&event->monitor, most_ms);
    }
    kapasite_monitor_leave(&event->monitor);
}
