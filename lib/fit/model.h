/* The model that a fit builds. */
#ifndef KAPASITE_FIT_MODEL_BUILDING_H
#define KAPASITE_FIT_MODEL_BUILDING_H

#include "fit/base/tally.h"

#include <kapasite/fit_model.h>

typedef struct kk_fitted_operation {
    kk_fit_operation facts;
    KAPASITE_LIST(kk_fit_step) steps;
} kk_fitted_operation;

typedef struct kk_fitted {
    kk_fit_summary summary;
    KAPASITE_LIST(kk_fit_pool) pools;
    KAPASITE_LIST(kk_fitted_operation) operations;
} kk_fitted;

static inline kk_fitted_operation *kk_fitted_at(const kk_fitted *model, uint32_t id) {
    return &model->operations.items[id - 1];
}

/* Returns its id, or 0 if memory runs out. `times` are without the wait, and `measured_time` is
 * their sum with it. */
uint32_t kk_fitted_add_operation(kapasite_arena *arena, kk_fitted *model, kk_text name,
                                 uint32_t pool, const kk_moments *times, double measured_time);

bool kk_fitted_add_step(kapasite_arena *arena, kk_fitted *model, uint32_t operation,
                        kk_fit_step step);

/* Adds a step that takes the tally's times. */
bool kk_fitted_add_time(kapasite_arena *arena, kk_fitted *model, uint32_t operation, uint32_t kind,
                        const kk_tally *times);

/* Once it is whole: fills in its size, and each pool's load. */
void kk_fitted_sum_up(kk_fitted *model);

#endif
