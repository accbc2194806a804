#include "sim/service/engine/ledger.h"

/* Notes are named by their index plus 1. */
typedef struct ledger_note {
    double turns, *total;
    uint32_t next;
} ledger_note;

static ledger_note *note_named(const kk_world *world, uint32_t name) {
    return kk_slab_at(&world->notes, name - 1, sizeof(ledger_note));
}

static void join_notes(const kk_world *world, kk_call *call, uint32_t last) {
    if (call->notes != 0) {
        ledger_note *ours = note_named(world, call->notes), *theirs = note_named(world, last);
        const uint32_t first = ours->next;
        ours->next = theirs->next;
        theirs->next = first;
    }
    call->notes = last;
}

void kk_ledger_note(kk_world *world, kk_call *call, double *total, uint64_t turns) {
    uint64_t index = 0;
    if (call->notes != 0 && note_named(world, call->notes)->total == total) {
        note_named(world, call->notes)->turns += (double)turns;
    } else if (turns != 0 &&
               kk_slab_take(&world->notes, sizeof(ledger_note), &world->backlog, &index)) {
        const uint32_t name = (uint32_t)index + 1;
        ledger_note *note = note_named(world, name);
        note->turns = (double)turns;
        note->total = total;
        note->next = name;
        join_notes(world, call, name);
    }
}

void kk_ledger_hand_over(kk_world *world, kk_call *call, kk_call *receiver) {
    const uint32_t last = call->notes;
    call->notes = 0;
    if (last == 0) {
        return;
    }
    if (receiver != NULL && receiver->is_tentative) {
        join_notes(world, receiver, last);
        return;
    }
    for (uint32_t name = 0, next = note_named(world, last)->next; name != last;) {
        name = next;
        const ledger_note *note = note_named(world, name);
        next = note->next;
        *note->total += receiver != NULL ? note->turns : 0;
        kk_slab_free(&world->notes, name - 1, sizeof *note);
    }
}

void kk_book_joined(kk_world *world, kk_task *task) {
    kk_book(world, &task->call, kk_account_under(world, &task->call, task->step), KK_USE_JOINED,
            world->now - task->since);
}

uint64_t kk_queued_so_far(const kk_world *world, const kk_task *task) {
    const bool waits = task->state == KK_TASK_QUEUED || task->state == KK_TASK_RESUMING;
    return task->queued + (waits ? world->now - task->since : 0);
}

uint64_t kk_lost_below_so_far(const kk_world *world, const kk_task *task) {
    uint64_t lost = task->lost_below;
    for (const kk_task *below = task->callees; below != NULL; below = below->callees) {
        lost += below->call.lost;
        if (below->state != KK_TASK_BACKING_OFF) {
            lost += kk_queued_so_far(world, below) + below->lost_below;
        }
    }
    return lost;
}

static void book_so_far(kk_world *world, kk_task *task) {
    kk_call *call = &task->call;
    const uint64_t in_state = world->now - task->since;
    if (task->state == KK_TASK_BACKING_OFF) {
        kk_book(world, call, call->account, KK_USE_BACKOFF, in_state);
        return;
    }
    const bool is_served = task->state == KK_TASK_SERVED || task->state == KK_TASK_HUNG;
    kk_book(world, call, call->account, KK_USE_QUEUED, kk_queued_so_far(world, task));
    kk_book(world, call, call->account, KK_USE_SERVED, task->served + (is_served ? in_state : 0));
    if (task->state == KK_TASK_JOINED) {
        kk_book_joined(world, task);
    }
}

/* Of parallel calls that are all unfinished, any one covers the time. */
void kk_ledger_give_up(kk_world *world, kk_task *task, bool counts) {
    if (task->call.account == NULL) {
        return;
    }
    if (counts) {
        book_so_far(world, task);
    }
    for (kk_task *callee = task->callees; callee != NULL; callee = callee->older) {
        const bool covers = counts && callee == task->callees;
        kk_ledger_give_up(world, callee, covers);
        kk_ledger_hand_over(world, &callee->call, covers ? &task->call : NULL);
    }
    task->call.account = NULL;
}

void kk_ledger_scale(kk_world *world, double factor) {
    for (size_t i = 0; i < world->plan->reached.count; i++) {
        for (size_t use = 0; use < KK_USES; use++) {
            world->accounts[i].turns[use] *= factor;
        }
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        kk_live_operation *operation = &world->operations[id];
        operation->ended_requests *= factor;
        operation->lost_below *= factor;
        for (const kk_live_step *step = operation->steps; step->kind != KK_STEP_END; step++) {
            if (step->site != NULL) {
                step->site->lost_at_callee *= factor;
                step->site->lost_below *= factor;
            }
        }
    }
}
