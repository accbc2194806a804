#include "pool/inquiry.h"

#include "base/memory.h"
#include "pool/describe.h"
#include "pool/timeline.h"

#include <stdlib.h>

enum {
    USUAL_ROWS = 200,
    FEW_REQUESTS = 1000,
    MOST_ROWS_IN_ALL = 1000000
};

bool require_workers(const pool_model *model, problem *why) {
    return model->workers.given || MISUSE(why, "say how large the pool is, as in --workers 8");
}

static double row_seconds(const inquiry *asked) {
    return real_or(asked->settings->output.interval, asked->chosen.seconds / USUAL_ROWS);
}

static bool check_rows(const inquiry *asked, problem *why) {
    double rows = asked->chosen.seconds / row_seconds(asked);
    return (rows <= MOST_SERIES_ROWS && rows * (double)asked->count <= MOST_ROWS_IN_ALL) ||
           MISUSE(why, "the series is past the limit of 100,000 rows, or 1,000,000 in all "
                       "scenarios; lengthen --interval");
}

static bool prepare(inquiry *asked, const question *posed, problem *why) {
    const pool_settings *settings = asked->settings;
    for (size_t i = 0; i < asked->count; i++) {
        if (!check_model(&posed->models[i], why) ||
            !inputs_load(&asked->files, &posed->models[i], &settings->files, &settings->output,
                         why)) {
            return false;
        }
    }
    if (!choose_length(&settings->length, posed->models, asked->count, &asked->files, posed->cost,
                       &asked->chosen, why)) {
        return false;
    }
    convert_samples(&asked->files, &asked->chosen);
    for (size_t i = 0; i < asked->count; i++) {
        if (!make_plan(&asked->plans[i], &posed->models[i], &asked->files, &asked->chosen, why)) {
            return false;
        }
    }
    return check_rows(asked, why);
}

static bool answer(inquiry *asked, const question *posed, problem *why) {
    describe_model(&asked->found, &asked->settings->model);
    describe_inputs(&asked->found, &asked->files);
    describe_timing(&asked->found, &asked->chosen);
    asked->hands = crew_of(asked->settings->length.jobs.value);
    asked->study = (kk_study_options){.struct_size = sizeof asked->study,
                                      .runs = asked->chosen.runs,
                                      .spread = crew_spread,
                                      .spread_context = &asked->hands};
    bool answered = posed->answer(asked, posed->context, why);
    progress_end(&asked->hands.meter);
    return answered;
}

bool inquire(const pool_settings *settings, const question *posed, problem *why) {
    inquiry asked = {.settings = settings,
                     .plans = allocate(posed->model_count, sizeof(plan)),
                     .count = posed->model_count,
                     .found = report_new(posed->title, &pool_series)};
    bool done = check_destinations(&settings->output, why) && prepare(&asked, posed, why) &&
                answer(&asked, posed, why) && deliver(&settings->output, &asked.found, why);
    for (size_t i = 0; i < asked.count; i++) {
        free_plan(&asked.plans[i]);
    }
    free(asked.plans);
    inputs_free(&asked.files);
    report_free(&asked.found);
    return done;
}

static void warn_of_doubts(inquiry *asked, const char *name, const kk_pool_estimates *estimates) {
    const char *subject = asked->count > 1 ? name : "the pool";
    if (estimates->flags & KK_STATS_CUT_SHORT) {
        report_warn(&asked->found, "%s had a run that ended early, when its backlog filled 256 MiB",
                    subject);
    } else if (estimates->requests < FEW_REQUESTS) {
        report_warn(&asked->found, "%s saw only %s after the warm-up; lengthen --duration", subject,
                    show_counted((double)estimates->requests, "request").text);
    }
}

bool measure_pool(inquiry *asked, const plan *pool, const char *name, json_t *record,
                  problem *why) {
    kk_pool_estimates estimates;
    if (!study_succeeded(
            kk_pool_replicate(&pool->config, &asked->study, &estimates, sizeof estimates), why)) {
        return false;
    }
    if (pool->model->workers.given) {
        record_set_count(record, "workers", pool->config.workers);
    }
    record_outcome(record, &estimates, pool, &asked->chosen);
    record_inputs(record, &asked->files, pool->model);
    warn_of_doubts(asked, name, &estimates);
    return !wants_series(&asked->settings->output) ||
           study_succeeded(add_timeline(&asked->found.over_time, name, pool, &asked->chosen,
                                        row_seconds(asked)),
                           why);
}

bool measure_only_pool(inquiry *asked, problem *why) {
    report *found = &asked->found;
    if (!measure_pool(asked, asked->plans, "pool", found->document, why)) {
        return false;
    }
    json_array_append(found->rows, found->document);
    report_estimates(found, found->document, outcome_figures);
    return true;
}
