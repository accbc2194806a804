#include "sim/service/engine/workers.h"

#include "core/assert.h"

/* Each task knows its nearest home, so the callers are asked only where families nest. */
bool kk_find_home(const kk_task *task, const kk_live_pool *pool, uint32_t *index) {
    for (; task != NULL && task->home != NULL; task = task->call.caller) {
        const kk_live_pool *found = task->home->pool;
        if (found->host == pool->host) {
            *index = (uint32_t)(task->home - found->replicas);
            return true;
        }
    }
    return false;
}

static kk_replica *ready_replica(const kk_live_pool *pool, uint64_t place) {
    KAPASITE_ASSERT(place < pool->count);
    return &pool->replicas[pool->ready[place]];
}

static kk_replica *better_of_two(kk_live_pool *pool) {
    const uint64_t first = kapasite_random_below(&pool->random, pool->count);
    const uint64_t other = kapasite_random_below(&pool->random, pool->count - 1);
    kk_replica *a = ready_replica(pool, first), *b = ready_replica(pool, other + (other >= first));
    return b->rank.load < a->rank.load ? b : a;
}

kk_replica *kk_balance(const kk_task *task, kk_live_pool *pool) {
    uint32_t index = 0;
    if (pool->settings.per != 0 && kk_find_home(task->call.caller, pool, &index)) {
        return &pool->replicas[index];
    }
    if (pool->count <= 1) {
        return pool->count != 0 ? ready_replica(pool, 0) : &pool->front;
    }
    switch (task->call.site->is_probe_traffic ? KK_BALANCE_RANDOM : pool->settings.balance) {
    case KK_BALANCE_RANDOM:
        return ready_replica(pool, kapasite_random_below(&pool->random, pool->count));
    case KK_BALANCE_LEAST_BUSY: {
        kk_rank *least = kk_least_loaded(&pool->load_order);
        return least != NULL ? (kk_replica *)least : ready_replica(pool, 0);
    }
    case KK_BALANCE_TWO_CHOICES:
        return better_of_two(pool);
    default:
        return kk_next_in_turn(pool);
    }
}

static void reject_attempt(kk_world *world, kk_task *task) {
    kk_count_attempt(task, KK_COUNT_REJECTED);
    kk_note_refusal(world, task);
    kk_put_on_agenda(world, task, KK_TASK_REFUSED);
}

static void await_token(kk_world *world, kk_replica *replica) {
    if (replica->limiter != NULL && replica->limiter->opens_at > world->now) {
        kk_set_token_alarm(world, replica, replica->limiter->opens_at);
    }
}

/* The replicas that share a queue take its attempts in turn. The list may hold some that can no
 * longer take one; each joins it again when it next has room. */
static void offer_room(kk_replica *replica) {
    kk_live_pool *pool = replica->pool;
    if (replica->pulls && !replica->is_idle && kk_has_free_worker(replica)) {
        replica->is_idle = true;
        replica->next_idle = NULL;
        *(pool->first_idle != NULL ? &pool->last_idle->next_idle : &pool->first_idle) = replica;
        pool->last_idle = replica;
    }
}

/* From the pool's front. */
static void start_at_replica(kk_world *world, kk_task *task, kk_replica *replica) {
    task->replica = replica;
    task->home = replica->pool->is_in_family ? replica : task->home;
    replica->rank.load++;
    kk_start_attempt(world, task, world->now - task->arrived);
}

static bool start_at_idle_replica(kk_world *world, kk_task *task) {
    kk_live_pool *pool = task->replica->pool;
    while (pool->first_idle != NULL) {
        kk_replica *replica = pool->first_idle;
        pool->first_idle = replica->next_idle;
        replica->is_idle = false;
        if (replica->pulls && kk_has_free_worker(replica) && kk_may_start(world, replica)) {
            start_at_replica(world, task, replica);
            offer_room(replica);
            return true;
        }
        await_token(world, replica);
    }
    return false;
}

void kk_hold_back(kk_world *world, kk_task *task) {
    kk_replica *replica = task->replica;
    const kk_service_pool *settings = &replica->pool->settings;
    if (kk_shares_queue(settings) && replica->queued == 0 && start_at_idle_replica(world, task)) {
        return;
    }
    const bool is_full = (settings->flags & KK_SERVICE_POOL_QUEUE_LIMIT) != 0 &&
                         replica->queued >= settings->queue_limit;
    if (is_full || (replica->obstacles & KK_DOWN) != 0) {
        reject_attempt(world, task);
        return;
    }
    task->state = KK_TASK_QUEUED;
    kk_task_list_append(&replica->queue, task);
    replica->queued++;
    kk_set_load(world, replica, replica->rank.load + 1);
    kk_attempt_enter(world, task, KK_IN_QUEUE);
    if (settings->max_wait != 0) {
        task->max_wait = kk_set_deadline(world, task, settings->max_wait);
    }
    await_token(world, replica);
}

static inline void leave_queue(kk_world *world, kk_task *task) {
    KAPASITE_ASSERT(task->state == KK_TASK_QUEUED && task->replica->queued != 0);
    kk_task_list_remove(&task->replica->queue, task);
    task->replica->queued--;
    task->max_wait = 0;
    kk_attempt_leave(world, task, KK_IN_QUEUE);
}

static void leave_unserved(kk_world *world, kk_task *task) {
    leave_queue(world, task);
    kk_set_load(world, task->replica, task->replica->rank.load - 1);
}

void kk_turn_out(kk_world *world, kk_task *task) {
    leave_unserved(world, task);
    task->queued = world->now - task->arrived;
    reject_attempt(world, task);
}

void kk_expire(kk_world *world, kk_task *task) {
    kk_count_attempt(task, KK_COUNT_EXPIRED);
    kk_turn_out(world, task);
}

bool kk_regain_worker(kk_world *world, kk_task *task) {
    if (kk_has_free_worker(task->replica)) {
        kk_take_worker(world, task);
        return true;
    }
    task->state = KK_TASK_RESUMING;
    task->since = world->now;
    kk_task_list_append(&task->replica->resuming, task);
    kk_level_enter(&task->call.operation->gauges.levels[KK_RESUMING], world->now);
    return false;
}

void kk_stop_resuming(kk_world *world, kk_task *task) {
    kk_task_list_remove(&task->replica->resuming, task);
    kk_level_leave(&task->call.operation->gauges.levels[KK_RESUMING], world->now);
    task->queued += world->now - task->since;
}

static void resume_attempt(kk_world *world, kk_task *task) {
    kk_stop_resuming(world, task);
    kk_take_worker(world, task);
    kk_put_on_agenda(world, task, KK_TASK_READY);
}

static void serve_from_queue(kk_world *world, kk_task *task, kk_replica *replica) {
    if (task->is_abandoned &&
        (task->replica->pool->settings.flags & KK_SERVICE_POOL_DROP_ABANDONED) != 0) {
        leave_unserved(world, task);
        kk_count_attempt(task, KK_COUNT_DROPPED);
        kk_note_refusal(world, task);
        kk_task_free(world, task);
    } else if (replica->pulls) {
        leave_unserved(world, task);
        start_at_replica(world, task, replica);
    } else {
        leave_queue(world, task);
        kk_start_attempt(world, task, world->now - task->arrived);
    }
}

/* Between a new attempt and one that is resuming, the worker takes the one that has waited longer.
 */
KAPASITE_INLINE_CALLEES void kk_dispatch(kk_world *world, kk_replica *replica) {
    const bool is_lifo = (replica->pool->settings.flags & KK_SERVICE_POOL_LIFO) != 0;
    const kk_replica *source = replica->pulls ? &replica->pool->front : replica;
    while (kk_has_free_worker(replica)) {
        kk_task *resuming = replica->resuming.first, *fresh = NULL;
        if (kk_may_start(world, replica)) {
            fresh = is_lifo ? source->queue.last : source->queue.first;
        }
        if (resuming != NULL && (fresh == NULL || resuming->since <= fresh->since)) {
            resume_attempt(world, resuming);
        } else if (fresh != NULL) {
            serve_from_queue(world, fresh, replica);
        } else {
            break;
        }
    }
    if (source->queued != 0) {
        await_token(world, replica);
    } else {
        offer_room(replica);
    }
}
