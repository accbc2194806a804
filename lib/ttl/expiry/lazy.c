/* The lazy policy: it tracks nothing, and so finds nothing. */
#include "ttl/expiry/tracker.h"

static void track(kb_tracker *tracker, kb_slot entry, int64_t now) {
    (void)tracker;
    (void)entry;
    (void)now;
}

static void untrack(kb_tracker *tracker, const kb_record *record) {
    (void)tracker;
    (void)record;
}

static int64_t next_due(const kb_tracker *tracker) {
    (void)tracker;
    return KB_TTL_FOREVER;
}

static uint64_t capacity(uint32_t pages) {
    (void)pages;
    return UINT64_MAX;
}

const kb_policy kb_lazy_policy = {
    .track = track,
    .untrack = untrack,
    .next_due = next_due,
    .capacity = capacity,
};
