/* The calls that go through all the entries. A scan goes by the index; the others go slab by slab,
 * where removals leave the rest in place. */
#include "ttl/calls/guard.h"
#include "ttl/index/scan.h"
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
        kb_record *record = kb_slabs_walk(&store->table.slabs, &iter->cursor).record;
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

typedef struct visitor {
    kb_ttl_store *store;
    kb_scan_fn visit;
    void *context;
    uint64_t removed;
} visitor;

static void show_if_live(void *context, kb_slot entry, uint64_t hash) {
    visitor *caller = context;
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
        caller->removed++;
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
    visitor caller = {store, visit, context, 0};
    uint64_t spent = 0;
    do {
        spent +=
            kb_index_scan(&store->table.index, &store->table.slabs, cursor, show_if_live, &caller);
    } while (*cursor != 0 && spent < budget);
    return kb_leave(store, *cursor != 0 ? KAPASITE_AGAIN : KAPASITE_OK);
}

static void show_all(visitor *caller) {
    kb_ttl_store *store = caller->store;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->table.slabs, &cursor)).record != NULL;) {
        show_if_live(caller, entry, kb_hash_of(store, entry.record));
    }
}

kapasite_status kb_ttl_store_remove_if(kb_ttl_store *store, kb_scan_fn choose, void *context,
                                       uint64_t *removed) {
    visitor caller = {store, choose, context, 0};
    kapasite_status status = choose != NULL ? kb_enter(store) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        show_all(&caller);
        status = kb_leave(store, KAPASITE_OK);
    }
    if (removed != NULL) {
        *removed = caller.removed;
    }
    return status;
}

/* The prefix may be borrowed from an entry that it matches, so that one goes last. */
typedef struct prefix_removal {
    kb_bytes prefix;
    kb_bytes lender; /* its key; NULL until it is met */
} prefix_removal;

static uint32_t choose_all_but_lender(void *context, const kb_entry *entry) {
    prefix_removal *removal = context;
    const uint32_t action = kb_choose_by_prefix(&removal->prefix, entry);
    const uintptr_t offset = (uintptr_t)removal->prefix.data - (uintptr_t)entry->key;
    if (action == KB_REMOVE && offset < kb_pair_size(entry->key_size, entry->value_size)) {
        removal->lender = (kb_bytes){entry->key, entry->key_size};
        return KB_KEEP;
    }
    return action;
}

kapasite_status kb_ttl_store_remove_prefix(kb_ttl_store *store, const void *prefix,
                                           size_t prefix_size, uint64_t *removed) {
    prefix_removal removal = {.prefix = kb_bytes_from(prefix, prefix_size)};
    visitor caller = {store, choose_all_but_lender, &removal, 0};
    kapasite_status status = kb_enter_with_key(store, prefix, prefix_size);
    if (status == KAPASITE_OK) {
        show_all(&caller);
        if (removal.lender.data != NULL) {
            const kb_key key = kb_key_in(store, removal.lender.data, removal.lender.size);
            caller.removed += kb_set_ttl(store, key, 0, 0) == KAPASITE_OK;
        }
        status = kb_leave(store, KAPASITE_OK);
    }
    if (removed != NULL) {
        *removed = caller.removed;
    }
    return status;
}
