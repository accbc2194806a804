/* The scan by cursor. */
#include "ttl/index/scan.h"
#include "ttl/calls/guard.h"
#include "ttl/removal.h"

typedef struct visitor {
    kb_ttl_store *store;
    kb_scan_fn visit;
    void *context;
} visitor;

static void show_if_live(void *context, kb_slot entry, uint64_t hash) {
    const visitor *caller = context;
    kb_ttl_store *store = caller->store;
    if (kb_is_dead(store, entry.record)) {
        return;
    }
    const kb_entry shown = kb_describe(store, entry.record, KB_CAUSE_NONE);
    store->state = KB_LISTENING;
    const uint32_t action = caller->visit(caller->context, &shown);
    store->state = KB_BUSY;
    if (action == KB_REMOVE) {
        kb_remove(store, entry, hash, KB_EXIT_REMOVED);
    }
}

kapasite_status kb_ttl_store_scan(kb_ttl_store *store, uint64_t *cursor, uint64_t budget,
                                  kb_scan_fn visit, void *context) {
    const bool valid =
        cursor != NULL && kb_cursor_is_valid(*cursor) && budget != 0 && visit != NULL;
    const kapasite_status status = valid ? kb_enter(store) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    visitor caller = {store, visit, context};
    uint64_t spent = 0;
    do {
        spent += kb_index_scan(&store->index, &store->slabs, cursor, show_if_live, &caller);
    } while (*cursor != 0 && spent < budget);
    return kb_leave(store, *cursor != 0 ? KAPASITE_AGAIN : KAPASITE_OK);
}
