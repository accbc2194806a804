#include "sim/service/engine/steps.h"

static double factor_of(const kk_slowness *slowness) {
    return slowness->spells != 0 ? slowness->factor : 1;
}

uint64_t kk_slowed_length(kk_live_step *step, uint64_t length, const kk_replica *replica) {
    const double factor = factor_of(&replica->pool->slowness) * factor_of(&replica->slowness);
    return kk_round_at_random((double)length * factor, &step->random);
}

/* A load with no calls to make ends before anything can join it. */
bool kk_take_cache_step(kk_world *world, kk_task *task) {
    const kk_cache_answer answer = kk_cache_read(world, task);
    if (answer != KK_CACHE_MISS) {
        return answer == KK_CACHE_HIT;
    }
    if (task->step->callee != NULL && kk_call_out(world, task)) {
        kk_guide_miss(task);
        return false;
    }
    kk_cache_end_load(world, task, true);
    return true;
}

void kk_go_on_in_trouble(kk_world *world, kk_task *task) {
    const bool has_started = task->state >= KK_TASK_FAILING;
    if (has_started && (task->replica->obstacles & KK_HUNG) != 0) {
        task->hung_while_failing = task->state == KK_TASK_FAILING;
        task->state = KK_TASK_HUNG;
        task->since = world->now;
        kk_task_list_append(&task->replica->hung, task);
    } else if (has_started) {
        kk_complete(world, task, false);
    } else if (task->state == KK_TASK_REFUSED || task->is_abandoned) {
        kk_answer(world, task, false);
    } else {
        kk_end_call(world, task, false);
    }
}

void kk_complete_by_chance(kk_world *world, kk_task *task) {
    kk_live_operation *operation = task->call.operation;
    kk_complete(world, task, kapasite_random_bits(&operation->random) >> 11 >= operation->fails);
}

/* ---- Crashes and hangs ---- */

static bool has_crashed(const kk_task *task) {
    return task->state >= KK_TASK_QUEUED && (task->replica->obstacles & KK_DOWN) != 0;
}

static bool is_step_end_live(const void *world, uint64_t stamp) {
    return kk_owner_of(stamp) != KK_OWNER_TASK ||
           !has_crashed(kk_task_at(world, kk_owner_index(stamp)));
}

static void stop_step(kk_world *world, kk_task *task) {
    if (task->replica->sharing != NULL) {
        kk_forget_shared_steps(world, task->replica);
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
    kk_task_list_remove(&task->replica->hung, task);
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
