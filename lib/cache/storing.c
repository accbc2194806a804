#include "cache/storing.h"

#include "cache/balance.h"
#include "cache/loads.h"
#include "cache/read.h"
#include "cache/shard.h"
#include "ttl/put.h"
#include "ttl/room.h"

enum {
    SHEDDING_PER_PUT = 16,
    /* Pins are added up only for a value of more than this part of the limit, or when stuck. */
    PART_THAT_PINS_MATTER_TO = 64,
};

/* One call of kb_store_value(). */
typedef struct store_call {
    kb_storing *storing;
    kb_request request;
    kb_hold own_draft;
    bool is_pin;      /* how a draft is to be held */
    bool only_drafts; /* and leaves the draft unfilled */
    bool shuns_draft; /* there is no room for one beside the old value */
    bool has_checked; /* that it would fit */
} store_call;

static kb_write plan(const store_call *call) {
    const kb_storing *storing = call->storing;
    return kb_plan_write(&call->request.home->store, storing->key, storing->value,
                         &storing->options, storing->draft);
}

typedef enum old_value {
    OLD_STAYS, /* until the new one is written */
    OLD_IS_OVERWRITTEN,
    OLD_GOES_FIRST,
} old_value;

/* Whether it would fit with every other entry gone, so that nothing is evicted in vain. */
static bool would_fit_alone(const store_call *call, old_value fate) {
    const kb_cache *cache = call->request.cache;
    const kb_ttl_store *store = &call->request.home->store;
    kb_write write = plan(call);
    const kb_record *old = write.old.record;
    const uint64_t limit = kb_limit_on(cache, KB_BYTES);
    if (write.charge > kapasite_min(kb_limit_on(cache, KB_CHARGED), KB_NO_LIMIT - 1) ||
        (call->request.missing.of[KB_CHARGED] != 0 &&
         kb_limit_on(cache, KB_CHARGED) == KB_NO_LIMIT)) {
        return false;
    }
    if (fate == OLD_IS_OVERWRITTEN || limit == KB_NO_LIMIT) {
        return true;
    }
    const bool counts_pins =
        write.value.size > limit / PART_THAT_PINS_MATTER_TO || call->request.naps != 0;
    /* A spill that is held is among the pins, or will soon be let go. */
    const bool keeps_old = fate == OLD_STAYS && old != NULL && !kb_is_dead(store, old) &&
                           !kb_is_held(&store->table, old);
    if (write.has_draft && counts_pins && call->own_draft.spill == NULL &&
        kb_spill_is_large(write.spill)) {
        write.spills = false; /* the caller's draft is among the pins too */
    }
    return atomic_load(&cache->state->fixed_bytes) + (counts_pins ? kb_pinned_bytes(cache) : 0) +
               kb_least_bytes_for(store, &write, keeps_old ? old : NULL) <=
           limit + sizeof *store + sizeof(kb_heap);
}

static bool could_go_in_place(const store_call *call) {
    const kb_write write = plan(call);
    return !call->only_drafts && write.old.record != NULL &&
           kb_write_fits_old(&call->request.home->store, &write);
}

static bool wants_draft(const store_call *call) {
    const kb_storing *storing = call->storing;
    if (storing->draft != NULL || storing->value.size < KB_LARGE_SIZE || call->shuns_draft) {
        return call->only_drafts;
    }
    kb_write write = plan(call);
    return kb_judge_write(&call->request.home->store, &write, &storing->options) == KAPASITE_OK;
}

static kapasite_status take_draft(store_call *call) {
    kb_cache *cache = call->request.cache;
    kb_shard *shard = call->request.home;
    kb_storing *storing = call->storing;
    kapasite_status status = KAPASITE_OK;
    kb_spill *spill =
        kb_take_spill(&shard->store, storing->key.bytes.size, storing->value.size, &status);
    if (spill == NULL) {
        return status;
    }
    spill->block.flags = KB_BLOCK_DETACHED;
    if (!kb_hold_locked(cache, shard, spill, call->is_pin, &call->own_draft)) {
        kb_free_spill(shard, spill);
        return KAPASITE_ERR_NO_MEMORY;
    }
    storing->draft = spill;
    kb_end_request(&call->request);
    kb_leave_shard(cache, shard);
    kb_trim_large_heap(cache, false);
    kb_prefault_spill(spill);
    kb_bytes_copy(spill->body, storing->key.bytes);
    if (!call->only_drafts) {
        kb_bytes_copy(kb_spill_pair(spill).value, storing->value);
    }
    call->request.home = kb_enter_home(cache, storing->key.hash);
    return KAPASITE_OK;
}

/* The key's home has moved since the draft was made. False if the lock had to be let go. */
static bool bring_draft_home(store_call *call) {
    kb_cache *cache = call->request.cache;
    kb_shard *home = call->request.home;
    kb_spill *draft = call->storing->draft;
    kb_shard *former = kb_shard_at(cache, kb_block_shard(&draft->block));
    if (!kb_try_lock(cache, former)) {
        kb_leave_shard(cache, home);
        kb_lock(cache, former);
        kb_leave_shard(cache, former);
        call->request.home = kb_enter_home(cache, call->storing->key.hash);
        return false;
    }
    const bool is_there = kb_block_shard(&draft->block) == former->number;
    if (is_there) {
        kb_reassign_spill(cache, former, home, draft);
        kb_settle_move(cache, former, home);
    }
    kb_unlock_quietly(cache, former);
    return is_there;
}

/* A renewed spill may have left, and have been waiting for the listener outside the cap. */
static kapasite_status put_draft(kb_ttl_store *store, const kb_storing *storing) {
    kb_block *block = &storing->draft->block;
    kb_memory *memory = &store->table.memory;
    if (block->flags & KB_BLOCK_UNCOUNTED) {
        if (!kb_quota_grants(&memory->bytes, kb_block_cost(memory, block->size))) {
            return KB_NO_ROOM;
        }
        memory->bytes.used += kb_block_cost(memory, block->size);
        block->flags ^= KB_BLOCK_UNCOUNTED;
    }
    const uint8_t flags = block->flags;
    block->flags = 0;
    const kapasite_status status =
        kb_put(store, storing->key, storing->value, &storing->options, storing->draft);
    if (status != KAPASITE_OK && flags != 0) {
        block->flags = flags;
    }
    return status;
}

/* KAPASITE_DONE if it has let go of the lock, and must try again. */
static kapasite_status try_storing(store_call *call) {
    kb_cache *cache = call->request.cache;
    kb_shard *shard = call->request.home;
    kb_storing *storing = call->storing;
    if (storing->has_tried) {
        storing->has_tried = false;
        return KB_NO_ROOM;
    }
    if (storing->draft != NULL && kb_block_shard(&storing->draft->block) != shard->number &&
        !bring_draft_home(call)) {
        return KAPASITE_DONE;
    }
    if (wants_draft(call)) {
        const kapasite_status status = take_draft(call);
        return status == KAPASITE_OK && !call->only_drafts ? KAPASITE_DONE : status;
    }
    kb_tell_of_own_gets(cache, shard);
    return storing->draft != NULL
               ? put_draft(&shard->store, storing)
               : kb_put(&shard->store, storing->key, storing->value, &storing->options, NULL);
}

/* The last resort, for two values that are too large to lie side by side. Room that is only being
 * reserved can come from outside instead. */
static bool evict_old_value(store_call *call) {
    kb_ttl_store *store = &call->request.home->store;
    const kb_storing *storing = call->storing;
    const kb_slot old = kb_find(store, storing->key);
    if (!kb_cache_evicts(call->request.cache) || call->only_drafts ||
        (storing->options.flags & (KB_PUT_IF_PRESENT | KB_PUT_KEEP_TTL)) || old.record == NULL ||
        !kb_is_spilled(old.record) || kb_is_held(&store->table, old.record) ||
        !would_fit_alone(call, OLD_GOES_FIRST)) {
        return false;
    }
    kb_remove(store, old, storing->key.hash, kb_exit_for(store, old.record, KB_EXIT_EVICTED));
    return true;
}

/* False if another try could not succeed. */
static bool get_ready_to_retry(store_call *call) {
    kb_request *request = &call->request;
    kb_cache *cache = request->cache;
    if (cache->is_closing) {
        return false;
    }
    if (kb_lease_wanted(request)) {
        return true;
    }
    const bool is_drafting = wants_draft(call);
    if (!call->has_checked || request->naps != 0) {
        const bool is_in_place = !is_drafting && could_go_in_place(call);
        call->has_checked = would_fit_alone(call, is_in_place ? OLD_IS_OVERWRITTEN : OLD_STAYS);
        if (!call->has_checked &&
            kb_reap_for(request)) { /* the pins in the way were a dead one's */
            return true;
        }
    }
    if (call->has_checked && kb_seek_room(request)) {
        return true;
    }
    /* A value of the same size needs no second copy, though that keeps the lock for longer. */
    call->shuns_draft = is_drafting && could_go_in_place(call);
    call->has_checked = false;
    return call->shuns_draft || evict_old_value(call);
}

static kapasite_status store_with_room(store_call *call) {
    kb_cache *cache = call->request.cache;
    kb_storing *storing = call->storing;
    kapasite_status status = KAPASITE_OK;
    bool is_prepared = true;
    do {
        kb_shard *shard = call->request.home;
        if (!storing->is_old_news) {
            kb_before_write(cache, shard, storing->key);
        }
        status = storing->prepare != NULL ? storing->prepare(storing, shard) : KAPASITE_OK;
        is_prepared = status == KAPASITE_OK;
        if (is_prepared) {
            status = try_storing(call);
        }
    } while (is_prepared &&
             (status == KAPASITE_DONE || (status == KB_NO_ROOM && get_ready_to_retry(call))));
    kb_end_request(&call->request);
    if (status == KB_NO_ROOM) {
        call->request.home->store.refused += !call->only_drafts;
        status = KAPASITE_ERR_LIMIT;
    }
    if (!storing->is_old_news) {
        kb_after_write(cache, call->request.home, storing->key,
                       is_prepared && kb_counts_as_write(&storing->options, status));
    }
    return status;
}

kapasite_status kb_store_value(kb_cache *cache, kb_shard **shard, kb_storing *storing) {
    store_call call = {.storing = storing, .request = kb_request_for(cache, *shard, storing->key)};
    const kapasite_status status = store_with_room(&call);
    *shard = call.request.home;
    if (call.own_draft.spill != NULL &&
        kb_block_shard(&call.own_draft.spill->block) == (*shard)->number) {
        kb_let_go_locked(cache, *shard, &call.own_draft);
        storing->draft = NULL;
    } else if (call.own_draft.spill != NULL) { /* it was not stored, and its home has moved */
        kb_leave_shard(cache, *shard);
        kb_let_go(cache, &call.own_draft);
        storing->draft = NULL;
        *shard = kb_enter_home(cache, storing->key.hash);
    }
    return status;
}

kapasite_status kb_reserve_draft(kb_cache *cache, kb_shard **shard, kb_key key, size_t size,
                                 kb_hold *draft) {
    kb_storing storing = {.key = key,
                          .value = {key.bytes.data, size},
                          .options = {.flags = KB_PUT_CHARGE},
                          .is_old_news = true};
    store_call call = {.storing = &storing,
                       .request = kb_request_for(cache, *shard, key),
                       .is_pin = true,
                       .only_drafts = true};
    const kapasite_status status = store_with_room(&call);
    *shard = call.request.home;
    *draft = call.own_draft;
    return status;
}

static KAPASITE_NOINLINE void keep_house(kb_cache *cache, bool is_time_for_review) {
    kb_cache_state *state = cache->state;
    if (is_time_for_review && !atomic_load(&state->is_warm)) {
        atomic_store(&state->is_warm, true);
    }
    kb_reap(cache, false);
    uint64_t budget = SHEDDING_PER_PUT;
    kb_shed_excess(cache, &budget);
    kb_review_shards(cache);
    kb_trim_heaps(cache, false);
}

void kb_leave_after_put(kb_cache *cache, kb_shard *shard, size_t value_size) {
    const uint64_t writes = kb_writes_to(shard);
    kb_leave_shard(cache, shard);
    if (KAPASITE_UNLIKELY(kb_upkeep_is_due(cache, writes) || value_size >= KB_LARGE_SIZE)) {
        keep_house(cache, writes != 0 && writes % KB_PUTS_BETWEEN_REVIEWS == 0);
    } else if (cache->large_heap != NULL &&
               KAPASITE_UNLIKELY(kb_heap_dirty(cache->large_heap) > KB_LARGE_SIZE)) {
        kb_trim_large_heap(cache, false);
    }
}
