#include "sim/pool/sim.h"

#include "sim/pool/engine/summary.h"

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

void kk_sim_leave(kk_pool_sim *sim) {
    while (free_one_marked(sim)) {
    }
    if (sim->is_destroyed && sim->iterator_count == 0) {
        kapasite_release(&sim->allocator, sim, sizeof *sim);
    } else {
        sim->is_busy = false;
    }
}

void kk_sim_collect(kk_pool_sim *sim) {
    if (!sim->is_busy) {
        kk_sim_enter(sim);
        kk_sim_leave(sim);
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
        kk_sim_collect(sim);
    }
}

static kapasite_fault read_change_for(const kk_pool_sim *sim, kk_change *change,
                                      const kk_change *given) {
    const kapasite_status readiness = kk_sim_readiness(sim);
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
    kk_sim_enter(sim);
    const bool added = kk_schedule_add(&sim->engine->schedule, &local, 0, &sim->engine->arena);
    kk_sim_leave(sim);
    return added ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

kapasite_status kk_pool_sim_run(kk_pool_sim *sim) {
    kapasite_status status = kk_sim_readiness(sim);
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_sim_enter(sim);
    if (!kk_engine_has_ended(sim->engine)) {
        sim->row_owner = NULL;
    }
    status = kk_engine_run(sim->engine);
    kk_sim_leave(sim);
    return status;
}

kapasite_status kk_pool_sim_summary(const kk_pool_sim *sim, kk_pool_summary *out, size_t out_size) {
    const kapasite_status status =
        kapasite_output_ok(out, out_size) ? kk_sim_readiness(sim) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        const kk_pool_summary summary = kk_summarize_run(sim->engine);
        kapasite_struct_out(out, out_size, &summary, sizeof summary);
    }
    return status;
}

kapasite_status kk_pool_sim_quantile(const kk_pool_sim *sim, uint32_t measure, double quantile,
                                     double *out) {
    const kapasite_status status = kk_sim_readiness(sim);
    if (status != KAPASITE_OK) {
        return status;
    }
    return kk_span_quantile(&sim->engine->meter.measured, measure, quantile, out);
}
