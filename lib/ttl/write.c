#include "ttl/write.h"

kapasite_status kb_write_grow_policy(kb_ttl_store *store) {
    /* A page that compaction was half way out of comes back first. */
    const bool needs_page = store->entries >= store->policy->capacity(store->pages.count);
    const kapasite_status status =
        needs_page ? kb_pages_push(&store->pages, &store->memory) : KAPASITE_OK;
    if (status == KAPASITE_OK) {
        if (store->policy->occupy_pages != NULL) {
            store->policy->occupy_pages(store);
        }
        store->trackable = store->policy->capacity(store->pages.count);
    }
    return status;
}

void kb_write_abandon(kb_ttl_store *store, kb_write *write) {
    if (write->slot.record != NULL) {
        kb_slabs_give_back(&store->slabs, &store->memory, write->slot);
    }
    if (write->spill != NULL) {
        kb_spills_give_back(&store->spills, &store->memory, write->spill);
    }
}
