/* kapasite pool compare */
#include "base/memory.h"
#include "pool/family.h"
#include "pool/inquiry.h"
#include "study/ranking.h"
#include "study/vary.h"

#include <math.h>
#include <stdlib.h>

typedef struct compare_settings {
    pool_settings pool;
    variations varied;
} compare_settings;

static const figure figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"latency_ms.p50", "p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
    {"queue_wait_ms.mean", "Mean wait", AS_MILLISECONDS, 0},
    {"worker_utilization", "Held", AS_SHARE, 0},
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

static bool answer(inquiry *asked, const void *context, problem *why) {
    const variations *varied = context;
    report *found = &asked->found;
    for (size_t i = 0; i < asked->count; i++) {
        json_t *record = scenario_record(varied, i);
        json_array_append_new(found->rows, record);
        if (!measure_pool(asked, &asked->plans[i], record_name(record), record, why)) {
            return false;
        }
    }
    json_object_set(found->document, "scenarios", found->rows);
    report_row_each(found, "", found->rows, figures);
    conclude_on_scenarios(found, found->rows, "pool", asked->plans->model->clients.given);
    return true;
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
    effort cost = {.requests_per_run = fmax(600000 / (double)count, 50000),
                   .simulations_per_run = 1};
    question posed = {"Pools side by side", cost, models, count, answer, &settings->varied};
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
    .details = "Every scenario runs for the same time, on the same random draws." DURATION_HELP,
    .examples = "  kapasite pool compare --vary workers=4,8,16,32 --rate 300/s --call exp:20ms\n"
                "  kapasite pool compare --vary lifo=off,on --vary queue=none,8 --workers 2 \\\n"
                "      --rate 200/s --work exp:20ms --timeout 1s --html overload.html\n",
    .groups = groups,
    .settings_size = sizeof(compare_settings),
    .run = run_comparison,
};
