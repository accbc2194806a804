/* The public handles, and their lifetimes.
 *
 * Any call that can reach a callback runs between enter_call() and leave_call(). A `destroy`
 * only marks its handle, and leaving frees what is marked, so one made from inside a callback waits
 * for the outer call. A destroyed simulation keeps this small shell until its last iterator goes.
 */
#include "sim/pool/engine/summary.h"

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
static kapasite_status readiness_of_pool(const kk_pool_sim *sim) {
    if (sim != NULL && sim->is_busy) {
        return KAPASITE_ERR_REENTRY;
    }
    return sim == NULL || sim->is_destroyed ? KAPASITE_ERR_INVALID : KAPASITE_OK;
}

static void enter_call(kk_pool_sim *sim) {
    sim->is_busy = true;
}

/* Frees one marked thing, if there is any. Releasing it may mark another. */
static bool free_one_marked(kk_pool_sim *sim) {
    kk_turn_iter *iter = sim->destroyed_iterators;
    if (iter != NULL) {
        sim->destroyed_iterators = iter->next_destroyed;
        sim->iterator_count--;
        sim->row_owner = sim->row_owner != iter ? sim->row_owner : NULL;
        kapasite_release(&sim->allocator, iter, sizeof *iter);
        return true;
    }
    if (sim->is_destroyed && sim->engine != NULL) {
        kk_engine_destroy(sim->engine);
        sim->engine = NULL;
        return true;
    }
    return false;
}

/* The simulation and its iterators may be gone afterwards. */
static void leave_call(kk_pool_sim *sim) {
    while (free_one_marked(sim)) {
    }
    if (sim->is_destroyed && sim->iterator_count == 0) {
        kapasite_release(&sim->allocator, sim, sizeof *sim);
    } else {
        sim->is_busy = false;
    }
}

/* Frees what has been marked, unless an outer call will. */
static void free_marked(kk_pool_sim *sim) {
    if (!sim->is_busy) {
        enter_call(sim);
        leave_call(sim);
    }
}

kapasite_status kk_pool_sim_create(const kk_pool_config *config, kk_pool_sim **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kk_pool_config local;
    const kapasite_fault fault = kk_config_read(&local, config, (kk_left_open){0});
    if (fault.status != KAPASITE_OK) {
        return fault.status;
    }
    const kapasite_allocator allocator = kapasite_allocator_or_default(local.allocator);
    kk_pool_sim *sim = kapasite_allocate(&allocator, sizeof *sim);
    kk_engine *engine =
        sim != NULL ? kk_engine_create(&local, (kk_alterations){.traffic = 1}) : NULL;
    if (engine == NULL) {
        kapasite_release(&allocator, sim, sizeof *sim);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *sim = (kk_pool_sim){.engine = engine, .allocator = allocator};
    *out = sim;
    return KAPASITE_OK;
}

void kk_pool_sim_destroy(kk_pool_sim *sim) {
    if (sim != NULL) {
        sim->is_destroyed = true;
        free_marked(sim);
    }
}

static kapasite_fault read_change_for(const kk_pool_sim *sim, kk_change *change,
                                      const kk_change *given) {
    const kapasite_status readiness = readiness_of_pool(sim);
    if (readiness != KAPASITE_OK) {
        return (kapasite_fault){readiness, "sim: is NULL, or is inside one of its callbacks"};
    }
    const kapasite_fault fault = kk_change_read(change, given, &sim->engine->config);
    if (fault.text != NULL) {
        return fault;
    }
    if (change->time < sim->engine->now) {
        return kapasite_invalid("time: is in the past");
    }
    if (sim->engine->schedule.times.count == KK_MAX_CHANGES) {
        return kapasite_past_limit("sim: already has 2^20 changes waiting");
    }
    return KAPASITE_NO_FAULT;
}

const char *kk_pool_sim_schedule_check(const kk_pool_sim *sim, const kk_change *change) {
    kk_change local;
    return read_change_for(sim, &local, change).text;
}

kapasite_status kk_pool_sim_schedule(kk_pool_sim *sim, const kk_change *change) {
    kk_change local;
    const kapasite_status status = read_change_for(sim, &local, change).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    enter_call(sim);
    const bool added = kk_schedule_add(&sim->engine->schedule, &local, 0, &sim->engine->arena);
    leave_call(sim);
    return added ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

kapasite_status kk_pool_sim_run(kk_pool_sim *sim) {
    kapasite_status status = readiness_of_pool(sim);
    if (status != KAPASITE_OK) {
        return status;
    }
    enter_call(sim);
    if (!kk_engine_has_ended(sim->engine)) {
        sim->row_owner = NULL;
    }
    status = kk_engine_run(sim->engine);
    leave_call(sim);
    return status;
}

kapasite_status kk_pool_sim_summary(const kk_pool_sim *sim, kk_pool_summary *out, size_t out_size) {
    const kapasite_status status =
        kapasite_output_ok(out, out_size) ? readiness_of_pool(sim) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        const kk_pool_summary summary = kk_summarize_run(sim->engine);
        kapasite_struct_out(out, out_size, &summary, sizeof summary);
    }
    return status;
}

kapasite_status kk_pool_sim_quantile(const kk_pool_sim *sim, uint32_t measure, double quantile,
                                     double *out) {
    const kapasite_status status = readiness_of_pool(sim);
    if (status != KAPASITE_OK) {
        return status;
    }
    return kk_span_quantile(&sim->engine->meter.measured, measure, quantile, out);
}

kapasite_status kk_turn_iter_create(kk_pool_sim *sim, uint64_t turns_per_row, kk_turn_iter **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    const kapasite_status status =
        turns_per_row != 0 ? readiness_of_pool(sim) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    enter_call(sim);
    kk_turn_iter *iter = kapasite_allocate(&sim->allocator, sizeof *iter);
    if (iter != NULL) {
        *iter = (kk_turn_iter){.sim = sim, .turns_per_row = turns_per_row};
        sim->iterator_count++;
    }
    leave_call(sim);
    *out = iter;
    return iter != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

static kapasite_status readiness_of_iter(const kk_turn_iter *iter) {
    return iter != NULL ? readiness_of_pool(iter->sim) : KAPASITE_ERR_INVALID;
}

kapasite_status kk_turn_iter_next(kk_turn_iter *iter, kk_turn_stats *row, size_t row_size) {
    const kapasite_status status =
        kapasite_output_ok(row, row_size) ? readiness_of_iter(iter) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_pool_sim *sim = iter->sim;
    kk_engine *engine = sim->engine;
    if (kk_engine_has_ended(engine)) {
        return engine->memory.status != KAPASITE_OK ? engine->memory.status : KAPASITE_DONE;
    }
    enter_call(sim);
    kk_engine_run_row(engine, iter->turns_per_row);
    sim->row_owner = iter;
    const kk_turn_stats stats = kk_summarize_row(engine);
    kapasite_struct_out(row, row_size, &stats, sizeof stats);
    leave_call(sim);
    return KAPASITE_OK;
}

kapasite_status kk_turn_iter_quantile(const kk_turn_iter *iter, uint32_t measure, double quantile,
                                      double *out) {
    const kapasite_status status = readiness_of_iter(iter);
    if (status != KAPASITE_OK) {
        return status;
    }
    if (iter->sim->row_owner != iter) {
        return KAPASITE_NOT_FOUND;
    }
    return kk_span_quantile(&iter->sim->engine->meter.row, measure, quantile, out);
}

void kk_turn_iter_destroy(kk_turn_iter *iter) {
    if (iter != NULL) {
        iter->next_destroyed = iter->sim->destroyed_iterators;
        iter->sim->destroyed_iterators = iter;
        free_marked(iter->sim);
    }
}
