/* kapasite pool compare */
#include "base/memory.h"
#include "commands/pool/family.h"
#include "commands/pool/inquiry.h"
#include "commands/study/ranking.h"
#include "commands/study/vary.h"

#include <math.h>
#include <stdlib.h>

typedef struct compare_settings {
    pool_settings pool;
    variations varied;
} compare_settings;

typedef struct comparison {
    const variations *varied;
    const pool_model *models; /* one for each scenario */
} comparison;

static const figure figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"latency_ms.p50", "p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
    {"queue_wait_ms.mean", "Mean wait", AS_MILLISECONDS, 0},
    {"worker_utilization", "Held", AS_SHARE, 0},
    {"recovery_s", "Recovery", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {"steady", "Steady", AS_NUMBER, 0},
    {0},
};

static bool apply_scenario(const variations *varied, size_t scenario, pool_model *model,
                           problem *why) {
    static const option_group variable[] = {{"", model_options, 0}, {0}};
    for (size_t i = 0; i < varied->count; i++) {
        size_t offset = 0;
        const option_spec *option = find_option(variable, varied->options[i].name, &offset);
        if (!option) {
            return MISUSE(
                why, "--vary: '%.*s' is not an option of the pool, such as workers, rate or lifo",
                EXCERPT(varied->options[i].name));
        }
        span value = scenario_value(varied, scenario, i);
        bool adds_no_change =
            option->offset == offsetof(pool_model, planned) && span_is(value, "none");
        if (!adds_no_change && !option->read(value, (char *)model + option->offset, why)) {
            return FAIL_AT(why, "--vary %s", option->name);
        }
    }
    return true;
}

/* The longest story where there is a schedule; else the span that every scenario has run. */
static double frame_for_charts(const json_t *scenarios) {
    double story = 0;
    double shortest = (double)INFINITY;
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        const json_t *record = json_array_get(scenarios, i);
        double seconds = record_number(record, "duration_s");
        story = has_schedule(record) ? fmax(story, seconds) : story;
        shortest = fmin(shortest, seconds);
    }
    return story > 0 ? story : shortest;
}

static bool chart_scenarios(inquiry *asked, const pool_model *models, problem *why) {
    const json_t *scenarios = asked->found.rows;
    double frame = frame_for_charts(scenarios);
    bool good = true;
    for (size_t i = 0; good && i < asked->model_count; i++) {
        const json_t *record = json_array_get(scenarios, i);
        good = take_up(asked, &models[i], why) &&
               chart_pool(asked, record, record_name(record), frame, why);
    }
    return good;
}

static bool answer(inquiry *asked, const void *context, problem *why) {
    const comparison *compared = context;
    report *found = &asked->found;
    for (size_t i = 0; i < asked->model_count; i++) {
        measurement got;
        if (!take_up(asked, &compared->models[i], why) || !measure_pool(asked, &got, why)) {
            return false;
        }
        json_t *record = scenario_record(compared->varied, i);
        json_array_append_new(found->rows, record);
        record_pool(asked, &got, record_name(record), record);
    }
    describe_timing_of_each(found, found->rows, &asked->pool.chosen);
    json_object_set(found->document, "scenarios", found->rows);
    report_row_each(found, "", found->rows, figures);
    conclude_on_scenarios(found, found->rows, "pool", compared->models->clients.given);
    return chart_scenarios(asked, compared->models, why);
}

static bool run_comparison(const void *parsed, const char *operand, problem *why) {
    (void)operand;
    const compare_settings *settings = parsed;
    if (settings->varied.count == 0) {
        return MISUSE(why, "say what to compare, as in --vary workers=4,8,16");
    }
    size_t count = scenario_count(&settings->varied);
    pool_model *models = allocate(count, sizeof *models);
    bool good = true;
    for (size_t i = 0; good && i < count; i++) {
        models[i] = settings->pool.model;
        good = apply_scenario(&settings->varied, i, &models[i], why) &&
               require_workers(&models[i], why);
    }
    comparison compared = {&settings->varied, models};
    question posed = {"Pools side by side", models, count, answer, &compared};
    good = good && inquire(&settings->pool, &posed, why);
    free(models);
    return good;
}

static const option_spec vary_options[] = {
    {"vary", "NAME=A,B,...", read_variation, offsetof(compare_settings, varied),
     "the values to try for any option of the pool; a switch takes off,on, and a limit also takes "
     "none. Repeat it for every combination."},
    {0},
};

static const option_group groups[] = {{"The scenarios", vary_options, 0}, POOL_OPTION_GROUPS};

const command pool_compare_command = {
    .family = "pool",
    .name = "compare",
    .summary = "Run several variants of a pool side by side",
    .details = "Each scenario is what `pool run` gives for its options, and all share their random "
               "draws." DURATION_HELP,
    .examples = "  kapasite pool compare --vary workers=4,8,16,32 --rate 300/s --call exp:20ms\n"
                "  kapasite pool compare --vary lifo=off,on --vary queue=none,8 --workers 2 \\\n"
                "      --rate 200/s --work exp:20ms --timeout 1s --html overload.html\n",
    .groups = groups,
    .settings_size = sizeof(compare_settings),
    .run = run_comparison,
};
