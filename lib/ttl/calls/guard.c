#include "ttl/calls/guard.h"

#include "ttl/removal.h"

void kb_store_close(kb_ttl_store *store) {
    kb_enter(store);
    kb_remove_all(store);
    if (store->table.memory.heap != NULL) {
        kb_heap_drop_regions(store->table.memory.heap);
    }
    store->state = KB_CLOSED;
    kb_store_let_go(store);
}

void kb_store_let_go(kb_ttl_store *store) {
    if (--store->holders == 0) {
        kapasite_release(&store->table.memory.allocator, store,
                         kb_handle_size(store->table.memory.heap != NULL));
    }
}

void *kb_iterator_create(kb_ttl_store *store, size_t size, void (*finish)(kb_iterator *iterator)) {
    kb_iterator *iterator = kapasite_allocate(&store->table.memory.allocator, size);
    if (iterator != NULL) {
        memset(iterator, 0, size);
        *iterator = (kb_iterator){.store = store, .size = size, .finish = finish};
        store->holders++;
    }
    return iterator;
}

void kb_iterator_destroy(kb_iterator *iterator) {
    if (iterator == NULL) {
        return;
    }
    if (iterator->is_running) {
        iterator->is_doomed = true;
        return;
    }
    kb_ttl_store *store = iterator->store;
    const kb_state state = store->state;
    store->state = state == KB_CLOSED ? state : KB_BUSY; /* releasing runs a callback */
    iterator->finish(iterator);
    kapasite_release(&store->table.memory.allocator, iterator, iterator->size);
    store->state = state;
    if (state == KB_IDLE) {
        kb_leave(store, KAPASITE_OK);
    }
    kb_store_let_go(store);
}

kapasite_status kb_iterator_enter(kb_iterator *iterator, const void *out, size_t out_size) {
    if (iterator == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    /* Set before the clock's callback can run. */
    const bool was_running = iterator->is_running;
    iterator->is_running = true;
    const kapasite_status status = kb_enter(iterator->store);
    iterator->is_running = was_running || status == KAPASITE_OK;
    return status;
}

kapasite_status kb_iterator_leave(kb_iterator *iterator, kapasite_status status) {
    kb_leave(iterator->store, status);
    iterator->is_running = false;
    if (iterator->is_doomed) {
        kb_iterator_destroy(iterator);
    }
    return status;
}
