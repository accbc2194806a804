#include "cache/holding.h"

#include "cache/departures.h"
#include "ttl/get.h"

/* Half of what the count can hold, which leaves the rest to waiters and to calls' own holds. */
#define MOST_PINS (KB_HAS_LEFT / 2)

kb_pin *kb_pin_copy(kb_pin *copy, uint32_t count) {
    if (copy != NULL) {
        atomic_store_explicit(&kb_pin_spill(copy)->pins, KB_HAS_LEFT | count, memory_order_relaxed);
    }
    return copy;
}

kb_pin *kb_pin_record(kb_shard *shard, kb_record *record, uint32_t count) {
    if (!record->spilled) {
        const kb_body body = kb_record_body(record);
        const kb_bytes value = {body.value, body.value_size};
        return kb_pin_copy(kb_block_copy(shard, kb_bytes_from(NULL, 0), value), count);
    }
    if (atomic_load(&kb_record_spill(record)->pins) >= MOST_PINS) {
        return NULL;
    }
    kb_pin *pin = kb_block_hold(shard, record, count);
    if (atomic_fetch_add(&pin->lent, count) == 0 && kb_block_is_large(pin)) {
        atomic_fetch_add(&shard->cache->pinned_bytes, kb_pin_spill(pin)->size);
    }
    return pin;
}

void kb_let_go(kb_pin *held) {
    if (atomic_fetch_sub(&kb_pin_spill(held)->pins, 1) == (KB_HAS_LEFT | 1)) {
        kb_pin_queue alone = {0};
        kb_queue_append(&alone, held);
        const bool is_heard_of = held->cause != KB_CAUSE_NONE;
        kb_dispose(alone, is_heard_of ? kb_cache_time(held->shard->cache) : 0, NULL);
    }
}

void kb_pin_release(kb_pin *pin) {
    if (pin == NULL) {
        return;
    }
    if (!pin->is_copy && atomic_fetch_sub(&pin->lent, 1) == 1 && kb_block_is_large(pin)) {
        atomic_fetch_sub(&pin->shard->cache->pinned_bytes, kb_pin_spill(pin)->size);
    }
    kb_let_go(pin);
}

const void *kb_pin_value(const kb_pin *pin, size_t *value_size) {
    const kb_body body = pin != NULL ? kb_spill_body(kb_pin_spill(pin)) : (kb_body){0};
    kb_set_outputs(NULL, value_size, NULL, body.value_size);
    return body.value;
}
