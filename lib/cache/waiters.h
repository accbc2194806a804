/* The fetches of this process that are waiting for a load: threads asleep, and the waiters of event
 * loops' queues.
 *
 * A waiter is listed, and answered or sent to try again, under the lock of its key's shard. Whoever
 * ends a load does that for their own process's waiters. Other processes' are only woken, and look
 * for themselves; they also look now and then unwoken, since the load's member may die. */
#ifndef KAPASITE_CACHE_WAITERS_H
#define KAPASITE_CACHE_WAITERS_H

#include "cache/holds.h"
#include "cache/ledger.h"

/* Its place in a list that starts at some pointer. */
typedef struct kb_waiter_link {
    kb_waiter *next;
    kb_waiter **from; /* NULL while it is in none */
} kb_waiter_link;

typedef enum kb_waiter_list {
    KB_AMONG_WAITING,
    KB_AMONG_READY,  /* of its queue */
    KB_AMONG_QUEUED, /* all of its queue's */
    KB_WAITER_LISTS
} kb_waiter_list;

struct kb_waiter {
    kb_cache *cache;
    kb_key key;
    kb_fetch_options options;

    /* Once it is ready. A status of KAPASITE_DONE says to try again. */
    _Atomic bool is_ready;
    kapasite_status status;
    kb_pin *value;
    kb_load *load;

    uint64_t generation; /* of the load that it last waited for, or 0 */
    uint32_t wakeups_seen;
    bool is_counted;
    int64_t wait_ends, look_again_at; /* in real time */
    kb_waiter_link links[KB_WAITER_LISTS];

    kb_fetch_queue *queue; /* NULL for a thread */
    kb_fetch_fn done;
    void *context;
};

struct kb_fetch_queue {
    kb_cache *cache;
    kapasite_alarm alarm;
    uint32_t forks;   /* the cache's count when it was made */
    kb_waiter *ready; /* under the lock of the cache's waiters, as is the setting of the alarm */
    kb_waiter *all;
    kb_waiter *resuming;   /* which becomes NULL if the listener cancels it */
    int64_t look_again_at; /* the earliest of its waiters' */
    bool is_running;
};

void kb_list_waiter(kb_waiter **first, kb_waiter *waiter, kb_waiter_list list);
void kb_unlist_waiter(kb_waiter *waiter, kb_waiter_list list);

static inline _Atomic uint32_t *kb_wakeups_for(const kb_cache *cache, uint64_t hash) {
    return &cache->state->wakeups[hash % KB_WAKEUPS];
}

/* Empties the table, as a new cache and a child after a fork have it. */
void kb_reset_waiters(kb_cache *cache);

/* The rest take the locked shard of the key. */

/* It may move the load's note. */
void kb_begin_waiting(kb_shard *shard, kb_waiter *waiter, kb_load_note *load);

/* It may have been made ready meanwhile. */
void kb_stop_waiting(kb_shard *shard, kb_waiter *waiter);

bool kb_has_waiters(kb_cache *cache, uint64_t hash, uint64_t generation);

/* Makes the waiters for a load ready, with a share each in `value` if there is one. With
 * KAPASITE_NOT_APPLIED that is the reason. `load` is a copy of its note, since this may remove
 * others. */
void kb_answer_waiters(kb_cache *cache, kb_shard *shard, kb_load_note load, kapasite_status status,
                       kb_pin *value);

#endif
