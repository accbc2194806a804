/* kapasite service diagnose */
#include "commands/service/family.h"
#include "commands/service/outcome.h"
#include "commands/service/presentation.h"
#include "commands/service/spending.h"
#include "commands/service/what_if.h"
#include "commands/service/words.h"
#include "commands/study/findings.h"
#include "commands/study/gain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A fix that serves no more is worth naming if it takes this much off the p99. */
#define NOTABLE_SAVING 0.1

static const figure what_if_figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"gain", "Gain", AS_GAIN, 0},
    {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, 0},
    {"steady", "Steady", AS_NUMBER, 0},
    {0},
};

static bool deadlocks(const json_t *tried) {
    return json_is_true(json_object_get(tried, "deadlocks"));
}

static void report_what_ifs(report *found, json_t *what_ifs) {
    json_t *rows = records_in(what_ifs);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *tried = json_array_get(rows, i);
        json_array_set_new(
            rows, i,
            deadlocks(tried)
                ? json_pack("{ssss}", "name", record_name(tried), "steady", "deadlocks")
                : what_if_row(tried, json_object_get(what_ifs, "as_is")));
    }
    report_row_each(found, "What if", rows, what_if_figures);
    json_decref(rows);
}

static void say_what_if(report *found, const json_t *tried, const json_t *as_is) {
    if (!tried || deadlocks(tried)) {
        return;
    }
    report_say(found, " With %s it", record_name(tried));
    say_what_it_would_serve(found, tried, as_is);
    if (!is_steady(tried)) {
        report_say(found, ", and be overloaded");
    } else if (record_number(tried, "goodput_per_s") > 0) {
        report_say(found, ", with a p99 latency of %s",
                   record_show(tried, "latency_ms.p99", AS_MILLISECONDS).text);
    }
    if (fails_too_many(tried)) {
        report_say(found, "; %s of requests would fail",
                   record_show(tried, "failed_share", AS_SHARE).text);
    }
    report_say(found, ".");
}

/* Where chance has the service outdo itself with no limits, a fix need only match the latter. */
static bool helps(const json_t *tried, const json_t *what_ifs) {
    const json_t *as_is = json_object_get(what_ifs, "as_is");
    const json_t *ideal = json_object_get(what_ifs, kk_service_fix_name(KK_FIX_NO_LIMITS));
    return record_number(tried, "gain") >= NOTABLE_GAIN ||
           (is_steady(tried) && !is_steady(as_is)) ||
           (record_number(tried, "gain") > fmin(record_number(ideal, "gain"), 0) - NOTABLE_GAIN &&
            record_number(tried, "latency_ms.p99") <=
                record_number(as_is, "latency_ms.p99") * (1 - NOTABLE_SAVING));
}

static bool is_fix(const json_t *tried, enum kk_service_fix fix) {
    return strcmp(record_text(tried, "fix"), kk_service_fix_name(fix)) == 0;
}

/* The study's best that helps, and that can be made: lifting every limit cannot. Non-blocking calls
 * take a rewrite, and mean nothing for connections, so they are the last resort. */
static const json_t *best_fix(json_t *what_ifs) {
    const json_t *last_resort = NULL;
    for (void *at = json_object_iter(what_ifs); at; at = json_object_iter_next(what_ifs, at)) {
        const json_t *tried = json_object_iter_value(at);
        if (is_fix(tried, KK_FIX_NO_LIMITS) || is_fix(tried, KK_FIX_NO_INCIDENTS) ||
            !helps(tried, what_ifs)) {
            continue;
        }
        if (!is_fix(tried, KK_FIX_NONBLOCKING)) {
            return is_steady(last_resort) && !is_steady(tried) ? last_resort : tried;
        }
        last_resort = last_resort ? last_resort : tried;
    }
    return last_resort;
}

static void say_cause(report *found, const json_t *record, uint32_t cause) {
    static const char *const causes[] = {
        [KK_CAUSE_NONE] = "No pool holds it back.",
        [KK_CAUSE_OUTAGE] = "The cause is the outage, slow spell or flush.",
        [KK_CAUSE_SEVERAL_LIMITS] = "Several limits hold it back, so no one fix is enough.",
        [KK_CAUSE_TIMEOUT] = "A timeout is too short: requests fail even if nothing waits.",
        [KK_CAUSE_RETRIES] = "The cause is the retries, which add the load that it cannot carry.",
        [KK_CAUSE_BUDGET] = "The runs hit the simulator's limits, so the cause is not known.",
        [KK_CAUSE_NO_REQUESTS] = "So the cause is not known."};
    bool has_words = cause < sizeof causes / sizeof causes[0] && causes[cause];
    if (has_words) {
        report_say(found, " %s", causes[cause]);
    }
    if (record_text(record, "bottleneck") && cause != KK_CAUSE_DEADLOCK) {
        char *limit = limit_in_words(record);
        report_say(found, " The %s is %s.",
                   cause == KK_CAUSE_SEVERAL_LIMITS ? "tightest" : "bottleneck", limit);
        free(limit);
        say_bottleneck_load(found, record);
        say_who_is_blocked(found, record);
    }
}

static void conclude(report *found, const json_t *record, uint32_t cause) {
    json_t *what_ifs = json_object_get(record, "what_if");
    const json_t *best = cause == KK_CAUSE_NONE ? NULL : best_fix(what_ifs);
    say_how_it_fares(found, record);
    say_cause(found, record, cause);
    say_what_if(found,
                best ? best : json_object_get(what_ifs, kk_service_fix_name(KK_FIX_NO_LIMITS)),
                json_object_get(what_ifs, "as_is"));
}

static bool answer(service_inquiry *asked, problem *why) {
    report *found = &asked->found;
    const service_plan *plan = &asked->plan;
    if (!prepare_plan(asked, &asked->plan, why) ||
        !study_succeeded(
            kk_service_diagnose(plan->service, &plan->config, &asked->study, &asked->result),
            why)) {
        return false;
    }
    json_t *what_ifs = what_if_records(plan, asked->result);
    record_set(found->document, "what_if", what_ifs);
    if (!present_result(asked, why)) {
        return false;
    }
    record_set(found->document, "blocked", pools_blocked_by_bottleneck(found->document));
    report_spending(found, found->document, true);
    report_what_ifs(found, what_ifs);
    conclude(found, found->document, findings_of(asked->result).cause);
    return true;
}

static bool run_diagnosis(const void *settings, const char *path, problem *why) {
    return inquire_of_model(settings, path, "What limits this service", answer, why);
}

static const option_group groups[] = {SERVICE_OPTION_GROUPS};

const command service_diagnose_command = {
    .family = "service",
    .name = "diagnose",
    .operand = "MODEL",
    .summary = "Say which pool is the cause, and what each fix would gain",
    .details =
        "Runs the service as it is and with each suspect's limits lifted, on the same random "
        "draws. That tells the pool that is the cause from those that are only full of "
        "requests blocked on it." MODEL_HELP,
    .examples = "  kapasite service diagnose examples/services/busy-workers.yaml\n",
    .groups = groups,
    .settings_size = sizeof(service_settings),
    .run = run_diagnosis,
};
