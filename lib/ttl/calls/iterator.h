/* What a store's iterators share: they may outlive it, and may be destroyed from a callback. */
#ifndef KAPASITE_TTL_ITERATOR_H
#define KAPASITE_TTL_ITERATOR_H

#include "ttl/calls/guard.h"

/* The first member of every iterator. */
typedef struct kb_iterator {
    kb_ttl_store *store;
    size_t size;
    void (*finish)(struct kb_iterator *iterator); /* lets go of whatever else it holds */
    bool running, doomed;
} kb_iterator;

/* A zeroed iterator of `size` bytes, outside the store's cap, or NULL. The store has been entered.
 */
void *kb_iterator_create(kb_ttl_store *store, size_t size, void (*finish)(kb_iterator *iterator));
void kb_iterator_destroy(kb_iterator *iterator);

/* kb_enter() and kb_leave(), for a `next` that fills `out`. */
kapasite_status kb_iterator_enter(kb_iterator *iterator, const void *out, size_t out_size);
kapasite_status kb_iterator_leave(kb_iterator *iterator, kapasite_status status);

#endif
