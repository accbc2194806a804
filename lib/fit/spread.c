#include "fit/spread.h"

#include <math.h>

enum {
    FEWEST_TO_JUDGE = 100
};

#define CLEAR_RATIO 1.35
#define SPREAD_THAT_MATTERS 0.1

/* A time's mean, and its variance, which is NAN after calls in parallel. */
typedef struct time_spread {
    double mean, variance;
} time_spread;

static time_spread spread_of_steps(const kk_fitted *model, const kk_fitted_operation *operation);

static time_spread spread_of_step(const kk_fitted *model, const kk_fit_step *step) {
    if (step->operation == 0) {
        kk_moments samples = {0};
        for (size_t i = 0; i < step->time.sample_count; i++) {
            kk_moments_add(&samples, step->time.samples[i]);
        }
        return (time_spread){step->mean, kk_moments_variance(&samples)};
    }
    const kk_fitted_operation *callee = kk_fitted_at(model, step->operation);
    const time_spread once =
        (callee->facts.flags & KK_FIT_OPERATION_PART) != 0
            ? spread_of_steps(model, callee)
            : (time_spread){callee->facts.mean, callee->facts.deviation * callee->facts.deviation};
    const double extra = step->times - floor(step->times);
    return (time_spread){step->times * once.mean,
                         step->times * once.variance + extra * (1 - extra) * once.mean * once.mean};
}

static time_spread spread_of_steps(const kk_fitted *model, const kk_fitted_operation *operation) {
    time_spread whole = {0};
    double choice_mean = 0;
    for (size_t i = 0; i < operation->steps.count; i++) {
        const kk_fit_step *step = &operation->steps.items[i];
        const time_spread made = spread_of_step(model, step);
        const double chance = step->operation != 0 ? step->chance : 1;
        choice_mean += chance * made.mean;
        whole.variance += step->kind == KK_FIT_STEP_PARALLEL
                              ? (double)NAN
                              : chance * (made.variance + made.mean * made.mean);
        if (i + 1 == operation->steps.count || step[1].kind != KK_FIT_STEP_ALTERNATIVE) {
            whole.mean += choice_mean;
            whole.variance -= choice_mean * choice_mean;
            choice_mean = 0;
        }
    }
    return whole;
}

void kk_judge_spreads(kk_fitted *model) {
    for (size_t i = 0; i < model->operations.count; i++) {
        kk_fitted_operation *operation = &model->operations.items[i];
        kk_fit_operation *facts = &operation->facts;
        const double variance = spread_of_steps(model, operation).variance;
        if ((facts->flags & KK_FIT_OPERATION_PART) != 0 || isnan(variance)) {
            continue;
        }
        facts->modelled_deviation = sqrt(fmax(0, variance));
        const double wider = fmax(facts->deviation, facts->modelled_deviation);
        const double narrower = fmin(facts->deviation, facts->modelled_deviation);
        if (facts->count >= FEWEST_TO_JUDGE && operation->steps.count > 1 &&
            wider > CLEAR_RATIO * narrower &&
            wider - narrower > SPREAD_THAT_MATTERS * facts->mean) {
            facts->flags |= KK_FIT_OPERATION_DEPENDENT;
        }
    }
}
