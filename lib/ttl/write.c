#include "ttl/write.h"

#include "ttl/deadline.h"
#include "ttl/removal.h"

bool kb_write_fits_old(const kb_ttl_store *store, const kb_write *write) {
    if (write->old.record->spilled) {
        return store->config.on_removal == NULL && /* see overwrite_in_place() */
               kb_record_spill(write->old.record)->size == sizeof(kb_spill) + write->body_size;
    }
    return !kb_body_spills(write->body_size) &&
           kb_size_class_for(kb_record_size(write->body_size)) ==
               kb_slab_of(&store->slabs, write->old.ref)->size_class;
}

uint64_t kb_write_others_charge(const kb_ttl_store *store, const kb_write *write) {
    return store->charged -
           (write->old.record != NULL ? kb_charge_of(store, write->old.record) : 0);
}

bool kb_write_is_too_much(const kb_ttl_store *store, const kb_write *write) {
    return (write->old.record == NULL && store->entries >= store->config.max_entries) ||
           write->charge > store->config.max_charged_bytes - kb_write_others_charge(store, write);
}

/* Gives the expiry policy room for one more entry. */
static kapasite_status grow_policy(kb_ttl_store *store) {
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

/* The slot is claimed last, since compaction between two tries must not meet it half written. */
kapasite_status kb_write_claim(kb_ttl_store *store, kb_write *write) {
    kapasite_status status = KAPASITE_OK;
    if (write->in_place) {
        return status;
    }
    if (kb_body_spills(write->body_size) && write->spill == NULL) {
        write->spill = kb_spills_take(&store->spills, &store->memory, write->body_size, &status);
    }
    const bool adds_key = write->old.record == NULL;
    if (status == KAPASITE_OK && adds_key && !kb_index_has_room(&store->index, write->hash)) {
        status = kb_index_grow(&store->index, &store->memory, &store->slabs, write->hash);
    }
    if (status == KAPASITE_OK && adds_key && store->entries >= store->trackable) {
        status = grow_policy(store);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    const uint32_t size_class = kb_size_class_for(kb_record_size(write->body_size));
    return kb_slabs_take(&store->slabs, &store->memory, size_class, &write->slot);
}

void kb_write_abandon(kb_ttl_store *store, kb_write *write) {
    if (write->slot.record != NULL) {
        kb_slabs_give_back(&store->slabs, &store->memory, write->slot);
    }
    if (write->spill != NULL) {
        kb_spills_give_back(&store->spills, &store->memory, write->spill);
    }
}

/* Writes the sizes, the value and the charge. The value may overlap the record's own. */
static kb_body fill(const kb_write *write, kb_record *record) {
    if (record->spilled) {
        kb_record_spill(record)->key_size = (uint32_t)write->key.size;
        kb_record_spill(record)->value_size = (uint32_t)write->value.size;
    } else {
        record->key_size = write->key.size & KB_INLINE_SIZE_MASK;
        record->value_size = write->value.size & KB_INLINE_SIZE_MASK;
    }
    record->has_charge = write->has_charge;
    const kb_body body = kb_record_body(record);
    kb_bytes_copy(body.value, write->value);
    if (write->has_charge) {
        memcpy(kb_body_charge(body), &write->charge, sizeof write->charge);
    }
    return body;
}

static void fill_slot(const kb_write *write) {
    kb_record *record = write->slot.record;
    record->deadline = KB_TTL_FOREVER;
    if (write->spill != NULL) {
        record->spilled = true;
        kb_record_set_spill(record, write->spill);
    }
    kb_bytes_copy(fill(write, record).key, write->key);
}

/* The listener must hear of the old value first, and may free what the new one is copied from. */
static void overwrite_in_place(kb_ttl_store *store, kb_write write) {
    unsigned char stash[KB_MAX_RECORD_SIZE];
    if (store->config.on_removal != NULL) {
        kb_bytes_copy(stash, write.value);
        write.value.data = stash;
    }
    kb_report(store, write.old.record, kb_exit_for(store, write.old.record, KB_EXIT_REPLACED));
    fill(&write, write.old.record);
}

static kb_slot replace(kb_ttl_store *store, const kb_write *write) {
    if (write->in_place) {
        overwrite_in_place(store, *write);
        return write->old;
    }
    fill_slot(write);
    kb_take_place_of(store, write->slot, write->old, write->hash);
    kb_discard(store, write->old, kb_exit_for(store, write->old.record, KB_EXIT_REPLACED));
    return write->slot;
}

void kb_write_commit(kb_ttl_store *store, const kb_write *write) {
    kb_slot entry = write->slot;
    if (write->old.record == NULL) {
        fill_slot(write);
        kb_probe_insert(&store->index, kb_index_probe(&store->index, write->hash), entry.ref);
    } else {
        entry = replace(store, write);
        kb_touch(store, entry.record);
    }
    entry.record->vacant = false;
    kb_set_deadline(store, entry, write->deadline);
    store->entries++;
    store->charged += write->charge;
}
