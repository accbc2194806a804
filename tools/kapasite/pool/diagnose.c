/* kapasite pool diagnose */
#include "base/memory.h"
#include "pool/family.h"
#include "pool/inquiry.h"

#include <kapasite/pool_diagnosis.h>

#include <math.h>

static const struct {
    const char *key, *label;
    size_t offset;
} what_ifs[] = {
    {"as_is", "As it is", offsetof(kk_pool_diagnosis, as_is)},
    {"nonblocking", "Non-blocking calls", offsetof(kk_pool_diagnosis, nonblocking)},
    {"no_caller_limits", "Unlimited workers, cores", offsetof(kk_pool_diagnosis, no_caller_limits)},
    {"no_dependency_limits", "Unlimited dependency",
     offsetof(kk_pool_diagnosis, no_dependency_limits)},
    {"no_limits", "Both unlimited", offsetof(kk_pool_diagnosis, no_limits)},
};

static const figure what_if_figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"gain", "Gain", AS_GAIN, 0},
    {"in_flight.mean", "In flight", AS_NUMBER, 0},
    {"in_flight.peak", "At peak", AS_COUNT, 0},
    {0},
};

static void report_what_ifs(inquiry *asked, const kk_pool_diagnosis *diagnosis) {
    double known = diagnosis->verdict == KK_VERDICT_INCONCLUSIVE ? (double)NAN : 1;
    json_t *by_key = json_object();
    json_t *named = json_array();
    for (size_t i = 0; i < COUNT_OF(what_ifs); i++) {
        const kk_what_if *result = (const void *)((const char *)diagnosis + what_ifs[i].offset);
        json_t *record = json_object();
        record_set_real(record, "goodput_per_s",
                        known * result->goodput * asked->chosen.turns_per_second);
        record_set_real(record, "gain", known * result->gain);
        record_set_real(record, "in_flight.mean", known * result->mean_in_flight);
        record_set_real(record, "in_flight.peak", known * result->peak_in_flight);
        record_set(by_key, what_ifs[i].key, json_copy(record));
        record_set(record, "name", json_string(what_ifs[i].label));
        json_array_append_new(named, record);
    }
    record_set(asked->found.document, "what_if", by_key);
    report_row_each(&asked->found, "What if", named, what_if_figures);
    json_decref(named);
}

static void say_fix(inquiry *asked, const char *fix, const kk_what_if *result) {
    report_say(&asked->found, " %s would serve %s (%s), with %s requests in flight.", fix,
               show(AS_RATE, result->goodput * asked->chosen.turns_per_second).text,
               show(AS_GAIN, result->gain).text, show(AS_NUMBER, result->mean_in_flight).text);
}

static void conclude(inquiry *asked, const kk_pool_diagnosis *diagnosis) {
    report *found = &asked->found;
    shown goodput = record_show(found->document, "goodput_per_s", AS_RATE);
    switch (diagnosis->verdict) {
    case KK_VERDICT_HEALTHY:
        report_say(
            found,
            "The pool is healthy: it serves %s, and would serve next to no more without any limit.",
            goodput.text);
        break;
    case KK_VERDICT_TIMEOUT_TOO_SHORT:
        report_say(
            found,
            "The timeout is too short: %s of requests fail, and more capacity would not save them.",
            show(AS_SHARE, diagnosis->failed_share).text);
        break;
    case KK_VERDICT_DEPENDENCY_SATURATED:
        report_say(found,
                   "The dependency is saturated: it holds the pool to %s, and more workers would "
                   "gain little.",
                   goodput.text);
        say_fix(asked, "With no limit on the dependency, the pool",
                &diagnosis->no_dependency_limits);
        break;
    case KK_VERDICT_WORKERS_BLOCKED:
        report_say(found,
                   "The workers are blocked: they spend %s of their held time waiting, which holds "
                   "the pool to %s.",
                   show(AS_SHARE, diagnosis->wait_share).text, goodput.text);
        say_fix(asked, "Non-blocking calls", &diagnosis->nonblocking);
        break;
    case KK_VERDICT_WORKERS_BUSY:
        report_say(found, "The workers are busy: local work holds the pool to %s.", goodput.text);
        say_fix(asked, "Enough workers and cores", &diagnosis->no_caller_limits);
        break;
    case KK_VERDICT_SEVERAL_LIMITS:
        report_say(found, "Several limits hold the pool to %s, and no one fix stands out.",
                   goodput.text);
        say_fix(asked, "Without any of them it", &diagnosis->no_limits);
        break;
    default:
        report_say(found, "The diagnosis is inconclusive: %s.",
                   diagnosis->flags & KK_DIAGNOSIS_CUT_SHORT
                       ? "a backlog outgrew the simulator's memory too soon; shorten --warmup"
                       : "no request ended after the warm-up; lengthen --duration");
    }
}

static bool answer(inquiry *asked, const void *context, problem *why) {
    (void)context;
    report *found = &asked->found;
    kk_pool_diagnosis diagnosis;
    if (!study_succeeded(
            kk_pool_diagnose(&asked->plans->config, &asked->study, &diagnosis, sizeof diagnosis),
            why)) {
        return false;
    }
    record_set(found->document, "verdict", json_string(kk_verdict_name(diagnosis.verdict)));
    if (!measure_only_pool(asked, why)) {
        return false;
    }
    report_fact(found, "Verdict", "%s", kk_verdict_name(diagnosis.verdict));
    report_what_ifs(asked, &diagnosis);
    conclude(asked, &diagnosis);
    if (!is_steady(found->document)) {
        report_say(found, " As it is, the pool is overloaded: its backlog never settles.");
    }
    if (diagnosis.flags & KK_DIAGNOSIS_FEW_REQUESTS) {
        report_warn(found, "a verdict needs about 10,000 requests, and this one had %s",
                    show(AS_COUNT, (double)diagnosis.requests).text);
    }
    if (diagnosis.flags & KK_DIAGNOSIS_CUT_SHORT) {
        report_warn(
            found, "a what-if ended early, so all were compared over %s",
            show(AS_SECONDS, (double)diagnosis.turns / asked->chosen.turns_per_second).text);
    }
    return true;
}

static bool run_diagnosis(const void *parsed, const char *operand, problem *why) {
    (void)operand;
    const pool_settings *settings = parsed;
    question posed = {"What limits this pool",
                      {.requests_per_run = 100000, .simulations_per_run = 6, .lifts_limits = true},
                      &settings->model,
                      1,
                      answer,
                      NULL};
    return require_workers(&settings->model, why) && inquire(settings, &posed, why);
}

static const option_group groups[] = {POOL_OPTION_GROUPS};

const command pool_diagnose_command = {
    .family = "pool",
    .name = "diagnose",
    .summary = "Say what limits a pool, and what each fix would gain",
    .details = "Runs the pool as it is and with each kind of limit lifted, on the same random "
               "draws. The verdict "
               "is healthy, timeout_too_short, dependency_saturated, workers_blocked, "
               "workers_busy, several_limits or inconclusive." DURATION_HELP,
    .examples = "  kapasite pool diagnose --workers 8 --rate 3000/s --work 1ms --call 20ms\n"
                "  kapasite pool diagnose --workers 64 --rate 900/s --call exp:20ms --slots 10\n",
    .groups = groups,
    .settings_size = sizeof(pool_settings),
    .run = run_diagnosis,
};
