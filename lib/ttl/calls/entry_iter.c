/* The walk over live entries. It goes slab by slab, where removals leave the others in place. */
#include "ttl/calls/iterator.h"
#include "ttl/removal.h"

struct kb_entry_iter {
    kb_iterator base;
    kb_slab_cursor cursor;
    uint64_t writes; /* the store's count when the walk began */
    bool ended;
};

static bool is_overtaken(const kb_entry_iter *iter) {
    return iter->writes != iter->base.store->writes;
}

/* Lets compaction go on. */
static void end_walk(kb_iterator *base) {
    kb_entry_iter *iter = (kb_entry_iter *)base;
    if (!iter->ended && !is_overtaken(iter)) {
        base->store->open_walks--;
    }
    iter->ended = true;
}

kapasite_status kb_entry_iter_create(kb_ttl_store *store, kb_entry_iter **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    const kapasite_status status = kb_enter(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_entry_iter *iter = kb_iterator_create(store, sizeof *iter, end_walk);
    if (iter == NULL) {
        return kb_leave(store, KAPASITE_ERR_NO_MEMORY);
    }
    iter->writes = store->writes;
    store->open_walks++;
    *out = iter;
    return kb_leave(store, KAPASITE_OK);
}

static kapasite_status next_entry(kb_entry_iter *iter, kb_entry *out, size_t out_size) {
    const kb_ttl_store *store = iter->base.store;
    if (is_overtaken(iter)) {
        return KAPASITE_ERR_INVALID;
    }
    while (!iter->ended) {
        kb_record *record = kb_slabs_walk(&store->slabs, &iter->cursor).record;
        if (record == NULL) {
            end_walk(&iter->base);
        } else if (!kb_is_dead(store, record)) {
            const kb_entry entry = kb_describe(store, record, KB_CAUSE_NONE);
            kapasite_struct_out(out, out_size, &entry, sizeof entry);
            return KAPASITE_OK;
        }
    }
    return KAPASITE_DONE;
}

kapasite_status kb_entry_iter_next(kb_entry_iter *iter, kb_entry *out, size_t out_size) {
    const kapasite_status status = kb_iterator_enter((kb_iterator *)iter, out, out_size);
    return status == KAPASITE_OK ? kb_iterator_leave(&iter->base, next_entry(iter, out, out_size))
                                 : status;
}

void kb_entry_iter_destroy(kb_entry_iter *iter) {
    kb_iterator_destroy((kb_iterator *)iter);
}
