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
    kb_lend(kb_count_get(store, entry.record, key.bytes), &lookup->value, &lookup->value_size);
}

static void get_batch(kb_ttl_store *store, kapasite_array batch, kb_ref *dead) {
    uint64_t hashes[BATCH];
    kb_probe probes[BATCH];
    kb_record *candidates[BATCH];
    for (size_t i = 0; i < batch.count; i++) {
        hashes[i] = kb_hash(&store->index.secret, key_of(lookup_at(batch, i)));
        probes[i] = kb_index_prefetch(&store->index, hashes[i]);
    }
    for (size_t i = 0; i < batch.count; i++) {
        candidates[i] = kb_first_candidate(store, probes[i]);
    }
    for (size_t i = 0; i < batch.count; i++) {
        kb_lookup *lookup = lookup_at(batch, i);
        kb_record *record = candidates[i];
        if (record != NULL ? kb_record_has_key(record, key_of(lookup)) && !kb_is_dead(store, record)
                           : !kb_probe_goes_on(probes[i])) {
            kb_count_get(store, record, key_of(lookup));
            kb_lend(record, &lookup->value, &lookup->value_size);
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
        const size_t size = (size_t)kapasite_min(BATCH, count - done);
        get_batch(store, (kapasite_array){all.first + done * lookup_size, size, lookup_size},
                  &dead);
    }
    while (dead != KB_NONE) {
        const kb_slot entry = kb_slabs_slot(&store->slabs, dead);
        dead = entry.record->position;
        kb_discard(store, entry, KB_EXIT_EXPIRED_ON_ACCESS);
    }
    return kb_leave(store, KAPASITE_OK);
}
