#include "fit/check/self_check.h"

#include "core/assert.h"
#include "fit/check/check.h"
#include "fit/check/comparison.h"
#include "model/settings.h"

#define SELF_CHECK_TOLERANCE 0.05

/* Requests that have no start come a millisecond apart. */
static bool prepare_self_check(kk_check *check, const kk_fitted *fitted, const kk_timed *requests,
                               size_t count) {
    check->is_of_self = true;
    check->clock_step = fitted->clock_step;
    check->config.struct_size = sizeof check->config;
    for (uint32_t id = 1; id <= kk_count_of(check->model, KK_PART_POOL); id++) {
        kk_set_field(check->model, kk_field_of(KK_PART_POOL, id, "workers"), (double)INFINITY);
    }
    for (uint32_t id = 1; id <= kk_count_of(check->model, KK_PART_CACHE); id++) {
        kk_set_field(check->model, kk_field_of(KK_PART_CACHE, id, "start"),
                     (double)(fitted->cold_caches >> (id - 1) & 1));
    }
    for (size_t i = 0; i < count; i++) {
        kk_timed request = requests[i];
        KAPASITE_ASSERT(request.kind != 0 && request.wait == 0);
        request.start = (request.flags & KK_FIT_INPUT_NO_START) != 0
                            ? 0.001 * (double)i
                            : kk_model_time(fitted->arrivals, request.start);
        if (!KAPASITE_APPEND(&check->arena, check->requests, request)) {
            return false;
        }
    }
    return true;
}

bool kk_self_check(kk_fitted *fitted, const kk_timed *requests, size_t count) {
    if ((fitted->config->flags & KK_FIT_UNCHECKED) != 0 || count == 0) {
        return kk_fitted_note(fitted, fitted->service->refusal.fault.status);
    }
    kk_check *check = NULL;
    kapasite_status status = fitted->service->refusal.fault.status;
    status = status == KAPASITE_OK ? kk_check_create(fitted->service, &check) : status;
    if (status == KAPASITE_OK) {
        status =
            prepare_self_check(check, fitted, requests, count)
                ? kk_run_check(check, (kk_study_options){.struct_size = sizeof(kk_study_options)})
                : KAPASITE_ERR_NO_MEMORY;
    }
    if (status == KAPASITE_OK) {
        kapasite_arena_give_back(fitted->arena, fitted->self_check);
        fitted->self_check =
            kapasite_arena_copy(fitted->arena, check->comparisons, kk_checked_operations(check) + 1,
                                sizeof(kk_comparison));
    }
    kk_check_destroy(check);
    return kk_fitted_note(fitted, status) && kapasite_arena_ok(fitted->arena);
}

double kk_error_of_self_check(const kk_comparison *comparison) {
    double largest = 0;
    for (size_t i = 0; i < KK_JUDGED_STATISTICS; i++) {
        const double error = comparison->error[kk_judged[i]];
        if ((comparison->beyond_chance >> kk_judged[i] & 1) != 0 &&
            fabs(error) > fmax(fabs(largest), SELF_CHECK_TOLERANCE)) {
            largest = error;
        }
    }
    return largest;
}

bool kk_passes_self_check(const kk_fitted *fitted) {
    bool passes = true;
    for (uint32_t id = 1; fitted->self_check != NULL && id <= fitted->operations.count; id++) {
        passes &= kk_error_of_self_check(&fitted->self_check[id]) == 0;
    }
    return passes;
}

double kk_plain_error(const kk_comparison *comparison) {
    static const uint64_t enough[] = {30, 30, 100};
    double largest = 0;
    for (size_t i = 0; i < KK_JUDGED_STATISTICS; i++) {
        if (comparison->requests >= enough[i]) {
            const bool is_noisy = kk_judged[i] == KK_STATISTIC_P99 && comparison->requests < 1000;
            largest = fmax(largest, fabs(comparison->error[kk_judged[i]]) / (is_noisy ? 2 : 1));
        }
    }
    return largest;
}
