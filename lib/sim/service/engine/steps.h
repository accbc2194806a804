/* Takes attempts through their steps, and out of them when their replica crashes or hangs. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_STEPS_H
#define KAPASITE_SIM_SERVICE_ENGINE_STEPS_H

#include "sim/service/engine/caches.h"
#include "sim/service/engine/calls.h"
#include "sim/service/engine/guides.h"
#include "sim/service/engine/sharing.h"

/* A step's length in a slow spell. */
uint64_t kk_slowed_length(kk_live_step *step, uint64_t length, const kk_replica *replica);

/* For a task on the agenda that is not ready, or whose replica hangs or is down. */
void kk_go_on_in_trouble(kk_world *world, kk_task *task);

/* After the last step of an operation that sometimes fails. */
void kk_complete_by_chance(kk_world *world, kk_task *task);

/* Fails every attempt at a replica that is down. The calls that they made run on, abandoned.
 * O(tasks). */
void kk_fail_attempts_in_crashed(kk_world *world);

/* Lets all that waited for the replica's hang go on. */
void kk_resume_after_hang(kk_world *world, kk_replica *replica);

/* Each way to take a step returns whether the task goes straight on. */
bool kk_take_cache_step(kk_world *world, kk_task *task);

static inline void kk_await_step_end(kk_world *world, kk_task *task, uint64_t due) {
    task->step_end.timer = (kk_timer){due, kk_stamp_for(world, KK_OWNER_TASK, task->index)};
    if (KAPASITE_UNLIKELY(!kk_calendar_add(&world->calendar, &task->step_end, world->now))) {
        kk_keep_step_end(world, task->step_end.timer);
    }
}

static inline bool kk_take_timed_step(kk_world *world, kk_task *task) {
    kk_live_step *step = task->step;
    const kk_live_pool *pool = task->replica->pool;
    const bool is_work = step->kind == KK_STEP_WORK;
    uint64_t length = 0;
    if (KAPASITE_UNLIKELY(step->is_guided)) {
        length = task->lengths[0];
        task->lengths[0] = task->lengths[1];
    } else {
        length = kk_next_length(&step->lengths);
    }
    if (KAPASITE_UNLIKELY(pool->slow_spells != 0)) {
        length = kk_slowed_length(step, length, task->replica);
    }
    if (KAPASITE_UNLIKELY(length == 0)) {
        return true;
    }
    task->state = KK_TASK_SERVED;
    task->since = world->now;
    if (is_work) {
        kk_level_enter(&task->call.operation->gauges.levels[KK_AT_WORK], world->now);
        kk_level_enter(&task->replica->working, world->now);
    }
    if (KAPASITE_UNLIKELY(is_work ? pool->shares_work : pool->shares_waits)) {
        kk_begin_shared_step(world, task, length);
    } else {
        kk_await_step_end(world, task, world->now + length);
    }
    return false;
}

static inline void kk_end_timed_step(const kk_world *world, kk_task *task) {
    KAPASITE_ASSERT(task->state == KK_TASK_SERVED);
    if (task->step->kind == KK_STEP_WORK) {
        kk_level_leave(&task->call.operation->gauges.levels[KK_AT_WORK], world->now);
        kk_level_leave(&task->replica->working, world->now);
    }
    task->served += world->now - task->since;
    task->state = KK_TASK_READY;
    task->step++;
}

static inline void kk_complete(kk_world *world, kk_task *task, bool succeeded) {
    kk_live_operation *operation = task->call.operation;
    if (KAPASITE_LIKELY(succeeded)) {
        kk_gauges_time(&operation->gauges, KK_MEASURE_LATENCY, world->now - task->arrived,
                       &world->arena);
    }
    kk_note_attempt(world, task, KK_MEASURE_LATENCY, succeeded);
    operation->lost_below += (double)(int64_t)task->lost_below;
    kk_depart(world, task);
    kk_answer(world, task, succeeded);
}

/* A non-blocking pool's worker is held for work alone. False if the task has to wait for one. */
static inline bool kk_fit_worker_to_step(kk_world *world, kk_task *task) {
    if (task->step->kind == KK_STEP_WORK) {
        return task->holds_worker || kk_regain_worker(world, task);
    }
    if (task->holds_worker) {
        kk_free_worker(world, task);
    }
    return true;
}

static inline bool kk_take_step(kk_world *world, kk_task *task) {
    if (KAPASITE_UNLIKELY(task->step->is_nonblocking) && !kk_fit_worker_to_step(world, task)) {
        return false;
    }
    if (task->step->kind <= KK_STEP_WAIT) {
        return kk_take_timed_step(world, task);
    }
    if (task->step->kind == KK_STEP_CALL) {
        return !kk_call_out(world, task);
    }
    return task->step->kind == KK_STEP_CACHE ? kk_take_cache_step(world, task)
                                             : kk_take_guide(world, task);
}

/* Goes on with a task from the agenda, until it has to wait. */
static inline void kk_go_on(kk_world *world, kk_task *task) {
    if (KAPASITE_LIKELY(task->state == KK_TASK_READY &&
                        (task->replica->obstacles & (KK_HUNG | KK_DOWN)) == 0)) {
        for (; task->step->kind != KK_STEP_END; task->step = task->step->next) {
            if (!kk_take_step(world, task)) {
                return;
            }
        }
        if (KAPASITE_LIKELY(task->call.operation->fails == 0)) {
            kk_complete(world, task, true);
        } else {
            kk_complete_by_chance(world, task);
        }
    } else {
        kk_go_on_in_trouble(world, task);
    }
}

#endif
