#include "sim/service/engine/tasks.h"

_Static_assert((UINT64_C(1) << 34) / sizeof(kk_task) <= UINT64_C(1) << KK_OWNER_BITS,
               "a stamp can name every task under the greatest cap");

bool kk_tasks_grow(kk_world *world) {
    kk_task *block = kapasite_arena_take(&world->backlog, KK_TASKS_IN_BLOCK, sizeof *block);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the list is of pointers */
    if (block == NULL || !KAPASITE_APPEND(&world->backlog, world->task_blocks, block)) {
        return false;
    }
    for (size_t i = 1; i <= KK_TASKS_IN_BLOCK; i++) {
        kk_task *task = kk_task_at(world, kk_task_count(world) - i);
        task->index = (uint32_t)(kk_task_count(world) - i);
        kk_task_free(world, task);
    }
    return true;
}

static bool is_deadline_live(const void *world, uint64_t stamp) {
    const kk_task *task = kk_task_at(world, kk_owner_index(stamp));
    return task->timeout == stamp || task->max_wait == stamp;
}

static bool is_alarm_live(const void *context, uint64_t stamp) {
    const kk_world *world = context;
    if (kk_owner_of(stamp) != KK_OWNER_REPLICA) {
        return true;
    }
    const kk_replica *replica = &world->replicas[kk_owner_index(stamp)];
    return replica->token_alarm.item == stamp || replica->sharing_alarm.timer.item == stamp;
}

/* Void timers are cleared out whenever they would make the array grow. */
static void push_voidable(kk_world *world, kk_timers *timers, kk_timer timer,
                          bool (*is_live)(const void *, uint64_t)) {
    if (KAPASITE_UNLIKELY(timers->count == timers->array.capacity)) {
        kk_timers_purge(timers, is_live, world, &world->backlog);
    }
    kk_timers_push(timers, timer, &world->backlog);
}

uint64_t kk_set_deadline(kk_world *world, const kk_task *task, uint64_t turns) {
    const kk_timer timer = {world->now + turns, kk_stamp_for(world, KK_OWNER_TASK, task->index)};
    push_voidable(world, &world->deadlines, timer, is_deadline_live);
    return timer.item;
}

static kk_timer alarm_of(kk_world *world, const kk_replica *replica, uint64_t due) {
    return (kk_timer){due,
                      kk_stamp_for(world, KK_OWNER_REPLICA, (size_t)(replica - world->replicas))};
}

void kk_set_token_alarm(kk_world *world, kk_replica *replica, uint64_t due) {
    if (due < replica->token_alarm.due) {
        replica->token_alarm = alarm_of(world, replica, due);
        push_voidable(world, &world->wakeups, replica->token_alarm, is_alarm_live);
    }
}

void kk_keep_step_end(kk_world *world, kk_timer end) {
    push_voidable(world, &world->step_ends, end, is_alarm_live);
}

void kk_set_sharing_alarm(kk_world *world, kk_replica *replica, uint64_t due) {
    kk_calendar_entry *alarm = &replica->sharing_alarm;
    if (due >= alarm->timer.due) {
        return;
    }
    if (alarm->timer.due != KK_NEVER) {
        kk_calendar_remove(&world->calendar, alarm);
    }
    alarm->timer = alarm_of(world, replica, due);
    if (!kk_calendar_add(&world->calendar, alarm, world->now)) {
        kk_keep_step_end(world, alarm->timer);
    }
}
