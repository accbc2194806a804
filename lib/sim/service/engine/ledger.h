/* Where each endpoint's time goes: an account for each operation that it reaches.
 *
 * An attempt's time is booked when it ends or is given up. Under a parallel group it is not yet
 * known whether that time counts, so the call keeps it as **notes**, a ring that it names by the
 * last. The call that ends the group hands them to its caller, and the others drop theirs. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_LEDGER_H
#define KAPASITE_SIM_SERVICE_ENGINE_LEDGER_H

#include "sim/service/engine/world.h"

/* The account of the step's callee for the request that `call` serves; or NULL. */
static inline kk_account *kk_account_under(const kk_world *world, const kk_call *call,
                                           const kk_live_step *step) {
    kk_site *site = step->site;
    if (site->last_endpoint != call->endpoint && call->account != NULL) {
        site->last_endpoint = call->endpoint;
        site->last_account =
            &world->accounts[kk_place_in_reach(world->plan, call->endpoint->id, step->callee->id)];
    }
    return call->account != NULL ? site->last_account : NULL;
}

void kk_ledger_note(kk_world *world, kk_call *call, double *total, uint64_t turns);

static inline void kk_book(kk_world *world, kk_call *call, kk_account *account, kk_use use,
                           uint64_t turns) {
    if (account == NULL) {
        return;
    }
    if (KAPASITE_UNLIKELY(call->is_tentative)) {
        kk_ledger_note(world, call, &account->turns[use], turns);
    } else {
        account->turns[use] += (double)(int64_t)turns;
    }
}

/* Books the time since a task joined a load. */
void kk_book_joined(kk_world *world, kk_task *task);

/* Hands a call's notes to `receiver`, or drops them if that is NULL. */
void kk_ledger_hand_over(kk_world *world, kk_call *call, kk_call *receiver);

/* Closes the accounts of a task that is given up, and of all below it. With `counts`, their time so
 * far is booked first, and is left in the task's notes if it is tentative. */
void kk_ledger_give_up(kk_world *world, kk_task *task, bool counts);

/* An unfinished attempt's time so far in its own pool's queue, and in those below it. */
uint64_t kk_queued_so_far(const kk_world *world, const kk_task *task);
uint64_t kk_lost_below_so_far(const kk_world *world, const kk_task *task);

/* Multiplies all that has been booked. A factor of 0 forgets the warm-up. */
void kk_ledger_scale(kk_world *world, double factor);

#endif
