/* Puts: their conditions and deadlines, and the short way in when there is room. */
#include "ttl/put.h"

#include "ttl/compaction.h"
#include "ttl/deadline.h"
#include "ttl/full.h"
#include "ttl/put_options.h"
#include "ttl/removal.h"

/* Above the 13 units that one entry can cost the wheel, so that puts alone keep up with expiry. */
enum {
    UPKEEP_PER_PUT = 16
};

static inline int64_t deadline_for(const kb_ttl_store *store, const kb_put_options *options,
                                   const kb_record *live) {
    if ((options->flags & KB_PUT_KEEP_TTL) && live != NULL) {
        return live->deadline;
    }
    if (options->flags & KB_PUT_DEADLINE) {
        return options->deadline;
    }
    return options->ttl != 0 ? kb_time_after(store->now, options->ttl) : KB_TTL_FOREVER;
}

/* Decides whether the value is to be stored, and until when. */
static KAPASITE_ALWAYS_INLINE kapasite_status apply_options(kb_ttl_store *store, kb_slot old,
                                                            uint64_t hash,
                                                            const kb_put_options *options,
                                                            int64_t *deadline) {
    const kb_record *live =
        old.record != NULL && !kb_is_dead(store, old.record) ? old.record : NULL;
    if ((options->flags & KB_PUT_IF_ABSENT) && live != NULL) {
        return KAPASITE_NOT_APPLIED;
    }
    const bool missing = (options->flags & KB_PUT_IF_PRESENT) && live == NULL;
    *deadline = deadline_for(store, options, live);
    if (KAPASITE_LIKELY(!missing && *deadline > store->now)) {
        return KAPASITE_OK;
    }
    if (old.record != NULL) {
        kb_remove(store, old, hash, kb_exit_for(store, old.record, KB_EXIT_REMOVED));
    }
    return missing ? KAPASITE_NOT_FOUND : KAPASITE_NOT_APPLIED;
}

/* The short way for a new key: a plain record, where nothing has to grow or go. */
static KAPASITE_ALWAYS_INLINE bool insert_quickly(kb_ttl_store *store, kb_bytes key, kb_bytes value,
                                                  uint64_t hash, int64_t deadline) {
    const size_t body_size = kb_body_size(key.size, value.size, false);
    const uint64_t charge = key.size + value.size + store->config.entry_overhead;
    const kb_probe probe = kb_index_probe(&store->index, hash);
    kb_slot entry;
    if (kb_body_spills(body_size) || probe.segment->count >= store->index.split_count ||
        store->entries >= store->trackable || store->entries >= store->config.max_entries ||
        charge > store->config.max_charged_bytes - store->charged ||
        !kb_slabs_take_vacancy(&store->slabs, kb_size_class_for(kb_record_size(body_size)),
                               &entry)) {
        return false;
    }
    *entry.record = (kb_record){
        .deadline = deadline,
        .key_size = key.size & KB_INLINE_SIZE_MASK,
        .credit = entry.record->credit,
        .value_size = value.size & KB_INLINE_SIZE_MASK,
    };
    kb_bytes_copy(entry.record->body, key);
    kb_bytes_copy(entry.record->body + kb_padded(key.size), value);
    kb_probe_insert(&store->index, probe, entry.ref);
    if (deadline != KB_TTL_FOREVER) {
        store->policy->track(store, entry);
    }
    store->entries++;
    store->charged += charge;
    return true;
}

/* The short way for a live key: a plain value of the same size, and no listener to tell. */
static KAPASITE_ALWAYS_INLINE bool overwrite_quickly(kb_ttl_store *store, kb_slot old,
                                                     size_t key_size, kb_bytes value,
                                                     int64_t deadline) {
    kb_record *record = old.record;
    if (record->spilled || record->has_charge || record->value_size != value.size ||
        kb_is_dead(store, record) || store->config.on_removal != NULL) {
        return false;
    }
    kb_bytes_copy(record->body + kb_padded(key_size), value);
    kb_set_deadline(store, old, deadline);
    kb_touch(store, record);
    store->exits[KB_EXIT_REPLACED].count++;
    return true;
}

static KAPASITE_NOINLINE kapasite_status write_any(kb_ttl_store *store, kb_write write) {
    write.body_size = kb_body_size(write.key.size, write.value.size, write.has_charge);
    write.in_place = write.old.record != NULL && kb_write_fits_old(store, &write);
    if (!write.has_charge) {
        write.charge = write.key.size + write.value.size + store->config.entry_overhead;
    }
    const kapasite_status status =
        kb_write_is_too_much(store, &write) ? KB_NO_ROOM : kb_write_claim(store, &write);
    if (status != KAPASITE_OK) {
        return kb_write_at_limit(store, &write, status);
    }
    kb_write_commit(store, &write);
    return KAPASITE_OK;
}

static KAPASITE_ALWAYS_INLINE kapasite_status put(kb_ttl_store *store, kb_bytes key, kb_bytes value,
                                                  const kb_put_options *options) {
    const uint64_t hash = kb_hash(&store->index.secret, key);
    kb_index_prefetch(&store->index, hash);
    const kb_slot old = kb_index_find(&store->index, &store->slabs, key, hash);
    int64_t deadline = 0;
    kapasite_status status = apply_options(store, old, hash, options, &deadline);
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_end_walks(store);
    const bool has_charge = options->flags & KB_PUT_CHARGE;
    if (has_charge ||
        !(old.record == NULL ? insert_quickly(store, key, value, hash, deadline)
                             : overwrite_quickly(store, old, key.size, value, deadline))) {
        status = write_any(store, (kb_write){key, value, hash, deadline, options->charge,
                                             .has_charge = has_charge, .old = old});
    }
    if (status == KAPASITE_OK) {
        store->puts++;
        if (kb_wheel_may_be_due(&store->wheel, store->now)) {
            kb_compact(store, UPKEEP_PER_PUT - kb_ordered_catch_up(store, UPKEEP_PER_PUT));
        }
    }
    return status;
}

kapasite_status kb_put(kb_ttl_store *store, kb_bytes key, kb_bytes value,
                       const kb_put_options *options) {
    return put(store, key, value, options);
}

static inline kapasite_status enter_to_put(kb_ttl_store *store, const void *key, size_t key_size,
                                           const void *value, size_t value_size) {
    const kapasite_status status = kb_bytes_check(value, value_size, KB_MAX_VALUE_SIZE);
    return status == KAPASITE_OK ? kb_enter_with_key(store, key, key_size) : status;
}

KAPASITE_INLINE_CALLEES kapasite_status kb_ttl_store_put(kb_ttl_store *store, const void *key,
                                                         size_t key_size, const void *value,
                                                         size_t value_size, int64_t ttl) {
    const kapasite_status status =
        ttl <= 0 ? KAPASITE_ERR_INVALID : enter_to_put(store, key, key_size, value, value_size);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_put_options options = {.ttl = ttl};
    return kb_leave(store, put(store, kb_bytes_from(key, key_size),
                               kb_bytes_from(value, value_size), &options));
}

kapasite_status kb_ttl_store_put_with(kb_ttl_store *store, const void *key, size_t key_size,
                                      const void *value, size_t value_size,
                                      const kb_put_options *options) {
    kb_put_options checked;
    kapasite_status status = kb_put_options_read(&checked, options).status;
    if (status == KAPASITE_OK) {
        status = enter_to_put(store, key, key_size, value, value_size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    return kb_leave(store, kb_put(store, kb_bytes_from(key, key_size),
                                  kb_bytes_from(value, value_size), &checked));
}
