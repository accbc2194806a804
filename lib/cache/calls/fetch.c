/* The gets that pin: a plain one, the fetch of a thread, and the fetch of an event loop. */
#include "cache/fetching.h"
#include "cache/shard.h"

kapasite_status kb_cache_pin(kb_cache *cache, const void *key, size_t key_size, kb_pin **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    const kapasite_status status = kb_cache_check_key(cache, key, key_size);
    return status == KAPASITE_OK ? kb_get_pinned(cache, kb_cache_key(cache, key, key_size), -1, out)
                                 : status;
}

const char *kb_fetch_options_check(const kb_fetch_options *options) {
    kb_fetch_options copy;
    return kb_fetch_options_read(&copy, options).text;
}

/* A fetch's arguments, once they are checked. */
typedef struct fetch_call {
    kb_key key;
    kb_fetch_options options;
} fetch_call;

/* KAPASITE_AGAIN if it is more than a plain hit, and needs the lock. */
static KAPASITE_ALWAYS_INLINE kapasite_status begin_fetch(kb_cache *cache, kb_bytes key,
                                                          const kb_fetch_options *options,
                                                          kb_pin **value, kb_load **load,
                                                          fetch_call *call) {
    if (value != NULL) {
        *value = NULL;
    }
    if (load != NULL) {
        *load = NULL;
    }
    kapasite_status status = value != NULL && load != NULL
                                 ? kb_fetch_options_read(&call->options, options).status
                                 : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        status = kb_cache_check_key(cache, key.data, key.size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    call->key = kb_cache_key(cache, key.data, key.size);
    status = kb_get_pinned(cache, call->key, call->options.refresh_window, value);
    return status == KAPASITE_NOT_FOUND ? KAPASITE_AGAIN : status;
}

kapasite_status kb_cache_fetch(kb_cache *cache, const void *key, size_t key_size,
                               const kb_fetch_options *options, kb_pin **value, kb_load **load) {
    fetch_call call;
    kapasite_status status =
        begin_fetch(cache, (kb_bytes){key, key_size}, options, value, load, &call);
    if (status != KAPASITE_AGAIN) {
        return status;
    }
    kb_waiter fetch = {.cache = cache, .key = call.key, .options = call.options};
    kb_load_note *awaited = NULL;
    kb_shard *shard = kb_enter_home(cache, fetch.key.hash);
    status = kb_try_fetch(shard, &fetch, &awaited);
    /* The listener runs before the wait begins, since it might wait or fork itself. */
    while (status == KB_MUST_WAIT && shard->departed.first != NULL) {
        kb_leave_shard(cache, shard);
        shard = kb_enter_home(cache, fetch.key.hash);
        status = kb_try_fetch(shard, &fetch, &awaited);
    }
    if (status == KB_MUST_WAIT) {
        kb_begin_waiting(shard, &fetch, awaited);
    }
    kb_leave_shard(cache, shard);
    if (status == KB_MUST_WAIT) {
        status = kb_await_answer(&fetch);
    }
    *value = fetch.value;
    *load = fetch.load;
    return status;
}

kapasite_status kb_fetch_queue_create(kb_cache *cache, kb_fetch_queue **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    if (cache == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kb_fetch_queue *queue = kapasite_allocate(&cache->allocator, sizeof *queue);
    if (queue == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    *queue =
        (kb_fetch_queue){.cache = cache, .forks = cache->forks, .look_again_at = KB_TTL_FOREVER};
    const kapasite_status status = kapasite_alarm_open(&queue->alarm, cache->bell_group);
    if (status != KAPASITE_OK) {
        kapasite_release(&cache->allocator, queue, sizeof *queue);
        return status;
    }
    *out = queue;
    return KAPASITE_OK;
}

int64_t kb_fetch_queue_descriptor(const kb_fetch_queue *queue) {
    return queue != NULL ? queue->alarm.descriptor : -1;
}

static bool is_parents(const kb_fetch_queue *queue) {
    return queue->forks != queue->cache->forks;
}

/* It no longer waits. */
static void free_waiter(kb_waiter *waiter) {
    kb_cache *cache = waiter->cache;
    kapasite_lock_take(&cache->waiters.lock);
    kb_unlist_waiter(waiter, KB_AMONG_READY);
    kapasite_lock_release(&cache->waiters.lock);
    kb_unlist_waiter(waiter, KB_AMONG_QUEUED);
    kapasite_release(&cache->allocator, waiter, sizeof *waiter + waiter->key.bytes.size);
}

void kb_waiter_cancel(kb_waiter *waiter) {
    if (waiter == NULL) {
        return;
    }
    kb_cache *cache = waiter->cache;
    kb_fetch_queue *queue = waiter->queue;
    if (queue->resuming == waiter) {
        queue->resuming = NULL;
        return;
    }
    if (!is_parents(queue)) {
        kb_shard *shard = kb_lock_home(cache, waiter->key.hash);
        kb_stop_waiting(shard, waiter);
        kb_unlock(cache, shard);
    }
    kb_pin *value = waiter->value;
    kb_load *load = waiter->load;
    free_waiter(waiter);
    kb_load_fail(load, 0);
    kb_pin_release(value);
}

void kb_fetch_queue_destroy(kb_fetch_queue *queue) {
    if (queue == NULL) {
        return;
    }
    while (queue->all != NULL) {
        kb_waiter_cancel(queue->all);
    }
    kapasite_alarm_close(&queue->alarm);
    kapasite_release(&queue->cache->allocator, queue, sizeof *queue);
}

/* The alarm of a queue with ready waiters has gone off, and must stay so. */
static void set_alarm(kb_fetch_queue *queue) {
    kb_cache *cache = queue->cache;
    kapasite_lock_take(&cache->waiters.lock);
    if (queue->ready == NULL && queue->look_again_at != KB_TTL_FOREVER) {
        kapasite_alarm_set(&queue->alarm, kb_time_left(queue->look_again_at, kb_real_time(cache)));
    }
    kapasite_lock_release(&cache->waiters.lock);
}

/* Returns whether that is sooner than it was. */
static bool look_again_by(kb_fetch_queue *queue, int64_t time) {
    const bool is_sooner = time < queue->look_again_at;
    if (is_sooner) {
        queue->look_again_at = time;
    }
    return is_sooner;
}

/* Moves the waiters that are ready, or that should look for themselves, to `due`. */
static void gather_due_waiters(kb_fetch_queue *queue, kb_waiter **due) {
    kb_cache *cache = queue->cache;
    const int64_t now = kb_real_time(cache);
    kapasite_lock_take(&cache->waiters.lock);
    const bool has_rung = kapasite_alarm_silence(&queue->alarm);
    if ((*due = queue->ready) != NULL) {
        (*due)->links[KB_AMONG_READY].from = due;
        queue->ready = NULL;
    }
    if (has_rung || now >= queue->look_again_at) {
        queue->look_again_at = KB_TTL_FOREVER;
        for (kb_waiter *waiter = queue->all; waiter != NULL;
             waiter = waiter->links[KB_AMONG_QUEUED].next) {
            if (waiter->links[KB_AMONG_READY].from != NULL) {
                continue;
            }
            if (now >= waiter->look_again_at || kb_may_have_news(waiter)) {
                kb_list_waiter(due, waiter, KB_AMONG_READY);
            } else {
                look_again_by(queue, waiter->look_again_at);
            }
        }
    }
    kapasite_lock_release(&cache->waiters.lock);
}

static kb_waiter *next_due_waiter(kb_cache *cache, kb_waiter **due) {
    kapasite_lock_take(&cache->waiters.lock);
    kb_waiter *waiter = *due;
    if (waiter != NULL) {
        kb_unlist_waiter(waiter, KB_AMONG_READY);
    }
    kapasite_lock_release(&cache->waiters.lock);
    return waiter;
}

static void serve_waiter(kb_fetch_queue *queue, kb_waiter *waiter) {
    queue->resuming = waiter;
    const kapasite_status status = kb_resume_fetch(waiter);
    const bool is_cancelled = queue->resuming == NULL;
    queue->resuming = NULL;
    if (is_cancelled) {
        kb_waiter_cancel(waiter);
    } else if (status == KB_MUST_WAIT) {
        look_again_by(queue, waiter->look_again_at);
    } else {
        const kb_fetch_fn done = waiter->done;
        void *context = waiter->context;
        kb_pin *value = waiter->value;
        kb_load *load = waiter->load;
        free_waiter(waiter);
        done(context, status, value, load);
    }
}

kapasite_status kb_fetch_queue_run(kb_fetch_queue *queue) {
    if (queue == NULL || is_parents(queue)) {
        return KAPASITE_ERR_INVALID;
    }
    if (queue->is_running) {
        return KAPASITE_ERR_REENTRY;
    }
    kb_waiter *due = NULL;
    queue->is_running = true;
    gather_due_waiters(queue, &due);
    for (kb_waiter *waiter; (waiter = next_due_waiter(queue->cache, &due)) != NULL;) {
        if (!is_parents(queue)) { /* a callback may have forked */
            serve_waiter(queue, waiter);
        }
    }
    queue->is_running = false;
    if (queue->all == NULL) {
        queue->look_again_at = KB_TTL_FOREVER;
    } else if (!is_parents(queue)) {
        set_alarm(queue);
    }
    return KAPASITE_OK;
}

/* A copy of a fetch, with its key, that waits in its queue; or NULL. */
static kb_waiter *queue_waiter(kb_shard *shard, const kb_waiter *fetch, kb_load_note *awaited) {
    kb_fetch_queue *queue = fetch->queue;
    const kb_bytes key = fetch->key.bytes;
    kb_waiter *waiter = kapasite_allocate(&fetch->cache->allocator, sizeof *waiter + key.size);
    if (waiter != NULL) {
        memcpy(waiter, fetch, sizeof *waiter);
        waiter->key.bytes.data = memcpy(waiter + 1, key.data, key.size);
        kb_list_waiter(&queue->all, waiter, KB_AMONG_QUEUED);
        kb_begin_waiting(shard, waiter, awaited);
    }
    return waiter;
}

kapasite_status kb_cache_fetch_async(kb_fetch_queue *queue, const void *key, size_t key_size,
                                     const kb_fetch_options *options, kb_fetch_fn done,
                                     void *context, kb_pin **value, kb_load **load,
                                     kb_waiter **waiter) {
    if (waiter != NULL) {
        *waiter = NULL;
    }
    kb_cache *cache = queue != NULL && done != NULL && !is_parents(queue) ? queue->cache : NULL;
    fetch_call call;
    kapasite_status status =
        begin_fetch(cache, (kb_bytes){key, key_size}, options, value, load, &call);
    if (status != KAPASITE_AGAIN) {
        return status;
    }
    KAPASITE_ASSERT(cache != NULL);
    kb_waiter fetch = {.cache = cache,
                       .key = call.key,
                       .options = call.options,
                       .queue = queue,
                       .done = done,
                       .context = context};
    kb_load_note *awaited = NULL;
    kb_waiter *queued = NULL;
    kb_shard *shard = kb_enter_home(cache, fetch.key.hash);
    status = kb_try_fetch(shard, &fetch, &awaited);
    if (status == KB_MUST_WAIT) {
        queued = queue_waiter(shard, &fetch, awaited);
        status = queued != NULL ? KAPASITE_AGAIN : KAPASITE_ERR_NO_MEMORY;
    }
    const bool was_running = queue->is_running;
    queue->is_running = true; /* so that the listener cannot have the callback called */
    kb_leave_shard(cache, shard);
    queue->is_running = was_running;
    if (queued != NULL && look_again_by(queue, fetch.look_again_at)) {
        set_alarm(queue);
    }
    if (waiter != NULL) {
        *waiter = queued;
    }
    *value = fetch.value;
    *load = fetch.load;
    return status;
}
