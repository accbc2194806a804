/* kapasite service capacity */
#include "commands/service/family.h"
#include "commands/service/goal.h"
#include "commands/service/outcome.h"
#include "commands/service/presentation.h"
#include "commands/service/spending.h"
#include "commands/service/what_if.h"
#include "commands/service/words.h"

#include <math.h>
#include <stdlib.h>

typedef struct capacity_settings {
    service_settings service;
    goal_settings goal;
} capacity_settings;

static void record_capacity(service_inquiry *asked, const goal_settings *goal) {
    kk_service_findings whole = findings_of(asked->result);
    bool is_met = whole.flags & KK_REPORT_MEETS_GOAL;
    json_t *record = asked->found.document;
    json_t *by_key = what_if_records(&asked->plan, asked->result);
    json_t *beyond = json_object_iter_value(json_object_iter(by_key));
    record_set_real(record, "rate_per_s",
                    is_met ? whole.rate * asked->plan.chosen.turns_per_second : (double)NAN);
    record_set_real(record, "factor", is_met ? whole.factor : (double)NAN);
    record_set(record, "at_least", json_boolean(whole.flags & KK_REPORT_AT_LEAST));
    record_set(record, "obstacle",
               is_met ? json_null() : json_string(kk_service_cause_name(whole.cause)));
    if (beyond) {
        record_miss(beyond, asked, goal, 0);
    }
    record_set(record, "beyond", beyond ? json_incref(beyond) : json_null());
    json_decref(by_key);
}

static void say_capacity(report *found, const char *goal, kk_service_findings whole) {
    const json_t *record = found->document;
    const json_t *beyond = json_object_get(record, "beyond");
    shown rate = record_show(record, "rate_per_s", AS_RATE);
    shown factor = show(AS_NUMBER, whole.factor);
    if (whole.flags & KK_REPORT_AT_LEAST) {
        report_say(
            found,
            "The service still meets %s at %s, %s times the model's traffic, where the search "
            "ended with nothing giving way.",
            goal, rate.text, factor.text);
        return;
    }
    report_say(found, "The service meets %s up to %s%s, which is %s times the model's traffic.",
               goal, whole.factor < 1 ? "only " : "", rate.text, factor.text);
    if (json_is_object(beyond)) {
        report_say(found, " With %s more, %s.",
                   show(AS_SHARE, record_number(beyond, "value") / whole.factor - 1).text,
                   record_text(beyond, "misses"));
    }
    if (whole.cause == KK_CAUSE_OUTAGE) {
        report_say(found, " The outage, slow spell or flush sets that limit.");
    } else if (record_text(record, "bottleneck")) {
        char *limit = limit_in_words(record);
        report_say(found, " What gives way first is %s.", limit);
        free(limit);
    }
}

static void conclude(report *found, const goal_settings *typed, kk_service_findings whole) {
    char *goal = goal_in_words(typed);
    if (whole.flags & KK_REPORT_MEETS_GOAL) {
        say_capacity(found, goal, whole);
    } else {
        report_say(found, "No traffic is light enough to meet %s", goal);
        say_obstacle(found, whole.cause);
    }
    say_doubts_of_search(found, whole.doubts);
    free(goal);
}

static bool answer(service_inquiry *asked, problem *why) {
    const goal_settings *typed = &((const capacity_settings *)asked->settings)->goal;
    service_plan *plan = &asked->plan;
    report *found = &asked->found;
    service_goal goal;
    if (!prepare_plan(asked, plan, why) || !make_goal(&goal, typed, plan, why) ||
        !check_goal(&goal, plan, why) ||
        !study_succeeded(kk_service_capacity(plan->service, &plan->config, &goal.wanted,
                                             &asked->study, &asked->result),
                         why)) {
        return false;
    }
    kk_service_findings whole = findings_of(asked->result);
    record_capacity(asked, typed);
    record_targets(asked, typed);
    if (whole.factor > 0) {
        report_fact(found, "Figures", "at %s times the model's traffic",
                    show(AS_NUMBER, whole.factor).text);
        kk_service_scale_traffic(plan->service, 0, whole.factor);
    }
    if (!present_result(asked, why)) {
        return false;
    }
    report_spending(found, found->document, false);
    report_targets(found);
    conclude(found, typed, whole);
    return true;
}

static bool run_capacity(const void *parsed, const char *path, problem *why) {
    const capacity_settings *settings = parsed;
    return require_targets(&settings->goal, why) &&
           inquire_of_model(&settings->service, path, "How far traffic can grow", answer, why);
}

static const option_group groups[] = {
    {"The targets", goal_options, offsetof(capacity_settings, goal)}, SERVICE_OPTION_GROUPS};

const command service_capacity_command = {
    .family = "service",
    .name = "capacity",
    .operand = "MODEL",
    .summary = "Find how far traffic can grow, and what gives way first",
    .details =
        "Multiplies every traffic's rate or clients by one factor, and finds the greatest at "
        "which the service is steady, fails few requests and meets every target." MODEL_HELP,
    .examples =
        "  kapasite service capacity examples/services/shop.yaml --target 'item.p99<300ms'\n",
    .groups = groups,
    .settings_size = sizeof(capacity_settings),
    .run = run_capacity,
};
