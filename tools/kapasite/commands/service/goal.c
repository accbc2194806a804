#include "commands/service/goal.h"

#include "base/memory.h"
#include "cli/nearest.h"
#include "commands/service/outcome.h"
#include "commands/service/words.h"
#include "commands/study/figures.h"

#include <math.h>
#include <stdlib.h>

static bool read_another_target(span value, void *field, problem *why) {
    goal_settings *goal = field;
    return goal->count < MOST_TARGETS ? read_target(value, &goal->targets[goal->count++], why)
                                      : MISUSE(why, "past the limit of 1,000 targets");
}

const option_spec goal_options[] = {
    {"target", "TARGET", read_another_target, 0,
     "a percentile or the mean of the latency, or of the wait for a worker: of all traffic, as in "
     "'p99<250ms', or of one operation, traffic or pool, as in 'item.p99<300ms' and "
     "'db.wait-p99<10ms'; required, and repeatable"},
    {"max-failed", "SHARE", read_max_failed, offsetof(goal_settings, max_failed),
     "the requests that may fail (default: 1%)"},
    {0},
};

bool require_targets(const goal_settings *typed, problem *why) {
    return typed->count ||
           MISUSE(why, "say what the service must achieve, as in --target 'p99<250ms'");
}

static bool find_subject(const kk_service *model, span name, kk_service_target *made,
                         problem *why) {
    static const enum kk_part kinds[] = {KK_PART_OPERATION, KK_PART_TRAFFIC, KK_PART_POOL};
    name_search search = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        made->part = kinds[i];
        made->id = find_in_section(model, kinds[i], name);
        if (made->id) {
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        offer_parts(&search, model, kinds[i]);
    }
    return refuse_name(&search, "operation, traffic or pool", why);
}

bool make_goal(service_goal *goal, const goal_settings *typed, const service_plan *plan,
               problem *why) {
    goal->wanted = (kk_service_goal){.struct_size = sizeof goal->wanted,
                                     .targets = goal->targets,
                                     .target_count = typed->count,
                                     .target_size = sizeof *goal->targets};
    for (size_t i = 0; i < typed->count; i++) {
        const target *each = &typed->targets[i];
        kk_pool_target common =
            target_in_turns(each, typed->max_failed, (optional_count){0}, &plan->chosen);
        goal->targets[i] = (kk_service_target){.struct_size = sizeof(kk_service_target),
                                               .flags = common.flags,
                                               .measure = common.measure,
                                               .quantile = common.quantile,
                                               .limit = common.limit,
                                               .max_failed_share = common.max_failed_share};
        if (each->subject.size &&
            !find_subject(plan->service, each->subject, &goal->targets[i], why)) {
            return FAIL_AT(why, "--target");
        }
    }
    return true;
}

bool check_goal(const service_goal *goal, const service_plan *plan, problem *why) {
    const char *refusal = kk_service_goal_check(plan->service, &goal->wanted);
    return !refusal || MISUSE(why, "--target: %s", refusal);
}

void record_targets(service_inquiry *asked, const goal_settings *typed) {
    kk_service_findings whole = findings_of(asked->result);
    json_t *records = json_array();
    kk_service_target_findings fared;
    for (size_t i = 0;
         kk_service_report_target(asked->result, i, &fared, sizeof fared) == KAPASITE_OK; i++) {
        json_t *record = json_pack("{so}", "name", safe_string(typed->targets[i].text));
        record_set(record, "met", json_boolean(fared.flags & KK_REPORT_MEETS_GOAL));
        record_set_real(record, "limit_ms", typed->targets[i].seconds * 1000);
        record_time(record, "achieved_ms", whole.flags & KK_REPORT_STEADY ? &fared.achieved : NULL,
                    &asked->plan.chosen);
        record_time(record, "without_limits_ms", &fared.without_limits, &asked->plan.chosen);
        record_set_real(record, "failed_share", fared.failed_share);
        put_intervals_last(record);
        json_array_append_new(records, record);
    }
    record_set(asked->found.document, "targets", records);
}

void report_targets(report *found) {
    static const figure figures[] = {
        {"achieved_ms", "Achieved", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
        {"without_limits_ms", "With no waiting", AS_MILLISECONDS, 0},
        {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
        {"met", "Met", AS_NUMBER, 0},
        {0}};
    report_row_each(found, "Target", json_object_get(found->document, "targets"), figures);
}

char *goal_in_words(const goal_settings *typed) {
    return typed->count == 1 ? span_copy(typed->targets->text) : formatted("the targets");
}

/* Up to the last '<', since a name may have one too. */
static span measure_in(span typed) {
    while (typed.size && typed.data[typed.size - 1] != '<') {
        typed.size--;
    }
    typed.size -= typed.size > 0;
    return span_trimmed(typed);
}

void record_miss(json_t *record, const service_inquiry *asked, const goal_settings *typed,
                 uint64_t what_if) {
    kk_service_what_if tried = {0};
    kk_service_report_what_if(asked->result, what_if, &tried, sizeof tried);
    double milliseconds = tried.achieved.mean * 1000 / asked->plan.chosen.turns_per_second;
    span text = typed->targets[tried.target].text;
    json_t *measure = safe_string(measure_in(text));
    record_set(record, "misses",
               tried.flags & KK_REPORT_DEADLOCK ? json_string("it deadlocks")
               : tried.misses == KK_MISS_TIME
                   ? json_sprintf("%s is %s", json_string_value(measure),
                                  show(AS_MILLISECONDS, milliseconds).text)
                   : json_sprintf("it %s",
                                  show_miss(tried.misses, milliseconds, tried.failed_share).text));
    json_decref(measure);
    record_set(record, "target", safe_string(text));
    record_set_real(record, "achieved_ms",
                    tried.flags & KK_REPORT_STEADY ? milliseconds : (double)NAN);
}

static void say_out_of_reach(report *found) {
    const json_t *targets = json_object_get(found->document, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *each = json_array_get(targets, i);
        if (record_number(each, "without_limits_ms") >= record_number(each, "limit_ms")) {
            report_say(found, " With no waiting at all, it gives %s for %s.",
                       record_show(each, "without_limits_ms", AS_MILLISECONDS).text,
                       record_name(each));
            return;
        }
    }
}

void say_obstacle(report *found, uint32_t cause) {
    static const char *const obstacles[] = {
        [KK_CAUSE_OUTAGE] = "the outage, slow spell or flush alone breaks it",
        [KK_CAUSE_SEVERAL_LIMITS] = "several other limits are in the way",
        [KK_CAUSE_SERVICE_TIME] = "the steps alone take too long",
        [KK_CAUSE_TIMEOUT] = "too many requests fail, even with no waiting",
        [KK_CAUSE_RETRIES] = "retries add a load that it cannot carry",
        [KK_CAUSE_DEADLOCK] = "the service deadlocks",
        [KK_CAUSE_MAX_WORKERS] = "it takes more than --max-workers",
        [KK_CAUSE_BUDGET] = "the runs hit the simulator's limits",
        [KK_CAUSE_NO_REQUESTS] = "no request ended after the warm-up, so lengthen --duration"};
    if (cause < COUNT_OF(obstacles) && obstacles[cause]) {
        report_say(found, ": %s.", obstacles[cause]);
    } else if (record_text(found->document, "bottleneck")) {
        char *limit = limit_in_words(found->document);
        report_say(found, ": the limit is %s.", limit);
        free(limit);
    } else {
        report_say(found, ".");
    }
    say_out_of_reach(found);
}

void say_doubts_of_search(report *found, uint32_t doubts) {
    if (is_deadlocked(found->document) && !record_text(found->document, "obstacle")) {
        report_say(found, " But longer runs deadlock even so.");
    } else if (json_is_true(json_object_get(found->document, "circular_wait")) &&
               !record_text(found->document, "obstacle")) {
        report_say(found, " Its pools can wait for themselves, so a rarer deadlock may remain.");
    }
    if (doubts & KK_DOUBT_CLOSE_CALL) {
        report_say(found, " That is a close call, which more --effort or --runs would settle.");
    }
    if (doubts & (KK_DOUBT_SHORT_RUN | KK_DOUBT_SHORT_WARMUP | KK_DOUBT_HEAVY_TAIL)) {
        report_say(found, " The runs were too short to settle its times, which may be higher.");
    }
}
