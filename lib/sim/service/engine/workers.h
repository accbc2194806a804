/* An attempt's way through a pool: the balancer, the queue, a worker, and out again. Nobody is ever
 * left waiting at a replica that could start them. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_WORKERS_H
#define KAPASITE_SIM_SERVICE_ENGINE_WORKERS_H

#include "sim/service/engine/tasks.h"
#include "sim/service/engine/watches.h"

/* The index of the replica of `pool`'s host that `task` or its nearest caller is in. */
bool kk_find_home(const kk_task *task, const kk_live_pool *pool, uint32_t *index);

kk_replica *kk_balance(const kk_task *task, kk_live_pool *pool);

/* For an attempt that cannot start where it was sent: finds it a replica that shares the queue, or
 * queues it, or rejects it. */
void kk_hold_back(kk_world *world, kk_task *task);

/* Rejects an attempt that has waited for `max_wait`. */
void kk_expire(kk_world *world, kk_task *task);

/* Rejects an attempt that is queued at a replica which has gone down. */
void kk_turn_out(kk_world *world, kk_task *task);

/* Takes a task out of the line for a non-blocking pool's workers. */
void kk_stop_resuming(kk_world *world, kk_task *task);

/* Starts all that the replica can. */
void kk_dispatch(kk_world *world, kk_replica *replica);

/* In a non-blocking pool, before work. False if the task has to wait. */
bool kk_regain_worker(kk_world *world, kk_task *task);

static inline void kk_count_attempt(const kk_task *task, kk_count count) {
    task->call.operation->gauges.total.counts[count]++;
    if (task->call.site->shows_attempts) {
        task->call.site->gauges->total.counts[count]++;
    }
}

static inline void kk_attempt_enter(kk_world *world, const kk_task *task, kk_place place) {
    kk_live_operation *operation = task->call.operation;
    kk_gauges_enter(&operation->gauges, &operation->pool->joint, place, world->now);
    if (task->call.site->shows_attempts) {
        kk_gauges_enter(task->call.site->gauges, &world->joint, place, world->now);
    }
}

static inline void kk_attempt_leave(kk_world *world, const kk_task *task, kk_place place) {
    kk_live_operation *operation = task->call.operation;
    kk_gauges_leave(&operation->gauges, &operation->pool->joint, place, world->now);
    if (task->call.site->shows_attempts) {
        kk_gauges_leave(task->call.site->gauges, &world->joint, place, world->now);
    }
}

static inline void kk_set_load(kk_world *world, kk_replica *replica, size_t load) {
    if (KAPASITE_UNLIKELY(replica->rank.after != NULL)) {
        kk_load_order_move(&replica->pool->load_order, &replica->rank, load, &world->backlog);
    } else {
        replica->rank.load = load;
    }
}

static inline bool kk_has_free_worker(const kk_replica *replica) {
    return replica->held.count < replica->pool->workers;
}

static inline bool kk_may_start(const kk_world *world, const kk_replica *replica) {
    return replica->obstacles == 0 &&
           (replica->limiter == NULL || replica->limiter->opens_at <= world->now);
}

static inline void kk_take_worker(const kk_world *world, kk_task *task) {
    KAPASITE_ASSERT(!task->holds_worker && kk_has_free_worker(task->replica));
    kk_level_enter(&task->replica->held, world->now);
    task->holds_worker = true;
}

static inline void kk_start_attempt(kk_world *world, kk_task *task, uint64_t wait) {
    kk_replica *replica = task->replica;
    KAPASITE_ASSERT(kk_may_start(world, replica));
    if (KAPASITE_UNLIKELY(replica->limiter != NULL) && replica->limiter->rate != 0) {
        kk_limiter_take_token(replica->limiter, world->now);
        replica->pool->total.tokens_taken++;
    }
    kk_take_worker(world, task);
    kk_attempt_enter(world, task, KK_IN_FLIGHT);
    kk_gauges_wait(&task->call.operation->gauges, wait, &world->arena);
    if (task->call.site->shows_attempts) {
        kk_gauges_wait(task->call.site->gauges, wait, &world->arena);
    }
    kk_note_attempt(world, task, KK_MEASURE_WAIT, true);
    task->queued = wait;
    task->step = task->call.operation->steps;
    kk_put_on_agenda(world, task, KK_TASK_READY);
}

static inline kk_replica *kk_next_in_turn(kk_live_pool *pool) {
    const uint32_t place = pool->next_in_turn & -(uint32_t)(pool->next_in_turn < pool->count);
    pool->next_in_turn = place + 1;
    return &pool->replicas[pool->ready[place]];
}

static inline kk_replica *kk_choose_replica(const kk_task *task, kk_live_pool *pool) {
    if (pool->only != NULL) {
        return pool->only;
    }
    return pool->takes_turns && !task->call.site->is_probe_traffic ? kk_next_in_turn(pool)
                                                                   : kk_balance(task, pool);
}

static inline void kk_arrive(kk_world *world, kk_task *task) {
    kk_live_pool *pool = task->call.operation->pool;
    kk_replica *replica = kk_choose_replica(task, pool);
    const kk_task *caller = task->call.caller;
    task->replica = replica;
    task->home = pool->is_in_family ? replica : caller != NULL ? caller->home : NULL;
    kk_count_attempt(task, KK_COUNT_ATTEMPTS);
    if (kk_has_free_worker(replica) && replica->queued == 0 && kk_may_start(world, replica)) {
        kk_set_load(world, replica, replica->rank.load + 1);
        kk_start_attempt(world, task, 0);
    } else {
        kk_hold_back(world, task);
    }
}

static inline void kk_free_worker(kk_world *world, kk_task *task) {
    kk_replica *replica = task->replica;
    KAPASITE_ASSERT(task->holds_worker);
    kk_level_leave(&replica->held, world->now);
    task->holds_worker = false;
    if (replica->queued != 0 || replica->resuming.first != NULL || replica->pulls) {
        kk_dispatch(world, replica);
    }
}

/* An attempt that had started. */
static inline void kk_depart(kk_world *world, kk_task *task) {
    kk_attempt_leave(world, task, KK_IN_FLIGHT);
    kk_count_attempt(task, KK_COUNT_COMPLETED);
    kk_set_load(world, task->replica, task->replica->rank.load - 1);
    if (task->holds_worker) {
        kk_free_worker(world, task);
    }
}

#endif
