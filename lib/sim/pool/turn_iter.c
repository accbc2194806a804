#include "sim/pool/engine/summary.h"
#include "sim/pool/sim.h"

kapasite_status kk_turn_iter_create(kk_pool_sim *sim, uint64_t turns_per_row, kk_turn_iter **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    const kapasite_status status =
        turns_per_row != 0 ? kk_sim_readiness(sim) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_sim_enter(sim);
    kk_turn_iter *iter = kapasite_allocate(&sim->allocator, sizeof *iter);
    if (iter != NULL) {
        *iter = (kk_turn_iter){.sim = sim, .turns_per_row = turns_per_row};
        sim->iterator_count++;
    }
    kk_sim_leave(sim);
    *out = iter;
    return iter != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

static kapasite_status readiness_of(const kk_turn_iter *iter) {
    return iter != NULL ? kk_sim_readiness(iter->sim) : KAPASITE_ERR_INVALID;
}

kapasite_status kk_turn_iter_next(kk_turn_iter *iter, kk_turn_stats *row, size_t row_size) {
    const kapasite_status status =
        kapasite_output_ok(row, row_size) ? readiness_of(iter) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_pool_sim *sim = iter->sim;
    kk_engine *engine = sim->engine;
    if (kk_engine_has_ended(engine)) {
        return engine->memory.status != KAPASITE_OK ? engine->memory.status : KAPASITE_DONE;
    }
    kk_sim_enter(sim);
    kk_engine_run_row(engine, iter->turns_per_row);
    sim->row_owner = iter;
    const kk_turn_stats stats = kk_summarize_row(engine);
    kapasite_struct_out(row, row_size, &stats, sizeof stats);
    kk_sim_leave(sim);
    return KAPASITE_OK;
}

kapasite_status kk_turn_iter_quantile(const kk_turn_iter *iter, uint32_t measure, double quantile,
                                      double *out) {
    const kapasite_status status = readiness_of(iter);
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
        kk_sim_collect(iter->sim);
    }
}
