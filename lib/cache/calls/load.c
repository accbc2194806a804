/* The ways in which its owner ends a load, and the room that it can reserve for the value. */
#include "cache/loads.h"
#include "cache/shard.h"
#include "cache/storing.h"
#include "ttl/config.h"
#include "ttl/put.h"

static kb_bytes reserved_room(const kb_load *load) {
    if (load->draft.spill != NULL) {
        const kb_pair pair = kb_spill_pair(load->draft.spill);
        return (kb_bytes){pair.value, pair.value_size};
    }
    return load->buffer != NULL ? load->buffer->value : kb_bytes_from(NULL, 0);
}

static void drop_room(kb_load *load) {
    kb_let_go(load->cache, &load->draft);
    kb_pin_release(load->buffer);
    load->buffer = NULL;
}

static void free_load(kb_load *load) {
    drop_room(load);
    kapasite_release(&load->cache->allocator, load, sizeof *load + load->key.bytes.size);
}

static bool is_running(kb_shard *shard, const kb_load *load) {
    return kb_find_own_load(shard, load).note != NULL;
}

void kb_load_fail_with(kb_load *load, int64_t retry_after, const void *reason, size_t reason_size) {
    if (load == NULL) {
        return;
    }
    kb_cache *cache = load->cache;
    kb_shard *shard = kb_enter_home(cache, load->key.hash);
    if (is_running(shard, load)) {
        const size_t size =
            reason != NULL ? (size_t)kapasite_min(reason_size, KB_MAX_REASON_SIZE) : 0;
        kb_fail_load(shard, load, retry_after, kb_bytes_from(reason, size));
    }
    kb_leave_shard(cache, shard);
    free_load(load);
}

void kb_load_fail(kb_load *load, int64_t retry_after) {
    kb_load_fail_with(load, retry_after, NULL, 0);
}

/* One call that ends a load with a value. */
typedef struct finishing {
    kb_load *load;
    kb_shard *shard; /* the key's, which is being written */
    kb_storing storing;
    bool is_in_room;       /* the value lies in the load's own room */
    const kb_pin *renewed; /* or in this */
    bool wants_pin;        /* for the caller */
    kb_pin *pin;
} finishing;

static kapasite_status prepare_loaded(kb_storing *storing, kb_shard *shard) {
    return is_running(shard, storing->context) ? KAPASITE_OK : KAPASITE_NOT_APPLIED;
}

static bool has_own_waiters(const kb_load *load) {
    return kb_has_waiters(load->cache, load->key.hash, load->generation);
}

static kb_lifetime lifetime_if_stored(const finishing *call) {
    const kb_put_options *options = &call->storing.options;
    const int64_t now = call->shard->store.now, fresh_until = kb_fresh_until(now, options);
    return (kb_lifetime){now, fresh_until, kb_time_after(fresh_until, options->stale_ttl)};
}

/* It takes the room over from the load. */
static kb_pin *pin_room(kb_load *load, kb_lifetime lifetime, size_t size) {
    kb_pin *pin = load->buffer;
    if (pin != NULL) {
        load->buffer = NULL;
        pin->lifetime = lifetime;
    } else if ((pin = kb_make_pin(load->cache, load->key.hash, lifetime, 0)) != NULL) {
        kb_pin_take_hold(pin, &load->draft);
    }
    if (pin != NULL) {
        pin->value.size = size;
    }
    return pin;
}

/* With no memory for a pin, the waiters start again and find the entry. */
static void pin_stored(finishing *call) {
    kb_load *load = call->load;
    kb_record *record = kb_find(&call->shard->store, load->key).record;
    if (record == NULL || !(call->wants_pin || has_own_waiters(load))) {
        return;
    }
    if (load->draft.spill != NULL && call->storing.draft == load->draft.spill) {
        call->pin = pin_room(load, kb_lifetime_of(record), call->storing.value.size);
    } else {
        call->pin = kb_pin_record(load->cache, call->shard, load->key.hash, record);
    }
}

/* The lock is let go while a value is copied. */
static void pin_unkept(finishing *call) {
    kb_load *load = call->load;
    const kb_lifetime lifetime = lifetime_if_stored(call);
    if (call->renewed != NULL) {
        call->pin = kapasite_without_const(call->renewed);
        atomic_fetch_add(&call->pin->shares, 1);
    } else if (call->is_in_room) {
        call->pin = pin_room(load, lifetime, call->storing.value.size);
    } else {
        kb_leave_shard(load->cache, call->shard);
        call->pin = kb_pin_copy(load->cache, load->key.hash, lifetime, call->storing.value);
        call->shard = kb_enter_home(load->cache, load->key.hash);
    }
}

/* The listener will hear of a copy, once the last waiter has released it. False if there is none
 * after all. */
static bool pin_as_evicted(finishing *call) {
    kb_load *load = call->load;
    kb_cache *cache = load->cache;
    const kb_storing *storing = &call->storing;
    kb_leave_shard(cache, call->shard);
    kb_spill *spill = kb_take_outside_spill(cache, load->key.bytes, storing->value);
    kb_shard *shard = call->shard = kb_enter_home(cache, load->key.hash);
    if (spill == NULL) {
        return false;
    }
    spill->block.shard = (uint8_t)shard->number;
    const kb_lifetime lifetime = lifetime_if_stored(call);
    if (!is_running(shard, load) ||
        (call->pin = kb_pin_spill(cache, shard, load->key.hash, lifetime, spill)) == NULL) {
        kb_free_spill(shard, spill);
        return false;
    }
    const kb_write write =
        kb_plan_write(&shard->store, load->key, storing->value, &storing->options, NULL);
    kb_note_departure(cache, spill, KB_CAUSE_EVICTED,
                      (kb_farewell){lifetime.deadline, write.charge});
    shard->store.puts++;
    shard->store.exits[KB_EXIT_EVICTED].count++;
    return true;
}

/* For a value that the put has refused with `status`. Returns the call's status. */
static kapasite_status share_unkept(finishing *call, kapasite_status status) {
    kb_load *load = call->load;
    const kb_load_note *note = kb_load_note_of(kb_find_own_load(call->shard, load));
    const bool has_waiters = note != NULL && (note->is_awaited || has_own_waiters(load));
    if (has_waiters && kb_has_listener(load->cache) && call->renewed == NULL) {
        status = pin_as_evicted(call) ? KAPASITE_OK : status;
    } else if (has_waiters || call->wants_pin) {
        pin_unkept(call);
    }
    if (!is_running(call->shard, load)) {
        return KAPASITE_NOT_APPLIED;
    }
    kb_finish_load(call->shard, load, call->pin, false);
    return status;
}

/* The load has shown that the key's value is out of date, though the new one cannot be kept. */
static void drop_outdated_value(finishing *call) {
    kb_load *load = call->load;
    if (call->renewed == NULL && kb_cache_evicts(load->cache) && is_running(call->shard, load)) {
        kb_set_ttl(&call->shard->store, load->key, 0, 0);
    }
}

static bool is_dead_on_arrival(const finishing *call) {
    return is_running(call->shard, call->load) &&
           lifetime_if_stored(call).deadline <= call->shard->store.now;
}

/* It frees the load. `out` may be NULL. */
static kapasite_status finish_load(finishing *call, kb_pin **out) {
    kb_load *load = call->load;
    kb_cache *cache = load->cache;
    call->storing.key = load->key;
    call->storing.prepare = prepare_loaded;
    call->storing.context = load;
    call->storing.is_old_news = true;
    call->wants_pin = out != NULL && !kb_is_inherited(cache, load->forks);
    call->shard = kb_enter_home(cache, load->key.hash);
    kapasite_status status = kb_store_value(cache, &call->shard, &call->storing);
    if (status == KAPASITE_OK) {
        pin_stored(call);
        kb_finish_load(call->shard, load, call->pin, true);
    } else if (status < 0 || (status == KAPASITE_NOT_APPLIED && is_dead_on_arrival(call))) {
        if (status == KAPASITE_ERR_LIMIT) {
            drop_outdated_value(call);
        }
        status = share_unkept(call, status);
    } else {
        if (is_running(call->shard, load)) { /* its own options have declined it */
            kb_fail_load(call->shard, load, 0, kb_bytes_from(NULL, 0));
        }
        if (call->wants_pin) {
            pin_unkept(call);
        }
    }
    kb_leave_after_put(cache, call->shard, call->storing.value.size);
    free_load(load);
    if (out != NULL) {
        *out = call->pin;
    } else {
        kb_pin_release(call->pin);
    }
    return status;
}

/* Fails the load unless its options are good, and `status`, which is about its value. */
static kapasite_status check_finish(finishing *call, const kb_put_options *options,
                                    kapasite_status status) {
    const kapasite_status verdict =
        call->load != NULL ? kb_put_options_read(&call->storing.options, options).status
                           : KAPASITE_ERR_INVALID;
    status = verdict != KAPASITE_OK ? verdict : status;
    if (status != KAPASITE_OK) {
        kb_load_fail(call->load, 0);
    }
    return status;
}

kapasite_status kb_load_finish_with(kb_load *load, const void *value, size_t value_size,
                                    const kb_put_options *options) {
    finishing call = {.load = load, .storing.value = kb_bytes_from(value, value_size)};
    const kapasite_status status =
        check_finish(&call, options, kb_bytes_check(value, value_size, KB_MAX_VALUE_SIZE));
    return status == KAPASITE_OK ? finish_load(&call, NULL) : status;
}

kapasite_status kb_load_finish(kb_load *load, const void *value, size_t value_size, int64_t ttl) {
    const kb_put_options options = {.struct_size = sizeof options, .ttl = ttl};
    return kb_load_finish_with(load, value, value_size, &options);
}

static bool would_spill(const kb_load *load, size_t size) {
    return kb_pair_size(load->key.bytes.size, size) >= KB_LEAST_SPILLED_BODY;
}

/* Moves the first `kept` bytes to new room of `size`. False, with nothing changed, without memory.
 */
static bool move_room(kb_load *load, size_t size, size_t kept, bool may_be_draft) {
    kb_cache *cache = load->cache;
    kb_load moved = {.cache = cache};
    if (may_be_draft && would_spill(load, size)) {
        kb_shard *shard = kb_enter_home(cache, load->key.hash);
        if (is_running(shard, load)) {
            kb_reserve_draft(cache, &shard, load->key, size, &moved.draft);
        }
        kb_leave_shard(cache, shard);
    }
    if (moved.draft.spill == NULL &&
        (moved.buffer = kb_make_pin(cache, load->key.hash, (kb_lifetime){0}, size)) == NULL) {
        return false;
    }
    memcpy(kapasite_without_const(reserved_room(&moved).data), reserved_room(load).data, kept);
    drop_room(load);
    load->draft = moved.draft;
    load->buffer = moved.buffer;
    return true;
}

kapasite_status kb_load_reserve(kb_load *load, size_t size, void **buffer) {
    if (buffer == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *buffer = NULL;
    if (load == NULL || kb_is_inherited(load->cache, load->forks)) {
        return KAPASITE_ERR_INVALID;
    }
    if (size > KB_MAX_VALUE_SIZE) {
        return KAPASITE_ERR_LIMIT;
    }
    const size_t room = reserved_room(load).size;
    /* Room that grows is held twice over, for a value that may not be kept in the end. */
    const bool may_be_draft = room == 0 || room + size <= kb_limit_on(load->cache, KB_BYTES) / 8;
    if ((size > room || room == 0) && !move_room(load, size, load->reserved, may_be_draft)) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    load->reserved = size;
    *buffer = kapasite_without_const(reserved_room(load).data);
    return KAPASITE_OK;
}

/* A draft that is too large is copied from. If it takes much of the cache, it goes first. */
static void choose_what_to_commit(finishing *call, size_t size) {
    kb_load *load = call->load;
    const size_t room = reserved_room(load).size;
    if (load->draft.spill != NULL && size >= room - room / 8 && would_spill(load, size)) {
        call->storing.draft = load->draft.spill;
        call->storing.draft->value_size = (uint32_t)size;
    } else if (load->draft.spill != NULL && room > kb_limit_on(load->cache, KB_BYTES) / 4) {
        move_room(load, size, size, false);
    }
    call->is_in_room = load->buffer != NULL || call->storing.draft != NULL;
    call->storing.value = (kb_bytes){reserved_room(load).data, size};
}

kapasite_status kb_load_commit(kb_load *load, size_t value_size, const kb_put_options *options,
                               kb_pin **value) {
    if (value != NULL) {
        *value = NULL;
    }
    finishing call = {.load = load};
    const bool is_reserved = load != NULL && value_size <= load->reserved;
    const kapasite_status status =
        check_finish(&call, options, is_reserved ? KAPASITE_OK : KAPASITE_ERR_INVALID);
    if (status != KAPASITE_OK) {
        return status;
    }
    if (kb_is_inherited(load->cache, load->forks)) {
        free_load(load);
        return KAPASITE_NOT_APPLIED;
    }
    call.storing.options.flags |= KB_PUT_TIMES;
    choose_what_to_commit(&call, value_size);
    return finish_load(&call, value);
}

static bool is_of_same_key(const kb_load *load, const kb_pin *value) {
    if (load == NULL || value == NULL || value->cache != load->cache ||
        value->hash != load->key.hash) {
        return false;
    }
    const kb_spill *spill = value->hold.spill;
    const kb_bytes key = load->key.bytes;
    return spill == NULL || (!kb_is_inherited(load->cache, value->hold.forks) &&
                             spill->key_size == key.size && kb_bytes_match(key, spill->body));
}

kapasite_status kb_load_renew(kb_load *load, const kb_pin *value, const kb_put_options *options) {
    finishing call = {.load = load, .renewed = value};
    const kapasite_status status = check_finish(
        &call, options, is_of_same_key(load, value) ? KAPASITE_OK : KAPASITE_ERR_INVALID);
    if (status != KAPASITE_OK) {
        return status;
    }
    call.storing.value = value->value;
    call.storing.draft = value->hold.spill;
    call.storing.options.flags |= KB_PUT_TIMES;
    return finish_load(&call, NULL);
}
