/* Puts: their conditions and deadlines, and the short way in when there is room. */
#include "ttl/put.h"

#include "ttl/full.h"
#include "ttl/put_options.h"

/* Above the 13 units that one entry can cost the wheel, so that puts alone keep up with expiry. */
enum {
    EXPIRY_WORK_PER_PUT = 16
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
static KAPASITE_ALWAYS_INLINE kapasite_status apply_options(kb_ttl_store *store, kb_write *write,
                                                            const kb_put_options *options) {
    kb_record *old = write->old.record;
    const kb_record *live = old != NULL && !kb_is_dead(store, old) ? old : NULL;
    if ((options->flags & KB_PUT_IF_ABSENT) && live != NULL) {
        return KAPASITE_NOT_APPLIED;
    }
    const bool missing = (options->flags & KB_PUT_IF_PRESENT) && live == NULL;
    write->deadline = deadline_for(store, options, live);
    if (!missing && write->deadline > store->now) {
        return KAPASITE_OK;
    }
    if (old != NULL) {
        kb_remove(store, write->old, write->hash, kb_exit_for(store, old, KB_EXIT_REMOVED));
    }
    return missing ? KAPASITE_NOT_FOUND : KAPASITE_NOT_APPLIED;
}

static KAPASITE_ALWAYS_INLINE kapasite_status store_value(kb_ttl_store *store, kb_write *write) {
    const kapasite_status status =
        kb_write_is_too_much(store, write) ? KB_NO_ROOM : kb_write_claim(store, write);
    if (KAPASITE_LIKELY(status == KAPASITE_OK)) {
        kb_write_commit(store, write);
        return status;
    }
    return kb_write_at_limit(store, *write, status);
}

static KAPASITE_ALWAYS_INLINE kapasite_status put(kb_ttl_store *store, kb_bytes key, kb_bytes value,
                                                  const kb_put_options *options) {
    const bool has_charge = options->flags & KB_PUT_CHARGE;
    kb_write write = {
        .key = key,
        .value = value,
        .hash = kb_hash(&store->index.secret, key),
        .charge =
            has_charge ? options->charge : key.size + value.size + store->config.entry_overhead,
        .body_size = kb_body_size(key.size, value.size, has_charge),
        .has_charge = has_charge,
    };
    kb_index_prefetch(&store->index, write.hash);
    write.old = kb_index_find(&store->index, &store->slabs, key, write.hash);
    write.in_place = write.old.record != NULL && kb_write_fits_old(store, &write);
    kb_end_walks(store);

    kapasite_status status = apply_options(store, &write, options);
    if (status == KAPASITE_OK) {
        status = store_value(store, &write);
    }
    if (status == KAPASITE_OK && kb_wheel_may_be_due(&store->wheel, store->now)) {
        kb_ordered_catch_up(store, EXPIRY_WORK_PER_PUT);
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
