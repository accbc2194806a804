#include "cache/block.h"

#include "ttl/removal.h"

kb_pin *kb_block_copy(kb_shard *shard, kb_bytes key, kb_bytes value) {
    const size_t size = KB_PIN_SIZE + sizeof(kb_spill) + kb_body_size(key.size, value.size, true);
    kb_pin *pin = kapasite_allocate(&shard->cache->allocator, size);
    if (pin == NULL) {
        return NULL;
    }
    *pin = (kb_pin){.shard = shard, .is_copy = true};
    kb_spill *spill = kb_pin_spill(pin);
    spill->size = (uint32_t)size;
    spill->key_size = (uint32_t)key.size;
    spill->value_size = (uint32_t)value.size;
    atomic_init(&spill->pins, KB_HAS_LEFT);
    kb_bytes_copy(kb_spill_body(spill).key, key);
    kb_bytes_copy(kb_spill_body(spill).value, value);
    return pin;
}

void kb_block_free_copy(kb_pin *pin) {
    kapasite_release(&pin->shard->cache->allocator, pin, kb_pin_spill(pin)->size);
}

kb_entry kb_block_describe(const kb_pin *pin, int64_t now) {
    const kb_body body = kb_spill_body(kb_pin_spill(pin));
    const uint64_t overhead = pin->shard->cache->config.entry_overhead;
    /* One that has joined another call's queue may have expired after that call's time. */
    const bool is_early = pin->cause == KB_CAUSE_EXPIRED && now < pin->deadline;
    return kb_entry_from(body, kb_body_charged(body, pin->has_charge, overhead), pin->deadline,
                         is_early ? pin->deadline : now, pin->cause);
}

/* The store leaves the pin unwritten, so it is set up whenever a block has no holder. */
static kb_pin *pin_of_record(kb_shard *shard, const kb_record *record) {
    kb_spill *spill = kb_record_spill(record);
    kb_pin *pin = kb_spill_pin(spill);
    if (atomic_load(&spill->pins) == 0) {
        *pin = (kb_pin){.shard = shard, .is_counted = true};
    }
    return pin;
}

kb_pin *kb_block_hold(kb_shard *shard, const kb_record *record, uint32_t holders) {
    kb_pin *pin = pin_of_record(shard, record);
    atomic_fetch_add(&kb_pin_spill(pin)->pins, holders);
    return pin;
}

void kb_block_adopt(void *shard, kb_record *record, uint32_t cause) {
    kb_shard *self = shard;
    kb_pin *pin = pin_of_record(self, record);
    const bool has_listener = self->cache->config.on_removal != NULL;
    pin->deadline = record->deadline;
    pin->has_charge = record->has_charge;
    pin->cause = (uint8_t)(has_listener ? cause : KB_CAUSE_NONE);
    if (atomic_load(&pin->lent) != 0 && !kb_block_is_large(pin)) {
        kb_block_stop_counting(pin);
    }
    if (atomic_fetch_or(&kb_pin_spill(pin)->pins, KB_HAS_LEFT) != 0) {
        return;
    }
    if (has_listener) {
        kb_queue_append(&self->departed, pin);
    } else {
        kb_block_free(pin);
    }
}

void kb_block_stop_counting(kb_pin *pin) {
    if (pin->is_counted) {
        pin->shard->store.memory.bytes.used -= kb_pin_spill(pin)->size;
        pin->is_counted = false;
    }
}

void kb_block_free(kb_pin *pin) {
    kb_ttl_store *store = &pin->shard->store;
    kb_spill *spill = kb_pin_spill(pin);
    store->memory.bytes.used += pin->is_counted ? 0 : spill->size;
    kb_spills_give_back(&store->spills, &store->memory, spill);
}
