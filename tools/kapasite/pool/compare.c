/* kapasite pool compare */
#include "base/memory.h"
#include "commands.h"
#include "pool/inquiry.h"
#include "pool/vary.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_NAMED = 3
};

#define NEAR_ENOUGH 0.05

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

static json_t *scenario_record(const variations *varied, size_t scenario) {
    json_t *values = json_object();
    char *name = NULL;
    for (size_t i = 0; i < varied->count; i++) {
        const char *option = varied->options[i].option->name;
        json_t *value = safe_string(scenario_value(varied, scenario, i));
        append(&name, "%s%s=%s", i ? " " : "", option, json_string_value(value));
        json_object_set_new(values, option, value);
    }
    json_t *record = json_pack("{ssso}", "name", name, "varied", values);
    free(name);
    return record;
}

static void name_the_overloaded(report *found, const json_t *scenarios) {
    char *names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        if (!is_steady(json_array_get(scenarios, i))) {
            append(&names, "%s%s", count++ ? ", or " : "",
                   record_name(json_array_get(scenarios, i)));
        }
    }
    if (count > MOST_NAMED) {
        report_say(found, "The pool is overloaded in %zu of the %zu scenarios. ", count,
                   json_array_size(scenarios));
    } else if (count) {
        report_say(found, "The pool is overloaded with %s. ", names);
    }
    free(names);
}

static double p99_if_keeping_up(const json_t *record) {
    return keeps_up(record) ? record_number(record, "latency_ms.p99") : (double)INFINITY;
}

static double goodput_negated(const json_t *record) {
    return -fmax(record_number(record, "goodput_per_s"), 0);
}

static double goodput_negated_if_steady(const json_t *record) {
    return is_steady(record) ? goodput_negated(record) : (double)INFINITY;
}

/* The first scenario whose cost is within `slack`, as a share, of the least. */
static const json_t *first_near_best(const json_t *scenarios, double (*cost)(const json_t *),
                                     double slack) {
    double least = (double)INFINITY;
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        least = fmin(least, cost(json_array_get(scenarios, i)));
    }
    size_t first = 0;
    while (cost(json_array_get(scenarios, first)) > least + fabs(least) * slack) {
        first++;
    }
    return json_array_get(scenarios, first);
}

/* Clients set their own pace, so their pools differ in how much they serve. */
static void conclude(report *found, const json_t *scenarios, bool is_closed) {
    name_the_overloaded(found, scenarios);
    bool by_latency = !is_closed && keeps_up(first_near_best(scenarios, p99_if_keeping_up, 0));
    bool any_is_steady = is_steady(first_near_best(scenarios, goodput_negated_if_steady, 0));
    double (*cost)(const json_t *) = by_latency      ? p99_if_keeping_up
                                     : any_is_steady ? goodput_negated_if_steady
                                                     : goodput_negated;
    const json_t *best = first_near_best(scenarios, cost, 0);
    const json_t *first = first_near_best(scenarios, cost, NEAR_ENOUGH);
    if (by_latency) {
        report_say(found, "Where it keeps up, the lowest p99 latency is %s",
                   record_show(best, "latency_ms.p99", AS_MILLISECONDS).text);
    } else {
        report_say(found, "%s highest goodput is %s",
                   is_closed       ? "The"
                   : any_is_steady ? "No scenario keeps up. Where the backlog is steady, the"
                                   : "No scenario keeps up. The",
                   record_show(best, "goodput_per_s", AS_RATE).text);
    }
    report_say(found,
               first == best ? ", with %s." : "; the first scenario within 5%% of that is %s.",
               record_name(first));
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
    conclude(found, found->rows, asked->plans->model->clients.given);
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
