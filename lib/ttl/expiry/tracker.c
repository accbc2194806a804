#include "ttl/expiry/tracker.h"

kapasite_status kb_tracker_grow(kb_tracker *tracker, kb_memory *memory, uint64_t entries) {
    const kb_policy *policy = tracker->policy;
    /* A page that compaction was half way out of comes back first. */
    const bool needs_page = entries >= policy->capacity(tracker->pages.count);
    const kapasite_status status =
        needs_page ? kb_pages_push(&tracker->pages, memory) : KAPASITE_OK;
    if (status == KAPASITE_OK) {
        if (policy->occupy_pages != NULL) {
            policy->occupy_pages(tracker);
        }
        tracker->room = policy->capacity(tracker->pages.count);
    }
    return status;
}

bool kb_tracker_has_spare_page(const kb_tracker *tracker, uint64_t entries) {
    return tracker->pages.count > 0 &&
           tracker->policy->capacity(tracker->pages.count - 1) > entries + entries / 4;
}

uint64_t kb_tracker_shrink(kb_tracker *tracker, kb_memory *memory, uint64_t budget) {
    const kb_policy *policy = tracker->policy;
    uint64_t left = budget;
    tracker->room = policy->capacity(tracker->pages.count - 1);
    if (policy->vacate_page == NULL || policy->vacate_page(tracker, &left)) {
        kb_pages_pop(&tracker->pages, memory);
    }
    return kapasite_max(1, budget - left);
}

void kb_tracker_clear(kb_tracker *tracker, kb_memory *memory) {
    kb_pages_clear(&tracker->pages, memory);
    tracker->room = tracker->policy->capacity(0);
    tracker->quiet_until = KB_TTL_FOREVER;
    if (tracker->policy->clear != NULL) {
        tracker->policy->clear(tracker);
    }
}
