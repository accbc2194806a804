/* A call's life: its attempts, retries and repeats, and what its end means for whoever made it. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_CALLS_H
#define KAPASITE_SIM_SERVICE_ENGINE_CALLS_H

#include "sim/service/engine/ledger.h"
#include "sim/service/engine/workers.h"

void kk_call_one_of(kk_world *world, kk_task *task);

/* The first call of a branch, from `entry` on, that is to be made `times` times; or NULL. */
const kk_recorded_step *kk_first_call_made(const kk_live_recording *recording,
                                           const kk_recorded_step *entry, uint64_t *times);

/* After a recorded call: reuses its task for the next call of its branch. False if there is none.
 */
bool kk_go_on_in_branch(kk_world *world, kk_task *task);

void kk_abandon_callees(kk_world *world, kk_task *caller);

void kk_retry_or_fail(kk_world *world, kk_task *task);

/* Moves a task past its miss, and with it those that joined its load. */
void kk_move_past_load(kk_world *world, kk_task *task, bool fails, bool is_loaded, uint64_t lost);

void kk_time_out(kk_world *world, kk_task *task);

void kk_end_backoff(kk_world *world, kk_task *task);

/* Sets when a closed client sends its next request. */
void kk_let_client_think(kk_world *world, kk_live_traffic *traffic, uint64_t least);

static inline void kk_send_attempt(kk_world *world, kk_task *task) {
    kk_site *site = task->call.site;
    task->arrived = task->since = world->now;
    task->queued = task->served = task->lost_below = 0;
    if (KAPASITE_UNLIKELY(site->breaker != NULL)) {
        task->is_probe = site->breaker->is_open;
        if (!kk_breaker_admits(site->breaker, &site->call, world->now)) {
            site->gauges->total.counts[KK_COUNT_BROKEN]++;
            kk_put_on_agenda(world, task, KK_TASK_BROKEN);
            return;
        }
    }
    if (site->has_timeout) {
        task->timeout = kk_set_deadline(world, task, kk_next_length(&site->timeout));
    }
    kk_arrive(world, task);
}

static inline void kk_begin_call(kk_world *world, kk_task *task) {
    kk_site *site = task->call.site;
    task->call.retries = 0;
    if (KAPASITE_UNLIKELY(site->call.retry_budget != 0)) {
        kk_budget_earn(&site->saved_retries, &site->call);
    }
    kk_send_attempt(world, task);
}

static inline void kk_adopt_callee(kk_task *caller, kk_task *callee) {
    callee->call.caller = caller;
    callee->newer = NULL;
    callee->older = caller->callees;
    if (caller->callees != NULL) {
        caller->callees->newer = callee;
    }
    caller->callees = callee;
}

static inline void kk_disown_callee(kk_task *callee) {
    kk_call *call = &callee->call;
    *(callee->newer != NULL ? &callee->newer->older : &call->caller->callees) = callee->older;
    if (callee->older != NULL) {
        callee->older->newer = callee->newer;
    }
    call->caller = NULL;
}

static inline void kk_start_calls(kk_world *world, kk_task *caller, const kk_live_step *step,
                                  uint64_t times, const kk_recorded_step *recorded) {
    kk_site *site = step->site;
    kk_task *task = times != 0 ? kk_task_take(world) : NULL;
    if (task == NULL) {
        return;
    }
    task->call = (kk_call){.site = site,
                           .operation = step->callee,
                           .endpoint = caller->call.endpoint,
                           .recorded = recorded,
                           .account = kk_account_under(world, &caller->call, step),
                           .calls_left = (uint32_t)times - 1,
                           .is_tentative = caller->call.is_tentative || site->is_parallel};
    kk_adopt_callee(caller, task);
    kk_begin_call(world, task);
}

static inline void kk_make_calls(kk_world *world, kk_task *caller, const kk_live_step *step) {
    kk_site *site = step->site;
    const uint64_t times = site->whole_times != 0
                               ? site->whole_times
                               : kk_round_at_random(site->call.times, &site->choices);
    kk_start_calls(world, caller, step, times, NULL);
}

static inline void kk_call_each_of(kk_world *world, kk_task *task) {
    for (const kk_live_step *step = task->step; step != task->step->next; step++) {
        kk_site *site = step->site;
        if (site->call.chance == 1 || kapasite_random_unit(&site->choices) < site->call.chance) {
            kk_make_calls(world, task, step);
        }
    }
}

/* Starts the calls of the group at the task's step. False if chance leaves none to make. */
static inline bool kk_call_out(kk_world *world, kk_task *task) {
    if (task->step->is_choice) {
        kk_call_one_of(world, task);
    } else {
        kk_call_each_of(world, task);
    }
    task->state = KK_TASK_CALLING;
    task->since = world->now;
    return task->callees != NULL;
}

static inline bool kk_is_optional(const kk_site *site) {
    return (site->call.flags & KK_CALL_OPTIONAL) != 0;
}

static inline void kk_move_past_calls(kk_world *world, kk_task *task, bool fails, uint64_t lost) {
    task->lost_below += lost;
    task->step = task->step->next;
    kk_put_on_agenda(world, task, fails ? KK_TASK_FAILING : KK_TASK_READY);
}

/* One call of a step has succeeded, or has failed for good. */
static inline void kk_end_inner_call(kk_world *world, kk_task *task, bool succeeded) {
    kk_call *call = &task->call;
    kk_task *caller = call->caller;
    const bool fails = !succeeded && !kk_is_optional(call->site);
    call->has_failed = call->has_failed || !succeeded;
    if (!fails && call->calls_left != 0) {
        call->calls_left--;
        kk_begin_call(world, task);
        return;
    }
    if (KAPASITE_UNLIKELY(call->recorded != NULL) && !fails && kk_go_on_in_branch(world, task)) {
        return;
    }
    kk_disown_callee(task);
    if (fails) {
        kk_abandon_callees(world, caller);
    }
    const bool ends_group = caller->callees == NULL;
    if (call->notes != 0) {
        kk_ledger_hand_over(world, call, ends_group ? &caller->call : NULL);
    }
    if (ends_group && caller->step->cache != NULL) {
        kk_move_past_load(world, caller, fails, !call->has_failed, call->lost);
    } else if (ends_group) {
        kk_move_past_calls(world, caller, fails, call->lost);
    }
    kk_task_free(world, task);
}

static inline void kk_begin_request(kk_world *world, kk_live_traffic *traffic,
                                    kk_live_operation *endpoint) {
    kk_task *task = kk_task_take(world);
    if (KAPASITE_LIKELY(task != NULL)) {
        traffic->gauges.total.counts[KK_COUNT_REQUESTS]++;
        task->call = (kk_call){.site = &traffic->site,
                               .operation = endpoint,
                               .endpoint = endpoint,
                               .account = endpoint->account,
                               .born = world->now};
        kk_begin_call(world, task);
    }
}

static inline void kk_end_request(kk_world *world, kk_task *task, bool succeeded) {
    kk_live_traffic *traffic = task->call.site->traffic;
    if (KAPASITE_LIKELY(succeeded)) {
        kk_gauges_time(&traffic->gauges, KK_MEASURE_LATENCY, world->now - task->call.born,
                       &world->arena);
    } else {
        traffic->gauges.total.counts[KK_COUNT_FAILED]++;
    }
    if (KAPASITE_UNLIKELY(world->watches_requests)) {
        kk_show_request(world, task, succeeded);
    }
    task->call.operation->ended_requests++;
    if (traffic->settings.given.kind == KK_TRAFFIC_CLOSED) {
        kk_let_client_think(world, traffic, task->arrived == world->now);
    }
    kk_task_free(world, task);
}

static inline void kk_end_call(kk_world *world, kk_task *task, bool succeeded) {
    if (task->call.caller == NULL) {
        kk_end_request(world, task, succeeded);
    } else {
        kk_end_inner_call(world, task, succeeded);
    }
}

/* The call learns how its attempt went, and how long that was queued. */
static inline void kk_hear_of_attempt(const kk_world *world, kk_task *task, bool succeeded,
                                      uint64_t queued, uint64_t lost_below) {
    kk_site *site = task->call.site;
    task->timeout = 0;
    if (task->call.caller != NULL) {
        task->call.lost += queued + lost_below;
        site->lost_at_callee += (double)(int64_t)queued;
        site->lost_below += (double)(int64_t)lost_below;
    }
    if (KAPASITE_UNLIKELY(site->breaker != NULL)) {
        kk_breaker_hear(site->breaker, &site->call, succeeded, task->is_probe, world->now);
    }
}

/* The attempt has left its pool. */
static inline void kk_answer(kk_world *world, kk_task *task, bool succeeded) {
    if (KAPASITE_UNLIKELY(task->is_abandoned)) {
        kk_task_free(world, task);
        return;
    }
    kk_book(world, &task->call, task->call.account, KK_USE_QUEUED, task->queued);
    kk_book(world, &task->call, task->call.account, KK_USE_SERVED, task->served);
    kk_hear_of_attempt(world, task, succeeded, task->queued, task->lost_below);
    if (KAPASITE_LIKELY(succeeded)) {
        kk_end_call(world, task, true);
    } else {
        kk_retry_or_fail(world, task);
    }
}

#endif
