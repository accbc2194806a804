/* The calls that change one key: without reading it first, or reading it in the same step. */
#include "cache/loads.h"
#include "cache/read.h"
#include "cache/shard.h"
#include "cache/storing.h"
#include "ttl/config.h"
#include "ttl/get.h"
#include "ttl/put.h"

enum {
    TRIES_THAT_MIND_DEADLINE = 2
};

/* Ends the hold. */
static KAPASITE_NOINLINE kapasite_status store_and_leave(kb_cache *cache, kb_shard *shard,
                                                         kb_storing *storing) {
    const kapasite_status status = kb_store_value(cache, &shard, storing);
    kb_leave_after_put(cache, shard, storing->value.size);
    return status;
}

/* Its writer has still seen a newer value than any load has. */
static KAPASITE_COLD kapasite_status refuse_for_size(kb_cache *cache, kb_key key) {
    kb_shard *shard = kb_enter_home(cache, key.hash);
    kb_before_write(cache, shard, key);
    kb_after_write(cache, shard, key, true);
    kb_leave_shard(cache, shard);
    return KAPASITE_ERR_LIMIT;
}

/* The commonest put changes nothing that the shard would have to settle, unless its deadline is the
 * soonest. False, with nothing done, for any other. */
static KAPASITE_ALWAYS_INLINE bool overwrite_and_leave(kb_cache *cache, kb_shard *shard,
                                                       kb_write write,
                                                       const kb_put_options *options) {
    kb_ttl_store *store = &shard->store;
    if (kb_tracker_is_behind(&store->tracker, store->now)) {
        return false;
    }
    const int64_t quiet_until = store->tracker.quiet_until;
    if (kb_judge_write(store, &write, options) != KAPASITE_OK ||
        !kb_overwrite_quickly(store, write)) {
        return false;
    }
    shard->overwrites++;
    if (KAPASITE_UNLIKELY(kb_upkeep_is_due(cache, kb_writes_to(shard)) ||
                          store->tracker.quiet_until != quiet_until)) {
        kb_leave_after_put(cache, shard, 0);
    } else {
        kb_unlock(cache, shard);
    }
    return true;
}

static KAPASITE_ALWAYS_INLINE kapasite_status put_checked(kb_cache *cache, const void *key,
                                                          size_t key_size, const void *value,
                                                          size_t value_size,
                                                          const kb_put_options *options) {
    kapasite_status status = value != NULL || value_size == 0
                                 ? kb_cache_check_key(cache, key, key_size)
                                 : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    const kb_bytes bytes = kb_bytes_from(value, value_size);
    if (value_size > KB_MAX_VALUE_SIZE) {
        return refuse_for_size(cache, hashed);
    }
    kb_prefetch_record(cache, hashed.hash, true);
    kb_shard *shard = kb_enter_home(cache, hashed.hash);
    kb_ttl_store *store = &shard->store;
    kb_before_write(cache, shard, hashed);
    kb_write write = kb_plan_write(store, hashed, bytes, options, NULL);
    if (write.old.record != NULL && shard->notes == 0 &&
        overwrite_and_leave(cache, shard, write, options)) {
        return KAPASITE_OK;
    }
    kb_tell_of_own_gets(cache, shard);
    status = value_size < KB_LARGE_SIZE ? kb_put_as_planned(store, write, options) : KB_NO_ROOM;
    if (KAPASITE_UNLIKELY(status == KB_NO_ROOM)) {
        return store_and_leave(cache, shard,
                               &(kb_storing){.key = hashed,
                                             .value = bytes,
                                             .options = *options,
                                             .has_tried = value_size < KB_LARGE_SIZE});
    }
    kb_after_write(cache, shard, hashed, kb_counts_as_write(options, status));
    kb_leave_after_put(cache, shard, value_size);
    return status;
}

KAPASITE_INLINE_CALLEES kapasite_status kb_cache_put(kb_cache *cache, const void *key,
                                                     size_t key_size, const void *value,
                                                     size_t value_size, int64_t ttl) {
    const kb_put_options options = {.ttl = ttl};
    return ttl > 0 ? put_checked(cache, key, key_size, value, value_size, &options)
                   : KAPASITE_ERR_INVALID;
}

kapasite_status kb_cache_put_with(kb_cache *cache, const void *key, size_t key_size,
                                  const void *value, size_t value_size,
                                  const kb_put_options *options) {
    kb_put_options checked;
    const kapasite_status status = kb_put_options_read(&checked, options).status;
    return status == KAPASITE_OK ? put_checked(cache, key, key_size, value, value_size, &checked)
                                 : status;
}

kapasite_status kb_cache_set_ttl(kb_cache *cache, const void *key, size_t key_size, int64_t ttl,
                                 uint32_t conditions) {
    kapasite_status status = kb_check_conditions(conditions);
    if (status == KAPASITE_OK) {
        status = kb_cache_check_key(cache, key, key_size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    kb_prefetch_group(cache, hashed.hash);
    kb_shard *shard = kb_enter_home(cache, hashed.hash);
    kb_before_write(cache, shard, hashed);
    status = kb_set_ttl(&shard->store, hashed, ttl, conditions);
    kb_after_write(cache, shard, hashed,
                   status == KAPASITE_OK || (status == KAPASITE_NOT_FOUND && ttl <= 0));
    kb_leave_shard(cache, shard);
    kb_trim_large_heap(cache, false);
    return status;
}

kapasite_status kb_cache_remove(kb_cache *cache, const void *key, size_t key_size) {
    return kb_cache_set_ttl(cache, key, key_size, 0, 0);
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
        const kb_pair pair = kb_pair_of(&shard->store, record);
        if (pair.value_size != sizeof count) {
            return KAPASITE_ERR_INVALID;
        }
        memcpy(&count, pair.value, sizeof count);
        storing->options.flags |= record->header.has_charge ? KB_PUT_CHARGE : 0u;
        storing->options.charge = kb_charge_of(&shard->store.table, record);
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
        kb_prefetch_group(cache, storing.key.hash);
        status = store_and_leave(cache, kb_enter_home(cache, storing.key.hash), &storing);
    }
    if (sum != NULL) {
        *sum = status == KAPASITE_OK ? adding.sum : 0;
    }
    return status;
}

/* The entry has changed since the callback saw it. No other step of a write gives this status. */
#define HAS_CHANGED KAPASITE_DONE

/* One call of kb_cache_modify(). */
typedef struct modification {
    kb_cache *cache;
    kb_key key;
    uint64_t tries; /* before this one */
    bool has_entry;
    kb_entry entry;
    kb_reading reading;
} modification;

/* An entry that has changed and changed back is as good as one that has not. */
static bool is_as_seen(const modification *change, const kb_shard *shard) {
    kb_record *record = kb_peek(&shard->store, change->key);
    if (record == NULL || !change->has_entry) {
        return record == NULL && !change->has_entry;
    }
    return (record->deadline == change->entry.deadline ||
            change->tries >= TRIES_THAT_MIND_DEADLINE) &&
           kb_charge_of(&shard->store.table, record) == change->entry.charge &&
           kb_has_seen_value(shard, record, &change->reading.seen);
}

static kapasite_status prepare_replacement(kb_storing *storing, kb_shard *shard) {
    return is_as_seen(storing->context, shard) ? KAPASITE_OK : HAS_CHANGED;
}

static kapasite_status replace_as_seen(modification *change, const kb_replacement *wanted) {
    const kapasite_status status =
        wanted->ttl > 0 || (wanted->ttl == 0 && change->has_entry)
            ? kb_bytes_check(wanted->value, wanted->value_size, KB_MAX_VALUE_SIZE)
            : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status == KAPASITE_ERR_LIMIT ? refuse_for_size(change->cache, change->key) : status;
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
    return store_and_leave(change->cache, kb_enter_home(change->cache, change->key.hash), &storing);
}

static kapasite_status remove_as_seen(const modification *change) {
    kb_cache *cache = change->cache;
    kb_shard *shard = kb_enter_home(cache, change->key.hash);
    kb_before_write(cache, shard, change->key);
    const bool is_unchanged = is_as_seen(change, shard);
    if (is_unchanged && change->has_entry) {
        kb_remove(&shard->store, kb_find(&shard->store, change->key), change->key.hash,
                  KB_EXIT_REMOVED);
    }
    kb_after_write(cache, shard, change->key, is_unchanged);
    kb_leave_shard(cache, shard);
    if (!is_unchanged) {
        return HAS_CHANGED;
    }
    return change->has_entry ? KAPASITE_OK : KAPASITE_NOT_FOUND;
}

static kapasite_status carry_out(modification *change, uint32_t action,
                                 const kb_replacement *wanted) {
    switch (action) {
    case KB_KEEP:
        return KAPASITE_NOT_APPLIED;
    case KB_REMOVE:
        return remove_as_seen(change);
    case KB_REPLACE:
        return replace_as_seen(change, wanted);
    default:
        return KAPASITE_ERR_INVALID;
    }
}

static kapasite_status try_modifying(modification *change, kb_modify_fn decide, void *context) {
    kb_reading *reading = &change->reading;
    const uint32_t how = KB_READ_WITH_TIME | (change->tries == 0 ? KB_READ_AS_GET : 0u);
    kapasite_status status = kb_read(change->cache, reading, change->key, how);
    if (status < 0) {
        return status;
    }
    change->has_entry = status == KAPASITE_OK;
    if (change->has_entry) {
        change->entry = kb_describe_seen(change->cache, &reading->seen, reading->now);
    }
    kb_replacement wanted = {0};
    status = carry_out(change, decide(context, change->has_entry ? &change->entry : NULL, &wanted),
                       &wanted);
    kb_let_go(change->cache, &reading->seen.hold);
    return status;
}

kapasite_status kb_cache_modify(kb_cache *cache, const void *key, size_t key_size,
                                kb_modify_fn decide, void *context) {
    kapasite_status status =
        decide != NULL ? kb_cache_check_key(cache, key, key_size) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    modification change;
    change.cache = cache;
    change.key = kb_cache_key(cache, key, key_size);
    change.tries = 0;
    while ((status = try_modifying(&change, decide, context)) == HAS_CHANGED) {
        change.tries++;
    }
    return status;
}
