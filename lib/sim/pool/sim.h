/* The public handles, and their lifetimes.
 *
 * Any call that can reach a callback runs between kk_sim_enter() and kk_sim_leave(). A `destroy`
 * only marks its handle, and leaving frees what is marked, so one made from inside a callback waits
 * for the outer call. A destroyed simulation keeps this small shell until its last iterator goes.
 */
#ifndef KAPASITE_SIM_POOL_SIM_H
#define KAPASITE_SIM_POOL_SIM_H

#include "sim/pool/engine/engine.h"

#include <kapasite/pool_sim.h>

struct kk_pool_sim {
    kk_engine *engine;
    kapasite_allocator allocator;
    size_t iterator_count;
    kk_turn_iter *destroyed_iterators;
    const kk_turn_iter *row_owner; /* whose row the engine holds, if anyone's */
    bool is_busy, is_destroyed;
};

struct kk_turn_iter {
    kk_pool_sim *sim;
    uint64_t turns_per_row;
    kk_turn_iter *next_destroyed;
};

/* Whether the simulation can be used now. */
static inline kapasite_status kk_sim_readiness(const kk_pool_sim *sim) {
    if (sim != NULL && sim->is_busy) {
        return KAPASITE_ERR_REENTRY;
    }
    return sim == NULL || sim->is_destroyed ? KAPASITE_ERR_INVALID : KAPASITE_OK;
}

static inline void kk_sim_enter(kk_pool_sim *sim) {
    sim->is_busy = true;
}

/* The simulation and its iterators may be gone afterwards. */
void kk_sim_leave(kk_pool_sim *sim);

/* Frees what has been marked, unless an outer call will. */
void kk_sim_collect(kk_pool_sim *sim);

#endif
