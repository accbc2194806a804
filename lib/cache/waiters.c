#include "cache/waiters.h"

enum {
    WAITERS_IN_BUCKET = 4,
    BUCKET_GROWTH = 8,
};

void kb_list_waiter(kb_waiter **first, kb_waiter *waiter, kb_waiter_list list) {
    KAPASITE_ASSERT(waiter->links[list].from == NULL);
    waiter->links[list] = (kb_waiter_link){*first, first};
    if (*first != NULL) {
        (*first)->links[list].from = &waiter->links[list].next;
    }
    *first = waiter;
}

void kb_unlist_waiter(kb_waiter *waiter, kb_waiter_list list) {
    const kb_waiter_link link = waiter->links[list];
    if (link.from != NULL) {
        *link.from = link.next;
        if (link.next != NULL) {
            link.next->links[list].from = link.from;
        }
        waiter->links[list].from = NULL;
    }
}

static kb_waiter **bucket_for(const kb_waiter_table *table, uint64_t hash) {
    return &table->buckets[(size_t)hash & (table->bucket_count - 1)];
}

static void drop_buckets(kb_cache *cache, kb_waiter **buckets, size_t count) {
    if (buckets != cache->waiters.few) {
        kapasite_release(&cache->allocator, buckets, count * sizeof(kb_waiter *));
    }
}

static void use_few_buckets(kb_cache *cache) {
    kb_waiter_table *table = &cache->waiters;
    memset(table->few, 0, sizeof table->few);
    table->buckets = table->few;
    table->bucket_count = KB_FEW_WAITERS;
}

void kb_reset_waiters(kb_cache *cache) {
    use_few_buckets(cache);
    atomic_store(&cache->waiters.count, 0);
    kapasite_lock_reset(&cache->waiters.lock);
}

/* Without the memory, the chains only grow longer. */
static void grow_buckets(kb_cache *cache) {
    kb_waiter_table *table = &cache->waiters;
    kb_waiter **old = table->buckets;
    const size_t old_count = table->bucket_count, count = old_count * BUCKET_GROWTH;
    kb_waiter **buckets = kapasite_allocate(&cache->allocator, count * sizeof(kb_waiter *));
    if (buckets == NULL) {
        return;
    }
    table->buckets = memset(buckets, 0, count * sizeof(kb_waiter *));
    table->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        /* From the last, so that each chain keeps its order. */
        kb_waiter *reversed = NULL;
        for (kb_waiter *waiter; (waiter = old[i]) != NULL;) {
            kb_unlist_waiter(waiter, KB_AMONG_WAITING);
            kb_list_waiter(&reversed, waiter, KB_AMONG_WAITING);
        }
        for (kb_waiter *waiter; (waiter = reversed) != NULL;) {
            kb_unlist_waiter(waiter, KB_AMONG_WAITING);
            kb_list_waiter(bucket_for(table, waiter->key.hash), waiter, KB_AMONG_WAITING);
        }
    }
    drop_buckets(cache, old, old_count);
}

static bool count_waiter(kb_cache *cache, kb_shard *shard, uint64_t hash, int change) {
    if (kb_is_shared(cache)) {
        const uint64_t home = (uint64_t)kb_home_of(cache, hash) << KB_HOME_SHIFT;
        return kb_count_for_member(cache, shard, KB_NOTE_WAITERS, home, change);
    }
    shard->loads.waiting += (uint64_t)change;
    return true;
}

void kb_begin_waiting(kb_shard *shard, kb_waiter *waiter, kb_load_note *load) {
    kb_cache *cache = waiter->cache;
    kb_waiter_table *table = &cache->waiters;
    KAPASITE_ASSERT(kb_is_locked(cache, shard) && waiter->value == NULL);
    const uint32_t bell = waiter->queue != NULL ? waiter->queue->alarm.bell : KAPASITE_NO_BELL;
    if (bell != KAPASITE_NO_BELL) {
        load->bells[bell / 64] |= UINT64_C(1) << bell % 64;
    }
    load->is_awaited = kb_is_shared(cache);
    waiter->generation = load->generation;
    waiter->wakeups_seen = atomic_load(kb_wakeups_for(cache, waiter->key.hash));
    waiter->is_counted = count_waiter(cache, shard, waiter->key.hash, 1);
    atomic_store(&waiter->is_ready, false);
    kapasite_lock_take(&table->lock);
    if (atomic_fetch_add(&table->count, 1) >= table->bucket_count * WAITERS_IN_BUCKET) {
        grow_buckets(cache);
    }
    kb_list_waiter(bucket_for(table, waiter->key.hash), waiter, KB_AMONG_WAITING);
    kapasite_lock_release(&table->lock);
}

/* The table is locked. */
static void take_out(kb_shard *shard, kb_waiter *waiter) {
    kb_cache *cache = waiter->cache;
    kb_unlist_waiter(waiter, KB_AMONG_WAITING);
    if (waiter->is_counted) {
        count_waiter(cache, shard, waiter->key.hash, -1);
    }
    if (atomic_fetch_sub(&cache->waiters.count, 1) == 1 &&
        cache->waiters.buckets != cache->waiters.few) {
        drop_buckets(cache, cache->waiters.buckets, cache->waiters.bucket_count);
        use_few_buckets(cache);
    }
}

void kb_stop_waiting(kb_shard *shard, kb_waiter *waiter) {
    kb_waiter_table *table = &waiter->cache->waiters;
    KAPASITE_ASSERT(kb_is_locked(waiter->cache, shard));
    kapasite_lock_take(&table->lock);
    if (waiter->links[KB_AMONG_WAITING].from != NULL) {
        take_out(shard, waiter);
    }
    kb_unlist_waiter(waiter, KB_AMONG_READY);
    kapasite_lock_release(&table->lock);
}

/* The first for a load, from `waiter` on; or NULL. */
static kb_waiter *next_waiting_for(kb_waiter *waiter, uint64_t generation) {
    while (waiter != NULL && waiter->generation != generation) {
        waiter = waiter->links[KB_AMONG_WAITING].next;
    }
    return waiter;
}

bool kb_has_waiters(kb_cache *cache, uint64_t hash, uint64_t generation) {
    kb_waiter_table *table = &cache->waiters;
    if (atomic_load(&table->count) == 0) {
        return false;
    }
    kapasite_lock_take(&table->lock);
    const bool has_some = next_waiting_for(*bucket_for(table, hash), generation) != NULL;
    kapasite_lock_release(&table->lock);
    return has_some;
}

static void give_answer(kb_shard *shard, kb_waiter *waiter, kapasite_status status, kb_pin *value) {
    const bool wants_value = status == KAPASITE_OK || (status == KAPASITE_NOT_APPLIED &&
                                                       (waiter->options.flags & KB_FETCH_REASON));
    waiter->status = wants_value && value == NULL ? KAPASITE_DONE : status;
    if (wants_value && value != NULL) {
        atomic_fetch_add(&value->shares, 1);
        waiter->value = value;
    }
    shard->loads.shared += waiter->status == KAPASITE_OK;
    shard->loads.turned_away += waiter->status == KAPASITE_NOT_APPLIED;
}

/* Returns whether any was a thread. Each may be gone as soon as it is ready. */
static bool answer_own_waiters(kb_cache *cache, kb_shard *shard, kb_load_note *load,
                               kapasite_status status, kb_pin *value) {
    kb_waiter_table *table = &cache->waiters;
    bool has_threads = false;
    kapasite_lock_take(&table->lock);
    kb_waiter *next = *bucket_for(table, load->note.subject);
    for (kb_waiter *waiter; (waiter = next_waiting_for(next, load->generation)) != NULL;) {
        kb_fetch_queue *queue = waiter->queue;
        next = waiter->links[KB_AMONG_WAITING].next;
        take_out(shard, waiter);
        give_answer(shard, waiter, status, value);
        has_threads |= queue == NULL;
        if (queue != NULL) {
            if (queue->ready == NULL) {
                kapasite_alarm_set(&queue->alarm, 0);
            }
            kb_unlist_waiter(waiter,
                             KB_AMONG_READY); /* a run may have it among those that are due */
            kb_list_waiter(&queue->ready, waiter, KB_AMONG_READY);
            if (queue->alarm.bell != KAPASITE_NO_BELL) {
                load->bells[queue->alarm.bell / 64] &= ~(UINT64_C(1) << queue->alarm.bell % 64);
            }
        }
        atomic_store(&waiter->is_ready, true);
    }
    kapasite_lock_release(&table->lock);
    return has_threads;
}

void kb_answer_waiters(kb_cache *cache, kb_shard *shard, kb_load_note load, kapasite_status status,
                       kb_pin *value) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard));
    const bool has_threads = atomic_load(&cache->waiters.count) != 0 &&
                             answer_own_waiters(cache, shard, &load, status, value);
    if (has_threads || load.is_awaited) {
        atomic_fetch_add(kb_wakeups_for(cache, load.note.subject), 1);
        kapasite_futex_wake_all(kb_wakeups_for(cache, load.note.subject));
    }
    if (load.is_awaited) {
        kapasite_ring_bells(cache->bell_group, load.bells);
    }
}
