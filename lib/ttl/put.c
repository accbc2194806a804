#include "ttl/put.h"

#include "ttl/compaction.h"
#include "ttl/room.h"

/* Above the 13 units that one entry can cost the wheel, so that puts alone keep up with expiry. */
enum {
    UPKEEP_PER_PUT = 16
};

KAPASITE_NOINLINE kapasite_status kb_write_any(kb_ttl_store *store, kb_write *write) {
    kb_review_caps(store);
    write->in_place = write->old.record != NULL && kb_write_fits_old(store, write);
    kapasite_status status = kb_write_try(store, write);
    if (status != KAPASITE_OK) {
        status = kb_write_at_limit(store, write, status);
    }
    if (status == KAPASITE_OK && store->table.memory.heap != NULL) {
        kb_tidy_heap(store, write->value.size);
    }
    return status;
}

KAPASITE_NOINLINE void kb_do_upkeep(kb_ttl_store *store, uint64_t hash) {
    uint64_t budget = UPKEEP_PER_PUT;
    budget -= kb_tracker_catch_up(&store->tracker, store->now, budget, kb_reclaim_swept);
    kb_approach_limits(store, &budget, &hash);
    kb_compact(store, &budget);
    if (store->table.memory.heap != NULL) {
        kb_tidy_heap(store, 0);
    }
}

KAPASITE_INLINE_CALLEES kapasite_status kb_put(kb_ttl_store *store, kb_key key, kb_bytes value,
                                               const kb_put_options *options, kb_spill *draft) {
    return kb_put_inline(store, key, value, options, draft);
}
