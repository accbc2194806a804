#include "ttl/claim.h"

#include "ttl/removal.h"

bool kb_write_fits_old(const kb_ttl_store *store, const kb_write *write) {
    if (!write->old.record->spilled) {
        return !write->spills &&
               kb_write_size_class(write) == kb_slab_of(&store->slabs, write->old.ref)->size_class;
    }
    /* A listener has yet to hear of the old body, and a pin to be done with it. */
    kb_spill *spill = kb_record_spill(write->old.record);
    return store->config.on_removal == NULL && store->spills.least_body != 0 &&
           spill->size == kb_spills_block_size(&store->spills, write->body_size) &&
           atomic_load_explicit(&spill->pins, memory_order_acquire) == 0;
}

static kapasite_status claim_for_new_key(kb_ttl_store *store, uint64_t hash) {
    kapasite_status status = KAPASITE_OK;
    if (!kb_index_has_room(&store->index, hash)) {
        status = kb_index_grow(&store->index, &store->memory, &store->slabs, hash);
    }
    if (status == KAPASITE_OK && store->entries.used >= store->tracker.room) {
        status = kb_tracker_grow(&store->tracker, &store->memory, store->entries.used);
    }
    if (status == KAPASITE_OK && !kb_eviction_has_room(&store->eviction)) {
        status = kb_eviction_grow(&store->eviction);
    }
    return status;
}

/* The slot is claimed last, since compaction between two tries must not meet it half written. */
kapasite_status kb_write_claim(kb_ttl_store *store, kb_write *write) {
    kapasite_status status = KAPASITE_OK;
    if (write->in_place) {
        return status;
    }
    if (write->spills && write->spill == NULL) {
        write->spill = kb_spills_take(&store->spills, &store->memory, write->body_size, &status);
    }
    if (status == KAPASITE_OK && write->old.record == NULL) {
        status = claim_for_new_key(store, write->key.hash);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    return kb_slabs_take(&store->slabs, &store->memory, kb_write_size_class(write), &write->slot);
}

void kb_write_abandon(kb_ttl_store *store, kb_write *write) {
    if (write->slot.record != NULL) {
        kb_slabs_give_back(&store->slabs, &store->memory, write->slot);
    }
    if (write->spill != NULL) {
        kb_spills_give_back(&store->spills, &store->memory, write->spill);
    }
}

/* The listener must hear of the old value first, and may free what the new one is copied from. */
static void overwrite_in_place(kb_ttl_store *store, kb_write write) {
    unsigned char stash[KB_MAX_RECORD_SIZE];
    if (store->config.on_removal != NULL) {
        kb_bytes_copy(stash, write.value);
        write.value.data = stash;
    }
    kb_report(store, write.old.record, kb_exit_for(store, write.old.record, KB_EXIT_REPLACED));
    kb_eviction_forget(&store->eviction, write.old);
    kb_write_fill(&write, write.old.record);
    kb_eviction_recall(&store->eviction, write.old);
}

static kb_slot replace(kb_ttl_store *store, const kb_write *write) {
    if (write->in_place) {
        overwrite_in_place(store, *write);
        return write->old;
    }
    kb_write_fill(write, write->slot.record);
    write->slot.record->vacant = true; /* to the listener, it has yet to arrive */
    kb_take_place_of(store, write->slot, write->old, write->key.hash);
    kb_discard(store, write->old, kb_exit_for(store, write->old.record, KB_EXIT_REPLACED));
    write->slot.record->vacant = false;
    return write->slot;
}

void kb_write_commit(kb_ttl_store *store, const kb_write *write) {
    if (write->old.record == NULL) {
        kb_write_insert(store, write);
        return;
    }
    const kb_slot entry = replace(store, write);
    kb_eviction_note_use(&store->eviction, entry.record);
    kb_set_deadline(store, entry, write->deadline);
    store->entries.used++;
    store->charged.used += write->charge;
}
