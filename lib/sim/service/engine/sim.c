/* The public handle of one run. */
#include "model/checks.h"
#include "sim/service/engine/changes.h"
#include "sim/service/engine/layout.h"
#include "sim/service/engine/readout.h"
#include "sim/service/engine/run.h"

struct kk_service_sim {
    kk_service *model;
    kk_plan *plan;
    kk_world *world;
    bool is_busy;      /* so that its callbacks are kept out */
    bool is_destroyed; /* by one of them, to be freed as the call returns */
    bool has_row;
};

static kapasite_status readiness_of(const kk_service_sim *sim) {
    return sim == NULL ? KAPASITE_ERR_INVALID : sim->is_busy ? KAPASITE_ERR_REENTRY : KAPASITE_OK;
}

static void free_service_sim(kk_service_sim *sim) {
    const kapasite_allocator allocator = sim->model->arena.allocator;
    sim->is_busy = true;
    if (sim->world != NULL) {
        kk_world_destroy(sim->world);
    }
    kk_plan_destroy(sim->plan);
    kk_service_destroy(sim->model);
    kapasite_release(&allocator, sim, sizeof *sim);
}

static kapasite_status end_busy_call(kk_service_sim *sim, kapasite_status status) {
    sim->is_busy = false;
    if (sim->is_destroyed) {
        free_service_sim(sim);
    }
    return status;
}

const char *kk_service_config_check(const kk_service_config *config) {
    kk_service_config local;
    return kk_service_config_read(&local, config, false, false).text;
}

/* Takes over `plan`. */
static kk_service_sim *make_service_sim(const kk_service *service, kk_plan *plan,
                                        const kk_service_config *config) {
    kk_service *model = kk_copy_model(service);
    kk_service_sim *sim =
        model != NULL ? kapasite_allocate(&model->arena.allocator, sizeof *sim) : NULL;
    if (sim == NULL) {
        kk_service_destroy(model);
        kk_plan_destroy(plan);
        return NULL;
    }
    *sim = (kk_service_sim){
        .model = model, .plan = plan, .world = kk_world_create(model, plan, config)};
    if (sim->world == NULL) {
        free_service_sim(sim);
        return NULL;
    }
    return sim;
}

kapasite_status kk_service_sim_create(const kk_service *service, const kk_service_config *config,
                                      kk_service_sim **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kk_service_config local;
    kk_plan *plan = NULL;
    kapasite_status status = kk_service_config_read(&local, config, false, false).status;
    status = status != KAPASITE_OK ? status : kk_plan_create(service, &plan);
    if (status != KAPASITE_OK) {
        return status;
    }
    *out = make_service_sim(service, plan, &local);
    return *out != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

void kk_service_sim_destroy(kk_service_sim *sim) {
    if (sim != NULL && sim->is_busy) {
        sim->is_destroyed = true;
    } else if (sim != NULL) {
        free_service_sim(sim);
    }
}

static kapasite_fault read_scheduled(const kk_service_sim *sim, kk_service_change *change,
                                     const kk_service_change *given) {
    const kapasite_status readiness = readiness_of(sim);
    if (readiness != KAPASITE_OK) {
        return (kapasite_fault){readiness, "sim: is NULL, or is inside one of its callbacks"};
    }
    kapasite_fault fault = kk_service_change_read(change, given);
    fault = fault.text != NULL ? fault : kk_change_target_check(sim->model, change);
    if (fault.text != NULL) {
        return fault;
    }
    const kk_world *world = sim->world;
    const bool scales = change->kind == KK_SERVICE_SET_REPLICAS;
    const kk_graph *graph = &sim->plan->graph;
    const kapasite_fault faults[] = {
        kk_invalid_if(change->time < world->now, "time: is in the past"),
        kk_invalid_if(change->until != 0 && !kk_is_incident(change),
                      "until: schedule a second change to end a setting"),
        kk_count_check(scales ? (uint64_t)change->value : 0, 0,
                       scales ? graph->most_replicas[change->target] : 0,
                       "value: is more replicas than the model ever gives this pool"),
        kk_invalid_if(
            change->kind == KK_SERVICE_ROLLOUT && !graph->replaces_replicas[change->target],
            "kind: the model must give this pool a rollout or an autoscaler, to make room"),
        kk_count_check(world->schedule.count, 0, KK_MAX_CHANGES - 1,
                       "sim: already has 2^20 changes"),
    };
    return KK_FIRST_FAULT(faults);
}

const char *kk_service_sim_schedule_check(const kk_service_sim *sim,
                                          const kk_service_change *change) {
    kk_service_change local;
    return read_scheduled(sim, &local, change).text;
}

kapasite_status kk_service_sim_schedule(kk_service_sim *sim, const kk_service_change *change) {
    kk_service_change local;
    const kapasite_status status = read_scheduled(sim, &local, change).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    sim->is_busy = true;
    return end_busy_call(sim, kk_world_schedule(sim->world, &local) ? KAPASITE_OK
                                                                    : KAPASITE_ERR_NO_MEMORY);
}

kapasite_status kk_service_sim_run(kk_service_sim *sim) {
    const kapasite_status status = readiness_of(sim);
    if (status != KAPASITE_OK) {
        return status;
    }
    sim->is_busy = true;
    while (!kk_world_has_ended(sim->world)) {
        sim->has_row = false;
        kk_world_run_row(sim->world, KK_MAX_TURNS);
    }
    return end_busy_call(sim, sim->world->backlog.status);
}

kapasite_status kk_service_sim_next_row(kk_service_sim *sim, uint64_t turns) {
    const kapasite_status status = turns != 0 ? readiness_of(sim) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    if (kk_world_has_ended(sim->world)) {
        return sim->world->backlog.status != KAPASITE_OK ? sim->world->backlog.status
                                                         : KAPASITE_DONE;
    }
    sim->is_busy = sim->has_row = true;
    kk_world_run_row(sim->world, turns);
    return end_busy_call(sim, KAPASITE_OK);
}

/* Completes `view`, if it can be read. */
static kapasite_status open_view(const kk_service_sim *sim, kk_view *view, bool needs_summary) {
    kapasite_status status = readiness_of(sim);
    status = status != KAPASITE_OK ? status
                                   : kk_part_check(sim->model, view->part, view->id, needs_summary);
    if (status != KAPASITE_OK) {
        return status;
    }
    view->world = sim->world;
    return view->period > KK_PERIOD_ROW                     ? KAPASITE_ERR_UNSUPPORTED
           : view->period == KK_PERIOD_ROW && !sim->has_row ? KAPASITE_NOT_FOUND
                                                            : KAPASITE_OK;
}

kapasite_status kk_service_sim_summary(const kk_service_sim *sim, uint32_t period, uint32_t part,
                                       uint32_t id, kk_pool_summary *out, size_t out_size) {
    kk_view view = {NULL, period, part, id};
    const kapasite_status status =
        kapasite_output_ok(out, out_size) ? open_view(sim, &view, true) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        const kk_pool_summary summary = kk_summary_of(view);
        kapasite_struct_out(out, out_size, &summary, sizeof summary);
    }
    return status;
}

kapasite_status kk_service_sim_quantile(const kk_service_sim *sim, uint32_t period, uint32_t part,
                                        uint32_t id, uint32_t measure, double quantile,
                                        double *out) {
    kk_view view = {NULL, period, part, id};
    const kapasite_status status = out == NULL || !(quantile >= 0 && quantile <= 1)
                                       ? KAPASITE_ERR_INVALID
                                   : measure >= KK_MEASURES ? KAPASITE_ERR_UNSUPPORTED
                                                            : open_view(sim, &view, true);
    if (status == KAPASITE_OK) {
        const kapasite_histogram times = kk_times_of(view, measure);
        kapasite_histogram_quantiles(&times, &quantile, 1, out);
    }
    return status;
}

kapasite_status kk_service_sim_figure(const kk_service_sim *sim, uint32_t period, uint32_t part,
                                      uint32_t id, uint32_t figure, double *out) {
    kk_view view = {NULL, period, part, id};
    const kapasite_status status = out == NULL            ? KAPASITE_ERR_INVALID
                                   : figure >= KK_FIGURES ? KAPASITE_ERR_UNSUPPORTED
                                                          : open_view(sim, &view, false);
    if (status == KAPASITE_OK) {
        *out = kk_figure_of(view, figure);
    }
    return status;
}

kapasite_status kk_service_sim_time_part(const kk_service_sim *sim, uint32_t endpoint,
                                         uint64_t index, kk_time_part *out, size_t out_size) {
    kk_view view = {NULL, KK_PERIOD_RUN, KK_PART_OPERATION, endpoint};
    const kapasite_status status =
        kapasite_output_ok(out, out_size) ? open_view(sim, &view, true) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kk_stretch reach = sim->plan->reach_of[endpoint];
    if (index >= reach.count || sim->world->operations[endpoint].ended_requests == 0) {
        return KAPASITE_DONE;
    }
    const size_t place = reach.first + (size_t)index;
    const kk_account mean = kk_mean_account(sim->world, endpoint, place);
    const kk_time_part part =
        kk_time_part_of(sim->model, kk_reached_at(sim->plan, place), mean.turns);
    kapasite_struct_out(out, out_size, &part, sizeof part);
    return KAPASITE_OK;
}
