/* Gets of many keys, in stages, so that their cache misses overlap. */
#include "ttl/calls/guard.h"
#include "ttl/get.h"

enum {
    BATCH = 16
};

static kb_lookup *lookup_at(kapasite_array array, size_t i) {
    return kapasite_array_at(array, i);
}

static kapasite_status check_lookups(kapasite_array array) {
    if (!kapasite_array_ok(array, sizeof(kb_lookup), _Alignof(kb_lookup))) {
        return KAPASITE_ERR_INVALID;
    }
    for (size_t i = 0; i < array.count; i++) {
        const kb_lookup *lookup = lookup_at(array, i);
        const kapasite_status status =
            kb_bytes_check(lookup->key, lookup->key_size, KB_MAX_KEY_SIZE);
        if (status != KAPASITE_OK) {
            return status;
        }
        if (!kapasite_is_zero(lookup + 1, array.stride - sizeof *lookup)) {
            return KAPASITE_ERR_UNSUPPORTED;
        }
    }
    return KAPASITE_OK;
}

static kb_bytes key_of(const kb_lookup *lookup) {
    return kb_bytes_from(lookup->key, lookup->key_size);
}

/* A later key may be borrowed from an entry that turns out to be dead. So those are unlinked now,
 * but chained from `dead` and freed only when every key has been read. */
static KAPASITE_NOINLINE void get_thoroughly(kb_ttl_store *store, kb_lookup *lookup, kb_ref *dead) {
    const kb_key key = kb_key_in(store, lookup->key, lookup->key_size);
    kb_slot entry = kb_find(store, key);
    if (entry.record != NULL && kb_is_dead(store, entry.record)) {
        kb_unlink(store, entry, key.hash);
        entry.record->position = *dead;
        *dead = entry.ref;
        entry = KB_NO_SLOT;
    }
    kb_lend(store, kb_count_get(store, entry.record, key.hash), &lookup->value,
            &lookup->value_size);
}

/* Up to BATCH lookups, whose memory is on its way. */
typedef struct lookup_batch {
    kapasite_array lookups;
    uint64_t hashes[BATCH];
    kb_probe probes[BATCH];
    kb_record *candidates[BATCH];
} lookup_batch;

static void start_batch(lookup_batch *batch, const kb_ttl_store *store, kapasite_array all,
                        size_t first) {
    batch->lookups = (kapasite_array){kapasite_array_at(all, first),
                                      (size_t)kapasite_min(BATCH, all.count - first), all.stride};
    for (size_t i = 0; i < batch->lookups.count; i++) {
        batch->hashes[i] =
            kb_hash(&store->table.index.secret, key_of(lookup_at(batch->lookups, i)));
        batch->probes[i] = kb_index_prefetch(&store->table.index, batch->hashes[i]);
    }
    for (size_t i = 0; i < batch->lookups.count; i++) {
        batch->candidates[i] = kb_first_candidate(store, batch->probes[i]);
    }
}

/* Whether a lookup's candidate, or its lack of one, is the answer. */
static bool is_settled(const lookup_batch *batch, const kb_ttl_store *store, size_t i) {
    kb_record *record = batch->candidates[i];
    if (record == NULL) {
        return !kb_probe_goes_on(batch->probes[i]);
    }
    return kb_record_has_key(&store->table.slabs, record, key_of(lookup_at(batch->lookups, i))) &&
           !kb_is_dead(store, record);
}

static void get_batch(kb_ttl_store *store, const lookup_batch *batch, kb_ref *dead) {
    for (size_t i = 0; i < batch->lookups.count; i++) {
        kb_lookup *lookup = lookup_at(batch->lookups, i);
        if (is_settled(batch, store, i)) {
            kb_count_get(store, batch->candidates[i], batch->hashes[i]);
            kb_lend(store, batch->candidates[i], &lookup->value, &lookup->value_size);
        } else {
            get_thoroughly(store, lookup, dead);
        }
    }
}

KAPASITE_INLINE_CALLEES kapasite_status kb_ttl_store_get_many(kb_ttl_store *store,
                                                              kb_lookup *lookups, size_t count,
                                                              size_t lookup_size) {
    const kapasite_array all = {(unsigned char *)lookups, count, lookup_size};
    kapasite_status status = check_lookups(all);
    if (status == KAPASITE_OK) {
        status = kb_enter(store);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_ref dead = KB_NONE;
    for (size_t done = 0; done < count; done += BATCH) {
        lookup_batch batch;
        start_batch(&batch, store, all, done);
        get_batch(store, &batch, &dead);
    }
    while (dead != KB_NONE) {
        const kb_slot entry = kb_slabs_slot(&store->table.slabs, dead);
        dead = entry.record->position;
        kb_discard(store, entry, KB_EXIT_EXPIRED_ON_ACCESS);
    }
    return kb_leave(store, KAPASITE_OK);
}

KAPASITE_INLINE_CALLEES kapasite_status kb_ttl_store_peek_many(const kb_ttl_store *store,
                                                               kb_lookup *lookups, size_t count,
                                                               size_t lookup_size) {
    const kapasite_array all = {(unsigned char *)lookups, count, lookup_size};
    kapasite_status status = check_lookups(all);
    if (status == KAPASITE_OK) {
        status = kb_enter_to_read(store);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    for (size_t done = 0; done < count; done += BATCH) {
        lookup_batch batch;
        start_batch(&batch, store, all, done);
        for (size_t i = 0; i < batch.lookups.count; i++) {
            kb_lookup *lookup = lookup_at(batch.lookups, i);
            kb_record *record = kb_peek(store, (kb_key){key_of(lookup), batch.hashes[i]});
            kb_lend(store, record, &lookup->value, &lookup->value_size);
        }
    }
    return kb_leave_reading(store, KAPASITE_OK);
}
