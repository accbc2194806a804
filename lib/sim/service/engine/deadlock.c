/* Every full replica with a queue is taken to be stuck, and is let off once one of its workers
 * turns out to wait for something that is not. What is left is stuck for ever. Of those, the ones
 * that no stuck worker waits at are only victims, and are let off in turn. */
#include "sim/service/engine/deadlock.h"

#include "sim/service/engine/workers.h"

/* Whether its calls could be waiting for ever. A parallel call that is not might yet fail. */
static bool waits_for_ever(const kk_task *task) {
    if (task->state == KK_TASK_QUEUED) {
        return task->max_wait == 0 && task->replica->is_stuck;
    }
    if (task->state == KK_TASK_JOINED) {
        return waits_for_ever(task->leader);
    }
    for (const kk_task *callee = task->callees; callee != NULL; callee = callee->older) {
        if (callee->timeout != 0 || !waits_for_ever(callee)) {
            return false;
        }
    }
    return task->callees != NULL;
}

/* Replicas that share a queue are stuck all together or not at all, so its holder stands for them.
 */
static kk_replica *holder_of_queue(const kk_task *task) {
    return task->replica->pulls ? &task->replica->pool->front : task->replica;
}

static bool holds_stuck_replica(const kk_task *task) {
    return task->holds_worker && holder_of_queue(task)->is_stuck;
}

static bool is_full_of_stuck_workers(const kk_replica *replica) {
    const kk_live_pool *pool = replica->pool;
    return replica->stuck_workers / (replica == &pool->front ? pool->count : 1) >= pool->workers;
}

static bool may_be_stuck(const kk_replica *replica) {
    const kk_live_pool *pool = replica->pool;
    const kk_fleet *fleet = pool->fleet;
    if (pool->reliefs_to_come != 0 || fleet->host->reliefs_to_come != 0) {
        return false;
    }
    if (replica != &pool->front) {
        return !kk_has_free_worker(replica);
    }
    /* Stuck workers use no CPU, but by any other metric an autoscaler would add replicas. */
    const bool will_grow = fleet->desired < pool->settings.autoscale_max &&
                           pool->settings.autoscale_metric != KK_METRIC_CPU;
    return fleet->ready_count == fleet->alive_count && !kk_is_rolling_out(fleet) && !will_grow;
}

/* Each stuck replica has a queue, so its first task stands for it. */
static kk_replica *suspect_at(const kk_world *world, size_t index) {
    const kk_task *task = kk_task_at(world, index);
    return task->state == KK_TASK_QUEUED && task->previous == NULL ? task->replica : NULL;
}

static bool suspect_full_replicas(const kk_world *world) {
    bool any = false;
    for (size_t i = 0; i < kk_task_count(world); i++) {
        kk_replica *replica = suspect_at(world, i);
        if (replica != NULL) {
            replica->is_stuck = may_be_stuck(replica);
            any = any || replica->is_stuck;
        }
    }
    return any;
}

/* Returns whether it let any off. */
static bool let_off_replicas(const kk_world *world) {
    for (size_t i = 0; i < kk_task_count(world); i++) {
        const kk_task *task = kk_task_at(world, i);
        if (holds_stuck_replica(task) && waits_for_ever(task)) {
            holder_of_queue(task)->stuck_workers++;
        }
    }
    bool any = false;
    for (size_t i = 0; i < kk_task_count(world); i++) {
        kk_replica *replica = suspect_at(world, i);
        if (replica != NULL) {
            const bool stays = replica->is_stuck && is_full_of_stuck_workers(replica);
            any = any || (replica->is_stuck && !stays);
            replica->is_stuck = stays;
            replica->stuck_workers = 0;
        }
    }
    return any;
}

static void mark_awaited(const kk_task *task) {
    if (task->state == KK_TASK_QUEUED) {
        task->replica->is_awaited = true;
    } else if (task->state == KK_TASK_JOINED) {
        mark_awaited(task->leader);
    }
    for (const kk_task *callee = task->callees; callee != NULL; callee = callee->older) {
        mark_awaited(callee);
    }
}

static void forget_awaited(const kk_world *world) {
    for (size_t i = 0; i < kk_task_count(world); i++) {
        kk_replica *replica = suspect_at(world, i);
        if (replica != NULL) {
            replica->is_awaited = false;
        }
    }
}

/* Returns whether it let any off. */
static bool let_off_victims(const kk_world *world) {
    forget_awaited(world);
    for (size_t i = 0; i < kk_task_count(world); i++) {
        if (holds_stuck_replica(kk_task_at(world, i))) {
            mark_awaited(kk_task_at(world, i));
        }
    }
    bool any = false;
    for (size_t i = 0; i < kk_task_count(world); i++) {
        kk_replica *replica = suspect_at(world, i);
        if (replica != NULL && replica->is_stuck && !replica->is_awaited) {
            replica->is_stuck = false;
            any = true;
        }
    }
    return any;
}

static uint64_t waiting_since(const kk_task *task) {
    uint64_t since = task->since;
    for (const kk_task *callee = task->callees; callee != NULL; callee = callee->older) {
        since = kapasite_max(since, waiting_since(callee));
    }
    return since;
}

void kk_look_for_deadlock(kk_world *world) {
    if (!suspect_full_replicas(world)) {
        return;
    }
    while (let_off_replicas(world)) {
    }
    while (let_off_victims(world)) {
    }
    for (size_t i = 0; i < kk_task_count(world); i++) {
        const kk_task *task = kk_task_at(world, i);
        if (holds_stuck_replica(task)) {
            world->is_deadlocked = task->replica->pool->is_deadlocked = true;
            world->deadlock_turn = kapasite_max(world->deadlock_turn, waiting_since(task));
        }
    }
}
