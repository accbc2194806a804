#include "cache/shard.h"

enum {
    /* A listener that puts can make more entries leave, and so on through a whole cache of dead
     * ones. Past this depth they join the innermost queue, and the stack stops growing. */
    MOST_NESTED = 16,
    DELIVERY_LIST_BITS = 4,
};

KAPASITE_COLD void kb_wait_for_shard(kb_cache *cache, kb_shard *shard) {
    const uint32_t naps = kb_is_shared(cache) ? 1 : UINT32_MAX;
    while (!kapasite_lock_wait(&shard->lock, cache->member, naps) &&
           !(kb_is_shared(cache) && cache->sharing->take_over(cache, shard))) {
    }
}

bool kb_try_lock(kb_cache *cache, kb_shard *shard) {
    if (!kapasite_lock_spin(&shard->lock, cache->member) &&
        !(kb_is_shared(cache) && cache->sharing->take_over(cache, shard))) {
        return false;
    }
    kb_note_locked(cache, shard);
    return true;
}

/* Whatever a dead holder left half done, the next one sees to or does not mind. */
bool kb_lock_control(kb_cache *cache, bool may_wait) {
    kapasite_lock *lock = &cache->state->control;
    do {
        const uint32_t holder = kapasite_lock_holder(lock);
        if (kb_is_shared(cache) && holder >= KAPASITE_NO_ONE && !kb_is_alive(cache, holder) &&
            kapasite_lock_take_from(lock, holder, cache->member)) {
            return true;
        }
        if (may_wait ? kapasite_lock_wait(lock, cache->member, 1)
                     : kapasite_lock_try(lock, cache->member)) {
            return true;
        }
    } while (may_wait);
    return false;
}

kb_departures kb_unlock_quietly(kb_cache *cache, kb_shard *shard) {
    const kb_departures departed = shard->departed;
    if (departed.first != NULL) {
        shard->departed = (kb_departures){0};
    }
    kb_settle(cache, shard);
    kb_unlock(cache, shard);
    return departed;
}

void kb_leave_with(kb_cache *cache, kb_shard *shard, kb_reserve *reserve) {
    const int64_t now = shard->store.now;
    if (reserve != NULL) {
        kb_reserve_spare(cache, shard, reserve);
    }
    const kb_departures departed = kb_unlock_quietly(cache, shard);
    if (departed.first != NULL) {
        kb_deliver(cache, departed, now, reserve);
    }
    kb_trim_shard_heap(cache, shard, false);
}

void kb_visit_shards(kb_cache *cache, void (*visit)(kb_cache *, kb_shard *, const void *),
                     const void *context) {
    uint32_t route_changes = 0;
    do {
        route_changes = atomic_load(&cache->state->route_changes);
        for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
            kb_shard *shard = kb_enter_shard(cache, number);
            visit(cache, shard, context);
            kb_leave_shard(cache, shard);
        }
    } while (atomic_load(&cache->state->route_changes) != route_changes);
}

/* One thread's run of the listener over a queue. Only that thread touches `departed`. */
typedef struct delivery {
    uintptr_t thread;
    uint32_t depth;
    kb_departures departed;
    struct delivery *next;
} delivery;

/* Of the threads whose pointers lead here, innermost first. */
struct kb_delivery_list {
    _Alignas(KB_CACHE_LINE) kapasite_lock lock;
    delivery *first;
};

size_t kb_delivery_lists_size(void) {
    return sizeof(kb_delivery_list) << DELIVERY_LIST_BITS;
}

static kb_delivery_list *list_of_thread(const kb_cache *cache) {
    const uint64_t mixed = (uint64_t)kapasite_thread_pointer() * UINT64_C(0x9e3779b97f4a7c15);
    return &cache->deliveries[mixed >> (64 - DELIVERY_LIST_BITS)];
}

/* The link to this thread's innermost delivery, or to NULL. */
static delivery **innermost_from(delivery **link) {
    while (*link != NULL && (*link)->thread != kapasite_thread_pointer()) {
        link = &(*link)->next;
    }
    return link;
}

bool kb_is_in_listener(kb_cache *cache) {
    if (!kb_has_listener(cache)) {
        return false;
    }
    kb_delivery_list *list = list_of_thread(cache);
    kapasite_lock_take(&list->lock);
    const bool is_inside = *innermost_from(&list->first) != NULL;
    kapasite_lock_release(&list->lock);
    return is_inside;
}

bool kb_is_delivering(kb_cache *cache) {
    bool is_busy = false;
    for (size_t i = 0; kb_has_listener(cache) && i < 1 << DELIVERY_LIST_BITS; i++) {
        kapasite_lock_take(&cache->deliveries[i].lock);
        is_busy |= cache->deliveries[i].first != NULL;
        kapasite_lock_release(&cache->deliveries[i].lock);
    }
    return is_busy;
}

/* A list changes by one store, so it is whole even if another thread had its lock. */
void kb_forget_other_deliveries(kb_cache *cache) {
    for (size_t i = 0; kb_has_listener(cache) && i < 1 << DELIVERY_LIST_BITS; i++) {
        kapasite_lock_reset(&cache->deliveries[i].lock);
        for (delivery **link = &cache->deliveries[i].first; *link != NULL;) {
            *link = *innermost_from(link);
            link = *link != NULL ? &(*link)->next : link;
        }
    }
}

/* Returns the delivery that encloses it, if any. */
static delivery *begin_delivery(kb_delivery_list *list, delivery *run) {
    kapasite_lock_take(&list->lock);
    delivery *outer = *innermost_from(&list->first);
    run->depth = outer != NULL ? outer->depth + 1 : 0;
    run->next = list->first;
    __atomic_store_n(&list->first, run, __ATOMIC_RELEASE);
    kapasite_lock_release(&list->lock);
    return outer;
}

static void end_delivery(kb_delivery_list *list, const delivery *run) {
    kapasite_lock_take(&list->lock);
    *innermost_from(&list->first) = run->next;
    kapasite_lock_release(&list->lock);
}

/* `release` frees the spill, or stops counting it. */
static void give_up_room(kb_cache *cache, kb_spill *spill, void (*release)(kb_shard *, kb_spill *),
                         kb_reserve *reserve) {
    kb_shard *shard = kb_shard_at(cache, spill->block.shard);
    kb_lock(cache, shard);
    release(shard, spill);
    if (reserve != NULL) {
        kb_reserve_spare(cache, shard, reserve);
    }
    kb_unlock_quietly(cache, shard);
    kb_trim_shard_heap(cache, shard, false);
}

void kb_deliver(kb_cache *cache, kb_departures departed, int64_t now, kb_reserve *reserve) {
    delivery run = {.thread = kapasite_thread_pointer(), .departed = departed};
    kb_delivery_list *list = list_of_thread(cache);
    delivery *outer = begin_delivery(list, &run);
    for (kb_spill *spill; (spill = kb_next_departure(&run.departed)) != NULL;) {
        if (outer != NULL && run.depth == MOST_NESTED) {
            give_up_room(cache, spill, kb_stop_counting, reserve);
            kb_add_departure(&outer->departed, spill);
        } else {
            const kb_entry entry = kb_describe_departed(spill, now);
            cache->config.on_removal(cache->config.removal_context, &entry);
            give_up_room(cache, spill, kb_free_spill, reserve);
        }
    }
    end_delivery(list, &run);
}
