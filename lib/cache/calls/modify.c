/* The calls that read a key and change it as one step. */
#include "cache/departures.h"
#include "cache/sighting.h"
#include "cache/storing.h"
#include "cache/warming.h"
#include "ttl/get.h"

/* Ends the hold. */
static kapasite_status store_and_leave(kb_shard *shard, kb_storing *storing) {
    const kapasite_status status = kb_store_value(shard, storing);
    if (status == KAPASITE_OK) {
        kb_loads_note_write(&shard->loads, storing->key);
    }
    return kb_leave_after_put(shard, status);
}

typedef struct addition {
    int64_t delta, sum;
} addition;

static kapasite_status prepare_sum(kb_storing *storing, kb_shard *shard) {
    addition *adding = storing->context;
    kb_record *record = kb_peek(&shard->store, storing->key);
    int64_t count = 0;
    storing->options.flags = KB_PUT_KEEP_TTL;
    if (record != NULL) {
        const kb_body body = kb_record_body(record);
        if (body.value_size != sizeof count) {
            return KAPASITE_ERR_INVALID;
        }
        memcpy(&count, body.value, sizeof count);
        storing->options.flags |= record->has_charge ? KB_PUT_CHARGE : 0u;
        storing->options.charge = kb_charge_of(&shard->store, record);
    }
    return __builtin_add_overflow(count, adding->delta, &adding->sum) ? KAPASITE_ERR_LIMIT
                                                                      : KAPASITE_OK;
}

kapasite_status kb_cache_add(kb_cache *cache, const void *key, size_t key_size, int64_t delta,
                             int64_t ttl, int64_t *sum) {
    addition adding = {.delta = delta};
    kapasite_status status =
        ttl > 0 ? kb_cache_check_key(cache, key, key_size) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        kb_storing storing = {.key = kb_cache_key(cache, key, key_size),
                              .value = kb_bytes_from(&adding.sum, sizeof adding.sum),
                              .options.ttl = ttl,
                              .prepare = prepare_sum,
                              .context = &adding};
        kb_shard *shard = kb_warm(cache, storing.key);
        kb_shard_enter(shard);
        status = store_and_leave(shard, &storing);
    }
    if (sum != NULL) {
        *sum = status == KAPASITE_OK ? adding.sum : 0;
    }
    return status;
}

/* The entry has changed since the callback saw it. No other step of a write gives this status. */
#define IS_STALE KAPASITE_DONE

/* One try of kb_cache_modify(). */
typedef struct modification {
    kb_shard *shard;
    kb_key key;
    bool has_entry;
    kb_sighting seen;
} modification;

/* An entry that has changed and changed back is as good as one that has not. */
static bool is_as_seen(const modification *change) {
    const kb_ttl_store *store = &change->shard->store;
    kb_record *record = kb_peek(store, change->key);
    if (record == NULL || !change->has_entry) {
        return record == NULL && !change->has_entry;
    }
    return record->deadline == change->seen.entry.deadline &&
           kb_charge_of(store, record) == change->seen.entry.charge &&
           kb_sighting_has_value(&change->seen, record);
}

static kapasite_status prepare_replacement(kb_storing *storing, kb_shard *shard) {
    (void)shard;
    return is_as_seen(storing->context) ? KAPASITE_OK : IS_STALE;
}

static kapasite_status replace_as_seen(modification *change, const kb_replacement *wanted) {
    const kapasite_status status =
        wanted->ttl > 0 || (wanted->ttl == 0 && change->has_entry)
            ? kb_bytes_check(wanted->value, wanted->value_size, KB_MAX_VALUE_SIZE)
            : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_storing storing = {
        .key = change->key,
        .value = kb_bytes_from(wanted->value, wanted->value_size),
        .options = {.flags = (wanted->ttl == 0 ? KB_PUT_KEEP_TTL : 0u) |
                             (wanted->charge != 0 ? KB_PUT_CHARGE : 0u),
                    .ttl = wanted->ttl,
                    .charge = wanted->charge},
        .prepare = prepare_replacement,
        .context = change,
    };
    kb_shard_enter(change->shard);
    return store_and_leave(change->shard, &storing);
}

static kapasite_status remove_as_seen(const modification *change) {
    kb_ttl_store *store = kb_shard_enter(change->shard);
    if (!is_as_seen(change)) {
        return kb_shard_leave(change->shard, IS_STALE);
    }
    if (change->has_entry) {
        kb_remove(store, kb_find(store, change->key), change->key.hash, KB_EXIT_REMOVED);
    }
    kb_loads_note_write(&change->shard->loads, change->key);
    return kb_shard_leave(change->shard, change->has_entry ? KAPASITE_OK : KAPASITE_NOT_FOUND);
}

static kapasite_status try_modifying(modification change, bool is_first, kb_modify_fn decide,
                                     void *context) {
    _Alignas(KB_WORD) unsigned char copy[KB_MAX_RECORD_SIZE];
    kb_ttl_store *store = kb_shard_enter(change.shard);
    kb_record *record = is_first ? kb_get(store, change.key) : kb_peek(store, change.key);
    change.has_entry = record != NULL;
    if (change.has_entry) {
        change.seen = kb_sight(change.shard, record, copy);
    }
    kb_shard_leave_with(change.shard, NULL);

    kb_replacement wanted = {0};
    const uint32_t action = decide(context, change.has_entry ? &change.seen.entry : NULL, &wanted);
    const kapasite_status status = action == KB_KEEP      ? KAPASITE_NOT_APPLIED
                                   : action == KB_REMOVE  ? remove_as_seen(&change)
                                   : action == KB_REPLACE ? replace_as_seen(&change, &wanted)
                                                          : KAPASITE_ERR_INVALID;
    kb_sighting_end(&change.seen);
    return status;
}

kapasite_status kb_cache_modify(kb_cache *cache, const void *key, size_t key_size,
                                kb_modify_fn decide, void *context) {
    kapasite_status status =
        decide != NULL ? kb_cache_check_key(cache, key, key_size) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    const modification change = {.shard = kb_warm(cache, hashed), .key = hashed};
    status = try_modifying(change, true, decide, context);
    while (status == IS_STALE) {
        status = try_modifying(change, false, decide, context);
    }
    return status;
}
