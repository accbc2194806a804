/* A store's time, which never goes back. */
#ifndef KAPASITE_TTL_CLOCK_H
#define KAPASITE_TTL_CLOCK_H

#include "core/os.h"
#include "ttl/store.h"

static inline void kb_advance_time(kb_ttl_store *store, int64_t time) {
    if (time > store->now) {
        store->now = time < KB_LAST_TICK ? time : KB_LAST_TICK;
        store->maybe_dead_until = store->clock == KB_MANUAL_CLOCK ? store->now : KB_LAST_TICK;
    }
}

static inline void kb_read_clock(kb_ttl_store *store) {
    if (store->clock != KB_MANUAL_CLOCK) {
        kb_advance_time(store, store->clock == KB_DEFAULT_CLOCK
                                   ? kapasite_os_uptime_ms()
                                   : store->config.clock(store->config.clock_context));
    }
}

/* Whether the default clock has yet to reach a deadline. The precise clock costs more than the
 * rest of a get, so it is read only for a near deadline, or once the coarse one has moved. */
static inline bool kb_default_clock_is_before(kb_ttl_store *store, int64_t deadline) {
    const int64_t mark = kapasite_os_coarse_mark();
    if (KAPASITE_UNLIKELY(mark != store->mark || deadline - KAPASITE_MARK_SPAN_MS <= store->now)) {
        store->mark = mark;
        kb_advance_time(store, kapasite_os_uptime_ms());
    }
    return deadline > store->now;
}

#endif
