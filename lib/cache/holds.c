#include "cache/holds.h"

#include "cache/ledger.h"
#include "cache/shard.h"

/* Half of what the count can hold, which leaves the rest to cells. */
#define MOST_HOLDERS (UINT32_MAX / 2)

/* The first cell is kept for the calls' own holds, so that pins cannot slow a get down. */
static bool fill_cell(const kb_cache *cache, kb_reader *reader, kb_spill *spill, uintptr_t bits,
                      kb_hold *hold) {
    const bool is_pin = bits & KB_CELL_PIN;
    for (size_t i = is_pin; reader != NULL && i < KB_CELLS; i++) {
        if (atomic_load_explicit(&reader->cells[i], memory_order_acquire) == 0) {
            *hold =
                (kb_hold){spill, &reader->cells[i], &reader->pinned_sizes[i], cache->forks, is_pin};
            atomic_store_explicit(hold->pinned_size, 0, memory_order_relaxed);
            atomic_store(hold->cell, kb_link_to(cache->state, spill) | bits);
            return true;
        }
    }
    return false;
}

bool kb_hold_in_cell(const kb_cache *cache, kb_reader *reader, kb_spill *spill, bool is_pin,
                     kb_hold *hold) {
    return fill_cell(cache, reader, spill, is_pin ? KB_CELL_PIN : 0, hold);
}

/* A spill that has counted pins is in its shard's figure already. */
void kb_confirm_hold(const kb_hold *hold) {
    const kb_spill *spill = hold->spill;
    if (hold->is_pin && kb_spill_is_large(spill) && atomic_load(&spill->pins) == 0) {
        atomic_store_explicit(hold->pinned_size, spill->block.size, memory_order_relaxed);
    }
}

static bool note_hold(kb_cache *cache, kb_shard *shard, const kb_hold *hold, int change) {
    return !kb_is_shared(cache) ||
           kb_count_for_member(cache, shard, hold->is_pin ? KB_NOTE_PINS : KB_NOTE_HOLDS,
                               kb_link_to(cache->state, hold->spill), change);
}

bool kb_hold_locked(kb_cache *cache, kb_shard *shard, kb_spill *spill, bool is_pin, kb_hold *hold) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard) && spill->block.shard == shard->number);
    const bool is_detached = spill->block.flags & KB_BLOCK_DETACHED;
    const uintptr_t bits = (is_pin ? KB_CELL_PIN : 0u) | (is_detached ? KB_CELL_COUNTED : 0u);
    if (fill_cell(cache, kb_own_reader(cache), spill, bits, hold)) {
        if (is_detached) {
            kb_count_holder(shard, spill, is_pin, 1);
        } else {
            kb_confirm_hold(hold);
        }
        return true;
    }
    *hold = (kb_hold){0};
    if (atomic_load(&spill->holders) >= MOST_HOLDERS) {
        return false;
    }
    if (is_pin && atomic_load(&spill->pins) == 0) {
        kb_count_cells(cache, shard, spill); /* so that its bytes are not counted twice */
    }
    const kb_hold counted = {.spill = spill, .forks = cache->forks, .is_pin = is_pin};
    kb_count_holder(shard, spill, is_pin, 1);
    if (note_hold(cache, shard, &counted, 1)) {
        *hold = counted;
        return true;
    }
    if (is_detached) { /* which its caller still has */
        kb_count_holder(shard, spill, is_pin, -1);
    } else {
        kb_drop_holder(shard, spill, is_pin);
    }
    return false;
}

void kb_drop_holder(kb_shard *shard, kb_spill *spill, bool is_pin) {
    kb_count_holder(shard, spill, is_pin, -1);
    if (atomic_load(&spill->holders) == 0 && (spill->block.flags & KB_BLOCK_DETACHED)) {
        kb_dispose_of(shard, spill);
    }
}

/* False if the hold is counted, by now if not before. */
static bool end_without_lock(const kb_cache *cache, const kb_hold *hold) {
    if (hold->spill == NULL || kb_is_inherited(cache, hold->forks)) {
        return true;
    }
    uintptr_t cell = hold->cell != NULL ? atomic_load(hold->cell) : KB_CELL_COUNTED;
    return !(cell & KB_CELL_COUNTED) && atomic_compare_exchange_strong(hold->cell, &cell, 0);
}

void kb_let_go_locked(kb_cache *cache, kb_shard *shard, kb_hold *hold) {
    if (!end_without_lock(cache, hold)) {
        KAPASITE_ASSERT(kb_is_locked(cache, shard) && hold->spill->block.shard == shard->number);
        if (hold->cell != NULL) {
            atomic_store(hold->cell, 0);
        } else {
            note_hold(cache, shard, hold, -1);
        }
        kb_drop_holder(shard, hold->spill, hold->is_pin);
    }
    hold->spill = NULL;
}

static KAPASITE_NOINLINE void let_go_counted(kb_cache *cache, kb_hold *hold) {
    const kb_block *block = &hold->spill->block;
    kb_shard *shard = kb_shard_at(cache, kb_block_shard(block));
    for (kb_lock(cache, shard); shard->number != kb_block_shard(block); kb_lock(cache, shard)) {
        kb_unlock(cache, shard);
        shard = kb_shard_at(cache, kb_block_shard(block));
    }
    kb_let_go_locked(cache, shard, hold);
    const kb_departures departed = kb_unlock_quietly(cache, shard);
    if (departed.first != NULL) {
        kb_deliver(cache, departed, kb_cache_time(cache), NULL);
    }
    kb_trim_shard_heap(cache, shard, false);
    kb_trim_large_heap(cache, false);
}

void kb_let_go(kb_cache *cache, kb_hold *hold) {
    if (!end_without_lock(cache, hold)) {
        let_go_counted(cache, hold);
    }
    hold->spill = NULL;
}

kb_pin *kb_make_pin(kb_cache *cache, uint64_t hash, kb_lifetime lifetime, size_t size) {
    const size_t block_size = kb_padded(sizeof(kb_pin)) + size;
    kb_pin *pin = kapasite_allocate(&cache->allocator, block_size);
    if (pin != NULL) {
        pin->cache = cache;
        pin->size = block_size;
        atomic_init(&pin->shares, 1);
        pin->hash = hash;
        pin->lifetime = lifetime;
        pin->value = (kb_bytes){kb_pin_room(pin), size};
        pin->hold.spill = NULL;
    }
    return pin;
}

kb_pin *kb_pin_copy(kb_cache *cache, uint64_t hash, kb_lifetime lifetime, kb_bytes value) {
    kb_pin *pin = kb_make_pin(cache, hash, lifetime, value.size);
    if (pin != NULL) {
        kb_bytes_copy(kb_pin_room(pin), value);
    }
    return pin;
}

void kb_pin_take_hold(kb_pin *pin, kb_hold *hold) {
    const kb_pair pair = kb_spill_pair(hold->spill);
    pin->value = (kb_bytes){pair.value, pair.value_size};
    pin->hold = *hold;
    hold->spill = NULL;
}

kb_pin *kb_pin_spill(kb_cache *cache, kb_shard *shard, uint64_t hash, kb_lifetime lifetime,
                     kb_spill *spill) {
    kb_pin *pin = kb_make_pin(cache, hash, lifetime, 0);
    kb_hold hold;
    if (pin != NULL && kb_hold_locked(cache, shard, spill, true, &hold)) {
        kb_pin_take_hold(pin, &hold);
        return pin;
    }
    kb_pin_release(pin);
    return NULL;
}

kb_pin *kb_pin_record(kb_cache *cache, kb_shard *shard, uint64_t hash, kb_record *record) {
    if (kb_is_spilled(record)) {
        return kb_pin_spill(cache, shard, hash, kb_lifetime_of(record),
                            kb_spill_of(&shard->store, record));
    }
    const kb_pair pair = kb_pair_of(&shard->store, record);
    return kb_pin_copy(cache, hash, kb_lifetime_of(record),
                       (kb_bytes){pair.value, pair.value_size});
}

void kb_pin_release(kb_pin *pin) {
    /* Its only holder needs no atomic subtraction to know that it is the last. */
    if (pin == NULL || (atomic_load_explicit(&pin->shares, memory_order_acquire) != 1 &&
                        atomic_fetch_sub(&pin->shares, 1) != 1)) {
        return;
    }
    kb_cache *cache = pin->cache;
    if (pin->hold.spill != NULL) {
        kb_let_go(cache, &pin->hold);
    }
    kapasite_release(&cache->allocator, pin, pin->size);
}

const void *kb_pin_value(const kb_pin *pin, size_t *value_size) {
    if (value_size != NULL) {
        *value_size = pin != NULL ? pin->value.size : 0;
    }
    return pin != NULL ? pin->value.data : NULL;
}

kapasite_status kb_pin_describe(const kb_pin *pin, kb_pin_info *out, size_t out_size) {
    if (pin == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    const kb_lifetime lifetime = pin->lifetime;
    const int64_t now = kb_cache_time(pin->cache);
    const kb_pin_info info = {
        .flags = lifetime.fresh_until <= now ? KB_PIN_STALE : 0,
        .age = lifetime.stored_at != KB_NOT_KEPT ? kb_time_left(now, lifetime.stored_at) : -1,
        .fresh_left = kb_time_left(lifetime.fresh_until, now),
        .time_left = kb_time_left(lifetime.deadline, now),
    };
    kapasite_struct_out(out, out_size, &info, sizeof info);
    return KAPASITE_OK;
}
