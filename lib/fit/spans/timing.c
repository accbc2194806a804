#include "fit/spans/timing.h"

#include "core/assert.h"

#include <math.h>

enum {
    BRANCHES_SEARCHED = 256
};

/* A branch's time: as measured, without waits, and without transit either. */
typedef struct path_time {
    double measured, unqueued, served;
} path_time;

typedef struct call_branch {
    double end; /* the earliest at which it can truly have ended */
    uint32_t first, last;
    path_time time;
} call_branch;

typedef struct call_arranger {
    kk_visits *visits;
    kk_keyed_list calls;
    KAPASITE_LIST(call_branch) branches; /* of the current group */
    uint32_t *link;                      /* at the end of the arranged list */
    path_time path;                      /* through the groups so far */
} call_arranger;

static void close_group(call_arranger *arranger) {
    path_time longest = {0};
    for (size_t i = 0; i < arranger->branches.count; i++) {
        const call_branch *branch = &arranger->branches.items[i];
        kk_visit_at(arranger->visits, branch->first)->order =
            i == 0 ? KK_RECORDED_AFTER : KK_RECORDED_BRANCH;
        *arranger->link = branch->first;
        arranger->link = &kk_visit_at(arranger->visits, branch->last)->next_call;
        longest.measured = fmax(longest.measured, branch->time.measured);
        longest.unqueued = fmax(longest.unqueued, branch->time.unqueued);
        longest.served = fmax(longest.served, branch->time.served);
    }
    *arranger->link = KAPASITE_NO_ID;
    arranger->branches.count = 0;
    arranger->path.measured += longest.measured;
    arranger->path.unqueued += longest.unqueued;
    arranger->path.served += longest.served;
}

/* A call follows the branch that ended last before it, since that is what it waited for. */
static call_branch *branch_for(const call_arranger *arranger, double latest_start) {
    call_branch *best = NULL;
    const size_t count = arranger->branches.count;
    for (size_t i = count > BRANCHES_SEARCHED ? count - BRANCHES_SEARCHED : 0; i < count; i++) {
        call_branch *branch = &arranger->branches.items[i];
        if (branch->end <= latest_start && (best == NULL || branch->end > best->end)) {
            best = branch;
        }
    }
    return best;
}

/* A hit is over too soon for a coarse clock to show that it ran beside the next call. */
static bool joins_lookup(const call_arranger *arranger, const kk_visit *call, double clock_step) {
    if (!call->is_concurrent || arranger->branches.count == 0) {
        return false;
    }
    const kk_visit *first = kk_visit_at(arranger->visits, arranger->branches.items[0].first);
    return first->is_concurrent && call->called_at - first->called_at < 1.5 * clock_step;
}

/* They take none of their caller's time, so they all go last. */
static void append_detached(call_arranger *arranger) {
    for (size_t i = 0; i < arranger->calls.count; i++) {
        kk_visit *call = kk_visit_at(arranger->visits, arranger->calls.items[i].id);
        if (call->is_detached) {
            call->order = KK_RECORDED_AFTER;
            *arranger->link = arranger->calls.items[i].id;
            arranger->link = &call->next_call;
        }
    }
    *arranger->link = KAPASITE_NO_ID;
}

/* A call may truly have begun up to `clock_step` later than it seems to. `leeway` is the share of
 * its length by which it may also overlap the one before, as when their hosts' clocks differ. */
static bool form_groups(call_arranger *arranger, kk_visit *visit, double clock_step,
                        double leeway) {
    arranger->link = &visit->first_call;
    arranger->path = (path_time){0};
    double group_end = 0;
    double last_length = 0; /* of the call that ends the group */
    for (size_t i = 0; i < arranger->calls.count; i++) {
        const uint32_t id = arranger->calls.items[i].id;
        kk_visit *call = kk_visit_at(arranger->visits, id);
        if (call->is_detached) {
            continue;
        }
        const double latest_start = call->called_at + clock_step;
        double start = call->called_at;
        const bool is_branch = joins_lookup(arranger, call, clock_step);
        const bool follows =
            group_end <= latest_start + leeway * fmin(call->call_time, last_length);
        if (visit->kind == KK_VISIT_LOOKUP || (follows && !is_branch)) {
            close_group(arranger);
            start = fmax(start, fmin(group_end, latest_start));
        }
        call_branch *branch = is_branch ? NULL : branch_for(arranger, latest_start);
        if (branch != NULL) {
            start = fmax(start, branch->end);
            kk_visit_at(arranger->visits, branch->last)->next_call = id;
            call->order = KK_RECORDED_NEXT;
        } else if (KAPASITE_APPEND(arranger->visits->arena, arranger->branches,
                                   ((call_branch){.first = id}))) {
            branch = &arranger->branches.items[arranger->branches.count - 1];
        } else {
            return false;
        }
        branch->last = id;
        branch->end = start + call->call_time;
        branch->time.measured += call->call_time;
        branch->time.unqueued +=
            call->unqueued + fmax(0, call->call_time - call->duration - call->early_wait);
        branch->time.served += call->unqueued;
        if (branch->end >= group_end) {
            group_end = branch->end;
            last_length = call->call_time;
        }
    }
    close_group(arranger);
    append_detached(arranger);
    return true;
}

/* Clocks can make a call seem to take longer than its caller. The caller is believed. */
static void shrink_visit(const kk_visits *visits, kk_visit *visit, double factor) {
    visit->own *= factor;
    visit->transit *= factor;
    visit->unqueued *= factor;
    for (uint32_t id = visit->first_call; id != KAPASITE_NO_ID;
         id = kk_visit_at(visits, id)->next_call) {
        if (!kk_visit_at(visits, id)->is_detached) {
            shrink_visit(visits, kk_visit_at(visits, id), factor);
        }
    }
}

static bool arrange_visit(call_arranger *arranger, uint32_t id) {
    const kk_visits *visits = arranger->visits;
    kk_visit *visit = kk_visit_at(visits, id);
    for (uint32_t call = visit->first_call; call != KAPASITE_NO_ID;
         call = kk_visit_at(visits, call)->next_call) {
        if (!arrange_visit(arranger, call)) {
            return false;
        }
    }
    const double clock_step = kk_step_of_calls(visits, visit);
    const double served = fmax(0, visit->duration - visit->wait);
    if (!kk_list_calls(visits, id, &arranger->calls) ||
        !form_groups(arranger, visit, clock_step, 0.1)) {
        return false;
    }
    /* Calls that cannot all fit in a row did overlap. */
    if (!kk_is_stretch(visit) && arranger->path.measured > served + clock_step &&
        !form_groups(arranger, visit, 0, 0)) {
        return false;
    }
    const path_time path = arranger->path;
    visit->own = visit->kind != KK_VISIT_LOOKUP ? fmax(0, served - path.measured) : 0;
    visit->transit = path.unqueued - path.served;
    visit->unqueued = visit->own + path.unqueued;
    const double taken = visit->wait + visit->own + path.measured;
    if (kk_is_stretch(visit)) {
        visit->duration = visit->call_time = taken; /* its ends were only read off the clock */
    }
    const bool is_awaited = (visit->flags & KK_VISIT_ENTRY) == 0 && !visit->is_detached;
    const double allowed = is_awaited ? fmin(visit->duration, visit->call_time) : visit->duration;
    if (taken > allowed && taken > visit->wait) {
        shrink_visit(visits, visit, fmax(0, allowed - visit->wait) / (taken - visit->wait));
    }
    KAPASITE_ASSERT(visit->own >= 0 && visit->transit >= 0 && visit->unqueued >= 0);
    return true;
}

bool kk_arrange_calls(kk_visits *visits) {
    call_arranger arranger = {.visits = visits};
    for (uint32_t id = 0; id < visits->of_spans; id++) {
        if ((kk_visit_at(visits, id)->flags & KK_VISIT_ENTRY) != 0 &&
            !arrange_visit(&arranger, id)) {
            return false;
        }
    }
    return true;
}
