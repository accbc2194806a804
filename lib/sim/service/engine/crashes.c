#include "sim/service/engine/crashes.h"

#include "core/assert.h"
#include "sim/service/engine/steps.h"

static bool has_crashed(const kk_task *task) {
    return task->state >= KK_TASK_QUEUED && (task->replica->obstacles & KK_DOWN) != 0;
}

static bool is_step_end_live(const void *world, uint64_t stamp) {
    return kk_owner_of(stamp) != KK_OWNER_TASK ||
           !has_crashed(kk_task_at(world, kk_owner_index(stamp)));
}

static void stop_step(kk_world *world, kk_task *task) {
    kk_sharing *sharing = task->replica->sharing;
    if (sharing != NULL) {
        kk_sharing_catch_up(sharing, world->now);
        kk_sharing_clear(sharing);
        kk_reshare(world, task->replica);
    }
    kk_end_timed_step(world, task);
    kk_put_on_agenda(world, task, KK_TASK_FAILING);
}

/* The time so far counts, as when a caller times out. */
static void stop_calling(kk_world *world, kk_task *task) {
    const uint64_t lost = kk_lost_below_so_far(world, task) - task->lost_below;
    kk_ledger_give_up(world, task->callees, true);
    kk_ledger_hand_over(world, &task->callees->call, &task->call);
    kk_abandon_callees(world, task);
    if (task->step->cache != NULL) {
        kk_move_past_load(world, task, true, false, lost);
    } else {
        kk_move_past_calls(world, task, true, lost);
    }
}

/* Takes those that have crashed out of the ring of a load's followers. */
static void fail_followers(kk_world *world, kk_task *leader) {
    kk_task *last = leader->followers, *next = last->next;
    last->next = NULL;
    leader->followers = NULL;
    while (next != NULL) {
        kk_task *task = next;
        next = task->next;
        if (has_crashed(task)) {
            kk_book_joined(world, task);
            kk_put_on_agenda(world, task, KK_TASK_FAILING);
        } else {
            kk_follow_leader(task, leader);
        }
    }
}

static void stop_hanging(kk_world *world, kk_task *task, bool fails) {
    kk_line_remove(&task->replica->hung, task);
    task->served += world->now - task->since;
    kk_put_on_agenda(world, task, fails ? KK_TASK_FAILING : KK_TASK_READY);
}

static void fail_attempt(kk_world *world, kk_task *task) {
    switch (task->state) {
    case KK_TASK_QUEUED:
        kk_turn_out(world, task);
        break;
    case KK_TASK_RESUMING:
        kk_stop_resuming(world, task);
        kk_put_on_agenda(world, task, KK_TASK_FAILING);
        break;
    case KK_TASK_SERVED:
        stop_step(world, task);
        break;
    case KK_TASK_CALLING:
        stop_calling(world, task);
        break;
    default:
        KAPASITE_ASSERT(task->state == KK_TASK_HUNG);
        stop_hanging(world, task, true);
    }
}

void kk_fail_attempts_in_crashed(kk_world *world) {
    kk_calendar_keep(&world->calendar, world->now, is_step_end_live, world);
    kk_timers_keep(&world->step_ends, is_step_end_live, world);
    for (size_t i = 0; i < kk_task_count(world); i++) {
        kk_task *task = kk_task_at(world, i);
        if (task->leads_load && task->followers != NULL) {
            fail_followers(world, task);
        }
    }
    for (size_t i = 0; i < kk_task_count(world); i++) {
        if (has_crashed(kk_task_at(world, i))) {
            fail_attempt(world, kk_task_at(world, i));
        }
    }
}

void kk_resume_after_hang(kk_world *world, kk_replica *replica) {
    while (replica->hung.first != NULL) {
        stop_hanging(world, replica->hung.first, replica->hung.first->hung_while_failing);
    }
}
