#include "ttl/limits.h"

#include "ttl/room.h"

void kb_tighten_caps(kb_ttl_store *store) {
    const bool evicts = !(store->config.flags & KB_TTL_REFUSE_WHEN_FULL);
    store->is_over_limit = false;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota *quota = kb_quota_for(store, resource);
        quota->cap = evicts ? kapasite_max(quota->limit, quota->used) : quota->limit;
        store->is_over_limit |= quota->cap > quota->limit;
    }
}

void kb_set_limits(kb_ttl_store *store, kb_amounts limits) {
    bool is_limited = false;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota_for(store, resource)->limit = limits.of[resource];
        is_limited |= limits.of[resource] != KB_NO_LIMIT;
    }
    if (!kb_is_shard(store)) {
        kb_tighten_caps(store);
    }
    kb_slabs_suit(&store->slabs, limits.of[KB_BYTES]);
    kb_eviction_adjust(&store->eviction,
                       is_limited && !(store->config.flags & KB_TTL_REFUSE_WHEN_FULL));
}

/* By its hash, since a put's key may have been borrowed from an entry that is now gone. */
static kb_slot find_just_put(const kb_ttl_store *store, uint64_t hash) {
    const kb_index *index = &store->index;
    for (kb_probe probe = kb_index_probe(index, hash);; kb_probe_advance(index, &probe)) {
        for (uint32_t lanes = kb_probe_matches(probe); lanes != 0; lanes &= lanes - 1) {
            const kb_slot entry = kb_slabs_slot(&store->slabs, kb_probe_ref(index, probe, lanes));
            if (kb_index_hash_of(index, entry.record) == hash) {
                return entry;
            }
        }
    }
}

/* Records may move only in the first search, which has no entry to keep track of. */
static uint64_t shed_some(kb_ttl_store *store, uint64_t budget, const uint64_t *just_put) {
    const kb_quota *bytes = &store->memory.bytes;
    kb_room_search search = kb_room_search_for(bytes->used > bytes->limit, budget);
    search.may_move = store->open_walks == 0;
    search.may_evict = false;
    const uint64_t spent = kb_make_some_room(store, &search);
    if (spent != 0) {
        return spent;
    }
    search = kb_room_search_for(false, 0);
    search.spared = just_put != NULL ? find_just_put(store, *just_put) : KB_NO_SLOT;
    return kb_make_some_room(store, &search);
}

bool kb_approach_limits(kb_ttl_store *store, uint64_t *budget, const uint64_t *just_put) {
    kb_review_caps(store);
    while (store->is_over_limit && *budget > 0) {
        const uint64_t spent = shed_some(store, *budget, just_put);
        *budget -= kapasite_min(*budget, spent);
        kb_tighten_caps(store);
        if (spent == 0) {
            return true;
        }
    }
    return !store->is_over_limit;
}
