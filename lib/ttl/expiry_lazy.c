/* The lazy policy: it tracks nothing, and so finds nothing. */
#include "ttl/store.h"

static void track(kb_ttl_store *store, kb_slot entry) {
    (void)store;
    (void)entry;
}

static void untrack(kb_ttl_store *store, const kb_record *record) {
    (void)store;
    (void)record;
}

static int64_t next_due(const kb_ttl_store *store) {
    (void)store;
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
