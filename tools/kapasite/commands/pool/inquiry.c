#include "commands/pool/inquiry.h"

#include "commands/pool/describe.h"
#include "commands/pool/timeline.h"

#include <math.h>

enum {
    USUAL_ROWS = 200,
    FEW_REQUESTS = 1000,
    MOST_ROWS_IN_ALL = 1000000
};

/* A search has had the budget, and its figures only illustrate the answer. */
#define SHARE_FOR_ILLUSTRATION 0.3
#define LEAST_EFFORT 0.001

bool require_workers(const pool_model *model, problem *why) {
    return model->workers.given || MISUSE(why, "say how large the pool is, as in --workers 8");
}

/* The seconds that one track of the series has room for. */
static double longest_series(const inquiry *asked) {
    double rows = fmin(MOST_SERIES_ROWS, MOST_ROWS_IN_ALL / (double)asked->model_count);
    return rows * real_or(asked->settings->output.interval, (double)INFINITY);
}

bool take_up(inquiry *asked, const pool_model *model, problem *why) {
    free_plan(&asked->pool);
    return make_plan(&asked->pool, model, &asked->files, &asked->settings->length, why);
}

/* Every model is checked before any is run. */
static bool prepare(inquiry *asked, const question *posed, problem *why) {
    const pool_settings *settings = asked->settings;
    for (size_t i = 0; i < posed->model_count; i++) {
        const pool_model *model = &posed->models[i];
        if (!check_model(model, why) ||
            !inputs_load(&asked->files, model, &settings->files, &settings->output, why) ||
            !take_up(asked, model, why)) {
            return false;
        }
    }
    if (settings->length.duration.value > longest_series(asked)) {
        return MISUSE(why, "the series is past the limit of 100,000 rows, or 1,000,000 in all "
                           "scenarios; lengthen --interval");
    }
    return posed->model_count == 1 || take_up(asked, posed->models, why);
}

static bool answer(inquiry *asked, const question *posed, problem *why) {
    describe_model(&asked->found, &asked->settings->model);
    describe_inputs(&asked->found, &asked->files);
    asked->hands = crew_of(asked->settings->length.jobs.value);
    asked->study = study_options(&asked->settings->length, &asked->hands);
    bool answered = posed->answer(asked, posed->context, why);
    progress_end(&asked->hands.meter);
    return answered;
}

bool inquire(const pool_settings *settings, const question *posed, problem *why) {
    inquiry asked = {.settings = settings,
                     .model_count = posed->model_count,
                     .found = report_new(posed->title, &pool_series)};
    bool done = check_destinations(&settings->output, why) && prepare(&asked, posed, why) &&
                answer(&asked, posed, why) && deliver(&settings->output, &asked.found, why);
    free_plan(&asked.pool);
    inputs_free(&asked.files);
    report_free(&asked.found);
    return done;
}

bool measure_pool(inquiry *asked, measurement *got, problem *why) {
    return study_succeeded(kk_pool_measure(&asked->pool.config, &asked->study, &got->estimates,
                                           sizeof got->estimates, &got->findings,
                                           sizeof got->findings),
                           why);
}

void record_pool(inquiry *asked, const measurement *got, const char *name, json_t *record) {
    plan *pool = &asked->pool;
    adopt_length(&pool->chosen, got->findings.turns, got->findings.warmup_turns);
    pool->chosen.runs = got->findings.runs;
    if (pool->model->workers.given) {
        record_set_count(record, "workers", pool->config.workers);
    }
    record_outcome(record, got, pool);
    record_inputs(record, &asked->files, pool->model);
    if (got->estimates.flags & KK_STATS_CUT_SHORT) {
        report_warn(&asked->found, "%s had a run that ended early, when its backlog filled 256 MiB",
                    name);
    } else if (got->estimates.requests < FEW_REQUESTS) {
        report_warn(&asked->found, "%s saw only %s after the warm-up; lengthen --duration", name,
                    show_counted((double)got->estimates.requests, "request").text);
    }
    warn_of_findings(&asked->found, name, &got->findings, &pool->chosen);
}

/* A track may outlast its own runs to fill the frame, but costs no more than ten of them. */
bool chart_pool(inquiry *asked, const json_t *record, const char *name, double frame,
                problem *why) {
    const output_settings *output = &asked->settings->output;
    if (!wants_series(output)) {
        return true;
    }
    const timing *chosen = &asked->pool.chosen;
    double seconds =
        fmin(fmin(frame, 10 * record_number(record, "duration_s")), longest_series(asked));
    kk_pool_config config = asked->pool.config;
    config.turns = (uint64_t)fmin(fmax((double)whole_turns(chosen, seconds), 1), KK_MAX_TURNS);
    config.warmup_turns = (uint64_t)fmin(
        (double)whole_turns(chosen, record_number(record, "warmup_s")), (double)config.turns - 1);
    return study_succeeded(add_timeline(&asked->found.over_time, name, &config, chosen,
                                        real_or(output->interval, frame / USUAL_ROWS)),
                           why);
}

bool present_pool(inquiry *asked, const measurement *got, problem *why) {
    report *found = &asked->found;
    record_pool(asked, got, "the pool", found->document);
    describe_timing(found, &asked->pool.chosen);
    json_array_append(found->rows, found->document);
    report_estimates(found, found->document, outcome_figures);
    report_recovery(found, found->document);
    return chart_pool(asked, found->document, "pool", asked->pool.chosen.seconds, why);
}

/* With a schedule, figures depend on the run's length, so they are taken over the search's. */
bool present_answer(inquiry *asked, search_runs runs, problem *why) {
    kk_pool_config *config = &asked->pool.config;
    double effort = real_or(asked->settings->length.effort, 1);
    asked->study.effort = fmax(effort * SHARE_FOR_ILLUSTRATION, LEAST_EFFORT);
    if (config->change_count != 0 && runs.count != 0) {
        asked->study.flags &= ~(uint32_t)(KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP);
        asked->study.runs = runs.count;
        config->turns = runs.turns;
        config->warmup_turns = runs.warmup_turns;
    }
    measurement got;
    if (!measure_pool(asked, &got, why)) {
        return false;
    }
    got.findings.doubts &= ~(uint32_t)KK_DOUBT_IMPRECISE;
    return present_pool(asked, &got, why);
}
