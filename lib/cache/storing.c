#include "cache/storing.h"

#include "cache/departures.h"
#include "cache/donors.h"
#include "ttl/life.h"
#include "ttl/put.h"
#include "ttl/room.h"

enum {
    STEPS_IN_HOLD = 32,
    SHEDDING_PER_PUT = 16,
    /* With every entry gone, the room can still be in the hands of other calls: ones that are
     * copying a value out, or running the listener, or about to put. They get so many naps. */
    MOST_NAPS = 1000,
};

/* Raises each cap to what the last try wanted, from the call's room and then from the budget, and
 * notes what is still missing. False if no lease could help. */
static bool lease_wanted(kb_appeal *appeal) {
    bool could_help = false;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota *quota = kb_quota_for(&appeal->home->store, resource);
        uint64_t missing = quota->wanted - kapasite_min(quota->wanted, quota->cap);
        if (missing != 0) {
            const uint64_t own = kapasite_min(missing, appeal->room.of[resource]);
            const uint64_t granted = own + kb_lease(appeal->cache, resource, missing - own);
            appeal->room.of[resource] -= own;
            quota->cap += granted;
            missing -= granted;
            could_help |= missing == 0 || kb_limit_on(appeal->cache, resource) != KB_NO_LIMIT;
        }
        quota->wanted = 0;
        appeal->missing.of[resource] = missing;
    }
    return could_help;
}

static bool is_nothing(kb_amounts amounts) {
    return (amounts.of[KB_ENTRIES] | amounts.of[KB_BYTES] | amounts.of[KB_CHARGED]) == 0;
}

static bool is_lent_and_counted(const kb_record *record) {
    kb_spill *spill = record != NULL && record->spilled ? kb_record_spill(record) : NULL;
    return spill != NULL && atomic_load(&spill->pins) != 0 &&
           atomic_load(&kb_spill_pin(spill)->lent) != 0 && kb_block_is_large(kb_spill_pin(spill));
}

/* Whether it would fit with every other entry gone, so that nothing is evicted in vain. */
static bool would_fit_alone(const kb_appeal *appeal, const kb_storing *storing) {
    const kb_cache *cache = appeal->cache;
    const kb_ttl_store *store = &appeal->home->store;
    const kb_write write = kb_plan_write(store, storing->key, storing->value, &storing->options);
    const kb_record *old = write.old.record;
    const bool keeps_old = old != NULL && !kb_is_dead(store, old) && !is_lent_and_counted(old);
    const bool is_in_place = keeps_old && kb_write_fits_old(store, &write);
    const uint64_t least = cache->size - kb_store_size(&store->config) +
                           atomic_load(&cache->pinned_bytes) +
                           kb_least_bytes_for(store, write.body_size, keeps_old ? old : NULL);
    return write.charge <= kb_limit_on(cache, KB_CHARGED) &&
           (is_in_place || least <= kb_limit_on(cache, KB_BYTES));
}

/* In a cache that refuses when full, exact notices have already shown that no shard has more. */
static bool others_could_give(const kb_appeal *appeal) {
    return kb_cache_evicts(appeal->cache) || !kb_tracker_is_exact(&appeal->home->store.tracker);
}

/* No lock is held. A listener would be waiting for the very call that runs it. */
static bool wait_for_other_calls(kb_appeal *appeal, uint32_t *naps) {
    if (!kb_cache_evicts(appeal->cache) || ++*naps > MOST_NAPS ||
        kb_is_in_listener(appeal->cache)) {
        return false;
    }
    kb_refund(appeal->cache, &appeal->room);
    kapasite_thread_nap();
    return true;
}

typedef struct persistence {
    uint32_t steps, naps;
    bool has_run_out; /* the next refusal is the last */
} persistence;

/* One step towards the missing room. Home is locked, before and after. */
static void seek_room(kb_appeal *appeal, persistence *so_far) {
    kb_shard *home = appeal->home;
    const kb_donor donor = kb_choose_donor(appeal, home->store.now);
    const bool has_given =
        donor.shard == home && (kb_donate_once(appeal, donor) != 0 || !donor.may_evict);
    const bool awaits_listener = home->departed.first != NULL && appeal->missing.of[KB_BYTES] != 0;
    if (has_given && !awaits_listener && ++so_far->steps % STEPS_IN_HOLD != 0 &&
        kb_cache_evicts(appeal->cache)) {
        return;
    }
    kb_shard_leave_with(home, kb_appeal_purse(appeal));
    if (!has_given && !awaits_listener) {
        const bool asks_others = donor.shard != home || others_could_give(appeal);
        so_far->has_run_out = !(asks_others && kb_collect_from(appeal, donor) != 0) &&
                              !wait_for_other_calls(appeal, &so_far->naps);
    }
    kb_shard_enter(home);
}

/* False if another try could not succeed. */
static bool get_ready_to_retry(kb_appeal *appeal, const kb_storing *storing, persistence *so_far) {
    if (appeal->cache->is_closing || !lease_wanted(appeal)) {
        return false;
    }
    if (is_nothing(appeal->missing)) {
        return true;
    }
    if (so_far->has_run_out || !would_fit_alone(appeal, storing)) {
        return false;
    }
    seek_room(appeal, so_far);
    return true;
}

static kapasite_status try_storing(kb_shard *shard, kb_storing *storing) {
    const kapasite_status status =
        storing->prepare != NULL ? storing->prepare(storing, shard) : KAPASITE_OK;
    return status == KAPASITE_OK
               ? kb_put(&shard->store, storing->key, storing->value, &storing->options)
               : status;
}

kapasite_status kb_store_with_room(kb_shard *shard, kb_storing *storing) {
    kb_appeal appeal = {.cache = shard->cache,
                        .home = shard,
                        .key = storing->key,
                        .expiry_budget = KB_EXPIRY_BUDGET,
                        .most_steps = STEPS_IN_HOLD};
    persistence so_far = {0};
    kapasite_status status = KB_NO_ROOM;
    while (status == KB_NO_ROOM && get_ready_to_retry(&appeal, storing, &so_far)) {
        kb_memory *memory = &shard->store.memory;
        memory->peak = memory->bytes.used;
        status = try_storing(shard, storing);
        kb_note_peak(shard->cache, appeal.room.of[KB_BYTES] + memory->bytes.cap - memory->peak);
    }
    kb_refund(shard->cache, &appeal.room);
    shard->store.refused += status == KB_NO_ROOM;
    return status == KB_NO_ROOM ? KAPASITE_ERR_LIMIT : status;
}

kapasite_status kb_store_value(kb_shard *shard, kb_storing *storing) {
    const kapasite_status status = try_storing(shard, storing);
    return status == KB_NO_ROOM ? kb_store_with_room(shard, storing) : status;
}

kapasite_status kb_leave_after_put(kb_shard *shard, kapasite_status status) {
    kb_shard_leave_with(shard, NULL);
    if (KAPASITE_UNLIKELY(atomic_load(&shard->cache->is_over_limit))) {
        uint64_t budget = SHEDDING_PER_PUT;
        kb_shed_excess(shard->cache, &budget);
    }
    return status;
}

static kb_amounts excess_in(const kb_cache *cache) {
    kb_amounts excess;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        excess.of[resource] = kb_excess_of(cache, resource);
    }
    return excess;
}

/* Under the lock, so that it cannot undo the flag of limits that have just been lowered again. */
static void stop_shedding(kb_cache *cache, bool has_more_to_give) {
    kapasite_lock_take(&cache->limits_lock);
    atomic_store(&cache->is_over_limit, has_more_to_give && !is_nothing(excess_in(cache)));
    kapasite_lock_release(&cache->limits_lock);
}

bool kb_shed_excess(kb_cache *cache, uint64_t *budget) {
    kb_appeal appeal = {.cache = cache, .expiry_budget = *budget};
    while (atomic_load(&cache->is_over_limit)) {
        appeal.missing = excess_in(cache);
        appeal.most_steps = kapasite_min(*budget, STEPS_IN_HOLD);
        if (is_nothing(appeal.missing)) {
            stop_shedding(cache, true);
            continue;
        }
        if (*budget == 0) {
            return false;
        }
        const kb_donor donor = kb_choose_donor(&appeal, kb_cache_time(cache));
        kapasite_lock_give_way(&donor.shard->lock);
        const uint64_t spent = kb_collect_from(&appeal, donor);
        *budget -= kapasite_min(*budget, spent);
        if (spent == 0) {
            stop_shedding(cache, false);
        }
    }
    return true;
}
