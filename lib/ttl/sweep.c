#include "ttl/sweep.h"

#include "ttl/compaction.h"

kapasite_status kb_sweep(kb_ttl_store *store, uint64_t budget) {
    /* A sweep that only resumes compaction must not start a new sampled cycle, or one whose
     * budget is under a cycle's cost would never finish. */
    const bool resuming = store->compacting && store->now < store->policy->next_due(store);
    const bool expired_all =
        resuming || store->policy->sweep == NULL || store->policy->sweep(store, &budget);
    store->last_sweep = store->now;
    store->compacting = expired_all && !kb_compact(store, budget);
    return expired_all && !store->compacting ? KAPASITE_OK : KAPASITE_AGAIN;
}

kapasite_status kb_ttl_store_sweep(kb_ttl_store *store, uint64_t budget) {
    const kapasite_status status = budget == 0 ? KAPASITE_ERR_INVALID : kb_enter(store);
    return status == KAPASITE_OK ? kb_leave(store, kb_sweep(store, budget)) : status;
}

static int64_t next_sweep(const kb_ttl_store *store) {
    /* Removals alone can leave memory sparse, and the ordered policy has no period to count on. */
    const bool compacts_now = store->policy == &kb_ordered_policy
                                  ? kb_compaction_is_due(store)
                                  : store->policy == &kb_sampled_policy && store->compacting;
    const int64_t due = store->policy->next_due(store);
    return compacts_now || due < store->now ? store->now : due;
}

kapasite_status kb_ttl_store_next_sweep(const kb_ttl_store *store, int64_t *when) {
    const kapasite_status status = when == NULL ? KAPASITE_ERR_INVALID : kb_enter_to_read(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    *when = next_sweep(store);
    return kb_leave_reading(store, KAPASITE_OK);
}
