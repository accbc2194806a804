/* kapasite service compare */
#include "base/memory.h"
#include "commands/service/family.h"
#include "commands/service/outcome.h"
#include "commands/service/presentation.h"
#include "commands/study/findings.h"
#include "commands/study/ranking.h"
#include "commands/study/vary.h"

#include <math.h>

enum {
    MOST_COLUMNS = 5
};

#define NOTABLE_RATIO 2

typedef struct compare_settings {
    service_settings service;
    variations varied;
} compare_settings;

static const figure figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
    {"recovery_s", "Recovery", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {"steady", "Steady", AS_NUMBER, 0},
    {"bottleneck", "Bottleneck", AS_NUMBER, FIGURE_UNLESS_ZERO},
    {0},
};

/* A table of one figure, with a row for each scenario and a column for each leading part. */
typedef struct part_table {
    const char *corner, *path;
    quantity shown_as;
    enum kk_part kind;
    double (*rank)(const json_t *part);
} part_table;

static double share_held(const json_t *pool) {
    return record_number(pool, "worker_utilization");
}

static double reads_of(const json_t *cache) {
    return record_number(cache, "gets_per_s");
}

static const part_table part_tables[] = {
    {"p99 by endpoint", "latency_ms.p99", AS_MILLISECONDS, KK_PART_OPERATION, requests_if_endpoint},
    {"Workers held", "worker_utilization", AS_SHARE, KK_PART_POOL, share_held},
    {"Cache hits", "hit_share", AS_SHARE, KK_PART_CACHE, reads_of},
};

static void add_part_table(report *found, const json_t *scenarios, const part_table *wanted) {
    static const char *const keys[MOST_COLUMNS] = {"0", "1", "2", "3", "4"};
    figure columns[MOST_COLUMNS + 1] = {{0}};
    json_t *parts =
        highest_records(json_array_get(scenarios, 0), wanted->kind, wanted->rank, MOST_COLUMNS);
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        const json_t *scenario = json_array_get(scenarios, i);
        json_t *row = json_pack("{ss}", "name", record_name(scenario));
        for (size_t at = 0; at < json_array_size(parts); at++) {
            const char *name = record_name(json_array_get(parts, at));
            columns[at] = (figure){keys[at], name, wanted->shown_as, 0};
            record_set_real(row, keys[at],
                            record_number(part_record(scenario, wanted->kind, name), wanted->path));
        }
        json_array_append_new(rows, row);
    }
    if (json_array_size(parts) > (wanted->kind == KK_PART_OPERATION)) {
        report_row_each(found, wanted->corner, rows, columns);
    }
    json_decref(rows);
    json_decref(parts);
}

static double endpoint_p99(const json_t *scenario, const char *name) {
    return record_number(part_record(scenario, KK_PART_OPERATION, name), "latency_ms.p99");
}

static void say_range_of(report *found, const json_t *scenarios, const char *endpoint) {
    const json_t *best = NULL;
    const json_t *worst = NULL;
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        const json_t *scenario = json_array_get(scenarios, i);
        double p99 = endpoint_p99(scenario, endpoint);
        if (keeps_up(scenario) && !isnan(p99)) {
            best = !best || p99 < endpoint_p99(best, endpoint) ? scenario : best;
            worst = !worst || p99 > endpoint_p99(worst, endpoint) ? scenario : worst;
        }
    }
    if (endpoint_p99(worst, endpoint) > NOTABLE_RATIO * endpoint_p99(best, endpoint)) {
        report_say(found, " The p99 of %s falls from %s with %s to %s with %s.", endpoint,
                   show(AS_MILLISECONDS, endpoint_p99(worst, endpoint)).text, record_name(worst),
                   show(AS_MILLISECONDS, endpoint_p99(best, endpoint)).text, record_name(best));
    }
}

/* The p99 of all traffic is that of its slowest endpoint, and hides what happens to a fast one. */
static void say_endpoints_that_differ(report *found, const json_t *scenarios) {
    json_t *endpoints = highest_records(json_array_get(scenarios, 0), KK_PART_OPERATION,
                                        requests_if_endpoint, MOST_COLUMNS);
    for (size_t i = 0; json_array_size(endpoints) > 1 && i < json_array_size(endpoints); i++) {
        say_range_of(found, scenarios, record_name(json_array_get(endpoints, i)));
    }
    json_decref(endpoints);
}

static bool plan_scenario(service_inquiry *asked, const variations *varied, size_t scenario,
                          service_plan *plan, problem *why) {
    setting more[COUNT_OF(varied->options)];
    for (size_t i = 0; i < varied->count; i++) {
        more[i] = (setting){"--vary", varied->options[i].name, scenario_value(varied, scenario, i)};
    }
    return prepare_scenario(asked, more, varied->count, plan, why);
}

/* So that a wrong value in the last scenario is refused before the first is run. */
static bool check_scenarios(service_inquiry *asked, const variations *varied, problem *why) {
    bool good = true;
    for (size_t i = 0; good && i < scenario_count(varied); i++) {
        service_plan plan = {0};
        good = plan_scenario(asked, varied, i, &plan, why);
        kk_service_destroy(plan.service);
    }
    return good;
}

static bool is_all_closed(const kk_service *model) {
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_TRAFFIC); id++) {
        if (traffic_of(model, id).kind != KK_TRAFFIC_CLOSED) {
            return false;
        }
    }
    return true;
}

/* The inquiry's own plan is the latest scenario's. */
static bool run_scenario(service_inquiry *asked, const variations *varied, size_t scenario,
                         problem *why) {
    service_plan *plan = &asked->plan;
    json_t *record = scenario_record(varied, scenario);
    json_array_append_new(asked->found.rows, record);
    kk_service_report_destroy(asked->result);
    asked->result = NULL;
    kk_service_destroy(plan->service);
    *plan = (service_plan){0};
    return plan_scenario(asked, varied, scenario, plan, why) &&
           study_succeeded(
               kk_service_replicate(plan->service, &plan->config, &asked->study, &asked->result),
               why) &&
           take_result(asked, plan, record_name(record), record, why);
}

static bool answer(service_inquiry *asked, problem *why) {
    const variations *varied = &((const compare_settings *)asked->settings)->varied;
    report *found = &asked->found;
    bool good = check_scenarios(asked, varied, why);
    for (size_t i = 0; good && i < scenario_count(varied); i++) {
        good = run_scenario(asked, varied, i, why);
    }
    if (!good) {
        return false;
    }
    json_object_set(found->document, "scenarios", found->rows);
    describe_changes(found, asked->plan.service);
    describe_timing_of_each(found, found->rows, &asked->plan.chosen);
    report_row_each(found, "", found->rows, figures);
    for (size_t i = 0; i < COUNT_OF(part_tables); i++) {
        add_part_table(found, found->rows, &part_tables[i]);
    }
    if (wants_series(&asked->settings->output)) {
        choose_charts(&asked->rows, &found->over_time, asked->plan.service);
    }
    conclude_on_scenarios(found, found->rows, "service", is_all_closed(asked->plan.service));
    say_endpoints_that_differ(found, found->rows);
    return true;
}

static bool run_comparison(const void *parsed, const char *path, problem *why) {
    const compare_settings *settings = parsed;
    return (settings->varied.count ||
            MISUSE(why, "say what to compare, as in --vary web.workers=4,8,16")) &&
           inquire_of_model(&settings->service, path, "Services side by side", answer, why);
}

static const option_spec vary_options[] = {
    {"vary", "NAME.FIELD=A,B,...", read_variation, offsetof(compare_settings, varied),
     "the values to try for anything that --set takes; a switch takes off,on, and a limit also "
     "takes none. Repeat it for every combination."},
    {0},
};

static const option_group groups[] = {{"The scenarios", vary_options, 0}, SERVICE_OPTION_GROUPS};

const command service_compare_command = {
    .family = "service",
    .name = "compare",
    .operand = "MODEL",
    .summary = "Run several variants of a service side by side",
    .details = "Every scenario gets the answer that run would give it, on the same random "
               "draws." MODEL_HELP,
    .examples = "  kapasite service compare examples/services/shop.yaml --vary db.workers=2,4\n",
    .groups = groups,
    .settings_size = sizeof(compare_settings),
    .run = run_comparison,
};
