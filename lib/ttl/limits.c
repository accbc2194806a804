#include "ttl/limits.h"

#include "ttl/room.h"

/* Lowers each cap to its limit, or as near as what is held allows, so that a put has only to make
 * room for itself. A store that never evicts takes the limits at once. */
static void tighten_caps(kb_ttl_store *store) {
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
        tighten_caps(store);
    }
    kb_slabs_suit(&store->slabs, limits.of[KB_BYTES]);
    kb_eviction_adjust(&store->eviction,
                       is_limited && !(store->config.flags & KB_TTL_REFUSE_WHEN_FULL));
}

bool kb_approach_limits(kb_ttl_store *store, uint64_t *budget) {
    while (store->is_over_limit && *budget > 0) {
        const kb_quota *bytes = &store->memory.bytes;
        kb_room_search search = kb_room_search_for(bytes->used > bytes->limit, *budget);
        search.may_move = store->open_walks == 0;
        const uint64_t spent = kb_make_some_room(store, &search);
        *budget -= kapasite_min(*budget, spent);
        tighten_caps(store);
        if (spent == 0) {
            return true;
        }
    }
    return !store->is_over_limit;
}
