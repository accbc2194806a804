#include "ttl/sweep.h"

#include "ttl/compaction.h"
#include "ttl/limits.h"

kapasite_status kb_sweep(kb_ttl_store *store, uint64_t *budget) {
    kb_tracker *tracker = &store->tracker;
    const kb_policy *policy = tracker->policy;
    /* A sweep that only resumes compaction must not start a new cycle, or one whose budget is under
     * a cycle's cost would never finish. */
    const bool resuming = store->compacting && store->now < policy->next_due(tracker);
    const bool expired_all =
        resuming || policy->sweep == NULL || policy->sweep(tracker, store->now, budget);
    tracker->last_sweep = store->now;
    store->compacting =
        expired_all && !(kb_approach_limits(store, budget, NULL) && kb_compact(store, budget));
    kb_heap_trim(&store->memory.heap, 0);
    return expired_all && !store->compacting ? KAPASITE_OK : KAPASITE_AGAIN;
}

int64_t kb_next_sweep(const kb_ttl_store *store) {
    const kb_tracker *tracker = &store->tracker;
    /* Removals alone can leave memory sparse, and an exact policy has no period to count on. */
    const bool compacts_now = kb_tracker_is_exact(tracker)
                                  ? kb_compaction_is_due(store)
                                  : tracker->policy->sweep != NULL && store->compacting;
    const bool evicts_now = store->is_over_limit && store->entries.used != 0;
    const int64_t due = tracker->policy->next_due(tracker);
    return compacts_now || evicts_now || due < store->now ? store->now : due;
}
