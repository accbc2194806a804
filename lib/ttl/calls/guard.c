#include "ttl/calls/guard.h"

#include "ttl/life.h"
#include "ttl/removal.h"

void kb_store_close(kb_ttl_store *store) {
    kb_enter(store);
    kb_remove_all(store);
    store->state = KB_CLOSED;
    kb_store_let_go(store);
}

void kb_store_let_go(kb_ttl_store *store) {
    if (--store->holders == 0) {
        kapasite_release(&store->memory.allocator, store, kb_store_size(&store->config));
    }
}
