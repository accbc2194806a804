#include "ttl/write.h"

#include "ttl/removal.h"

bool kb_write_fits_old(const kb_ttl_store *store, const kb_write *write) {
    const kb_record *old = write->old.record;
    if (write->has_draft || write->spills != kb_is_spilled(old) ||
        kb_size_class_for(write->record_size) !=
            kb_slab_of(&store->table.slabs, write->old.ref)->size_class) {
        return false;
    }
    /* A listener has yet to hear of the old spill, and a reader to be done with it. */
    return !write->spills || (store->config.on_removal == NULL && store->least_spilled_body != 0 &&
                              kb_spill_of(store, old)->block.size ==
                                  kb_spill_size(store, write->key.bytes.size, write->value.size) &&
                              !kb_is_held(&store->table, old));
}

kb_spill *kb_take_spill(kb_ttl_store *store, size_t key_size, size_t value_size,
                        kapasite_status *status) {
    const size_t size = kb_spill_size(store, key_size, value_size);
    kb_spill *spill = (kb_spill *)kb_memory_take(&store->table.memory, KB_SPILL, size, status);
    if (spill != NULL) {
        spill->key_size = (uint32_t)key_size;
        spill->value_size = (uint32_t)value_size;
        atomic_init(&spill->holders, 0);
        atomic_init(&spill->pins, 0);
        store->largest_spill = size > store->largest_spill ? size : store->largest_spill;
    }
    return spill;
}

static kapasite_status claim_for_new_key(kb_ttl_store *store, uint64_t hash) {
    kb_table *table = &store->table;
    kapasite_status status = KAPASITE_OK;
    if (!kb_index_has_room(&table->index, hash)) {
        status = kb_index_grow(&table->index, &table->memory, &table->slabs, hash);
    }
    if (status == KAPASITE_OK && table->entries.used >= store->tracker.room) {
        status = kb_tracker_grow(&store->tracker);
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
    if (write->old.record == NULL) {
        status = claim_for_new_key(store, write->key.hash);
    }
    if (status == KAPASITE_OK && write->spills && write->spill == NULL) {
        write->spill = kb_take_spill(store, write->key.bytes.size, write->value.size, &status);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    return kb_slabs_take(&store->table.slabs, &store->table.memory,
                         kb_size_class_for(write->record_size), &write->slot);
}

void kb_write_abandon(kb_ttl_store *store, kb_write *write) {
    kb_memory *memory = &store->table.memory;
    if (write->slot.record != NULL) {
        kb_slabs_give_back(&store->table.slabs, memory, write->slot);
    }
    if (write->spill != NULL && !write->has_draft) {
        kb_memory_give_back(memory, &write->spill->block);
    }
}

/* The listener must hear of the old value first, and may free what the new one is copied from. */
static void overwrite_in_place(kb_ttl_store *store, kb_write write) {
    unsigned char stash[KB_MAX_RECORD_SIZE];
    kb_record *record = write.old.record;
    if (store->config.on_removal != NULL) {
        kb_bytes_copy(stash, write.value);
        write.value.data = stash;
    }
    kb_report(store, record, kb_exit_for(store, record, KB_EXIT_REPLACED));
    kb_eviction_forget(&store->eviction, write.old);
    kb_record_set_vacant(record, true);
    kb_write_fill(store, &write, record);
    kb_set_deadline(store, write.old, write.deadline);
    kb_record_set_vacant(record, false);
    kb_eviction_recall(&store->eviction, write.old);
}

static void replace(kb_ttl_store *store, const kb_write *write) {
    kb_record *record = write->slot.record;
    kb_write_fill(store, write, record);
    kb_take_place_of(store, write->slot, write->old, write->key.hash);
    kb_set_deadline(store, write->slot, write->deadline);
    /* To a listener it has yet to arrive. */
    kb_record_set_vacant(record, store->config.on_removal != NULL);
    const kb_exit exit = kb_exit_for(store, write->old.record, KB_EXIT_REPLACED);
    if (write->has_draft && kb_is_spilled(write->old.record) &&
        kb_spill_of(store, write->old.record) == write->spill) { /* it is renewed */
        kb_report(store, write->old.record, exit);
        kb_slabs_give_back(&store->table.slabs, &store->table.memory, write->old);
    } else {
        kb_discard(store, write->old, exit);
    }
    kb_record_set_vacant(record, false);
}

void kb_write_commit(kb_ttl_store *store, const kb_write *write) {
    if (write->old.record == NULL) {
        kb_write_insert(store, write);
        return;
    }
    if (write->in_place) {
        overwrite_in_place(store, *write);
    } else {
        replace(store, write);
    }
    kb_eviction_note_use(&store->eviction,
                         write->in_place ? write->old.record : write->slot.record);
    store->table.entries.used++;
    store->table.charged.used += write->charge;
}

kapasite_status kb_copy_entry(kb_ttl_store *store, const kb_ttl_store *from, kb_record *record,
                              uint64_t hash) {
    kb_table *table = &store->table;
    const size_t body_size = kb_body_size(record->header);
    kb_slot copy = KB_NO_SLOT;
    kapasite_status status = claim_for_new_key(store, hash);
    if (status == KAPASITE_OK) {
        status = kb_slabs_take(&table->slabs, &table->memory,
                               kb_size_class_for(sizeof *record + body_size), &copy);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_header header = record->header;
    header.vacant = true;
    header.standing = copy.record->header.standing;
    kb_record_set_header(copy.record, header);
    kb_bytes_store(copy.record->body, (kb_bytes){record->body, body_size});
    if (kb_is_spilled(record)) {
        kb_record_set_spill(copy.record, kb_link_to(&table->slabs, kb_spill_of(from, record)));
    }
    kb_link_new(store, copy, hash, record->deadline);
    kb_eviction_adopt(&store->eviction, copy, record->header.standing);
    store->puts++;
    table->entries.used++;
    table->charged.used += kb_charge_of(table, copy.record);
    return KAPASITE_OK;
}
