/* The steps that every public call takes on its way in and out. */
#ifndef KAPASITE_TTL_GUARD_H
#define KAPASITE_TTL_GUARD_H

#include "core/structs.h"
#include "ttl/clock.h"

/* Starts a call, and reads the clock. If it succeeds, the call must end with kb_leave(). */
static inline kapasite_status kb_enter(kb_ttl_store *store) {
    if (KAPASITE_UNLIKELY(store == NULL || store->state != KB_IDLE)) {
        return store == NULL || store->state == KB_CLOSED ? KAPASITE_ERR_INVALID
                                                          : KAPASITE_ERR_REENTRY;
    }
    store->state = KB_BUSY;
    kb_read_clock(store);
    return KAPASITE_OK;
}

static inline kapasite_status kb_enter_with_key(kb_ttl_store *store, const void *key, size_t size) {
    const kapasite_status status = kb_bytes_check(key, size, KB_MAX_KEY_SIZE);
    return status == KAPASITE_OK ? kb_enter(store) : status;
}

static KAPASITE_ALWAYS_INLINE kb_key kb_key_in(const kb_ttl_store *store, const void *key,
                                               size_t size) {
    return kb_key_from(&store->index.secret, key, size);
}

/* Ends a store that is in no call. The handle stays while iterators hold it. */
void kb_store_close(kb_ttl_store *store);

/* Lets go of the handle's memory, as its owner or as an iterator. */
void kb_store_let_go(kb_ttl_store *store);

/* Passes `status` through. The store may be gone afterwards. */
static inline kapasite_status kb_leave(kb_ttl_store *store, kapasite_status status) {
    store->state = KB_IDLE;
    if (KAPASITE_UNLIKELY(store->doomed)) {
        kb_store_close(store);
    }
    return status;
}

/* The same pair for const calls, which the listener may make. They change no entry, but they do
 * move the time on, or a clock that stepped back could revive what they had called dead. */
static inline kapasite_status kb_enter_to_read(const kb_ttl_store *store) {
    const bool nested = store != NULL && store->state == KB_LISTENING;
    return nested ? KAPASITE_OK : kb_enter(kapasite_without_const(store));
}

static inline kapasite_status kb_leave_reading(const kb_ttl_store *store, kapasite_status status) {
    return store->state == KB_LISTENING ? status : kb_leave(kapasite_without_const(store), status);
}

#endif
