/* The steps that every public call on a store or its iterators takes on its way in and out. */
#ifndef KAPASITE_TTL_GUARD_H
#define KAPASITE_TTL_GUARD_H

#include "core/structs.h"
#include "ttl/store.h"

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

/* The bytes of a handle. With the default allocator, its heap follows it. */
static inline size_t kb_handle_size(bool has_heap) {
    return sizeof(kb_ttl_store) + (has_heap ? sizeof(kb_heap) : 0);
}

/* Ends a store that is in no call. The handle stays while iterators hold it. */
void kb_store_close(kb_ttl_store *store);

/* Lets go of the handle's memory, as its owner or as an iterator. */
void kb_store_let_go(kb_ttl_store *store);

/* Passes `status` through. The store may be gone afterwards. */
static inline kapasite_status kb_leave(kb_ttl_store *store, kapasite_status status) {
    store->state = KB_IDLE;
    if (KAPASITE_UNLIKELY(store->is_doomed)) {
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

/* The first member of every iterator. An iterator may outlive its store, and may be destroyed from
 * a callback. */
typedef struct kb_iterator {
    kb_ttl_store *store;
    size_t size;
    void (*finish)(struct kb_iterator *iterator); /* lets go of whatever else it holds */
    bool is_running, is_doomed;
} kb_iterator;

/* A zeroed iterator of `size` bytes, outside the store's cap, or NULL. The store has been entered.
 */
void *kb_iterator_create(kb_ttl_store *store, size_t size, void (*finish)(kb_iterator *iterator));
void kb_iterator_destroy(kb_iterator *iterator);

/* kb_enter() and kb_leave(), for a `next` that fills `out`. */
kapasite_status kb_iterator_enter(kb_iterator *iterator, const void *out, size_t out_size);
kapasite_status kb_iterator_leave(kb_iterator *iterator, kapasite_status status);

#endif
