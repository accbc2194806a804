#include "cache/donors.h"

#include "cache/departures.h"
#include "ttl/life.h"
#include "ttl/removal.h"
#include "ttl/room.h"

kb_donor kb_choose_donor(const kb_appeal *appeal, int64_t now) {
    const kb_cache *cache = appeal->cache;
    kb_shard *home = appeal->home;
    const bool looks_for_dead = appeal->expiry_budget != 0;
    if (home != NULL && looks_for_dead && kb_tracker_is_behind(&home->store.tracker, now)) {
        return (kb_donor){home, false};
    }
    const uint64_t own = home != NULL ? home->store.entries.used : 0;
    uint64_t most = own + own / 8;
    kb_shard *fullest = home != NULL ? home : kb_shard_at(cache, 0);
    for (uint32_t i = 0; i < kb_shard_count(cache); i++) {
        const kb_notice *notice = &cache->notices[i];
        if (home != NULL && notice == home->notice) {
            continue;
        }
        if (atomic_load_explicit(&notice->due, memory_order_relaxed) <= now && looks_for_dead) {
            return (kb_donor){kb_shard_at(cache, i), false};
        }
        const uint64_t entries = atomic_load_explicit(&notice->entries, memory_order_relaxed);
        if (entries > most && kb_cache_evicts(cache)) {
            most = entries;
            fullest = kb_shard_at(cache, i);
        }
    }
    /* As the donor, home would compact before it evicts. */
    if (home != NULL && fullest != home && looks_for_dead && appeal->missing.of[KB_BYTES] != 0 &&
        kb_has_spare_slab(home)) {
        return (kb_donor){home, false};
    }
    return (kb_donor){fullest, true};
}

uint64_t kb_donate_once(kb_appeal *appeal, kb_donor donor) {
    kb_ttl_store *store = &donor.shard->store;
    const bool is_home = donor.shard == appeal->home;
    if (!is_home && store->entries.used == 0 && kb_store_has_tables(store)) {
        kb_remove_all(store);
        return 1;
    }
    /* A look for dead entries or slack always costs something, so that looks come to an end. */
    appeal->expiry_budget -= !donor.may_evict && appeal->expiry_budget != 0;
    kb_room_search search = kb_room_search_for(
        appeal->missing.of[KB_BYTES] != 0 || !donor.may_evict, appeal->expiry_budget);
    search.may_evict = donor.may_evict;
    uint64_t spent = 0;
    if (is_home) {
        const uint64_t held = store->entries.used;
        search.spared_key = appeal->key;
        search.spared = kb_find_live(store, appeal->key);
        spent = held - store->entries.used;
    }
    if (spent == 0) {
        spent = kb_make_some_room(store, &search);
        appeal->expiry_budget = search.expiry_budget;
    }
    if (spent == 0 && search.needs_bytes) {
        donor.shard->barren_bytes = kb_vacant_bytes(donor.shard);
    }
    return spent;
}

/* Blocks that wait for the listener are not free yet, and may be enough. */
static bool has_given_enough(const kb_appeal *appeal, kb_shard *shard) {
    bool enough = true;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const kb_quota *quota = kb_quota_for(&shard->store, resource);
        enough &= quota->cap - quota->used >= appeal->missing.of[resource];
    }
    return enough || shard->departed.first != NULL;
}

static uint64_t visit_donor(kb_appeal *appeal, kb_donor donor) {
    const kb_ttl_store *store = kb_shard_enter(donor.shard);
    /* No more than the difference that would have made another shard the donor. */
    const uint64_t most = kapasite_min(appeal->most_steps, 1 + store->entries.used / 8);
    uint64_t total = 0;
    for (uint64_t spent; (spent = kb_donate_once(appeal, donor)) != 0;) {
        total += spent;
        if (total >= most || has_given_enough(appeal, donor.shard)) {
            break;
        }
    }
    kb_shard_leave_with(donor.shard, kb_appeal_purse(appeal));
    return total;
}

uint64_t kb_collect_from(kb_appeal *appeal, kb_donor donor) {
    uint64_t spent = visit_donor(appeal, donor);
    if (!donor.may_evict) {
        return kapasite_max(spent, 1); /* its notice is now up to date */
    }
    for (uint32_t i = 0; spent == 0 && i < kb_shard_count(appeal->cache); i++) {
        spent = visit_donor(appeal, (kb_donor){kb_shard_at(appeal->cache, i), true});
    }
    return spent;
}
