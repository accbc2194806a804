/* The steps of a fetch, which a thread and an event loop's queue take alike. The fetch is a
 * kb_waiter from the start, though most never wait. */
#ifndef KAPASITE_CACHE_FETCHING_H
#define KAPASITE_CACHE_FETCHING_H

#include "cache/waiters.h"
#include "core/structs.h"

/* Another's load is in the way, and the fetch may wait for it. No fetch ends with this status. */
#define KB_MUST_WAIT KAPASITE_DONE

/* `given` may be NULL. */
kapasite_fault kb_fetch_options_read(kb_fetch_options *options, const kb_fetch_options *given);

/* A get that pins. With a `window` of 0 or more, it gives KAPASITE_AGAIN and no pin for a value
 * that is due to be reloaded. It takes no lock for a hit. */
kapasite_status kb_get_pinned(kb_cache *cache, kb_key key, int64_t window, kb_pin **pin);

/* Tries to answer a fetch whose shard is being written. With KB_MUST_WAIT it sets `load`, and the
 * caller is to begin waiting for that. */
kapasite_status kb_try_fetch(kb_shard *shard, kb_waiter *fetch, kb_load_note **load);

/* For a waiter that is ready, or whose time to look again has come. KB_MUST_WAIT if it is waiting
 * once more. No lock may be held. */
kapasite_status kb_resume_fetch(kb_waiter *waiter);

/* Sleeps until a waiter has its answer. No lock may be held. */
kapasite_status kb_await_answer(kb_waiter *waiter);

/* Whether a load that it may be waiting for has ended in another process. */
static inline bool kb_may_have_news(const kb_waiter *waiter) {
    return kb_is_shared(waiter->cache) &&
           atomic_load(kb_wakeups_for(waiter->cache, waiter->key.hash)) != waiter->wakeups_seen;
}

#endif
