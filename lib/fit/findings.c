#include "fit/findings.h"

#include "fit/check/self_check.h"
#include "model/recording.h"

#include <math.h>

#define ENOUGH_REQUESTS 100
#define NOTABLE_SHARE 0.01
#define MISLEADING_INFLATION 1.15

bool kk_add_doubt(kk_fitted *fitted, uint32_t kind, uint32_t id, double value) {
    const kk_fit_doubt doubt = {.kind = kind, .id = id, .value = value};
    return KAPASITE_APPEND(fitted->arena, fitted->doubts, doubt);
}

bool kk_drop_spells(kk_fitted *fitted) {
    fitted->spells.count = 0;
    return kk_add_doubt(fitted, KK_FIT_DOUBT_SPELLS, 0, 0);
}

static void doubt_if(bool holds, kk_fitted *fitted, uint32_t kind, uint32_t id, double value) {
    if (holds) {
        kk_add_doubt(fitted, kind, id, value);
    }
}

/* A log has one pool, so waits that are left in it are wrong in every answer. Traces have enough
 * else in them to be of use, and so has a log whose workers the caller has spoken of. */
static void doubt_pool(kk_fitted *fitted, uint32_t id) {
    const kk_fitted_pool *pool = &fitted->pools.items[id - 1];
    const bool has_workers = pool->settings.workers != 0;
    if ((pool->facts.flags & KK_FIT_POOL_TOO_FEW_WORKERS) != 0) {
        kk_add_doubt(fitted, KK_FIT_DOUBT_TOO_FEW_WORKERS, id, 0);
    } else if ((pool->facts.flags & KK_FIT_POOL_QUEUED) != 0 &&
               kk_add_doubt(fitted, KK_FIT_DOUBT_QUEUED, id, pool->inflation) && !has_workers &&
               fitted->summary.spans == 0 && pool->inflation > MISLEADING_INFLATION &&
               (fitted->config->flags & KK_FIT_KEEP_WAITS) == 0) {
        fitted->doubts.items[fitted->doubts.count - 1].flags = KK_FIT_DOUBT_IS_QUESTION;
    }
    const bool has_periods = fitted->arrivals->threshold == 0 && fitted->summary.rate > 0;
    doubt_if(has_workers && pool->facts.workers == 0 && !has_periods, fitted,
             KK_FIT_DOUBT_ROUGH_STARTS, id, 0);
    doubt_if(pool->facts.workers != 0 && fitted->summary.scale > 1.01, fitted,
             KK_FIT_DOUBT_SAMPLED_WAITS, id, 0);
}

static void doubt_endpoint(kk_fitted *fitted, uint32_t id) {
    const kk_fitted_operation *operation = kk_fitted_at(fitted, id);
    const double failed = operation->facts.failed_share;
    const kk_fit_operation *failure =
        &kk_fitted_at(fitted, operation->failure != 0 ? operation->failure : id)->facts;
    const bool failures_weigh = failed * failure->mean > 5 * NOTABLE_SHARE * operation->facts.mean;
    doubt_if(operation->facts.share > 0 && (failed >= NOTABLE_SHARE || failures_weigh), fitted,
             KK_FIT_DOUBT_FAILURES, id, failed);
    if (fitted->self_check != NULL) {
        const double error = kk_error_of_self_check(&fitted->self_check[id]);
        doubt_if(error != 0, fitted, KK_FIT_DOUBT_NOT_REPRODUCED, id, error);
    }
}

static void doubt_background(kk_fitted *fitted) {
    double background = 0;
    double observed = 0;
    for (uint32_t id = 1; id <= fitted->operations.count; id++) {
        const kk_fitted_operation *operation = kk_fitted_at(fitted, id);
        background += operation->weights[KK_BACKGROUND] * operation->facts.mean;
        observed += operation->weights[KK_OBSERVED] * operation->facts.mean;
    }
    if (background > 5 * NOTABLE_SHARE * observed) {
        kk_add_doubt(fitted, KK_FIT_DOUBT_BACKGROUND, 0, background / (background + observed));
    }
}

static void find_doubts(kk_fitted *fitted) {
    kk_fit_summary *summary = &fitted->summary;
    bool has_queue = false;
    for (uint32_t id = 1; id <= fitted->pools.count; id++) {
        doubt_pool(fitted, id);
        has_queue |= (fitted->pools.items[id - 1].facts.flags & KK_FIT_POOL_QUEUED) != 0;
    }
    if (fitted->self_check != NULL && kk_passes_self_check(fitted)) {
        summary->flags |= KK_FIT_SUMMARY_REPRODUCED;
    }
    for (uint32_t id = 1; id <= fitted->operations.count; id++) {
        if (kk_is_endpoint(kk_fitted_at(fitted, id))) {
            doubt_endpoint(fitted, id);
        }
    }
    doubt_background(fitted);
    const double successes = (double)(summary->requests - summary->failed);
    const double lost =
        (double)(summary->stray_spans + summary->untimed_spans) / fmax((double)summary->spans, 1);
    doubt_if(lost > NOTABLE_SHARE, fitted, KK_FIT_DOUBT_LOST_SPANS, 0, lost);
    doubt_if(successes < ENOUGH_REQUESTS, fitted, KK_FIT_DOUBT_FEW_REQUESTS, 0, successes);
    doubt_if(summary->out_of_order != 0, fitted, KK_FIT_DOUBT_OUT_OF_ORDER, 0,
             (double)summary->out_of_order);
    doubt_if((summary->flags & KK_FIT_SUMMARY_LOG_DIFFERS) != 0, fitted, KK_FIT_DOUBT_LOG_DIFFERS,
             0, 0);
    doubt_if(summary->rate == 0, fitted, KK_FIT_DOUBT_NO_RATE, 0, 0);
    const bool sizes_differ =
        !has_queue && !kk_sizes_agree(summary->replayed_workers, summary->modelled_workers);
    doubt_if(fitted->arrivals->has_lost_bursts || sizes_differ, fitted, KK_FIT_DOUBT_ARRIVALS, 0,
             0);
}

/* ---- The model's steps, as fit_model.h shows them ---- */

/* A recorded step's samples are its runs' times. */
static bool show_time(kk_fitted *fitted, const kk_model_step *step, uint32_t number,
                      kk_fit_step *shown, double *variance) {
    const kk_recording *recording = &kk_operation_of(fitted->service, step->owner)->recording;
    const kk_duration *duration = &step->given.duration;
    size_t count = duration->sample_count;
    double scale = 1 / KK_FITTED_SECOND;
    double *samples = NULL;
    if (step->recorded.variance > 0) {
        samples = kk_recorded_totals(recording, number, false, fitted->arena);
        count = recording->runs;
        scale *= duration->mean / step->recorded.mean;
    } else {
        samples = kapasite_arena_copy(fitted->arena, duration->samples, count, sizeof *samples);
    }
    shown->mean = step->profile.mean / KK_FITTED_SECOND;
    shown->time.mean = shown->mean;
    *variance = step->profile.variance / (KK_FITTED_SECOND * KK_FITTED_SECOND);
    if (samples != NULL && kk_sort(fitted->arena, samples, count, sizeof *samples)) {
        const size_t kept = (size_t)kapasite_min(count, KK_MOST_FITTED_SAMPLES);
        for (size_t i = 0; i < kept; i++) {
            double sum = 0;
            const size_t first = (size_t)((uint64_t)i * count / kept);
            const size_t end = (size_t)((uint64_t)(i + 1) * count / kept);
            for (size_t at = first; at < end; at++) {
                sum += samples[at];
            }
            samples[i] = scale * sum / (double)(end - first);
        }
        shown->time =
            (kk_duration){.shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = kept};
    }
    return kapasite_arena_ok(fitted->arena);
}

static uint32_t kind_of_step(const kk_fitted *fitted, const kk_model_step *step) {
    const kk_model_operation *owner = kk_operation_of(fitted->service, step->owner);
    if (step->given.operation != 0) {
        if (step->given.flags == 0) {
            return KK_FIT_STEP_CALL;
        }
        return step->given.flags == KK_STEP_PARALLEL ? KK_FIT_STEP_PARALLEL
                                                     : KK_FIT_STEP_ALTERNATIVE;
    }
    if (step->given.kind == KK_STEP_WORK) {
        return KK_FIT_STEP_OWN_TIME;
    }
    if (step->next == 0 && fitted->summary.overhead > 0 &&
        kk_fitted_at(fitted, step->owner)->facts.share > 0) {
        return KK_FIT_STEP_OVERHEAD;
    }
    return owner->has_work ? KK_FIT_STEP_TRANSIT : KK_FIT_STEP_WHOLE_TIME;
}

/* The variance that a call adds, if its callee takes the measured times. `chosen` sums the means of
 * its group of alternatives, whose square is then taken off. */
static double variance_of_call(const kk_fitted *fitted, const kk_fit_step *call, double *chosen) {
    const kk_fit_operation *callee = &kk_fitted_at(fitted, call->operation)->facts;
    const double extra = call->times - floor(call->times);
    const double mean = call->times * callee->mean;
    const double variance = call->times * callee->deviation * callee->deviation +
                            extra * (1 - extra) * callee->mean * callee->mean;
    const double before = call->kind == KK_FIT_STEP_ALTERNATIVE ? *chosen : 0;
    *chosen = before + call->chance * mean;
    return call->chance * (variance + mean * mean) + before * before - *chosen * *chosen;
}

static bool show_steps(kk_fitted *fitted, uint32_t id) {
    kk_fitted_operation *operation = kk_fitted_at(fitted, id);
    double total_variance = 0;
    double chosen = 0;
    bool has_parallel = false;
    uint32_t number = 1;
    for (const kk_model_step *step = kk_first_step(fitted->service, id); step != NULL;
         step = kk_next_step(fitted->service, step), number++) {
        kk_fit_step shown = {.kind = kind_of_step(fitted, step),
                             .operation = step->given.operation};
        double variance = 0;
        if (shown.operation != 0 && kk_fitted_at(fitted, shown.operation)->detached > 0) {
            continue;
        }
        if (shown.operation != 0) {
            shown.times = step->call.times;
            shown.chance = step->given.cache != 0 ? operation->miss_share : step->call.chance;
            variance = variance_of_call(fitted, &shown, &chosen);
        } else if (step->given.cache != 0) {
            continue;
        } else if (!show_time(fitted, step, number, &shown, &variance)) {
            return false;
        }
        total_variance +=
            shown.operation == operation->failure && shown.operation != 0 ? 0 : variance;
        has_parallel |= shown.kind == KK_FIT_STEP_PARALLEL;
        if (!KAPASITE_APPEND(fitted->arena, operation->steps, shown)) {
            return false;
        }
    }
    operation->facts.steps = (uint32_t)operation->steps.count;
    operation->facts.modelled_deviation = has_parallel ? 0 : sqrt(fmax(total_variance, 0));
    return true;
}

/* fit_model.h counts all work that nobody waits for as background, whatever starts it. */
static void share_out_background(kk_fitted *fitted, double observed) {
    kk_fitted_operation *operations = fitted->operations.items;
    double weight = 0;
    for (size_t i = 0; i < fitted->operations.count; i++) {
        weight += operations[i].weights[KK_BACKGROUND] + operations[i].detached;
    }
    for (size_t i = 0; weight > 0 && i < fitted->operations.count; i++) {
        operations[i].facts.background_share =
            (operations[i].weights[KK_BACKGROUND] + operations[i].detached) / weight;
    }
    fitted->summary.background_rate = fitted->summary.rate * weight / observed;
}

bool kk_complete_findings(kk_fitted *fitted) {
    kk_fit_summary *summary = &fitted->summary;
    summary->pools = (uint32_t)fitted->pools.count;
    summary->operations = (uint32_t)fitted->operations.count;
    if (fitted->service == NULL) {
        return true;
    }
    double weight = 0;
    for (uint32_t id = 1; id <= fitted->operations.count; id++) {
        weight += kk_fitted_at(fitted, id)->weights[KK_OBSERVED];
        if (!show_steps(fitted, id)) {
            return false;
        }
    }
    for (size_t i = 0; i < fitted->pools.count; i++) {
        kk_fitted_pool *pool = &fitted->pools.items[i];
        pool->facts.busy_workers = summary->rate * pool->held / weight;
    }
    share_out_background(fitted, weight);
    find_doubts(fitted);
    return kapasite_arena_ok(fitted->arena);
}
