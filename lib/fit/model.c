#include "fit/model.h"

#include <math.h>

uint32_t kk_fitted_add_operation(kapasite_arena *arena, kk_fitted *model, kk_text name,
                                 uint32_t pool, const kk_moments *times, double measured_time) {
    const kk_fitted_operation added = {.facts = {.pool = pool,
                                                 .name = name,
                                                 .count = (uint64_t)times->count,
                                                 .measured_mean = measured_time / times->count,
                                                 .mean = kk_moments_mean(times),
                                                 .deviation = sqrt(kk_moments_variance(times))}};
    return KAPASITE_APPEND(arena, model->operations, added) ? (uint32_t)model->operations.count : 0;
}

bool kk_fitted_add_step(kapasite_arena *arena, kk_fitted *model, uint32_t operation,
                        kk_fit_step step) {
    kk_fitted_operation *owner = kk_fitted_at(model, operation);
    owner->facts.steps++;
    return KAPASITE_APPEND(arena, owner->steps, step);
}

bool kk_fitted_add_time(kapasite_arena *arena, kk_fitted *model, uint32_t operation, uint32_t kind,
                        const kk_tally *times) {
    kk_fit_step step = {.kind = kind, .mean = kk_moments_mean(&times->all)};
    const double scale = kk_fitted_at(model, operation)->facts.mean;
    return kk_tally_to_duration(arena, times, scale, &step.time) &&
           kk_fitted_add_step(arena, model, operation, step);
}

void kk_fitted_sum_up(kk_fitted *model) {
    model->summary.pools = (uint32_t)model->pools.count;
    model->summary.operations = (uint32_t)model->operations.count;
    double requests = 0;
    for (uint32_t id = 1; id <= model->operations.count; id++) {
        const kk_fit_operation *facts = &kk_fitted_at(model, id)->facts;
        requests += facts->share > 0 ? (double)facts->count : 0;
    }
    for (uint32_t id = 1; id <= model->operations.count; id++) {
        const kk_fit_operation *facts = &kk_fitted_at(model, id)->facts;
        const double held = facts->mean + (facts->share > 0 ? model->summary.overhead : 0);
        if (facts->pool != 0) {
            model->pools.items[facts->pool - 1].busy_workers +=
                model->summary.rate * (double)facts->count / requests * held;
        }
    }
}
