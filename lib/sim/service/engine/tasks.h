/* Where tasks are kept, the lines that they wait in, and the timers that name them. Tasks come in
 * blocks that never move, and a freed one is the next taken. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_TASKS_H
#define KAPASITE_SIM_SERVICE_ENGINE_TASKS_H

#include "sim/service/engine/world.h"

enum {
    KK_TASKS_IN_BLOCK = 8,
    KK_OWNER_BITS = KK_INDEX_BITS - 2
};

/* A timer's item is a stamp, as in sim/slab.h, whose index starts with the kind of its owner. */
typedef enum kk_owner {
    KK_OWNER_TASK = 1, /* so that no stamp is 0 */
    KK_OWNER_REPLICA,
    KK_OWNER_TRAFFIC
} kk_owner;

static inline uint64_t kk_stamp_for(kk_world *world, kk_owner owner, size_t index) {
    return ++world->serial << KK_INDEX_BITS | (uint64_t)owner << KK_OWNER_BITS | index;
}

static inline kk_owner kk_owner_of(uint64_t stamp) {
    return (kk_owner)(kk_index_of(stamp) >> KK_OWNER_BITS);
}

static inline size_t kk_owner_index(uint64_t stamp) {
    return (size_t)(stamp & ((UINT64_C(1) << KK_OWNER_BITS) - 1));
}

/* Free ones included. */
static inline size_t kk_task_count(const kk_world *world) {
    return world->task_blocks.count * KK_TASKS_IN_BLOCK;
}

static inline kk_task *kk_task_at(const kk_world *world, size_t index) {
    kk_task *const *blocks = world->task_blocks.items;
    return &blocks[index / KK_TASKS_IN_BLOCK][index % KK_TASKS_IN_BLOCK];
}

bool kk_tasks_grow(kk_world *world);

/* It has no timers, callees or worker. NULL if the run has failed. */
static inline kk_task *kk_task_take(kk_world *world) {
    if (KAPASITE_UNLIKELY(world->free_tasks == NULL) && !kk_tasks_grow(world)) {
        return NULL;
    }
    kk_task *task = world->free_tasks;
    world->free_tasks = task->next;
    return task;
}

static inline void kk_task_free(kk_world *world, kk_task *task) {
    KAPASITE_ASSERT(!task->holds_worker && task->callees == NULL && !task->leads_load);
    KAPASITE_ASSERT(task->timeout == 0 && task->max_wait == 0);
    task->state = KK_TASK_FREE;
    task->is_abandoned = false;
    task->next = world->free_tasks;
    world->free_tasks = task;
}

static inline void kk_task_list_append(kk_task_list *line, kk_task *task) {
    task->next = NULL;
    task->previous = line->last;
    *(line->last != NULL ? &line->last->next : &line->first) = task;
    line->last = task;
}

static inline void kk_task_list_remove(kk_task_list *line, const kk_task *task) {
    *(task->previous != NULL ? &task->previous->next : &line->first) = task->next;
    *(task->next != NULL ? &task->next->previous : &line->last) = task->previous;
}

static inline void kk_put_on_agenda(kk_world *world, kk_task *task, kk_task_state state) {
    KAPASITE_ASSERT(state >= KK_TASK_BROKEN && state <= KK_TASK_READY);
    task->state = state;
    task->next = NULL;
    *world->agenda_end = task;
    world->agenda_end = &task->next;
}

static inline void kk_wake_at(kk_world *world, uint64_t due, uint64_t stamp) {
    KAPASITE_ASSERT(due >= world->now);
    kk_timers_push(&world->wakeups, (kk_timer){due, stamp}, &world->backlog);
}

/* Sets a timeout or a `max_wait`, and returns its stamp. It is void once the task forgets that. */
uint64_t kk_set_deadline(kk_world *world, const kk_task *task, uint64_t turns);

/* Each makes sure that one of a replica's alarms rings by `due`. It may ring for nothing. */
void kk_set_token_alarm(kk_world *world, kk_replica *replica, uint64_t due);
void kk_set_sharing_alarm(kk_world *world, kk_replica *replica, uint64_t due);

/* For the end of a step that the calendar would not take. */
void kk_keep_step_end(kk_world *world, kk_timer end);

#define KK_NO_ALARM ((kk_timer){KK_NEVER, 0})

#endif
