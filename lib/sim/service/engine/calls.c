#include "sim/service/engine/calls.h"

#include "sim/service/engine/caches.h"

void kk_call_one_of(kk_world *world, kk_task *task) {
    double draw = kapasite_random_unit(&task->step->site->choices);
    for (const kk_live_step *step = task->step; step != task->step->next; step++) {
        draw -= step->site->call.chance;
        if (draw < 0) {
            kk_make_calls(world, task, step);
            return;
        }
    }
}

const kk_recorded_step *kk_first_call_made(const kk_live_recording *recording,
                                           const kk_recorded_step *entry, uint64_t *times) {
    do {
        kk_site *site = recording->steps[entry->step].live->site;
        *times = kk_round_at_random(site->call.times, &site->choices);
        if (*times != 0) {
            return entry;
        }
    } while ((++entry)->start == KK_RECORDED_NEXT);
    return NULL;
}

bool kk_go_on_in_branch(kk_world *world, kk_task *task) {
    kk_call *call = &task->call;
    if (call->caller->step->kind == KK_STEP_CACHE) {
        return false; /* a miss only borrows its caller's entry */
    }
    const kk_live_recording *recording = call->caller->call.operation->recording;
    uint64_t times = 0;
    const kk_recorded_step *entry = call->recorded[1].start == KK_RECORDED_NEXT
                                        ? kk_first_call_made(recording, call->recorded + 1, &times)
                                        : NULL;
    if (entry == NULL) {
        return false;
    }
    const kk_live_step *step = recording->steps[entry->step].live;
    call->recorded = entry;
    call->site = step->site;
    call->operation = step->callee;
    call->account = kk_account_under(world, &call->caller->call, step);
    call->calls_left = (uint32_t)times - 1;
    kk_begin_call(world, task);
    return true;
}

/* Those that joined a load lose as much of their wait as it lost. */
static void share_load(kk_world *world, kk_task *followers, bool is_loaded, uint64_t lost) {
    while (followers != NULL) {
        kk_task *task = followers;
        followers = task->next;
        kk_book_joined(world, task);
        kk_move_past_calls(world, task, !is_loaded && !kk_is_optional(task->step->site),
                           kapasite_min(lost, world->now - task->since));
    }
}

void kk_move_past_load(kk_world *world, kk_task *task, bool fails, bool is_loaded, uint64_t lost) {
    kk_task *followers = kk_cache_end_load(world, task, is_loaded);
    kk_move_past_calls(world, task, fails, lost);
    share_load(world, followers, is_loaded, lost);
}

/* The task runs on, but nothing comes of it. */
static void abandon_attempt(kk_task *task) {
    if (task->state >= KK_TASK_FAILING) {
        task->call.operation->gauges.total.counts[KK_COUNT_TIMED_OUT]++;
    }
    task->is_abandoned = true;
    task->timeout = 0;
}

void kk_abandon_callees(kk_world *world, kk_task *caller) {
    while (caller->callees != NULL) {
        kk_task *callee = caller->callees;
        if (callee->state == KK_TASK_BACKING_OFF) {
            kk_level_leave(&callee->call.site->gauges->levels[KK_BACKING_OFF], world->now);
        }
        kk_ledger_give_up(world, callee, false);
        kk_ledger_hand_over(world, &callee->call, NULL);
        kk_disown_callee(callee);
        abandon_attempt(callee);
    }
}

static bool may_retry(kk_site *site, uint32_t retries) {
    if (retries >= site->call.retries) {
        return false;
    }
    const bool is_allowed =
        (site->call.flags & KK_CALL_RETRY_BUDGET) == 0 || kk_budget_spend(&site->saved_retries);
    site->gauges->total.counts[is_allowed ? KK_COUNT_RETRIES : KK_COUNT_DENIED]++;
    return is_allowed;
}

void kk_retry_or_fail(kk_world *world, kk_task *task) {
    kk_site *site = task->call.site;
    if (!may_retry(site, task->call.retries)) {
        kk_end_call(world, task, false);
        return;
    }
    const uint64_t pause = site->backoff.sampler != NULL
                               ? kk_draw_backoff(site->backoff.sampler, task->call.retries,
                                                 site->call.backoff_jitter, &site->jitter)
                               : 0;
    task->call.retries++;
    task->state = KK_TASK_BACKING_OFF;
    task->since = world->now;
    kk_level_enter(&site->gauges->levels[KK_BACKING_OFF], world->now);
    kk_wake_at(world, world->now + kapasite_max(pause, task->arrived == world->now),
               kk_stamp_for(world, KK_OWNER_TASK, task->index));
}

void kk_end_backoff(kk_world *world, kk_task *task) {
    if (task->is_abandoned) {
        kk_task_free(world, task);
        return;
    }
    kk_level_leave(&task->call.site->gauges->levels[KK_BACKING_OFF], world->now);
    kk_book(world, &task->call, task->call.account, KK_USE_BACKOFF, world->now - task->since);
    kk_send_attempt(world, task);
}

void kk_time_out(kk_world *world, kk_task *task) {
    kk_task *receiver = kk_task_take(world), *caller = task->call.caller;
    if (receiver == NULL) {
        return;
    }
    kk_account *account = task->call.account;
    kk_hear_of_attempt(world, task, false, kk_queued_so_far(world, task),
                       kk_lost_below_so_far(world, task));
    kk_ledger_give_up(world, task, true);
    receiver->call = task->call;
    receiver->call.account = account;
    receiver->arrived = task->arrived;
    task->call.notes = 0;
    abandon_attempt(task);
    if (caller != NULL) {
        kk_disown_callee(task);
        kk_adopt_callee(caller, receiver);
    } else {
        task->call.site->gauges->total.counts[KK_COUNT_TIMED_OUT]++;
    }
    kk_retry_or_fail(world, receiver);
}

void kk_let_client_think(kk_world *world, kk_live_traffic *traffic, uint64_t least) {
    kk_wake_at(world, world->now + kapasite_max(kk_next_length(&traffic->think), least),
               kk_stamp_for(world, KK_OWNER_TRAFFIC, (size_t)(traffic - world->traffics)));
}
